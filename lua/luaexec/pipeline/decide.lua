-- Whether a request may run: `before`, the seed gate, the rules, `decide`, and approval.
local core = require "luaexec.core"
local exec_limits = require "luaexec.pipeline.exec_limits"
local requests = require "luaexec.pipeline.request"
local resolve = require "luaexec.policy.resolve"
local results = require "luaexec.pipeline.result"
local shape = require "luaexec.base.shape"
local tables = require "luaexec.base.tables"

---@class Verdict
---@field decision Decision
---@field reason? string
---@field commands table[]

local decide = {}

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

---@param case Case
---@return Result? ending if a hook has ended the request
function decide.before(case)
  for _, hook in ipairs(case:hooks("before")) do
    local ending = case:revise(hook)
    if ending then
      return early_result(ending, hook.where)
    end
  end
  if case.request.kind == "seed" then
    case:amend({ tty = false }) -- on a terminal, programs page and colour what they print
  end
end

---Nothing overrides these: a seed runs before anyone could approve it.
---@param case Case
---@return string?
local function seed_obstacle(case)
  if case.request.restart then
    return "seed commands are not run again on a restart"
  elseif case.job.no_seeds then
    return "seed commands are disabled by --no-seed-commands"
  end
  return not case.settings.seed and "seed commands are disabled by the policy's `seed`" or nil
end

---@param case Case
---@return Verdict
local function by_rules(case)
  if requests.runs_a_command(case.request) then
    exec_limits.enforce(case)
    local layers = resolve.rules(case)
    if layers[1] or case.settings.default ~= "allow" then
      return require("luaexec.pipeline.verdict").judge(case, layers)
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

---@param case Case
---@return Verdict
function decide.verdict(case)
  local obstacle = case.request.kind == "seed" and seed_obstacle(case)
  if obstacle then
    return { decision = "deny", reason = obstacle, commands = core.json.list() }
  end
  local verdict = by_rules(case)
  for _, hook in ipairs(case:hooks("decide")) do
    consult(verdict, hook, case:shown())
  end
  return verdict
end

---Whether the verdict lets the request run, without asking anybody.
---@param case Case
---@return boolean
function decide.permits(case)
  local decision, request = case.verdict.decision, case.request
  return decision == "allow" or decision == "ask" and request.approved and request.kind ~= "seed"
end

---@param case Case
---@return Result
function decide.refusal(case)
  local verdict, request = assert(case.verdict), case.request
  if case.job.cancelled.is_set then
    return results.new("cancelled", "the request was cancelled before the command started")
  elseif request.kind == "seed" then
    local status = request.required and not request.restart and "denied" or "skipped"
    return results.new(status, verdict.reason)
  end
  return results.new(verdict.decision == "ask" and "ask" or "denied", verdict.reason)
end

return decide
