-- Runs StyLua on Lua 5.4 code:  lua5.4 .ci/format.lua [--check] FILE...
--
-- conda-forge's StyLua parses only Lua 5.1. So each newer token is disguised as an older one of the
-- same width, and restored afterwards; formatting never adds, drops or reorders an operator.
local DISGUISES =
  { ["//"] = "..", ["<<"] = "..", [">>"] = "..", ["&"] = "-", ["|"] = "-", ["~"] = "-" }
local COUNTED = { [".."] = true, ["-"] = true }
local LONG_OPERATORS = { "%.%.%.", "%.%.", "//", "<<", ">>", "~=" }

---The end of the comment or string that starts at `at`, if one does.
---@param code string
---@param at integer
---@return integer?
local function skip_text(code, at)
  local level = code:match("^%[(=*)%[", at) or code:match("^%-%-%[(=*)%[", at)
  local quote = code:match("^['\"]", at)
  if level then
    return (select(2, code:find("]" .. level .. "]", at, true)))
  elseif not quote then
    return (select(2, code:find("^%-%-[^\n]*", at)))
  end
  repeat
    at = assert(code:find("[\\" .. quote .. "]", at + 1))
    local escaped = code:sub(at, at) == "\\"
    at = at + (escaped and 1 or 0)
  until not escaped
  return at
end

---@param code string
---@param change fun(token: string): string? for each token outside comments and strings
---@return string
local function rewrite(code, change)
  local pieces, at = {}, 1
  while at <= #code do
    local text_end = skip_text(code, at)
    local token = text_end and code:sub(at, text_end) or code:match("^ <c%l%l%l%l>", at)
    for _, operator in ipairs(LONG_OPERATORS) do
      token = token or code:match("^" .. operator, at)
    end
    token = token or code:match("^[%w_]+", at) or code:sub(at, at)
    pieces[#pieces + 1], at = not text_end and change(token) or token, at + #token
  end
  return table.concat(pieces)
end

---@param code string
---@param path string
---@return string
local function stylua(code, path)
  local scratch = os.tmpname()
  assert(assert(io.open(scratch, "w")):write(code)):close()
  local pipe = assert(io.popen("stylua --config-path .stylua.toml - <" .. scratch))
  local formatted, succeeded = pipe:read("a"), pipe:close()
  os.remove(scratch)
  return succeeded and formatted or error("StyLua cannot format " .. path, 0)
end

---@param code string
---@param path string
---@return string
local function format(code, path)
  local operators, restored = {}, 0
  local disguised = rewrite(code, function(token)
    operators[#operators + 1] = COUNTED[DISGUISES[token] or token] and token or nil
    return DISGUISES[token] or token:gsub("^ <(%l+)>$", "__%1_")
  end)
  return rewrite(stylua(disguised, path), function(token)
    restored = restored + (COUNTED[token] and 1 or 0)
    return COUNTED[token] and operators[restored] or token:gsub("__(c%l%l%l%l)_$", " <%1>")
  end)
end

local checking, clean = arg[1] == "--check", true
for index = checking and 2 or 1, #arg do
  local path = arg[index]
  local file <close> = assert(io.open(path))
  local code = file:read("a")
  local formatted = format(code, path)
  if formatted ~= code and checking then
    io.stderr:write(path, " is not formatted; run .ci/lint --fix\n")
    clean = false
  elseif formatted ~= code then
    assert(assert(io.open(path, "w")):write(formatted)):close()
  end
end
os.exit(clean)
