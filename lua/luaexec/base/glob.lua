-- Shell-style wildcards for one name: `*`, `?` and `[a-z]`.
local glob = {}

---@param pattern string
---@return boolean
function glob.is_pattern(pattern)
  return pattern:find("[*?[]") ~= nil
end

---The parts between stars as Lua patterns of fixed width, which cannot backtrack.
---@param pattern string
---@return string[]
local function segments(pattern)
  local parts, at = { "" }, 1
  while at <= #pattern do
    local negated, members, after = pattern:match("^%[([!^]?)([^%]]+)%]()", at)
    local char = pattern:sub(at, at)
    if members then
      local class = (negated == "" and "[" or "[^") .. members:gsub("[%%^]", "%%%0") .. "]"
      parts[#parts] = parts[#parts] .. class
    elseif char == "*" then
      parts[#parts + 1] = ""
    else
      parts[#parts] = parts[#parts] .. (char == "?" and "." or char:gsub("%p", "%%%0"))
    end
    at = after or at + 1
  end
  return parts
end

---@param pattern string
---@return fun(name: string): boolean
function glob.compile(pattern)
  local parts = segments(pattern)
  parts[1] = "^" .. parts[1]
  parts[#parts] = parts[#parts] .. "$"
  return function(name)
    local at = 1
    for _, part in ipairs(parts) do
      local _, last = name:find(part, at)
      if not last then
        return false
      end
      at = last + 1
    end
    return true
  end
end

return glob
