-- `luaexec doctor`: starts a real command under each engine, and reports what was enforced.
local apparmor = require "luaexec.frontends.cli.apparmor"
local core = require "luaexec.core"
local fail = require "luaexec.base.fail"
local is_confined = require "luaexec.frontends.is_confined"
local output = require "luaexec.frontends.cli.output"
local run = require "luaexec.run"
local schema = require "luaexec.policy.schema"
local state = require "luaexec.workspace.state"
local tables = require "luaexec.base.tables"

local ENGINES = { "namespaces", "landlock" }

local MEANINGS = {
  landlock = "mounts and seccomp confine alone; boot Linux with landlock in lsm=",
  loopback = "a command's servers use the host's ports; before Linux 6.7 it can have none",
  metadata = "closed folders can be listed, and your other processes' command lines read",
  ports = "`host_ports` and `publish` have no effect; they need a supervisor with pidfd_getfd",
  protect = "a protected path is compared and put back, rather than kept read-only",
  signals = "your other processes can be signalled; Linux 6.12 closes this",
  sockets = "the host's Unix sockets are masked or refused as a whole; this needs Landlock ABI 9",
  supervisor = "no `blocked`, no rules at exec, and git's files are frozen; a supervisor needs "
    .. "Landlock ABI 2, and no seccomp listener above luaexec",
  tmp = "TMPDIR names a private folder, and /tmp is the host's",
}

local WATCHED = {
  cpus = "watched: the tree is stopped and continued to keep its average down",
  memory = "watched: the tree is killed once it is seen to use more",
  pids = "watched: the tree is killed once it is seen to have more",
}

local CGROUP_REMEDY = "run luaexec in a systemd user session with Delegate=cpu memory pids on "
  .. "user@.service, alone in a cgroup v2 that is delegated to you, or as root with /sys/fs/cgroup "
  .. "writable"

-- A setting that keeps user namespaces from working, its value then, and the remedy.
local OBSTACLES = {
  { "user/max_user_namespaces", "0", "run `sysctl -w user.max_user_namespaces=15000` as root" },
  {
    "kernel/unprivileged_userns_clone",
    "0",
    "run `sysctl -w kernel.unprivileged_userns_clone=1` as root",
  },
}

local CONFINED = "This is running inside a sandbox, as the commands of a confined agent do.\n"
  .. "No sandbox can be started from in here, which says nothing about this machine.\n"
  .. "To see what the machine can enforce, run `luaexec doctor` in a terminal of your own."

local HEADING = "luaexec %s on Linux %s, Landlock ABI %d"

---@param name string below /proc/sys
---@return string?
local function kernel_setting(name)
  local file <close> = io.open("/proc/sys/" .. name)
  return file and file:read("l")
end

---@param engine string
---@return string
local function remedy(engine)
  if engine == "landlock" then
    return "boot Linux 6.1 or later with landlock in its lsm= parameter"
  end
  for _, obstacle in ipairs(OBSTACLES) do
    if kernel_setting(obstacle[1]) == obstacle[2] then
      return obstacle[3]
    end
  end
  local is_restricted = kernel_setting("kernel/apparmor_restrict_unprivileged_userns") == "1"
  return is_restricted and apparmor.remedy()
    or "allow user namespaces; a container also needs its seccomp profile and /proc masks lifted"
end

---@param sandbox SandboxSettings?
---@param limits Limits
---@return Process?
---@return core.Failure?
local function try(sandbox, limits)
  local spec =
    { argv = { "/bin/sh", "-c", ":" }, cwd = "/", env = core.environment(), timeout = 10 }
  spec.sandbox, spec.limits, spec.grace = sandbox, limits, 1
  return run.spawn(spec)
end

---@param engine string
---@return { available: boolean, degraded: string[]?, problem: string?, remedy: string? }
local function examine(engine)
  local process <close>, failure =
    try(schema.complete_sandbox({ engine = engine, workspace = "/" }), {})
  local outcome = process and process:wait()
  if outcome and outcome.exit_code == 0 then
    local degraded = outcome.sandbox.degraded
    local puts_back = engine == "landlock" and tables.contains(degraded, "supervisor")
    tables.append(degraded, puts_back and { "protect" } or nil)
    table.sort(degraded)
    return { available = true, degraded = degraded }
  end
  local problem = failure and (failure.cause or failure.message) or "a test command failed"
  return { available = false, problem = problem, remedy = remedy(engine) }
end

---@return { available: boolean, methods: table<string, string>, problem: string?, remedy: string? }
local function examine_limits()
  local process <close>, failure = try(nil, { memory = 64 << 20, cpus = 1, pids = 16 })
  local degraded = not process or process:wait().sandbox.degraded[1]
  local extension = process and process.extension --[[@as LimitsExtension?]]
  local methods = extension and extension:methods() or {}
  return {
    available = not degraded,
    methods = methods,
    problem = failure and failure.message,
    remedy = degraded and CGROUP_REMEDY or nil,
  }
end

---@param limits table
---@return string[]
local function describe_limits(limits)
  local verdict = limits.problem and "do not work: " .. limits.problem
    or limits.available and "enforced by the kernel"
    or "degraded"
  local lines = { "", "limits: " .. verdict }
  for _, name in ipairs(tables.sorted_keys(limits.methods)) do
    local method = limits.methods[name]
    lines[#lines + 1] = ("  %-6s %s"):format(name, method == "watch" and WATCHED[name] or method)
  end
  lines[#lines + 1] = limits.remedy and "  to get a cgroup: " .. limits.remedy
  return lines
end

---@param report table
---@return string
local function describe(report)
  local lines = {
    HEADING:format(core.version, report.kernel, report.landlock_abi),
    "state folder: " .. report.state,
  }
  if report.confined then
    return ("%s\n\n%s\n"):format(lines[1], CONFINED)
  end
  for _, name in ipairs(ENGINES) do
    local engine = report.engines[name]
    local verdict = not engine.available and "does not work: " .. engine.problem
      or name == report.engine and "works, and is the one that is used"
      or "works"
    tables.append(lines, { "", ("%s: %s"):format(name, verdict) })
    lines[#lines + 1] = engine.remedy and "  to get it: " .. engine.remedy
    for _, what in ipairs(engine.degraded or {}) do
      lines[#lines + 1] = ("  degraded %-10s %s"):format(what, MEANINGS[what])
    end
  end
  tables.append(lines, describe_limits(report.limits))
  return table.concat(lines, "\n") .. "\n"
end

---@param parsed Options
---@return integer status 0 if some engine works
return function(parsed)
  if table.concat(parsed.operands, " ") == "apparmor" and not parsed.json then
    output.answer(apparmor.profile())
    return 0
  elseif parsed.operands[1] or next(parsed.request) then
    fail("usage: luaexec doctor [--json | apparmor]")
  end
  local report = { version = core.version, engines = {}, state = state.roots()[1] }
  report.kernel, report.landlock_abi = kernel_setting("kernel/osrelease"), core.landlock_abi()
  report.confined = is_confined()
  for _, name in ipairs(ENGINES) do
    report.engines[name] = report.confined
        and { available = false, problem = "this is inside a sandbox" }
      or examine(name)
    report.engine = report.engine or report.engines[name].available and name or nil
  end
  report.limits = report.confined and { available = false, methods = {} } or examine_limits()
  if parsed.json then
    output.json(report)
  else
    output.answer(describe(report))
  end
  return report.engine and 0 or 1
end
