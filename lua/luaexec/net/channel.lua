-- A conversation between luaexec and the relay: JSON after its length, and descriptors.
local core = require "luaexec.core"
local loop = require "luaexec.base.loop"
local socket = require "luaexec.socket"

---@class Channel
---@field fd core.Readable
---@field is_last_call? boolean only what has arrived already is read
local Channel = {}
Channel.__index = Channel

local LENGTH = "<I4"
local LONGEST = 1 << 20

---@param fd core.Readable
---@return boolean?
function Channel:send_descriptor(fd)
  local sent = socket.send_descriptor(self.fd, fd)
  while sent == false do
    loop.wait({ fd = self.fd, write = true })
    sent = socket.send_descriptor(self.fd, fd)
  end
  return sent
end

---@return core.Descriptor?
function Channel:receive_descriptor()
  loop.wait({ fd = self.fd })
  return socket.receive_descriptor(self.fd) or nil
end

---It waits only if there is no room. A failure shows when the answer is missing.
---@param message table
---@param ... core.Readable for receive_descriptor()
function Channel:send(message, ...)
  local text = core.json.encode(message)
  text = LENGTH:pack(#text) .. text
  local count = core.write(self.fd, text) or 0
  if count < #text then
    loop.write(self.fd, text:sub(count + 1))
  end
  for _, fd in ipairs({ ... }) do
    self:send_descriptor(fd)
  end
end

---No more than that is read, or a descriptor would be lost.
---@param size integer
---@return string?
function Channel:read(size)
  local text = ""
  while #text < size do
    local piece = core.read(self.fd, size - #text)
    if piece == false and not self.is_last_call then
      loop.wait({ fd = self.fd })
    elseif not piece or piece == "" then
      return nil
    end
    text = text .. (piece or "")
  end
  return text
end

---@return table? message nil at the end
function Channel:receive()
  local head = self:read(LENGTH:packsize())
  local size = head and LENGTH:unpack(head)
  local text = size and size <= LONGEST and self:read(size)
  return text and core.json.decode(text) or nil
end

function Channel:close()
  local fd = self.fd --[[@as core.Descriptor]]
  fd:close()
end
Channel.__close = Channel.close

---@param fd core.Readable which it takes over
---@return Channel
return function(fd)
  return setmetatable({ fd = fd }, Channel)
end
