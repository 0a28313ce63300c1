-- Runs a program for luaexec's own ends, beside a request's command. What it reads may be that
-- command's work, and may make it run that command's code, so it has no more rights.
local capture = require "luaexec.process.capture"
local paths = require "luaexec.base.paths"
local run = require "luaexec.run"
local schema = require "luaexec.policy.schema"
local tables = require "luaexec.base.tables"

local SECONDS, BYTES = 60, 8 << 20

---@param context Context
---@param plan Plan
---@param may_write boolean?
---@return SandboxSettings
local function sandbox_for(context, plan, may_write)
  local own = plan.sandbox or schema.complete_sandbox({}, context.eval.request.workspace)
  local apart = tables.overlay(own, {
    tmp = "private",
    cache = false,
    network = false,
    loopback = "private",
    sockets = {},
    keys = false,
    transaction = false,
    on_unavailable = "error",
  })
  local read = tables.append(tables.copy(own.read), own.write)
  local read_only = { read = read, write = {}, granted = {}, protect = {}, protect_git = false }
  return may_write and apart or tables.overlay(apart, read_only)
end

---@param context Context
---@param argv string[]
---@param folder string absolute
---@param may_write boolean? what the command may; otherwise it changes nothing
---@param input string?
---@return string? stdout if it succeeded
return function(context, argv, folder, may_write, input)
  local plan = context.plan or assert(context.forecast).plan
  local cwd, type = paths.resolve(folder)
  local output = capture.new({ limit = BYTES, keep = "head" })
  local spec = { argv = argv, cwd = cwd, env = plan.env, stdin = input, stdout = output }
  spec.sandbox, spec.limits = sandbox_for(context, plan, may_write), {}
  spec.timeout, spec.grace = SECONDS, 0
  local running <close> = type == "directory" and run.spawn(spec) or nil
  local succeeded = running and running:wait().exit_code == 0
  return succeeded and not output:counts().truncated and output:text() or nil
end
