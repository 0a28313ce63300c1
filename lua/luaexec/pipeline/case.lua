-- One request on its way through one policy: its settings, its hooks and its secrets.
local core = require "luaexec.core"
local fail = require "luaexec.base.fail"
local loop = require "luaexec.base.loop"
local meter = require "luaexec.base.meter"
local paths = require "luaexec.base.paths"
local requests = require "luaexec.pipeline.request"
local resolve = require "luaexec.policy.resolve"
local tables = require "luaexec.base.tables"

---@class Case
---@field policy Policy
---@field job Job
---@field came integer by the wall clock
---@field request Request checked, and out of the policy's reach
---@field copy? Request what the policy sees of it
---@field draft? { request: Request, original: Request, author: string } the copy that `before` is changing
---@field settings Settings each worked out on first use
---@field resolving table<string, boolean>
---@field account Account
---@field ahead? Prepared
---@field review? Review
---@field known_caller? Caller
---@field verdict? Verdict
---@field plan? Plan
---@field last_run? Result that a `run` hook has asked for
---@field terminal? { has_stderr: boolean } if the last run had one
---@field gaps? Gap[] in the output of its runs, the latest first
---@field log? AuditLog
---@field bound_allow? Allow the last that bind_allow() has made
---@field parsed? { key: string, commands: table[], copies: table[]? }
local Case = {}
Case.__index = Case

---@class Hook
---@field where string
---@field call function

---@param name string
---@return Hook[] the furthest ancestor's first
function Case:hooks(name)
  local hooks = {}
  for _, layer in ipairs(self.policy.layers) do
    local code = layer.values[name]
    if code then
      local where = layer.file .. ": " .. name
      local function call(...)
        return self:call(where, code, ...)
      end
      hooks[#hooks + 1] = { where = where, call = call }
    end
  end
  return hooks
end

---@param field string
---@return any
function Case:resolve(field)
  if self.resolving[field] then
    fail("%s: %s depends on itself, through request.commands", self.policy.name, field)
  end
  self.resolving[field] = true
  local value = resolve.setting(self, field)
  self.resolving[field] = false
  self.settings[field] = value
  return value
end

---The real working folder.
---@return string
function Case:cwd()
  local request = self.request
  return request.cwd and paths.folder(request.cwd, request.workspace, "the working folder")
    or request.workspace
end

---Forgets what followed from the last request.
---@param request Request checked
function Case:adopt(request)
  self.request, self.copy = request, nil
  self.job.workspace, self.resolving, self.parsed = request.workspace, {}, nil
  self.settings = setmetatable(tables.copy(self.policy.constants), {
    __index = function(_, field)
      return self.resolving[field] ~= false and self:resolve(field) or rawget(self.settings, field)
    end,
  })
end

---@param fields table as a host wrote them
function Case:accept(fields)
  self:adopt(requests.check(fields))
end

---@param fields table valid ones, from luaexec itself
function Case:amend(fields)
  self:adopt(tables.overlay(self.request, fields))
end

---Most hooks leave the request as it was, which needs no second check.
function Case:take_draft()
  local draft = assert(self.draft)
  if not tables.equal(draft.request, self.request) then
    self:adopt(requests.check_revision(draft.request, draft.original, draft.author))
  end
end

---@param case Case
---@param copy Request
---@param key "commands"|"only"
---@return any
local function derived_field(case, copy, key)
  local verdict = require "luaexec.pipeline.verdict"
  if case.draft and case.draft.request == copy then
    case:take_draft()
  end
  return key == "commands" and verdict.shown_commands(case)
    or meter.free(function(request, ...)
      if type(request) ~= "table" then
        fail("write request:only(...), with a colon")
      end
      return verdict.only(case, { ... })
    end)
end

---@return Request
function Case:new_copy()
  return setmetatable(requests.copy(self.request), {
    __index = function(copy, key)
      return (key == "commands" or key == "only") and meter.free(derived_field)(self, copy, key)
        or nil
    end,
  })
end

---The request, to be given to the policy's code.
---@return Request
function Case:shown()
  self.copy = self.copy or self:new_copy()
  return self.copy
end

---Lets a `before` hook change the request.
---@param hook Hook
---@return any ending what it returned, if that ends the request
function Case:revise(hook)
  local request = self:new_copy()
  self.draft = { request = request, original = self.request, author = hook.where .. ": request" }
  local ending, reason = hook.call(request)
  if not ending and reason then
    fail('%s: to refuse, return { status = "denied", message = ... }', hook.where)
  end
  self:adopt(self.request) -- settings may depend on what the hook did to `state`
  self:take_draft()
  self.draft = nil
  return ending ~= request and ending or nil
end

---A later change would come after the rules, or the settings, have looked.
---@param where string
function Case:insist_on_request(where)
  if self.copy and not tables.equal(self.copy, self.request) then
    self.copy = nil
    fail("%s changes the request, which only `before` may; put notes inside request.state", where)
  end
end

---@param case Case
---@param where string
---@param done boolean
---@param ... any
---@return ...
local function conclude(case, where, done, ...)
  if not done then
    case.copy = nil -- so that `after` is not blamed
    error(..., 0)
  end
  case:insist_on_request(where)
  return ...
end

---Calls the policy's code.
---@param where string the file and the field
---@param code function
---@param ... any
---@return ...
function Case:call(where, code, ...)
  loop.share()
  return conclude(self, where, pcall(meter.call, self.account, where, code, ...))
end

---Gives a `network.allow` function its request, and holds it to the policy's budget.
---@param network any
---@return any network
function Case:bind_allow(network)
  local allow = type(network) == "table" and network.allow
  if type(allow) ~= "function" or allow == self.bound_allow then
    return network
  end
  function self.bound_allow(host, port)
    return self:call(self.policy.name .. ": sandbox.network.allow", allow, host, port, self:shown())
  end
  return { allow = self.bound_allow }
end

---What every sandbox protects: the policy's files and the audit log.
---@return string[]
function Case:own_files()
  return tables.append(tables.copy(self.policy.files), { self.settings.audit or nil })
end

---The protected files that luaexec itself appends to.
---@return table<string, true>?
function Case:logs()
  return self.log and { [self.log.path] = true }
end

---@return Caller
function Case:caller()
  self.known_caller = self.known_caller or require("luaexec.pipeline.env").caller()
  return self.known_caller
end

---The command's variables or, without a plan, those that the policy and the request would give it.
---@return table<string, string>?
function Case:variables()
  if self.plan or not self.request then
    return self.plan and self.plan.env
  end
  local given = {}
  pcall(function() -- the policy may be at fault, and the message about that needs redacting too
    for name, value in pairs(self.settings.env.set) do
      given[name] = value or nil
    end
  end)
  return tables.overlay(given, self.request.env)
end

---@param variables table<string, string>? the command's, if a hook may have changed them
---@return core.Secrets?
function Case:secrets(variables)
  return require("luaexec.pipeline.env").secrets(self:caller(), variables or self:variables())
end

---@param policy Policy
---@param job Job
---@return Case
return function(policy, job)
  local account = meter.account(policy.world.string)
  job.case =
    setmetatable({ policy = policy, job = job, account = account, came = core.wall_clock() }, Case)
  return job.case
end
