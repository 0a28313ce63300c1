-- A running command, with its whole tree.
local capture = require "luaexec.process.capture"
local core = require "luaexec.core"
local fail = require "luaexec.base.fail"
local launch = require "luaexec.process.launch"
local lazy = require "luaexec.base.lazy"
local loop = require "luaexec.base.loop"
local on_close = require "luaexec.base.on_close"
local streams = require "luaexec.process.streams"
local tables = require "luaexec.base.tables"

local new_turns = lazy "luaexec.base.turns"

local LAST_SIGNAL = 64

---@class TreeLimits
---@field memory? integer|false
---@field cpus? number|false
---@field pids? integer|false

---What a command needs beyond a keeper: its tree's limits, or its container.
---@class Extension
---@field amend fun(self: Extension, launch: core.Launch)
---@field conclude fun(self: Extension, keeper: Keeper, ended_itself: boolean) before the keeper goes
---@field annotate fun(self: Extension, outcome: Outcome)
---@field abandon fun(self: Extension, failure: core.Failure?) the command did not start

---@class ProcessSpec: SandboxSpec
---@field argv string[]
---@field cwd string real
---@field env table<string, string>
---@field stdin? string|boolean|core.Readable text, a descriptor, or true for a pipe that stays open
---@field stdout? Capture|core.Readable
---@field stderr? Capture|core.Readable
---@field tty? Window
---@field ahead? Prepared the sandbox, if it has been set up already
---@field credentials? Credential[] for its proxy to lend
---@field emit? Emit
---@field authority? Authority
---@field history? RequestHistory
---@field limits Limits
---@field timeout? number|false
---@field idle_timeout? number|false
---@field grace number
---@field background? number|false
---@field find_heir? fun(leftovers: Leftovers): Heir? for the processes that outlive the first

---Takes over what a command has left running.
---@class Heir
---@field emit Emit
---@field history? RequestHistory
---@field new_capture fun(): Capture

---@class Outcome
---@field exit_code? integer
---@field signal? integer
---@field timed_out? "total"|"idle"
---@field cancelled? boolean
---@field duration_ms? integer
---@field usage? { cpu_ms: integer, max_rss_bytes: integer }
---@field limit? string
---@field sandbox? { engine: string, degraded: string[] }
---@field tampered? string[]
---@field ended_at? { question: Question, answer: string } it was, for want of a yes
---@field error? string luaexec's own failure, which ended the command

---@class Process
---@field spec ProcessSpec
---@field keeper Keeper
---@field box Sandbox?
---@field extension Extension?
---@field streams Streams
---@field stopped_for "idle"|"cancel"|nil
---@field exited Latch set when the tree is gone, which may be before its output is delivered
---@field watcher Task
---@field is_held? boolean its clock is stopped
---@field is_lost? boolean its supervisor was killed
---@field leftovers? Leftovers which were ended with it, unless they have an heir
---@field heir? Heir
---@field turns? Turns
---@field closer? table closes it if a script ends first
local Process = {}
Process.__index = Process

---@param order core.Order
---@param signal integer?
function Process:order(order, signal)
  if not self.exited.is_set then
    self.keeper.process:order(order, signal)
  end
end

---@param event Event
function Process:tell(event)
  if self.spec.emit then
    self.spec.emit(event)
  end
end

---Signals the first process's group, as a terminal does.
---@param signal integer
function Process:signal(signal)
  if math.type(signal) ~= "integer" or signal < 1 or signal > LAST_SIGNAL then
    fail("a signal is a number from 1 to %d, not %s", LAST_SIGNAL, signal)
  end
  self:order("signal", signal)
end

---Sends TERM to the whole tree, and KILL after the grace.
function Process:cancel()
  self.stopped_for = self.stopped_for or not self.exited.is_set and "cancel" or nil
  self:order("stop")
end

---Stops both timeouts, until the result is closed.
---@return table
function Process:hold()
  self.is_held = true
  self:order("stop_clock")
  return on_close(function()
    self.is_held, self.streams.heard = nil, core.now()
    self:order("start_clock")
  end)
end

---A user gets one question at a time.
---@return Turn
function Process:take_turn()
  self.turns = self.turns or new_turns()
  return self.turns:take()
end

---Asks the user, with the command's clock stopped. The caller has taken a turn.
---@param question Question
---@return "yes"|"no"|"unanswered"
function Process:ask(question)
  if not self.spec.authority or self.stopped_for then
    return "no"
  end
  local _ <close> = self:hold()
  return self.spec.authority.ask(question)
end

---@return Outcome
function Process:wait()
  return self.watcher:join()
end

---Kills whatever is left, and waits until it is gone.
function Process:close()
  self.stopped_for = self.stopped_for or not self.exited.is_set and "cancel" or nil
  self:order("kill")
  self.watcher.done:wait()
end
Process.__close = Process.close

---The total deadline is the keeper's own, so it holds even while luaexec is busy or stopped.
---@return core.Report?
---@return core.Failure?
function Process:await_exit()
  local io, silence = self.streams, self.spec.idle_timeout
  local channel = self.keeper.process:descriptor()
  while not loop.wait({ fd = channel, deadline = silence and io.heard + silence or nil }) do
    loop.sleep(0) -- output that is already there counts
    io.heard = (io.delivering > 0 or self.is_held) and core.now() or io.heard
    if core.now() >= io.heard + silence then
      self.stopped_for, silence = self.stopped_for or "idle", nil
      self:order("stop")
    end
  end
  return self.keeper.process:report()
end

