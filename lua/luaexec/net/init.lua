-- The only way out of a sandbox with an allow-list: an HTTP and CONNECT proxy. It is judged here,
-- on the event loop, and its bytes go through the relay.
local core = require "luaexec.core"
local journal = require "luaexec.net.journal"
local lazy = require "luaexec.base.lazy"
local loop = require "luaexec.base.loop"
local new_relay = require "luaexec.net.relay"
local pattern = require "luaexec.net.pattern"
local resolver = require "luaexec.net.resolver"
local socket = require "luaexec.socket"
local tables = require "luaexec.base.tables"
local task_group = require "luaexec.base.task_group"

local gate = lazy "luaexec.net.gate"
local serve_connection = lazy "luaexec.net.connection"

---@class ProxyLimits
---@field connections integer at once
---@field queue_seconds number for one more to wait until another has ended
---@field head_seconds number for a request's head to arrive
---@field half_closed_seconds number of silence, once one side has finished

---Where a command believes that it is connected.
---@class Aim
---@field host string a name, or an address without brackets
---@field port integer
---@field program? string
---@field on_dialled? fun(is_connected: boolean) called once; the command's `connect` waits for it

---@class ProxyOptions
---@field appeal? Appeal
---@field credentials? Credential[]
---@field untrusted? string[] the trees that commands can write
---@field relay? Relay the one whose authority the command trusts, if it has credentials
---@field look_up? LookUp for tests, as are the next two
---@field limits? table
---@field getenv? Variables

---@class Proxy
---@field hints string[]
---@field connections ConnectionRecord[] complete once the proxy is closed
---@field uses CredentialUse[]
---@field allow Allow
---@field appeal? Appeal
---@field limits ProxyLimits
---@field resolver Resolver
---@field programs string[] those that are about to connect
---@field journal NetJournal
---@field relay Relay
---@field credentials Credential[]|{ update: function? } which that brings up to date
---@field getenv Variables luaexec's own, which may name a proxy
---@field clients TaskGroup
---@field unclaimed table<Connection, number> answers whose client has finished or left, and since when
---@field renewing table<Connection, true> those on which a refresh token has gone out
---@field queue { fd: core.Descriptor, aim: Aim?, owner: Author?, deadline: number }[] clients that wait for room
---@field staff TaskGroup the tasks that accept and that serve the queue, and those that turn clients away
local Proxy = {}
Proxy.__index = Proxy

local proxy = {}

-- Above the ports that the kernel hands out, and none that a known server wants.
proxy.PORT = 61928

---@type ProxyLimits
local LIMITS =
  { connections = 128, queue_seconds = 30, head_seconds = 10, half_closed_seconds = 60 }
local MAX_STAFF, MOST_QUEUED = 32, 256
local LOOK_UP_PATIENCE = 2 -- seconds, for a name that may be known only beyond a jump host
local RENEWAL_PATIENCE = 20 -- seconds
local PAUSE = 0.01 -- seconds, while no client can be taken

---@param fd core.Descriptor
---@param refusal Refusal?
---@param aim Aim?
---@param owner Author?
function Proxy:attach(fd, refusal, aim, owner)
  local served, problem = pcall(serve_connection, self, fd, refusal, aim, owner)
  if not served then
    self.journal:hint("the proxy dropped a connection: " .. tostring(problem))
  end
end

---Or a client that keeps giving up on one stalled server would shut out all the others.
---@return boolean dropped
function Proxy:drop_oldest_unclaimed()
  local oldest
  for each, since in pairs(self.unclaimed) do
    oldest = (not oldest or since < self.unclaimed[oldest]) and each or oldest
  end
  if oldest then
    self.unclaimed[oldest] = nil
    oldest:drop()
  end
  return oldest ~= nil
end

---For a connection that is made outside on the command's behalf.
---@param wanted Target
---@param program string
---@return string? why it must not be made
function Proxy:objection_to(wanted, program)
  local _, refusal = gate(self.allow, self.resolver, wanted, function(plea)
    plea.program = program
    return not self.appeal and plea.reason or self.appeal(plea)
  end, LOOK_UP_PATIENCE)
  return refusal and not refusal.is_unresolved and refusal.reason or nil
end

