-- A shell session: one request that may outlive the call that made it.
local check_lines = require "luaexec.process.check_lines"
local core = require "luaexec.core"
local fail = require "luaexec.base.fail"
local loop = require "luaexec.base.loop"
local new_unread = require "luaexec.tools.unread"
local pipeline = require "luaexec.pipeline"

local INTERRUPT = "\3"

-- How long a terminal may take no input before the rest is given up.
local INPUT_PATIENCE = 2

---@class Session
---@field id? integer once it has outlived a call
---@field used? integer the higher, the more recently
---@field has_replied? boolean
---@field job Job
---@field unread Unread
---@field process? Process
---@field max_sessions integer as the policy has it for this request, once there is a process
---@field result? Result
---@field started Latch set once there is a process, or a result without one
---@field ended Latch
local Session = {}
Session.__index = Session

---@param policy Policy
---@return boolean
local function may_rewrite_output(policy)
  for _, layer in ipairs(policy.layers) do
    if layer.values.after or layer.values.run then
      return true
    end
  end
  return false
end

---Hooks can still change output that nobody has seen.
---@param policy Policy
---@param request table
function Session:run(policy, request)
  local result = pipeline.run(policy, request, self.job)
  if not self.job.streamed or not self.id and may_rewrite_output(policy) then
    local text, printed = result.stdout .. result.stderr, result.stdout_bytes + result.stderr_bytes
    self.unread:discard()
    self.unread = new_unread(result.truncated and math.max(printed - #text, 0) or 0)
    self.unread:add(text)
  end
  self.unread:add(nil)
  self.result = result
  self.started:set()
  self.ended:set()
end

---Waits for the session's end, the deadline or the caller's cancellation.
---@param deadline number
---@param caller Job
function Session:await(deadline, caller)
  local waiter = loop.spawn(self.ended.wait, self.ended, deadline)
  local _ <close> = loop.spawn(function()
    caller.cancelled:wait()
    loop.wake(waiter.wait)
  end)
  waiter:join()
end

---@param chars string
---@param caller Job
function Session:type(chars, caller)
  local terminal, written = assert(self.process.streams.input), 0
  if terminal:gathers_lines() then
    check_lines(chars)
  end
  while written < #chars and not self.process.exited.is_set and not caller.cancelled.is_set do
    local count, problem = core.write(terminal, chars, written)
    if problem then
      return -- nobody has the terminal open any more
    end
    written = written + (count or 0)
    local wait = { fd = terminal, write = true, deadline = core.now() + INPUT_PATIENCE }
    if not count and not loop.wait(wait) and not self.process.exited.is_set then
      fail("the command is not reading its input: %d of %d bytes were written", written, #chars)
    end
  end
end

---Raises if the command cannot be given this input.
---@param chars string
---@param caller Job
function Session:send(chars, caller)
  local spec = self.process.spec
  if chars == "" or self.result then
    return
  elseif spec.tty and spec.stdin == true then
    self:type(chars, caller)
  elseif chars == INTERRUPT then
    self.job:signal(core.SIGINT)
  elseif spec.tty then
    fail("stdin is closed for this session, by the policy")
  else
    fail("stdin is closed for this session; rerun exec_command with tty=true to keep it open")
  end
end

---Returns once the command has started, or it is known that it will not.
---@param policy Policy
---@param request table
---@param job Job
---@return Session
return function(policy, request, job)
  local self = { job = job, unread = new_unread(), started = loop.latch(), ended = loop.latch() }
  setmetatable(self, Session)
  job.is_session, job.stdin = true, request.tty or nil
  function job.on_output(_, text)
    self.unread:add(text)
  end
  function job.on_start(process, settings)
    self.process, self.max_sessions = process, settings.tools.max_sessions
    self.started:set()
  end
  loop.spawn(self.run, self, policy, request)
  self.started:wait()
  return self
end
