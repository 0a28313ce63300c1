-- One command of a wrapped agent's. It is a request like any other, with its verdict, its questions
-- and its records, but it runs in the agent's sandbox, and luaexec only waits for it.
local core = require "luaexec.core"
local loop = require "luaexec.base.loop"
local paths = require "luaexec.base.paths"
local pipeline = require "luaexec.request"
local plans = require "luaexec.request.plan"
local refusals = require "luaexec.request.refusals"
local results = require "luaexec.request.result"

---@class AgentsCommand: Author
---@field guest Guest
---@field line string
---@field exec HeldExec of its shell
---@field decided Latch
---@field ended Latch
---@field task Task
---@field authority? Authority if it runs
---@field refusal? string if it does not
---@field wait_status? integer
local Command = {}
Command.__index = Command

---@param status integer? as waitpid gives it; negative if it is not known
---@return Result
local function result_of(status)
  if not status then
    return results.new("cancelled", "the agent ended first")
  elseif status < 0 then
    return results.new("unknown", "the kernel did not say how the command ended")
  end
  local result, signal = results.new("ok"), status & 0x7f
  result.signal, result.exit_code = signal > 0 and signal or nil, signal == 0 and status >> 8 or nil
  return results.settle(result, status == 0 and "ok" or "failed", results.ending(result))
end

---@param context Context
---@return Result
function Command:attend(context)
  local guest, began = self.guest, core.now()
  context.plan, context.shell = plans.make(context), self.exec.argv
  local _ <close> = guest.openings:add(self, context, guest.variables)
  self.authority, self.history = refusals.authority(context), context.history
  self.decided:set()
  self.ended:wait()
  local result = result_of(self.wait_status)
  result.duration_ms, result.sandbox = math.floor((core.now() - began) * 1000), guest.box:report()
  return result
end

function Command:run()
  local guest = self.guest
  local session = guest.context.eval
  local fields = { command = self.line, workspace = session.request.workspace }
  local cwd = self.exec.cwd
  fields.cwd = cwd ~= fields.workspace
      and paths.within(cwd, fields.workspace)
      and paths.relative(cwd, fields.workspace)
    or nil
  fields.meta, fields.approved = session.request.meta, guest.is_approved
  local caller = { guest = guest, asks_by = "none" }
  function caller.ask(question)
    return guest:ask(question, self.line)
  end
  function caller.action(context)
    return self:attend(context)
  end
  local result = pipeline.run(session.policy, fields, caller)
  if not self.authority then
    local reason = (result.message or "the policy has answered for it"):gsub(
      "^the user said no: ",
      ""
    )
    self.refusal = guest:word(reason, result.status == "ask")
  end
  guest:note(self.authority and result.hints or {})
  self.decided:set()
end

---Returns when its records are complete.
---@param wait_status integer?
function Command:finish(wait_status)
  self.wait_status = wait_status
  self.ended:set()
  self.task:join()
end

---Returns when it is known whether it may run.
---@param guest Guest
---@param exec HeldExec
---@param line string
---@return AgentsCommand
return function(guest, exec, line)
  local self =
    { guest = guest, exec = exec, line = line, decided = loop.latch(), ended = loop.latch() }
  setmetatable(self, Command)
  self.name = guest:redact(line)
  self.task = loop.spawn(self.run, self)
  self.decided:wait()
  return self
end
