-- Questions for a request's user: before it runs, and while the supervisor holds one of its calls.
local answers = require "luaexec.workspace.answers"
local capture = require "luaexec.process.capture"
local grants = require "luaexec.request.grants"
local paths = require "luaexec.base.paths"
local redact = require "luaexec.request.redact"
local requests = require "luaexec.request.fields"
local tables = require "luaexec.base.tables"
local text = require "luaexec.base.text"
local unless = require "luaexec.base.unless"

local consent = {}

---@class Question
---@field kind "exec"|"write"|"connect"|"request" the last is about a request that has not started
---@field target string a quoted command line, quoted real paths, or HOST:PORT
---@field opens? string[] those paths
---@field program? string
---@field reason string
---@field grants? string[] what a yes would grant
---@field always? string[] what the answer "always" would store, if it is on offer

---@alias UserAnswer "yes"|"always"|"no"

---@class GivenAnswer
---@field subject string
---@field answer UserAnswer|"unanswered"
---@field by? "user"|"approval"|"stored"|"policy"

---What a request has been told, and has asked.
---@class Consent
---@field came_approved boolean by its host, and not by an answer that it has had since
---@field standing table<string, "policy"|"stored"> the subjects that need no asking
---@field awaited Remembered[] the questions at which the last run of the same request was ended
---@field lasting string[] what "always" would store, as the answer about the whole request
---@field known table<string, "yes"|"no"|"unanswered"> by subject
---@field stored table<string, true> the subjects that have been answered "always" since it came
---@field opened string[] the protected paths that git may change
---@field given GivenAnswer[] for the audit log
---@field forgotten? integer how many of those no longer count
---@field hints string[]

local MOST_RECORDED = 100

local HOW_TO_ASK = {
  command_line = "%s would allow it",
  request = "the request can ask for it, with %s",
  tool = "to ask the user for it, call again with %s",
  hook = "to ask the user for it, run the command again with this as its first line: %s",
}

---@param request Request
---@return string
local function line_of(request)
  return request.command
    or text.command_line(request.argv or request.paths or { request.chars or "" })
end

---An answer that was given under one policy must not widen another that was chosen for being narrow.
---@param eval Evaluation
---@return Asker
local function asker_of(eval)
  return { workspace = eval.request.workspace, policy = eval:policy_identity() }
end

---Tells this request from others, whichever frontend it comes through.
---@param context Context
---@return Asker
local function request_asker(context)
  local line = capture.redact(line_of(context.eval.request), redact.secrets_of(context))
  local request =
    text.command_line({ context.caller.dry_run and "dry" or "", context.eval:cwd(), line })
  return tables.overlay(asker_of(context.eval), { request = request })
end
consent.request_asker = request_asker

---@param eval Evaluation
---@return boolean
local function answers_last(eval)
  return eval.settings.grants and eval.settings.grants.always or false
end

---@param eval Evaluation
---@return table<string, "policy"|"stored">
local function standing_subjects(eval)
  local standing = {}
  for _, stored in ipairs(answers_last(eval) and answers.list(asker_of(eval)) or {}) do
    standing[stored.subject] = "stored"
  end
  for _, subject in ipairs(eval.settings.grants and eval.settings.grants.given or {}) do
    standing[subject] = "policy"
  end
  return standing
end

---A seed runs before anyone could approve it, so no answer counts for one.
---@param context Context
---@return Consent
local function state_of(context)
  local request = context.eval.request
  context.consent = context.consent
    or {
      came_approved = request.approved and request.kind ~= "seed",
      standing = request.kind ~= "seed" and standing_subjects(context.eval) or {},
      awaited = request.kind == "exec" and answers.list(request_asker(context)) or {},
      lasting = {},
      known = {},
      stored = {},
      opened = {},
      given = {},
      hints = {},
    }
  return context.consent
end

---@param self Consent
---@param subject string
---@param answer UserAnswer|"unanswered"
---@param by string?
local function note(self, subject, answer, by)
  if #self.given < MOST_RECORDED or by == "user" or not by then
    table.insert(self.given, { subject = subject, answer = answer, by = by })
  end
end

---A secret is never stored.
---@param context Context
---@param subjects string[]
---@return string[]? subjects if "always" may be offered for them
local function offer(context, subjects)
  local all = table.concat(subjects, " ")
  local is_safe = not capture.redact(all, redact.secrets_of(context)):find("[REDACTED]", 1, true)
  return subjects[1] and answers_last(context.eval) and is_safe and subjects or nil
end

---@param context Context
---@param subjects string[]?
local function store(context, subjects)
  for _, subject in ipairs(subjects or {}) do
    local is_stored, problem = pcall(answers.add, asker_of(context.eval), subject)
    if not is_stored then
      table.insert(state_of(context).hints, 'the answer "always" could not be stored: ' .. problem)
      return
    end
    state_of(context).stored[subject] = true
  end
end

