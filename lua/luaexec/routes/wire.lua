-- luaexec's end of the supervisor's second line. src/supervisor/wire.h has the protocol.
local inlet = require "luaexec.inlet"
local loop = require "luaexec.base.loop"

local NOTE = "=i8i4i4"
local ANSWER, PROBE, DIAL = 1, 2, 3

---@class Reply: Wait
---@field outcome? integer 0 or a negated errno
---@field socket? core.Descriptor

---@class Wire
---@field fd core.Descriptor
---@field tasks TaskGroup
---@field awaited table<integer, Reply> by id
---@field last_id integer of those that are no call's
local Wire = {}
Wire.__index = Wire

function Wire:take_replies()
  while loop.wait({ fd = self.fd }) do
    local note, socket = inlet.receive(self.fd, NOTE:packsize())
    if not note then
      return
    end
    local id, _, outcome = NOTE:unpack(note)
    local reply = assert(self.awaited[id])
    self.awaited[id], reply.outcome, reply.socket = nil, outcome, socket
    loop.wake(reply)
  end
end

---It never waits, so it can be called while a task is being stopped.
---@param id integer
---@param kind integer
---@param value integer
function Wire:send(id, kind, value)
  if not self.tasks.closed then
    self.tasks:spawn(loop.write, self.fd, NOTE:pack(id, kind, value))
  end
end

---@param id integer
---@return integer outcome
---@return core.Descriptor? socket
function Wire:await(id)
  local reply = {} --[[@as Reply]]
  self.awaited[id] = reply
  loop.wait(reply)
  return assert(reply.outcome), reply.socket
end

---Lets a held call return.
---@param id integer
---@param outcome integer
function Wire:answer(id, outcome)
  self:send(id, ANSWER, outcome)
end

---Whether the command listens on a port of its loopback.
---@param port integer
---@param connects boolean
---@return boolean
---@return core.Descriptor? connection if one was asked for, and could be made
function Wire:reach(port, connects)
  self.last_id = self.last_id + 1
  self:send(self.last_id, connects and DIAL or PROBE, port)
  local outcome, socket = self:await(self.last_id)
  return outcome == 0, socket
end

function Wire:close()
  self.fd:close()
end

---Takes the wire that the supervisor has just been told to send.
---@param channel core.Descriptor
---@param tasks TaskGroup
---@return Wire?
return function(channel, tasks)
  loop.wait({ fd = channel })
  local byte, fd = inlet.receive(channel, 1)
  if not byte or not fd then
    return nil
  end
  local self = setmetatable({ fd = fd, tasks = tasks, awaited = {}, last_id = 0 }, Wire)
  tasks:spawn(self.take_replies, self)
  return self
end
