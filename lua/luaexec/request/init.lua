-- The one path that every request takes:  before, decide, plan, run, success, after.
local after = require "luaexec.request.after"
local authorize = require "luaexec.request.authorize"
local capture = require "luaexec.process.capture"
local core = require "luaexec.core"
local execute = require "luaexec.request.execute"
local fail = require "luaexec.base.fail"
local lazy = require "luaexec.base.lazy"
local new_context = require "luaexec.request.context"
local paths = require "luaexec.base.paths"
local plans = require "luaexec.request.plan"
local refusals = require "luaexec.request.refusals"
local requests = require "luaexec.request.fields"
local results = require "luaexec.request.result"
local run = require "luaexec.run"
local safeguards = require "luaexec.request.safeguards"
local state = require "luaexec.workspace.state"
local success = require "luaexec.request.success"
local tables = require "luaexec.base.tables"

local abridge = lazy "luaexec.diff.abridge"
local check = lazy "luaexec.request.check"
local grants = lazy "luaexec.request.grants"
local new_history = lazy "luaexec.request.history"
local hosts = lazy "luaexec.request.hosts"
local open_audit_log = lazy "luaexec.audit"
local record = lazy "luaexec.request.record"
local review_of = lazy "luaexec.workspace.transaction.review"
local run_hooks = lazy "luaexec.request.run_hooks"
local writer = lazy "luaexec.workspace.writer"

local pipeline = {}

local CUT_OFF = "a dry run gets no network and none of the host's sockets, since what it did "
  .. "there could not be discarded"

---@param context Context
local function open_log(context)
  local path = not context.log and context.eval.settings.audit
  if path then
    context.log = open_audit_log(path, context.eval.request.workspace, context.id)
    context.scope:defer(function()
      context.log:close()
    end)
  end
end

---A poll of a shell session is no more than a look at its output, and an undo records itself.
---@param context Context
local function open_history(context)
  local eval = context.eval
  local is_poll = eval.request.kind == "input" and (eval.request.chars or "") == ""
  local is_recorded = not (context.caller.dry_run or is_poll or eval.request.kind == "undo")
  if is_recorded and eval.settings.history then
    context.history = new_history(context)
  end
end

---@param context Context
---@param message string what the record says if luaexec is killed from here on
local function promise_record(context, message)
  if context.log then
    context.log:promise(record(context, results.new("error", message)))
  end
end

---@param context Context
---@return Result
local function act(context)
  safeguards.prepare(context)
  return assert(context.caller.action)(context)
end

---@param context Context
---@return Result
local function run_command(context)
  local eval = context.eval
  if not requests.runs_a_command(eval.request) then
    fail('a request of kind "%s" comes from a tool, and runs no command', eval.request.kind)
  end
  local hooks, sandbox = eval:hooks("run"), plans.sandbox(context)
  if hooks[1] then
    context.plan, context.is_running = plans.make(context, sandbox), true
    safeguards.prepare(context)
    return run_hooks(context, hooks)
  end
  -- The sandbox goes first, so that the kernel builds it while the rest is planned.
  local needs = { sandbox = sandbox, tty = eval.request.tty, limits = eval.settings.limits }
  needs.programs, needs.guest = refusals.programs(context), context.caller.guest
  local ahead <close> = run.ahead(context:add_shared(needs))
  context.plan, context.seen = plans.make(context, sandbox), ahead.box and ahead.box.view
  safeguards.prepare(context)
  return execute(context, context.plan, ahead)
end

---What a hook's error leaves of the run is kept, but its status no longer says how that went.
---@param result Result
---@param step function
---@param ... any
---@return any
local function attempt(result, step, ...)
  local done, value = pcall(step, ...)
  if not done then
    results.settle(result, "error", tostring(value))
  end
  return done and value or nil
end

---Ends a commit that was cut short in the workspace or above it, if this request may write there.
---@param context Context
---@return string[] hints
local function recover_commit(context)
  local workspace, root, hints = context.eval.request.workspace, state.roots()[1], {}
  while not core.files.type(state.folder(root, workspace) .. "/journal") do
    if workspace == "/" then
      return hints
    end
    workspace = paths.parent(workspace)
  end
  local trees = context.caller.dry_run and {} or plans.writable_trees(context)
  writer.recover({
    workspace = workspace,
    trees = trees,
    cancelled = context.scope.cancelled,
    hints = hints,
  })
  return hints
end

---@param context Context
---@param result Result
---@return Review
local function list_changes(context, result)
  context.scope:end_processes()
  local review = review_of(context.transaction)
  result.changes = review:changes()
  return review
