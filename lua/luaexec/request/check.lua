-- What `check` shows: the verdict and the plan, with no secret in them.
local authorize = require "luaexec.request.authorize"
local core = require "luaexec.core"
local fail = require "luaexec.base.fail"
local lazy = require "luaexec.base.lazy"
local plans = require "luaexec.request.plan"
local redact = require "luaexec.request.redact"

local hosts = lazy "luaexec.request.hosts"

---@class Check: Verdict
---@field plan? Plan

---So that a list that is empty is still a list in JSON.
---@param sandbox SandboxSettings
local function mark_lists(sandbox)
  for _, field in ipairs({ "read", "write", "protect", "hide", "sockets", "own" }) do
    core.json.list(sandbox[field])
  end
  core.json.list(sandbox.syscalls.allow)
  core.json.list(sandbox.syscalls.deny)
end

---The commands of a request that no rule had to look at.
---@param context Context
---@return table[]
local function unjudged_commands(context)
  local listed = core.json.list()
  for index, command in ipairs(context.eval:commands()) do
    listed[index] = { argv = command.argv, decision = context.verdict.decision }
  end
  return listed
end

---@param context Context
---@return Check
return function(context)
  local ending = authorize.before(context.eval)
  if ending and ending.status == "error" then
    fail(ending.message --[[@as string]])
  end
  local check
  if ending then
    local reason = ending.message or "the policy answers without running the command"
    check = { decision = ending.status == "ask" and "ask" or "deny", reason = reason }
    check.commands = core.json.list()
  else
    context.verdict, context.plan = authorize.verdict(context), plans.make(context)
    check = context.verdict --[[@as Check]]
    check.commands = check.commands[1] and check.commands or unjudged_commands(context)
    check.decision, check.plan =
      authorize.permits(context.verdict, context.eval.request) and "allow" or check.decision,
      context.plan
    local asks_by = context.caller.asks_by
    if context.needs and check.decision == "ask" and (asks_by == "hook" or asks_by == "none") then
      hosts.conclude(context, true) -- a hook's check is the question
    end
    if context.plan.sandbox then
      mark_lists(context.plan.sandbox --[[@as SandboxSettings]])
    end
  end
  return redact.data(check, redact.secrets_of(context))
end
