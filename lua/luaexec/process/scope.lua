-- The processes and clean-ups of one request. Nothing in it outlives the request.
local loop = require "luaexec.base.loop"

---@class Scope
---@field cancelled Latch
---@field processes Process[]
---@field cleanups function[]
---@field parent? Scope that of the request whose hook has made this one
local Scope = {}
Scope.__index = Scope

---Takes charge of a process that was started for this request, by luaexec or by the policy.
---@param process Process
function Scope:adopt(process)
  self.processes[#self.processes + 1] = process
  if self.cancelled.is_set then
    process:cancel()
  end
  if self.parent then
    self.parent:adopt(process)
  end
end

---@return boolean
function Scope:is_running()
  local last = self.processes[#self.processes]
  return last ~= nil and not last.exited.is_set
end

function Scope:cancel()
  self.cancelled:set()
  for _, process in ipairs(self.processes) do
    process:cancel()
  end
end

---@param signal integer
function Scope:signal(signal)
  for _, process in ipairs(self.processes) do
    process:signal(signal)
  end
end

function Scope:end_processes()
  for _, process in ipairs(self.processes) do
    process:close()
  end
end

---@param cleanup function called when the request ends
function Scope:defer(cleanup)
  table.insert(self.cleanups, cleanup)
end

function Scope:__close()
  self:end_processes()
  for _, cleanup in ipairs(self.cleanups) do
    cleanup()
  end
end

---Calls `work` in a task of its own, waits for it, and closes the scope.
---@param work function
---@param ... any
---@return ...
function Scope:run(work, ...)
  local task = loop.spawn(function(...)
    local _ <close> = self
    return work(...)
  end, ...)
  local waited, problem = pcall(task.done.wait, task.done)
  if type(problem) == "string" and problem:find("interrupted!$") then -- a stock Lua's Ctrl-C
    self:cancel()
    task.done:wait()
  end
  if not waited then
    error(problem, 0)
  end
  return task:join()
end

---@param parent Scope?
---@return Scope
return function(parent)
  local self = { cancelled = loop.latch(), processes = {}, cleanups = {}, parent = parent }
  return setmetatable(self, Scope)
end
