-- `luaexec POLICY COMMAND`: a good Unix wrapper, or one result in JSON.
local console = require "luaexec.console"
local core = require "luaexec.core"
local new_job = require "luaexec.pipeline.job"
local options = require "luaexec.cli.options"
local output = require "luaexec.cli.output"
local pipeline = require "luaexec.pipeline"
local results = require "luaexec.pipeline.result"
local signals = require "luaexec.cli.signals"

local STDIN, STDOUT, STDERR = 0, 1, 2
local CANNOT_EXECUTE, NOT_FOUND = 126, 127

---@param result Result
---@param job Job
---@param parsed Options
---@return integer
local function exit_status(result, job, parsed)
  if result.ok and (parsed.own_exit_code or job.is_answer) then
    return result.signal and 128 + result.signal or result.exit_code or 0
  elseif result.status == "failed" then
    return result.signal and 128 + result.signal or result.exit_code ~= 0 and result.exit_code or 1
  elseif result.status == "error" and job.exec_errno then
    return job.exec_errno == core.ENOENT and NOT_FOUND or CANNOT_EXECUTE
  end
  return output.EXIT[result.status]
end

---@param job Job
local function use_terminal(job)
  local rows, columns = console.window_size(STDIN)
  job.window = rows and rows > 0 and { rows = rows, columns = columns } or nil
  job.relays_terminal, job.stderr_apart = true, not console.window_size(STDERR)
  function job.on_start(process)
    require("luaexec.cli.terminal")(job, process)
  end
end

---@param parsed Options
---@param job Job
---@return Result
local function run(parsed, job)
  local policy = options.policy(parsed)
  local request = options.request(parsed, policy)
  local on_terminal = console.window_size(STDIN) or console.window_size(STDERR)
  function job.ask(verdict, asked)
    return on_terminal and require("luaexec.cli.prompt")(job, verdict, asked) or false
  end
  job.on_output = not parsed.json and output.write or nil
  job.on_review = job.dry_run and not parsed.json and require "luaexec.cli.diff" or nil
  if job.on_output and console.in_foreground(STDIN) and console.window_size(STDOUT) then
    request.tty = true
    use_terminal(job)
  end

  local _ <close>, received = signals.relay(job)
  local result = pipeline.run(policy, request, job)
  if result.status == "failed" and result.signal == core.SIGINT and received[core.SIGINT] then
    results.settle(result, "cancelled", "the command was interrupted")
  end
  return result
end

---An ordinary failure speaks for itself, through the command's own output and status.
---@param result Result
---@return boolean
local function needs_explaining(result)
  local ordinary = result.status == "failed"
    and not result.limit
    and result.message == results.ending(result)
  return result.message ~= nil and not result.ok and not ordinary
end

---@param result Result
---@param job Job
---@param approved boolean?
local function report(result, job, approved)
  if not job.streamed then
    output.write("stdout", result.stdout)
    output.write("stderr", result.stderr)
  end
  if needs_explaining(result) then
    output.say(result.message)
  end
  if result.status == "ask" and not approved then
    output.say("it runs with --approve")
  end
  local redacted = result.redactions > 0 or job.streamed_redactions
  if redacted and not (console.window_size(STDOUT) and console.window_size(STDERR)) then
    output.say("the output is altered: capture.redact has replaced secrets in it with [REDACTED]")
  end
  for _, hint in ipairs(result.hints) do
    output.say(hint)
  end
  if output.problem then
    error(output.problem, 0)
  end
end

---A shell goes on with its script unless it has had the Ctrl-C too, and its child dies of it.
---@param result Result
---@param job Job
local function pass_on_ctrl_c(result, job)
  if job.ctrl_c and (result.signal == core.SIGINT or result.status == "cancelled") then
    console.interrupt(job.ctrl_c == "key") -- in raw mode the terminal has told nobody
  end
end

---@param parsed Options
---@return integer status
return function(parsed)
  local job = new_job({ stdin = STDIN, no_seeds = parsed.no_seeds, dry_run = parsed.dry_run })
  local done, result = pcall(run, parsed, job)
  result = done and result or results.new("error", tostring(result))
  console.release_signals()
  if parsed.json then
    output.json(result)
  else
    report(result, job, parsed.request.approved)
  end
  pass_on_ctrl_c(result, job)
  return exit_status(result, job, parsed)
end
