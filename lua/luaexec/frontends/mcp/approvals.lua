-- Turns `ask` into a question for the person at the client. A call that the policy asks about has
-- done nothing, so it is simply made again once that person has agreed. One whose command is held
-- at a question is resumed.
local core = require "luaexec.core"
local message = require "luaexec.frontends.rpc.message"
local replies = require "luaexec.tools.replies"
local tables = require "luaexec.base.tables"
local text = require "luaexec.base.text"
local tools = require "luaexec.tools"
local unless = require "luaexec.base.unless"

-- A stateless client need never come back, so only the latest questions are remembered.
local MAX_OPEN = 64

local ALWAYS = { type = "boolean", title = "Always, in this workspace", default = false }

local OPENINGS = {
  exec = "A running command is about to start this program. Allow it?",
  write = "A running command is about to change this protected file. Allow it?",
}

---A question that a stateless client has been sent.
---@class OpenQuestion
---@field state string
---@field subject string exactly the call that it is about
---@field pause? Pause if that call has started

---@alias Attempt fun(ask: function?, answer: UserAnswer?): ToolReply|Pause

---@class Approvals
---@field open OpenQuestion[]
local Approvals = {}
Approvals.__index = Approvals

---@param client Client
---@return boolean
local function shows_forms(client)
  local modes = client.capabilities.elicitation
  return message.is_object(modes) and (modes.form ~= nil or modes.url == nil)
end

---@param lines string[]
---@param name string
---@param value any
local function add_field(lines, name, value)
  lines[#lines + 1] = name .. ":"
  for line in
    (type(value) == "table" and core.json.encode(value) or tostring(value)):gmatch("([^\n]*)\n?")
  do
    lines[#lines + 1] = "    " .. text.printable(line)
  end
end

---All that the call would do, with nothing in it that could pass for luaexec's own words.
---@param params table of the call
---@param question Question
---@return table
local function form(params, question)
  local opening = OPENINGS[question.kind] or ("Allow this %s call?"):format(params.name)
  local lines = { opening .. " " .. text.printable(question.reason) }
  if question.kind ~= "request" then
    add_field(lines, question.kind, question.target)
  end
  for _, name in ipairs(tables.sorted_keys(params.arguments)) do
    add_field(lines, name, params.arguments[name])
  end
  return {
    message = table.concat(lines, "\n"),
    requestedSchema = { type = "object", properties = { always = question.always and ALWAYS } },
  }
end

---@param response any an elicitation's result
---@return UserAnswer? nil if there is none
local function answer_in(response)
  if not message.is_object(response) then
    return nil
  elseif response.action ~= "accept" then
    return "no"
  end
  return message.is_object(response.content) and response.content.always == true and "always"
    or "yes"
end

---@param id MessageId
---@return table
local function withdrawal(id)
  return { method = "notifications/cancelled", params = { requestId = id } }
end

---@param call Call
---@param question Question
---@return UserAnswer?
local function elicit(call, question)
  return answer_in(
    call.peer:ask("elicitation/create", form(call.params, question), withdrawal).result
  )
end

---@param params table
---@return string
local function subject_of(params)
  return core.json.encode({ name = params.name, arguments = params.arguments })
end

---@param params table
---@param question Question
---@param pause Pause?
---@return table result that has the client ask, and then call again
function Approvals:defer(params, question, pause)
  local state = ("%016x%016x"):format(math.random(0), math.random(0))
  table.insert(self.open, 1, { state = state, subject = subject_of(params), pause = pause })
  self.open[MAX_OPEN + 1] = nil
  local request = { method = "elicitation/create", params = form(params, question) }
  return {
    resultType = "input_required",
    inputRequests = { approval = request },
    requestState = state,
  }
end

---An answer counts once, and only for the very call that was asked about.
---@param params table
---@return UserAnswer?
---@return Pause?
function Approvals:redeem(params)
  for index, question in ipairs(self.open) do
    if question.state == params.requestState and question.subject == subject_of(params) then
      table.remove(self.open, index)
      local responses = message.is_object(params.inputResponses) and params.inputResponses or {}
      return answer_in(responses.approval), question.pause
    end
  end
end

---@param attempt Attempt
---@param answer UserAnswer?
---@return ToolReply|Pause
local function attempt_after(attempt, answer)
  if answer == nil or answer == "no" then
    return replies.failure("cancelled", "the user did not approve this call")
  end
  return attempt(function() end, answer)
end

---@param attempt Attempt
---@return ToolReply|Pause
---@return Question? if the call needs approval, and has done nothing
local function first_attempt(attempt)
  local asked
  local outcome = attempt(function(question)
    asked = question
  end)
  local data = outcome.data or {}
  if data.status ~= "ask" or data.chunk_id then
    return outcome
  end
  return outcome,
    { kind = "request", target = "", reason = data.message, always = asked and asked.always }
end

---@param call Call
---@param attempt Attempt
---@return ToolReply
local function guide_connected(call, attempt)
  local outcome, question = first_attempt(attempt)
  if question then
    outcome = attempt_after(attempt, unless({ call.scope.cancelled }, elicit, call, question))
  end
  return tools.see_through(outcome, call.scope, function(held)
    return elicit(call, held)
  end)
end

---@param call Call
---@param attempt Attempt
---@return ToolReply? reply
---@return table? question
function Approvals:guide_stateless(call, attempt)
  local answer, pause = self:redeem(call.params)
  local outcome, question
  if pause then
    outcome = pause.resume(answer, call.scope)
  elseif answer then
    outcome = attempt_after(attempt, answer)
  else
    outcome, question = first_attempt(attempt)
  end
  if outcome.resume then
    return nil, self:defer(call.params, outcome.question, outcome --[[@as Pause]])
  elseif question then
    return nil, self:defer(call.params, question)
  end
  return outcome --[[@as ToolReply]]
end

---Makes a call, with approval if it needs and gets that.
---@param call Call
---@param client Client
---@param attempt Attempt
---@return ToolReply? reply
---@return table? question in its place, for a stateless client
function Approvals:guide(call, client, attempt)
  if not shows_forms(client) then
    local reply = tools.see_through(attempt(), call.scope, function() end)
    local remark = "\nThis client cannot ask for it; the user would have to do this."
    reply.text = reply.text .. (reply.data.status == "ask" and remark or "")
    return reply
  elseif client.stateless then
    return self:guide_stateless(call, attempt)
  end
  return guide_connected(call, attempt)
end

---@return Approvals
return function()
  return setmetatable({ open = {} }, Approvals)
end
