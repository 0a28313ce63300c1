-- One end of a connection. Every read waits for the loop first, so no stream can starve the rest.
local core = require "luaexec.core"
local loop = require "luaexec.base.loop"
local socket = require "luaexec.socket"

---@class Stream
---@field fd core.Descriptor
---@field pump socket.Pump
---@field unread string taken from the socket, and not yet used
---@field written integer
local Stream = {}
Stream.__index = Stream

local READ_SIZE = 4096
local LONGEST_ENDING = #"\n\r\n"

---@param deadline number?
---@return string? bytes nil at the end
---@return "late"|"ended"|nil
function Stream:receive(deadline)
  local bytes
  repeat
    if not loop.wait({ fd = self.fd, deadline = deadline }) then
      return nil, "late"
    end
    bytes = core.read(self.fd, READ_SIZE)
  until bytes ~= false
  if bytes and bytes ~= "" then
    return bytes
  end
  return nil, "ended"
end

---@param ending string a pattern for the end of a line or of a head
---@param most integer
---@param deadline number?
---@return string? text with its ending
---@return "late"|"ended"|"long"|nil
function Stream:read_through(ending, most, deadline)
  local _, last = self.unread:find(ending)
  while not last and #self.unread < most do
    local bytes, problem = self:receive(deadline)
    if not bytes then
      return nil, problem
    end
    local from = math.max(1, #self.unread - LONGEST_ENDING)
    self.unread = self.unread .. bytes
    _, last = self.unread:find(ending, from)
  end
  if not last or last > most then
    return nil, "long"
  end
  return self:take(last)
end

---@param most integer
---@return string
function Stream:take(most)
  local count = math.min(most, #self.unread)
  local taken = self.unread:sub(1, count)
  self.unread = self.unread:sub(count + 1)
  return taken
end

---Writes the proxy's own words, which are not counted.
---@param bytes string
---@return boolean?
function Stream:say(bytes)
  return (loop.write(self.fd, bytes))
end

---@param bytes string
---@return boolean?
function Stream:write(bytes)
  self.written = self.written + #bytes
  return self:say(bytes)
end

---@param to Stream
---@param most integer
---@return integer? count 0 at the end, and nil if either side failed
function Stream:pass_some(to, most)
  ---@type string|false|nil
  local bytes = self.unread ~= "" and self:take(most)
  while bytes == false do
    loop.wait({ fd = self.fd })
    local count, rest = self.pump:move(self.fd, to.fd, most)
    if count ~= false then
      to.written = to.written + (count and count - #rest or 0)
      return count and to:write(rest) and count or nil
    end
    bytes = core.read(self.fd, most) -- the pump cannot get past TCP's urgent data; this can
  end
  return bytes and to:write(bytes) and #bytes or nil
end

---@param to Stream
---@param count integer? by default, all until the end
---@return boolean complete
function Stream:pass(to, count)
  local left = count or math.maxinteger
  while left > 0 do
    local passed = self:pass_some(to, left)
    if not passed or passed == 0 then
      return passed == 0 and not count
    end
    left = left - passed
  end
  return true
end

---Drops what comes until the end. Closing with input unread would cost the peer its answer.
---@param deadline number?
function Stream:discard(deadline)
  repeat
    local bytes = self:receive(deadline)
  until not bytes or core.now() >= (deadline or math.huge)
end

function Stream:finish()
  socket.finish(self.fd)
end

function Stream:reset_on_close()
  socket.reset_on_close(self.fd)
end

function Stream:close()
  self.fd:close()
end

---@param fd core.Descriptor which it takes over
---@param pump socket.Pump
---@return Stream
return function(fd, pump)
  return setmetatable({ fd = fd, pump = pump, unread = "", written = 0 }, Stream)
end
