-- For changes that another program makes, between two runs of luaexec. The first notes what is there
-- in a folder of its own, since the change may never come. The second makes that part of a request.
local core = require "luaexec.core"
local disk = require "luaexec.base.disk"
local folders = require "luaexec.workspace.history.folder"
local journals = require "luaexec.workspace.history.journal"
local must = require "luaexec.base.must"
local paths = require "luaexec.base.paths"
local prune = require "luaexec.workspace.history.prune"
local recorders = require "luaexec.recorder"
local tables = require "luaexec.base.tables"

local files = core.files

local advance = {}

---@param path string real
---@return string the path itself, or the first of the folders that will be made for it
local function first_new(path)
  while not files.type(paths.parent(path)) do
    path = paths.parent(path)
  end
  return path
end

---@param folder string which is made
---@param workspace string
---@param setting any the policy's `history`
---@param changing string[] real paths of files that may be written, replaced or removed
function advance.note(folder, workspace, setting, changing)
  local limits = folders.limits(setting)
  local history, names = folders.of(workspace), {}
  folders.make(history, workspace)
  local kept <close> = must(files.open(disk.make_folders(folder .. "/kept"), "folder"))
  local journal <close> = must(files.open(folder .. "/journal", "append"))
  local top <close> = must(files.open(workspace, "folder"))
  local serial = journals.new_serial()
  local recorder <close> = recorders.open(journal, kept, top, prune.room(history, limits), serial)
  for _, path in ipairs(changing) do
    if paths.within(path, workspace) and files.type(path) ~= "directory" then
      names[paths.relative(first_new(path), workspace)] = files.type(path) or false
    end
  end
  for _, name in ipairs(tables.sorted_keys(names)) do
    if names[name] then
      recorder:note(names[name] == "file" and "write" or "see", name) -- a copy, and not a link
    end
    recorder:note("arrive", name)
  end
end

---@param folder string from note()
---@param recording Recording
function advance.adopt(folder, recording)
  recording:begin()
  for name in pairs(must(files.list(folder .. "/kept"))) do
    must(files.rename(folder .. "/kept/" .. name, recording:path("kept") .. "/" .. name))
  end
  disk.write_all(recording.journal, assert(disk.read(folder .. "/journal")))
end

return advance
