-- Takes back what requests have changed: all of it or, where later work is in the way, none.
local changes_file = require "luaexec.workspace.history.changes_file"
local conclude = require "luaexec.workspace.history.conclude"
local core = require "luaexec.core"
local disk = require "luaexec.base.disk"
local fail = require "luaexec.base.fail"
local find_untrusted = require "luaexec.workspace.history.undo_trust"
local folders = require "luaexec.workspace.history.folder"
local loop = require "luaexec.base.loop"
local new_batch = require "luaexec.workspace.history.undo_batch"
local new_plan = require "luaexec.workspace.history.undo_plan"
local new_recording = require "luaexec.workspace.history.recording"
local notes = require "luaexec.workspace.writer.notes"
local paths = require "luaexec.base.paths"
local prune = require "luaexec.workspace.history.prune"
local repository = require "luaexec.workspace.repository"
local shed = require "luaexec.workspace.history.shed"
local tables = require "luaexec.base.tables"
local version = require "luaexec.workspace.history.version"
local writers = require "luaexec.workspace.writer"

---@class UndoOptions
---@field id? string the start of one
---@field since? string the start of an id: that request and all later ones
---@field dry_run? boolean
---@field own_id? string
---@field cancelled? Latch

---@class Undoing
---@field status "done"|"nothing"|"conflict"|"failed"|"cancelled"
---@field id? string its own entry's
---@field undone HistoryEntry[] oldest first
---@field changes KeptChange[] that it has made, or would
---@field conflicts string[]
---@field left string[] what it cannot bring back
---@field lost string[] those of them that no tool makes again
---@field is_untrusted? boolean the conflicts are files that git would run or obey
---@field is_too_large? boolean of a dry run: not all that it would replace can be kept
---@field message? string
---@field hints string[]

local OWNER_LOOKS = tonumber("500", 8)

local UNRECORDED = "the request %s may have changed more than was recorded"
local NOT_KEPT = "%s cannot be brought back, so nothing that was added has been removed"
local FINAL =
  "not all that this undo has replaced could be kept, so it cannot be wholly undone in turn"
local TOO_LARGE = "this undo would replace more than the history can keep, and so be final in part"
local SUMMED = "the history has no copy of what tools make again, so this stays as it is: %s"
local UNTRUSTED = "nothing was undone, since git would then obey %s, which nobody has checked for "
  .. "that place; undo the later requests first"

---@class Undo
---@field store Store
---@field options UndoOptions
---@field outcome Undoing
---@field recording Recording
---@field opened { path: string, mode: integer }[] folders that were closed to their owner
local Undo = {}
Undo.__index = Undo