end

---@param context Context
---@param result Result
---@param review Review
local function end_transaction(context, result, review)
  if result.ok and context.scope.cancelled.is_set then
    results.settle(result, "cancelled", "the request was cancelled before its changes landed")
  end
  review:conclude(result, context.scope.cancelled, context.history)
  context:emit({ type = "reviewed", review = review, context = context })
end

---@param context Context
---@return Result
local function carry_out(context)
  local hints = recover_commit(context)
  local ran, result = pcall(context.caller.action and act or run_command, context)
  context.is_running = false
  if not ran then
    local last = table.remove(context:events_of("collected"))
    result = results.settle(last and last.result or results.new("error"), "error", tostring(result))
  end
  hints[#hints + 1] = context:events_of("cut_off")[1] and CUT_OFF
  tables.append(tables.append(result.hints, hints), context.consent and context.consent.hints)
  local has_begun = context.transaction and context.transaction.began
  local review = has_begun and attempt(result, list_changes, context, result)
  if context.history and not context.transaction then
    attempt(result, context.history.list_so_far, context.history, result)
  end
  attempt(result, success.consult, context, result)
  success.enforce(context, result)
  if review then
    attempt(result, end_transaction, context, result, review)
  end
  attempt(result, safeguards.conclude, context, result.hints)
  return result
end

---@param context Context
---@param fields table
---@return Result
local function respond(context, fields)
  context.eval:accept(fields)
  local ending = authorize.before(context.eval)
  open_log(context)
  open_history(context)
  promise_record(context, "luaexec was killed before the request ran")
  if ending then
    return ending
  end
  context.verdict = authorize.verdict(context)
  local refusal = authorize.refusal(context)
  if refusal then
    return refusal
  end
  promise_record(context, "luaexec was killed while the request ran")
  if context.grants then
    grants.prepare(context)
  end
  return carry_out(context)
end

---@param context Context
---@param result Result
local function write_log(context, result)
  if result.status == "error" then
    pcall(open_log, context)
  end
  if context.log then
    context.log:write(record(context, result, true))
  end
end

---The history has them all. A transaction's are in no other place, and were asked for.
---@param context Context
---@param result Result
local function abridge_changes(context, result)
  if result.changes and result.changes[1] and not context.transaction then
    local secrets = context:secrets()
    result.changes, result.more_changes = abridge(result.changes, results.MOST_CHANGES)
    for _, change in ipairs(secrets and result.changes or {}) do
      change.path = capture.redact(change.path, secrets)
    end
  end
end

---@param context Context
---@param fields table
---@return Result
local function run_request(context, fields)
  local eval = context.eval
  local done, result = pcall(respond, context, fields)
  result = done and result or results.new("error", tostring(result))
  result.id = context.id
  if context.history then
    context.scope:end_processes()
    attempt(result, context.history.conclude, context.history, result)
  end
  if context.needs then
    hosts.conclude(context, result.status == "ask")
  end
  local landed = result.ok and context:events_of("reviewed")[1] and not context.caller.dry_run
  if eval.request then
    attempt(result, after, eval, result)
  else -- it is malformed
    pcall(function()
      eval:adopt(requests.salvage(fields))
    end)
  end
  if eval.request then
    attempt(result, write_log, context, result)
  end
  abridge_changes(context, result)
  if landed and not result.ok then
    result.message = "the changes have landed, but " .. result.message
  end
  local message = result.message and capture.redact(result.message, context:secrets())
  result.message, result.redactions =
    message, result.redactions + (message ~= result.message and 1 or 0)
  return result
end

---Never raises: whatever goes wrong is a result with the status "error".
---@param policy Policy
---@param fields table the request
---@param caller Caller?
---@return Result
function pipeline.run(policy, fields, caller)
  local context = new_context(policy, caller)
  return context.scope:run(run_request, context, fields)
end

---Calls `look` with a request that will not run. Raises if the request or the policy is at fault.
---@generic T
---@param policy Policy
---@param fields table the request
---@param caller Caller?
---@param look fun(context: Context): T
---@return T
function pipeline.inspect(policy, fields, caller, look)
  local context = new_context(policy, caller)
  context.eval:accept(fields)
  return context.scope:run(look, context)
end

---Raises as inspect() does.
---@param policy Policy
---@param fields table the request
---@param caller Caller?
---@return Check
function pipeline.check(policy, fields, caller)
  return pipeline.inspect(policy, fields, caller, check)
end

return pipeline
