-- Judges a call of an agent's shell tool. One that may go on is left in the state folder, and the
-- agent gets a line that has luaexec run it. Without the hook nobody can write such a line, so an
-- agent may be told to trust it.
local check = require "luaexec.request.check"
local fail = require "luaexec.base.fail"
local handover = require "luaexec.frontends.handover"
local lazy = require "luaexec.base.lazy"
local line = require "luaexec.frontends.hooks.line"
local paths = require "luaexec.base.paths"
local shell = require "luaexec.shell"
local source = require "luaexec.policy.source"
local state = require "luaexec.workspace.state"
local tables = require "luaexec.base.tables"
local with_grants = require "luaexec.tools.with_grants"

local find_agent = lazy "luaexec.frontends.agent_process"

---What `luaexec hook run` needs.
---@class LeftCall
---@field policy string
---@field request table with no `cwd` unless an option has set one: only the shell knows for certain
---@field approval? string the ID of one that it has to redeem
---@field provided? { name: string, program: string }
---@field report? string a file in which the command's shell can say where it has ended
---@field fails_on_answers? boolean
---@field protect string[]
---@field read string[]
---@field follows? string a session whose calls of file tools are over, if this one runs

local MOVES = tables.set("cd pushd popd source . builtin command eval")

---A shell tool has no field for grants, so a model asks in comments at the top of its command.
---@param command string
---@return string[]?
local function grants_in(command)
  local found, at = {}, 1
  repeat
    local grant, after = command:match("^# luaexec grant ([^\n]*)\n()", at)
    found[#found + 1], at = grant, after
  until not grant
  return found[1] and found
end

---@param call HookCall
---@return table
local function request_of(call)
  local command, folder = call.input.command, call.input[call.tool.folder]
  if type(command) ~= "string" then
    fail("the hook's input has no tool_input.command")
  end
  -- The folder that a shell was left in may have gone. Claude Code then goes back to the top.
  local is_gone = call.agent.keeps_folder and not select(2, paths.resolve(call.event.cwd))
  local start = is_gone and call.engine.defaults.workspace or call.event.cwd
  local cwd = paths.absolute(type(folder) == "string" and folder or ".", start)
  local request = call.engine:request({ command = command, cwd = call.engine.defaults.cwd or cwd })
  return with_grants(request, grants_in(command))
end

---The agent has a clock of its own, so the model's wish only ever lengthens the policy's time.
---@param call HookCall
---@param request table
---@param plan Plan
---@return any
local function timeout_of(call, request, plan)
  if request.timeout ~= nil or not call.tool.timeout or not plan.timeout then
    return request.timeout
  end
  local wanted = call.tool.timeout(call.input)
  if wanted == false or wanted and wanted > plan.timeout then
    return wanted
  end
end

---@param call HookCall
---@return { name: string, program: string }?
local function provided_program(call)
  local name, file = table.unpack(call.agent.provides or {})
  local agent = name and call.input.command:find(name .. "%f[^%w_]") and find_agent()
  return agent and agent.program:find(file) and { name = name, program = agent.program } or nil
end

---@param call HookCall
---@param commands SimpleCommand[]
---@param sandbox SandboxSettings|false
---@return string? folder that the command can write, if it may change its own and that has to last
local function place_for_report(call, commands, sandbox)
  local cache = not sandbox or sandbox.cache
  for _, command in ipairs(cache and call.agent.keeps_folder and commands or {}) do
    if MOVES[command.argv[1]] then
      return state.cache(state.roots()[1], call.engine.defaults.workspace, cache --[[@as string]])
    end
  end
end

---@param call HookCall
---@param left LeftCall
---@param plan Plan
---@param commands SimpleCommand[]
---@return table input the tool's arguments, with the line in place of the command
local function leave(call, left, plan, commands)
  local id, folder =
    ("%016x"):format(math.random(0)), place_for_report(call, commands, plan.sandbox)
  left.report = folder and ("%s/.cwd-%s"):format(folder, id)
  left.provided, left.fails_on_answers = provided_program(call), call.agent.fails_on_answers
  left.protect, left.follows = call.protect, not call.agent.tells_every_end and call.session or nil
  left.read = call.read
  left.request.timeout = timeout_of(call, left.request, plan)
  left.request.cwd = call.engine.defaults.cwd
  handover.write("calls", id, left)
  local parts = call.agent.restated and call.agent.restated(call.event, commands)
  local link = folder and handover.path("calls", id .. ".cwd")
  return tables.overlay(call.input, { command = line.write(id, call.input.command, parts, link) })
end

---The stricter of what the policy says, and the user's rules where the agent cannot apply those.
---@param call HookCall
---@param verdict Check
---@param commands SimpleCommand[]
---@return Decision
---@return string? reason
local function decide(call, verdict, commands)
  if verdict.decision == "deny" or not call.agent.judge then
    return verdict.decision, verdict.reason
  end
  local decision, reason =
    call.agent.judge(commands, call.engine.defaults.workspace, call.input.command)
  if decision == "deny" or decision == "ask" and verdict.decision == "allow" then
    return decision, reason
  end
  return verdict.decision, verdict.reason
end

---@param call HookCall
---@return HookAnswer
return function(call)
  local request, name = request_of(call), call.engine.policy.name
  if call.tool.refusal then
    return call:deny(request, call.tool.refusal)
  elseif line.is_copied(request.command) then
    return call:deny(request, "give the plain command; luaexec adds the rest")
  end
  local verdict, parsed = call:inspect(request, check), shell.parse(request.command, true)
  local commands = parsed
    or {
      {
        argv = { "eval", request.command },
        literal = { true, true },
        assignments = {},
        redirections = {},
      },
    }
  local decision, reason = decide(call, verdict, commands)
  if decision == "deny" then
    return call:deny(request, reason)
  end
  local left = { policy = source.is_file(name) and paths.absolute(name) or name, request = request }
  -- What cannot be read cannot be shown to the user's rules, so the agent has to decide.
  local answer = { decision = (parsed or not call.agent.restated) and "allow" or nil }
  if decision == "ask" then
    local arguments = { command = request.command, folder = request.cwd }
    left.approval = call:approval(arguments)
    answer = left.approval and answer or call:ask(request, arguments, reason, commands)
    request.approved = request.approved or verdict.decision == "ask"
  end
  if answer.decision ~= "deny" then
    answer.input = leave(call, left, verdict.plan or { sandbox = {} }, commands)
  end
  return answer
end
