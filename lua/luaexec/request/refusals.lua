-- What a request makes of its supervisor's work: answers to its questions, and `blocked`.
local capture = require "luaexec.process.capture"
local lazy = require "luaexec.base.lazy"
local resolve = require "luaexec.policy.resolve"

local checkout_question = lazy "luaexec.request.checkouts"
local connections = lazy "luaexec.request.connections"
local consent = lazy "luaexec.request.consent"
local exec_rules = lazy "luaexec.request.exec_rules"
local is_quiet = lazy "luaexec.request.quiet_hosts"
local views = lazy "luaexec.sandbox.view"

local refusals = {}

---@param context Context
---@return string[]? globs for the programs that a rule could refuse
function refusals.programs(context)
  return resolve.rules(context.eval)[1] and exec_rules.programs(context) or nil
end

---@param context Context
---@return Authority
function refusals.authority(context)
  return {
    judge_exec = function(exec)
      if not resolve.rules(context.eval)[1] then
        return "allow"
      end
      return exec_rules.judge(context, exec)
    end,
    foresee = function(view, exec)
      return checkout_question(context, view, exec)
    end,
    judge_connection = function(plea)
      return connections.judge(context, plea)
    end,
    explain_refusal = function(plea)
      return not is_quiet(plea.host) and connections.explain(context, plea) or nil
    end,
    has_opened = function(path)
      return consent.has_opened(context, path)
    end,
    ask = function(question)
      return consent.ask(context, question)
    end,
  }
end

---The supervisor does not hold a command's first exec, so a git that is started with no shell is
---asked about here.
---@param context Context
---@param plan Plan
---@return { question: Question, answer: string }? ending if it may not start
function refusals.before_start(context, plan)
  local is_git = plan.sandbox and ("/" .. plan.argv[1]):find("/git$")
  local view = is_git and (context.seen or views.of(plan.sandbox))
  local exec = { argv = plan.argv, file = plan.argv[1], cwd = plan.cwd }
  local question = view and view.is_supervised and checkout_question(context, view, exec)
  local answer = question and consent.ask(context, question)
  return question and answer ~= "yes" and { question = question, answer = answer } or nil
end

---@param context Context
---@param ending { question: Question, answer: string } where the command was ended
---@return Status
---@return string
function refusals.status(context, ending)
  if ending.answer == "unanswered" then
    return "ask", consent.explain(context, ending.question)
  end
  return "denied", consent.explain_refusal(context, ending.question)
end

---@param events Event[]
---@param secrets core.Secrets?
---@param blocked Blocked[] gets them
function refusals.list(events, secrets, blocked)
  local seen = {}
  for _, event in ipairs(events) do
    local refusal, connection = event.refusal, event.connection
    local host = connection and connection.outcome == "refused" and connection.host
    if connection and host then
      host = host:find(":") and "[" .. host .. "]" or host
      local target = ("%s:%d"):format(host, connection.port)
      refusal = { kind = "connect", target = target, program = connection.program or "" }
    end
    if refusal and not seen[refusal.kind .. refusal.target] then
      seen[refusal.kind .. refusal.target] = true
      blocked[#blocked + 1] = {
        kind = refusal.kind,
        target = capture.redact(refusal.target, secrets),
        program = capture.redact(refusal.program, secrets),
      }
    end
  end
end

return refusals
