-- Lines to a peer: whole, in order, and without ever blocking the loop.
local core = require "luaexec.core"
local loop = require "luaexec.base.loop"
local new_queue = require "luaexec.base.queue"

-- Beyond this many unsent bytes, whoever can wait should.
local CONGESTED = 1 << 20

---@class Outbox
---@field fd core.Readable
---@field pieces Queue
---@field piece string the one that is being written
---@field written integer bytes of it
---@field backlog integer bytes that the peer has yet to take
---@field total integer bytes that it has taken
---@field progress Latch set, and replaced, whenever the peer takes something
---@field broken Latch set once the peer can take no more
local Outbox = {}
Outbox.__index = Outbox

---@param count integer bytes that have left
function Outbox:advance(count)
  self.written, self.total = self.written + count, self.total + count
  self.backlog = self.backlog - count
  self.progress:set()
  self.progress = loop.latch()
end

---Writes as much as the peer takes without waiting.
---@return boolean all_sent
function Outbox:pour()
  while self.backlog > 0 do
    if self.written == #self.piece then
      self.piece, self.written = self.pieces:pop(), 0
    end
    local count, problem = core.write(self.fd, self.piece, self.written)
    if problem or self.broken.is_set then
      self.broken:set()
      count = #self.piece - self.written
    elseif not count then
      return false
    end
    self:advance(count --[[@as integer]])
  end
  self.piece, self.written = "", 0
  return true
end

function Outbox:pour_the_rest()
  repeat
    loop.wait({ fd = self.fd, write = true })
  until self:pour()
end

---Never waits.
---@param pieces string[] of a line, without its newline
function Outbox:post(pieces)
  local idle = self.backlog == 0
  for index, piece in ipairs(pieces) do
    piece = index == #pieces and piece .. "\n" or piece
    self.pieces:push(piece)
    self.backlog = self.backlog + #piece
  end
  if idle and not self:pour() then
    loop.spawn(self.pour_the_rest, self)
  end
end

---@return boolean
function Outbox:is_congested()
  return self.backlog > CONGESTED
end

function Outbox:await_room()
  while self:is_congested() do
    self.progress:wait()
  end
end

---Waits until all is sent, for as long as the peer keeps reading.
---@param patience number seconds
---@return boolean flushed
function Outbox:flush(patience)
  while self.backlog > 0 do
    if not self.progress:wait(core.now() + patience) then
      return false
    end
  end
  return true
end

---@param fd core.Readable that does not block
---@return Outbox
return function(fd)
  local self = { fd = fd, pieces = new_queue(), piece = "", written = 0, backlog = 0, total = 0 }
  self.progress, self.broken = loop.latch(), loop.latch()
  return setmetatable(self, Outbox)
end
