-- What is closed although `read` holds it, and what is open inside that. The nearest one counts.
local core = require "luaexec.core"
local paths = require "luaexec.base.paths"
local tables = require "luaexec.base.tables"

---All paths are real.
---@class Access
---@field closed table<string, FileType|false> false while it is missing
---@field opened table<string, true> for tools
---@field named table<string, true> by the policy, which outranks both
---@field links Link[] those that lead to what is opened
---@field is_granted fun(path: string): boolean by `read` or `write`, and not hidden
---@field untrusted string[] where a command could have made a link
---@field too_wide string[] folders that no tool gets whole, nor any that holds one
local Access = {}
Access.__index = Access

local access = {}

---@param self Access or its first three fields
---@param path string
---@return string? the closed path that keeps it from being read
function access.barrier(self, path)
  repeat
    if self.named[path] then
      return nil
    elseif self.closed[path] ~= nil then
      return path
    elseif self.opened[path] then
      return nil
    end
    path = path:match("^(.+)/")
  until not path
end

Access.barrier = access.barrier

---@param path string
---@param type FileType?
function Access:close(path, type)
  if not self.named[path] and self.is_granted(path) then
    self.closed[path], self.opened[path] = type or false, nil
  end
end

---Resolves a path, unless the way to it is in a command's hands.
---@param absolute string
---@return string? real
---@return FileType? type
function Access:follow(absolute)
  local path, type, links = paths.resolve(absolute)
  if not type or not self.is_granted(path) then
    return nil
  end
  for _, link in ipairs(links or {}) do
    if paths.holder(link.path, self.untrusted) then
      return nil
    end
  end
  tables.append(self.links, links)
  return path, type
end

---@param folder string
---@return boolean
function Access:is_too_wide(folder)
  for _, path in ipairs(self.too_wide) do
    if paths.within(path, folder) then
      return true
    end
  end
  return false
end

---@param absolute string
---@return string? real if this has opened it
function Access:open(absolute)
  local path, type = self:follow(absolute)
  if not path or not self:barrier(path) or self.closed[path] ~= nil then
    return nil
  elseif type == "file" or type == "directory" and not self:is_too_wide(path) then
    self.opened[path] = true
    return path
  end
end

---A folder of programs or modules may be another project, with a .env of its own.
---@param folder string
---@param entries table<string, FileType>?
function Access:close_dotenv(folder, entries)
  for name, type in pairs(entries or { [".env"] = core.files.type(folder .. "/.env") }) do
    if type == "file" and name:find("^%.env") then
      self:close(folder .. "/" .. name, type)
    end
  end
end

---@param named table<string, true>
---@param untrusted string[]
---@param is_granted fun(path: string): boolean
---@return Access
function access.new(named, untrusted, is_granted)
  local self = { closed = {}, opened = {}, links = {}, too_wide = {} }
  self.named, self.untrusted, self.is_granted = named, untrusted, is_granted
  return setmetatable(self, Access)
end

return access
