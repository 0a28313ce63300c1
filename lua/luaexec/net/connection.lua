-- One connection from the sandbox, from its request to its record. It is judged and dialled here,
-- and the relay reads and carries its bytes.
local address = require "luaexec.net.address"
local core = require "luaexec.core"
local dial = require "luaexec.net.dial"
local format_refusal = require "luaexec.net.refusal"
local gate = require "luaexec.net.gate"
local loop = require "luaexec.base.loop"
local new_lender = require "luaexec.net.lender"
local served = require "luaexec.net.served"
local socket = require "luaexec.socket"
local target = require "luaexec.net.target"
local text = require "luaexec.base.text"
local upstreams = require "luaexec.net.upstream"

---@class Connection
---@field proxy Proxy
---@field client core.Descriptor until the relay has it alone
---@field is_aimed boolean the client has sent no request, and expects no answer
---@field program? string
---@field owner? Author
---@field wanted? Target
---@field scheme "http"|"https" which of the host's proxies it is for
---@field channel? Channel to the relay
---@field upstream? Upstream
---@field address? Address the server's, or the upstream's
---@field is_open? boolean
---@field sent integer
---@field received integer
---@field refusal? Refusal
---@field on_dialled? fun(is_connected: boolean)
local Connection = {}
Connection.__index = Connection

local LINGER = 1 -- seconds for a client to take its refusal
local PATIENCE = 2 -- seconds for a look-up, where a proxy further on can do without it
local MAX_REASON = 400

-- A command looks this name up by itself, so only the address is seen when it dials.
local ALIASES = { ["127.0.0.1"] = "localhost", ["::1"] = "localhost" }

local NOT_LENT = "no credential was sent to %s, since a command's server has that port"
local IMPOSTOR = "the host's proxy is not used, since a command's server has its port, %d"

local CUT_SHORT = { status = 502, reason = "the command ended first" }

---@param reason string
---@return Refusal
local function failure(reason)
  return { status = 502, reason = reason, hint = true }
end

---@param said string by the relay, and so perhaps by a server
---@return string
local function tamed(said)
  return text.printable(said:sub(1, MAX_REASON))
end

---@param report RelayReport
function Connection:count(report)
  self.sent, self.received = report.sent or self.sent, report.received or self.received
end

---@return RelayReport?
---@return Refusal?
function Connection:hear()
  local report = self.channel:receive()
  if not report then
    return nil, failure(self.proxy.relay:explain_silence())
  end
  self:count(report)
  local refusal = report.refusal
    or report.problem and failure("luaexec's relay failed: " .. report.problem)
  if refusal then
    return nil, { status = refusal.status, reason = tamed(refusal.reason), hint = refusal.hint }
  end
  return report
end

---@return Refusal?
function Connection:call_relay()
  local head_seconds = not self.is_aimed and self.proxy.limits.head_seconds or nil
  local channel, problem =
    self.proxy.relay:call({ verb = "carry", head_seconds = head_seconds }, self.client)
  self.channel = channel
  return problem and failure(problem)
end

---@return Refusal?
function Connection:read_request()
  local refusal, report = self:call_relay(), nil
  if not refusal then
    report, refusal = self:hear()
  end
  if report then
    self.wanted = assert(target.parse(report.target))
    self.scheme = report.is_tunnel and "https" or "http"
  end
  return refusal
end

---The loopback is this machine's. And a program that has dialled by itself uses a proxy for the
---web's ports at most, so others go through one only if they have to.
---@param addresses Address[]?
---@return boolean
function Connection:goes_direct(addresses)
  local is_web = not self.is_aimed or self.wanted.port == 80 or self.wanted.port == 443
  return addresses ~= nil and (not is_web or address.class(addresses[1].bytes) == "loopback")
end

---The addresses that were checked, which are not looked up again, or else the upstream's.
---@return Address[]?
---@return Refusal?
function Connection:route()
  local proxy, wanted = self.proxy, assert(self.wanted)
  local upstream, problem = upstreams.find(proxy.getenv, self.scheme, wanted)
  local function allow(host, port)
    return proxy.allow(host, port, self.owner)
  end
  local addresses, refusal = gate(allow, proxy.resolver, wanted, function(plea)
    plea.program, plea.socket = self.program, self.client
    return not proxy.appeal and plea.reason or proxy.appeal(plea)
  end, upstream and PATIENCE)
  if refusal and not refusal.is_unresolved or self:goes_direct(addresses) then
    return addresses, refusal
  elseif not upstream then
    return not problem and addresses or nil, problem and failure(problem) or refusal
  end
  self.upstream, addresses = upstream, { upstream.address }
  if not upstream.address then
    addresses, problem = proxy.resolver:resolve(upstream.host)
  end
  local reason = "the host's proxy %s does not resolve: %s"
  return addresses, not addresses and failure(reason:format(upstream.host, problem)) or nil
end

---@return core.Descriptor?
---@return Refusal?
function Connection:connect()
  local addresses, refusal = self:route()
  if not addresses or self.proxy.clients.closed then -- a policy's function can wait where no stop reaches
    return nil, refusal or CUT_SHORT
  end
  local hop = self.upstream or assert(self.wanted)
  local fd, reached = dial(addresses, hop.port)
  if not fd then
    local reason = self.upstream and "the host's proxy %s is out of reach: %s"
      or "%s is allowed, but is out of reach: %s"
    return nil, failure(reason:format(target.format(hop.host, hop.port), reached))
  end
  self.address = reached --[[@as Address]]
  return fd
end

