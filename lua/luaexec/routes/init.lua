-- Where one command's connections lead: to the proxy, to a question, or nowhere.
local address = require "luaexec.net.address"
local core = require "luaexec.core"
local disk = require "luaexec.base.disk"
local host_servers = require "luaexec.routes.host_servers"
local inlet = require "luaexec.inlet"
local is_web = require "luaexec.routes.is_web"
local lazy = require "luaexec.base.lazy"
local loop = require "luaexec.base.loop"
local names_of = require "luaexec.routes.names"
local new_questions = require "luaexec.routes.questions"
local on_close = require "luaexec.base.on_close"
local pattern = require "luaexec.net.pattern"
local tables = require "luaexec.base.tables"
local target = require "luaexec.net.target"
local task_group = require "luaexec.base.task_group"

local publish = lazy "luaexec.routes.publish"
local served = lazy "luaexec.net.served"
local take_wire = lazy "luaexec.routes.wire"
local upstream = lazy "luaexec.net.upstream"

-- Verdicts, as src/supervisor/host.h has them. A connection that goes on stays in the sandbox.
local GO_ON, LAY_WIRE, HAND_OVER = 0, 3, 4

local DNS_PORT = 53
local MOST_HELD, MOST_CLAIMS = 256, 128

-- In seconds.
local WEB_PATIENCE = 1 -- for a dial, after which a web client that does not block goes on
local SERVERS_LIFE = 0.5 -- of what is known of the host's, for a command that keeps trying a port

---A `connect` that the supervisor holds.
---@class HeldConnection: Aim
---@field id integer
---@field is_blocking boolean
---@field owner? Author whose it is, under `wrap`
---@field socket? core.Descriptor the other end of the command's
---@field outcome? integer what the call returns if all goes well; nil once it has returned

---@class Routes
---@field box Sandbox
---@field settings NetworkSettings
---@field listed Allow
---@field tasks TaskGroup
---@field held integer
---@field wire? Wire
---@field publisher? Publisher
---@field claims table<integer|string, table> on the ports of the host's where the command listens
---@field claimed integer how many
---@field servers table<integer, { v4: boolean?, v6: boolean?, expires: number }> the host's, by port
---@field questions ConnectQuestions
---@field reached table<string, true> the targets that have been dialled with success
local Routes = {}
Routes.__index = Routes

---@param aim Aim|Plea
---@return string
local function name_of(aim)
  return target.format(aim.host, aim.port)
end

---What the policy and the request's grants say.
---@param host string
---@param port integer
---@param owner Author?
---@return any
function Routes:allows(host, port, owner)
  return address.is_loopback(host) and tables.contains(self.settings.host_ports or {}, port)
    or self.listed(host, port, owner)
end

---@param aim Aim
---@param is_datagram boolean?
function Routes:note_refusal(aim, is_datagram)
  local refusal = { kind = "connect", target = name_of(aim), program = aim.program, aim = aim }
  refusal.cause, refusal.op = "outside", is_datagram and "send" or nil
  assert(self.box.supervisor):note(refusal)
end

---Lets the call return, unless it has.
---@param held HeldConnection
---@param is_connected boolean
function Routes:release(held, is_connected)
  if held.outcome then
    assert(self.wire):answer(held.id, is_connected and held.outcome or -inlet.ECONNREFUSED)
    held.outcome = nil
  end
end

---Holding a call that was not meant to block stops all else that its thread does.
---@param held HeldConnection
---@param seconds number
function Routes:release_after(held, seconds)
  if not held.is_blocking and is_web(held) then
    self.tasks:spawn(function()
      loop.sleep(seconds)
      self:release(held, true)
    end)
  end
end

---Only the proxy calls a policy's function, and appeals when that refuses.
---@param aim Aim
---@return boolean
function Routes:may_be_allowed(aim)
  return type(self.settings.allow) == "function" or self:allows(aim.host, aim.port)
end

---@param held HeldConnection
function Routes:lead_out(held)
  local name, socket = name_of(held), assert(held.socket)
  local needs_answer = not self:may_be_allowed(held)
  self:release_after(held, (needs_answer or self.reached[name]) and 0 or WEB_PATIENCE)
  if needs_answer and not self.questions:is_granted(held) then
    self:note_refusal(held)
    inlet.reset(socket)
    return self:release(held, false)
  end
  local dialled = loop.latch()
  function held.on_dialled(is_connected)
    self.reached[name] = is_connected or nil
    self:release(held, is_connected)
    dialled:set()
  end
  self:admit(held, held)
  dialled:wait()
end

---@param held HeldConnection
---@param aim Aim?
function Routes:admit(held, aim)
  local proxy, socket = self.box.proxy or self.box:open_proxy(), assert(held.socket)
  held.socket = nil
  if not aim then
    proxy:expect(held.program)
  end
  proxy:admit(socket, aim, held.owner)
end

---@param held HeldConnection
function Routes:lead_to_proxy(held)
  self:admit(held)
  self:release(held, true)
end

---@param held HeldConnection
function Routes:lead_to_names(held)
  self:release(held, true)
  names_of(self.box.loopback):answer_stream(assert(held.socket))
end

