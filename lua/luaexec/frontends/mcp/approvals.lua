-- Turns `ask` into a question for the person at the client. A call that the policy asks about has
-- done nothing, so it is simply made again once that person has agreed. One whose command is held
-- at a question is resumed.
local core = require "luaexec.core"
local message = require "luaexec.frontends.rpc.message"
local pending = require "luaexec.frontends.pending"
local replies = require "luaexec.tools.replies"
local tables = require "luaexec.base.tables"
local text = require "luaexec.base.text"
local tools = require "luaexec.tools"
local unless = require "luaexec.base.unless"

-- A stateless client need never come back, so only the latest questions are remembered.
local MAX_OPEN = 64

-- A client that bypasses approvals accepts a form by itself, unless it has to fill something in.
local APPROVE = { type = "boolean", title = "Allow it" }
local ALWAYS = { type = "boolean", title = "Always, in this workspace", default = false }

local OPENINGS = {
  exec = "A running command is about to start this program. Allow it?",
  write = "A running command is about to change this protected file. Allow it?",
  connect = "A running command is about to connect to this host. Allow it?",
}

---A question that a stateless client has been sent.
---@class OpenQuestion
---@field state string
---@field subject string exactly the call that it is about
---@field reason string
---@field pause? Pause if that call has started

---@alias Attempt fun(ask: function?, answer: UserAnswer?): ToolReply|Pause

---@class ToolReply
---@field declined? string the reason of the question that got a no. A client may say that by itself

---@class Approvals
---@field engine Engine
---@field open OpenQuestion[]
---@field origins table<integer, AskedCall> the calls that started the live sessions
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
    requestedSchema = {
      type = "object",
      properties = { allow = APPROVE, always = question.always and ALWAYS },
      required = { "allow" },
    },
  }
end

---@param response any an elicitation's result
---@return UserAnswer? nil if there is none
local function answer_in(response)
  if not message.is_object(response) then
    return nil
  end
  local content = message.is_object(response.content) and response.content or {}
  if response.action ~= "accept" or content.allow ~= true then
    return "no"
  end
  return content.always == true and "always" or "yes"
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
  table.insert(
    self.open,
    1,
    { state = state, subject = subject_of(params), reason = question.reason, pause = pause }
  )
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
---@return OpenQuestion?
function Approvals:redeem(params)
  for index, question in ipairs(self.open) do
    if question.state == params.requestState and question.subject == subject_of(params) then
      table.remove(self.open, index)
      local responses = message.is_object(params.inputResponses) and params.inputResponses or {}
      return answer_in(responses.approval), question
    end
  end
end

---@param attempt Attempt
---@param answer UserAnswer?
---@param reason string why it was asked about
---@return ToolReply|Pause
local function attempt_after(attempt, answer, reason)
  if answer == nil or answer == "no" then
    local reply = replies.failure("cancelled", "the user did not approve this call")
    return tables.overlay(reply, { declined = reason })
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
    outcome = attempt_after(
      attempt,
      unless({ call.scope.cancelled }, elicit, call, question),
      question.reason
    )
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
  local answer, open = self:redeem(call.params)
  local outcome, question
  if open and open.pause then
    outcome = open.pause.resume(answer, call.scope)
  elseif open and answer then
    outcome = attempt_after(attempt, answer, open.reason)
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

---Has the model send the user to `luaexec approve`, if the call has ended at a question.
---@param asked AskedCall
---@param reply ToolReply
function Approvals:leave_open(asked, reply)
  local data, session = reply.data, asked.arguments.session_id
  local origin = data.chunk_id and self.origins[session]
  if data.session_id then
    self.origins[data.session_id] = origin or asked
  elseif origin then
    self.origins[session] = nil
  end
  if data.status == "ask" or reply.declined then
    local advice = pending.ask(origin or asked, reply.declined or data.message or "")
    advice = (
      reply.declined and "Only if the user says that no question was shown: "
      or "This client cannot ask. "
    )
      .. (origin and "This is about the exec_command call that started the session. " or "")
      .. advice
    data.hints, reply.text =
      tables.append(data.hints or {}, { advice }), replies.with_hints(reply.text, { advice })
  end
end

---Makes a call, with approval if it needs and gets that.
---@param call Call
---@param client Client
---@param attempt Attempt
---@return ToolReply? reply
---@return table? question in its place, for a stateless client
function Approvals:guide(call, client, attempt)
  local asked = pending.call(self.engine, call.params.name, call.params.arguments or {})
  local reply, question
  if pending.redeem(pending.approval_of(asked)) then
    reply = tools.see_through(attempt(nil, "yes"), call.scope, function() end)
  elseif not shows_forms(client) then
    reply = tools.see_through(attempt(), call.scope, function() end)
  elseif client.stateless then
    reply, question = self:guide_stateless(call, attempt)
  else
    reply = guide_connected(call, attempt)
  end
  if reply and not call.scope.cancelled.is_set then
    self:leave_open(asked, reply)
  end
  return reply, question
end

---@param engine Engine
---@return Approvals
return function(engine)
  return setmetatable({ engine = engine, open = {}, origins = {} }, Approvals)
end
