-- Hosts that a request may connect to beyond its policy's, because its user has said so.
local address = require "luaexec.net.address"
local pattern = require "luaexec.net.pattern"
local tables = require "luaexec.base.tables"
local target = require "luaexec.net.target"

local host_grants = {}

---@class HostGrant
---@field access "connect"
---@field host string which may start with `*.`
---@field port integer
---@field subject string "connect:HOST:PORT"
---@field needs_approval? boolean

-- The spellings of the host's loopback. Programs try them in turn, so a grant of one is for all.
local LOOPBACK = { "localhost", "127.0.0.1", "::1" }

---@param host string
---@param port integer
---@return HostGrant
function host_grants.of(host, port)
  local subject = "connect:" .. target.format(host, port)
  return { access = "connect", host = host, port = port, subject = subject }
end

---@param written string
---@return HostGrant?
function host_grants.parse(written)
  local entry = pattern.parse(written:match("^connect:(.*)") or "")
  return entry
    and entry.port
    and host_grants.of((entry.below and "*." or "") .. entry.host, entry.port)
end

---@param host string
---@return string[]
function host_grants.spellings(host)
  return address.is_loopback(host) and tables.append({ host }, LOOPBACK) or { host }
end

---@param setting GrantSettings|false
---@param grant HostGrant
---@return string? why the policy does not let it be asked for
function host_grants.limit(setting, grant)
  if not setting then
    return "the policy has grants = false"
  end
  local is_listed = setting.connect and pattern.any(setting.connect)
  for _, host in ipairs(host_grants.spellings(grant.host)) do
    if not is_listed or is_listed(host, grant.port) then
      return nil
    end
  end
  return "it is outside the policy's grants.connect"
end

---@param allow string[]|Allow|nil
---@param entry string
---@return string[]|Allow
local function with_entry(allow, entry)
  if type(allow) ~= "function" then
    return tables.append(tables.copy(allow or {}), { entry })
  end
  local is_granted = pattern.any({ entry })
  return function(host, port)
    return is_granted(host, port) or allow(host, port)
  end
end

---@param sandbox SandboxSettings a copy of the policy's, which shares its tables
---@param grant HostGrant
function host_grants.widen(sandbox, grant)
  if sandbox.network == true then
    return
  end
  local network = tables.copy(sandbox.network --[[@as table]] or {})
  if address.is_loopback(grant.host) then
    network.host_ports = tables.append(tables.copy(network.host_ports or {}), { grant.port })
  else
    network.allow = with_entry(network.allow, target.format(grant.host, grant.port))
  end
  sandbox.network = network
end

return host_grants
