-- A shell session: one request that may outlive the call that made it.
local caller_for = require "luaexec.tools.caller"
local check_lines = require "luaexec.process.check_lines"
local core = require "luaexec.core"
local fail = require "luaexec.base.fail"
local loop = require "luaexec.base.loop"
local new_unread = require "luaexec.tools.unread"
local on_close = require "luaexec.base.on_close"
local pipeline = require "luaexec.request"
local tables = require "luaexec.base.tables"
local unless = require "luaexec.base.unless"

local INTERRUPT = "\3"

-- How long a terminal may take no input before the rest is given up.
local INPUT_PATIENCE = 2

-- The least time that a call gives its command to act on an answer.
local AFTER_ANSWER = 1

---@class HeldQuestion
---@field question Question
---@field over Latch
---@field answer? UserAnswer

---@class Session
---@field id? integer once it has outlived a call
---@field request_id? string of its command or of its last input, to which what it changes belongs
---@field used? integer the higher, the more recently
---@field has_replied? boolean
---@field is_streamed? boolean
---@field is_held_back? boolean it runs in a transaction
---@field scope Scope
---@field unread Unread
---@field transcript? Transcript of the last input
---@field hints string[] those of a running command that no reply has had
---@field process? Process
---@field max_sessions integer as the policy has it for this request, once there is a process
---@field result? Result
---@field started Latch set once there is a process, or a result without one
---@field ended Latch
---@field held? HeldQuestion
---@field asking Latch set while there is one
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

---@param event Event
function Session:hear(event)
  if event.type == "output" then
    self.unread:add(event.text)
    if self.transcript then
      self.transcript:hear(event.text)
    end
  elseif event.type == "hint" and self.process and not self.process.exited.is_set then
    table.insert(self.hints, event.text)
  elseif event.type == "collected" then
    self.is_streamed = event.is_streamed
  elseif event.type == "started" and event.is_command then
    self.process, self.max_sessions = event.process, event.settings.tools.max_sessions
    self.request_id = event.id
    self.is_held_back = event.process.spec.transaction ~= nil
    self.started:set()
  end
end

---@param held HeldQuestion
---@param answer UserAnswer?
function Session:release(held, answer)
  if self.held == held then
    self.held, self.asking, held.answer = nil, loop.latch(), answer
    held.over:set()
  end
end

---A client is asked only during one of its calls, so the question may have to wait for the next.
---@param question Question
---@return UserAnswer?
function Session:hold(question)
  local held = { question = question, over = loop.latch() }
  local _ <close> = on_close(function()
    self:release(held)
  end)
  self.held = held
  self.asking:set()
  held.over:wait()
  return held.answer
end

---Hooks can still change output that nobody has seen.
---@param host ToolHost
---@param request table
function Session:run(host, request)
  local policy = host.policy
  local caller =
    caller_for(host, { is_session = true, wants_output = true, stdin = request.tty or nil })
  caller.ask = host.ask
    and function(question)
      if question.kind == "request" then
        return host.ask(question)
      end
      return self:hold(question)
    end
  function caller.on_event(event)
    self:hear(event)
  end
  local result = pipeline.run(policy, request, caller)
  if not self.is_streamed or not self.has_replied and may_rewrite_output(policy) then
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

---A command may print the marker itself.
---@param output string a part of the session's
---@return integer
function Session:count_redactions(output)
  local stdout = self.process and self.process.spec.stdout --[[@as Capture?]]
  local made = self.result and self.result.redactions or 0
  made = math.max(made, stdout and stdout:counts().redactions or 0)
  return math.min(made, select(2, output:gsub("%[REDACTED%]", "")))
end

---Waits for the session's end, a question, the deadline or the caller's cancellation.
---@param deadline number
---@param caller Scope
function Session:await(deadline, caller)
  unless({ self.asking, caller.cancelled }, self.ended.wait, self.ended, deadline)
end

---Waits for a session that goes on, for as long as a call may, not counting its questions.
---@param seconds number
---@param host ToolHost
---@param conclude fun(host: ToolHost): ToolReply
---@return ToolReply|Pause
function Session:attend(seconds, host, conclude)
  local deadline = core.now() + seconds
  self:await(deadline, host.scope)
  local held, left = self.held, deadline - core.now()
  if not held or host.scope.cancelled.is_set then
    return conclude(host)
  end
  local function resume(answer, scope)
    if not scope.cancelled.is_set then -- else it waits for the next call
      self:release(held, answer)
    end
    return self:attend(
      math.max(left, AFTER_ANSWER),
      tables.overlay(host, { scope = scope }),
      conclude
    )
  end
  return { question = held.question, over = held.over, resume = resume }
end

---@param chars string
---@param caller Scope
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

---@return core.Descriptor? terminal if there is one to type at
function Session:terminal()
  local process = assert(self.process)
  return process.spec.tty and not process.exited.is_set and process.streams.input or nil
end

---Raises if the command cannot be given this input.
---@param chars string
---@param caller Scope
---@param transcript Transcript
function Session:send(chars, caller, transcript)
  local spec = self.process.spec
  if chars == "" or self.result then
    return
  elseif spec.tty and spec.stdin == true then
    self.transcript, transcript.is_sent = transcript, true
    transcript:look_at(self:terminal())
    self:type(chars, caller)
  elseif chars == INTERRUPT then
    self.scope:signal(core.SIGINT)
  elseif spec.tty then
    fail("stdin is closed for this session, by the policy")
  else
    fail("stdin is closed for this session; rerun exec_command with tty=true to keep it open")
  end
end

---Returns once the command has started, or it is known that it will not.
---@param host ToolHost
---@param request table
---@return Session
return function(host, request)
  local self = { scope = host.scope, unread = new_unread(), hints = {} }
  self.started, self.ended, self.asking = loop.latch(), loop.latch(), loop.latch()
  setmetatable(self, Session)
  loop.spawn(self.run, self, host, request)
  self.started:wait()
  return self
end
