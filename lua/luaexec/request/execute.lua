-- Runs one plan, and makes a result of its events. The policy has not judged that yet.
local capture = require "luaexec.process.capture"
local core = require "luaexec.core"
local env = require "luaexec.request.env"
local exec_limits = require "luaexec.request.exec_limits"
local lazy = require "luaexec.base.lazy"
local loop = require "luaexec.base.loop"
local paths = require "luaexec.base.paths"
local process = require "luaexec.process"
local refusals = require "luaexec.request.refusals"
local requests = require "luaexec.request.fields"
local results = require "luaexec.request.result"
local tables = require "luaexec.base.tables"
local units = require "luaexec.base.units"
local views = require "luaexec.sandbox.view"

local credentials = lazy "luaexec.request.credentials"
local leftovers = lazy "luaexec.request.leftovers"
local listing = lazy "luaexec.request.listing"
local make_hints = lazy "luaexec.request.hints"
local new_spool = lazy "luaexec.process.spool"
local pipes = lazy "luaexec.request.pipes"
local text = lazy "luaexec.base.text"

-- Most commands are over before this many seconds, and never pay for being listed.
local LISTED_AFTER = 0.5

local DROPPED = "the variable %s was kept from the command, as a secret; env.keep would pass it on"

---@class Execution
---@field context Context
---@field plan Plan
---@field secrets? core.Secrets
---@field credentials? Credential[]
---@field is_streamed boolean its output goes to the caller as it comes
---@field shares_terminal boolean stderr goes there too
---@field events Event[] its own
---@field gaps Gap[]
local Execution = {}
Execution.__index = Execution

