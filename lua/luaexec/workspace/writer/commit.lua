-- Makes a batch of changes, or none. It blocks, and so runs in a worker.
--
--   1. Every new version is made in a stage, and synced, and then the journal is.
--   2. Each is exchanged with the old version, in one step, so that no file is ever missing.
--   3. The folders are synced, and what came out is checked to be what the caller expected.
--   4. The journal is marked as done. Until then, anything that goes wrong undoes the commit.
local attributes = require "luaexec.workspace.writer.attributes"
local conclude = require "luaexec.workspace.writer.conclude"
local core = require "luaexec.core"
local disk = require "luaexec.base.disk"
local fingerprint = require "luaexec.workspace.writer.fingerprint"
local in_place = require "luaexec.workspace.writer.in_place"
local journal = require "luaexec.workspace.writer.journal"
local moves = require "luaexec.workspace.writer.moves"
local must = require "luaexec.base.must"
local new_stages = require "luaexec.workspace.writer.stages"
local paths = require "luaexec.base.paths"
local state = require "luaexec.workspace.state"
local tables = require "luaexec.base.tables"

---@class Commit: Progress
---@field state string
---@field batch Batch
---@field record Journal
---@field interruption Interruption
---@field path? string the one in hand
local Commit = {}
Commit.__index = Commit

---@param conflicts string[]
local function refuse(conflicts)
  if conflicts[1] then
    error({ status = "conflict", paths = conflicts })
  end
end

function Commit:stop_if_unwanted()
  if self.interruption() then
    error({ status = "cancelled" })
  end
end

---Refuses the commit if `is_sound` does not hold for every step.
---@param is_sound fun(step: Step): boolean
function Commit:check(is_sound)
  local conflicts = {}
  for _, step in ipairs(self.record.steps) do
    conflicts[#conflicts + 1] = not is_sound(step) and step.path or nil
  end
  refuse(conflicts)
end

---@param step Step
---@return boolean
local function is_as_expected(step)
  local found, count = fingerprint.of(step.path)
  step.old_count = count > 1 and count or nil
  return found == step.old
end

---Somebody may have written to the old version as it was moved, or have removed the new one.
---@param step Step
---@return boolean
local function has_held(step)
  if step.in_place then
    return true
  end
  local _, count = fingerprint.of(step.path)
  return fingerprint.of(step.slot) == step.old and count >= (step.new_count or step.new and 1 or 0)
end

---@return Step[]
function Commit:make_stages()
  local stages, steps = new_stages(self.state), {}
  for index, write in ipairs(self.batch.writes) do
    local stage = write.in_place and stages.usual or stages:near(paths.parent(write.path))
    steps[index] = {
      path = write.path,
      slot = stage .. "/" .. index,
      old = write.old,
      in_place = write.in_place,
    }
  end
  self.record.stages, self.record.attributes = stages.list, attributes.note(self.batch)
  if stages.list[2] then -- nothing is put among the user's files without a record
    journal.write(self.state, self.record)
    attributes.open_up(self.record.attributes)
  end
  stages:make()
  return steps
end

function Commit:prepare()
  local steps, staged = self:make_stages(), tables.copy(self.record.stages)
  local function note(path, status)
    staged[#staged + 1] = (status.type == "file" or status.type == "directory") and path or nil
  end
  for index, write in ipairs(self.batch.writes) do
    local step, count = steps[index], 0
    self.path = step.path
    self:stop_if_unwanted()
    if write.make then
      write.make(step.slot)
      step.new, count = fingerprint.of(step.slot, note)
      assert(step.new, "the stage has been removed")
    end
    if step.in_place then
      disk.copy_file(step.path, in_place.backup(step))
      staged[#staged + 1] = in_place.backup(step)
    end
    step.new_count = count > 1 and count or nil
  end
  self.path, self.record.steps = nil, steps
  self:check(is_as_expected)
  journal.write(self.state, self.record, staged)
end

---@param step Step
---@return true?, string?, integer?
local function swap(step)
  if not step.old then
    return moves.move(step.slot, step.path)
  elseif not step.new then
    return moves.move(step.path, step.slot)
  end
  return moves.exchange(step.slot, step.path)
end

---@param step Step
local function make(step)
  local made, problem, errno = swap(step)
  if errno == core.EACCES and moves.adopt_empty_folder(step.slot, step.path) then
    step.old = fingerprint.of(step.path)
    made, problem, errno = swap(step)
  end
  refuse({ not made and not is_as_expected(step) and step.path or nil })
  must(made, problem, errno)
end

function Commit:make_steps()
  attributes.open_up(self.record.attributes)
  for index, step in ipairs(self.record.steps) do
    self.path = step.path
    self:stop_if_unwanted()
    refuse({ not is_as_expected(step) and step.path or nil })
    self.begun = index
    if step.in_place then
      local outcome = in_place.apply(step)
      self.begun = outcome == "untouched" and index - 1 or index
      refuse({ outcome ~= "made" and step.path or nil })
    else
      make(step)
    end
    self.made = index
  end
  self.path = nil
end

function Commit:run()
  refuse(self.batch.conflicts or {})
  self:prepare()
  self:make_steps()
  conclude.sync_moves(self.record)
  self:check(has_held)
  journal.mark_done(self.record.mark)
end

---Deletions go last, so that a file which is renamed is always somewhere in the tree.
---@param writes Write[]
---@return Write[]
local function in_safe_order(writes)
  local first, last = {}, {}
  for _, write in ipairs(writes) do
    table.insert(write.make and first or last, write)
  end
  return tables.append(first, last)
end

---The caller holds the lock, and there is no journal.
---@param folder string the workspace's state
---@param batch Batch
---@param mark string see journal.lua
---@param interruption Interruption
---@return Ending
return function(folder, batch, mark, interruption)
  batch.writes = in_safe_order(batch.writes)
  local self = { state = folder, batch = batch, interruption = interruption, begun = 0, made = 0 }
  self.record = { stages = {}, steps = {}, attributes = {}, mark = mark }
  self.record.kept = state.displaced(folder)
  local is_done, problem = pcall(Commit.run, setmetatable(self, Commit))
  ---@cast problem any
  ---@type Ending
  local ending = is_done and { status = "done" }
    or problem.status and problem
    or { status = "failed", problem = tostring(problem), errno = problem.errno, path = self.path }
  local concluded, conclusion = pcall(conclude.run, folder, self.record, is_done, self)
  ending.conclusion = concluded and conclusion or nil
  ending.obstacle = not concluded and tostring(conclusion) or nil
  return ending
end
