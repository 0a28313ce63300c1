-- Answers an agent's question before one of its tools is called, and notes an edit afterwards.
local agents = require "luaexec.frontends.hooks.agents"
local core = require "luaexec.core"
local fail = require "luaexec.base.fail"
local lazy = require "luaexec.base.lazy"
local message = require "luaexec.frontends.rpc.message"
local new_call = require "luaexec.frontends.hooks.call"
local new_engine = require "luaexec.frontends.engine"
local tables = require "luaexec.base.tables"

local judge_command = lazy "luaexec.frontends.hooks.command"
local judge_files = lazy "luaexec.frontends.hooks.files"

local EVENTS = { PreToolUse = true, BeforeTool = true }

---Silence lets a call go on, so it is kept for events that are plainly about something else.
---@param agent Agent
---@param event any
---@return AgentTool?
local function tool_of(agent, event)
  if not message.is_object(event) or type(event.hook_event_name) ~= "string" then
    fail("the hook's input is not an object with a hook_event_name")
  elseif tables.contains(agent.after, event.hook_event_name) then
    local tool = agent.tools[event.tool_name]
    return tool and tool.access and tool or nil
  elseif event.hook_event_name ~= agent.before then
    local advice = "%s is another host's event; check the name after `luaexec hook`"
    return EVENTS[event.hook_event_name] and fail(advice, event.hook_event_name) or nil
  elseif type(event.tool_name) ~= "string" then
    fail("the hook's input has no tool_name")
  end
  local input = message.is_object(event.tool_input) and event.tool_input or {}
  local tool = agent.tools[event.tool_name]
  return not (tool and tool.is_other and tool.is_other(input)) and tool or nil
end

---Raises if anything is amiss, and then the call must be blocked.
---@param host string the agent's name
---@param input string the event, in JSON
---@param policy string
---@param defaults table the request's fields that the options set
---@return table? answer nil for no opinion
return function(host, input, policy, defaults)
  local agent, event = agents[host], core.json.decode(input)
  local tool = tool_of(agent, event)
  if not tool then
    return nil
  elseif type(event.cwd) ~= "string" or not event.cwd:find("^/") then
    fail("the hook's input has no absolute cwd")
  end
  -- The agent's own folder may wander, so it is the last choice.
  defaults.workspace = defaults.workspace or agent.workspace(event) or event.cwd
  local call = new_call(agent, event, tool, new_engine(policy, defaults))
  local answer = (tool.access and judge_files or judge_command)(call)
  return answer and agent.encode(answer)
end
