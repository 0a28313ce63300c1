-- A door's handle on one request: where its streams lead, and how to cancel it.
local loop = require "luaexec.base.loop"

---@class JobOptions
---@field stdin? core.Readable|true what the command reads if the request has no text for it
---@field window? { rows: integer, columns: integer } of the terminal, if the request asks for one
---@field relays_terminal? boolean the request's terminal stands for the caller's own
---@field stderr_apart? boolean stderr stays a pipe even if there is a terminal
---@field on_output? fun(stream: "stdout"|"stderr", text: string): boolean? as a capture's sink
---@field on_start? fun(process: Process, settings: Settings)
---@field ask? fun(verdict: Verdict, request: Request): boolean a way to ask a person
---@field no_seeds? boolean
---@field dry_run? boolean run in a transaction, and discard it
---@field on_review? fun(review: Review, secrets: core.Secrets?) sees a transaction before it ends
---@field is_session? boolean a shell session, which tools.session_timeout bounds
---@field action? fun(case: Case): Result what to do in place of running a command

---@class Job: JobOptions
---@field processes Process[]
---@field parent? Job
---@field cleanups? function[]
---@field case? Case
---@field acting? boolean what it starts now stands for the command, and is no mere helper
---@field workspace? string
---@field state_roots? string[]
---@field transaction? Transaction
---@field cancelled Latch
---@field ctrl_c? "signal"|"key" how the user's came, if one did
---@field streamed? boolean the output went to on_output
---@field streamed_redactions? boolean in any of its runs
---@field is_cut_off? boolean a dry run goes without the network or sockets that it would have had
---@field is_answer? boolean `success` has taken the exit code for an answer, as grep's 1 is
---@field exec_errno? integer why the request's own program did not start
local Job = {}
Job.__index = Job

---Takes charge of a process that was started for this request, by luaexec or by the policy.
---@param process Process
function Job:adopt(process)
  self.processes[#self.processes + 1] = process
  if self.cancelled.is_set then
    process:cancel()
  end
  if self.parent then
    self.parent:adopt(process)
  end
end

---@return boolean
function Job:is_running()
  local last = self.processes[#self.processes]
  return last ~= nil and not last.exited.is_set
end

function Job:cancel()
  self.cancelled:set()
  for _, process in ipairs(self.processes) do
    process:cancel()
  end
end

---@param signal integer
function Job:signal(signal)
  for _, process in ipairs(self.processes) do
    process:signal(signal)
  end
end

function Job:end_processes()
  for _, process in ipairs(self.processes) do
    process:close()
  end
end

---@param cleanup function called when the request ends
function Job:defer(cleanup)
  self.cleanups = self.cleanups or {}
  table.insert(self.cleanups, cleanup)
end

---Nothing outlives its request.
function Job:__close()
  self:end_processes()
  for _, cleanup in ipairs(self.cleanups or {}) do
    cleanup()
  end
  if self.transaction then
    self.transaction:close()
  end
end

---Whether what is started now must change nothing.
---@return boolean?
function Job:rehearses()
  return self.dry_run and self.acting
end

---@param parent Job? the request whose hook has made this one
function Job:descend_from(parent)
  self.parent = parent
  if parent and parent:rehearses() then
    self.dry_run, self.on_review = true, parent.on_review
  end
end

---Calls `work` in a task that belongs to this job, and waits for it.
---@param work function
---@param ... any
---@return ...
function Job:perform(work, ...)
  local worker = loop.spawn(function(...)
    local task = assert(loop.current())
    self:descend_from(task.job)
    task.job = self
    local _ <close> = self
    return work(...)
  end, ...)
  local waited, problem = pcall(worker.done.wait, worker.done)
  if type(problem) == "string" and problem:find("interrupted!$") then -- a stock Lua's Ctrl-C
    self:cancel()
    worker.done:wait()
  end
  if not waited then
    error(problem, 0)
  end
  return worker:join()
end

---@param options JobOptions?
---@return Job
return function(options)
  local self = setmetatable(options or {}, Job) --[[@as Job]]
  self.processes, self.cancelled = {}, loop.latch()
  return self
end
