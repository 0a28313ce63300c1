-- Tells a keeper what to start.
local keepers = require "luaexec.process.keepers"
local memo = require "luaexec.base.memo"

---A command that a keeper has started.
---@class Launched
---@field keeper Keeper
---@field handles core.Descriptor[] what came with the report that it has started
---@field box? Sandbox
---@field extension? Extension

---@alias Launcher fun(spec: ProcessSpec, streams: Streams): Launched?, core.Failure?

local launch = {}

---The soft limit on descriptors that commands get, if luaexec has raised its own.
---@type integer?
launch.usual_open_files = nil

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
function launch.describe(spec, streams, box)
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
    linger = spec.find_heir and (not box or box.view.is_supervised) and spec.background,
    cpu_time = limits.cpu_time and math.ceil(limits.cpu_time),
    file_size = limits.file_size,
    open_files = limits.open_files,
    usual_open_files = launch.usual_open_files,
    stops_flood = limits.flood and not limits.pids,
  }
end

---With no sandbox, and no limits on the tree.
---@type Launcher
function launch.unconfined(spec, streams)
  local keeper, failure = keepers.take({ namespaces = false })
  if not keeper then
    return nil, failure
  end
  failure = select(2, keeper.process:set_up({}))
    or keeper:launch(launch.describe(spec, streams.theirs))
  local handles
  if not failure then
    handles, failure = keeper:await_start(spec.timeout)
  end
  if not handles then
    keeper:dismiss()
  end
  return handles and { keeper = keeper, handles = handles }, failure
end

return launch
