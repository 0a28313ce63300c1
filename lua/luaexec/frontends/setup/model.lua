-- A model on the loopback that says what it is told to, so that a real agent can be made to call
-- its tools. The agent waits for its next turn for as long as the caller takes.
local core = require "luaexec.core"
local dialects = require "luaexec.frontends.setup.dialects"
local loop = require "luaexec.base.loop"
local must = require "luaexec.base.must"
local socket = require "luaexec.socket"

---@class ScriptedModel
---@field url string
---@field secret string the first part of each path, which other users of this machine do not know
---@field dialect Dialect
---@field tasks Task[]
---@field count integer of the calls so far
---@field turn? { body: table, answer: fun(call: ToolCall?) } that the agent is waiting for
---@field news Latch set, and replaced, when a turn comes or the agent has gone
---@field head? string of the last request for a turn
---@field is_over? boolean
local Model = {}
Model.__index = Model

local RESPONSE =
  "HTTP/1.1 %s\r\nContent-Type: %s\r\nContent-Length: %d\r\nConnection: close\r\n\r\n%s"

---@param connection core.Descriptor
---@return string? path
---@return string? body
---@return string? head
local function read_request(connection)
  local text = ""
  local function next_piece()
    return loop.read(connection)
  end
  for piece in next_piece do
    text = text .. piece
    local head, first = text:match("^(.-\r\n)\r\n()")
    local length = head and tonumber(head:lower():match("\ncontent%-length: *(%d+)") or "0")
    if length and #text - first + 1 >= length then
      return head:match("^%u+ (%S+)"), text:sub(first), head
    end
  end
end

---@param events table[]
---@return string
local function as_stream(events)
  local lines = {}
  for index, event in ipairs(events) do
    local name = event.type and ("event: %s\n"):format(event.type) or ""
    lines[index] = ("%sdata: %s\n\n"):format(name, core.json.encode(event))
  end
  local body = table.concat(lines)
  return RESPONSE:format("200 OK", "text/event-stream", #body, body)
end

function Model:announce()
  self.news:set()
  self.news = loop.latch()
end

---@param body table
---@return ToolCall?
function Model:await_script(body)
  local answered, chosen = loop.latch(), nil
  local function answer(call)
    self.turn, chosen = nil, call
    answered:set()
  end
  self.turn = { body = body, answer = answer }
  self:announce()
  answered:wait()
  return chosen
end

---@param accepted core.Descriptor
function Model:serve(accepted)
  local connection <close> = accepted
  local path, text, head = read_request(connection)
  local is_json, body = pcall(core.json.decode, text)
  if
    not (is_json and path and path:find(self.secret, 1, true) and path:find(self.dialect.path))
  then
    loop.write(connection, RESPONSE:format("404 Not Found", "application/json", 2, "{}"))
    return
  end
  self.head = head
  local call = not self.is_over and self.dialect.offers_tools(body) and self:await_script(body)
  loop.write(connection, as_stream(self.dialect.reply(call or nil)))
end

---@param opened core.Descriptor
function Model:listen(opened)
  local listener <close> = opened
  while loop.wait({ fd = listener }) do
    local connection = socket.accept(listener)
    if connection then
      table.insert(self.tasks, loop.spawn(self.serve, self, connection))
    end
  end
end

---@return table? body nil if the agent has gone
function Model:await_turn()
  while not self.turn and not self.is_over do
    self.news:wait()
  end
  return self.turn and self.turn.body
end

---@param value any
---@return string
local function text_of(value)
  if type(value) ~= "table" then
    return tostring(value)
  end
  local parts = {}
  for index, part in ipairs(value) do
    parts[index] = text_of(part)
  end
  return parts[1] and table.concat(parts, "\n") or value.text or core.json.encode(value)
end

---Has the agent call a tool.
---@param name string
---@param arguments table|string
---@return string? result as the model reads it; nil if the agent has ended first
function Model:call(name, arguments)
  self.count = self.count + 1
  local call = { id = ("call_%04d"):format(self.count), name = name, arguments = arguments }
  for body in self.await_turn, self do
    local result = self.dialect.result(body, call.id)
    if result then
      return text_of(result)
    end
    self.turn.answer(call)
  end
end

---From now on the model only says that it is done.
function Model:finish()
  self.is_over = true
  if self.turn then
    self.turn.answer(nil)
  end
  self:announce()
end

function Model:__close()
  for _, task in ipairs(self.tasks) do
    task:stop()
  end
end

---@param dialect string
---@return ScriptedModel
return function(dialect)
  local listener, port = socket.listen()
  local self = { dialect = dialects[dialect], tasks = {}, count = 0, news = loop.latch() }
  self.secret = ("/%016x"):format(math.random(0))
  must(listener, port --[[@as string]])
  self.url = ("http://127.0.0.1:%d%s"):format(port, self.secret)
  setmetatable(self, Model)
  table.insert(self.tasks, loop.spawn(self.listen, self, listener))
  return self
end
