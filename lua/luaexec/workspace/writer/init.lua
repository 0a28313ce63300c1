-- The one way in which luaexec changes a user's files: all of a batch or none, whatever happens.
-- commit.lua has the method, and recover.lua what follows a kill or a power cut.
local core = require "luaexec.core"
local fail = require "luaexec.base.fail"
local journal = require "luaexec.workspace.writer.journal"
local lazy = require "luaexec.base.lazy"
local loop = require "luaexec.base.loop"
local new_turns = require "luaexec.base.turns"
local notes = require "luaexec.workspace.writer.notes"
local recover = require "luaexec.workspace.writer.recover"
local state = require "luaexec.workspace.state"
local tables = require "luaexec.base.tables"
local worker = require "luaexec.base.worker"

local make_commit = lazy "luaexec.workspace.writer.commit"

---What one path is to become. No write lies within another.
---@class Write
---@field path string real
---@field old? integer the fingerprint of what has to be there; none if nothing may be
---@field make? fun(slot: string) makes the new version at this path; none for a deletion
---@field folder_mode? integer of a new folder, which make() has to leave open to its owner
---@field in_place? boolean overwrite the file rather than replace it

---A new mode or time for something that stays.
---@class Touch
---@field path string
---@field mode? integer
---@field modified? integer
---@field since integer a folder that has changed after this keeps its own time

---@class Batch
---@field writes Write[]
---@field touches? Touch[]
---@field moved? string[] files that it links to new places, which the history need not keep
---@field conflicts? string[] paths that are known to have changed, which refuses the batch

---How a commit ended.
---@class Ending
---@field status "done"|"conflict"|"cancelled"|"failed"
---@field paths? string[] those that somebody else has changed
---@field problem? string why it failed
---@field errno? integer
---@field path? string what it was writing then
---@field conclusion? Conclusion
---@field obstacle? string why there is none, and the journal is still there
---@field is_partial? boolean it is not done, and not wholly undone either

---Makes a commit, in the worker, and records it in the history.
---@alias RecordedCommit fun(batch: Batch, commit: fun(): Ending): Ending

---@class Historian
---@field before_commit fun(self: Historian): RecordedCommit?

---@class WriterOptions
---@field workspace string
---@field trees string[] those that the request may write
---@field cancelled Latch
---@field hints string[] gets what the result has to say
---@field history? Historian

---Holds the workspace's lock, from writer.open() until it is closed.
---@class Writer: WriterOptions
---@field state string
---@field turn Turn
---@field has_lock? boolean
---@field is_committing? boolean
---@field lock core.Descriptor
---@field held core.Descriptor
local Writer = {}
Writer.__index = Writer

local LOCK_INTERVAL = 0.002
local PATIENCE = 3

local KILLED = "the process that was writing the files was killed"

---This process's own writers, by state folder.
---@type table<string, Turns>
local turns = {}

---The state folders whose lock this process holds.
---@type table<string, Writer>
local holders = {}

function Writer:__close()
  self.lock:close()
  self.held:close()
  holders[self.state] = holders[self.state] ~= self and holders[self.state] or nil
  self.turn:close()
  turns[self.state] = turns[self.state] and not turns[self.state]:is_free() and turns[self.state]
    or nil
end

---Ends a commit that was cut short, if there is one and the request may.
---@return boolean? is_partial some of it remains
function Writer:recover()
  if not core.files.type(journal.path(self.state)) then
    return false
  end
  local outcome = worker.call(function()
    return recover(self.state, self.workspace, self.trees)
  end, { keep = self.lock }) or fail("an interrupted commit cannot be ended: %s", KILLED)
  tables.append(self.hints, outcome.notes)
  return outcome.is_partial
end

---The worker's part.
---@param plan fun(): Batch
---@param mark string
---@param interruption Interruption
---@param recorded RecordedCommit?
---@return Ending
function Writer:work(plan, mark, interruption, recorded)
  local planned, batch = pcall(plan)
  if not planned then
    return { status = "failed", problem = tostring(batch) }
  end
  local function commit()
    return make_commit(self.state, batch, mark, interruption)
  end
  local ending = recorded and recorded(batch, commit) or commit()
  if interruption() == "orphaned" and ending.conclusion then -- the next request will tell
    local verb = ending.status == "done" and "finished" or "undone"
    core.files.remove(mark)
    journal.write(
      self.state,
      { notes = notes.interrupted(verb, ending.conclusion, self.workspace) }
    )
  end
  return ending
end

---@param mark string
---@return Ending
function Writer:outlive_worker(mark)
  local ending = { status = core.files.type(mark) and "done" or "failed", problem = KILLED }
  local recovered, outcome = pcall(self.recover, self)
  ending.obstacle = not recovered and tostring(outcome) or nil
  ending.is_partial = outcome == true
  return ending
end

---Raises only if nothing has been changed.
---@param plan fun(): Batch called in the worker, so it may take its time
---@return Ending
function Writer:commit(plan)
  if self.cancelled.is_set then
    return { status = "cancelled" }
  end
  self:recover()
  if core.files.type(journal.path(self.state)) then
    fail("an interrupted commit has to be ended first, by a request that may write its files")
  end
  local recorded = self.history and self.history:before_commit()
  local mark = journal.new_mark(self.state)
  self.is_committing = true
  local ending = worker.call(function(interruption)
    return self:work(plan, mark, interruption, recorded)
  end, { keep = self.lock, cancelled = self.cancelled }) or self:outlive_worker(mark)
  if not ending.obstacle then
    core.files.remove(mark)
  end
  local is_left = ending.is_partial
    or ending.obstacle
    or ending.conclusion and ending.conclusion.left[1]
  ending.is_partial = ending.status ~= "done" and is_left and true or nil
  tables.append(self.hints, notes.of(ending, self.workspace))
  return ending
end

local writer = {}

---Waits until nobody else is writing in the workspace, or the request is cancelled.
---@param options WriterOptions
---@param gives_up (fun(): boolean)? on the wait
---@return Writer
function writer.open(options, gives_up)
  local self = setmetatable(tables.copy(options), Writer)
  self.state = state.folder(state.roots()[1], options.workspace)
  self.held = state.hold(self.state)
  self.lock = assert(core.files.open(self.state .. "/lock", "append"))
  turns[self.state] = turns[self.state] or new_turns()
  self.turn = turns[self.state]:take(self.cancelled)
  while not self.has_lock and not self.cancelled.is_set and not (gives_up and gives_up()) do
    local locked, problem = self.lock:lock("exclusive")
    if problem then
      self:__close()
      fail("%s in %s", problem, self.state)
    elseif not locked then
      loop.sleep(LOCK_INTERVAL)
    end
    self.has_lock = locked
  end
  holders[self.state] = self.has_lock and self or holders[self.state]
  return self
end

---For a request that has found a journal. One that this process is still working from is no
---reason to wait. Another process's is, for a while: that process may be stopped.
---@param options WriterOptions
function writer.recover(options)
  local folder, deadline = state.folder(state.roots()[1], options.workspace), core.now() + PATIENCE
  local function gives_up()
    return not core.files.type(journal.path(folder)) or core.now() > deadline
  end
  if not (holders[folder] and holders[folder].is_committing) then
    local self <close> = writer.open(options, gives_up)
    if self.has_lock then
      self:recover()
    elseif core.now() > deadline then
      table.insert(options.hints, "another luaexec is in the middle of a commit in this workspace")
    end
  end
end

return writer