---A shell reports its child's signal as an exit code.
---@param outcome Outcome
---@param limits Limits
---@return string?
local function limit_hit(outcome, limits)
  local signal = outcome.signal or (outcome.exit_code or 0) - 128
  if limits.cpu_time and signal == core.SIGXCPU then
    return "cpu_time"
  elseif limits.file_size and signal == core.SIGXFSZ then
    return "file_size"
  end
  -- A guess, since the time is the whole tree's.
  local spent = limits.cpu_time and outcome.usage and outcome.usage.cpu_ms >= limits.cpu_time * 1000
  return outcome.limit or signal == core.SIGKILL and spent and "cpu_time" or nil
end

---@param report core.Report?
---@param failure core.Failure?
---@return Outcome
function Process:outcome(report, failure)
  local outcome = report or { error = assert(failure).message } --[[@as Outcome]]
  local stopped_for = self.stopped_for
  if report then
    self.is_lost, self.leftovers = report.is_lost, self.leftovers or report.leftovers
    report.is_lost, report.leftovers, report.lingers = nil, nil, nil
  end
  outcome.timed_out = outcome.timed_out and "total" or stopped_for == "idle" and "idle" or nil
  outcome.cancelled = stopped_for == "cancel" and not outcome.timed_out or nil
  outcome.sandbox = self.box and self.box:report()
    or { engine = "none", degraded = core.json.list() }
  outcome.error = outcome.error or self.streams.file and self.streams.file.problem
  outcome.error = outcome.error or self.box and self.box.failure
  outcome.tampered = self.box and self.box.tampering and self.box.tampering.paths
  outcome.ended_at = self.box and self.box.supervisor and self.box.supervisor.ended_at
  if self.extension and not self.heir then
    self.extension:annotate(outcome)
  end
  if not outcome.timed_out then
    outcome.limit = limit_hit(outcome, self.spec.limits)
  end
  return outcome
end

---@param outcome Outcome
---@return Outcome
function Process:announce(outcome)
  if self.box and self.spec.emit then
    self.box:announce(self.spec.emit)
  end
  self:tell({ type = "ended", process = self, outcome = outcome })
  return outcome
end

---The keeper and the sandbox pass to a process that stands for what the command has left running.
---@param report core.Report
---@param heir Heir
---@return Outcome
function Process:pass_on(report, heir)
  local spec = tables.overlay(self.spec, { emit = heir.emit, history = heir.history })
  spec.idle_timeout, spec.stdin, spec.find_heir = nil, nil, nil
  local job = { spec = spec, keeper = self.keeper, box = self.box, extension = self.extension }
  job.streams, job.exited = self.streams:heir(heir.new_capture), loop.latch()
  setmetatable(job, Process)
  if self.box then
    self.box.process = job
  end
  self.streams:drain() -- for which a slow reader may make it wait, and be given up on
  if self.box then
    self.box:review_so_far()
  end
  self:order("linger")
  self.exited:set()
  job.stopped_for = self.stopped_for
  self.heir, self.leftovers = heir, not self.stopped_for and self.leftovers or nil
  local outcome = self:announce(self:outcome(report))
  job.streams:start(spec)
  job:begin()
  return outcome
end

---@param report core.Report?
---@param failure core.Failure?
---@return Outcome
function Process:finish(report, failure)
  self.exited:set()
  if self.extension then
    local ended_itself = report ~= nil and not report.timed_out and not self.stopped_for
    self.extension:conclude(self.keeper, ended_itself)
  end
  if report and not self.extension then
    self.keeper:retire()
  else
    self.keeper:dismiss()
  end
  if self.box then
    self.box:put_back()
    self.box:close()
  end
  self.streams:drain()
  return self:announce(self:outcome(report, failure))
end

---@return Outcome
function Process:watch()
  local _ <close> = self.streams
  local report, failure = self:await_exit()
  if not report or not report.lingers then
    return self:finish(report, failure)
  end
  self.leftovers, report.leftovers = assert(report.leftovers), nil
  local heir = not self.is_held and not self.stopped_for and self.spec.find_heir(self.leftovers)
  if heir then
    return self:pass_on(report, heir)
  end
  self:order("kill")
  return self:finish(self:await_exit())
end

function Process:begin()
  self.watcher = loop.spawn(self.watch, self)
  self:tell({ type = "started", process = self })
end

local process = {}

---@alias Window { rows: integer, columns: integer }

process.USUAL_WINDOW = { rows = 24, columns = 80 }

---@param spec ProcessSpec
---@param launcher Launcher? by default, one that confines nothing
---@return Process? process nil if the command did not start
---@return core.Failure?
function process.spawn(spec, launcher)
  local io = streams.open(spec)
  local launched, failure = (launcher or launch.unconfined)(spec, io)
  if not launched then
    io:close()
    return nil, failure
  end
  local self = setmetatable({ spec = spec, keeper = launched.keeper, box = launched.box }, Process)
  self.extension, self.streams, self.exited = launched.extension, io, loop.latch()
  io:start(spec, spec.tty and table.remove(launched.handles, 1) or nil)
  if self.box then
    self.box:supervise(self, table.unpack(launched.handles))
  end
  self:begin()
  return self
end

---Runs a program for luaexec's own ends, unconfined.
---@param argv string[]
---@param timeout number
---@return string? stdout if it succeeded
function process.output_of(argv, timeout)
  local output = capture.new({ limit = 16 << 20, keep = "head" })
  local spec = { argv = argv, cwd = "/", env = core.environment(), stdout = output }
  spec.limits, spec.timeout, spec.grace = {}, timeout, 0
  local running <close> = process.spawn(spec)
  return running and running:wait().exit_code == 0 and output:text() or nil
end

return process
