-- Gets a command running under the best engine that works here.
local keepers = require "luaexec.process.keepers"
local memo = require "luaexec.base.memo"

---What has to be known of a command before its sandbox can be set up.
---@class Needs
---@field sandbox? SandboxSettings|false
---@field tty? any
---@field limits? Limits
---@field logs? table<string, true> protected files that luaexec itself appends to

---What goes with a command that needs more than a keeper: its tree's limits, or its container.
---@class Escort
---@field amend fun(self: Escort, launch: core.Launch)
---@field conclude fun(self: Escort, keeper: Keeper, ended_itself: boolean) before the keeper goes
---@field annotate fun(self: Escort, outcome: Outcome)
---@field abandon fun(self: Escort, failure: core.Failure?) the command did not start

---A keeper that has been told what sandbox to build.
---@class Prepared
---@field keeper? Keeper
---@field box? Sandbox
---@field escort? Escort
---@field waits_inside? boolean the first process is confined already
---@field failure? core.Failure
---@field terminal? core.Descriptor
---@field taken? boolean a process has taken it over, or it has been given up
local Prepared = {}
Prepared.__index = Prepared

local start = {}

---The soft limit on descriptors that commands get, if luaexec has raised its own.
---@type integer?
start.usual_open_files = nil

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
  if not self.taken then
    self.taken = true
    if self.escort then
      self.escort:abandon(self.failure)
    end
    if self.keeper then
      self.keeper:dismiss()
    end
    if self.box then
      self.box:close()
    end
  end
end

---Calls one of the methods below, and keeps its failure, returned or raised.
---@param step fun(self: Prepared, ...: any): core.Failure?
---@param ... any
function Prepared:attempt(step, ...)
  if not self.failure then
    local done, failure = pcall(step, self, ...)
    self.failure = not done and { kind = "setup", message = tostring(failure) } or failure
  end
end

---@param isolation core.Isolation
---@param describe fun(): core.Setup called while the keeper is already at work
---@return core.Failure?
function Prepared:hire(isolation, describe)
  local keeper, failure = keepers.take(isolation)
  self.keeper = keeper
  return failure or select(2, assert(keeper).process:set_up(describe()))
end

---@param needs Needs
---@param early boolean
---@param model Sandbox? one that was opened for the same needs, and is still current
---@return core.Failure?
function Prepared:set_up(needs, early, model)
  local settings = needs.sandbox
  if not settings or CONTAINER_ENGINES[settings.engine] then
    return self:hire({ namespaces = false }, function()
      self.box = settings
          and require("luaexec.sandbox").open(settings, settings.engine, nil, needs.logs)
        or nil
      return {}
    end)
  end
  local sandbox, why =
    require "luaexec.sandbox", settings.engine ~= "landlock" and no_namespaces or nil
  local engine = (why or settings.engine == "landlock") and "landlock" or "namespaces"
  return self:hire(sandbox.engine(engine).isolation(settings), function()
    self.box = model and model.engine == engine and model:twin()
      or sandbox.open(settings, engine, why, needs.logs)
    local can_wait_inside = engine == "namespaces" and not settings.syscalls.deny[1]
    self.waits_inside = early and can_wait_inside
    return { layout = self.box.layout, enter_early = self.waits_inside }
  end)
end

---@type fun(env: table<string, string>): string[]
local as_list = memo(function(env)
  local list = {}
  for name, value in pairs(env) do
    list[#list + 1] = name .. "=" .. value
  end
  table.sort(list)
  return list
end)

---@param spec ProcessSpec
---@param streams table<string, core.Stream>
---@param box Sandbox?
---@return core.Launch
local function launch_for(spec, streams, box)
  local limits, tty = spec.limits, spec.tty or {}
  return {
    argv = spec.argv,
    stdin = streams.stdin,
    stdout = streams.stdout,
    stderr = streams.stderr,
    env = as_list(box and box:environment(spec.env) or spec.env),
    cwd = box and box:starting_folder(spec.cwd) or spec.cwd,
    rows = tty.rows,
    columns = tty.columns,
    timeout = spec.timeout,
    grace = spec.grace,
    cpu_time = limits.cpu_time and math.ceil(limits.cpu_time),
    file_size = limits.file_size,
    open_files = limits.open_files,
    usual_open_files = start.usual_open_files,
    stops_flood = limits.flood and not limits.pids,
  }
end

---@param spec ProcessSpec
---@return Escort?
function Prepared:escort_for(spec)
  if self.box and CONTAINER_ENGINES[self.box.engine] then
    return require("luaexec.container").escort(spec, self.box)
  elseif limits_tree(spec.limits) then
    return require("luaexec.limits").escort(spec.limits, assert(self.keeper))
  end
end

---@param spec ProcessSpec
---@param streams Streams
---@return core.Failure?
function Prepared:launch(spec, streams)
  if self.box then
    streams:shield_input(self.box)
  end
  local keeper, launch = assert(self.keeper), launch_for(spec, streams.theirs, self.box)
  self.escort = self:escort_for(spec)
  if self.escort then
    self.escort:amend(launch)
  end
  local _, failure = keeper.process:launch(launch)
  keeper.ready:join()
  if failure or keeper.failure then
    return failure or keeper.failure
  end
  if self.box then
    self.box:attend(keeper.handles)
  end
  local handles, refusal = keeper:await_start(spec.timeout)
  self.terminal = handles and handles[1]
  if refusal and refusal.kind == "setup" and self.box then -- a lost keeper may have started it
    keeper:cut_off()
    self.box:put_back()
  end
  return refusal
end

---@param needs Needs
---@param early boolean
---@param model Sandbox?
---@return Prepared
local function prepare(needs, early, model)
  local self = setmetatable({}, Prepared)
  self:attempt(self.set_up, needs, early, model)
  return self
end

---@param needs Needs
---@param model Sandbox?
---@return Prepared
local function prepare_early(needs, model)
  return prepare(needs, not needs.tty and not limits_tree(needs.limits), model)
end

---@type Standby?
local standby

---Has a sandbox built for a command whose output will be captured. Close it if it is not used.
---@param needs Needs
---@return Prepared
function start.ahead(needs)
  return standby and standby:take(needs) or prepare_early(needs)
end

---For a server to call when it is idle.
function start.anticipate()
  standby = standby or require("luaexec.process.standby")(prepare_early)
  standby:refill()
end

---Only a failure that no plan could have caused leads to the weaker engine.
---@param spec ProcessSpec
---@param streams Streams
---@return Prepared? running
---@return core.Failure?
function start.command(spec, streams)
  if spec.ahead and spec.ahead.waits_inside and limits_tree(spec.limits) then
    spec.ahead:__close() -- from in there, no cgroup can be joined
  end
  local self <close> = spec.ahead and not spec.ahead.taken and spec.ahead
    or prepare(spec --[[@as Needs]], false)
  self:attempt(self.launch, spec, streams)
  if not self.failure then
    self.taken = true
    return self
  elseif self.failure.kind ~= "unavailable" then
    return nil, self.failure
  end
  no_namespaces = self.failure.message
  self:__close()
  return start.command(spec, streams)
end

return start
