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

---Whether a path, or a folder above it, matches a pattern of several names, where `**` is any depth.
---Neither has to exist.
---@param pattern string absolute and tidy
---@param path string the same
---@return boolean
function glob.covers(pattern, path)
  local wanted, later = pattern:match("^/([^/]+)(.*)")
  local name, rest = path:match("^/([^/]+)(.*)")
  if wanted == "**" then
    return glob.covers(later, path) or name ~= nil and glob.covers(pattern, rest)
  end
  return not wanted
    or name ~= nil and (name == wanted or glob.matches(wanted, name)) and glob.covers(later, rest)
end

return glob
