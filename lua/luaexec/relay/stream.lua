-- One end of a connection, with or without TLS. Every read waits for the loop first, so no stream
-- can starve the rest.
local core = require "luaexec.core"
local loop = require "luaexec.base.loop"
local socket = require "luaexec.socket"
local splice = require "luaexec.relay.splice"

---@class Stream
---@field fd core.Descriptor
---@field tls? tls.Session
---@field may_hold_more? boolean that session, which no poll would show
---@field buffer string taken from the socket
---@field used integer bytes of that
---@field ending? "ended"|"failed"
---@field ends_abruptly? boolean finish() does not vouch that all has been sent
---@field written integer
local Stream = {}
Stream.__index = Stream

local LONGEST_ENDING = #"\n\r\n"

---Empty pipes. A stream holds one only while it has bytes in it, as each counts against a quota.
---@type { outlet: core.Descriptor, inlet: core.Descriptor }[]
local spare_pipes = {}
local MOST_SPARE = 4

---Calls a method of the TLS session until it no longer has to wait.
---@param deadline number?
---@param method "handshake"|"write"|"flush"
---@param bytes string?
---@return boolean? done
---@return string? problem
function Stream:persist(deadline, method, bytes)
  local session = assert(self.tls)
  local done, detail = session[method](session, bytes)
  while done == false do
    if not loop.wait({ fd = self.fd, write = detail, deadline = deadline }) then
      return nil, "it did not answer in time"
    end
    done, detail = session[method](session, bytes)
  end
  return done, detail
end

---@param begin fun(fd: core.Descriptor, early: string, host: string): tls.Session
---@param host string
---@param deadline number
---@return boolean? done
---@return string? problem
function Stream:start_tls(begin, host, deadline)
  self.tls, self.may_hold_more = begin(self.fd, self:take(math.maxinteger), host), true
  return self:persist(deadline, "handshake")
end

---Adds to the buffer.
---@param deadline number?
---@return boolean more
function Stream:receive(deadline)
  local bytes = false ---@type string|false|nil
  while bytes == false and not self.ending do
    if self.may_hold_more then
      loop.share()
    elseif not loop.wait({ fd = self.fd, deadline = deadline }) then
      return false
    end
    if self.tls then
      bytes = self.tls:read()
      self.may_hold_more = bytes ~= false
    else
      bytes = core.read(self.fd)
    end
  end
  if not bytes or bytes == "" then
    self.ending = self.ending or bytes and "ended" or "failed"
    return false
  end
  self.buffer = self.buffer == "" and bytes or self:take(math.maxinteger) .. bytes
  return true
end

---@return boolean whether there is something to read, rather than the end
function Stream:await()
  return self.used < #self.buffer or self:receive()
end

---@param most integer
---@return string what the buffer has, up to that
function Stream:take(most)
  local buffer, used = self.buffer, self.used
  if most < #buffer - used then
    self.used = used + most
    return buffer:sub(used + 1, used + most)
  end
  self.buffer, self.used = "", 0
  return used == 0 and buffer or buffer:sub(used + 1)
end

---@param count integer
---@return boolean whether the buffer has come to hold that many
function Stream:gather(count)
  while #self.buffer - self.used < count do
    if not self:receive() then
      return false
    end
  end
  return true
end

---@param count integer
---@return string?
function Stream:read(count)
  return self:gather(count) and self:take(count) or nil
end

---@param count integer? by default, as many as have come
---@return string shorter only at the end
function Stream:peek(count)
  self:gather(count or 0)
  return self.buffer:sub(self.used + 1, count and self.used + count)
end

---@param ending string a pattern for the end of a line or of a head
---@param most integer
---@param deadline number?
---@return string? text with its ending
---@return "late"|"ended"|"long"|nil
function Stream:read_through(ending, most, deadline)
  local _, last = self.buffer:find(ending, self.used + 1)
  while not last and #self.buffer - self.used < most do
    local searched = #self.buffer - self.used
    if not self:receive(deadline) then
      return nil, self.ending and "ended" or "late"
    end
    _, last = self.buffer:find(ending, math.max(1, searched - LONGEST_ENDING))
  end
  if not last or last - self.used > most then
    return nil, "long"
  end
  return self:take(last - self.used)