---Whatever goes wrong, the call returns and the socket is closed.
---@param held HeldConnection
---@param lead fun(self: Routes, held: HeldConnection)
function Routes:take_over(held, lead)
  self.held = self.held + 1
  local outcome, socket = assert(self.wire):await(held.id)
  local _ <close> = on_close(function()
    self.held = self.held - 1
    self:release(held, false)
    local _ <close> = held.socket
  end)
  held.outcome, held.socket = outcome, socket
  local is_done, problem = pcall(socket and lead or self.release, self, held)
  if not is_done then
    self.box:hint("luaexec dropped a connection: " .. tostring(problem))
  end
end

---A port where the host has no server either is nothing that the sandbox refuses.
---@param aim Aim
---@return boolean
function Routes:is_hosts_server(aim)
  local port, known = aim.port, self.servers[aim.port]
  if not known or known.expires < core.now() then
    known = tables.overlay(host_servers(port), { expires = core.now() + SERVERS_LIFE })
    self.servers[port] = known
  end
  if not known.v4 and not known.v6 then -- a container's port may be forwarded with no listener
    return tables.contains(self.settings.host_ports or {}, port)
  end
  return known[aim.host:find(":") and "v6" or "v4"] == true
    and not publish.leads_to(port, self.box.loopback)
end

---Without mounts, a command reads the host's resolv.conf.
---@param aim Aim
---@return boolean
function Routes:is_name_server(aim)
  local listed = self.box.engine == "landlock" and disk.read("/etc/resolv.conf") or ""
  local line = "nameserver%s+" .. aim.host:gsub("%p", "%%%0") .. "[%s%%]"
  return aim.host == "127.0.0.1" or (listed .. "\n"):find(line) ~= nil
end

---A program's own settings may name it. To allow it would allow all that it reaches, so the
---sandbox's proxy answers in its place, unless the policy lists it.
---@param aim Aim
---@return boolean
function Routes:is_hosts_proxy(aim)
  return upstream.is_at(os.getenv, aim) and not self:may_be_allowed(aim)
end

---@param held HeldConnection
---@param call HeldCall
---@return function? lead
function Routes:way_for(held, call)
  local is_routed, options = self.box.is_routed, assert(self.box.layout.supervision)
  if call.is_loopback and held.port == options.proxy_port then
    return is_routed and self.lead_to_proxy or assert(self.box.proxy):expect(held.program)
  elseif is_routed and not call.is_datagram and held.port == DNS_PORT then
    if self:is_name_server(held) then
      return self.lead_to_names
    end
  end
  if call.is_loopback and not self:is_hosts_server(held) then
    return nil
  elseif is_routed and not call.is_datagram then
    if self:is_hosts_proxy(held) then
      return self.lead_to_proxy
    elseif self:may_be_allowed(held) or self.questions:question_for(held) then
      return self.lead_out
    end
  end
  self:note_refusal(held, call.is_datagram ~= nil)
end

---@param call HeldCall
---@param owner Author?
---@return integer verdict
function Routes:judge_connect(call, owner)
  local held = { id = string.unpack("=i8", call.id), port = string.unpack(">I2", call.port) }
  held.host = names_of(self.box.loopback):behind(call.address) or call.address
  held.program, held.is_blocking, held.owner = call.program, call.is_blocking ~= nil, owner
  local lead = held.port > 0 and self:way_for(held, call)
  if not lead then
    return GO_ON
  elseif not self.wire then
    return LAY_WIRE
  elseif self.held >= MOST_HELD then
    self.box:hint(("more than %d connections were waiting, and the rest failed"):format(MOST_HELD))
    return -inlet.ECONNREFUSED
  end
  self.tasks:spawn(self.take_over, self, held, lead)
  return HAND_OVER
end

---@param port integer
function Routes:claim(port)
  local what = (self.claims[port] or self.claimed < MOST_CLAIMS) and port or served.range_of(port)
  if not self.claims[what] then
    self.claims[what], self.claimed = served.claim(what), self.claimed + 1
  end
end

---@param call HeldCall
---@return integer verdict
function Routes:judge_listen(call)
  local port, wanted = string.unpack(">I2", call.port), self.settings.publish
  local is_listed = type(wanted) == "table" and tables.contains(wanted, port)
  if self.box.engine == "landlock" then
    self:claim(port)
    return GO_ON
  elseif wanted ~= true and not is_listed then
    return GO_ON
  elseif not self.wire then
    return LAY_WIRE
  end
  self.publisher = self.publisher or publish.publisher(self.wire, self.box.loopback)
  self.box:hint(self.publisher:publish(port, is_listed))
  return GO_ON
end

---Once the supervisor has had the verdict.
---@param verdict integer
---@param channel core.Descriptor
function Routes:follow_up(verdict, channel)
  if verdict == LAY_WIRE then
    self.wire = take_wire(channel, self.tasks)
  end
end

function Routes:close()
  self.tasks:close()
  if self.publisher then
    self.publisher:close()
  end
  if self.wire then
    self.wire:close()
  end
  for _, claim in pairs(self.claims) do
    local _ <close> = claim
  end
end

---@param box Sandbox
---@param settings NetworkSettings
---@return Routes
return function(box, settings)
  local allow = settings.allow or {}
  local self = { box = box, settings = settings, tasks = task_group(), held = 0, claimed = 0 }
  self.listed = type(allow) == "table" and pattern.any(allow) or allow
  self.servers, self.reached, self.claims = {}, {}, {}
  self.questions = new_questions(box, settings.internal, self.tasks)
  return setmetatable(self, Routes)
end
