-- One connection from the sandbox, from its request to its record.
local core = require "luaexec.core"
local dial = require "luaexec.net.dial"
local gate = require "luaexec.net.gate"
local http = require "luaexec.net.http"
local relay = require "luaexec.net.relay"
local stream = require "luaexec.net.stream"
local target = require "luaexec.net.target"

---@class Connection
---@field proxy Proxy
---@field client Stream
---@field program? string
---@field request? HttpRequest
---@field server? Stream
---@field address? Address the server's
---@field refusal? Refusal
---@field on_dialled? fun(is_connected: boolean)
local Connection = {}
Connection.__index = Connection

local LINGER = 1 -- seconds for a client to take its refusal

---@type table<string, Refusal>
local UNREADABLE = {
  late = { status = 408, reason = "the request's headers did not come in time" },
  long = { status = 431, reason = "the request's headers are too long" },
  ended = { status = 400, reason = "the request ended within its headers" },
}
local CUT_SHORT = { status = 502, reason = "the command ended first" }

---@return HttpRequest?
---@return Refusal?
function Connection:read_request()
  local deadline = core.now() + self.proxy.limits.head_seconds
  local head, problem = self.client:read_through("\n\r?\n", http.MAX_HEAD, deadline)
  if not head then
    return nil, UNREADABLE[problem]
  end
  return http.parse_request(head)
end

---Connects to the very addresses that were checked; the name is not resolved again.
---@param wanted Target
---@return Refusal?
function Connection:connect(wanted)
  local proxy = self.proxy
  local addresses, refusal = gate(proxy.allow, proxy.resolver, wanted, function(plea)
    plea.program = self.program
    return proxy.appeal and proxy.appeal(plea) or plea.reason
  end)
  if not addresses or proxy.clients.closed then -- a policy's function can wait where no stop reaches
    return refusal or CUT_SHORT
  end
  local fd, reached = dial(addresses, wanted.port)
  if not fd then
    local reason = target.format(wanted.host, wanted.port)
      .. " is allowed, but is out of reach: "
      .. reached
    return { status = 502, reason = reason, hint = true }
  end
  self.server, self.address = stream(fd, proxy.pump), reached --[[@as Address]]
end

---@param is_connected boolean
function Connection:tell(is_connected)
  local listener = self.on_dialled
  self.on_dialled = nil
  if listener then
    listener(is_connected)
  end
end

---@return Refusal?
function Connection:serve()
  local request, refusal = self.request, nil
  if not request then
    request, refusal = self:read_request()
  end
  self.request = request
  refusal = refusal or self:connect(assert(request).target)
  if not refusal then
    self:tell(true)
    relay(self.client, self.server, self.request, self.proxy)
  end
  return refusal
end

---@param refusal Refusal
function Connection:refuse(refusal)
  self.refusal = refusal
  if refusal.hint then
    self.proxy.journal:hint(refusal.reason)
  end
  if self.request and self.request.is_direct then
    return self.client:reset_on_close()
  end
  self.client:say(http.refusal(refusal))
  self.client:finish()
  self.client:discard(core.now() + LINGER)
end

---@return ConnectionRecord
function Connection:record()
  local server, refusal, wanted = self.server, self.refusal or CUT_SHORT, self.request.target
  return {
    host = wanted.host,
    port = wanted.port,
    outcome = server and "connected" or refusal.status == 403 and "refused" or "failed",
    address = server and self.address.text,
    reason = not server and refusal.reason or nil,
    program = refusal.status == 403 and self.program or nil,
    count = 1,
    sent = server and server.written or 0,
    received = self.client.written,
  }
end

---Also runs when the task is stopped, so a connection that is still open is recorded too.
function Connection:__close()
  self.client:close()
  self:tell(false)
  if self.server then
    self.server:close()
  end
  if self.request then
    self.proxy.journal:add(self:record())
  end
end

---@param proxy Proxy
---@param fd core.Descriptor
---@param refusal Refusal? what to answer without reading the request
---@param aim Aim?
return function(proxy, fd, refusal, aim)
  local self <close> = setmetatable({ proxy = proxy, client = stream(fd, proxy.pump) }, Connection)
  if aim then
    self.on_dialled = aim.on_dialled
    local wanted = assert(target.parse(target.format(aim.host, aim.port)), "not a host and port")
    self.request = { method = "CONNECT", version = "1.1", target = wanted, is_direct = true }
  end
  self.program = aim and aim.program or not aim and table.remove(proxy.programs, 1) or nil
  refusal = refusal or self:serve()
  if refusal then
    self:refuse(refusal)
  end
end
