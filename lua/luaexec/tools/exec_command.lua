-- Runs a command, which goes on as a shell session if it is not done in time.
local chunk = require "luaexec.tools.chunk"
local core = require "luaexec.core"
local replies = require "luaexec.tools.replies"
local start_session = require "luaexec.tools.session"
local tables = require "luaexec.base.tables"

local GRANTS = require("luaexec.tools.arguments").GRANTS
local DEFAULT_YIELD, SHORTEST_YIELD, LONGEST_YIELD = 10000, 250, 30000

local tool = {}

---@type table<string, Parameter>
tool.parameters = {
  cmd = { type = "string", required = true, description = "The command line." },
  workdir = {
    type = "string",
    description = "The folder to start in, relative to the workspace or absolute.",
  },
  shell = { type = "string", description = "The shell that you would like. The policy chooses." },
  login = { type = "boolean", description = "Ask for a login shell. The policy chooses." },
  tty = {
    type = "boolean",
    description = "Give the command a 24x80 terminal, which write_stdin can type into. "
      .. "Without one, stdin is closed.",
  },
  yield_time_ms = {
    type = "integer",
    description = "How long to wait for the command to end, 250 to 30000. Default 10000.",
  },
  max_output_tokens = chunk.MAX_OUTPUT_TOKENS,
  grants = GRANTS,
}

---A session whose id the model will never learn must not stay.
---@param session Session
---@param host ToolHost
local function keep(session, host)
  if not session.result and not session.id and not host.scope.cancelled.is_set then
    host.sessions:keep(session, session.max_sessions)
  end
  if host.scope.cancelled.is_set then
    session.scope:cancel()
    session.ended:wait()
  end
end

---@param arguments table
---@param host ToolHost
---@return ToolReply|Pause
function tool.call(arguments, host)
  local since = core.now()
  local request = tables.overlay(host.request, {
    command = arguments.cmd,
    cwd = arguments.workdir,
    shell = arguments.shell,
    login = arguments.login or false,
    tty = arguments.tty or false,
  })
  local yield = arguments.yield_time_ms or DEFAULT_YIELD
  yield = math.max(SHORTEST_YIELD, math.min(yield, LONGEST_YIELD))

  local session = start_session(host, request)
  local outcome = session:attend(yield / 1000, host, function(last_host)
    keep(session, last_host)
    local result = session.result
    if result then
      host.sessions:forget(session)
      if not session.process and not result.exit_code and not result.signal then
        return replies.undone(result)
      end
    end
    return chunk.take(session, since, arguments.max_output_tokens, host)
  end)
  if outcome.resume then -- the client may never come back, and the server still has to end it
    keep(session, host)
  end
  return outcome
end

return tool
