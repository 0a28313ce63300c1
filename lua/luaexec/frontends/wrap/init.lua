-- A whole agent in one sandbox. The request that runs it and its supervisor both come here, for
-- what sets it apart from any other command.
local capture = require "luaexec.process.capture"
local consent = require "luaexec.request.consent"
local core = require "luaexec.core"
local fail = require "luaexec.base.fail"
local line_of = require "luaexec.frontends.wrap.line"
local new_folders = require "luaexec.frontends.wrap.folders"
local new_keys = require "luaexec.frontends.wrap.keys"
local new_ledger = require "luaexec.frontends.wrap.ledger"
local new_openings = require "luaexec.frontends.wrap.openings"
local pending = require "luaexec.frontends.pending"
local servers = require "luaexec.frontends.wrap.servers"
local start_command = require "luaexec.frontends.wrap.command"
local tables = require "luaexec.base.tables"
local text = require "luaexec.base.text"
local unless = require "luaexec.base.unless"
local views = require "luaexec.sandbox.view"

---@class Guest
---@field program string luaexec's own
---@field is_approved? boolean by --approve, which holds for each command
---@field context Context the whole run's, from when it is planned, as are the next four
---@field keys AgentsKeys
---@field folders AgentsFolders
---@field openings Openings
---@field variables table<string, string>
---@field ledger? Ledger
---@field screen AgentsScreen
---@field can_ask? boolean there is a terminal
---@field box Sandbox once it has started
---@field process Process
---@field owners table<integer, AgentsCommand|Author> by the supervisor's numbers
---@field owner AgentsCommand|Author of the call in hand
---@field next integer
---@field advice? string for the model, about the last question that nobody could be asked
---@field notes string[] for the user, in the end
local Guest = {}
Guest.__index = Guest

local BY_AGENT, BY_ORPHAN = 0, 1 -- as in src/supervisor/commands.h
local MOST_NOTES = 20
local STARTING = 60 * 1000000000

local UNSUPERVISED = "luaexec: warning: with no supervisor, no rule applies to the agent's "
  .. "commands and nothing can be undone; see `luaexec doctor`\n"

