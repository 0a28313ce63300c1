-- Runs one plan, and says what happened. The policy has not judged it yet.
local capture = require "luaexec.process.capture"
local core = require "luaexec.core"
local exec_limits = require "luaexec.pipeline.exec_limits"
local process = require "luaexec.process"
local results = require "luaexec.pipeline.result"
local settings = require "luaexec.process.settings"
local tables = require "luaexec.base.tables"
local units = require "luaexec.base.units"

---@param job Job
---@return Spool
local function new_spool(job)
  local spool = require "luaexec.process.spool"()
  job:defer(function()
    spool:close()
  end)
  return spool
end

---@param case Case
---@param plan Plan
---@return Capture stdout
---@return Capture stderr the same one, if they are merged
local function captures(case, plan)
  local job, wanted = case.job, plan.capture
  local secrets = wanted.redact and case:secrets(plan.env) or nil
  job.streamed = wanted.stream and job.on_output ~= nil and case.request.kind ~= "seed"
  local judged, share_terminal = case.policy.judged, plan.tty and not job.stderr_apart
  local function new(stream)
    local function sink(text)
      return job.on_output(stream, text)
    end
    local options = { limit = wanted.limit, keep = wanted.keep, secrets = secrets }
    options.sink = job.streamed and sink or nil
    options.spool = (judged[stream] or share_terminal and judged.stderr) and new_spool(job) or nil
    return capture.new(options)
  end
  local stdout = new("stdout")
  case.terminal = plan.tty and { has_stderr = share_terminal and not wanted.merge } or nil
  return stdout, (wanted.merge or share_terminal) and stdout or new("stderr")
end

---@param case Case
---@param plan Plan
---@return ProcessSpec
local function process_spec(case, plan)
  local spec, job = tables.overlay(plan), case.job
  spec.stdout, spec.stderr = captures(case, plan)
  spec.tty = plan.tty and (job.window or settings.DEFAULT_WINDOW) or nil
  if plan.stdin == nil then
    spec.stdin = job.stdin
  end
  if plan.tty and not spec.stdin then
    spec.stdin = "" -- a terminal's /dev/null
  end
  spec.logs, spec.ahead = case:logs(), case.ahead
  return spec
end

---@param case Case
---@param plan Plan
---@param failure core.Failure
---@return string
local function explain_failure(case, plan, failure)
  if failure.kind ~= "exec" then
    return failure.message
  elseif failure.errno == core.E2BIG then
    return exec_limits.TOO_LONG
  end
  case.job.exec_errno = case.request.argv and failure.errno
  local program = require("luaexec.base.text").printable(plan.argv[1])
  if failure.errno ~= core.ENOENT then
    return program .. ":" .. failure.message:match("[^:]*$")
  end
  local is_script = failure.message:find("^cannot run the interpreter of ")
  local missing = is_script and "its interpreter was not found" or "not found"
  local sees_all = not plan.sandbox or tables.contains(plan.sandbox.read, "/")
  return program .. ": " .. missing .. (sees_all and "" or " within sandbox.read")
end

---@param case Case
---@param plan table
---@param kind "total"|"idle"
---@return string
local function explain_timeout(case, plan, kind)
  if kind == "idle" then
    local silence = units.format_duration(plan.idle_timeout)
    return ("the command timed out after %s without output"):format(silence)
  end
  local limit, wanted = plan.timeout, case.request.timeout
  local message = "the command timed out after " .. units.format_duration(limit)
  if wanted == false or (wanted or 0) > limit then
    local asked = type(wanted) == "number" and units.format_duration(wanted) or "no limit"
    return ("%s: the request asked for %s, which was cut to max_timeout"):format(message, asked)
  end
  return message
end

---@param case Case
---@param plan Plan
---@param outcome Outcome
---@return Status
---@return string?
local function status_of(case, plan, outcome)
  if outcome.error then
    return "error", outcome.error
  elseif outcome.timed_out then
    return "timeout", explain_timeout(case, plan, outcome.timed_out)
  elseif outcome.cancelled then
    return "cancelled", "the command was cancelled"
  end
  local ending = results.ending(outcome)
  return ending and "failed" or "ok", ending
end

---@param case Case
---@param result Result
---@param stream "stdout"|"stderr"
---@param output Capture
local function add_output(case, result, stream, output)
  local counts = output:counts()
  result[stream], result[stream .. "_bytes"] = output:text(), counts.bytes
  case.gaps = counts.truncated and tables.append({ output:gap(stream) }, case.gaps) or case.gaps
  result.truncated = result.truncated or counts.truncated
  result.redactions = result.redactions + counts.redactions
  output.buffer:clear() -- the collector cannot see how much that holds
end

---@param case Case
---@param plan Plan
---@param running Process
---@return Result
local function collect(case, plan, running)
  local outcome, spec = running:wait(), running.spec
  local result = results.new(status_of(case, plan, outcome))
  for _, field in ipairs({ "exit_code", "signal", "duration_ms", "usage", "limit", "sandbox" }) do
    result[field] = outcome[field] or result[field]
  end
  add_output(case, result, "stdout", spec.stdout --[[@as Capture]])
  if spec.stderr ~= spec.stdout then
    add_output(case, result, "stderr", spec.stderr --[[@as Capture]])
  end
  if case.job.streamed and result.redactions > 0 then
    case.job.streamed_redactions = true
  end
  if running.box then
    tables.append(result.hints, running.box.warnings)
    for _, hint in ipairs(running.box.proxy and running.box.proxy.hints or {}) do
      table.insert(result.hints, capture.redact(hint, case:secrets(plan.env)))
    end
  end
  if running.box and (not result.ok or result.stderr ~= "") then
    tables.append(result.hints, require("luaexec.pipeline.hints")(case, running.box, plan, result))
  end
  return result
end

---@param case Case
---@param plan Plan
---@return Result
return function(case, plan)
  if case.job.cancelled.is_set then
    return results.new("cancelled", "the request was cancelled before the command started")
  end
  local spec = process_spec(case, plan)
  local has_pipe = case.settings.pipe_hints and (case.request.command or ""):find("|", 1, true)
  local pipes <close> = has_pipe and require("luaexec.pipeline.pipes").watch(case, spec) or nil
  local running, failure = process.spawn(spec)
  if not running then
    local why = explain_failure(case, plan, failure --[[@as core.Failure]])
    return results.new("error", "the command could not start: " .. why)
  end
  if case.job.on_start then
    case.job.on_start(running, case.settings)
  end
  local result = collect(case, plan, running)
  for _, hint in ipairs(pipes and pipes:hints(result) or {}) do
    table.insert(result.hints, capture.redact(hint, case:secrets(plan.env)))
  end
  return result
end
