local address = require "luaexec.net.address"

---A client of the web speaks first and waits, so it loses nothing by going on before the dial.
---@param aim Aim|Plea
---@return boolean
return function(aim)
  return (aim.port == 80 or aim.port == 443) and not address.is_loopback(aim.host)
end
