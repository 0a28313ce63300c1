-- What a command has left running. It is still judged as its request was, and has an id, a place in
-- the history and an audit record of its own.
local capture = require "luaexec.process.capture"
local consent = require "luaexec.request.consent"
local core = require "luaexec.core"
local jobs = require "luaexec.process.jobs"
local lazy = require "luaexec.base.lazy"
local listing = require "luaexec.request.listing"
local loop = require "luaexec.base.loop"
local new_output = require "luaexec.request.job_output"
local new_scope = require "luaexec.process.scope"
local refusals = require "luaexec.request.refusals"
local results = require "luaexec.request.result"
local text = require "luaexec.base.text"
local units = require "luaexec.base.units"

local new_history = lazy "luaexec.request.history"
local open_audit_log = lazy "luaexec.audit"
local record = lazy "luaexec.request.record"

---@class Job: Heir
---@field context Context
---@field plan Plan
---@field secrets? core.Secrets
---@field log? JobOutput
---@field output? string that file, as a command sees it
local Job = {}
Job.__index = Job

---@param message string
function Job:say(message)
  if self.log then
    self.log:add(("luaexec: %s\n"):format(text.printable(capture.redact(message, self.secrets))))
  end
end

---@param process Process
---@return Status
---@return string?
function Job:status(process)
  local outcome = process:wait()
  if outcome.error then
    return "error", outcome.error
  elseif outcome.ended_at then
    return refusals.status(self.context, outcome.ended_at)
  elseif outcome.timed_out then
    local time = units.format_duration(self.plan.background --[[@as number]])
    return "timeout", ("it was ended after %s in the background"):format(time)
  elseif outcome.cancelled then
    return "cancelled", "it was stopped"
  elseif process.is_lost then
    return "failed", "it was killed, along with its supervisor"
  elseif outcome.limit then
    return "failed", "it was ended at its limits." .. outcome.limit
  end
  return "ok"
end

---@return AuditLog?
function Job:open_audit_log()
  local context, path = self.context, self.context.eval.settings.audit
  local log = path and open_audit_log(path, context.eval.request.workspace, context.id) or nil
  if log then
    context.scope:defer(function()
      log:close()
    end)
    log:promise(record(context, results.new("error", "luaexec was killed while this ran")))
  end
  return log
end

---@param process Process
function Job:attend(process)
  local context = self.context
  local ends = context.came // 1000000000 + math.ceil(self.plan.background)
  local _ <close> =
    loop.spawn(listing, context, { ["until"] = ends, output = self.log and self.log.path })
  local log = self:open_audit_log()
  local outcome = process:wait()
  local result = results.new(self:status(process))
  result.sandbox, result.usage, result.limit = outcome.sandbox, outcome.usage, outcome.limit
  result.duration_ms = (core.wall_clock() - context.came) // 1000000
  refusals.list(context.events, self.secrets, result.blocked)
  if result.message then
    self:say(result.message)
  end
  if context.history then
    context.history:conclude(result)
  end
  if log then
    log:write(record(context, result, true))
  end
end

---Whatever goes wrong, such as an audit log that cannot be written, ends the job.
---@param process Process
function Job:run(process)
  local is_done, problem = pcall(self.attend, self, process)
  if not is_done then
    self:say(tostring(problem))
  end
end

---@param event Event
function Job:hear(event)
  event.is_command = true
  self.context:emit(event)
  if event.type == "started" then
    jobs.start(self.context.scope, self.run, self, event.process)
  elseif event.type == "hint" then
    self:say(event.text)
  elseif event.type == "refused" then
    self:say(("refused: %s %s"):format(event.refusal.kind, event.refusal.target))
  end
end

---@param request Context
---@return Context
local function context_after(request)
  local own = { id = ("%016x"):format(math.random(0)), came = core.wall_clock(), events = {} }
  own.scope, own.caller, own.continues = new_scope(), { asks_by = "none" }, request.id
  own.history, own.is_discarding = false, false
  return setmetatable(own, { __index = request })
end

---@param request Context
---@param plan Plan
---@return Job
return function(request, plan)
  local context = context_after(request)
  local self = setmetatable({ context = context, plan = plan }, Job)
  self.secrets, request.has_job = plan.capture.redact and request:secrets(plan.env) or nil, true
  consent.forget_approvals(request)
  self.log = new_output(request, context.id)
  if self.log then
    self.output = self.log.name
    context.scope:defer(function()
      self.log:close()
    end)
  end
  if request.history then
    context.history = new_history(context)
    self.history = context.history
    request.history:stop_recording()
  end
  function self.emit(event)
    self:hear(event)
  end
  function self.new_capture()
    local function sink(piece)
      return self.log and self.log:add(piece)
    end
    return capture.new({ limit = 0, keep = "head", secrets = self.secrets, sink = sink })
  end
  return self
end