---@param context Context
---@param question Question
---@return UserAnswer?
local function put(context, question)
  local ask, cancelled = context:way_to_ask(), context.scope.cancelled
  local answer = ask and not cancelled.is_set and unless({ cancelled }, ask, question) or nil
  return answer == "always" and not question.always and "yes" or answer
end

---An opaque command could do something else the next time.
---@param request Request
---@param verdict Verdict
---@return string? subject if the line is asked about, and an answer to that can last
local function line_subject(request, verdict)
  for _, command in ipairs(verdict.commands) do
    if command.opaque and command.decision == "ask" then
      return nil
    end
  end
  return verdict.decision == "ask" and request.kind == "exec" and "exec:" .. line_of(request) or nil
end

---Writing in the workspace sounds harmless, but such a grant is good only for what is guarded.
---@param subjects string[]
---@param workspace string
---@return string?
local function reason_for_grants(subjects, workspace)
  local form = subjects[2] and "the grants %s need approval" or "the grant %s needs approval"
  for _, subject in ipairs(subjects) do
    local path = subject:match("^write:(.*)")
    if path and (paths.within(path, workspace) or paths.within(workspace, path)) then
      form = form .. ", and would open all that is protected there, git's own files too"
      break
    end
  end
  return subjects[1] and form:format(text.printable(text.command_line(subjects)))
end

