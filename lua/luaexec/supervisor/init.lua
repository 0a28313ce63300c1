-- Answers what a command's supervisor asks, and keeps the list of what was refused.
-- src/supervisor/host.h has the protocol.
local changes = require "luaexec.supervisor.changes"
local core = require "luaexec.core"
local lazy = require "luaexec.base.lazy"
local loop = require "luaexec.base.loop"
local paths = require "luaexec.base.paths"
local tables = require "luaexec.base.tables"
local text = require "luaexec.base.text"

local pins = lazy "luaexec.workspace.pins"

local PAUSE = 0.01
local MOST_REFUSALS = 100 -- of each kind
local REPLY = "=i4s4"
local UNCHECKED = "what the command left for git could not be checked, and may not be safe: "

---@class HeldCall
---@field op string
---@field path string real
---@field program string
---@field caller string[] its argv
---@field [string] any

---@class BlockedCall
---@field kind "write"|"exec"|"connect"
---@field target string
---@field program string
---@field cause? "outside"|"protected"|"hidden"|"holds" of a write that has no reason of its own
---@field reason? string
---@field held? string what a folder that "holds" has in it
---@field is_hidden? boolean that is
---@field op? string
---@field aim? Aim of a connection
---@field is_late? boolean the command was told that its write had succeeded
---@field is_failure? boolean no guard has refused it, but the system has failed

---What a request lends to the supervisor of its own command.
---@class Authority
---@field judge_exec fun(exec: HeldExec): Decision, string?
---@field foresee fun(view: View, exec: HeldExec): Question? the one to ask before git starts
---@field judge_connection fun(plea: Plea|Aim): Question|boolean or the answer, if none is to be asked
---@field explain_refusal fun(plea: Plea|Aim): string? unless the try is a harmless one
---@field has_opened fun(path: string): boolean
---@field ask fun(question: Question): "yes"|"no"|"unanswered"

---@class Supervisor
---@field box Sandbox
---@field root string put before a path, it leads to the file that the command sees there
---@field refusals BlockedCall[]
---@field counts table<string, integer> of those, by kind
---@field seen table<string, BlockedCall>
---@field ended_at? { question: Question, answer: "no"|"unanswered" }
---@field git? GitGuard
---@field claims? TmpClaims
---@field late_reason? string
local Supervisor = {}
Supervisor.__index = Supervisor

Supervisor.ALLOW, Supervisor.REVIEW, Supervisor.END = 0, 1, 2
Supervisor.FOLLOW, Supervisor.DEFUSE, Supervisor.DISMISS = 5, 6, 7

