-- Shell-style wildcards for one name: `*`, `?` and `[a-z]`.
local core = require "luaexec.core"

local glob = {}

---@param pattern string
---@return boolean
function glob.is_pattern(pattern)
  return pattern:find("[*?[]") ~= nil
end

---@param pattern string
---@param name string
---@return boolean
function glob.matches(pattern, name)
  return core.paths.fnmatch(pattern:gsub("%[%^", "[!"), name) -- POSIXLY_CORRECT changes what ^ means
end

return glob
