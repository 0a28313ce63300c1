-- The plan: everything about a run, as plain data. It shares tables with the policy and with other
-- plans, so whoever hands one to a policy or a host copies it.
local core = require "luaexec.core"
local env = require "luaexec.request.env"
local fail = require "luaexec.base.fail"
local lazy = require "luaexec.base.lazy"
local paths = require "luaexec.base.paths"
local schema = require "luaexec.policy.schema"
local shell = require "luaexec.request.shell"
local state = require "luaexec.workspace.state"
local tables = require "luaexec.base.tables"
local views = require "luaexec.sandbox.view"

local credentials = lazy "luaexec.request.credentials"
local grants = lazy "luaexec.request.grants"

---@class Plan: PlannedSettings
---@field argv string[]
---@field cwd string
---@field env table<string, string>
---@field stdin string|false|nil nil is whatever the host offers
---@field tty boolean
---@field sandbox SandboxSettings|false

---@class SandboxSettings
---@field granted? string[] the real paths that grants open for writing
---@field policy? string which tells its world from the workspace's others
---@field own? string[] those that nothing opens: the policy's files and the audit log

local plan = {}

local SEED_TIMEOUT = 60
local SEED_CAPTURE = { limit = 900000, merge = true, stream = false }
local SESSION_CAPTURE = { merge = true }

---@param eval Evaluation
---@param caller Caller
---@return number|false
local function timeout(eval, caller)
  local wanted, settings = eval.request.timeout, eval.settings
  if caller.is_session then
    return settings.tools.session_timeout
  elseif wanted == nil then
    return eval.request.kind == "seed" and SEED_TIMEOUT or settings.timeout
  end
  local most = settings.max_timeout
  if most == nil then
    most = settings.timeout
  end
  return most and math.min(wanted or most, most) or wanted
end

---The request's own variables open nothing: a host may take them from a model.
---@param set table<string, string|false> the policy's
---@return table<string, string>? those that name paths
local function path_variables(set)
  local found = {}
  for name, value in pairs(set) do
    found[name] = value and (value:find("^/") or value:find(":/[^/]")) and value or nil
  end
  return next(found) and found or nil
end

---A policy that has been edited is another, and must not reach what the old one has left running.
---@param eval Evaluation
---@return string
local function edition_of(eval)
  local parts = { eval:policy_identity() }
  for _, path in ipairs(eval.policy.files) do
    local status = core.files.stat((paths.resolve(path)))
    parts[#parts + 1] = tostring(status and status.modified)
  end
  return table.concat(parts, " ")
end

---@param context Context
---@return SandboxSettings|false
function plan.sandbox(context)
  local eval = context.eval
  local sandbox = eval.settings.sandbox and tables.copy(eval.settings.sandbox)
  if sandbox then
    sandbox.workspace = eval.request.workspace
    sandbox.variables = path_variables(eval.settings.env.set)
    sandbox.network = eval:bind_allow(sandbox.network)
    sandbox.protect = tables.append(tables.copy(sandbox.protect), eval:own_files())
    tables.append(sandbox.protect, context.caller.protect)
    sandbox.policy = sandbox.loopback == "shared" and edition_of(eval) or nil
    sandbox.own = eval:real_own_files()
    if context.caller.read and context.caller.read[1] then
      sandbox.read = tables.append(tables.copy(sandbox.read), context.caller.read)
    end
    if eval.settings.credentials[1] then
      credentials.confine(sandbox, eval.settings.credentials)
    end
    if context.grants then
      grants.widen(context, sandbox)
    end
    if context.caller.guest then
      context.caller.guest:widen(context, sandbox)
    end
  end
  return context:restrict(sandbox)
end

---@param context Context
---@return string[] real paths
function plan.writable_trees(context)
  local sandbox = plan.sandbox(context)
  return sandbox and views.of(sandbox).write or { "/" }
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

---@param eval Evaluation
---@param sandbox SandboxSettings|false
---@return string
local function working_folder(eval, sandbox)
  local cwd, request = eval:cwd(), eval.request
  if not sandbox then
    return cwd
  elseif not paths.within(cwd, request.workspace) then
    local view = views.of(sandbox)
    if view:barrier(cwd) and not assert(view.home).entered[cwd] then
      fail("the working folder %s is closed by sandbox.home; sandbox.read would open it", cwd)
    elseif not view:is_listed(cwd) or view:behind_tmp(cwd) then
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
  return name and state.cache(state.roots()[1], workspace, name) or nil
end

---@param eval Evaluation
---@return string[] argv
---@return string|false|nil stdin
---@return boolean? is_source the command's text is that stdin
local function invocation(eval)
  local request = eval.request
  local stdin = eval.settings.stdin and request.stdin
  if not request.command then
    return request.argv or {}, stdin
  end
  local argv, text = shell.invocation(eval.settings.shell, request.command)
  if text and stdin then
    fail("this policy's shell reads the command from stdin, so the request cannot have stdin too")
  end
  return argv, text or stdin, text ~= nil
end

---@param context Context
---@param sandbox SandboxSettings|false|nil if plan.sandbox() has been asked already
---@return Plan
function plan.make(context, sandbox)
  local eval, caller, made = context.eval, context.caller, {}
  local request, settings = eval.request, eval.settings
  local argv, stdin, is_source = invocation(eval)
  made.argv, made.stdin, made.sandbox = argv, stdin, sandbox or plan.sandbox(context)
  made.cwd = working_folder(eval, made.sandbox)
  local place = { cwd = made.cwd, cache = cache_folder(made.sandbox, request.workspace) }
  made.env = env.build(settings.env, env.of_host(), place, request.env)
  -- On a terminal, source would be taken for typing, and held-back questions would get no answer.
  local is_unseen = caller.terminal and not settings.capture.stream
  made.tty = request.tty and not is_source and not is_unseen or false
  for _, name in ipairs(schema.IN_PLAN) do
    made[name] = settings[name]
  end
  local imposed = request.kind == "seed" and SEED_CAPTURE or caller.is_session and SESSION_CAPTURE
  made.timeout, made.capture =
    timeout(eval, caller), imposed and tables.overlay(made.capture, imposed) or made.capture
  return made
end

return plan
