-- Whether the host has a TCP server at a port, by the tables in /proc, which list those first.

local LISTEN = "0A"

---@param path string
---@param port integer
---@return boolean
local function is_in_table(path, port)
  local file <close> = io.open(path)
  if not file then
    return false
  end
  for line in file:lines() do
    local listed, state = line:match("^%s*%d+: %x+:(%x+) %x+:%x+ (%x+)")
    if state and (state ~= LISTEN or tonumber(listed, 16) == port) then
      return state == LISTEN
    end
  end
  return false
end

---@param port integer
---@return boolean
return function(port)
  return is_in_table("/proc/net/tcp", port) or is_in_table("/proc/net/tcp6", port)
end