---@param refusal BlockedCall
function Supervisor:note(refusal)
  local key, count = refusal.kind .. refusal.target, self.counts[refusal.kind] or 0
  local earlier = self.seen[key]
  if earlier then
    earlier.is_late = earlier.is_late or refusal.is_late
  elseif count < MOST_REFUSALS or refusal.cause ~= "outside" and count < 2 * MOST_REFUSALS then
    self.seen[key], self.counts[refusal.kind] = refusal, count + 1
    self.refusals[#self.refusals + 1] = refusal
    self.box.process:tell({ type = "refused", refusal = refusal })
  elseif refusal.is_late then
    self.refusals[#self.refusals] = refusal
  end
end

---@param question Question
---@return "yes"|"no"|"unanswered"
function Supervisor:ask(question)
  local _ <close> = self.box.process:take_turn()
  return self.ended_at and "no" or self.box.process:ask(question)
end

---@param question Question
---@param answer "no"|"unanswered"
---@param is_midway boolean? the caller would pass over a refusal
---@return integer verdict
---@return string? text
function Supervisor:end_at(question, answer, is_midway)
  local guest = self.box.process.spec.guest
  if self.ended_at or self.box.process.stopped_for then
    return -core.EACCES
  elseif guest then -- the agent goes on
    return is_midway and self.DISMISS or -core.EACCES, guest:explain(question.reason, true)
  end
  self.ended_at = { question = question, answer = answer }
  self.box.process:order("stop")
  return self.END
end

---@param list string words that each end in a NUL
---@return string[]
local function split_words(list)
  local words = {}
  for word in (list:find("[^\0]$") and list .. "\0" or list):gmatch("([^\0]*)\0") do
    words[#words + 1] = word
  end
  return words
end

---Before a program starts that the rules have let through.
---@param exec HeldExec
---@return integer verdict
---@return string? text
function Supervisor:judge_checkout(exec)
  local question = assert(self.box.process.spec.authority).foresee(self.box.view, exec)
  local answer = question and self:ask(question)
  if not question or answer == "yes" then
    return self.ALLOW
  end
  for _, path in ipairs(question.opens) do
    self:note({ kind = "write", target = path, program = "git", cause = "protected" })
  end
  return self:end_at(question, answer --[[@as "no"]])
end

---@param call HeldCall
---@return integer verdict
---@return string? text
function Supervisor:judge_exec(call)
  local authority, argv = self.box.process.spec.authority, split_words(call.argv)
  if not authority then
    return self.ALLOW
  end
  local exec = { argv = argv, file = call.path, cwd = call.cwd }
  exec.parent, exec.is_cut, exec.root = call.caller, call.is_cut ~= nil, self.root
  local guest = self.box.process.spec.guest
  local command, is_script
  if guest then
    command, is_script = guest:offer(exec)
  end
  if command then
    local refusal = is_script and self.DEFUSE or -core.EACCES
    return command.refusal and refusal or self.FOLLOW, command.refusal
  end
  local decision, reason = authority.judge_exec(exec)
  if decision == "allow" then
    return self:judge_checkout(exec)
  end
  local question = { kind = "exec", target = text.command_line(argv), program = call.program }
  question.reason = reason or "the policy asks about it"
  local answer = decision == "ask" and self:ask(question)
  if answer == "yes" then
    return self:judge_checkout(exec)
  end
  local said = guest and guest:explain(question.reason, answer == "no")
  reason = answer == "no" and "the user declined it" or reason
  self:note({ kind = "exec", target = question.target, program = call.program, reason = reason })
  if answer == "unanswered" then
    return self:end_at(question, "unanswered")
  end
  return -core.EACCES, said
end

---A pin names a file in the command's /tmp by its place in the state folder.
---@param call HeldCall
---@return boolean
function Supervisor:is_pinned(call)
  local view, changed = self.box.view, {}
  for _, path in ipairs({ call.path, call.from }) do
    tables.append(changed, { path, path:find("^/tmp/") and view.state .. path or nil })
  end
  return pins.cover(view.settings.workspace, changed)
end

---@param call HeldCall
---@return integer verdict
---@return string? text
function Supervisor:answer(call)
  local guest = self.box.process.spec.guest
  if call.op == "ended" then
    assert(guest):end_command(string.unpack("=i4i4", call.ending))
    return self.ALLOW
  elseif call.op == "exec" then
    return self:judge_exec(call)
  elseif call.op == "sum_up" then
    local history = self.box.process.spec.history
    return history and history:sums_up(call.path) and self.ALLOW or -core.EPERM
  elseif call.op == "pinned" then
    return self:is_pinned(call) and -core.EBUSY or self.ALLOW
  elseif call.op == "pause" then
    loop.sleep(PAUSE)
    return self.ALLOW
  elseif call.op == "connect" then
    return self.box:open_routes():judge_connect(call, guest and guest.owner)
  elseif call.op == "socket" then
    return paths.holder(call.path, self.box.view.sockets) and self.ALLOW or -core.EACCES
  elseif call.op == "listen" then
    return self.box:open_routes():judge_listen(call)
  end
  return changes.answer(self, call)
end

---@param bytes string
---@return HeldCall
local function decode(bytes)
  local fields, at = {}, 1
  while at <= #bytes do
    local name, value
    name, value, at = string.unpack("=s4s4", bytes, at)
    fields[name] = value
  end
  local caller = split_words(fields.caller or "")
  return tables.overlay(fields, { caller = caller, program = (caller[1] or ""):match("[^/]*$") })
end

---@param channel core.Descriptor
---@param bytes string? what has been read of the question; none follows until it is answered
---@return string?
local function read_question(channel, bytes)
  while bytes and (#bytes < 4 or #bytes < 4 + string.unpack("=I4", bytes)) do
    local more = loop.read(channel)
    bytes = more and bytes .. more
  end
  return bytes and (string.unpack("=s4", bytes))
end

---@param channel core.Descriptor
---@param call HeldCall
function Supervisor:reply(channel, call)
  local is_judged, verdict, approved = pcall(self.answer, self, call)
  if not is_judged then
    local reason = "a call could not be judged: " .. tostring(verdict)
    local kind = call.op == "exec" and "exec" or call.port and "connect" or "write"
    local target = call.path or call.address or ""
    local refusal = { kind = kind, target = target, program = call.program, reason = reason }
    self:note(tables.overlay(refusal, { is_failure = true }) --[[@as BlockedCall]])
    verdict, approved = -core.EIO, nil
  end
  loop.write(channel, REPLY:pack(verdict, approved or ""))
  if self.box.routes then
    self.box.routes:follow_up(verdict, channel)
  end
end

---@param channel core.Descriptor
---@return boolean? is_lent
function Supervisor:lend_recording(channel)
  local history = self.box.process.spec.history
  return history
    and history:lend(function(terms, fds)
      assert(channel:send(REPLY:pack(self.ALLOW, terms), fds))
    end)
end

---Where the state folder cannot be had, no hook can leave a pin either.
---@param channel core.Descriptor
---@return boolean? is_lent
function Supervisor:lend_pins(channel)
  local is_open, opened = pcall(pins.open_folder, self.box.view.settings.workspace)
  local folder <close> = is_open and opened or nil
  return folder and channel:send(REPLY:pack(self.ALLOW, ""), { folder })
end

local LENDERS = { record = Supervisor.lend_recording, pins = Supervisor.lend_pins }

---Returns when the supervisor is gone.
---@param channel core.Descriptor
---@param first string
function Supervisor:serve(channel, first)
  local bytes = read_question(channel, first)
  while bytes do
    local call = decode(bytes)
    if call.owners then
      assert(self.box.process.spec.guest):attend(string.unpack("=i4i4", call.owners))
    end
    if not LENDERS[call.op] then
      self:reply(channel, call)
    elseif not LENDERS[call.op](self, channel) then
      loop.write(channel, REPLY:pack(-core.EPERM, ""))
    end
    bytes = read_question(channel, "")
  end
end

---Checks what could not be judged call by call.
---@return string[] hints
---@return string? failure the command may have left something that git would obey
function Supervisor:check_git()
  local hints = {}
  if not self.git then
    return hints
  end
  local is_done, problem = pcall(self.git.conclude, self.git, self.root, hints)
  return hints, not is_done and UNCHECKED .. text.printable(tostring(problem)) or nil
end

---After the command has ended.
---@return string[] hints
---@return string? failure
function Supervisor:conclude()
  local hints, failure = self:check_git()
  if self.claims then
    local is_released, said = pcall(self.claims.release, self.claims)
    hints[#hints + 1] = is_released and said or nil
    failure = failure or not is_released and text.printable(tostring(said)) or nil
  end
  return hints, failure
end

---@param box Sandbox
---@param root core.Descriptor? the sandbox's, where its files are not the host's
---@return Supervisor
return function(box, root)
  local self = { box = box, root = root and "@" .. root:number() or "" }
  self.refusals, self.counts, self.seen = {}, {}, {}
  self.git = box.view.git and box.view.git:for_command()
  return setmetatable(self, Supervisor)
end
