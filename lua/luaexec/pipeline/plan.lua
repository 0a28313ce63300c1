-- The plan: everything about a run, as plain data. It shares tables with the policy and with other
-- plans, so whoever hands one to a policy or a host copies it.
local fail = require "luaexec.base.fail"
local paths = require "luaexec.base.paths"
local tables = require "luaexec.base.tables"

---@class Plan
---@field argv string[]
---@field cwd string
---@field env table<string, string>
---@field stdin string|false|nil nil is whatever the host offers
---@field tty boolean
---@field sandbox SandboxSettings|false
---@field limits Limits
---@field timeout number|false
---@field idle_timeout number|false
---@field grace number
---@field capture CaptureSettings

local plan = {}

local SEED_TIMEOUT = 60
local SEED_CAPTURE = { limit = 900000, merge = true, stream = false }
local SESSION_CAPTURE = { merge = true }

---@param case Case
---@return number|false
local function timeout(case)
  local wanted, settings = case.request.timeout, case.settings
  if case.job.is_session then
    return settings.tools.session_timeout
  elseif wanted == nil then
    return case.request.kind == "seed" and SEED_TIMEOUT or settings.timeout
  end
  local most = settings.max_timeout
  if most == nil then
    most = settings.timeout
  end
  return most and math.min(wanted or most, most) or wanted
end

---A dry run is a transaction that reaches nobody, whatever the policy says.
---@param sandbox SandboxSettings|false
---@param job Job
---@return SandboxSettings|false
function plan.for_job(sandbox, job)
  if job.dry_run and not sandbox then
    fail("--dry-run needs a sandbox, and this policy has none")
  elseif job.dry_run and sandbox then
    job.is_cut_off = job.is_cut_off or sandbox.network ~= false or sandbox.sockets[1] ~= nil
    sandbox.transaction, sandbox.network, sandbox.sockets = true, false, {}
  end
  return sandbox
end

---@param case Case
---@return SandboxSettings|false
function plan.sandbox(case)
  local sandbox = case.settings.sandbox and tables.copy(case.settings.sandbox)
  if sandbox then
    sandbox.workspace = case.request.workspace
    sandbox.network = case:bind_allow(sandbox.network)
    sandbox.protect = tables.append(tables.copy(sandbox.protect), case:own_files())
  end
  return plan.for_job(sandbox, case.job)
end

---@param case Case
---@return string[] real paths
function plan.writable_trees(case)
  local sandbox = plan.sandbox(case)
  return sandbox and require("luaexec.sandbox.view").of(sandbox).write or { "/" }
end

---@param sandbox SandboxSettings
---@return boolean
local function shows_workspace(sandbox)
  for _, list in ipairs({ sandbox.read, sandbox.write }) do
    for _, path in ipairs(list) do
      local tree = paths.resolve(paths.absolute(path, sandbox.workspace))
      if paths.within(sandbox.workspace, tree) then
        return true
      end
    end
  end
  return false
end

---@param case Case
---@param sandbox SandboxSettings|false
---@return string
local function working_folder(case, sandbox)
  local cwd, request = case:cwd(), case.request
  if not sandbox then
    return cwd
  elseif not paths.within(cwd, request.workspace) then
    local view = require("luaexec.sandbox.view").of(sandbox)
    if not view:granted(cwd) or view:behind_tmp(cwd) then
      fail("the working folder %s is outside the workspace, where the policy cannot read", cwd)
    end
  end
  return (request.cwd or shows_workspace(sandbox)) and cwd or "/tmp"
end

---@param sandbox SandboxSettings|false
---@param workspace string
---@return string?
local function cache_folder(sandbox, workspace)
  local name = not sandbox or sandbox.cache -- with no sandbox, {{cache}} still has to be somewhere
  local state = name and require "luaexec.sandbox.state"
  return state and state.cache(state.roots()[1], workspace, name) or nil
end

---@param case Case
---@return string[] argv
---@return string|false|nil stdin
---@return boolean? is_source the command's text is that stdin
local function invocation(case)
  local request = case.request
  local stdin = case.settings.stdin and request.stdin
  if not request.command then
    return request.argv or {}, stdin
  end
  local argv, text =
    require("luaexec.pipeline.shell").invocation(case.settings.shell, request.command)
  if text and stdin then
    fail("this policy's shell reads the command from stdin, so the request cannot have stdin too")
  end
  return argv, text or stdin, text ~= nil
end

---@param case Case
---@param sandbox SandboxSettings|false|nil if plan.sandbox() has been asked already
---@return Plan
function plan.make(case, sandbox)
  local request, settings = case.request, case.settings
  local argv, stdin, is_source = invocation(case)
  sandbox = sandbox or plan.sandbox(case)
  local cwd = working_folder(case, sandbox)
  local place = { cwd = cwd, cache = cache_folder(sandbox, request.workspace) }
  local env = require "luaexec.pipeline.env"
  local imposed = request.kind == "seed" and SEED_CAPTURE or case.job.is_session and SESSION_CAPTURE
  -- On a terminal, source would be taken for typing, and held-back questions would get no answer.
  local is_unseen = case.job.relays_terminal and not settings.capture.stream
  return {
    argv = argv,
    cwd = cwd,
    env = env.build(settings.env, case:caller(), place, request.env),
    stdin = stdin,
    tty = request.tty and not is_source and not is_unseen or false,
    sandbox = sandbox,
    limits = settings.limits,
    timeout = timeout(case),
    idle_timeout = settings.idle_timeout,
    grace = settings.grace,
    capture = imposed and tables.overlay(settings.capture, imposed) or settings.capture,
  }
end

return plan
