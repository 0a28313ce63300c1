-- Lines from a peer, each of a bounded size.
local loop = require "luaexec.base.loop"

local MAX_LINE = 64 << 20

-- What is kept of either end of a line that is too long.
local EDGE = 256

---@class Inbox
---@field fd core.Readable
---@field chunk string the latest read
---@field at integer where its unread part starts
---@field total integer bytes read so far
local Inbox = {}
Inbox.__index = Inbox

---As much of the current line as has been read.
---@return string? piece nil at the end of the input
---@return boolean? ends_line
function Inbox:piece()
  if self.at > #self.chunk then
    self.chunk, self.at = loop.read(self.fd) or "", 1
    self.total = self.total + #self.chunk
    if self.chunk == "" then
      return nil
    end
  end
  local from, newline = self.at, self.chunk:find("\n", self.at, true)
  self.at = (newline or #self.chunk) + 1
  return self.chunk:sub(from, newline and newline - 1), newline ~= nil
end

---In pieces, since joining a long one would hold up everything else.
---@class Line
---@field pieces string[]
---@field size integer
---@field problem? string if it is too long, and only its two ends are left

---Waits for the next line. The last one needs no newline.
---@return Line? line nil at the end of the input
function Inbox:line()
  local pieces, size = {}, 0
  repeat
    local piece, ends_line = self:piece()
    pieces[#pieces + 1], size = piece, size + #(piece or "")
    if piece and size > MAX_LINE then
      local head = table.concat(pieces, "", 1, math.min(#pieces, 2)):sub(1, EDGE)
      pieces = { head, (pieces[#pieces - 1] .. piece):sub(-EDGE) }
    end
  until ends_line or not piece
  local problem = size > MAX_LINE and ("a message may be %d MiB at most"):format(MAX_LINE >> 20)
  return pieces[1] and { pieces = pieces, size = size, problem = problem or nil }
end

---@param fd core.Readable
---@return Inbox
return function(fd)
  return setmetatable({ fd = fd, chunk = "", at = 1, total = 0 }, Inbox)
end
