-- Tasks that are stopped together.
local loop = require "luaexec.base.loop"

---@class TaskGroup
---@field tasks table<Task, true> those that have not ended
---@field size integer
---@field closed? boolean
local TaskGroup = {}
TaskGroup.__index = TaskGroup

---@param work function
---@param ... any
function TaskGroup:perform(work, ...)
  local task = assert(loop.current())
  self.tasks[task], self.size = true, self.size + 1
  local done, problem = pcall(work, ...)
  self.tasks[task], self.size = nil, self.size - 1
  assert(done, problem)
end

---@param work function
---@param ... any
---@return Task
function TaskGroup:spawn(work, ...)
  return loop.spawn(self.perform, self, work, ...)
end

function TaskGroup:close()
  self.closed = true
  for task in pairs(self.tasks) do
    task:stop()
  end
end
TaskGroup.__close = TaskGroup.close

---@return TaskGroup
return function()
  return setmetatable({ tasks = {}, size = 0 }, TaskGroup)
end
