-- Runs a command in a container, through docker's or podman's command line.
--
-- The keeper's own command is the engine's client, and its clean-up removes the container. Between
-- the two the container is inspected, because the client's exit status cannot say who failed.
local argv = require "luaexec.run.container.argv"
local capture = require "luaexec.process.capture"
local core = require "luaexec.core"
local disk = require "luaexec.base.disk"
local paths = require "luaexec.base.paths"
local process = require "luaexec.process"
local state = require "luaexec.workspace.state"
local tables = require "luaexec.base.tables"
local text = require "luaexec.base.text"
local unset_proxies = require "luaexec.run.container.proxies"
local variables = require "luaexec.run.container.variables"

local INSPECT_TIMEOUT = 30
local LONGEST_QUOTE = 1000

-- What both clients exit with when they, or the runtime, could not start the command.
local ENGINE_STATUSES = { [125] = true, [126] = true, [127] = true }

---The parts of `container inspect` that both engines have.
---@class Inspection
---@field State { StartedAt: string?, Running: boolean?, OOMKilled: boolean?, ExitCode: integer? }
---@field HostConfig table<string, any>?

---@class ContainerExtension: Extension
---@field spec ProcessSpec
---@field box Sandbox
---@field name string
---@field scratch? string the client's working folder
---@field ended_itself? boolean
---@field out_of_memory? boolean
---@field inspection? Inspection
---@field removed? boolean
local Extension = {}
Extension.__index = Extension

---podman's monitor leaves files where it was started. The state's sweep knows this kind of name.
---@param box Sandbox
---@param name string
---@return string
local function make_scratch(box, name)
  local folder = paths.parent(box.view.state) .. "/once-" .. name
  local lock = state.hold(folder)
  box:defer(function()
    disk.remove_tree(folder)
    lock:close()
  end)
  return folder
end

---A client in raw mode would pass on the end of a text as just another key.
---@param launch core.Launch
---@return string[]
function Extension:stream_options(launch)
  local has_terminal = self.spec.tty and type(self.spec.stdin) ~= "string"
  self.box:degrade("tty", self.spec.tty and not has_terminal)
  return { launch.stdin and "--interactive" or nil, has_terminal and "--tty" or nil }
end

---@param launch core.Launch the command's, which becomes the client's
function Extension:amend(launch)
  local box, own = self.box, core.environment()
  local file, options = variables(launch.env, own, box.engine)
  tables.append(options, box.engine == "docker" and unset_proxies(launch.env, own) or nil)
  launch.argv = argv.run(box, {
    name = self.name,
    argv = launch.argv,
    cwd = launch.cwd,
    limits = self.spec.limits,
    options = tables.append(options, self:stream_options(launch)),
  })
  launch.attachment, launch.cleanup = file, argv.remove(box.engine, self.name)
  self.scratch = make_scratch(box, self.name)
  launch.cwd = self.scratch
  launch.cpu_time, launch.file_size, launch.open_files = nil, nil, nil
  launch.env = {}
  for name, value in pairs(own) do
    launch.env[#launch.env + 1] = name .. "=" .. value
  end
end

---A client that does not start is not the command's program missing.
---@param failure core.Failure?
function Extension:abandon(failure)
  if failure and failure.kind == "exec" and failure.errno ~= core.E2BIG then
    local missing = ("sandbox.engine is %s, which is not in luaexec's PATH"):format(self.box.engine)
    failure.kind, failure.message =
      "setup", failure.errno == core.ENOENT and missing or failure.message
  end
end

---@return Inspection?
function Extension:inspect()
  local json = process.output_of(argv.inspect(self.box.engine, self.name), INSPECT_TIMEOUT)
  local decoded, list = pcall(core.json.decode, json or "")
  local found = decoded and type(list) == "table" and list[1]
  return type(found) == "table" and type(found.State) == "table" and found or nil
end

---@param keeper Keeper
---@param ended_itself boolean
function Extension:conclude(keeper, ended_itself)
  self.ended_itself, self.inspection = ended_itself, ended_itself and self:inspect() or nil
  -- Some versions of podman overlook their own monitor's note.
  self.out_of_memory = self.inspection and self.inspection.State.OOMKilled
    or core.files.type(self.scratch .. "/oom") ~= nil
  keeper.process:order("clean_up")
  local report = keeper:report()
  self.removed = report ~= nil and report.exit_code == 0
end

---The client's complaint, which it has written where the command's errors go.
---@return string
function Extension:last_words()
  local stderr = self.spec.stderr
  local said = capture.is(stderr) and (stderr --[[@as Capture]]):text():sub(-LONGEST_QUOTE) or ""
  local last
  for line in said:gmatch("[^\r\n]+") do
    last = line:find("%S") and not line:find("%-%-help") and line or last
  end
  return last and ": " .. text.printable(last) or ""
end

---@param outcome Outcome
---@return string? what the engine has failed to do
function Extension:engine_failure(outcome)
  local record, status = self.inspection and self.inspection.State, outcome.exit_code
  if not record then
    -- With --rm in extra_args, or after a success, a missing record is no sign of failure.
    local extra = self.box.view.settings.extra_args or {}
    local removes_itself = tables.contains(extra, "--rm") or tables.contains(extra, "--rm=true")
    local failed = status ~= 0 and (not removes_itself or ENGINE_STATUSES[status])
    return failed and "could not run the container" or nil
  elseif (record.StartedAt or "0001"):find("^0001") then
    return "could not start the container"
  end
  return (record.Running or record.ExitCode ~= status) and "lost hold of the container" or nil
end

---An engine with no cgroups to use drops these limits, with no more than a warning.
---@return boolean
function Extension:limits_in_doubt()
  local limits, config = self.spec.limits, self.inspection and self.inspection.HostConfig
  local function lacks(field)
    return type(config) ~= "table" or (tonumber(config[field]) or 0) <= 0
  end
  return limits.memory and lacks("Memory")
    or limits.pids and lacks("PidsLimit")
    or limits.cpus and lacks("NanoCpus") and lacks("CpuQuota")
    or false
end

---@param outcome Outcome
function Extension:annotate(outcome)
  local box = self.box
  local failure = self.ended_itself and self:engine_failure(outcome)
  if failure then
    outcome.error = ("%s %s%s"):format(box.engine, failure, self:last_words())
  end
  if failure or not self.ended_itself then
    outcome.exit_code, outcome.signal = nil, nil -- which are the client's own
  end
  if not self.removed and (self.inspection or not self.ended_itself) then
    local warning = "warning: the container may be left; `%s` removes it"
    local remedy = table.concat(argv.remove(box.engine, self.name), " ")
    table.insert(box.warnings, warning:format(remedy))
  end
  box:degrade("limits", self:limits_in_doubt())
  outcome.limit = self.out_of_memory and self.spec.limits.memory and "memory" or outcome.limit
  outcome.sandbox, outcome.usage = box:report(), nil -- what was measured is the client
end

local container = {}

---@param spec ProcessSpec
---@param box Sandbox
---@return ContainerExtension
function container.extension(spec, box)
  local name = ("luaexec-%d-%016x"):format(select(3, core.identity()), math.random(0))
  return setmetatable({ spec = spec, box = box, name = name }, Extension)
end

return container