---A program is about to connect. Of two that do so at once, either may be taken for the other.
---@param program string
function Proxy:expect(program)
  self.programs[#self.programs + 1] = #self.programs < self.limits.connections and program or nil
end

---@return boolean
function Proxy:make_room()
  return self.clients.size < self.limits.connections or self:drop_oldest_unclaimed()
end

---@param fd core.Descriptor
---@param aim Aim?
function Proxy:turn_away(fd, aim)
  local reason = "the sandbox's proxy takes only %d connections at once"
  local refusal = { status = 503, reason = reason:format(self.limits.connections), hint = true }
  self.journal:add({ outcome = "failed", count = 1, sent = 0, received = 0 })
  self.staff:spawn(self.attach, self, fd, refusal, aim)
end

function Proxy:serve_queue()
  while self.queue[1] do
    local first = self.queue[1]
    if self:make_room() then
      self.clients:spawn(
        self.attach,
        self,
        table.remove(self.queue, 1).fd,
        nil,
        first.aim,
        first.owner
      )
    elseif core.now() > first.deadline then
      self:turn_away(table.remove(self.queue, 1).fd, first.aim)
    else
      loop.sleep(PAUSE)
    end
  end
end

---The command's `connect` returns meanwhile: its thread may be the one that has to end another.
---@param fd core.Descriptor
---@param aim Aim?
---@param owner Author?
function Proxy:enqueue(fd, aim, owner)
  table.insert(
    self.queue,
    { fd = fd, aim = aim, owner = owner, deadline = core.now() + self.limits.queue_seconds }
  )
  if aim and aim.on_dialled then
    aim.on_dialled(true)
    aim.on_dialled = nil
  end
  if not self.queue[2] then
    self.staff:spawn(self.serve_queue, self)
  end
end

---Takes over a connection from the command. A refusal of one with an aim resets it.
---@param fd core.Descriptor that does not block
---@param aim Aim? without one, the command speaks to an HTTP proxy
---@param owner Author? which of a wrapped agent's commands it is from
function Proxy:admit(fd, aim, owner)
  if not self.queue[1] and self:make_room() then
    self.clients:spawn(self.attach, self, fd, nil, aim, owner)
  elseif #self.queue < MOST_QUEUED then
    self:enqueue(fd, aim, owner)
  else
    self:turn_away(fd, aim)
  end
end

---A client that cannot be taken yet waits in the kernel's queue, where it costs no descriptor.
---@param listener core.Descriptor
function Proxy:accept_all(listener)
  while loop.wait({ fd = listener }) do
    local fd = self.staff.size < MAX_STAFF and #self.queue < MOST_QUEUED and socket.accept(listener)
    if fd then
      self:admit(fd)
    else
      loop.sleep(PAUSE)
    end
  end
end

---A server that has been asked for new tokens withdraws the old ones, so its answer must not be lost.
function Proxy:await_renewals()
  local deadline = core.now() + RENEWAL_PATIENCE
  while next(self.renewing) and core.now() < deadline do
    loop.sleep(PAUSE)
  end
end

---Ends every connection, and waits only for a login's new tokens. The listener stays the caller's.
function Proxy:close()
  self.staff:close()
  self:await_renewals()
  for _, waiting in ipairs(self.queue) do
    waiting.fd:close()
  end
  if self.clients.size > 0 then
    self.relay:wind_up()
  end
  self.clients:close()
  self.resolver:close()
  self.relay:close()
end

---@return table<string, string>
function proxy.variables()
  local url, variables = "http://127.0.0.1:" .. proxy.PORT, {}
  local direct = "localhost,127.0.0.1,::1"
  for name, value in pairs({ http = url, https = url, all = url, no = direct }) do
    variables[name .. "_proxy"], variables[name:upper() .. "_PROXY"] = value, value
  end
  return variables
end

---@param listener core.Descriptor? that does not block; without one, clients come by admit()
---@param allow string[]|Allow
---@param options ProxyOptions?
---@return Proxy
function proxy.serve(listener, allow, options)
  options = options or {}
  local log, getenv = journal(), options.getenv or os.getenv
  local relay = options.relay or new_relay(getenv, options.untrusted or {})
  local self = setmetatable({
    hints = log.hints,
    connections = log.connections,
    uses = log.uses,
    allow = type(allow) == "table" and pattern.any(allow) or allow,
    appeal = options.appeal,
    limits = tables.overlay(LIMITS, options.limits),
    resolver = resolver(options.look_up or function(name)
      return relay:look_up(name)
    end),
    journal = log,
    relay = relay,
    credentials = options.credentials or {},
    getenv = getenv,
    clients = task_group(),
    unclaimed = {},
    renewing = {},
    programs = {},
    queue = {},
    staff = task_group(),
  }, Proxy)
  if listener then
    self.staff:spawn(self.accept_all, self, listener)
  end
  return self
end

return proxy