end

---Writes the relay's own words, which are not counted.
---@param bytes string
---@return boolean?
function Stream:say(bytes)
  if self.tls then
    return bytes == "" or self:persist(nil, "write", bytes) and (self:persist(nil, "flush"))
  end
  return (loop.write(self.fd, bytes))
end

---@param bytes string
---@return boolean?
function Stream:write(bytes)
  self.written = self.written + #bytes
  return self:say(bytes)
end

---@param outlet core.Descriptor
---@param count integer
---@return boolean
function Stream:drain(outlet, count)
  while count > 0 do
    local moved = splice.move(outlet, self.fd, count)
    if moved then
      count, self.written = count - moved, self.written + moved
    elseif moved == nil then
      return false
    else
      loop.wait({ fd = self.fd, write = true })
    end
  end
  return true
end

---A pipe that is left with bytes in it is dropped: they must not reach another connection.
---@param to Stream
---@param most integer
---@return integer|false|nil count false if the bytes have to be read instead
function Stream:splice_some(to, most)
  loop.wait({ fd = self.fd })
  local pipe = table.remove(spare_pipes) or {}
  if not pipe.outlet then
    pipe.outlet, pipe.inlet = splice.pipe()
  end
  -- Nor can a splice get past TCP's urgent data.
  local count = pipe.outlet ~= nil and splice.move(self.fd, pipe.inlet, most)
  local is_empty = not count or to:drain(pipe.outlet, count)
  if pipe.outlet and is_empty and #spare_pipes < MOST_SPARE then
    spare_pipes[#spare_pipes + 1] = pipe
  elseif pipe.outlet then
    pipe.outlet:close()
    pipe.inlet:close()
  end
  self.ending = count == 0 and "ended" or count == nil and "failed" or nil
  if is_empty then
    return count
  end
end

---@param sink fun(bytes: string): boolean?
---@param count integer? by default, all until the end
---@return boolean complete
function Stream:feed(sink, count)
  local left = count or math.maxinteger
  while left > 0 and self:await() do
    local bytes = self:take(left)
    if not sink(bytes) then
      return false
    end
    left = left - #bytes
  end
  return left == 0 or not count and self.ending == "ended"
end

---As feed(), but inside the kernel where that is possible.
---@param to Stream
---@param count integer?
---@return boolean complete
function Stream:pass(to, count)
  local left, is_bare = count or math.maxinteger, not self.tls and not to.tls
  while left > 0 and (self.buffer ~= "" or not self.ending) do
    local passed = is_bare and self.buffer == "" and self:splice_some(to, left)
    if passed == false then
      local bytes = self:await() and self:take(left) or ""
      passed = to:write(bytes) and #bytes or nil
    end
    if not passed then
      return false
    end
    left = left - passed
  end
  return left == 0 or not count and self.ending == "ended"
end

---Drops what comes until the end. Closing with input unread would cost the peer its answer.
---@param deadline number?
function Stream:discard(deadline)
  repeat
    self:take(math.maxinteger)
  until core.now() >= (deadline or math.huge) or not self:receive(deadline)
end

---@return boolean whether the peer has hung up without ending its TLS, as anybody on the way could
function Stream:was_cut()
  return self.tls ~= nil and self.tls:was_cut()
end

---Tells the peer that nothing more will come.
function Stream:finish()
  if self.tls and not self.ends_abruptly then
    self.tls:finish()
    self:persist(nil, "flush")
  end
  socket.finish(self.fd)
  socket.reset_on_close(self.fd, false)
end

---Until finish(), the peer sees a failure if the connection ends, even if this process dies.
function Stream:expect_finish()
  socket.reset_on_close(self.fd)
end

function Stream:close()
  if self.tls then
    self.tls:close()
  end
  self.fd:close()
end
Stream.__close = Stream.close

---@param fd core.Descriptor which it takes over
---@return Stream
return function(fd)
  return setmetatable({ fd = fd, buffer = "", used = 0, written = 0 }, Stream)
end
