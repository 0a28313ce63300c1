-- Ends a commit either way: undoes it unless it is done, saves others' work, and tidies up.
local attributes = require "luaexec.workspace.writer.attributes"
local core = require "luaexec.core"
local disk = require "luaexec.base.disk"
local fingerprint = require "luaexec.workspace.writer.fingerprint"
local journal = require "luaexec.workspace.writer.journal"
local paths = require "luaexec.base.paths"
local storage = require "luaexec.storage"
local sync = require "luaexec.workspace.writer.sync"
local tables = require "luaexec.base.tables"
local undo = require "luaexec.workspace.writer.undo"

local files = core.files

---@class Conclusion
---@field left string[] paths that could not be put back
---@field kept string[] paths of which another version has been kept
---@field places string[] where those are

---@param slot string
---@return boolean
local function is_in_use(slot)
  local found = false
  fingerprint.of(slot, function(path, status)
    found = found or status.type == "file" and storage.is_open_for_writing(path)
  end)
  return found
end

---A copy would miss what is still to be written, so a file in use stays on its file system.
---@param step Step
---@param folder string
---@param in_use boolean
---@return string place
local function keep(step, folder, in_use)
  local copy = folder .. step.path
  disk.make_folders(paths.parent(copy))
  if in_use and not files.rename(step.slot, copy) then
    local beside = ("%s.luaexec-kept-%04x"):format(step.path, math.random(0, 0xffff))
    assert(files.rename(step.slot, beside))
    return beside
  elseif not in_use then
    disk.remove_tree(copy) -- half of a copy, from an earlier try
    disk.move(step.slot, copy)
  end
  return folder
end

---A slot should hold the version that has lost. Anything else there is somebody's work.
---@param record Journal
---@param last integer
---@param loser "old"|"new"
---@param conclusion Conclusion
local function keep_strangers(record, last, loser, conclusion)
  local places = {}
  for index = 1, last do
    local step = record.steps[index]
    local in_use, held = is_in_use(step.slot), fingerprint.of(step.slot)
    local expected = step.in_place and step.new or step[loser]
    if in_use or held and held ~= expected and not disk.same_contents(step.slot, step.path) then
      places[keep(step, record.kept, in_use)] = true
      table.insert(conclusion.kept, step.path)
    end
  end
  places[record.kept] = files.type(record.kept) and true or nil
  conclusion.places = tables.sorted_keys(places)
  local copies = {}
  fingerprint.of(record.kept, function(path, status)
    copies[#copies + 1] = (status.type == "file" or status.type == "directory") and path or nil
  end)
  sync.all(copies)
end

---@param record Journal
---@return string[] folders in which a stage has been removed
local function remove_stages(record)
  local folders = {}
  for index, stage in ipairs(record.stages) do
    assert(not files.type(stage) or disk.remove_tree(stage), "cannot remove " .. stage)
    folders[#folders + 1] = index > 1 and paths.parent(stage) or nil
  end
  return folders
end

local conclude = {}

---Waits until the moves are on disk.
---@param record Journal
function conclude.sync_moves(record)
  local folders = {}
  for _, step in ipairs(record.steps) do
    folders[paths.parent(step.path)], folders[paths.parent(step.slot)] = true, true
  end
  sync.all(tables.sorted_keys(folders))
end

---Raises if it cannot, and then the journal stays.
---@param state string
---@param record Journal
---@param is_done boolean
---@param progress Progress?
---@return Conclusion
function conclude.run(state, record, is_done, progress)
  local conclusion = { left = {}, kept = {}, places = {} }
  local last = progress and progress.begun or #record.steps
  if not is_done and last > 0 then
    attributes.open_up(record.attributes)
    conclusion.left = undo(record.steps, progress)
    conclude.sync_moves(record)
  end
  keep_strangers(record, last, is_done and "old" or "new", conclusion)
  local changed = remove_stages(record)
  sync.all(tables.append(changed, attributes.settle(record.attributes, is_done and "new" or "old")))
  journal.remove(state)
  return conclusion
end

return conclude
