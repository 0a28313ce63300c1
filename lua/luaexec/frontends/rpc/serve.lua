-- The methods of `luaexec serve`.
local characters = require "luaexec.tools.characters"
local core = require "luaexec.core"
local lazy = require "luaexec.base.lazy"
local message = require "luaexec.frontends.rpc.message"
local pipeline = require "luaexec.request"
local shape = require "luaexec.base.shape"
local tables = require "luaexec.base.tables"
local tools = require "luaexec.tools"

local history = lazy "luaexec.api.history"
local preview = lazy "luaexec.request.preview"

local ANSWERS = tables.set("yes always no")

local CANCEL = shape.record({ id = shape.anything }, function(params)
  return params.id == core.json.null and "has the id null; leave it out to cancel everything" or nil
end)

local TOOL = shape.record({
  name = shape.bytes,
  arguments = shape.anything,
  approved = shape.boolean,
  meta = shape.table,
  ask = shape.boolean,
})
function TOOL.refine(params)
  return not params.name and "needs a name" or nil
end

---@param of Shape
---@param params table
---@param method string
---@return table
local function checked(of, params, method)
  return message.attempt(message.INVALID_PARAMS, shape.check, of, params, "", { source = method })
end

---Sends a call's output as it comes, never with a character split between two notifications.
---@param call Call
---@return Emit
---@return fun() finish sends what is left
local function stream_output(call)
  local filters = { stdout = characters.whole(), stderr = characters.whole() }
  local function send(stream, text)
    text = filters[stream](text)
    if text ~= "" then
      call.peer:notify("output", { id = call.id, stream = stream, text = text })
    end
  end
  local function on_event(event)
    return event.type == "output" and send(event.stream, event.text) or nil
  end
  return on_event, function()
    send("stdout", nil)
    send("stderr", nil)
  end
end

---@param call Call
---@return fun(question: Question): UserAnswer?
local function ask_client(call)
  local function withdrawal(id)
    return { method = "withdraw", params = { id = call.id, question = id } }
  end
  return function(question)
    local given =
      call.peer:ask("ask", tables.overlay(question, { id = call.id }), withdrawal).result
    return message.is_object(given) and ANSWERS[given.answer] and given.answer or nil
  end
end

---Takes a switch that is about the call out of the request's fields.
---@param params table
---@param name string
---@return boolean?
local function take_switch(params, name)
  local value = params[name]
  if value ~= nil and type(value) ~= "boolean" then
    message.refuse(message.INVALID_PARAMS, name .. " must be true or false")
  end
  params[name] = nil
  return value
end

---@param engine Engine
---@param params table
---@param call Call
---@return table request
---@return Caller
local function request_of(engine, params, call)
  local caller = { scope = call.scope, no_seeds = engine.no_seeds }
  caller.wants_output = take_switch(params, "stream")
  caller.dry_run = take_switch(params, "dry_run")
  caller.ask = take_switch(params, "ask") and ask_client(call) or nil
  return engine:request(params), caller
end

---@param engine Engine
---@return Service
return function(engine)
  local methods = {}

  function methods.run(params, call)
    local request, caller = request_of(engine, params, call)
    local finish
    if caller.wants_output then
      caller.on_event, finish = stream_output(call)
    end
    local result = (caller.dry_run and preview or pipeline).run(engine.policy, request, caller)
    if finish then
      finish()
    end
    return result
  end

  function methods.check(params, call)
    local request, caller = request_of(engine, params, call)
    local dry = { dry_run = caller.dry_run }
    return message.attempt(message.POLICY_ERROR, pipeline.check, engine.policy, request, dry)
  end

  function methods.tool(params, call)
    params = checked(TOOL, params, "tool")
    local host = engine:tool_host(call.scope, params.approved, params.meta)
    host.ask = params.ask and ask_client(call) or nil
    local outcome = tools.call(params.name, params.arguments or {}, host)
    return tools.see_through(outcome, call.scope, host.ask or function() end)
  end

  for _, name in ipairs({ "log", "diff" }) do
    methods[name] = function(params)
      params = engine:request(checked(history.PARAMS[name], params, name))
      return message.attempt(message.POLICY_ERROR, history[name], engine.policy, params)
    end
  end

  function methods.undo(params, call)
    local caller =
      { scope = call.scope, ask = take_switch(params, "ask") and ask_client(call) or nil }
    params = checked(history.PARAMS.undo, params, "undo")
    local order = engine:request(params)
    order.approved = params.approved -- the server's --approve is nobody's word on this undo
    return history.undo(engine.policy, order, caller)
  end

  function methods.cancel(params, call)
    local id = checked(CANCEL, params, "cancel").id
    local calls = call.peer:cancel(id)
    if id == nil then
      engine.sessions:close()
    end
    for _, cancelled in ipairs(calls) do
      cancelled.done:wait()
    end
  end

  function methods.reload()
    message.attempt(message.POLICY_ERROR, engine.reload, engine)
  end

  return { methods = methods, urgent = { cancel = true }, sessions = engine.sessions }
end
