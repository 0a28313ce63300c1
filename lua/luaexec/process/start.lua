-- Gets a command running under the best engine that works here.
local keepers = require "luaexec.process.keepers"
local loop = require "luaexec.base.loop"
local tables = require "luaexec.base.tables"

---@class Started
---@field keeper core.Keeper
---@field box Sandbox?
---@field terminal core.Descriptor?

---Why namespaces do not work here, once that is known.
---@type string?
local no_namespaces

---@param env table<string, string>
---@param box Sandbox?
---@return string[]
local function variables(env, box)
  local list = {}
  for name, value in pairs(env) do
    list[#list + 1] = name ~= "TMPDIR" and name .. "=" .. value or nil
  end
  local tmpdir = box and box:tmpdir(env.TMPDIR) or not box and env.TMPDIR or nil
  list[#list + 1] = tmpdir and "TMPDIR=" .. tmpdir
  table.sort(list)
  return list
end

---@param spec ProcessSpec
---@param streams table<string, core.Stream>
---@param box Sandbox?
---@return core.Launch
local function launch_for(spec, streams, box)
  local limits, tty = spec.limits, spec.tty or {}
  return tables.overlay(streams, {
    argv = spec.argv,
    env = variables(spec.env, box),
    cwd = box and box:starting_folder(spec.cwd) or spec.cwd,
    layout = box and box.layout,
    rows = tty.rows,
    columns = tty.columns,
    timeout = spec.timeout,
    grace = spec.grace,
    cpu_time = limits.cpu_time and math.ceil(limits.cpu_time),
    file_size = limits.file_size,
    open_files = limits.open_files,
  })
end

---@param started Started
---@param spec ProcessSpec
---@param streams table<string, core.Stream>
---@param engine "namespaces"|"landlock"|nil
---@return core.Failure?
local function launch(started, spec, streams, engine)
  if engine then
    local why = spec.sandbox.engine ~= "landlock" and no_namespaces or nil
    started.box = require("luaexec.sandbox").open(spec.sandbox, engine, why, spec.logs)
  end
  local keeper = started.keeper
  local sent, failure = keeper:launch(launch_for(spec, streams, started.box))
  if not sent then
    return failure
  end
  loop.wait({ fd = keeper:descriptor() })
  local report, refusal = keeper:report()
  started.terminal = report and report.terminal
  return refusal
end

---@param spec ProcessSpec
---@param streams table<string, core.Stream>
---@param engine "namespaces"|"landlock"|nil
---@return Started?
---@return core.Failure?
local function attempt(spec, streams, engine)
  local isolation = engine and require("luaexec.sandbox").engine(engine).isolation(spec.sandbox)
  local keeper, failure = keepers.take(isolation or { namespaces = false })
  if not keeper then
    return nil, failure
  end
  local started = { keeper = keeper }
  local ok, problem = pcall(launch, started, spec, streams, engine)
  if ok and not problem then
    return started
  end
  keepers.dismiss(keeper)
  if started.box then
    started.box:close()
  end
  return nil, ok and problem or { kind = "setup", message = tostring(problem) }
end

---Only a failure that no plan could have caused leads to the weaker engine.
---@param spec ProcessSpec
---@param streams table<string, core.Stream>
---@return Started?
---@return core.Failure?
return function(spec, streams)
  if not spec.sandbox then
    return attempt(spec, streams)
  end
  if spec.sandbox.engine ~= "landlock" and not no_namespaces then
    local started, failure = attempt(spec, streams, "namespaces")
    if not failure or failure.kind ~= "unavailable" then
      return started, failure
    end
    no_namespaces = failure.message
  end
  return attempt(spec, streams, "landlock")
end
