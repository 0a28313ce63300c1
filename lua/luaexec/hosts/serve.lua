-- The methods of `luaexec serve`.
local core = require "luaexec.core"
local message = require "luaexec.hosts.message"
local pipeline = require "luaexec.pipeline"
local shape = require "luaexec.base.shape"

local CANCEL = shape.record({ id = shape.anything })

---@param of Shape
---@param params table
---@param method string
---@return table
local function checked(of, params, method)
  return message.attempt(message.INVALID_PARAMS, shape.check, of, params, "", { source = method })
end

---Sends a call's output as it comes, never with a character split between two notifications.
---@param call Call
---@return fun() finish sends what is left
local function stream_output(call)
  local held = { stdout = "", stderr = "" }
  local function send(stream, text)
    if text ~= "" then
      call.peer:notify("output", { id = call.id, stream = stream, text = text })
    end
  end
  function call.job.on_output(stream, text)
    text = held[stream] .. text
    local whole = #text - core.unfinished_character(text)
    held[stream] = text:sub(whole + 1)
    send(stream, text:sub(1, whole))
  end
  return function()
    send("stdout", held.stdout)
    send("stderr", held.stderr)
  end
end

---@param engine Engine
---@param params table
---@param call Call
---@return table request
---@return boolean? stream
local function request_of(engine, params, call)
  local stream = params.stream
  if stream ~= nil and type(stream) ~= "boolean" then
    message.refuse(message.INVALID_PARAMS, "stream must be true or false")
  end
  params.stream, call.job.no_seeds = nil, engine.no_seeds
  return engine:request(params), stream
end

---@param engine Engine
---@return Service
return function(engine)
  local methods = {}

  function methods.run(params, call)
    local request, stream = request_of(engine, params, call)
    local finish = stream and stream_output(call)
    local result = pipeline.run(engine.policy, request, call.job)
    if finish then
      finish()
    end
    return result
  end

  function methods.check(params, call)
    local request = request_of(engine, params, call)
    return message.attempt(message.POLICY_ERROR, pipeline.check, engine.policy, request, call.job)
  end

  function methods.cancel(params, call)
    local id = checked(CANCEL, params, "cancel").id
    for _, cancelled in ipairs(call.peer:cancel(id)) do
      cancelled.done:wait()
    end
  end

  function methods.reload()
    message.attempt(message.POLICY_ERROR, engine.reload, engine)
  end

  return { methods = methods, urgent = { cancel = true }, close = function() end }
end
