-- `host:port`, as requests and patterns write it.
local address = require "luaexec.net.address"

---@class Target
---@field host string in lower case, without a trailing dot or brackets
---@field port? integer
---@field address? Address if the host is one

local target = {}

---A name that ends in a number is none: resolvers take it for an address.
---@param name string
---@return boolean
local function is_name(name)
  local last
  for label in (name .. "."):gmatch("([^.]*)%.") do
    if #label > 63 or not label:find("^[a-z0-9_][a-z0-9_-]*$") then
      return false
    end
    last = label
  end
  return #name <= 253 and not last:find("^%d+$") and not last:find("^0x%x*$")
end

---@param text string
---@return Target?
local function parse_host(text)
  local bracketed = text:match("^%[([^:]*:.*)%]$")
  local name = text:lower():gsub("%.$", "")
  local literal = address.parse(bracketed or name)
  if literal then
    return { host = literal.text, address = literal }
  end
  return is_name(name) and { host = name } or nil
end

---@param text string a host with an optional port; an IPv6 address is in brackets
---@return Target?
function target.parse(text)
  local host, rest = text:match("^(%b[])(.*)$")
  if not host then
    host, rest = text:match("^([^:]*)(.*)$")
  end
  local parsed, port = parse_host(host), tonumber(rest:match("^:(%d%d?%d?%d?%d?)$") or "", 10)
  if parsed and (rest == "" or port and port >= 1 and port <= 65535) then
    parsed.port = port
    return parsed
  end
end

---@param host string
---@param port integer?
---@return string
function target.format(host, port)
  return (host:find(":", 1, true) and "[" .. host .. "]" or host) .. (port and ":" .. port or "")
end

return target
