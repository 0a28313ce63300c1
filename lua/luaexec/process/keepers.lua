-- Hands out keepers. One can be started ahead, so that the kernel works while Lua does.
local core = require "luaexec.core"
local loop = require "luaexec.base.loop"
local units = require "luaexec.base.units"

---@class Keeper
---@field process core.Keeper
---@field ready Task ends once the namespaces are made, or cannot be
---@field handles core.Descriptor[] the user and the network namespace, then its sockets
---@field failure? core.Failure
---@field loopback? Loopback
local Keeper = {}
Keeper.__index = Keeper

---A network namespace that lasts while any keeper uses it.
---@class Loopback
---@field name string
---@field owner Keeper the one that made it
---@field users integer
---@field ns_holder? { process: core.Keeper, until_time: number }

local keepers = {}

-- Joining a network namespace is far cheaper than making one, and the next command is often near.
local LOOPBACK_LINGER = 0.05

-- A namespace holder saves each keeper a fork, but passes on luaexec's limits and CPUs as they were.
local NS_HOLDER_LIFE = 0.1

-- On a busy machine, a start may take longer than a short timeout.
local LEAST_PATIENCE = 10

local STUCK = "it was still waiting after %s, probably for a stalled file system or a file's lease"

---@type Keeper?
local spare
---@type table<string, Loopback>
local loopbacks = {}

---Waits for the next report.
---@return core.Report?
---@return core.Failure?
function Keeper:report()
  loop.wait({ fd = self.process:descriptor() })
  return self.process:report()
end

---Waits until the namespaces are made.
---@param launch core.Launch
---@return core.Failure?
function Keeper:launch(launch)
  local _, failure = self.process:launch(launch)
  self.ready:join()
  return failure or self.failure
end

---As report(), for the one that follows a launch. Until then the keeper cannot watch the clock.
---@param timeout number|false|nil the command's
---@return core.Report?
---@return core.Failure?
function Keeper:await_start(timeout)
  local patience = math.max(timeout or 0, LEAST_PATIENCE)
  local deadline = timeout and core.now() + patience or nil
  if loop.wait({ fd = self.process:descriptor(), deadline = deadline }) then
    return self.process:report()
  end
  self.process:kill()
  local waited = units.format_duration(patience)
  return nil, { kind = "setup", message = STUCK:format(waited) }
end

function Keeper:await_ready()
  local handles, failure = self:report()
  self.handles, self.failure = handles or {}, failure
end

---Whether it has nothing to report, as a keeper that is waiting for its launch has not.
---@return boolean
function Keeper:is_quiet()
  local channel = { fd = self.process:descriptor() }
  core.poll({ channel }, 0)
  return not self.failure and not (self.ready.done.is_set and channel.ready)
end

---@return core.Descriptor? name_server on its loopback
---@return core.Descriptor? listener for the proxy
function Keeper:sockets()
  local handles = (self.loopback and self.loopback.owner or self).handles
  return handles[3], handles[4]
end

function Keeper:close_handles()
  for _, handle in ipairs(self.handles) do
    handle:close()
  end
end

function Keeper:leave_loopback()
  local loopback = self.loopback
  if not loopback or loopback.owner ~= self then
    self:close_handles()
  end
  if loopback then
    loopback.users = loopback.users - 1
    if loopback.users == 0 then
      loopback.owner:close_handles()
      loopbacks[loopback.name] = loopbacks[loopback.name] ~= loopback and loopbacks[loopback.name]
        or nil
    end
  end
end

---@param process core.Keeper
local function release(process)
  while not process:release() do
    loop.wait({ fd = process:descriptor() })
  end
end

---Cuts the lifeline, and waits until the keeper and its tree are gone.
function Keeper:cut_off()
  self.ready:join()
  release(self.process)
end

function Keeper:reap()
  self:cut_off()
  if self.loopback then
    loop.sleep(LOOPBACK_LINGER)
  end
  self:leave_loopback()
end

---Lets the keeper go. Nobody waits for the kernel to take its namespaces down.
function Keeper:dismiss()
  loop.spawn(self.reap, self)
end

---As dismiss(), for a keeper that has nothing left to end or remove: the result goes first.
function Keeper:retire()
  loop.spawn(function()
    loop.sleep(0)
    self:reap()
  end)
end

---@param process core.Keeper
---@return Keeper
local function adopt(process)
  local keeper = setmetatable({ process = process, handles = {} }, Keeper)
  keeper.ready = loop.spawn(keeper.await_ready, keeper)
  return keeper
end

---@param isolation core.Isolation
---@return Keeper?
---@return core.Failure?
local function start(isolation)
  local process, failure = core.start_keeper(isolation)
  return process and adopt(process), failure
end

---@param loopback Loopback
---@return core.Failure?
local function hire_ns_holder(loopback)
  local process, failure = core.start_ns_holder(table.unpack(loopback.owner.handles, 1, 2))
  loopback.ns_holder = process and { process = process, until_time = core.now() + NS_HOLDER_LIFE }
  if process then
    loop.spawn(function()
      loop.sleep(NS_HOLDER_LIFE)
      release(process)
    end)
  end
  return failure
end

---@param loopback Loopback
---@return Keeper?
---@return core.Failure?
local function start_in(loopback)
  local ns_holder = loopback.ns_holder
  if ns_holder and core.now() < ns_holder.until_time then
    local process = core.start_keeper_through(ns_holder.process)
    if process then -- else the namespace holder may have been killed, and another will tell
      return adopt(process)
    end
  end
  local failure = hire_ns_holder(loopback)
  if failure then
    return nil, failure
  end
  local process, refusal = core.start_keeper_through(loopback.ns_holder.process)
  return process and adopt(process), refusal
end

---Takes a keeper with the caller's ids and a network of its own, as most policies ask for.
---@param process core.Keeper
---@param wanted boolean a command follows at once; later, its copy of the mounts would be stale
function keepers.offer(process, wanted)
  if wanted then
    spare = adopt(process)
  else
    adopt(process):dismiss()
  end
end

---@param isolation core.Isolation
---@return Keeper?
---@return core.Failure?
local function take_fresh(isolation)
  local keeper, uid, gid = spare, core.identity()
  local usual = isolation.uid == uid and isolation.gid == gid and not isolation.proxy_port
  if not keeper or not usual or isolation.host_network then
    return start(isolation)
  end
  spare = nil
  return keeper
end

---@param name string?
---@return Loopback?
local function working_loopback(name)
  local loopback = loopbacks[name]
  if loopback and not loopback.owner.ready.done.is_set then
    loopback.owner.ready:join()
    return working_loopback(name) -- much can change while a task waits
  end
  return loopback and not loopback.owner.failure and loopback or nil
end

---@param isolation core.Isolation
---@return Keeper?
---@return core.Failure?
function keepers.take(isolation)
  local name = isolation.loopback
  local loopback = working_loopback(name)
  local keeper, failure
  if loopback then
    keeper, failure = start_in(loopback)
  else
    keeper, failure = take_fresh(isolation)
  end
  if keeper and name then
    loopback = loopback or { name = name, owner = keeper, users = 0 }
    loopbacks[name], keeper.loopback, loopback.users = loopback, loopback, loopback.users + 1
  end
  return keeper, failure
end

return keepers
