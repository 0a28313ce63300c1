-- Ends a commit that has left a journal of version 1. Such a commit overwrote old versions, so
-- once it is `committed` it can only be finished.
local core = require "luaexec.core"
local disk = require "luaexec.base.disk"
local journal = require "luaexec.workspace.writer.journal"
local paths = require "luaexec.base.paths"
local state = require "luaexec.workspace.state"
local sync = require "luaexec.workspace.writer.sync"

local files = core.files

---@class FirstJournal
---@field version 1
---@field stages string[]
---@field committed boolean
---@field moves { path: string, staged: string?, aside: string? }[] without `staged`, a deletion
---@field restores? { path: string, mode: integer, modified: integer }[] unless it is committed
---@field finishes { path: string, mode: integer, modified: integer }[]

---A new version that is neither in its stage nor in its place has been removed by somebody.
---@param record FirstJournal
---@return boolean
local function is_damaged(record)
  for _, move in ipairs(record.moves) do
    local stage = paths.parent(assert(move.staged or move.aside))
    if
      not files.type(stage)
      or move.staged and not (files.type(move.staged) or files.type(move.path))
    then
      return true
    end
  end
  return false
end

---Somebody may have worked in the tree since, so whatever is in the way is kept.
---@param path string
---@param kept string
---@param conclusion Conclusion
local function keep(path, kept, conclusion)
  disk.make_folders(paths.parent(kept .. path))
  disk.open_up(path)
  disk.move(path, kept .. path)
  conclusion.places[1] = kept
  table.insert(conclusion.kept, path)
end

---@param record FirstJournal
---@param kept string
---@param conclusion Conclusion
local function finish(record, kept, conclusion)
  for _, move in ipairs(record.moves) do
    if
      move.staged and files.type(move.staged) or not move.staged and not files.type(move.aside)
    then
      disk.open_up(disk.make_folders(paths.parent(move.path)))
      local type = files.type(move.path)
      if type and not (type == "directory" and files.remove(move.path)) then
        keep(move.path, kept, conclusion)
      end
      assert(not move.staged or files.rename(move.staged, move.path))
    end
  end
end

---A folder keeps its time, since there is no telling what has been added to it.
---@param list { path: string, mode: integer, modified: integer }[]
local function set_attributes(list)
  for _, item in ipairs(list) do
    local status = files.stat(item.path)
    if status and status.type ~= "link" and status.mode ~= item.mode then
      assert(files.set_mode(item.path, item.mode))
    end
    if status and status.type ~= "directory" then
      files.set_time(item.path, item.modified)
    end
  end
end

---@param folder string the workspace's state
---@param record FirstJournal
---@return "finished"|"undone"|"abandoned"
---@return Conclusion
return function(folder, record)
  local conclusion, kept = { left = {}, kept = {}, places = {} }, state.displaced(folder)
  local verb = not record.committed and "undone" or is_damaged(record) and "abandoned" or "finished"
  if verb == "finished" then
    finish(record, kept, conclusion)
  end
  for _, stage in ipairs(record.stages) do
    disk.open_up(paths.parent(stage))
    if verb == "abandoned" and files.type(stage) then
      keep(stage, kept, conclusion)
    end
    sync.file_system(paths.parent(stage))
    assert(not files.type(stage) or disk.remove_tree(stage), "cannot remove " .. stage)
  end
  set_attributes(record.restores or verb == "finished" and record.finishes or {})
  journal.remove(folder)
  return verb, conclusion
end
