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

-- A report of more bytes than the first may have been cut, and end in fewer than the second about it.
local LONG_TEXT, CUT_NOTICE = 4096, 256

---@param path string real
---@return string the path itself, or the first of the folders that will be made for it
local function first_new(path)
  while not files.type(paths.parent(path)) do
    path = paths.parent(path)
  end
  return path
end

---@param workspace string
---@param setting any the policy's `history`
---@return integer bytes
local function room_for(workspace, setting)
  local history = folders.of(workspace)
  folders.make(history, workspace)
  return prune.room(history, folders.limits(setting))
end

---@param tree string the workspace, or what stands for it
---@param folder string
---@param room integer
---@param changing string[]
local function note_in(tree, folder, room, changing)
  local kept <close> = must(files.open(disk.make_folders(folder .. "/kept"), "folder"))
  local journal <close> = must(files.open(folder .. "/journal", "append"))
  local top <close> = must(files.open(tree, "folder"))
  local recorder <close> = recorders.open(journal, kept, top, room, journals.new_serial())
  local names = {}
  for _, path in ipairs(changing) do
    if paths.within(path, tree) and files.type(path) ~= "directory" then
      names[paths.relative(first_new(path), tree)] = files.type(path) or false
    end
  end
  for _, name in ipairs(tables.sorted_keys(names)) do
    if names[name] then
      recorder:note(names[name] == "file" and "write" or "see", name) -- a copy, and not a link
    end
    recorder:note("arrive", name)
  end
end

---@param folder string which is made
---@param workspace string
---@param setting any the policy's `history`
---@param changing string[] real paths of files that may be written, replaced or removed
function advance.note(folder, workspace, setting, changing)
  note_in(workspace, folder, room_for(workspace, setting), changing)
end

---@param kept string
---@param reported string an editor's text, which may have lost its carriage returns or its end
---@return string? what the file had, if that was surely something else
local function revised(kept, reported)
  local old, new = kept:gsub("\r\n", "\n"), reported:gsub("\r\n", "\n")
  local head = #new > LONG_TEXT and #new < #old and new:sub(1, -CUT_NOTICE)
  local is_cut = head and old:sub(1, #head) == head
  if old == new or is_cut or not utf8.len(kept) or new:find("\u{FFFD}") then
    return nil
  end
  return #old < #kept and #new == #reported and (new:gsub("\n", "\r\n")) or reported
end

---The user may save a file after note(), while the other program waits for a yes. That is not its work.
---@param folder string from note(), for this one path
---@param workspace string
---@param setting any
---@param path string real
---@param reported string what that program found in the file
function advance.revise(folder, workspace, setting, path, reported)
  local name, status = next(files.list(folder .. "/kept") or {}), files.stat(path)
  local contents = revised(name and disk.read(folder .. "/kept/" .. name) or "", reported)
  if contents and status and paths.within(path, workspace) then
    local tree = folder .. "/tree"
    local copy = paths.join(tree, paths.relative(path, workspace))
    disk.remove_tree(folder)
    disk.make_folders(paths.parent(copy))
    disk.write(copy, contents)
    must(files.set_mode(copy, status.mode))
    note_in(tree, folder, room_for(workspace, setting), { copy })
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
