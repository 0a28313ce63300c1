-- One JSON-RPC conversation. Each call runs in a task of its own, and whatever the other side
-- sends or fails to read, what is held for it has a bound.
local loop = require "luaexec.base.loop"
local message = require "luaexec.frontends.rpc.message"
local new_inbox = require "luaexec.frontends.rpc.inbox"
local new_outbox = require "luaexec.frontends.rpc.outbox"
local new_queue = require "luaexec.base.queue"
local new_scope = require "luaexec.process.scope"
local new_tidier = require "luaexec.frontends.rpc.idle"
local on_close = require "luaexec.base.on_close"
local tables = require "luaexec.base.tables"
local text = require "luaexec.base.text"

-- More calls than this wait their turn.
local MAX_RUNNING = 512

-- So do those for which there may not be enough descriptors. These many are kept for each.
local DESCRIPTORS = { server = 48, call = 16, session = 8 }

-- With this many bytes of calls and replies in hand, nothing more is read.
local MAX_HELD = 96 << 20
local CALL_OVERHEAD = 4096

-- How long a peer that has hung up may keep its last replies waiting.
local PATIENCE = 5

-- Before tidying up: the other side may be waiting for this CPU to read its reply.
local BREATH = 0.001

---@class Call
---@field id? MessageId
---@field method string
---@field params table
---@field peer Peer
---@field scope Scope
---@field size integer
---@field started? boolean
---@field silent? boolean no reply is wanted
---@field batch? MessageBatch that it came in
---@field done Latch

---Messages that came in one list, and are answered in one.
---@class MessageBatch
---@field open integer how many are yet to be answered
---@field pieces string[] of the replies so far

---@class Service
---@field methods table<string, fun(params: table, call: Call): any>
---@field urgent table<string, true> methods that never wait their turn
---@field sessions Sessions which outlive their calls
---@field takes_batches? boolean

---@class Peer
---@field inbox Inbox
---@field outbox Outbox
---@field service Service
---@field calls table<Call, true>
---@field waiting Queue of calls
---@field admitting boolean
---@field running integer
---@field descriptors integer the most that can be open
---@field decoder? Task that is reading a long line, or has
---@field held integer bytes of the calls
---@field progress Latch set, and replaced, whenever a call ends or a line is rejected
---@field questions table<MessageId, fun(response: Message)>
---@field asked integer
---@field ended Latch
local Peer = {}
Peer.__index = Peer

---Sends a notification. Waits if the other side is behind, so the sender slows to its pace.
---@param method string
---@param params table?
function Peer:notify(method, params)
  self.outbox:post(message.encode({ method = method, params = params }))
  self.outbox:await_room()
end

---Sends a request to the other side, and waits for the response. If the task is stopped first, the
---other side gets the notification that `withdrawal` makes.
---@param method string
---@param params table
---@param withdrawal fun(id: MessageId): { method: string, params: table }
---@return Message response
function Peer:ask(method, params, withdrawal)
  self.asked = self.asked + 1
  local id, answered, response = self.asked, loop.latch(), nil
  local _ <close> = on_close(function()
    self.questions[id] = nil
    if not response then
      self.outbox:post(message.encode(withdrawal(id)))
    end
  end)
  self.questions[id] = function(received)
    response = response or received
    answered:set()
  end
  self.outbox:post(message.encode({ id = id, method = method, params = params }))
  answered:wait()
  return assert(response)
end

function Peer:note_progress()
  self.progress:set()
  self.progress = loop.latch()
end

---Waits until a call ends or, while replies are unsent, until the other side takes some.
function Peer:await_progress()
  (self.outbox.backlog > 0 and self.outbox.progress or self.progress):wait()
end

---@return boolean
function Peer:is_idle()
  local is_decoding = self.decoder and not self.decoder.done.is_set
  return not next(self.calls) and not is_decoding and self.outbox.backlog == 0
end

---Tidies up whenever nobody is waiting.
function Peer:tidy_when_idle()
  local tidy = new_tidier()
  while true do
    if self:is_idle() then
      loop.sleep(BREATH)
    end
    local progress = self.progress
    if self:is_idle() then
      tidy(self.inbox.total + self.outbox.total)
    end
    if not progress.is_set then -- else a call has come and gone meanwhile
      self:await_progress()
    end
  end
end

---@param call Call
---@return string[] reply
function Peer:perform(call)
  local method = self.service.methods[call.method]
  if not method then
    local name = text.printable(call.method:sub(1, 100))
    message.refuse(message.UNKNOWN_METHOD, ("there is no method `%s`"):format(name))
  elseif not message.is_object(call.params) then
    message.refuse(message.INVALID_PARAMS, "params must be an object")
  end
  return message.encode({ id = call.id, result = method(call.params, call) or {} })
end

---@param batch MessageBatch?
---@param reply string[]? none if this message needs none
function Peer:send(batch, reply)
  if batch then
    if reply then
      table.insert(batch.pieces, batch.pieces[1] and "," or "[")
      tables.append(batch.pieces, reply)
    end
    batch.open = batch.open - 1
    reply = batch.open == 0 and batch.pieces[1] and tables.append(batch.pieces, { "]" }) or nil
  end
  if reply then
    self.outbox:post(reply)
  end
end

---@param call Call
function Peer:answer(call)
  local done, reply = pcall(self.perform, self, call)
  local is_wanted = call.id and not call.silent
  self:send(
    call.batch,
    is_wanted and (done and reply or message.error_reply(call.id, reply)) or nil
  )
end

