-- Empty files and folders that stand at granted paths, where a command could not make them itself.
-- Requests may share one, so each holds a lock for it, and the last removes it unless it was used.
local core = require "luaexec.core"
local disk = require "luaexec.base.disk"
local loop = require "luaexec.base.loop"
local paths = require "luaexec.base.paths"
local state = require "luaexec.workspace.state"
local tables = require "luaexec.base.tables"

local files = core.files

local SECOND = 1000000000

-- The nanoseconds of a placeholder's time, which any write replaces.
local MARK = 271828100

---@class Placeholders
---@field locks table<string, core.Descriptor> by path
---@field kept table<string, true>
local Placeholders = {}
Placeholders.__index = Placeholders

---@param path string
---@return boolean
local function is_marked(path)
  local status = files.stat(path)
  return status ~= nil and status.modified % SECOND == MARK
end

---The lock is not on the path itself, which the command may want to lock.
---@param path string real
---@return string[] held the path and the folders above it, as far as they are missing or marked
function Placeholders:hold(path)
  local held = {}
  while path ~= "/" and (not files.type(path) or is_marked(path)) do
    self.locks[path] = self.locks[path] or state.hold(state.folder(state.roots()[1], path))
    while self.locks[path]:lock("shared") == false do
      loop.sleep(0.002)
    end
    held[#held + 1], path = path, paths.parent(path)
  end
  return held
end

---@param path string real
---@param type "file"|"folder"
---@param is_kept boolean? even if it stays empty
function Placeholders:make(path, type, is_kept)
  local held = self:hold(path)
  if files.type(path) then
    return
  end
  disk.make_folders(type == "folder" and path or paths.parent(path))
  if type == "file" then
    local file <close>, problem = files.open(path, "create")
    assert(file or files.type(path), problem)
  end
  self.kept[path] = is_kept or nil
  for _, made in ipairs(is_kept and {} or held) do
    files.set_time(made, (core.wall_clock() // SECOND - 1) * SECOND + MARK)
  end
end

---A folder that holds anything cannot be removed.
function Placeholders:release()
  local held = tables.sorted_keys(self.locks)
  for index = #held, 1, -1 do
    local path = held[index]
    local lock <close> = self.locks[path]
    local status = lock:lock("exclusive") and not self.kept[path] and files.stat(path)
    if status and (status.type == "directory" or status.size == 0 and is_marked(path)) then
      files.remove(path)
    end
  end
end

---@param scope Scope at whose end they are released
---@return Placeholders
return function(scope)
  local self = setmetatable({ locks = {}, kept = {} }, Placeholders)
  scope:defer(function()
    self:release()
  end)
  return self
end
