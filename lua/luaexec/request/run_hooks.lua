-- Lets a policy's `run` hooks wrap the run. What they pass in and out is checked.
local capture = require "luaexec.process.capture"
local core = require "luaexec.core"
local execute = require "luaexec.request.execute"
local fail = require "luaexec.base.fail"
local meter = require "luaexec.base.meter"
local paths = require "luaexec.base.paths"
local results = require "luaexec.request.result"
local schema = require "luaexec.policy.schema"
local shape = require "luaexec.base.shape"
local shapes = require "luaexec.policy.shapes"
local tables = require "luaexec.base.tables"

local PLAN = shape.record({
  argv = shapes.argv,
  cwd = shape.name,
  env = shapes.env,
  stdin = shape.or_false(shape.bytes),
  tty = shape.boolean,
  sandbox = shape.or_false(schema.placed_sandbox),
})
for _, name in ipairs(schema.IN_PLAN) do
  PLAN.fields[name] = schema.shape.fields[name]
end

local NUMBER = {
  expected = "a whole number",
  accept = function(value)
    return math.type(value) and math.tointeger(value) or nil
  end,
}

-- A result, or the outcome of a process that the hook started itself.
local RESULT = shape.record({
  id = shape.name,
  status = results.STATUS,
  ok = shape.boolean,
  message = shape.bytes,
  exit_code = NUMBER,
  signal = NUMBER,
  stdout = shape.bytes,
  stderr = shape.bytes,
  stdout_bytes = NUMBER,
  stderr_bytes = NUMBER,
  truncated = shape.boolean,
  redactions = NUMBER,
  duration_ms = NUMBER,
  usage = shape.table,
  limit = shape.name,
  sandbox = shape.table,
  tampered = shape.list(shape.bytes),
  blocked = shape.list(shape.table),
  hints = shape.list(shape.bytes),
  changes = shape.table,
  more_changes = NUMBER,
  undoable = shape.boolean,
  data = shape.anything,
  timed_out = shape.name,
  cancelled = shape.boolean,
  error = shape.bytes,
})

---No hook can lift the protection of the policy's files and the audit log.
---@param context Context
---@param given table
---@param planned SandboxSettings|false
---@return SandboxSettings
local function merged_sandbox(context, given, planned)
  local fields = tables.overlay(planned or {}, given)
  fields.syscalls = tables.overlay(planned and planned.syscalls or {}, given.syscalls)
  local box = schema.complete_sandbox(fields, context.eval.request.workspace)
  box.network, box.protect = context.eval:bind_allow(box.network), tables.copy(box.protect)
  for _, path in ipairs(context.eval:own_files()) do
    box.protect[#box.protect + 1] = not tables.contains(box.protect, path) and path or nil
  end
  box.own = context.eval:real_own_files()
  return box
end

---What the hook leaves out stays as it was planned, so that forgetting the sandbox keeps it.
---@param context Context
---@param given table
---@param planned Plan
---@param where string
---@return Plan
local function checked_plan(context, given, planned, where)
  local plan = tables.overlay(planned, shape.check(PLAN, given, "plan", { source = where }))
  plan.capture = tables.overlay(planned.capture, plan.capture)
  plan.limits = tables.overlay(planned.limits, plan.limits)
  plan.sandbox = plan.sandbox and merged_sandbox(context, plan.sandbox, planned.sandbox)
  plan.sandbox = context:restrict(plan.sandbox)
  plan.cwd = paths.folder(plan.cwd, context.eval.request.workspace, "the working folder")
  return plan
end

---@param given table
---@param where string
---@return Status
---@return string?
local function implied_status(given, where)
  if given.error then
    return "error", given.error
  elseif given.timed_out then
    return "timeout", "the command timed out"
  elseif given.cancelled then
    return "cancelled", "the command was cancelled"
  elseif not given.exit_code and not given.signal then
    fail("%s: the result needs a status or an exit_code", where)
  end
  local ending = results.ending(given)
  return ending and "failed" or "ok", ending
end

---A hook may change `status` or `ok`, and leave the other as it was.
---@param given table
---@param where string
---@param was Status? if run() gave the hook this table
---@return Status
---@return string?
local function intended_status(given, where, was)
  local status, message = given.status, nil
  if not status then
    status, message = implied_status(given, where)
  end
  if status == "ok" and given.ok == false and (was or "ok") == "ok" then
    return "failed", where .. " does not accept the result"
  end
  return status, message
end

---@param context Context
---@param given any
---@param where string
---@param was Status?
---@return Result
local function checked_result(context, given, where, was)
  if type(given) ~= "table" then
    fail("%s: must return a result, as run(plan) gives one", where)
  end
  given = shape.check(RESULT, given, "result", { source = where })
  local status, message = intended_status(given, where, was)
  given.timed_out, given.cancelled, given.error = nil, nil, nil
  given.id, given.undoable = nil, nil -- this request gets its own
  local result = tables.overlay(results.new(status), given)
  for _, stream in ipairs({ "stdout", "stderr" }) do
    result[stream .. "_bytes"] = given[stream .. "_bytes"] or #result[stream]
    local secrets = context.plan.capture.redact and context:secrets() or nil
    result[stream] = capture.redact(result[stream], secrets)
  end
  core.json.list(result.hints)
  core.json.list(result.blocked)
  local outdated = status == "ok" and given.message == results.ending(given)
  return results.settle(result, status, not outdated and given.message or message)
end

---@param context Context
---@param hooks Hook[]
---@param depth integer how many of them are left to call
---@param plan Plan
---@return Result
local function run_through(context, hooks, depth, plan)
  local hook = hooks[depth]
  if not hook then
    return tables.deep_copy(execute(context, plan))
  end
  local offered, statuses = tables.deep_copy(plan), setmetatable({}, { __mode = "k" })
  local run = meter.free(function(given)
    context.eval:insist_on_request(hook.where)
    local inner = checked_plan(context, given or offered, plan, hook.where)
    local result = run_through(context, hooks, depth - 1, inner)
    statuses[result] = result.status
    return result
  end)
  local answer = hook.call(offered, context.eval:shown(), run)
  return checked_result(context, answer, hook.where, statuses[answer])
end

---@param context Context
---@param hooks Hook[]
---@return Result
return function(context, hooks)
  return run_through(context, hooks, #hooks, context.plan)
end
