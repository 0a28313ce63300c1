-- Whether a request may run: `before`, the seed gate, the rules, `decide`, and approval.
local core = require "luaexec.core"
local exec_limits = require "luaexec.request.exec_limits"
local lazy = require "luaexec.base.lazy"
local requests = require "luaexec.request.fields"
local resolve = require "luaexec.policy.resolve"
local results = require "luaexec.request.result"
local shape = require "luaexec.base.shape"
local state = require "luaexec.workspace.state"
local tables = require "luaexec.base.tables"

local commands = lazy "luaexec.request.commands"
local consent = lazy "luaexec.request.consent"
local hosts = lazy "luaexec.request.hosts"
local is_build = lazy "luaexec.request.builds"

---@class Verdict
---@field decision Decision
---@field reason? string
---@field commands table[]
---@field grants? string[] those that need approval, by their real paths

local authorize = {}

---@param ending any what a `before` hook returned
---@param where string
---@return Result
local function early_result(ending, where)
  local fields = { status = results.STATUS, message = shape.bytes, data = shape.anything }
  local of = shape.record(fields, function(given)
    return not given.status and "needs a status" or nil
  end)
  ending = shape.check(of, ending, "result", { source = where })
  local fallback = ending.status ~= "ok" and ("the policy answered %s"):format(ending.status) or nil
  local result = results.new(ending.status, ending.message or fallback)
  result.data = ending.data
  return result
end

---@param eval Evaluation
---@return Result? ending if a hook has ended the request
function authorize.before(eval)
  for _, hook in ipairs(eval:hooks("before")) do
    local ending = eval:revise(hook)
    if ending then
      return early_result(ending, hook.where)
    end
  end
  if eval.request.kind == "seed" then
    eval:amend({ tty = false }) -- on a terminal, programs page and colour what they print
  end
end

---Nothing overrides these: a seed runs before anyone could approve it.
---@param eval Evaluation
---@param caller Caller
---@return string?
local function seed_obstacle(eval, caller)
  if eval.request.restart then
    return "seed commands are not run again on a restart"
  elseif caller.no_seeds then
    return "seed commands are disabled by --no-seed-commands"
  end
  return not eval.settings.seed and "seed commands are disabled by the policy's `seed`" or nil
end

---@param context Context
---@return Verdict
local function by_rules(context)
  local eval = context.eval
  if requests.runs_a_command(eval.request) then
    exec_limits.enforce(eval)
    local layers = resolve.rules(eval)
    if layers[1] or eval.settings.default ~= "allow" then
      return commands.verdict(context, layers)
    end
  end
  return { decision = "allow", commands = core.json.list() }
end

---@param verdict Verdict
---@param hook Hook
---@param request Request
local function consult(verdict, hook, request)
  local decision, reason = hook.call(request, tables.deep_copy(verdict))
  if type(decision) == "table" and decision.decision then
    decision, reason = decision.decision, decision.reason
  end
  if decision ~= nil then
    local how = { source = hook.where }
    shape.check(shape.choice("allow", "ask", "deny"), decision, "the answer", how)
    reason = reason ~= nil and shape.check(shape.bytes, reason, "the reason", how) or nil
    local fallback = decision ~= "allow" and ("%s answered %s"):format(hook.where, decision) or nil
    verdict.reason = reason or decision == verdict.decision and verdict.reason or fallback
    verdict.decision = decision
  end
end

---Most requests have nothing to do with grants or answers, and are spared loading them.
---@param eval Evaluation
---@param verdict Verdict
---@return any
local function involves_consent(eval, verdict)
  local setting = eval.settings.grants
  return verdict.decision == "ask"
    or eval.request.grants
    or setting and setting.given and setting.given[1]
    or core.files.type(state.answers(eval.request.workspace))
end

---@param eval Evaluation
---@return boolean whether a rule that has counted says which hosts it is about
local function names_hosts(eval)
  for _, online in ipairs(eval.online or {}) do
    if online.hosts then
      return true
    end
  end
  return false
end

---@param context Context
---@return boolean
local function grants_a_host(context)
  for _, grant in ipairs(context.grants or {}) do
    if grant.access == "connect" then
      return true
    end
  end
  return false
end

---@param context Context
---@param verdict Verdict
---@return any whether the user may be asked about a registry while the line runs
local function may_ask_for_a_registry(context, verdict)
  local request = context.eval.request
  local has_listener = context:way_to_ask()
    and request.kind ~= "seed"
    and not context.caller.dry_run
  return has_listener and verdict.commands[1] and is_build(context.eval)
end

---Grants come after `decide`, which therefore cannot spare one its approval.
---@param context Context
---@return Verdict
function authorize.verdict(context)
  local eval = context.eval
  local obstacle = eval.request.kind == "seed" and seed_obstacle(eval, context.caller)
  if obstacle then
    return { decision = "deny", reason = obstacle, commands = core.json.list() }
  end
  local verdict = by_rules(context)
  for _, hook in ipairs(eval:hooks("decide")) do
    consult(verdict, hook, eval:shown())
  end
  if context.caller.floor and verdict.decision ~= "deny" then
    verdict = tables.overlay(verdict, context.caller.floor)
  end
  local is_open = verdict.decision ~= "deny" and requests.takes_grants(eval.request)
  if is_open and names_hosts(eval) then
    hosts.review(context, verdict)
  end
  if is_open and involves_consent(eval, verdict) then
    consent.review(context, verdict)
  end
  local may_ask = is_open and may_ask_for_a_registry(context, verdict)
  if may_ask or verdict.decision ~= "deny" and grants_a_host(context) then
    hosts.review_grants(context, verdict, may_ask)
  end
  return verdict
end

---Whether the verdict lets the request run, without asking anybody.
---@param verdict Verdict
---@param request Request
---@return boolean
function authorize.permits(verdict, request)
  return verdict.decision == "allow"
    or verdict.decision == "ask" and request.approved and request.kind ~= "seed"
end

---Asks a person, where that would help.
---@param context Context
---@return Result? refusal unless the request may run
function authorize.refusal(context)
  local eval, verdict = context.eval, assert(context.verdict)
  local request = eval.request
  local answer = (context.consent or verdict.decision == "ask") and consent.settle(context)
  if authorize.permits(verdict, eval.request) then
    return nil
  elseif context.scope.cancelled.is_set then
    return results.new("cancelled", "the request was cancelled before the command started")
  elseif request.kind == "seed" then
    local status = request.required and not request.restart and "denied" or "skipped"
    return results.new(status, verdict.reason)
  elseif answer == "no" then
    return results.new("ask", "the user said no: " .. (verdict.reason or "it needs approval"))
  end
  return results.new(verdict.decision == "ask" and "ask" or "denied", verdict.reason)
end

return authorize
