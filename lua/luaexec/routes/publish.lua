-- Shows a command's servers on the host's loopback, at the same ports, for as long as they listen.
local core = require "luaexec.core"
local inlet = require "luaexec.inlet"
local loop = require "luaexec.base.loop"
local served = require "luaexec.net.served"
local socket = require "luaexec.socket"
local task_group = require "luaexec.base.task_group"
local world = require "luaexec.workspace.world"

local MOST_PORTS, MOST_EPHEMERAL, MOST_VISITORS = 256, 32, 256
local PROBE_INTERVAL = 1 -- seconds; nothing tells that a server has closed its socket
local PAUSE = 0.05 -- seconds, while no visitor can be taken

local UNPUBLISHED = "the server on port %d is not published, and only commands can reach it: %s"
local TAKEN = "another program has that port on the host, so a browser would get that one"

---@class Publication
---@field port integer
---@field publisher Publisher
---@field listeners core.Descriptor[]
---@field tasks TaskGroup
---@field claim? table for the world's other commands
---@field warning table for whoever would send a credential there

---@class Publisher
---@field wire Wire
---@field loopback Loopback
---@field count integer of its publications
---@field visitors TaskGroup
local Publisher = {}
Publisher.__index = Publisher

---All of this luaexec's.
---@type table<integer, Publication>
local by_port = {}

---@param publication Publication
local function withdraw(publication)
  if by_port[publication.port] == publication then
    by_port[publication.port] = nil
    publication.publisher.count = publication.publisher.count - 1
    publication.tasks:close()
    for _, listener in ipairs(publication.listeners) do
      listener:close()
    end
    local _ <close> = publication.claim
    local _ <close> = publication.warning
  end
end

---@param from core.Descriptor
---@param to core.Descriptor
local function copy(from, to)
  local bytes = loop.read(from)
  while bytes do
    if not loop.write(to, bytes) then
      return inlet.reset(from)
    end
    bytes = loop.read(from)
  end
  socket.finish(to)
end

---@param publication Publication
---@param visitor core.Descriptor
function Publisher:receive(publication, visitor)
  local _ <close> = visitor
  local is_there, connection = self.wire:reach(publication.port, true)
  local server <close> = connection
  if not is_there then
    withdraw(publication)
  end
  if not server then
    return inlet.reset(visitor)
  end
  local upload <close> = loop.spawn(copy, visitor, server)
  copy(server, visitor)
  upload:join()
end

---@param publication Publication
---@param listener core.Descriptor
function Publisher:accept_all(publication, listener)
  while loop.wait({ fd = listener }) do
    local visitor = self.visitors.size < MOST_VISITORS and socket.accept(listener)
    if visitor then
      self.visitors:spawn(self.receive, self, publication, visitor)
    else
      loop.sleep(PAUSE)
    end
  end
end

---@param publication Publication
function Publisher:watch(publication)
  repeat
    loop.sleep(PROBE_INTERVAL)
  until not self.wire:reach(publication.port, false)
  withdraw(publication)
end

---A browser may take either address for localhost, so a port is free only if it is at both.
---@param port integer
---@return core.Descriptor[]?
---@return string? problem
local function listen(port)
  local v4, problem, errno = inlet.listen(4, port)
  if not v4 then
    return nil, errno == inlet.EADDRINUSE and TAKEN or problem
  end
  local v6, _, v6_errno = inlet.listen(6, port)
  if v6_errno == inlet.EADDRINUSE then
    v4:close()
    return nil, TAKEN
  end
  return { v4, v6 }
end

---A neighbour's server has made way for this one, which its luaexec will see at the next probe.
---@param port integer
function Publisher:open_when_free(port)
  local deadline = core.now() + 3 * PROBE_INTERVAL
  while world.has_port(self.loopback.world, port) and core.now() < deadline do
    loop.sleep(PAUSE)
  end
  self:open(port, true)
end

---@param port integer
---@param has_waited boolean?
---@return string? problem
function Publisher:open(port, has_waited)
  local earlier, shared = by_port[port], self.loopback.world
  if earlier and earlier.publisher == self then
    return nil
  elseif earlier and shared and earlier.publisher.loopback.world == shared then
    withdraw(earlier)
  elseif shared and not has_waited and world.has_port(shared, port) then
    self.visitors:spawn(self.open_when_free, self, port)
    return nil
  end
  local is_claimed, warning = pcall(served.claim, port)
  if not is_claimed then
    return tostring(warning)
  end
  local listeners, problem = listen(port)
  if not listeners then
    local _ <close> = warning
    return problem
  end
  local publication = { port = port, publisher = self, listeners = listeners, tasks = task_group() }
  publication.claim, publication.warning = shared and world.claim_port(shared, port), warning
  by_port[port], self.count = publication, self.count + 1
  publication.tasks:spawn(self.watch, self, publication)
  for _, listener in ipairs(listeners) do
    publication.tasks:spawn(self.accept_all, self, publication, listener)
  end
end

---@param port integer that the command has begun to listen on
---@param is_listed boolean by its number
---@return string? hint
function Publisher:publish(port, is_listed)
  local is_expected = is_listed or port < served.FIRST_EPHEMERAL
  local problem = self.count >= (is_expected and MOST_PORTS or MOST_EPHEMERAL)
      and "the command has too many servers"
    or self:open(port)
  return is_expected and problem and UNPUBLISHED:format(port, problem) or nil
end

function Publisher:close()
  self.visitors:close()
  for _, publication in pairs(by_port) do
    if publication.publisher == self then
      withdraw(publication)
    end
  end
end

local publish = {}

---Whether the host's port only leads back into that loopback.
---@param port integer
---@param loopback Loopback
---@return boolean
function publish.leads_to(port, loopback)
  return by_port[port] ~= nil and by_port[port].publisher.loopback == loopback
    or loopback.world ~= nil and world.has_port(loopback.world, port)
end

---@param wire Wire
---@param loopback Loopback the command's
---@return Publisher
function publish.publisher(wire, loopback)
  local self = { wire = wire, loopback = loopback, count = 0, visitors = task_group() }
  return setmetatable(self, Publisher)
end

return publish
