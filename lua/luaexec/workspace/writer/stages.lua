-- Stages: the folders where new versions wait for a commit, and old ones for its end.
--
-- The usual one is in the state folder, out of reach of `git clean`. A folder that a rename cannot
-- reach from there, or that passes a group, an ACL or a label on to new files, gets one of its own.
local core = require "luaexec.core"
local disk = require "luaexec.base.disk"
local paths = require "luaexec.base.paths"
local storage = require "luaexec.storage"

local files = core.files

---@class Stages
---@field usual string
---@field list string[] all of them, the usual one first
---@field by_kind table<string, string>
---@field by_folder table<string, string>
local Stages = {}
Stages.__index = Stages

---@param folder string
---@return string
local function kind_of(folder)
  return tostring((storage.mount_of(folder))) .. ":" .. storage.inheritance(folder)
end

---Chooses the stage for a folder's entries, and makes nothing yet.
---@param folder string
---@return string stage
function Stages:near(folder)
  if not self.by_folder[folder] then
    local kind = kind_of(folder)
    if not self.by_kind[kind] then
      self.by_kind[kind] = paths.join(folder, (".luaexec-stage-%08x"):format(math.random(0) >> 32))
      table.insert(self.list, self.by_kind[kind])
    end
    self.by_folder[folder] = self.by_kind[kind]
  end
  return self.by_folder[folder]
end

function Stages:make()
  disk.remove_tree(self.usual) -- of a commit that was killed before it had a journal
  for _, stage in ipairs(self.list) do
    assert(files.make_folder(stage))
    if stage ~= self.usual then
      disk.write(stage .. "/.gitignore", "*\n")
    end
  end
end

---@param state string the workspace's folder in the state
---@return Stages
return function(state)
  local usual = state .. "/stage"
  local self = { usual = usual, list = { usual }, by_kind = { [kind_of(state)] = usual } }
  self.by_folder = {}
  return setmetatable(self, Stages)
end
