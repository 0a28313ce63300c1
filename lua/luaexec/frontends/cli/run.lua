-- `luaexec POLICY COMMAND`: a good Unix wrapper, or one result in JSON.
local console = require "luaexec.console"
local core = require "luaexec.core"
local lazy = require "luaexec.base.lazy"
local new_scope = require "luaexec.process.scope"
local options = require "luaexec.frontends.cli.options"
local output = require "luaexec.frontends.cli.output"
local pipeline = require "luaexec.request"
local results = require "luaexec.request.result"
local signals = require "luaexec.frontends.cli.signals"

local diff = lazy "luaexec.diff"
local new_agents_screen = lazy "luaexec.frontends.cli.wrap_screen"
local on_screen = lazy "luaexec.frontends.cli.screen"
local preview = lazy "luaexec.request.preview"
local prompt = lazy "luaexec.frontends.cli.prompt"
local relay_terminal = lazy "luaexec.frontends.cli.terminal"
local text = lazy "luaexec.base.text"

local STDIN, STDOUT, STDERR = 0, 1, 2
local CANNOT_EXECUTE, NOT_FOUND = 126, 127

local WAY_FORWARD = {
  command_line = "it runs with --approve",
  hook = "to ask the user, run the same command again",
  none = "it needs approval, so the user would have to run it",
}

---What the command line keeps of a request's events.
---@class Heard: Console
---@field is_streamed? boolean the output has been written already
---@field has_redacted? boolean in what was written
---@field is_answer? boolean
---@field exec_errno? integer why the request's own program did not start

---@param result Result
---@param heard Heard
---@param parsed Options
---@return integer
local function exit_status(result, heard, parsed)
  if result.ok and heard.is_answer and parsed.answers_succeed then
    return 0
  elseif result.ok and (parsed.own_exit_code or heard.is_answer) then
    return result.signal and 128 + result.signal or result.exit_code or 0
  elseif result.status == "failed" then
    return result.signal and 128 + result.signal or result.exit_code ~= 0 and result.exit_code or 1
  elseif result.status == "error" and heard.exec_errno then
    return heard.exec_errno == core.ENOENT and NOT_FOUND or CANNOT_EXECUTE
  end
  return output.EXIT[result.status]
end

---@param event Event
local function show_dry_run(event)
  output.say(("dry run: %s discarded"):format(text.count(#assert(event.review).changed, "change")))
  on_screen({}, function(show)
    diff.show(preview.change_set(event), show)
  end)
end

---@param event Event
---@param caller Caller
---@param heard Heard
---@return boolean?
local function hear(event, caller, heard)
  if event.type == "output" then
    while heard.question do -- nothing may write over it
      heard.question:wait()
    end
    return output.write(event.stream, event.text)
  elseif event.type == "started" and event.is_command and caller.terminal then
    relay_terminal(heard, event.process)
  elseif event.type == "unstarted" and event.failure.kind == "exec" then
    heard.exec_errno = event.failure.errno ~= core.E2BIG and event.is_argv and event.failure.errno
      or nil
  elseif event.type == "collected" then
    heard.is_streamed = event.is_streamed
    heard.has_redacted = heard.has_redacted or event.is_streamed and event.result.redactions > 0
  elseif event.type == "answered" then
    heard.is_answer = event.is_answer
  elseif event.type == "reviewed" and caller.dry_run and caller.wants_output then
    show_dry_run(event)
  end
end

---@param parsed Options
---@param heard Heard
---@return Caller
local function new_caller(parsed, heard)
  local caller = { scope = new_scope(), stdin = STDIN, wants_output = not parsed.json }
  caller.no_seeds, caller.dry_run = parsed.no_seeds, parsed.dry_run
  caller.prelude, caller.read, caller.protect = parsed.prelude, parsed.read, parsed.protect
  local rows, columns = console.window_size(STDIN)
  local has_stderr = console.window_size(STDERR) ~= nil
  caller.reads_terminal = rows ~= nil
  caller.asks_by = parsed.asks_by or "command_line"
  -- An agent's terminal may be one that its model types into.
  if (rows or has_stderr) and not parsed.asks_by then
    function caller.ask(question)
      return prompt(question, heard)
    end
  end
  function caller.on_event(event)
    return hear(event, caller, heard)
  end
  if caller.wants_output and console.in_foreground(STDIN) and console.window_size(STDOUT) then
    local window = rows and rows > 0 and { rows = rows, columns = columns } or nil
    caller.terminal = { window = window, has_stderr = has_stderr }
  end
  if parsed.guest then
    parsed.guest:take_over(caller, new_agents_screen(heard))
  end
  return caller
end

---@param parsed Options
---@param heard Heard
---@return Result
local function run(parsed, heard)
  local policy, caller = options.policy(parsed), new_caller(parsed, heard)
  local request = options.request(parsed, policy)
  request.tty = caller.terminal and true
  local _ <close>, received = signals.relay(caller.scope, heard)
  local result = pipeline.run(policy, request, caller)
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
---@param heard Heard
---@param parsed Options
local function report(result, heard, parsed)
  if not heard.is_streamed then
    output.write("stdout", result.stdout)
    output.write("stderr", result.stderr)
  end
  if needs_explaining(result) then
    output.say(result.message)
  end
  if result.status == "ask" and (result.sandbox or not parsed.request.approved) then
    output.say(WAY_FORWARD[parsed.asks_by or "command_line"])
  end
  if result.ok and heard.is_answer and parsed.answers_succeed and result.exit_code then
    output.say(("the command's answer is the exit status %d"):format(result.exit_code))
  end
  if result.redactions > 0 or heard.has_redacted then
    output.say(results.REDACTED)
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
---@param heard Heard
local function pass_on_ctrl_c(result, heard)
  if heard.ctrl_c and (result.signal == core.SIGINT or result.status == "cancelled") then
    console.interrupt(heard.ctrl_c == "key") -- in raw mode the terminal has told nobody
  end
end

---@param parsed Options
---@return integer status
return function(parsed)
  local heard = {}
  local done, result = pcall(run, parsed, heard)
  result = done and result or results.new("error", tostring(result))
  console.release_signals()
  if parsed.json then
    output.json(result)
  else
    report(result, heard, parsed)
  end
  pass_on_ctrl_c(result, heard)
  return exit_status(result, heard, parsed)
end
