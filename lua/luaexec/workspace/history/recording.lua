-- One request's entry in the history, while it is being made. Most requests change nothing, and
-- get only a line in the log.
local core = require "luaexec.core"
local disk = require "luaexec.base.disk"
local lazy = require "luaexec.base.lazy"
local log = require "luaexec.workspace.history.log"
local loop = require "luaexec.base.loop"
local must = require "luaexec.base.must"
local paths = require "luaexec.base.paths"
local tables = require "luaexec.base.tables"

local compare = lazy "luaexec.workspace.history.compare"
local conclude = lazy "luaexec.workspace.history.conclude"
local journals = lazy "luaexec.workspace.history.journal"
local prune = lazy "luaexec.workspace.history.prune"
local recorders = lazy "luaexec.recorder"
local remade = lazy "luaexec.workspace.history.remade"
local shed = lazy "luaexec.workspace.history.shed"

local files = core.files

local OWNER_WRITES = tonumber("200", 8)

---@class Recording: Historian
---@field folder string the history's
---@field workspace string
---@field limits HistoryLimits
---@field id string
---@field describe fun(): table the fields of its first line in the log
---@field is_undo? boolean so that it may write in a git folder outside the workspace
---@field is_logged? boolean
---@field is_new_day? boolean
---@field journal? core.Descriptor locked, from the first change on
---@field room? integer
---@field serial? integer the last recorder's first
---@field former_git? FormerGit
---@field tethers core.Descriptor[] each is hung up once a supervisor has stopped recording
---@field is_cut_short? boolean a change may have been noted and never made
---@field is_partial? boolean more may have changed than is listed
---@field is_taken_back? boolean all that it had begun, so that notes may be missing
---@field listed? { size: integer, changes: KeptChange[] } when the journal had that size
local Recording = {}
Recording.__index = Recording

---@param fields table
---@return table
function Recording:line(fields)
  local line = tables.overlay(not self.is_logged and self.describe() or {}, fields)
  line.id = self.id
  return line
end

---@param fields table
function Recording:log(fields)
  self.is_new_day = log.add(self.folder, self:line(fields)) or self.is_new_day
  self.is_logged = true -- not before, or a failed write would hide the request for good
end

---@param kind "open"|"kept"
---@return string
function Recording:path(kind)
  return ("%s/%s/%s"):format(self.folder, kind, self.id)
end

---The journal is locked before it has its name, or it would be taken for an orphan.
function Recording:begin()
  if self.journal then
    return
  end
  local gained = conclude.orphans(self)
  if gained > 0 then
    prune.after(self.folder, self.limits, gained)
  end
  if self.journal then -- another of the request's commands has come meanwhile
    return
  end
  local draft = self:path("open") .. ".new"
  local journal = must(files.open(draft, "append"))
  journal:lock("shared")
  must(files.rename(draft, self:path("open")))
  self.journal, self.room = journal, prune.room(self.folder, self.limits)
  disk.make_folders(self:path("kept"))
  if not self.is_logged then
    self:log({})
  end
end

---@return integer the first serial of a new recorder
function Recording:admit()
  self:begin()
  self.serial = self.serial and self.serial + (1 << 32) or journals.new_serial()
  return self.serial
end

