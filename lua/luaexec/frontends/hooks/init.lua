-- Answers an agent's question before it runs a shell command: a decision, and the command
-- rewritten so that it runs under luaexec.
local core = require "luaexec.core"
local fail = require "luaexec.base.fail"
local message = require "luaexec.frontends.rpc.message"
local new_engine = require "luaexec.frontends.engine"
local paths = require "luaexec.base.paths"
local pipeline = require "luaexec.request"
local tables = require "luaexec.base.tables"
local with_grants = require "luaexec.tools.with_grants"
local wrap = require "luaexec.frontends.hooks.wrap"

---@class HookHost
---@field event string
---@field tool string
---@field project? string the variable in which it names the project's folder
---@field can_ask boolean
---@field answer fun(decision: Decision, reason: string?, input: table?): table

local hook = {}

---@param decision Decision
---@param reason string?
---@param input table?
---@return table
local function pre_tool_use(decision, reason, input)
  return {
    hookSpecificOutput = {
      hookEventName = "PreToolUse",
      permissionDecision = decision,
      permissionDecisionReason = reason,
      updatedInput = input,
    },
  }
end

---@param decision Decision
---@param reason string?
---@param input table?
---@return table
local function before_tool(decision, reason, input)
  local rewriting = input
    and { hookEventName = "BeforeTool", tool_input = { command = input.command } }
  local shown = decision == "ask" and reason or nil -- its prompt has this, not the reason
  return {
    decision = decision,
    reason = reason,
    systemMessage = shown,
    hookSpecificOutput = rewriting,
  }
end

---@type table<string, HookHost>
hook.HOSTS = {
  claude = {
    event = "PreToolUse",
    tool = "Bash",
    project = "CLAUDE_PROJECT_DIR",
    can_ask = true,
    answer = pre_tool_use,
  },
  codex = { event = "PreToolUse", tool = "Bash", can_ask = false, answer = pre_tool_use },
  gemini = {
    event = "BeforeTool",
    tool = "run_shell_command",
    project = "GEMINI_PROJECT_DIR",
    can_ask = true,
    answer = before_tool,
  },
}

---Silence lets a command run, so it is kept for events that are plainly about something else.
---@param host HookHost
---@param event any
---@return boolean
local function concerns(host, event)
  if not message.is_object(event) or type(event.hook_event_name) ~= "string" then
    fail("the hook's input is not an object with a hook_event_name")
  end
  for _, other in pairs(hook.HOSTS) do
    if event.hook_event_name == other.event and other.event ~= host.event then
      fail("%s is another host's event; check the name after `luaexec hook`", other.event)
    end
  end
  if event.hook_event_name == host.event and type(event.tool_name) ~= "string" then
    fail("the hook's input has no tool_name")
  end
  return event.hook_event_name == host.event and event.tool_name == host.tool
end

---The agent's own folder may wander, so it is the last choice for the workspace.
---@param host HookHost
---@param event table
---@return string
local function workspace_of(host, event)
  local project = host.project and os.getenv(host.project)
  return project ~= "" and project or event.cwd
end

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

---@param event table
---@return table
local function request_of(event)
  local input = event.tool_input
  if not message.is_object(input) or type(input.command) ~= "string" then
    fail("the hook's input has no tool_input.command")
  elseif type(event.cwd) ~= "string" or not event.cwd:find("^/") then
    fail("the hook's input has no absolute cwd")
  end
  local folder = type(input.dir_path) == "string" and input.dir_path or "."
  return { command = input.command, cwd = paths.absolute(folder, event.cwd) }
end

---A command that is refused here never reaches the pipeline again, so the audit log hears of it now.
---@param policy Policy
---@param request table
---@param problem string? that the check raised
local function record_refusal(policy, request, problem)
  local function action()
    return fail(problem or "the policy refused this command in a hook, and then changed its answer")
  end
  for _, layer in ipairs(policy.layers) do
    if layer.values.audit then
      pipeline.run(policy, request, { action = action })
      return
    end
  end
end

---Raises if anything is amiss, and then the command must be blocked.
---@param host HookHost
---@param input string the event, in JSON
---@param name string the policy's
---@param defaults table the request's fields that the options set
---@return table? answer nil for no opinion
function hook.answer(host, input, name, defaults)
  local event = core.json.decode(input)
  if not concerns(host, event) then
    return nil
  end
  local fields = request_of(event)
  defaults.workspace, fields.cwd =
    defaults.workspace or workspace_of(host, event), defaults.cwd or fields.cwd
  local engine = new_engine(name, defaults)
  local request = with_grants(engine:request(fields), grants_in(fields.command))
  local caller = { asks_by = host.can_ask and "hook" or "none" }
  local checked, check = pcall(pipeline.check, engine.policy, request, caller)
  if not checked then
    record_refusal(engine.policy, request, tostring(check))
    fail(tostring(check))
  end
  local decision, reason = check.decision, check.reason and "luaexec: " .. check.reason

  if decision == "deny" or decision == "ask" and not host.can_ask then
    record_refusal(engine.policy, request)
    local advice = decision == "ask" and " It needs approval, so the user would have to run it."
    return host.answer("deny", (reason or "luaexec: the policy refuses this.") .. (advice or ""))
  end
  local given = tables.overlay(defaults, { grants = request.grants })
  given.approved = request.approved or decision == "ask"
  local command = wrap(name, given, fields.command, host.can_ask)
  return host.answer(decision, reason, tables.overlay(event.tool_input, { command = command }))
end

return hook
