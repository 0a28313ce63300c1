-- Whether two versions at a path come to the same for their user.
local core = require "luaexec.core"
local disk = require "luaexec.base.disk"
local git_files = require "luaexec.workspace.git.files"
local git_index = require "luaexec.workspace.git.index"

---@param versions Versions
---@param held Version
---@return string?
local function staged_in(versions, held)
  local data = versions:read(held)
  return data and git_index.staged(data)
end

---@param versions Versions
---@param a Version
---@param b Version
---@return boolean
local function has_same_bytes(versions, a, b)
  local first, second = versions:locate(a), versions:locate(b)
  if a.size ~= b.size or not first or not second then
    return false
  end
  local status = core.files.stat(first)
  return status and status.size == a.size and disk.same_contents(first, second) or false
end

---@param versions Versions
---@param path string
---@param a Version? none if nothing is there
---@param b Version?
---@return boolean
return function(versions, path, a, b)
  if not a or not b or a.type ~= b.type or a.mode ~= b.mode then
    return a == b
  elseif a.type ~= "file" then
    return a.target == b.target
  elseif a.size + b.size == 0 or versions:same(a, b) or has_same_bytes(versions, a, b) then
    return true
  end
  local is_index = git_files.folder(path) and path:find("/index$")
  local staged = is_index and staged_in(versions, a)
  return staged and staged == staged_in(versions, b) or false
end
