-- Types into a shell session, or just collects its new output.
local caller_for = require "luaexec.tools.caller"
local chunk = require "luaexec.tools.chunk"
local core = require "luaexec.core"
local fail = require "luaexec.base.fail"
local new_transcript = require "luaexec.tools.transcript"
local pipeline = require "luaexec.request"
local replies = require "luaexec.tools.replies"
local results = require "luaexec.request.result"
local tables = require "luaexec.base.tables"

local WRITE_YIELD, POLL_YIELD, LONGEST_YIELD = 250, 5000, 300000

local tool = {}

---@type table<string, Parameter>
tool.parameters = {
  session_id = { type = "integer", required = true, description = "As exec_command gave it." },
  chars = {
    type = "string",
    description = "What to type; end a line with \\n. \\u0003 interrupts. Leave it out to poll.",
  },
  yield_time_ms = {
    type = "integer",
    description = "How long to wait for the command to end. Default 250 after typing, else 5000.",
  },
  max_output_tokens = chunk.MAX_OUTPUT_TOKENS,
}

---@param arguments table
---@param host ToolHost
---@return number seconds
local function yield_time(arguments, host)
  local wanted = arguments.yield_time_ms or arguments.chars and WRITE_YIELD or POLL_YIELD
  return math.min(math.min(wanted, LONGEST_YIELD) / 1000, host.longest_wait or math.huge)
end

---@param arguments table
---@param host ToolHost
---@return ToolReply|Pause
function tool.call(arguments, host)
  local since, scope = core.now(), host.scope
  local transcript, intended = new_transcript(), host.sessions.open[arguments.session_id]
  transcript:look_at(intended and intended:terminal()) -- a refused input is recorded too
  local session
  local function action(context)
    local id = context.eval.request.session or arguments.session_id
    local found = host.sessions:use(id)
      or fail("unknown session ID %s: it has ended, or never existed", id)
    local history = found:terminal() and found.process.spec.history
    if history and context.history then
      history:hand_over(context.history)
      tables.append(found.hints, history:take_untold())
    end
    found:send(context.eval.request.chars or "", scope, transcript)
    session = found
    found.request_id = (context.eval.request.chars or "") ~= "" and context.id or found.request_id
    return tables.overlay(results.new("ok"), { exit_code = 0 })
  end
  local request = { kind = "input", session = arguments.session_id, chars = arguments.chars or "" }
  request = tables.overlay(host.request, request)
  local caller = caller_for(host, { action = action, transcript = transcript })
  local result = pipeline.run(host.policy, request, caller)
  if session and not result.ok and (arguments.chars or "") ~= "" then
    return replies.failure(result.status, "the input was sent, but " .. tostring(result.message))
  elseif not session or not result.ok then
    return replies.undone(result)
  end

  return session:attend(yield_time(arguments, host), host, function(last_host)
    if last_host.scope.cancelled.is_set then -- the output stays for a call whose reply will be read
      return replies.failure("cancelled", "the call was cancelled")
    elseif session.result then
      host.sessions:forget(session)
    end
    return chunk.take(session, since, arguments.max_output_tokens, host)
  end)
end

return tool
