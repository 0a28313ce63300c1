-- The hosts and URLs in an agent's policy.
local address = require "luaexec.net.address"
local pattern = require "luaexec.net.pattern"
local url = require "luaexec.logins.url"

local servers = {}

---@param written string[]
---@param scheme string? only the URLs that have it
---@return string[] patterns
function servers.patterns(written, scheme)
  local found = {}
  for _, each in ipairs(written) do
    local parsed = url.parse(each)
    if parsed and parsed.scheme == (scheme or parsed.scheme) then
      local is_local = parsed.host == "localhost" or address.is_loopback(parsed.host)
      found[#found + 1] = url.place(parsed)
      for _, name in ipairs(is_local and { "localhost", "127.0.0.1", "[::1]" } or {}) do
        found[#found + 1] = name .. ":" .. url.port(parsed)
      end
    elseif not parsed and not scheme then
      found[#found + 1] = each
    end
  end
  return found
end

---@param written string[]
---@param scheme string?
---@return fun(host: string, port: integer): boolean
function servers.matcher(written, scheme)
  return pattern.any(servers.patterns(written, scheme))
end

return servers
