-- Reads git's config files as git does. See git-config(1), "Syntax".
local git_syntax = {}

local ESCAPES = { ["\n"] = "", t = "\t", b = "\b", n = "\n", ["\\"] = "\\", ['"'] = '"' }

---@class GitSetting
---@field key string as `git config --list` prints it
---@field value string|true true if there is no `=`

---@param text string
---@param at integer just after the opening quote
---@return string? name
---@return integer next
local function subsection(text, at)
  local parts = {}
  while true do
    local plain, stop, after = text:match('^([^"\\\n]*)(.)(.?)', at)
    parts[#parts + 1], at = plain, at + #plain + 2
    if stop ~= "\\" or after == "\n" then
      return stop == '"' and after == "]" and table.concat(parts) or nil, at
    end
    parts[#parts + 1] = after
  end
end

---@param text string
---@param at integer just after the `[`
---@return string? prefix of the keys that follow
---@return integer next
local function header(text, at)
  local name, stop = text:match("^([A-Za-z0-9.-]*)()", at)
  if text:sub(stop, stop) == "]" then
    return name ~= "" and name:lower() .. "." or nil, stop + 1
  end
  local inside = text:match('^[ \t\r]+"()', stop)
  if not inside then
    return nil, stop
  end
  local sub, after = subsection(text, inside)
  return sub and ("%s.%s."):format(name:lower(), sub), after
end

---@param text string
---@param at integer just after the `=`
---@return string? value
---@return integer next
local function value_at(text, at)
  local parts, blanks, is_quoted = {}, "", false
  local function add(part)
    parts[#parts + 1] = (blanks ~= "" or part ~= "") and blanks .. part or nil
    blanks = ""
  end
  while true do
    local plain, stop =
      text:match(is_quoted and '^([^"\\\n]*)(.?)' or '^([^"\\\n \t\r#;]*)(.?)', at)
    at = at + #plain + 1
    if plain ~= "" or stop == '"' then
      add(plain)
    end
    if stop == '"' then
      is_quoted = not is_quoted
    elseif stop == "\\" then
      local escaped = ESCAPES[text:sub(at, at)]
      if not escaped then
        return nil, at
      end
      add(escaped)
      at = at + 1
    elseif stop == "#" or stop == ";" then
      return table.concat(parts), (assert(text:find("\n", at, true)))
    elseif stop == "\n" or stop == "" then
      return not is_quoted and table.concat(parts) or nil, at
    elseif parts[1] then
      blanks = blanks .. stop
    end
  end
end

---@param text string
---@param at integer
---@return string? name
---@return string|true|nil value
---@return integer next
local function assignment(text, at)
  local name, stop, after = text:match("^([A-Za-z][A-Za-z0-9-]*)[ \t]*([=\n])()", at)
  if stop == "=" then
    return name, value_at(text, after)
  end
  return name, name and true, after or at
end

---A NUL makes a config unsound, since git would cut a key short there and read another.
---@param text string
---@return GitSetting[] in order, as far as the first fault
---@return boolean is_sound
function git_syntax.parse(text)
  local settings, prefix, has_nul = {}, "", text:find("\0", 1, true)
  text = text:gsub("^\xef\xbb\xbf", ""):gsub("\r\n", "\n") .. "\n"
  local at = text:find("[^ \t\r\n]")
  while at do
    local first = text:sub(at, at)
    local found
    if first == "#" or first == ";" then
      found, at = first, assert(text:find("\n", at, true))
    elseif first == "[" then
      found, at = header(text, at + 1)
      prefix = found or prefix
    else
      local name
      name, found, at = assignment(text, at)
      settings[#settings + 1] = name and found and { key = prefix .. name:lower(), value = found }
        or nil
    end
    if not found then
      return settings, false
    end
    at = text:find("[^ \t\r\n]", at)
  end
  return settings, not has_nul
end

---@param key string
---@return string section
---@return string? subsection
---@return string name
function git_syntax.split(key)
  local section, rest = key:match("^([^.]*)%.?(.*)$")
  local sub, name = rest:match("^(.*)%.([^.]*)$")
  return section, sub, name or rest
end

---The last value of a key, which is the one that counts.
---@param text string
---@param key string in lower case
---@return string?
function git_syntax.get(text, key)
  local found
  for _, setting in ipairs(git_syntax.parse(text)) do
    found = setting.key == key and setting.value or found
  end
  return found ~= true and found or nil
end

return git_syntax
