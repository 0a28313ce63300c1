-- Passes on what a WebSocket's server sends, with secrets swapped even across its frames.

local FINAL, RESERVED, IS_CONTROL, OPCODE = 0x80, 0x70, 0x08, 0x0f
local MASKED, LENGTH = 0x80, 0x7f
local LONG_LENGTHS = { [126] = ">I2", [127] = ">i8" }
local LARGEST_PIECE = 1 << 20 -- a larger frame goes on as several

---@param from Stream
---@return integer? flags
---@return integer size
local function read_head(from)
  local flags, second = (from:read(2) or ""):byte(1, 2)
  if not flags or flags & RESERVED ~= 0 or second & MASKED ~= 0 then
    return nil, 0 -- packed or masked bytes could hide a secret
  end
  local format = LONG_LENGTHS[second & LENGTH]
  local bytes = format and from:read(format:packsize())
  local size = bytes and format:unpack(bytes) or not format and second & LENGTH or -1
  return size >= 0 and flags or nil, size
end

---@param flags integer
---@param payload string
---@return string
local function frame(flags, payload)
  if #payload < 126 then
    return (">Bs1"):pack(flags, payload)
  end
  local is_short = #payload <= 0xffff
  return (is_short and ">BBs2" or ">BBs8"):pack(flags, is_short and 126 or 127, payload)
end

---@param from Stream
---@param to Stream
---@param swaps Swaps
---@return boolean complete
return function(from, to, swaps)
  local held = "" -- of the message that is under way
  while from:await() do
    local flags, left = read_head(from)
    repeat
      local piece = flags and from:read(math.min(left, LARGEST_PIECE))
      if not flags or not piece then
        return false
      end
      left = left - #piece
      local own_flags = left > 0 and flags & ~FINAL or flags
      local is_data = flags & IS_CONTROL == 0
      piece = swaps:apply(is_data and held .. piece or piece)
      if is_data then
        local ready = #piece - (own_flags & FINAL == 0 and swaps:unfinished(piece) or 0)
        piece, held = piece:sub(1, ready), piece:sub(ready + 1)
      end
      if not to:write(frame(own_flags, piece)) then
        return false
      end
      flags = flags & ~OPCODE
    until left == 0
  end
  return from.ending == "ended"
end
