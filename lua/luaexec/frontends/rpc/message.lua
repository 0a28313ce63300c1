-- JSON-RPC 2.0 messages, and the errors that a peer is told of.
local core = require "luaexec.core"
local encode = require "luaexec.base.encode"
local lazy = require "luaexec.base.lazy"
local loop = require "luaexec.base.loop"

local toolkit = lazy "luaexec.toolkit"

local json = core.json

---@alias MessageId string|number

---A request, a notification or, without a method, a response.
---@class Message
---@field id? MessageId
---@field method? string
---@field params? table
---@field result? any
---@field error? any
---@field batch? any[] the values of a list, in place of all else

---@class Fault
---@field code integer
---@field message string
---@field data? any

local message = {}

message.PARSE_ERROR = -32700
message.INVALID_REQUEST = -32600
message.UNKNOWN_METHOD = -32601
message.INVALID_PARAMS = -32602
message.INTERNAL_ERROR = -32603
message.POLICY_ERROR = -32000

-- Bytes. A shorter line is read in no time, and cannot have too many values.
message.LONG_LINE = 32 << 10

local VERY_LONG_LINE = 8 << 20

local LIST = getmetatable(json.list())
local ID_AFTER_VERSION = '"jsonrpc"%s*:%s*"2%.0"%s*,%s*"id"%s*:%s*("?[%w_.:-]+"?)%s*[,}]'

---Whether a decoded value was written in braces.
---@param value any
---@return boolean
function message.is_object(value)
  return type(value) == "table" and getmetatable(value) ~= LIST
end

---Ends a method with an error reply.
---@param code integer
---@param text string
---@param data any
---@return any never
function message.refuse(code, text, data)
  error({ code = code, message = text, data = data })
end

---Calls `work`, and turns what it raises into an error reply with this code.
---@param code integer
---@param work function
---@param ... any
---@return any
function message.attempt(code, work, ...)
  local done, value = pcall(work, ...)
  if not done then
    message.refuse(code, tostring(value))
  end
  return value
end

---The id of a whole message that cannot be decoded, if it is plain to see at either end.
---Without it the caller would wait for ever.
---@param pieces string[]
---@return MessageId?
local function visible_id(pieces)
  local head = table.concat(pieces, "", 1, math.min(#pieces, 256)):sub(1, 256)
  local tail = table.concat(pieces, "", math.max(#pieces - 256, 1)):sub(-256)
  local written = tail:find("}%s*$")
    and (head:match(ID_AFTER_VERSION) or tail:match(ID_AFTER_VERSION))
  local decoded, id = pcall(json.decode, written)
  return decoded and (type(id) == "string" or type(id) == "number") and id or nil
end

---@param value table
---@return string?
local function flaw(value)
  local is_response = value.method == nil and (value.result ~= nil or value.error ~= nil)
  if value.jsonrpc ~= "2.0" then
    return 'a message needs "jsonrpc": "2.0"'
  elseif not is_response and type(value.method) ~= "string" then
    return "a request needs a method, as a string"
  end
  return value.params ~= nil and type(value.params) ~= "table" and "params must be an object" or nil
end

---Most of a very long line is one string, and making room for that takes longer than copying it.
---@param line Line
---@return any value
---@return string? problem
local function decode_long(line)
  local decoding <close> = assert(json.start_decoding(line.pieces))
  while line.size > VERY_LONG_LINE and toolkit.prepare_memory(line.size) do
    loop.share()
  end
  loop.wait({ fd = decoding:descriptor() })
  return decoding:value()
end

---A null stands for a member that is left out, but to `cancel` that would mean every request.
---@param line Line
---@return any value
local function decode_short(line)
  local text = table.concat(line.pieces)
  local value = json.decode(text)
  if message.is_object(value) and value.method == "cancel" and value.params then
    value.params = json.decode_with_nulls(text).params
  end
  return value
end

---@param value any decoded
---@return Message message only its id, if there is a fault
---@return Fault?
function message.check(value)
  local problem
  if not message.is_object(value) then
    value, problem = {}, "a message is one JSON object; there are no batches"
  elseif value.id ~= nil and type(value.id) ~= "string" and type(value.id) ~= "number" then
    value, problem = {}, "an id is a string or a number"
  end
  value.batch, problem = nil, problem or flaw(value)
  return value, problem and { code = message.INVALID_REQUEST, message = problem }
end

---@param line Line
---@param takes_batches boolean?
---@return Message message only its id, if there is a fault
---@return Fault?
function message.parse(line, takes_batches)
  local decoded, value, problem = true, nil, line.problem
  if not problem then
    decoded, value, problem =
      pcall(line.size > message.LONG_LINE and decode_long or decode_short, line)
  end
  if problem then
    return { id = visible_id(line.pieces) }, { code = message.INVALID_REQUEST, message = problem }
  elseif not decoded then
    return { id = visible_id(line.pieces) }, { code = message.PARSE_ERROR, message = value }
  elseif takes_batches and getmetatable(value) == LIST and value[1] ~= nil then
    return { batch = value }
  end
  return message.check(value)
end

---@param fields table
---@return string[] pieces
function message.encode(fields)
  fields.jsonrpc = "2.0"
  return encode(fields)
end

---@param id MessageId?
---@param problem Fault|string
---@return string[] pieces
function message.error_reply(id, problem)
  if type(problem) ~= "table" then
    problem = { code = message.INTERNAL_ERROR, message = tostring(problem) }
  end
  return message.encode({ id = id or json.null, error = problem })
end

return message
