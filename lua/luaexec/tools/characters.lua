-- Cuts text between characters, never inside one.
local core = require "luaexec.core"

local characters = {}

---At most the first `size` bytes.
---@param text string
---@param size integer
---@return string
function characters.first(text, size)
  text = text:sub(1, size)
  return text:sub(1, #text - core.unfinished_character(text))
end

---At most the last `size` bytes.
---@param text string
---@param size integer
---@return string
function characters.last(text, size)
  text = size > 0 and text:sub(-size) or ""
  return text:sub(#text:match("^[\x80-\xbf]?[\x80-\xbf]?[\x80-\xbf]?") + 1)
end

---A filter for a stream, which holds an unfinished character back until the rest of it comes.
---@return fun(text: string?): string filter called with nil at the end, for what is left
function characters.whole()
  local held = ""
  return function(text)
    local all = held .. (text or "")
    local ready = text and characters.first(all, #all) or all
    held = all:sub(#ready + 1)
    return ready
  end
end

return characters