---@param event Event
---@return boolean?
function Execution:emit(event)
  self.events[#self.events + 1] = event.type ~= "output" and event or nil
  event.is_command, event.settings, event.id = true, self.context.eval.settings, self.context.id
  return self.context:emit(event)
end

---@param stream "stdout"|"stderr"
---@return Capture
function Execution:new_capture(stream)
  local wanted, judged = self.plan.capture, self.context.eval.policy.judged
  local options =
    { limit = wanted.limit, keep = wanted.keep, secrets = wanted.redact and self.secrets or nil }
  options.sink = self.is_streamed
      and function(piece)
        return self:emit({ type = "output", stream = stream, text = piece })
      end
    or nil
  if judged[stream] or self.shares_terminal and judged.stderr then
    options.spool = new_spool()
    self.context.scope:defer(function()
      options.spool:close()
    end)
  end
  return capture.new(options)
end

---@return ProcessSpec
function Execution:spec()
  local plan, caller = self.plan, self.context.caller
  local spec = tables.overlay(plan, { stdout = self:new_capture("stdout") })
  spec.stderr = (plan.capture.merge or self.shares_terminal) and spec.stdout
    or self:new_capture("stderr")
  spec.tty = plan.tty and (caller.terminal and caller.terminal.window or process.USUAL_WINDOW)
    or nil
  if plan.stdin == nil then
    spec.stdin = caller.stdin
  end
  spec.stdin = spec.stdin or plan.tty and "" or nil -- a terminal's /dev/null
  spec.programs, spec.authority = refusals.programs(self.context), refusals.authority(self.context)
  if self.credentials then
    spec.credentials, spec.env = self.credentials, credentials.variables(plan.env, self.credentials)
  end
  if caller.guest then
    caller.guest:amend(spec)
  end
  function spec.find_heir(found)
    return leftovers.find_heir(self.context, plan, found)
  end
  function spec.emit(event)
    return self:emit(event)
  end
  return spec
end

---@param plan Plan
---@param failure core.Failure
---@return string
local function explain_failure(plan, failure)
  if failure.kind ~= "exec" then
    return failure.message
  elseif failure.errno == core.E2BIG then
    return exec_limits.TOO_LONG
  end
  local program = text.printable(plan.argv[1])
  local path, type = paths.resolve(paths.absolute(plan.argv[1], plan.cwd))
  if type and plan.argv[1]:find("/") and plan.sandbox and views.of(plan.sandbox):barrier(path) then
    return program .. ": it is closed by sandbox.home; sandbox.read would open it"
  end
  if failure.errno ~= core.ENOENT then
    return program .. ": " .. core.strerror(failure.errno)
  end
  local missing = failure.lacks_interpreter and "its interpreter was not found" or "not found"
  local sees_all = not plan.sandbox or tables.contains(plan.sandbox.read, "/")
  return program .. ": " .. missing .. (sees_all and "" or " within sandbox.read")
end

---@param request Request
---@param plan Plan
---@param kind "total"|"idle"
---@return string
local function explain_timeout(request, plan, kind)
  if kind == "idle" then
    local silence = units.format_duration(plan.idle_timeout --[[@as number]])
    return ("the command timed out after %s without output"):format(silence)
  end
  local limit, wanted = plan.timeout or 0, request.timeout
  local message = "the command timed out after " .. units.format_duration(limit)
  if wanted == false or (wanted or 0) > limit then
    local asked = type(wanted) == "number" and units.format_duration(wanted) or "no limit"
    return ("%s: the request asked for %s, which was cut to max_timeout"):format(message, asked)
  end
  return message
end

---@param context Context
---@param plan Plan
---@param outcome Outcome
---@return Status
---@return string?
local function status_of(context, plan, outcome)
  if outcome.error then
    return "error", outcome.error
  elseif outcome.ended_at then
    return refusals.status(context, outcome.ended_at)
  elseif outcome.timed_out then
    return "timeout", explain_timeout(context.eval.request, plan, outcome.timed_out)
  elseif outcome.cancelled then
    return "cancelled", "the command was cancelled"
  end
  local ending = results.ending(outcome)
  return ending and "failed" or "ok", ending
end

---@param result Result
---@param stream "stdout"|"stderr"
---@param output Capture
function Execution:add_output(result, stream, output)
  local counts = output:counts()
  result[stream], result[stream .. "_bytes"] = output:text(), counts.bytes
  result.truncated = result.truncated or counts.truncated
  result.redactions = result.redactions + counts.redactions
  self.gaps[#self.gaps + 1] = counts.truncated and output:gap(stream) or nil
  output.buffer:clear() -- the collector cannot see how much that holds
end

---@return Result
function Execution:result()
  local ended = self.events[#self.events]
  local outcome, spec, box = assert(ended.outcome), ended.process.spec, ended.process.box
  local result = results.new(status_of(self.context, self.plan, outcome))
  for _, field in ipairs({ "exit_code", "signal", "duration_ms", "usage", "limit", "sandbox" }) do
    result[field] = outcome[field] or result[field]
  end
  self:add_output(result, "stdout", spec.stdout --[[@as Capture]])
  if spec.stderr ~= spec.stdout then
    self:add_output(result, "stderr", spec.stderr --[[@as Capture]])
  end
  for _, event in ipairs(self.events) do
    result.hints[#result.hints + 1] = event.type == "hint"
        and capture.redact(event.text, self.secrets)
      or nil
  end
  local line = requests.line(self.context.eval.request)
  local may_point_home = line:find("[~ ][./]") or line:find("HOME", 1, true)
  local may_miss = may_point_home or line:find("lsof ", 1, true) or line:find("fuser ", 1, true)
  refusals.list(self.events, self.secrets, result.blocked)
  if box and (not result.ok or result.stderr ~= "" or may_miss or result.blocked[1]) then
    for _, hint in ipairs(make_hints(self.context, box, self.plan, result)) do
      table.insert(result.hints, capture.redact(hint, self.secrets))
    end
  end
  local said = result.status == "failed"
    and table.concat({ line, result.stderr, result.stdout }, " ")
  for _, name in ipairs(said and env.missed(self.plan.env, said, self.credentials) or {}) do
    table.insert(result.hints, DROPPED:format(text.printable(name)))
  end
  if ended.process.leftovers then
    leftovers.explain(self.context, self.plan, ended.process, result)
  end
  return result
end

---@param argv string[]
---@param prelude string?
---@return string[]
local function with_prelude(argv, prelude)
  if
    not prelude
    or argv[1]:match("[^/]*$") ~= "bash"
    or not tostring(argv[#argv - 1]):find("^%-%a*c$")
  then
    return argv
  end
  return tables.overlay(argv, { [#argv] = prelude .. argv[#argv] })
end

---@param running Process
function Execution:await(running)
  local is_listed = self.plan.background
    or self.context.caller.guest
    or self.plan.sandbox and self.plan.sandbox.policy
  local is_long = is_listed and not running.watcher.done:wait(core.now() + LISTED_AFTER)
  local _ <close> = is_long and loop.spawn(listing, self.context)
  running:wait()
end

---@param ahead Prepared?
---@return Result
function Execution:run(ahead)
  local ending = refusals.before_start(self.context, self.plan)
  if ending then
    return results.new(refusals.status(self.context, ending))
  end
  local eval, spec = self.context.eval, tables.overlay(self:spec(), { ahead = ahead })
  local has_pipe = eval.settings.pipe_hints and (eval.request.command or ""):find("|", 1, true)
  local watched <close> = has_pipe and pipes.watch(eval.request.command, spec) or nil
  spec.argv = with_prelude(spec.argv, eval.request.command and self.context.caller.prelude)
  local running, failure = self.context:spawn(spec)
  if not running then
    self:emit({ type = "unstarted", failure = failure, is_argv = eval.request.argv ~= nil })
    local cause = explain_failure(self.plan, assert(failure))
    return results.new("error", "the command could not start: " .. cause)
  end
  self:await(running)
  local result = self:result()
  for _, hint in ipairs(watched and watched:hints(result) or {}) do
    table.insert(result.hints, capture.redact(hint, self.secrets))
  end
  return result
end

---@param context Context
---@param plan Plan
---@param ahead Prepared? its sandbox, if that is being built already
---@return Result
return function(context, plan, ahead)
  local caller = context.caller
  if context.scope.cancelled.is_set then
    return results.new("cancelled", "the request was cancelled before the command started")
  end
  local self = setmetatable({ context = context, plan = plan, events = {}, gaps = {} }, Execution)
  self.credentials = context.eval.settings.credentials[1] and credentials.lend(context, plan)
  self.secrets = context:secrets(plan.env)
  self.is_streamed = caller.wants_output
      and plan.capture.stream
      and context.eval.request.kind ~= "seed"
    or false
  self.shares_terminal = plan.tty and (not caller.terminal or caller.terminal.has_stderr)
  local result = self:run(ahead)
  local terminal = plan.tty and { has_stderr = self.shares_terminal and not plan.capture.merge }
    or nil
  self:emit({
    type = "collected",
    result = result,
    gaps = self.gaps,
    terminal = terminal,
    is_streamed = self.is_streamed,
  })
  return result
end
