-- One request on its way: who asked, what the policy makes of it, and what has happened so far.
local core = require "luaexec.core"
local env = require "luaexec.request.env"
local fail = require "luaexec.base.fail"
local lazy = require "luaexec.base.lazy"
local network = require "luaexec.sandbox.network"
local new_evaluation = require "luaexec.request.evaluation"
local new_scope = require "luaexec.process.scope"
local plans = require "luaexec.request.plan"
local read_project = require "luaexec.request.project"
local requests = require "luaexec.request.fields"
local run = require "luaexec.run"
local tables = require "luaexec.base.tables"
local views = require "luaexec.sandbox.view"

local caches = lazy "luaexec.home.caches"
local new_transaction = lazy "luaexec.workspace.transaction"

---What a frontend brings to a request. Nothing writes to it.
---@class Caller
---@field scope? Scope through which it can cancel the request
---@field on_event? Emit
---@field wants_output? boolean as events
---@field ask? fun(question: Question): UserAnswer? a way to ask a person; it may be ended where it waits
---@field answer? UserAnswer a person's, if the request comes again because that person has approved it
---@field asks_by? "command_line"|"tool"|"hook"|"none" how to ask for a grant, if not by the field
---@field action? fun(context: Context): Result what to do in place of running a command
---@field floor? { decision: Decision, reason: string } the mildest verdict that the policy can give it
---@field input? string what that action writes
---@field transcript? Transcript what may be recorded of the `chars` of an input
---@field stdin? core.Readable|true what the command reads if the request has no text for it
---@field terminal? { window: Window?, has_stderr: boolean } its own, which it relays
---@field reads_terminal? boolean `stdin` is a terminal
---@field is_session? boolean a shell session, which tools.session_timeout bounds
---@field prelude? string what the shell runs before the command, on the same line, if it is bash
---@field read? string[] more for sandbox.read
---@field protect? string[] more for sandbox.protect
---@field guest? Guest the wrapped agent that it runs, or is a command of
---@field no_seeds? boolean
---@field dry_run? boolean run in a transaction, and discard it

---@class Context
---@field caller Caller
---@field scope Scope
---@field eval Evaluation
---@field events Event[] all but the output
---@field id string
---@field came integer by the wall clock
---@field log? AuditLog set by the pipeline as it goes, as are the next three
---@field verdict? Verdict
---@field plan? Plan
---@field is_running? boolean what starts now stands for the command, and is no mere helper
---@field transaction? Transaction
---@field history? RequestHistory
---@field seen? View|false what the sandbox shows, once that has been needed
---@field forecast? Forecast how the command would run, while rules look ahead
---@field is_discarding? boolean a rule has named work of the user's that it destroys
---@field found? Project
---@field learned? core.Secret[] the values of its credentials
---@field write_back? WriteBack
---@field grants? AnyGrant[]
---@field needs? Needs the hosts that an approval opens
---@field tools_survey? Survey|false the registries of the line's tools, once a grant makes them matter
---@field ready_logins? table<string, true> the registries whose logins go with their grants
---@field consent? Consent
---@field shell? string[] the argv of the process that runs its line, if luaexec has not started that
---@field has_job? boolean a command has left processes that go on
---@field continues? string in such a job, the id of the request that has left it
local Context = {}
Context.__index = Context

