-- Gets a command running under the best engine that works here.
local keepers = require "luaexec.process.keepers"
local launch = require "luaexec.process.launch"
local lazy = require "luaexec.base.lazy"
local on_close = require "luaexec.base.on_close"
local process = require "luaexec.process"
local sandbox = require "luaexec.sandbox"

local container = lazy "luaexec.run.container"
local new_prewarm = lazy "luaexec.run.prewarm"
local tree_limits = lazy "luaexec.run.limits"

---Where changes are to be recorded.
---@class Recorded
---@field workspace string
---@field kept? string the history's folder for what they destroy, if it has one

---What has to be known of a command before its sandbox can be set up.
---@class SandboxSpec
---@field guest? Guest if it is a wrapped agent
---@field sandbox? SandboxSettings|false
---@field tty? any
---@field limits? Limits
---@field logs? table<string, true> protected files that luaexec itself appends to
---@field caches? table<string, true> the tools' caches that the command is likely to use
---@field programs? string[] globs for those that rules are applied to at each exec
---@field recorded? Recorded
---@field transaction? Transaction which a sandbox with that setting has to have

---A keeper that has been told what sandbox to build.
---@class Prepared: Launched
---@field keeper? Keeper
---@field waits_inside? boolean the first process is confined already
---@field failure? core.Failure
---@field taken? boolean a process has taken it over, or it has been given up
local Prepared = {}
Prepared.__index = Prepared

local run = {}

---Why namespaces do not work here, once that is known.
---@type string?
local no_namespaces

local CONTAINER_ENGINES = { docker = true, podman = true }

---@param limits Limits?
---@return boolean
local function limits_tree(limits)
  return limits and (limits.memory or limits.cpus or limits.pids) and true or false
end

function Prepared:__close()
  if self.taken then
    return
  end
  self.taken = true
  local _ <close> = on_close(function()
    if self.keeper then
      self.keeper:dismiss()
    end
    if self.box then
      self.box:close()
    end
  end)
  if self.extension then
    self.extension:abandon(self.failure)
  end
end

---Calls one of the methods below, and keeps its failure, returned or raised.
---@param step fun(self: Prepared, ...: any): core.Failure?
---@param ... any
function Prepared:attempt(step, ...)
  if not self.failure then
    local done, failure = pcall(step, self, ...)
    ---@cast failure any
    self.failure = not done
        and { kind = "setup", message = tostring(failure), cause = failure.cause }
      or failure
  end
end

---@param isolation core.Isolation
---@param describe fun(): core.Setup called while the keeper is already at work
---@return core.Failure?
function Prepared:start_keeper(isolation, describe)
  local keeper, failure = keepers.take(isolation)
  self.keeper = keeper
  return failure or select(2, assert(keeper).process:set_up(describe()))
end

---@param needs SandboxSpec
---@param early boolean
---@param model Sandbox? one that was opened for the same needs, and is still current
---@return core.Failure?
function Prepared:set_up(needs, early, model)
  local settings = needs.sandbox
  if not settings or CONTAINER_ENGINES[settings.engine] then
    return self:start_keeper({ namespaces = false }, function()
      self.box = settings and sandbox.open(settings, settings.engine, nil, needs) or nil
      return {}
    end)
  end
  local why = settings.engine ~= "landlock" and no_namespaces or nil
  local engine = (why or settings.engine == "landlock") and "landlock" or "namespaces"
  return self:start_keeper(sandbox.engine(engine).isolation(settings), function()
    self.box = model and model.engine == engine and model:clone()
      or sandbox.open(settings, engine, why, needs)
    local can_wait_inside = engine == "namespaces" and not settings.syscalls.deny[1]
    self.waits_inside = early and can_wait_inside
    return { layout = self.box.layout, enter_early = self.waits_inside }
  end)
end

---@param spec ProcessSpec
---@return Extension?
function Prepared:extension_for(spec)
  if self.box and CONTAINER_ENGINES[self.box.engine] then
    return container.extension(spec, self.box)
  elseif limits_tree(spec.limits) then
    return tree_limits.extension(
      spec.limits,
      assert(self.keeper),
      self.box and self.box.view.is_supervised
    )
  end
end

---@param spec ProcessSpec
---@param streams Streams
---@return core.Failure?
function Prepared:launch(spec, streams)
  if self.box then
    streams:shield_input(self.box)
  end
  if self.box and self.box.lending then
    self.box.lending:begin(spec.credentials)
  end
  local keeper, order = assert(self.keeper), launch.describe(spec, streams.theirs, self.box)
  self.extension = self:extension_for(spec)
  if self.extension then
    self.extension:amend(order)
  end
  local failure = keeper:launch(order)
  if failure then
    return failure
  end
  if self.box then
    self.box:attach(keeper:loopback())
  end
  local handles, refusal = keeper:await_start(spec.timeout)
  self.handles = handles
  if refusal and refusal.kind == "setup" and self.box then -- a lost keeper may have started it
    keeper:cut_off()
    self.box:put_back()
  end
  return refusal
end

---@param needs SandboxSpec
---@param early boolean
---@param model Sandbox?
---@return Prepared
local function prepare(needs, early, model)
  local self = setmetatable({}, Prepared)
  self:attempt(self.set_up, needs, early, model)
  return self
end

---@param needs SandboxSpec
---@param model Sandbox?
---@return Prepared
local function prepare_early(needs, model)
  return prepare(needs, not needs.tty and not limits_tree(needs.limits), model)
end

---@type Prewarm?
local prewarm

---Has a sandbox built for a command whose output will be captured. Close it if it is not used.
---@param needs SandboxSpec
---@return Prepared
function run.ahead(needs)
  return prewarm and prewarm:take(needs) or prepare_early(needs)
end

---For a server to call when it is idle.
function run.anticipate()
  prewarm = prewarm or new_prewarm(prepare_early)
  prewarm:refill()
end

---Only a failure that no plan could have caused leads to the weaker engine.
---@param spec ProcessSpec
---@param streams Streams
---@param is_retry boolean?
---@return Prepared? running
---@return core.Failure?
local function start(spec, streams, is_retry)
  if spec.ahead and spec.ahead.waits_inside and limits_tree(spec.limits) then
    spec.ahead:__close() -- from in there, no cgroup can be joined
  end
  local self <close> = spec.ahead and not spec.ahead.taken and spec.ahead or prepare(spec, false)
  self:attempt(self.launch, spec, streams)
  if not self.failure then
    self.taken = true
    return self
  elseif self.failure.kind == "gone" and not is_retry then
    self:__close()
    return start(spec, streams, true)
  elseif self.failure.kind ~= "unavailable" then
    return nil, self.failure
  end
  no_namespaces = self.failure.message
  self:__close()
  return start(spec, streams)
end

---@param spec ProcessSpec
---@return Process? process nil if the command did not start
---@return core.Failure?
function run.spawn(spec)
  return process.spawn(spec, start)
end

return run
