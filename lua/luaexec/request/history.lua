-- A request's part in its workspace's history, and what its result says of that.
local core = require "luaexec.core"
local folders = require "luaexec.workspace.history.folder"
local lazy = require "luaexec.base.lazy"
local loop = require "luaexec.base.loop"
local new_recording = require "luaexec.workspace.history.recording"
local paths = require "luaexec.base.paths"
local redact = require "luaexec.request.redact"
local state = require "luaexec.workspace.state"
local tables = require "luaexec.base.tables"

local new_versions = lazy "luaexec.workspace.history.versions"
local notes = lazy "luaexec.workspace.writer.notes"
local text = lazy "luaexec.base.text"

local LONGEST_COMMAND = 8192

-- How long an input waits for what came before it to be stored.
local CUT_PATIENCE = 2

local LOST =
  "`luaexec undo` cannot bring back %s: too large for history.size or the disk, or unreadable"
local SUMMED = "`luaexec undo` cannot bring back %s: no copy is kept of what tools make again"
local UNRECORDED = "this request cannot be undone: "

---@class RequestHistory: Historian
---@field context Context
---@field workspace string
---@field folder string
---@field own Recording
---@field current Recording that of the last input, in a shell session
---@field parts Task[] each concludes an earlier one, and returns its changes
---@field untold string[] hints about what those have lost, which no input has had
---@field is_handed_over? boolean this is an input, and its session records for it
---@field shown? KeptChange[] what the result has been given so far
---@field problem? string why not everything is recorded
local History = {}
History.__index = History

---What was typed is known to be no password only once the terminal has shown it.
---@param context Context
---@param is_over boolean?
---@return string
local function command_of(context, is_over)
  local request, transcript, names = context.eval.request, context.caller.transcript, {}
  for index, path in ipairs(request.paths or {}) do
    names[index] = paths.within(path, request.workspace) and paths.relative(path, request.workspace)
      or path
  end
  local command = request.command
    or is_over and transcript and transcript:settled(request.chars or "")
    or text.command_line(request.argv or names)
  command = context.continues and "(background) " .. command or command
  command = redact.data(command, redact.secrets_of(context))
  return #command > LONGEST_COMMAND and command:sub(1, LONGEST_COMMAND) .. "..." or command
end

---@param step function
---@param ... any
---@return any what it returns, unless it fails
function History:attempt(step, ...)
  local is_done, value = pcall(step, ...)
  self.problem = self.problem or not is_done and tostring(value) or nil
  return is_done and value or nil
end

---@return Recorded
function History:places()
  return { workspace = self.workspace, kept = not self.problem and self.folder .. "/kept" or nil }
end

---@return RecordedCommit?
function History:before_commit()
  return self:attempt(self.current.before_commit, self.current)
end

---@param send fun(text: string, fds: core.Descriptor[])
---@return boolean? is_lent
function History:lend(send)
  return self:attempt(function()
    self.current:lend(send)
    return true
  end)
end

---@param path string relative
---@param recording Recording? that has been lent, if it is not the current one
---@return boolean
function History:sums_up(path, recording)
  recording = recording or self.current
  local is_known, verdict = pcall(recording.sums_up, recording, path)
  return is_known and verdict == true
end

---What a shell session changes from now on belongs to an input.
---@param input RequestHistory
function History:hand_over(input)
  if input.folder ~= self.folder or input.problem then
    return
  end
  input.is_handed_over = true
  self:turn_to(input.own)
end

