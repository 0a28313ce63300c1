-- luaexec's hold on one command's relay: the process that reads what the command and the servers
-- send, and holds TLS. It starts when it is first called, and is not started again.
local core = require "luaexec.core"
local lazy = require "luaexec.base.lazy"
local loop = require "luaexec.base.loop"
local socket = require "luaexec.socket"

local new_channel = lazy "luaexec.net.channel"
local text = lazy "luaexec.base.text"
local trust = lazy "luaexec.net.trust"
local upstream = lazy "luaexec.net.upstream"

---@class Relay
---@field getenv Variables
---@field untrusted string[] the trees that commands can write
---@field roots? RootPlaces if it is to open TLS
---@field control? Channel on which it is handed each call's own
---@field process? core.Descriptor
---@field ending? string why it is gone
local Relay = {}
Relay.__index = Relay

local DYING, LAST_WORDS, LOOK_UP = 1, 0.25, 15 -- seconds

function Relay:start()
  local fd, process = core.start_relay()
  if not fd then
    self.ending = "luaexec's relay did not start: " .. process
    return
  end
  self.control, self.process = new_channel(fd), process
  local roots = self.roots or upstream.has_tls(self.getenv) and trust.places(self.untrusted)
  self.control:send({ roots = roots or nil })
end

---Starts a conversation, which the caller closes.
---@param message table its `verb` names a module in lua/luaexec/relay
---@param ... core.Readable
---@return Channel?
---@return string? problem
function Relay:call(message, ...)
  if not self.control and not self.ending then
    self:start()
  end
  if self.ending then
    return nil, self.ending
  end
  local ours, theirs = socket.pair()
  if not ours then
    return nil, theirs --[[@as string]]
  end
  local _ <close> = theirs
  local channel = new_channel(ours)
  self.control:send_descriptor(theirs --[[@as core.Descriptor]])
  channel:send(message, ...)
  return channel
end

---For a call that has one answer.
---@param message table
---@param ... core.Readable
---@return table? answer
---@return string? problem
function Relay:ask(message, ...)
  local channel <close>, problem = self:call(message, ...)
  local answer = channel and channel:receive()
  if not answer or answer.problem then
    return nil, problem or answer and text.excerpt(answer.problem) or self:explain_silence()
  end
  return answer
end

---@type fun(self: Relay, name: string): string[]?, string?
function Relay:look_up(name)
  local answer, problem = self:ask({ verb = "look_up", name = name, seconds = LOOK_UP })
  return answer and answer.addresses, problem
end

---Why a conversation has broken off.
---@return string
function Relay:explain_silence()
  if not self.ending and loop.wait({ fd = self.process, deadline = core.now() + DYING }) then
    self:close()
  end
  return self.ending or "luaexec's relay gave no answer"
end

---Has it end every connection, and say how much each has carried. No other task runs meanwhile.
function Relay:wind_up()
  if self.process and not self.ending then
    socket.finish(self.control.fd)
    core.poll({ { fd = self.process } }, core.now() + LAST_WORDS)
  end
end

function Relay:close()
  if self.process and not self.ending then
    local _ <close>, status = self.process, core.end_relay(self.process)
    self.control.is_last_call = true
    local said = self.control:receive()
    self.control:close()
    local cause = said and text.excerpt(said.problem)
      or status < 0 and "it got the signal " .. (core.signal_name(-status) or -status)
      or core.strerror(status)
    self.ending = "luaexec's relay has ended, and with it the network: " .. cause
  end
  self.ending = self.ending or "the command has ended"
end

---@param getenv Variables
---@param untrusted string[]
---@param roots RootPlaces?
---@return Relay
return function(getenv, untrusted, roots)
  return setmetatable({ getenv = getenv, untrusted = untrusted, roots = roots }, Relay)
end
