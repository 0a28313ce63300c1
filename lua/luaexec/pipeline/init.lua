-- The one path that every request takes:  before, decide, plan, run, success, after.
local core = require "luaexec.core"
local decide = require "luaexec.pipeline.decide"
local fail = require "luaexec.base.fail"
local judge = require "luaexec.pipeline.judge"
local new_case = require "luaexec.pipeline.case"
local new_job = require "luaexec.pipeline.job"
local paths = require "luaexec.base.paths"
local plans = require "luaexec.pipeline.plan"
local requests = require "luaexec.pipeline.request"
local results = require "luaexec.pipeline.result"
local state = require "luaexec.sandbox.state"
local tables = require "luaexec.base.tables"

local pipeline = {}

local CUT_OFF = "a dry run gets no network and none of the host's sockets, since what it did "
  .. "there could not be discarded"

---@param case Case
local function open_log(case)
  local path = not case.log and case.settings.audit
  if path then
    case.log = require("luaexec.audit")(path, case.request.workspace)
    case.job:defer(function()
      case.log:close()
    end)
  end
end

---@param case Case
---@param stage "deciding"|"running"
local function promise_record(case, stage)
  if case.log then
    case.log:promise(case, stage)
  end
end

---Settings may depend on `approved`, so they are worked out again once a person has agreed.
---@param case Case
local function seek_approval(case)
  local ask, request = case.job.ask, case.request
  if ask and case.verdict.decision == "ask" and request.kind ~= "seed" then
    case:amend({ approved = ask(case.verdict, request) })
  end
end

---@param case Case
---@return Result
local function run_command(case)
  if not requests.runs_a_command(case.request) then
    fail('a request of kind "%s" comes from a tool, and runs no command', case.request.kind)
  end
  local hooks, sandbox = case:hooks("run"), plans.sandbox(case)
  if hooks[1] then
    case.plan = plans.make(case, sandbox)
    case.job.acting = true
    return require("luaexec.pipeline.run_hooks")(case, hooks)
  end
  -- The sandbox goes first, so that the kernel builds it while the rest is planned.
  local needs = { sandbox = sandbox, tty = case.request.tty, logs = case:logs() }
  needs.limits = case.settings.limits
  local ahead <close> = require("luaexec.process.start").ahead(needs)
  case.ahead, case.plan = ahead, plans.make(case, sandbox)
  return require("luaexec.pipeline.execute")(case, case.plan)
end

---What a hook's error leaves of the run is kept, but it is no longer a verdict on it.
---@param result Result
---@param step fun(case: Case, result: Result)
---@param case Case
local function attempt(result, step, case)
  local done, problem = pcall(step, case, result)
  if not done then
    results.settle(result, "error", tostring(problem))
  end
end

---Ends a commit that was cut short in the workspace or above it, if this request may write there.
---@param case Case
---@param hints string[]
local function recover_commit(case, hints)
  local workspace, job = case.request.workspace, case.job
  while not core.files.type(state.folder(state.roots()[1], workspace) .. "/journal") do
    if workspace == "/" then
      return
    end
    workspace = paths.parent(workspace)
  end
  local trees = job.dry_run and {} or plans.writable_trees(case)
  local options = { workspace = workspace, trees = trees, cancelled = job.cancelled, hints = hints }
  require("luaexec.writer").recover(options)
end

---@param case Case
---@param result Result
local function list_changes(case, result)
  case.job:end_processes()
  case.review = require("luaexec.transaction.review")(case.job.transaction)
  result.changes = case.review:changes()
end

---@param case Case
---@param result Result
local function end_transaction(case, result)
  local job = case.job
  if result.ok and job.cancelled.is_set then
    results.settle(result, "cancelled", "the request was cancelled before its changes landed")
  end
  case.review:conclude(result, job)
  if job.on_review then
    job.on_review(case.review, case:secrets())
  end
end

---@param case Case
---@return Result
local function run_and_judge(case)
  local hints = {}
  recover_commit(case, hints)
  local ran, result = pcall(case.job.action or run_command, case)
  case.job.acting = false
  if not ran then
    result = results.settle(case.last_run or results.new("error"), "error", tostring(result))
  end
  hints[#hints + 1] = case.job.is_cut_off and CUT_OFF or nil
  tables.append(result.hints, hints)
  if case.job.transaction then
    attempt(result, list_changes, case)
  end
  attempt(result, judge.success, case)
  judge.enforce(case, result)
  if case.review then
    attempt(result, end_transaction, case)
  end
  return result
end

---@param case Case
---@param fields table
---@return Result
local function carry_out(case, fields)
  case:accept(fields)
  local ending = decide.before(case)
  open_log(case)
  promise_record(case, "deciding")
  if ending then
    return ending
  end
  case.verdict = decide.verdict(case)
  if not decide.permits(case) then
    seek_approval(case)
  end
  if not decide.permits(case) then
    return decide.refusal(case)
  end
  promise_record(case, "running")
  return run_and_judge(case)
end

---@param case Case
---@param result Result
local function write_log(case, result)
  if result.status == "error" then
    pcall(open_log, case)
  end
  if case.log then
    case.log:write(case, result)
  end
end

---@param case Case
---@param fields table a request that is malformed
local function salvage(case, fields)
  case:adopt(requests.salvage(fields))
end

---@param case Case
---@param fields table
---@return Result
local function run_case(case, fields)
  local done, result = pcall(carry_out, case, fields)
  result = done and result or results.new("error", tostring(result))
  local landed = result.ok and case.review and not case.job.dry_run
  if case.request then
    attempt(result, judge.after, case)
  else
    pcall(salvage, case, fields)
  end
  if case.request then
    attempt(result, write_log, case)
  end
  if landed and not result.ok then
    result.message = "the changes have landed, but " .. result.message
  end
  if result.message then
    result.message = require("luaexec.process.capture").redact(result.message, case:secrets())
  end
  return result
end

---Never raises: whatever goes wrong is a result with the status "error".
---@param policy Policy
---@param fields table the request
---@param job Job?
---@return Result
function pipeline.run(policy, fields, job)
  job = job or new_job()
  return job:perform(run_case, new_case(policy, job), fields)
end

---Raises if the request or the policy is at fault.
---@param policy Policy
---@param fields table the request
---@param job Job?
---@return Check
function pipeline.check(policy, fields, job)
  job = job or new_job()
  local case = new_case(policy, job)
  case:accept(fields)
  return job:perform(require "luaexec.pipeline.check", case)
end

return pipeline
