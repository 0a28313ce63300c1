-- This luaexec's jobs: what its commands have left running. It has to stay for as long as they do.
local loop = require "luaexec.base.loop"

local jobs = {}

---@type table<Scope, Task>
local tasks = {}

---@param scope Scope the job's own
---@param work function
---@param ... any
function jobs.start(scope, work, ...)
  local task = loop.spawn(function(...)
    pcall(scope.run, scope, work, ...)
    tasks[scope] = nil
  end, ...)
  tasks[scope] = not task.done.is_set and task or nil
end

---@return boolean
function jobs.are_running()
  return next(tasks) ~= nil
end

function jobs.cancel()
  for scope in pairs(tasks) do
    scope:cancel()
  end
end

function jobs.await()
  while jobs.are_running() do
    select(2, next(tasks)).done:wait()
  end
end

return jobs