---Answers a supervisor that is about to make its first change. src/supervisor/history.c reads it.
---@param send fun(text: string, fds: core.Descriptor[])
function Recording:lend(send)
  local serial = self:admit()
  local kept <close> = must(files.open(self:path("kept"), "folder"))
  local workspace <close> = must(files.open(self.workspace, "folder"))
  local tether, theirs <close> = assert(core.pipe("write"))
  self.tethers[#self.tethers + 1] = tether
  send(("=i8i8"):pack(self.room, serial), { self.journal, kept, workspace, theirs })
end

---Calls `work` with a recorder of luaexec's own. It may be in a worker, which has no descriptors.
---@generic T
---@param serial integer from admit()
---@param work fun(recorder: Recorder): T?
---@return T
function Recording:with_recorder(serial, work)
  local journal <close> = must(files.open(self:path("open"), "append"))
  local kept <close> = must(files.open(self:path("kept"), "folder"))
  local workspace <close> = must(files.open(self.workspace, "folder"))
  journal:lock("shared")
  local recorder <close> = recorders.open(journal, kept, workspace, self.room, serial)
  return work(recorder)
end

---@param path string relative
---@return boolean whether the folder holds only what tools make again
function Recording:sums_up(path)
  local folder = paths.join(self.workspace, path)
  if not remade.is_folder(folder) then
    return false
  end
  local former = self.former_git or remade.former_git(self.workspace)
  local notes, offset = journals.read_on(self:path("open"), former.offset, self:path("kept"))
  for _, note in ipairs(notes) do
    former:take(note)
  end
  self.former_git, former.offset = former, offset
  return not former:may_have_tracked(folder)
end

---@param path string real
---@return string? as the journal has it, if changes there are recorded
function Recording:name(path)
  local is_recorded = self.is_undo or paths.within(path, self.workspace)
  return is_recorded and paths.way_to(path, self.workspace) or nil
end

---@param recorder Recorder
---@param batch Batch
function Recording:note_batch(recorder, batch)
  for _, path in ipairs(batch.moved or {}) do
    recorder:spare(assert(self:name(path)))
  end
  for _, write in ipairs(batch.writes) do
    local name = self:name(write.path)
    if name and write.in_place then
      recorder:note("write", name)
    elseif name then
      recorder:note_removal(name)
      if write.make then
        recorder:note("arrive", name)
      end
    end
  end
  for _, touch in ipairs(batch.touches or {}) do
    local name = self:name(touch.path)
    if name and touch.mode then
      recorder:note("see", name)
    end
    if name and touch.modified and files.type(touch.path) == "file" then
      recorder:note("redate", name)
    end
  end
end

---@return RecordedCommit
function Recording:before_commit()
  local serial = self:admit()
  self.is_cut_short = true -- the worker may be killed, and the commit be undone
  return function(batch, commit)
    return self:with_recorder(serial, function(recorder)
      self:note_batch(recorder, batch)
      local ending = commit()
      if ending.status ~= "done" and ending.conclusion and not ending.conclusion.left[1] then
        recorder:cancel()
      end
      return ending
    end)
  end
end

---Has each supervisor stop, and ask for another recording at its next change.
function Recording:pull_tethers()
  for _, tether in ipairs(self.tethers) do
    core.write(tether, "!")
  end
end

---@return KeptChange[] so far
function Recording:changes()
  local status = self.journal and must(files.stat(self:path("open")))
  local size = status and status.size or 0
  self.is_partial = self.is_partial or status and status.mode & OWNER_WRITES == 0 -- it is spoilt
  if size > 0 and not (self.listed and self.listed.size == size) then
    local changes, is_partial =
      compare(self:path("open"), self:path("kept"), self.workspace, self.is_cut_short or false)
    shed.fit(changes, self.room)
    self.listed, self.is_partial = { size = size, changes = changes }, self.is_partial or is_partial
  end
  return self.listed and self.listed.changes or {}
end

function Recording:__close()
  for _, fd in ipairs(tables.append({ self.journal }, self.tethers)) do
    fd:close()
  end
  self.tethers = {}
end

---They have been told to stop, or are gone.
function Recording:await_supervisors()
  for _, tether in ipairs(self.tethers) do
    loop.wait({ fd = tether })
  end
end

---@param fields table for the log
---@param ties KeptChange[]? more that is known of versions
---@return KeptChange[]
function Recording:conclude(fields, ties)
  local _ <close> = self
  self:await_supervisors()
  local changes = self:changes()
  self.is_partial = self.is_partial and not self.is_taken_back
  fields.is_unrecorded = fields.is_unrecorded or self.is_partial or nil
  if self.journal then
    fields.limits, fields.is_partial = self.limits, self.is_partial or nil
    local all = ties and tables.append(tables.copy(changes), ties) or changes
    local is_stored, bytes = pcall(conclude.store, self, self:line(fields), all)
    if not is_stored then -- a later request concludes the journal, but cannot know the status
      pcall(self.log, self, fields)
    elseif bytes > 0 then
      pcall(prune.after, self.folder, self.limits, bytes)
    end
  elseif next(fields) then
    self:log(fields)
  end
  if self.is_new_day and tables.sorted_keys(files.list(self.folder .. "/log") or {})[2] then
    pcall(prune.now, self.folder, self.limits)
  end
  return changes
end

---@param store { folder: string, workspace: string } which has been made
---@param limits HistoryLimits
---@param id string
---@param describe fun(): table
---@return Recording
return function(store, limits, id, describe)
  local self = { folder = store.folder, workspace = store.workspace, limits = limits, id = id }
  self.describe, self.tethers = describe, {}
  return setmetatable(self, Recording)
end
