-- Waits until files and folders are on disk.
local core = require "luaexec.core"
local paths = require "luaexec.base.paths"
local storage = require "luaexec.storage"

local files = core.files

local sync = {}

-- Each sync waits for the disk. One of a whole file system also waits for other programs' data.
local FEW = 32

---@param synced true?
---@param problem string?
---@param errno integer?
local function check(synced, problem, errno)
  assert(synced or errno == core.EINVAL, problem) -- some file systems have nothing to sync
end

---@param path string
function sync.file_system(path)
  local file <close>, problem = files.open(path, "read")
  if file then
    check(storage.sync_file_system(file))
  else
    assert(path ~= "/", problem)
    sync.file_system(paths.parent(path))
  end
end

---@param path string
local function sync_one(path)
  local file <close> = files.open(path, "read")
  if file then
    check(storage.sync(file))
  else
    sync.file_system(path)
  end
end

---@param list string[] files and folders
---@param samples string[]? fewer paths, on the same file systems
function sync.all(list, samples)
  local devices = {}
  for _, path in ipairs(#list > FEW and samples or list) do
    local status = files.stat(path)
    if status and #list <= FEW then
      sync_one(path)
    elseif status and not devices[status.device] then
      devices[status.device] = true
      sync.file_system(path)
    end
  end
end

return sync
