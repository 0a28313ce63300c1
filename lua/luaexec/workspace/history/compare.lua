-- From a request's journal and the real tree to its list of changes.
local changes_file = require "luaexec.workspace.history.changes_file"
local core = require "luaexec.core"
local disk = require "luaexec.base.disk"
local journals = require "luaexec.workspace.history.journal"
local loop = require "luaexec.base.loop"
local replay = require "luaexec.workspace.history.replay"
local survey_of = require "luaexec.workspace.history.survey"
local tables = require "luaexec.base.tables"
local version = require "luaexec.workspace.history.version"

local OWNER_WRITES = tonumber("200", 8)

-- The tables that are made of a journal are so many times its size. Hardly any is garbage, so the
-- collector gets that much credit.
local GROWTH, MOST_CREDIT = 32, 256 << 20

---@class Comparison
---@field workspace string
---@field live table<string, string> by id: the path of each new version of a file
---@field is_cut_short boolean a change may have been noted and never made
local Comparison = {}
Comparison.__index = Comparison

---Says where the old version's contents are to be had.
---@param node ReplayNode
---@return Version
---@return boolean is_kept
function Comparison:old_of(node)
  local file = node.file
  local old = file and file.old or assert(node.old)
  if old.type ~= "file" or old.size == 0 then
    return old, old.type ~= "device"
  end
  old.kept, old.ends = file and file.kept, file and file.ends
  if old.kept then
    return old, not old.ends or version.fits(old, old.kept)
  end
  local source = version.id(file and not file.is_overwritten and file.final or old)
  local path = self.live[source]
  local is_there = path and (not old.ends or version.fits(old, self.workspace .. "/" .. path))
  old.source = is_there and source or nil
  return old, old.source ~= nil
end

---A file can be changed with no change to its size or time, so bytes decide where there are any.
---@param change KeptChange
---@return boolean
function Comparison:has_same_contents(change)
  local old, new = assert(change.old), assert(change.new)
  if old.type ~= "file" then
    return old.target == new.target
  elseif old.size ~= new.size or old.links ~= new.links and old.inode ~= new.inode then
    return false
  end
  local real = self.workspace .. "/" .. change.path
  local found = old.kept and core.files.stat(real)
  if found and version.has_same_id(found, new) then
    return disk.same_contents(old.kept, real)
  end
  return old.size == 0 or version.has_same_id(old, new) or old.source == version.id(new)
end

---@param change KeptChange
---@return string?
function Comparison:kind_of(change)
  local old, new = change.old, change.new
  if not old then
    return "added"
  elseif not new then
    local found = self.is_cut_short and core.files.stat(self.workspace .. "/" .. change.path)
    local has_stayed = found and found.inode == old.inode and found.type == old.type
    return not has_stayed and "deleted" or nil
  elseif change.summed or old.type ~= new.type or not self:has_same_contents(change) then
    return "modified"
  end
  change.lost = nil
  if old.type == "file" then
    old.kept, old.source = nil, version.id(new)
  end
  return old.mode ~= new.mode and "modified"
    or old.type == "file" and not version.has_same_id(old, new) and "same"
    or nil
end

---@param path string
---@param node ReplayNode? that was there
---@param left Left?
---@return KeptChange?
function Comparison:change_at(path, node, left)
  local change = { path = path, change = "", type = "", size = 0, new = left and left.version }
  change.summed = node and node.is_summed or left and left.node.is_summed or nil
  local origin = left and (left.version.type == "file" or left.node.is_summed) and left.node.origin
  change.from = origin ~= path and origin or nil
  if node then
    local old, is_kept = self:old_of(node)
    change.old, change.lost = left and old.links > 1 and tables.copy(old) or old, not is_kept or nil
  end
  change.change = self:kind_of(change)
  return change.change and changes_file.complete(change)
end

---An undo moves a file by a new link to it, which is not noted as a move.
---@param changes KeptChange[]
local function find_relinked(changes)
  local origins = {}
  for _, change in ipairs(changes) do
    local source = change.old and change.old.source
    if source and not (change.new and change.new.inode == change.old.inode) then
      origins[source] = change.path
    end
  end
  for _, change in ipairs(next(origins) and changes or {}) do
    local origin = change.new and origins[version.id(change.new)]
    change.from = change.from or origin ~= change.path and origin or nil
  end
end

---@param survey HistorySurvey
---@param is_cut_short boolean
---@return KeptChange[]
local function compare(survey, is_cut_short)
  local self = { workspace = survey.workspace, live = {}, is_cut_short = is_cut_short }
  local paths, changes = {}, {}
  setmetatable(self, Comparison)
  for path, left in pairs(survey.news) do
    paths[#paths + 1] = not survey.olds[path] and path or nil
    if left.version.type == "file" then
      self.live[version.id(left.version)] = path
    end
    if left.node.file then
      left.node.file.final = left.version
    end
  end
  for path in pairs(survey.olds) do
    paths[#paths + 1] = path
  end
  table.sort(paths)
  for _, path in ipairs(paths) do
    changes[#changes + 1] = self:change_at(path, survey.olds[path], survey.news[path])
    loop.share()
  end
  find_relinked(changes)
  return changes
end

---luaexec may have been killed between the note of a move and the move.
---@param notes Note[]
---@param workspace string
local function drop_unmade_move(notes, workspace)
  local last = notes[#notes]
  local is_move = last and (last.kind == "move" or last.kind == "exchange")
  local found = is_move and core.files.stat(workspace .. "/" .. last.path)
  if found and found.inode == last.inode then
    for index = #notes, 1, -1 do
      local note = notes[index] -- another recorder's notes may lie between the two
      if note == last or note.serial == last.serial - 1 and note.kind ~= "settle" then
        note.kind = "glimpse"
      end
    end
  end
end

---A journal is not synced, so one from before the machine started may have lost its end.
---@param status core.Stat
---@return boolean
local function is_from_earlier_boot(status)
  local seconds = (disk.read("/proc/stat") or ""):match("\nbtime (%d+)")
  return status.modified // 1000000000 < (math.tointeger(seconds) or 0)
end

---@param journal string its path
---@param folder string that has the request's kept files
---@param workspace string
---@param is_cut_short boolean
---@param died integer? by when the request was dead, if nobody saw it end
---@return KeptChange[] sorted by path
---@return boolean is_partial there may be more
return function(journal, folder, workspace, is_cut_short, died)
  local status = assert(core.files.stat(journal))
  collectgarbage("step", -(math.min(status.size * GROWTH, MOST_CREDIT) // 1024 + 1))
  local notes = journals.parse(assert(disk.read(journal)), folder)
  drop_unmade_move(notes, workspace)
  local survey = survey_of(replay(notes), workspace, died)
  local is_spoilt = status.mode & OWNER_WRITES == 0 or is_cut_short and is_from_earlier_boot(status)
  return compare(survey, is_cut_short), survey.is_partial or is_spoilt
end
