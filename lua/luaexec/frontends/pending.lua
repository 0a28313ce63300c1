-- Questions that an agent has no way to put to its user. Each waits until the user runs
-- `luaexec approve ID`, and the approval then waits for the very same call to be made again.
local find_agent = require "luaexec.frontends.agent_process"
local handover = require "luaexec.frontends.handover"
local paths = require "luaexec.base.paths"
local tables = require "luaexec.base.tables"

---All that tells one call from another.
---@class AskedCall
---@field workspace string
---@field policy string
---@field tool string
---@field arguments table

---@class PendingQuestion
---@field call AskedCall
---@field reason string
---@field agent? string the identity of the process that made the call

local pending = {}

local ADVICE = "Ask the user to run `luaexec approve %s` in a terminal of their own, and then make "
  .. "exactly this call again."

---@param engine Engine|{ policy: Policy, defaults: table }
---@param tool string
---@param arguments table
---@return AskedCall
function pending.call(engine, tool, arguments)
  local file = engine.policy.files[1]
  local policy = file and paths.resolve(paths.absolute(file)) or engine.policy.name
  return {
    workspace = engine.defaults.workspace,
    policy = policy,
    tool = tool,
    arguments = arguments,
  }
end

---Leaves a question for the user.
---@param call AskedCall
---@param reason string
---@param is_wrapped boolean? the agent is below this process, and not above
---@return string advice for the model
function pending.ask(call, reason, is_wrapped)
  local agent, questions = not is_wrapped and find_agent() or nil, handover.list("questions")
  local question = { call = call, reason = reason, agent = agent and agent.identity }
  for id, known in pairs(questions) do
    if tables.equal(known, question) then
      return ADVICE:format(id)
    end
  end
  local id
  repeat
    id = ("%06x"):format(math.random(0, 0xffffff))
  until not questions[id]
  handover.write("questions", id, question)
  return ADVICE:format(id)
end

---@param call AskedCall
---@return string? id of an approval that is waiting for it
function pending.approval_of(call)
  for id, approved in pairs(handover.list("approvals")) do
    if tables.equal(approved.call, call) then
      return id
    end
  end
end

---An approval counts once.
---@param id string?
---@return boolean
function pending.redeem(id)
  return id ~= nil and handover.take("approvals", id) ~= nil
end

return pending
