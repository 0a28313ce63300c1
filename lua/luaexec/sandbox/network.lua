-- What `sandbox.network` asks of an engine.
local supervision = require "luaexec.sandbox.supervision"

---@class NetworkSettings
---@field allow? string[]|Allow
---@field internal? string[]
---@field host_ports? integer[]
---@field publish? integer[]|boolean
---@field on_unavailable? "error"|"warn"

local network = {}

-- net.PORT, which a command that makes no connection is spared loading.
network.PROXY_PORT = 61928

---@param settings SandboxSettings
---@return NetworkSettings
function network.table(settings)
  return type(settings.network) == "table" and settings.network --[[@as NetworkSettings]] or {}
end

---@param settings SandboxSettings
---@return boolean
function network.lists_hosts(settings)
  local allow = network.table(settings).allow
  return type(allow) == "function" or allow ~= nil and allow[1] ~= nil
end

---Whether a command can reach another machine without a question.
---@param settings SandboxSettings
---@return boolean
function network.reaches_out(settings)
  return settings.network == true or network.lists_hosts(settings)
end

---Whether it names ports to lead out or in, which only a supervisor can do.
---@param settings SandboxSettings
---@return boolean
function network.lists_ports(settings)
  local given = network.table(settings)
  return (given.host_ports or {})[1] ~= nil
    or type(given.publish) == "table" and given.publish[1] ~= nil
end

---Whether a supervisor can hand each of the command's connections over.
---@param settings SandboxSettings
---@return boolean
function network.can_be_routed(settings)
  return settings.network ~= true
    and supervision.is_possible(settings)
    and supervision.support().can_borrow == true
end

---With no supervisor to hand connections over, the proxy listens on the command's loopback.
---@param settings SandboxSettings
---@return boolean
function network.has_listener(settings)
  return network.lists_hosts(settings) and not network.can_be_routed(settings)
end

---The world that the command shares, if any. On its loopback, every other command could use a
---proxy's listener.
---@param settings SandboxSettings
---@return { workspace: string, policy: string }?
function network.world(settings)
  local can_share = settings.network ~= true and not network.has_listener(settings)
  return settings.loopback == "shared"
      and can_share
      and { workspace = settings.workspace, policy = settings.policy or "" }
    or nil
end

---A command that used the host's own proxy would get every host for the price of one question.
---@param settings SandboxSettings
---@param env table<string, string>
---@return boolean
function network.has_other_proxy(settings, env)
  for _, name in ipairs(type(settings.network) == "table" and { "http", "https", "all" } or {}) do
    if env[name .. "_proxy"] or env[name:upper() .. "_PROXY"] then
      return true
    end
  end
  return false
end

return network
