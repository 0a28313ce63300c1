-- Turns `ask` into a question for the person at the client. A call that the policy asks about has
-- done nothing, so it is simply made again once that person has agreed.
local core = require "luaexec.core"
local loop = require "luaexec.base.loop"
local message = require "luaexec.frontends.rpc.message"
local replies = require "luaexec.tools.replies"
local tables = require "luaexec.base.tables"
local text = require "luaexec.base.text"

-- A stateless client need never come back, so only the latest questions are remembered.
local MAX_OPEN = 64

---A question that a stateless client has been sent.
---@class OpenQuestion
---@field state string
---@field subject string exactly the call that it is about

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

---All that the call would do, with nothing in it that could pass for luaexec's own words.
---@param params table of the call
---@param reason string
---@return table
local function form(params, reason)
  local lines = { ("Allow this %s call? %s"):format(params.name, text.printable(reason)) }
  for _, name in ipairs(tables.sorted_keys(params.arguments)) do
    lines[#lines + 1] = name .. ":"
    for line in tostring(params.arguments[name]):gmatch("([^\n]*)\n?") do
      lines[#lines + 1] = "    " .. text.printable(line)
    end
  end
  return {
    message = table.concat(lines, "\n"),
    requestedSchema = { type = "object", properties = {} },
  }
end

---@param answer any
---@return boolean
local function accepts(answer)
  return type(answer) == "table" and answer.action == "accept"
end

---@return ToolReply
local function declined()
  return replies.failure("cancelled", "the user did not approve this call")
end

---@param call Call
---@param question table
---@return boolean approved
local function elicit(call, question)
  local settled, response = loop.latch(), nil
  local id = call.peer:ask("elicitation/create", question, function(received)
    response = response or received
    settled:set()
  end)
  local _ <close> = loop.spawn(function()
    call.scope.cancelled:wait()
    settled:set()
  end)
  settled:wait()
  call.peer:forget(id)
  if not response then
    call.peer:notify("notifications/cancelled", { requestId = id })
  end
  return response ~= nil and accepts(response.result)
end

---@param params table
---@return string
local function subject_of(params)
  return core.json.encode({ name = params.name, arguments = params.arguments })
end

---@param params table
---@param question table
---@return table result that has the client ask, and then call again
function Approvals:defer(params, question)
  local state = ("%016x%016x"):format(math.random(0), math.random(0))
  table.insert(self.open, 1, { state = state, subject = subject_of(params) })
  self.open[MAX_OPEN + 1] = nil
  local request = { method = "elicitation/create", params = question }
  return {
    resultType = "input_required",
    inputRequests = { approval = request },
    requestState = state,
  }
end

---An answer counts once, and only for the very call that was asked about.
---@param params table
---@return any answer
function Approvals:redeem(params)
  for index, question in ipairs(self.open) do
    if question.state == params.requestState and question.subject == subject_of(params) then
      table.remove(self.open, index)
      return type(params.inputResponses) == "table" and params.inputResponses.approval or nil
    end
  end
end

---Makes a call, with approval if it needs and gets that.
---@param call Call
---@param client Client
---@param attempt fun(approved: true?): ToolReply
---@return ToolReply? reply
---@return table? question in its place, for a stateless client
function Approvals:guide(call, client, attempt)
  local answer = client.stateless and self:redeem(call.params)
  if answer then
    return accepts(answer) and attempt(true) or declined()
  end
  local reply = attempt()
  if reply.data.status ~= "ask" then
    return reply
  elseif not shows_forms(client) then
    reply.text = reply.text .. "\nThis client cannot ask for it; the user would have to do this."
    return reply
  end
  local question = form(call.params, reply.data.message)
  if client.stateless then
    return nil, self:defer(call.params, question)
  end
  return elicit(call, question) and attempt(true) or declined()
end

---@return Approvals
return function()
  return setmetatable({ open = {} }, Approvals)
end
