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
local text = require "luaexec.base.text"

local files = core.files

local advance = {}

local LONG_TEXT = 4096 -- a report of more bytes may have been cut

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

---@param contents string
---@return string without what an editor may drop or change in reading it
local function essence(contents)
  return (text.without_bom(contents):gsub("\r", ""))
end

---@param kept string
---@param reported string
---@return string? what the file had, if that was surely something else
local function revised(kept, reported)
  local old, new = essence(kept), essence(reported)
  local may_be_cut = #new > LONG_TEXT and #new < #old
  if old == new or may_be_cut or not utf8.len(kept) or new:find("\u{FFFD}") then
    return nil
  end
  local is_all_crlf = kept:find("\r\n") and not kept:find("%f[\r\n]\n")
  return is_all_crlf and not reported:find("\r") and (reported:gsub("\n", "\r\n")) or reported
end

---The user may save a file after note(), while the other program waits for a yes. That is not its work.
---@param folder string from note(), for this one path
---@param workspace string
---@param setting any
---@param path string real
---@param reported string what that program found in the file
---@return string folder the one to adopt
function advance.revise(folder, workspace, setting, path, reported)
  local name, status = next(files.list(folder .. "/kept") or {}), files.stat(path)
  local kept = name and disk.read(folder .. "/kept/" .. name)
  local contents = (kept or #reported <= LONG_TEXT) and revised(kept or "", reported)
  if not (contents and status and paths.within(path, workspace)) then
    return folder
  end
  local tree, notes = folder .. "/tree", folder .. "/revised"
  local copy = paths.join(tree, paths.relative(path, workspace))
  disk.make_folders(paths.parent(copy))
  disk.write(copy, contents)
  must(files.set_mode(copy, status.mode))
  note_in(tree, notes, room_for(workspace, setting), { copy })
  return notes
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
