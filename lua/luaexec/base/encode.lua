-- JSON of any length, during which the other tasks go on.
local core = require "luaexec.core"
local loop = require "luaexec.base.loop"

---@param value any
---@return string[] pieces
return function(value)
  local pieces = {}
  local last = core.json.encode_in_pieces(value, function(piece)
    pieces[#pieces + 1] = piece
    loop.share()
  end)
  pieces[#pieces + 1] = last
  return pieces
end