---@param event Event
---@return boolean?
function Context:emit(event)
  self.events[#self.events + 1] = event.type ~= "output" and event or nil
  if event.type == "started" then
    self.scope:adopt(event.process)
  end
  return self.caller.on_event and self.caller.on_event(event)
end

---@param type EventType
---@return Event[]
function Context:events_of(type)
  local found = {}
  for _, event in ipairs(self.events) do
    found[#found + 1] = event.type == type and event or nil
  end
  return found
end

---What a command has left running has nobody to ask, since its caller has had the result.
---@return (fun(question: Question): UserAnswer?)?
function Context:way_to_ask()
  return not self.has_job and self.caller.ask or nil
end

---A dry run is a transaction that reaches nobody, whatever the policy says.
---@param sandbox SandboxSettings|false
---@return SandboxSettings|false
function Context:restrict(sandbox)
  if self.caller.dry_run then
    sandbox = sandbox or fail("--dry-run needs a sandbox, and this policy has none")
    local has_ports = (network.table(sandbox).host_ports or {})[1]
    if network.reaches_out(sandbox) or has_ports or sandbox.sockets[1] then
      self:emit({ type = "cut_off" })
    end
    sandbox.transaction, sandbox.network, sandbox.sockets = true, false, {}
    sandbox.loopback = "private"
    sandbox.keys = sandbox.keys and { sign = sandbox.keys.sign }
  end
  return sandbox
end

---Adds what every sandbox of the request has in common.
---@generic T: SandboxSpec
---@param needs T
---@return T needs
function Context:add_shared(needs)
  ---@cast needs SandboxSpec
  if needs.sandbox and needs.sandbox.transaction and not self.transaction then
    self.transaction = new_transaction(self.caller.dry_run)
    self.scope:defer(function()
      self.transaction:close()
    end)
  end
  if needs.sandbox and needs.sandbox.cache then
    needs.caches = caches.named_in(needs.sandbox, requests.line(self.eval.request))
  end
  needs.recorded = self.history and self.history:places()
  needs.logs = self.log and { [self.log.path] = true }
  needs.transaction = needs.sandbox and needs.sandbox.transaction and self.transaction or nil
  return needs
end

---Starts a process that belongs to the request.
---@param spec ProcessSpec
---@return Process?
---@return core.Failure?
function Context:spawn(spec)
  spec.emit = spec.emit or function(event)
    return self:emit(event)
  end
  spec.history = spec.history or self.history
  return run.spawn(self:add_shared(spec))
end

---The command's variables or, without a plan, those that the policy and the request would give it.
---@return table<string, string>?
function Context:variables()
  if self.plan or not self.eval.request then
    return self.plan and self.plan.env
  end
  local given = {}
  pcall(function() -- the policy may be at fault, and the message about that needs redacting too
    for name, value in pairs(self.eval.settings.env.set) do
      given[name] = value or nil
    end
  end)
  return tables.overlay(given, self.eval.request.env)
end

---@return View|false
function Context:view()
  if self.seen == nil then
    local sandbox = plans.sandbox(self)
    self.seen = sandbox and views.of(sandbox)
  end
  return self.seen
end

function Context:forget_view()
  self.seen, self.found = nil, nil
end

---Settings may depend on the approval, and are worked out anew.
function Context:approve()
  self.eval:amend({ approved = true })
  self:forget_view()
end

---@param project Project
---@param secrets core.Secret[]?
---@return Project
local function with_secrets(project, secrets)
  return secrets
      and tables.overlay(
        project,
        { secrets = tables.append(tables.copy(secrets), project.secrets) }
      )
    or project
end

---The workspace as it was before the command ran.
---@return Project
function Context:project()
  local function may_read(path)
    local is_known, view = pcall(self.view, self) -- if the policy is at fault, nothing runs
    return not is_known or not view or view:granted(path)
  end
  self.found = self.found
    or self.eval.request and with_secrets(read_project(self.eval, may_read), self.learned)
  return self.found or { secrets = {}, files = {}, installed = {} }
end

---@param secrets core.Secret[] more to redact, until the request ends
function Context:learn(secrets)
  self.found = with_secrets(self:project(), secrets)
  self.learned = tables.append(tables.copy(secrets), self.learned)
end

---@param variables table<string, string>? the command's, if a hook may have changed them
---@return core.Secrets?
function Context:secrets(variables)
  return env.secrets(env.of_host(), variables or self:variables(), self:project().secrets)
end

---@param policy Policy
---@param caller Caller?
---@return Context
return function(policy, caller)
  local self =
    setmetatable({ caller = caller or {}, events = {}, came = core.wall_clock() }, Context)
  self.id = ("%016x"):format(math.random(0))
  self.scope, self.eval = self.caller.scope or new_scope(), new_evaluation(policy, self)
  return self
end