---@param notes string[]
function Guest:note(notes)
  for _, note in ipairs(notes) do
    local is_new = #self.notes < MOST_NOTES and not tables.contains(self.notes, note)
    self.notes[#self.notes + 1] = is_new and note or nil
  end
end

---@param words string
---@return string
function Guest:redact(words)
  return capture.redact(words, self.context:secrets())
end

---@param context Context
---@param sandbox SandboxSettings
function Guest:prepare(context, sandbox)
  if sandbox.transaction or sandbox.engine == "docker" or sandbox.engine == "podman" then
    fail("wrap works neither in a transaction nor in a container")
  end
  self.context, self.keys = context, new_keys(context, views.of(sandbox).write)
  self.folders = new_folders(context, self.keys, sandbox.cache or fail("wrap needs sandbox.cache"))
  self.openings = new_openings(sandbox, self.keys)
  self.ledger = context.history and new_ledger(context.history)
  self:note(self.folders:share())
end

---A command's own request gets the same paths, for its rules to look at.
---@param context Context
---@param sandbox SandboxSettings which is changed
function Guest:widen(context, sandbox)
  if not self.context then
    self:prepare(context, sandbox)
  end
  for _, field in ipairs({ "read", "protect", "hide" }) do
    sandbox[field] = tables.append(tables.copy(sandbox[field]), self.folders[field])
  end
  if context == self.context then
    sandbox.network, sandbox.keys = self.openings.network, self.openings.keys
    sandbox.opens_tls = true
  end
end

---An agent that starts looks for news, updates and plugins, which nobody has asked it for.
---@param plea Plea|Aim
---@return boolean
function Guest:is_chatter(plea)
  local is_idle = true
  for number in pairs(self.owners) do
    is_idle = is_idle and number <= BY_ORPHAN
  end
  return is_idle
    and core.wall_clock() < self.context.came + STARTING
    and servers.matcher(self.context.eval.settings.wrap.quiet)(plea.host, plea.port)
end

---Connections are the whole run's, and all else is put to the request of the command in hand.
---@param own Authority
---@return Authority
function Guest:authority(own)
  local authority = tables.copy(own)
  for _, name in ipairs({ "judge_connection", "explain_refusal" }) do
    authority[name] = function(plea)
      return not self:is_chatter(plea) and own[name](plea)
    end
  end
  for _, name in ipairs({ "judge_exec", "foresee", "has_opened", "ask" }) do
    authority[name] = function(first, ...)
      local is_connection = name == "ask" and first.kind == "connect"
      return (not is_connection and self.owner.authority or own)[name](first, ...)
    end
  end
  return authority
end

---@param spec ProcessSpec the agent's, which is changed
function Guest:amend(spec)
  local eval, words = self.context.eval, { table.unpack(spec.argv, 2) }
  if not spec.sandbox then
    fail("wrap needs a sandbox, and this policy has none")
  elseif eval.settings.wrap.arguments then
    words = eval:call("wrap.arguments", eval.settings.wrap.arguments, words)
  end
  spec.argv = tables.append({ self.program, "lead-job", spec.argv[1] }, words)
  self.variables = tables.overlay(spec.env, self.keys.variables)
  spec.env, spec.credentials =
    self.variables, tables.append(self.keys.credentials, spec.credentials)
  spec.guest, spec.authority = self, self:authority(assert(spec.authority))
  spec.history = self.ledger --[[@as RequestHistory?]]
  self.owners[BY_AGENT] = { name = spec.argv[3], is_agent = true }
  self.owners[BY_ORPHAN] = { name = ("# what %s has left running"):format(spec.argv[3]) }
  self.owner = self.owners[BY_AGENT]
end

---@param owner integer whose call the supervisor is about to bring
---@param next integer
function Guest:attend(owner, next)
  self.owner, self.next = self.owners[owner] or self.owners[BY_ORPHAN], next
  if self.ledger then
    self.ledger.writer = self.owner
  end
end

---Some agents start a hook just as they start a command. One of `setup` does nothing here.
---@param line string
---@return boolean
function Guest:is_own_hook(line)
  local program, host = line:match("^'?(.-)'? hook (%a+) [%w_./' =:-]+ || exit 2$")
  return program == self.program and host ~= "run"
end

---@param exec HeldExec
---@return AgentsCommand? nil unless the agent is starting a command of the model's
---@return boolean? is_script a shell runs the last argument
function Guest:offer(exec)
  if not self.owner.is_agent then
    return nil
  end
  local line, is_script = line_of(exec, self.context.eval, self.box.view)
  if not line or self:is_own_hook(line) then
    return nil
  end
  consent.forget_refusals(self.context)
  local command = start_command(self, exec, line)
  self.owners[self.next] = not command.refusal and command or nil
  return command, is_script
end

---@param number integer
---@param wait_status integer?
function Guest:end_command(number, wait_status)
  local command = self.owners[number] --[[@as AgentsCommand?]]
  self.owners[number] = nil
  if command and self.ledger then
    self.ledger:release(command)
  end
  if command then
    command:finish(wait_status)
  end
end

---Without a terminal, the question waits for `luaexec approve`, and the command for its next try.
---@param question Question
---@param line string the command's
---@return UserAnswer
function Guest:ask(question, line)
  local eval = self.context.eval
  local answer = self.can_ask
    and unless({ self.process.exited }, self.screen.ask, self.screen, question)
  self.advice = nil
  if answer or self.process.exited.is_set then
    return answer or "no"
  end
  local arguments = { command = self:redact(line), reason = question.reason }
  arguments[question.kind] = question.kind ~= "request" and question.target or nil
  local call = pending.call({ policy = eval.policy, defaults = eval.request }, "wrap", arguments)
  if pending.redeem(pending.approval_of(call)) then
    return "yes"
  end
  self.advice = pending.ask(call, question.reason, true)
  return "no"
end

---@param reason string
---@param was_asked boolean
---@return string? what the refused process says to the model
function Guest:explain(reason, was_asked)
  return not self.owner.is_agent and self:word(reason, was_asked) or nil -- it may have the screen
end

---@param reason string
---@param was_asked boolean
---@return string
function Guest:word(reason, was_asked)
  local sequel = was_asked and " " .. (self.advice or "The user declined.") or ""
  return ("luaexec: %s%s\n"):format(
    text.printable(self:redact(reason)):gsub("[^.]$", "%0."),
    sequel
  )
end

---@param result Result the whole run's
function Guest:conclude(result)
  for number in pairs(tables.copy(self.owners)) do
    local _ = number > BY_ORPHAN and self:end_command(number)
  end
  if self.ledger then
    self.ledger:cut()
  end
  self:note(self.folders:share())
  self:note(self.keys.notes)
  tables.append(result.hints, self.notes)
end

---@param caller Caller the command line's, which is changed
---@param screen AgentsScreen
function Guest:take_over(caller, screen)
  local hear = assert(caller.on_event)
  self.screen = screen
  function screen.before_suspending()
    local _ = self.ledger and self.ledger:cut()
  end
  self.can_ask, caller.guest, caller.read = caller.ask ~= nil, self, { self.program }
  caller.ask = caller.ask and function(question)
    return self.screen:ask(question)
  end
  function caller.on_event(event)
    if event.type == "started" and event.is_command then
      self.process, self.box = event.process, event.process.box
      local _ = self.box.degraded.supervisor and io.stderr:write(UNSUPERVISED)
      self.screen.process = event.process.streams.terminal and event.process
    elseif event.type == "output" and event.stream == "stdout" and self.screen.process then
      return self.screen:show(event.text)
    elseif event.type == "collected" then
      self:conclude(event.result)
    end
    return hear(event)
  end
end

---@param program string luaexec's own
---@param is_approved boolean?
---@return Guest
return function(program, is_approved)
  return setmetatable(
    { program = program, is_approved = is_approved, owners = {}, notes = {} },
    Guest
  )
end