---@param call Call
function Peer:run(call)
  call.started, self.running = true, self.running + 1
  loop.sleep(0) -- whoever started this call must not be stuck beneath a policy's busy code
  self:answer(call)
  self.calls[call], self.running, self.held = nil, self.running - 1, self.held - call.size
  call.params = {}
  call.done:set()
  self:note_progress()
end

---@param call Call
function Peer:start(call)
  if not call.started then
    loop.spawn(self.run, self, call)
  end
end

---@return boolean whether there is room for another call, and for its reply
function Peer:has_room()
  local spare = self.descriptors
    - DESCRIPTORS.server
    - self.service.sessions.count * DESCRIPTORS.session
  local most = math.min(math.max(spare // DESCRIPTORS.call, 1), MAX_RUNNING)
  return self.running < most and not self.outbox:is_congested()
end

---Starts the calls that wait, in order, as there is room for them.
function Peer:admit()
  for call in self.waiting.pop, self.waiting do
    while not call.started and not self:has_room() do
      (self.outbox:is_congested() and self.outbox.progress or self.progress):wait()
    end
    self:start(call)
  end
  self.admitting = false
end

---@param request Message
---@param size integer
---@param batch MessageBatch?
function Peer:accept(request, size, batch)
  local call = {
    id = request.id,
    method = request.method,
    params = request.params or {},
    peer = self,
    batch = batch,
    scope = new_scope(),
    size = size + CALL_OVERHEAD,
    done = loop.latch(),
  }
  self.calls[call], self.held = true, self.held + call.size
  if self.service.urgent[call.method] or not self.admitting and self:has_room() then
    return self:start(call)
  end
  self.waiting:push(call)
  if not self.admitting then
    self.admitting = true
    loop.spawn(self.admit, self)
  end
end

---@param size integer its line's
---@param received Message
---@param fault Fault?
---@param batch MessageBatch?
function Peer:dispatch(size, received, fault, batch)
  if fault then
    self:send(batch, message.error_reply(received.id, fault))
    self:note_progress()
  elseif received.batch then
    local own = { open = #received.batch, pieces = {} }
    for _, value in ipairs(received.batch) do
      local member, flaw = message.check(value)
      self:dispatch(size // #received.batch, member, flaw, own)
    end
  elseif received.method then
    self:accept(received, size, batch)
  else
    self:send(batch, nil)
    if self.questions[received.id] then
      self.questions[received.id](received)
    end
  end
end

---Whether a message starts a new command, and so cannot refer to one that came before it.
---@param received Message
---@return boolean
local function stands_alone(received)
  local tool = type(received.params) == "table" and received.params.name
  return received.method == "run" or received.method == "check" or tool == "exec_command"
end

function Peer:await_decoder()
  if self.decoder then
    self.decoder:join()
  end
end

---While a long line is being decoded, only a message that stands alone goes ahead of it.
---@return boolean more false at the end of the input
function Peer:receive()
  local line = self.inbox:line()
  if not line then
    self:await_decoder()
  elseif line.size > message.LONG_LINE then
    self:await_decoder()
    self.decoder = loop.spawn(function()
      self:dispatch(line.size, message.parse(line, self.service.takes_batches))
      line.pieces = {}
    end)
  elseif table.concat(line.pieces):find("%S") then
    local received, fault = message.parse(line, self.service.takes_batches)
    if not stands_alone(received) then
      self:await_decoder()
    end
    self:dispatch(line.size, received, fault)
  end
  return line ~= nil
end

function Peer:listen()
  while self:receive() do
    while self.held + self.outbox.backlog > MAX_HELD do
      self:await_progress()
    end
  end
end

---Cancels the calls with this id, or all of them. One that was waiting its turn is answered now.
---@param id MessageId?
---@param silently boolean? they get no reply
---@return Call[] cancelled
function Peer:cancel(id, silently)
  local chosen = {}
  for call in pairs(self.calls) do
    local wanted = not self.service.urgent[call.method] and (id == nil or call.id == id)
    chosen[#chosen + 1] = wanted and call or nil
  end
  for _, call in ipairs(chosen) do
    call.silent = call.silent or silently
    call.scope:cancel()
    self:start(call)
  end
  return chosen
end

---Waits for every call to be answered, unless the other side stops taking the answers.
function Peer:wind_up()
  for _, call in ipairs(self:cancel()) do
    for _, process in ipairs(call.scope.processes) do
      process.exited:wait()
    end
  end
  self.service.sessions:close()
  while self.outbox:flush(PATIENCE) and next(self.calls) do
    self.progress:wait()
  end
end

---Serves until the input ends, the output breaks or `ended` is set, and then ends every process.
---@param service Service
function Peer:serve(service)
  self.service = service
  local tidier = loop.spawn(self.tidy_when_idle, self)
  local _ <close> = loop.spawn(function()
    self.outbox.broken:wait()
    self.ended:set()
  end)
  local problem
  local listener = loop.spawn(function()
    problem = select(2, pcall(self.listen, self))
    self.ended:set()
  end)
  self.ended:wait()
  listener:stop()
  if self.decoder then
    self.decoder:stop()
  end
  tidier:stop()
  self:wind_up()
  assert(not problem, problem)
end

---@param input core.Readable
---@param output core.Readable that does not block
---@param descriptors integer the most that can be open
---@return Peer
return function(input, output, descriptors)
  local self = { inbox = new_inbox(input), outbox = new_outbox(output), waiting = new_queue() }
  self.calls, self.running, self.held, self.admitting = {}, 0, 0, false
  self.questions, self.asked, self.descriptors = {}, 0, descriptors
  self.progress, self.ended = loop.latch(), loop.latch()
  return setmetatable(self, Peer)
end