---Adds to a verdict that is no `deny`: the request's grants, and the answers that are remembered.
---@param context Context
---@param verdict Verdict
function consent.review(context, verdict)
  local self, request = state_of(context), context.eval.request
  local asked, refusal = grants.judge(context, self.standing)
  if not asked then
    verdict.decision, verdict.reason = "deny", refusal
    return
  end
  local line, reasons =
    line_subject(request, verdict), { reason_for_grants(asked, request.workspace) }
  local opened = context.needs and context.needs:describe() or ""
  if line and opened ~= "" and self.standing[line] ~= "policy" then
    line = line .. " # " .. opened -- the same line may come to lead elsewhere
  end
  for _, question in ipairs(context.caller.asks_by == "hook" and self.awaited or {}) do
    reasons[#reasons + 1] = question.reason -- an agent can ask only before a command starts
  end
  self.lasting = tables.append({ line }, asked)
  if reasons[1] then
    local by_rules = verdict.decision == "ask" and verdict.reason and verdict.reason:gsub("%.$", "")
    verdict.reason = table.concat(tables.append({ by_rules or nil }, reasons), "; ")
    verdict.decision, verdict.grants = "ask", asked[1] and asked
  elseif line and self.standing[line] and not request.approved then
    note(self, line, "yes", self.standing[line])
    context:approve()
  end
end

---Asks about the whole request, if its verdict needs that. An approval answers the last run's
---questions once, and a request without one starts afresh.
---@param context Context
---@return UserAnswer?
function consent.settle(context)
  local self, request, verdict = state_of(context), context.eval.request, assert(context.verdict)
  pcall(answers.forget, self.awaited)
  self.awaited = self.came_approved and self.awaited or {}
  if verdict.decision ~= "ask" or request.kind == "seed" then
    return nil
  end
  local always, answer = offer(context, self.lasting), context.caller.answer
  if not request.approved then
    local question = { kind = "request", target = line_of(request), reason = verdict.reason or "" }
    question.grants, question.always = verdict.grants, always
    answer = put(context, question)
  end
  store(context, answer == "always" and always or nil)
  if answer then
    note(self, "request", answer, "user")
  end
  if answer and answer ~= "no" then
    context:approve()
  end
  return answer
end

---@param context Context
---@param question Question
---@return Question as it may be shown and remembered
local function redacted(context, question)
  local shown, secrets = { kind = question.kind }, context:secrets()
  for _, field in ipairs({ "target", "program", "reason" }) do
    shown[field] = question[field] and capture.redact(question[field], secrets)
  end
  for index, grant in ipairs(question.grants or {}) do
    shown.grants = shown.grants or {}
    shown.grants[index] = capture.redact(grant, secrets)
  end
  return shown
end

---@param question Question
---@return string
local function subject_of(question)
  return (question.kind == "write" and "checkout" or question.kind) .. ":" .. question.target
end

---The reason, with all of the target in it.
---@param question Question
---@return string
local function in_full(question)
  local target, reason = text.printable(question.target), text.printable(question.reason)
  reason = reason:gsub("%.$", "")
  return reason:find(target, 1, true) and reason or ("`%s`: %s"):format(target, reason)
end

---An approval covers what its question named. One that no question has led to is the host's word
---on every `ask` rule.
---@param context Context
---@param question Question
---@return boolean
local function is_approved(context, question)
  local self = state_of(context)
  for _, earlier in ipairs(self.awaited) do
    if earlier.subject == subject_of(question) then
      return self.came_approved
    end
  end
  local was_asked = self.awaited[1] or context.caller.answer or context.verdict.decision == "ask"
  return self.came_approved and question.kind == "exec" and not was_asked
end

---The next run passes the earlier questions again on its way to this one.
---@param context Context
---@param question Question
local function leave_open(context, question)
  local asker = request_asker(context)
  for _, earlier in ipairs(state_of(context).awaited) do
    answers.add(asker, earlier.subject, earlier.reason)
  end
  answers.add(asker, subject_of(question), in_full(question))
end

---@param context Context
---@param question Question
---@return UserAnswer|"unanswered"
---@return string? by
local function find_answer(context, question)
  local subject, kind = subject_of(question), context.eval.request.kind
  local standing = state_of(context).standing[subject]
  if standing then
    return "yes", standing
  elseif is_approved(context, question) then
    return "yes", "approval"
  elseif kind == "seed" then
    return "unanswered"
  end
  -- Any command can have git write any text, so a checkout that is always allowed protects nothing.
  question.always = question.kind ~= "write" and offer(context, question.grants or { subject })
    or nil
  local answer = put(context, question)
  store(context, answer == "always" and question.always or nil)
  local is_ended = not answer and question.kind ~= "connect" -- without a host, a command goes on
  if is_ended and not context.scope.cancelled.is_set then
    pcall(leave_open, context, question) -- without it, the next run only asks again
  end
  return answer or "unanswered", answer and "user"
end

---Whether a held call may go on. A request asks each question once.
---@param context Context
---@param question Question
---@return "yes"|"no"|"unanswered"
function consent.ask(context, question)
  local self, subject = state_of(context), subject_of(question)
  if not self.known[subject] then
    local answer, by = find_answer(context, redacted(context, question))
    self.known[subject] = answer == "always" and "yes" or answer --[[@as "yes"|"no"|"unanswered"]]
    for _, covered in ipairs(question.grants or { subject }) do
      self.known[covered] = self.known[covered] or self.known[subject]
    end
    note(self, subject, answer, by)
    tables.append(self.opened, self.known[subject] == "yes" and question.opens or nil)
  end
  return self.known[subject]
end

---For a request that outlasts many commands: a no is about the command of its time.
---@param context Context
function consent.forget_refusals(context)
  local self = state_of(context)
  for subject, answer in pairs(self.known) do
    self.known[subject] = answer == "yes" and answer or nil
  end
  self.forgotten = #self.given
end

---Whether a yes has let git change that protected path.
---@param context Context
---@param path string real
---@return boolean
function consent.has_opened(context, path)
  return paths.holder(path, state_of(context).opened) ~= nil
end

---Whether an answer has given the request something that the next one would not have.
---@param context Context
---@return boolean
function consent.has_more_for_once(context)
  local self = state_of(context)
  for subject, answer in pairs(self.known) do
    if
      answer == "yes"
      and subject:find("^connect:")
      and not self.stored[subject]
      and not self.standing[subject]
    then
      return true
    end
  end
  for _, grant in ipairs(context.grants and grants.in_force(context) or {}) do
    if grant.needs_approval and not self.stored[grant.subject] then
      return true
    end
  end
  return context.eval.request.approved and context.eval:depends_on_approval() or false
end

---What the command has left running gets only what the next request would.
---@param context Context
function consent.forget_approvals(context)
  local self = state_of(context)
  for subject, answer in pairs(self.known) do
    self.known[subject] = (answer ~= "yes" or self.stored[subject]) and answer or nil
  end
  self.came_approved, self.awaited, self.opened = false, {}, {}
end

---The message of a command that was ended by a no.
---@param context Context
---@param question Question
---@return string
function consent.explain_refusal(context, question)
  return in_full(redacted(context, question))
    .. ". The user declined, and the command was ended there"
end

---The message of a command that was ended at a question.
---@param context Context
---@param question Question
---@return string
function consent.explain(context, question)
  local is_seed = context.eval.request.kind == "seed"
  return in_full(redacted(context, question))
    .. ". The command was ended there"
    .. (is_seed and "" or "; if approved, it runs again from the start")
end

---@param way string
---@param subjects string[]
---@return string
local function spell_grants(way, subjects)
  local words = {}
  for index, subject in ipairs(subjects) do
    words[index] = way == "command_line" and "--grant " .. text.quote(subject)
      or way == "hook" and "# luaexec grant " .. subject
      or ('"%s"'):format(subject:gsub('["\\]', "\\%0"))
  end
  return way == "command_line" and table.concat(words, " ")
    or way == "hook" and table.concat(words, ", and below it: ")
    or ("grants: [%s]"):format(table.concat(words, ", "))
end

---How the caller can ask for what was refused.
---@param context Context
---@param ... string grants, such as "write:PATH"
---@return string? clause nil if they cannot be given, or this caller has no way to ask
function consent.advice(context, ...)
  local request, way, subjects = context.eval.request, context.caller.asks_by or "request", {}
  local can_ask = way ~= "none" and request.kind ~= "seed" and requests.takes_grants(request)
  for index, grant in ipairs({ ... }) do
    subjects[index] = can_ask and grants.askable(context, grant)
    if not subjects[index] or text.printable(subjects[index]) ~= subjects[index] then
      return nil
    end
  end
  return HOW_TO_ASK[way]:format(spell_grants(way, subjects))
end

return consent
