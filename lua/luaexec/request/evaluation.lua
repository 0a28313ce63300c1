-- A policy applied to one request: the settings that it comes to, and calls into its code.
local fail = require "luaexec.base.fail"
local lazy = require "luaexec.base.lazy"
local loop = require "luaexec.base.loop"
local meter = require "luaexec.base.meter"
local paths = require "luaexec.base.paths"
local requests = require "luaexec.request.fields"
local resolve = require "luaexec.policy.resolve"
local tables = require "luaexec.base.tables"

local commands = lazy "luaexec.request.commands"

---@class Evaluation
---@field policy Policy
---@field account Account
---@field request Request checked, and out of the policy's reach
---@field copy? Request what the policy sees of it
---@field draft? { request: Request, original: Request, author: string } the copy that `before` is changing
---@field settings Settings each worked out on first use
---@field resolving table<string, boolean>
---@field parsed? { source: rules.Source, commands: rules.Command[], shown: table[]? }
---@field online? Online[]
---@field bound_allow? Allow the last that bind_allow() has made
local Evaluation = {}
Evaluation.__index = Evaluation

---@class Hook
---@field where string
---@field call function

---@param name string
---@return Hook[] the furthest ancestor's first
function Evaluation:hooks(name)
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
function Evaluation:resolve(field)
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
function Evaluation:cwd()
  local request = self.request
  return request.cwd and paths.folder(request.cwd, request.workspace, "the working folder")
    or request.workspace
end

---Forgets what followed from the last request.
---@param request Request checked
function Evaluation:adopt(request)
  self.request, self.copy = request, nil
  self.resolving, self.parsed = {}, nil
  self.settings = setmetatable(tables.copy(self.policy.constants), {
    __index = function(_, field)
      return self.resolving[field] ~= false and self:resolve(field) or rawget(self.settings, field)
    end,
  })
end

---@param fields table as a host wrote them
function Evaluation:accept(fields)
  self:adopt(requests.check(fields))
end

---@param fields table valid ones, from luaexec itself
function Evaluation:amend(fields)
  self:adopt(tables.overlay(self.request, fields))
end

---Whether the policy gives an approved request more than it would without the approval.
---@return boolean
function Evaluation:depends_on_approval()
  local function rights()
    return { self.settings.sandbox, self.settings.credentials, self.settings.env }
  end
  local approved = rights()
  self:amend({ approved = false })
  local is_known, usual = pcall(rights)
  self:amend({ approved = true })
  return not is_known or not tables.equal(approved, usual)
end

---Most hooks leave the request as it was, which needs no second check.
function Evaluation:take_draft()
  local draft = assert(self.draft)
  if not tables.equal(draft.request, self.request) then
    self:adopt(requests.check_revision(draft.request, draft.original, draft.author))
  end
end

---Every command that the request runs, as the rules see them.
---@return rules.Command[]
function Evaluation:commands()
  -- A `shell` function that looks at the commands is choosing among shells.
  local source =
    commands.source(self.request, not self.resolving.shell and self.settings.shell or nil)
  if not self.parsed or not tables.equal(self.parsed.source, source) then
    self.parsed = { source = source, commands = commands.parse(source, self.settings.wrappers) }
  end
  return self.parsed.commands
end

---@param eval Evaluation
---@param copy Request
---@param key "commands"|"only"
---@return any
local function derived_field(eval, copy, key)
  if eval.draft and eval.draft.request == copy then
    eval:take_draft()
  end
  if key == "commands" then
    local parsed = eval:commands()
    eval.parsed.shown = eval.parsed.shown or commands.shown(parsed)
    return eval.parsed.shown
  end
  return meter.free(function(request, ...)
    if type(request) ~= "table" then
      fail("write request:only(...), with a colon")
    end
    return commands.only(eval, { ... })
  end)
end

---@return Request
function Evaluation:new_copy()
  return setmetatable(requests.copy(self.request), {
    __index = function(copy, key)
      return (key == "commands" or key == "only") and meter.free(derived_field)(self, copy, key)
        or nil
    end,
  })
end

---The request, to be given to the policy's code.
---@return Request
function Evaluation:shown()
  self.copy = self.copy or self:new_copy()
  return self.copy
end

---Lets a `before` hook change the request.
---@param hook Hook
---@return any ending what it returned, if that ends the request
function Evaluation:revise(hook)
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
function Evaluation:insist_on_request(where)
  if self.copy and not tables.equal(self.copy, self.request) then
    self.copy = nil
    fail("%s changes the request, which only `before` may; put notes inside request.state", where)
  end
end

---@param eval Evaluation
---@param where string
---@param done boolean
---@param ... any
---@return ...
local function conclude(eval, where, done, ...)
  if not done then
    eval.copy = nil -- so that `after` is not blamed
    error(..., 0)
  end
  eval:insist_on_request(where)
  return ...
end

---Calls the policy's code.
---@param where string the file and the field
---@param code function
---@param ... any
---@return ...
function Evaluation:call(where, code, ...)
  return self:call_on(self.account, where, code, ...)
end

---As call(), on another budget than the request's.
---@param account Account
---@param where string
---@param code function
---@param ... any
---@return ...
function Evaluation:call_on(account, where, code, ...)
  loop.share()
  return conclude(self, where, pcall(meter.call, account, where, code, ...))
end

---As call(), for code that a long run calls any number of times.
---@param where string
---@param code function
---@param ... any
---@return ...
function Evaluation:call_afresh(where, code, ...)
  return self:call_on(meter.account(self.policy.world.string, self.account.owner), where, code, ...)
end

---Gives a `network.allow` function its request, and holds it to the policy's budget.
---@param network any
---@return any network
function Evaluation:bind_allow(network)
  local allow = type(network) == "table" and network.allow
  if type(allow) ~= "function" or allow == self.bound_allow then
    return network
  end
  function self.bound_allow(host, port)
    return self:call(self.policy.name .. ": sandbox.network.allow", allow, host, port, self:shown())
  end
  return tables.overlay(network, { allow = self.bound_allow })
end

---Its real file, or the name of a shipped one.
---@return string
function Evaluation:policy_identity()
  local file = self.policy.files[1]
  return file and paths.resolve(file) or self.policy.name
end

---What every sandbox protects: the policy's files and the audit log.
---@return string[]
function Evaluation:own_files()
  return tables.append(tables.copy(self.policy.files), { self.settings.audit or nil })
end

---@return string[]
function Evaluation:real_own_files()
  local real = {}
  for index, path in ipairs(self:own_files()) do
    real[index] = paths.resolve(paths.absolute(path, self.request.workspace))
  end
  return real
end

---@param policy Policy
---@param context Context for `require "luaexec"`, which works for the request whose code calls it
---@return Evaluation
return function(policy, context)
  local account = meter.account(policy.world.string, context)
  return setmetatable({ policy = policy, account = account }, Evaluation)
end
