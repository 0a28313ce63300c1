-- Starts keepers. Each makes its namespaces while Lua gets on with the plan.
local core = require "luaexec.core"
local lazy = require "luaexec.base.lazy"
local loop = require "luaexec.base.loop"
local units = require "luaexec.base.units"

local world = lazy "luaexec.workspace.world"

---@class Keeper
---@field process core.Keeper
---@field ready Task ends once the namespaces are made, or cannot be
---@field handles core.Descriptor[] see Keeper:loopback()
---@field failure? core.Failure
---@field world? string the path of the one that it has joined
local Keeper = {}
Keeper.__index = Keeper

---What a keeper has of the network that it has made or joined.
---@class Loopback
---@field world? string the path of the one that it belongs to
---@field name_server? core.Descriptor
---@field names? core.Descriptor a world's list of those that were looked up
---@field listener? core.Descriptor the proxy's

local keepers = {}

-- On a busy machine, a start may take longer than a short timeout.
local LEAST_PATIENCE = 10

local STUCK = "it was still waiting after %s, probably for a stalled file system or a file's lease"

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

---@return Loopback
function Keeper:loopback()
  local loopback = { world = self.world, name_server = self.handles[1] }
  loopback[self.world and "names" or "listener"] = self.handles[2]
  return loopback
end

---Cuts the lifeline, and waits until the keeper and its tree are gone.
function Keeper:cut_off()
  self.ready:join()
  while not self.process:release() do
    loop.wait({ fd = self.process:descriptor() })
  end
end

function Keeper:reap()
  self:cut_off()
  for _, handle in ipairs(self.handles) do
    handle:close()
  end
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
---@param line core.Descriptor? to a world's holder
---@return Keeper?
---@return core.Failure?
local function start(isolation, line)
  local process, failure = core.start_keeper(isolation, line)
  return process and adopt(process), failure
end

---@param isolation core.Isolation
---@return Keeper?
---@return core.Failure?
local function start_in_world(isolation)
  local path = world.locate(isolation)
  local line <close>, failure = world.reach(isolation, path)
  if not line then
    return nil, failure
  end
  local keeper, refusal = start(isolation, line)
  if keeper then
    keeper.world = path
  end
  return keeper, refusal
end

---@param isolation core.Isolation
---@return Keeper?
---@return core.Failure?
function keepers.take(isolation)
  return (isolation.world and start_in_world or start)(isolation)
end

return keepers
