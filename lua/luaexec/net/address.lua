-- IP addresses: every spelling leads to one form, and that form to a class.
local socket = require "luaexec.socket"

---@class Address
---@field bytes string 4 or 16
---@field text string the one spelling that patterns and policies see

---@alias AddressClass "public"|"loopback"|"private"|"link-local"|"multicast"|"reserved"

local address = {}

local MAPPED = ("\0"):rep(10) .. "\xff\xff"

---An IPv4 address that is mapped into IPv6 is that IPv4 address.
---@param text string without brackets
---@return Address?
function address.parse(text)
  local bytes = #text <= 255 and text:find("^[%xxX.:]+$") and socket.parse_address(text)
  if not bytes then
    return nil
  end
  bytes = bytes:sub(1, 12) == MAPPED and bytes:sub(13) or bytes
  return { bytes = bytes, text = socket.format_address(bytes) }
end

---The first that holds an address counts. A number is where an IPv4 address starts inside it.
---@type { [1]: string, [2]: integer, [3]: AddressClass|integer, bytes: string? }[]
local RANGES = {
  { "0.0.0.0", 8, "loopback" }, -- connecting to 0.0.0.0 reaches this machine
  { "10.0.0.0", 8, "private" },
  { "100.64.0.0", 10, "private" }, -- carriers, and many VPNs
  { "127.0.0.0", 8, "loopback" },
  { "168.63.129.16", 32, "private" }, -- Azure's services for its own machines
  { "169.254.0.0", 16, "link-local" },
  { "172.16.0.0", 12, "private" },
  { "192.0.0.0", 24, "reserved" },
  { "192.0.2.0", 24, "reserved" },
  { "192.88.99.0", 24, "reserved" },
  { "192.168.0.0", 16, "private" },
  { "198.18.0.0", 15, "reserved" },
  { "198.51.100.0", 24, "reserved" },
  { "203.0.113.0", 24, "reserved" },
  { "224.0.0.0", 4, "multicast" },
  { "240.0.0.0", 4, "reserved" },
  { "0.0.0.0", 0, "public" },

  { "::", 127, "loopback" },
  { "64:ff9b::", 96, 13 }, -- NAT64
  { "64:ff9b:1::", 48, "private" }, -- a site's own NAT64
  { "2001::", 23, "reserved" }, -- Teredo is among these
  { "2001:db8::", 32, "reserved" },
  { "2002::", 16, 3 }, -- 6to4
  { "3fff::", 20, "reserved" },
  { "2000::", 3, "public" },
  { "fc00::", 7, "private" },
  { "fe80::", 10, "link-local" },
  { "fec0::", 10, "private" },
  { "ff00::", 8, "multicast" },
}

---@param bytes string
---@param prefix string
---@param bits integer
---@return boolean
function address.within(bytes, prefix, bits)
  local whole, spare = bits // 8, 8 - bits % 8
  return #bytes == #prefix
    and bits <= 8 * #bytes
    and bytes:sub(1, whole) == prefix:sub(1, whole)
    and (spare == 8 or bytes:byte(whole + 1) >> spare == prefix:byte(whole + 1) >> spare)
end

---@param bytes string
---@return AddressClass
function address.class(bytes)
  for _, range in ipairs(RANGES) do
    range.bytes = range.bytes or assert(address.parse(range[1])).bytes
    if address.within(bytes, range.bytes, range[2]) then
      local class = range[3]
      if type(class) == "string" then
        return class
      end
      return address.class(bytes:sub(class, class + 3))
    end
  end
  return "reserved"
end

---@param host string a name or an address, as a Target has it
---@return boolean whether it is written as this machine's loopback
function address.is_loopback(host)
  return host == "localhost" or host == "::1" or host:find("^127%.%d+%.%d+%.%d+$") ~= nil
end

return address