---@param store Store
---@param options UndoOptions
---@return HistoryEntry[]
local function choose(store, options)
  if options.id and options.since then
    fail("give an id or `since`, not both")
  end
  local wanted, chosen = options.id or options.since, {}
  local first = wanted and store:entry(wanted) or store:last_change()
  for _, entry in ipairs(options.since and store:since(assert(first)) or { first }) do
    local has_changes = store:changes(entry)[1]
    if entry.is_expired then
      fail("the history no longer has what %s changed; `history` sets its age and size", entry.id)
    end
    chosen[#chosen + 1] = (has_changes or entry.is_unrecorded) and entry or nil
  end
  return chosen
end

---@param path string relative
function Undo:open_up(path)
  local real = self.store.workspace .. "/" .. path
  if assert(core.files.stat(real)).mode & OWNER_LOOKS == OWNER_LOOKS then
    return
  elseif not self.options.dry_run then
    self.recording:with_recorder(self.recording:admit(), function(recorder)
      recorder:note("see", path)
    end)
  end
  local mode = disk.open_up(real)
  table.insert(self.opened, mode and { path = path, mode = mode } or nil)
end

---@param plan UndoPlan?
function Undo:close_again(plan)
  for index = #self.opened, 1, -1 do
    local path, mode = self.opened[index].path, self.opened[index].mode
    if not (plan and plan.steps[path]) then
      core.files.set_mode(self.store.workspace .. "/" .. path, mode)
    end
  end
  self.opened = {}
end

function Undo:__close()
  self:close_again(nil)
end

---@param plan UndoPlan
---@return KeptChange[]
local function changes_of(plan)
  local changes = {}
  for index, path in ipairs(tables.sorted_keys(plan.steps)) do
    local step = plan.steps[path]
    local kind = not step.found and "added" or step.wanted and "modified" or "deleted"
    local change = { path = path, change = kind, old = step.found, new = step.wanted }
    change.summed = step.summed
    changes[index] = changes_file.complete(change)
  end
  return changes
end

---Says that each restored file is the version that it was, so that earlier undos know it.
---@param plan UndoPlan
---@return KeptChange[]
local function ties_of(plan)
  local ties = {}
  for path, step in pairs(plan.steps) do
    local wanted = step.wanted
    local new = wanted and wanted.type == "file" and version.at(plan.workspace .. "/" .. path)
    if wanted and new and not version.has_same_id(wanted, new) then
      local old = tables.copy(wanted)
      old.kept, old.ends, old.source = nil, nil, version.id(new)
      ties[#ties + 1] =
        changes_file.complete({ path = path, change = "same", old = old, new = new })
    end
  end
  return ties
end

---@param list string[] relative
---@return string
function Undo:names(list)
  local real = {}
  for index, path in ipairs(list) do
    real[index] = paths.follow_way(path, self.store.workspace)
  end
  return notes.names(real, self.store.workspace)
end

---@param conflicts string[] relative
function Undo:refuse(conflicts)
  self.outcome.status, self.outcome.conflicts = "conflict", conflicts
  self.outcome.message = "nothing was undone, since later work would be lost in "
    .. self:names(conflicts)
end

---@param writer Writer
---@param plan UndoPlan
function Undo:commit(writer, plan)
  local outcome, workspace = self.outcome, self.store.workspace
  local ending = writer:commit(function()
    return new_batch(plan)
  end)
  self:close_again(ending.status == "done" and plan or nil)
  self.recording.is_taken_back = ending.status ~= "done" and not ending.is_partial
  if ending.status == "conflict" then
    for index, path in ipairs(ending.paths) do
      ending.paths[index] = paths.way_to(path, workspace)
    end
    self:refuse(ending.paths)
  elseif ending.status ~= "done" then
    local done = ending.is_partial and "only part was undone: " or "nothing was undone: "
    outcome.status = ending.status
    outcome.message = done
      .. (ending.problem and notes.failure(ending, workspace) or "it was cancelled")
  end
end

---@param plan UndoPlan
---@return boolean whether the files that it replaces, and does not merely move, exceed its room
function Undo:is_too_large(plan)
  local sizes, sum = {}, 0
  for _, step in pairs(plan.steps) do
    if step.found and step.found.type == "file" then
      sizes[version.id(step.found)] = shed.cost(step.found)
    end
  end
  for _, step in pairs(plan.steps) do
    if step.wanted and step.wanted.source and not step.wanted.ends then
      sizes[step.wanted.source] = nil
    end
  end
  for _, size in pairs(sizes) do
    sum = sum + size
  end
  return sum > prune.room(self.store.folder, self.recording.limits)
end

---@param plan UndoPlan
function Undo:report(plan)
  local outcome, summed = self.outcome, {}
  outcome.changes, outcome.left = changes_of(plan), tables.sorted_keys(plan.left)
  for _, path in ipairs(outcome.left) do
    table.insert(plan.known[path].summed and summed or outcome.lost, path)
  end
  for _, entry in ipairs(outcome.undone) do
    outcome.hints[#outcome.hints + 1] = entry.is_unrecorded and UNRECORDED:format(entry.id) or nil
  end
  local untrusted = next(plan.conflicts) and {} or find_untrusted(self.store, plan, outcome.undone)
  if next(plan.conflicts) then
    self:refuse(tables.sorted_keys(plan.conflicts))
  elseif untrusted[1] then
    outcome.status, outcome.conflicts, outcome.is_untrusted = "conflict", untrusted, true
    outcome.message = UNTRUSTED:format(self:names(untrusted))
  elseif not outcome.changes[1] then
    outcome.status = "nothing"
    outcome.message = outcome.left[1]
        and "none of it can be brought back: " .. self:names(outcome.left)
      or table.remove(outcome.hints)
      or "it is as it was already"
  else
    outcome.hints[#outcome.hints + 1] = outcome.lost[1]
      and NOT_KEPT:format(self:names(outcome.lost))
    outcome.hints[#outcome.hints + 1] = summed[1] and SUMMED:format(self:names(summed))
    if self.options.dry_run and self:is_too_large(plan) then
      outcome.is_too_large = true
      table.insert(outcome.hints, TOO_LARGE)
    end
  end
end

---@param writer Writer?
function Undo:run(writer)
  local outcome = self.outcome
  local plan = new_plan(self.store, outcome.undone, function(path)
    self:open_up(path)
  end)
  self:report(plan)
  if writer and outcome.status == "done" then
    writer.history = self.recording
    self:commit(writer, plan)
  end
  self:close_again(nil)
  if self.recording.journal then
    local is_done = outcome.status == "done"
    local status = is_done and "ok" or outcome.status == "cancelled" and "cancelled" or "failed"
    local changes = self.recording:conclude({ status = status }, is_done and ties_of(plan) or nil)
    outcome.id, outcome.changes = self.recording.id, is_done and changes or outcome.changes
    local is_final = self.recording.is_partial or is_done and conclude.summary(changes).lost > 0
    outcome.hints[#outcome.hints + 1] = is_final and FINAL or nil
  end
end

---@param store Store
---@param options UndoOptions
---@param entries HistoryEntry[]
---@return Recording
local function recording_for(store, options, entries)
  local ids, time = core.json.list(), core.wall_clock()
  for index, entry in ipairs(entries) do
    ids[index] = entry.id
  end
  local command = ("undo %s%s"):format(options.since and "--since " or "", ids[1]:sub(1, 8))
  local id = options.own_id or ("%016x"):format(math.random(0))
  return new_recording(store, entries[#entries].limits or folders.USUAL_LIMITS, id, function()
    return { time = time, kind = "undo", command = command, undoes = ids }
  end)
end

---Raises for an id that names no request, or one whose changes are gone.
---@param store Store
---@param options UndoOptions
---@return Undoing
return function(store, options)
  local outcome = { status = "done", changes = {}, conflicts = {}, hints = {} }
  outcome.left, outcome.lost = {}, {}
  local top = repository.top(store.workspace)
  local writer <close> = not options.dry_run
      and writers.open({
        workspace = store.workspace,
        trees = { store.workspace, top and repository.git_folder(top) },
        cancelled = options.cancelled or loop.latch(),
        hints = outcome.hints,
      })
    or nil
  if writer and writer.has_lock then
    writer:recover()
  end
  outcome.undone = choose(store, options)
  if not outcome.undone[1] then
    outcome.status = "nothing"
    outcome.message = options.id and "that request changed nothing" or "nothing has changed"
    return outcome
  end
  local self <close> = setmetatable({ store = store, options = options, outcome = outcome }, Undo)
  self.opened, self.recording = {}, recording_for(store, options, outcome.undone)
  self.recording.is_undo = true
  self:run(writer)
  return outcome
end
