-- One call of an agent's tool, and the ways to refuse it or to ask about it.
local fail = require "luaexec.base.fail"
local instructions = require "luaexec.frontends.hooks.instructions"
local lazy = require "luaexec.base.lazy"
local message = require "luaexec.frontends.rpc.message"
local pipeline = require "luaexec.request"
local results = require "luaexec.request.result"
local trusted = require "luaexec.frontends.hooks.trusted"

local pending = lazy "luaexec.frontends.pending"

---@class HookCall
---@field agent Agent
---@field event HookEvent
---@field input table the tool's arguments
---@field tool AgentTool
---@field engine Engine
---@field protect string[]
---@field read string[]
---@field session string tells the model that has made it from others that work beside it
local Call = {}
Call.__index = Call

---A call that is refused here never reaches the pipeline again, so the audit log hears of it now.
---@param request table
---@param status Status
---@param reason string
function Call:record(request, status, reason)
  local function action()
    return results.new(status, reason)
  end
  for _, layer in ipairs(self.engine.policy.layers) do
    if layer.values.audit then
      pipeline.run(self.engine.policy, request, { action = action })
      return
    end
  end
end

---Raises if the request or the policy is at fault.
---@generic T
---@param request table
---@param look fun(context: Context): T
---@return T
function Call:inspect(request, look)
  local caller = { asks_by = "hook", protect = self.protect, read = self.read }
  local done, seen = pcall(pipeline.inspect, self.engine.policy, request, caller, look)
  if not done then
    self:record(request, "error", tostring(seen))
    fail("%s", tostring(seen))
  end
  return seen
end

---@param request table
---@param reason string?
---@return HookAnswer
function Call:deny(request, reason)
  reason = reason or "the policy refuses this."
  self:record(request, "denied", reason)
  return { decision = "deny", reason = "luaexec: " .. reason }
end

---@param arguments table all that the user has to see, and that an approval is bound to
---@return string? id of the approval that the user has given it
function Call:approval(arguments)
  return pending.approval_of(pending.call(self.engine, self.event.tool_name, arguments))
end

---Asks in the agent's own prompt, or has the model send the user to `luaexec approve`.
---@param request table
---@param arguments table as for approval()
---@param reason string?
---@param commands SimpleCommand[]?
---@return HookAnswer
function Call:ask(request, arguments, reason, commands)
  reason = reason or "the policy asks about this"
  if self.agent.can_ask(self.event, commands) then
    return { decision = "ask", reason = "luaexec: " .. reason }
  end
  self:record(request, "ask", reason)
  local advice = pending.ask(pending.call(self.engine, self.event.tool_name, arguments), reason)
  local says_so = reason:find("needs? approval")
  local form = says_so and "luaexec: %s. %s" or "luaexec: %s. It needs approval. %s"
  return { decision = "deny", reason = form:format(reason:gsub("%.$", ""), advice) }
end

---@param agent Agent
---@param event HookEvent
---@param tool AgentTool
---@param engine Engine
---@return HookCall
return function(agent, event, tool, engine)
  local input = message.is_object(event.tool_input) and event.tool_input or {}
  local self = { agent = agent, event = event, input = input, tool = tool, engine = engine }
  self.protect = trusted(agent, engine.defaults.workspace)
  self.read = instructions(agent, engine.defaults.workspace)
  self.session = ("%s %s"):format(event.session_id, event.agent_id)
  return setmetatable(self, Call)
end