---A tool's cache changes at each of its runs, so only the removal of one is worth a hint.
---@param lists KeptChange[][]
---@return string[] hints
---@return boolean is_all_kept
function History:losses(lists)
  local lost, removed, is_all_kept = {}, {}, true
  for _, list in ipairs(lists) do
    for _, change in ipairs(list) do
      if change.lost or change.summed and change.old then
        is_all_kept = false
        if change.lost or not change.new then
          table.insert(change.lost and lost or removed, paths.join(self.workspace, change.path))
        end
      end
    end
  end
  local hints = { lost[1] and LOST:format(notes.names(lost, self.workspace)) }
  hints[#hints + 1] = removed[1] and SUMMED:format(notes.names(removed, self.workspace))
  return hints, is_all_kept
end

---@param recording Recording
---@return KeptChange[]
function History:conclude_part(recording)
  local changes = recording:conclude({})
  tables.append(self.untold, (self:losses({ changes })))
  return changes
end

---@return string[] hints about what a shell session has lost since the last call
function History:take_untold()
  local hints = self.untold
  self.untold = {}
  return hints
end

---Concludes what has been recorded so far.
---@param recording Recording
function History:turn_to(recording)
  local ending = self.current
  self.current = recording
  ending:pull_tethers()
  local part = loop.spawn(self.attempt, self, self.conclude_part, self, ending)
  self.parts[#self.parts + 1] = part
  part.done:wait(core.now() + CUT_PATIENCE)
end

---Has the supervisor turn to the history of the job that the command has left.
function History:stop_recording()
  self.current:pull_tethers()
end

---@return boolean whether a command of the request could write with nobody to record it
function History:has_run_unseen()
  for _, event in ipairs(self.context:events_of("started")) do
    local box = event.process.box
    local is_seen = box and not box.degraded.history
    if event.is_command and not is_seen then
      return true
    end
  end
  return false
end

---One change for each path, from the first state to the last.
---@param lists KeptChange[][]
---@return KeptChange[]
local function merge(lists)
  if #lists == 1 then
    return lists[1]
  end
  local by_path, merged = {}, {}
  for _, list in ipairs(lists) do
    for _, change in ipairs(list) do
      local first = by_path[change.path]
      change = first and tables.copy(change) or change
      if first and change.change == "same" then
        change = first
      elseif first then
        change.old, change.lost = first.old, first.lost
        change.change = not first.old and "added" or change.new and "modified" or "deleted"
      end
      by_path[change.path] = (change.old or change.new) and change or nil
    end
  end
  for index, path in ipairs(tables.sorted_keys(by_path)) do
    merged[index] = by_path[path]
  end
  return merged
end

---@param changes KeptChange[]
---@return table<string, KeptChange>
local function index_by_path(changes)
  local by_path = {}
  for _, change in ipairs(changes) do
    by_path[change.path] = change
  end
  return by_path
end

---@param lists KeptChange[][]
---@return Change[]
function History:public_changes(lists)
  local changes, kept, methods = core.json.list(), merge(lists), {}
  local versions = kept[1] and new_versions(self.workspace, function()
    return lists
  end)
  local by_path
  for _, side in ipairs({ "old", "new" }) do
    methods[side] = function(change)
      by_path = by_path or index_by_path(kept)
      local known = by_path[change.path]
      return known and known[side] and versions:read(known[side])
    end
  end
  local class = { __index = methods }
  for _, change in ipairs(kept) do
    if change.change ~= "same" then
      local shown =
        { path = change.path, change = change.change, type = change.type, size = change.size }
      shown.summed, shown.lost = change.summed, change.lost
      changes[#changes + 1] = setmetatable(shown, class)
    end
  end
  return changes
end

---@param last KeptChange[]?
---@return KeptChange[][]
function History:lists(last)
  local lists = {}
  for _, part in ipairs(self.parts) do
    lists[#lists + 1] = part:join()
  end
  lists[#lists + 1] = last or {}
  return lists
end

---For the `success` hooks. A transaction has a list of its own.
---@param result Result
function History:list_so_far(result)
  if not result.changes and not self:has_run_unseen() then
    self.current.is_cut_short = self.current.is_cut_short or not result.exit_code
    self.shown = self:attempt(self.current.changes, self.current)
    result.changes = self:public_changes(self:lists(self.shown))
  end
end

---@param is_unseen boolean
---@return string? why changes may be missing, if that is worth saying
function History:gap(is_unseen)
  if self.problem then
    return self.problem
  elseif self.current.is_partial then
    return "not all of its changes could be recorded"
  elseif is_unseen and self.context.eval.request.approved then
    return "its changes are recorded only under a supervisor"
  end
end

---@param result Result
---@param lists KeptChange[][]
---@param is_unseen boolean
function History:explain(result, lists, is_unseen)
  local hints, is_all_kept = self:losses(lists)
  local gap = self:gap(is_unseen)
  result.undoable = is_all_kept and not gap and not is_unseen
  tables.append(result.hints, hints)
  result.hints[#result.hints + 1] = gap and text.printable(UNRECORDED .. gap)
end

---@param result Result
function History:conclude(result)
  local is_unseen, has_run = self:has_run_unseen(), result.sandbox ~= nil
  local fields = { status = result.status, exit_code = result.exit_code }
  fields.is_unrecorded = (is_unseen or self.problem and has_run) or nil
  fields.is_discarding = result.status ~= "ask" and self.context.is_discarding or nil
  fields.command = self.context.caller.transcript and command_of(self.context, true)
  if self.is_handed_over or self.current ~= self.own then
    pcall(self.own.log, self.own, fields)
    fields = {}
  end
  if self.is_handed_over then
    return
  end
  local is_logged, changes = pcall(self.current.conclude, self.current, fields)
  self.problem = self.problem or not is_logged and self.current.journal and tostring(changes) or nil
  local lists = self:lists(is_logged and changes or nil)
  local is_listed = result.changes and (self.context.transaction or changes == self.shown)
  if not is_listed and not is_unseen then
    result.changes = self:public_changes(lists)
  end
  if has_run then
    self:explain(result, lists, is_unseen)
  end
end

---@param context Context
---@return RequestHistory
return function(context)
  local workspace, setting = context.eval.request.workspace, context.eval.settings.history
  local limits = folders.limits(setting)
  local self =
    { context = context, workspace = workspace, folder = folders.of(workspace), parts = {} }
  self.untold = {}
  setmetatable(self, History)
  self.own = new_recording(self, limits, context.id, function()
    local request = context.eval.request
    return {
      time = context.came,
      kind = request.kind,
      command = command_of(context),
      cwd = request.cwd,
    }
  end)
  self.current = self.own
  self:attempt(function()
    local lock = state.hold(paths.parent(self.folder))
    context.scope:defer(function()
      lock:close()
    end)
    folders.make(self.folder, workspace)
  end)
  return self
end
