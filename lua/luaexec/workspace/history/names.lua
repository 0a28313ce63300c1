-- Finds the other names of files that have several. It looks through the workspace until it has all.
local core = require "luaexec.core"
local lazy = require "luaexec.base.lazy"
local loop = require "luaexec.base.loop"
local storage = require "luaexec.storage"
local tables = require "luaexec.base.tables"

local remade = lazy "luaexec.workspace.history.remade"

---@class NameSearch
---@field workspace string
---@field missing table<integer, any> by inode: the files that have more names
---@field counts table<integer, integer> by inode: how many have been found
---@field found table<string, core.Stat>
local Search = {}
Search.__index = Search

---@param path string relative
function Search:add(path)
  local status = core.files.stat(self.workspace .. "/" .. path)
  if status and not self.found[path] then
    local inode = status.inode
    self.found[path], self.counts[inode] = status, (self.counts[inode] or 0) + 1
    if self.counts[inode] >= status.links then
      self.missing[inode] = nil
    end
  end
end

---@param prefix string empty, or a relative path and a slash
---@param pending string[] gets those of the folders in it
function Search:look_in(prefix, pending)
  local folder = self.workspace .. "/" .. prefix
  local entries = core.files.list(folder) or {}
  local may_be_remade = prefix ~= "" and (entries["CACHEDIR.TAG"] or prefix:find("node_modules/$"))
  if may_be_remade and remade.is_folder(folder:sub(1, -2)) then
    return
  end
  local numbers = storage.list_inodes(folder) or {}
  for name, type in pairs(entries) do
    if type == "directory" then
      pending[#pending + 1] = prefix .. name .. "/"
    elseif type == "file" and self.missing[numbers[name]] then
      self:add(prefix .. name)
    end
  end
  loop.share()
end

---@param workspace string
---@param inodes table<integer, any>
---@param likely table<string, true>? the prefixes of folders to try first
---@return table<string, core.Stat> the files with one of those numbers, by relative path
return function(workspace, inodes, likely)
  local self = { workspace = workspace, missing = tables.copy(inodes), counts = {}, found = {} }
  setmetatable(self, Search)
  for prefix in pairs(likely or {}) do
    self:look_in(prefix, {})
  end
  local pending = { "" }
  for _, prefix in ipairs(pending) do
    if not next(self.missing) then
      break
    end
    self:look_in(prefix, pending)
  end
  return self.found
end
