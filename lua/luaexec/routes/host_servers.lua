-- The TCP servers on the host's loopback, by the tables in /proc, which list those first.

local LISTEN = "0A"

local ANY_V6, LOOPBACK_V6 = ("0"):rep(32), ("0"):rep(24) .. "01000000"

---@param path string
---@param port integer
---@param found { v4: boolean?, v6: boolean? }
local function add_table(path, port, found)
  local file <close> = io.open(path)
  for line in file and file:lines() or function() end do
    local address, listed, state = line:match("^%s*%d+: (%x+):(%x+) %x+:%x+ (%x+)")
    if state and state ~= LISTEN then
      return
    elseif state and tonumber(listed, 16) == port then
      local short = address:match("^0*FFFF0000(%x+)$") or #address == 8 and address or ""
      found.v4 = found.v4 or address == ANY_V6 or short == "00000000" or short:find("7F$") ~= nil
      found.v6 = found.v6 or address == ANY_V6 or address == LOOPBACK_V6
    end
  end
end

---@param port integer
---@return { v4: boolean?, v6: boolean? } whether a server takes that version's connections
return function(port)
  local found = {}
  add_table("/proc/net/tcp", port, found)
  add_table("/proc/net/tcp6", port, found)
  return found
end