---@param alias string?
---@return Lender
function Connection:new_lender(alias)
  local own = {}
  for _, each in ipairs(self.proxy.credentials) do
    own[#own + 1] = (not each.owner or not self.owner or each.owner == self.owner) and each or nil
  end
  return new_lender(own, assert(self.wanted), alias, self.proxy.journal)
end

---@param lender Lender
---@return RelayTerms
function Connection:terms(lender)
  local upstream = self.upstream
  return {
    host = self.wanted.host,
    port = self.wanted.port,
    alias = lender.alias,
    loans = core.json.list(lender:loans()),
    loans_change = lender.credentials[1] and self.proxy.credentials.update ~= nil,
    patience = self.proxy.limits.half_closed_seconds,
    upstream = upstream and {
      host = upstream.host,
      is_tls = upstream.is_tls,
      login = upstream.login,
      is_tunnel = self.scheme == "https",
    },
  }
end

---A command can listen where a server of the host's is missing, and wait for what was meant for it.
---@param lender Lender which then lends nothing
---@return Refusal?
function Connection:shun_commands(lender)
  local upstream, wanted = self.upstream, assert(self.wanted)
  local has_secret = upstream or lender.credentials[1]
  local is_local = has_secret and address.class(self.address.bytes) == "loopback"
  if not is_local or not served.has((upstream or wanted).port) then
    return nil
  elseif upstream then
    return failure(IMPOSTOR:format(upstream.port))
  end
  lender.credentials = {}
  self.proxy.journal:hint(NOT_LENT:format(target.format(wanted.host, wanted.port)))
end

---Hands both ends to the relay.
---@param lender Lender
---@return Refusal?
function Connection:open(lender)
  local server <close>, refusal = self:connect()
  refusal = refusal or self:shun_commands(lender)
  refusal = refusal or not self.channel and self:call_relay() or nil
  if refusal then
    return refusal
  end
  self.channel:send(self:terms(lender), server)
  return select(2, self:hear())
end

---Answers the relay until the connection is over.
---@param lender Lender
function Connection:attend(lender)
  local proxy = self.proxy
  repeat
    local report, refusal = self:hear()
    local hint = refusal and refusal.reason or assert(report).hint
    if hint then
      proxy.journal:hint(tamed(hint))
    elseif report and report.wants_loans then
      proxy.credentials.update()
      lender = self:new_lender(lender.alias)
      self.channel:send({ loans = core.json.list(lender:loans()) })
    elseif report and report.renewal then
      local answer = lender:renew(report.renewal, self.address, not self.upstream)
      proxy.renewing[self] = answer.may_go or nil
      self.channel:send(answer)
    elseif report and report.question then
      self.channel:send(lender:judge(report.question, self.address, not self.upstream))
    elseif report and report.is_abandoned then
      proxy.unclaimed[self] = core.now()
    end
  until not report or report.is_over
  proxy.unclaimed[self] = nil
end

---Has the relay end it.
function Connection:drop()
  socket.finish(self.channel.fd)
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
  local refusal = not self.is_aimed and self:read_request() or nil
  if refusal then
    return refusal
  end
  local wanted = assert(self.wanted)
  local alias = self.is_aimed and ALIASES[wanted.host] or nil
  local lender = self:new_lender(alias)
  refusal = self:open(lender)
  if not refusal then
    self.is_open = true
    self.client:close()
    self:tell(true)
    self:attend(lender)
  end
  return refusal
end

---Closing with input unread would cost the client its answer, so that is read and dropped.
---@param refusal Refusal
function Connection:refuse(refusal)
  self.refusal = refusal
  if refusal.hint then
    self.proxy.journal:hint(refusal.reason)
  end
  if self.is_aimed then
    return socket.reset_on_close(self.client)
  end
  loop.write(self.client, format_refusal(refusal))
  socket.finish(self.client)
  local deadline = core.now() + LINGER
  while core.now() < deadline and loop.wait({ fd = self.client, deadline = deadline }) do
    local dropped = core.read(self.client)
    if dropped == nil or dropped == "" then
      return
    end
  end
end

---@return ConnectionRecord
function Connection:record()
  local is_open, refusal, upstream = self.is_open, self.refusal or CUT_SHORT, self.upstream
  return {
    host = self.wanted.host,
    port = self.wanted.port,
    outcome = is_open and "connected" or refusal.status == 403 and "refused" or "failed",
    address = is_open and self.address.text or nil,
    via = upstream and target.format(upstream.host, upstream.port),
    reason = not is_open and refusal.reason or nil,
    program = refusal.status == 403 and self.program or nil,
    count = 1,
    sent = self.sent,
    received = self.received,
  }
end

---Also runs when the task is stopped, so a connection that is still open is recorded too.
function Connection:__close()
  self.proxy.renewing[self] = nil
  self.client:close()
  self:tell(false)
  local channel <close> = self.channel
  if channel then
    channel.is_last_call = true
    for report in channel.receive, channel do
      self:count(report)
    end
  end
  if self.wanted then
    self.proxy.journal:add(self:record())
  end
end

---@param proxy Proxy
---@param fd core.Descriptor
---@param refusal Refusal? what to answer without reading the request
---@param aim Aim?
---@param owner Author?
return function(proxy, fd, refusal, aim, owner)
  local self <close> =
    setmetatable({ proxy = proxy, client = fd, sent = 0, received = 0 }, Connection)
  self.is_aimed, self.owner = aim ~= nil, owner
  if aim then
    self.on_dialled = aim.on_dialled
    self.wanted = assert(target.parse(target.format(aim.host, aim.port)), "not a host and port")
    self.scheme = aim.port == 80 and "http" or "https"
  end
  self.program = aim and aim.program or not aim and table.remove(proxy.programs, 1) or nil
  refusal = refusal or self:serve()
  if refusal then
    self:refuse(refusal)
  end
end
