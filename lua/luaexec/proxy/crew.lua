-- Tasks that are stopped together.
local loop = require "luaexec.base.loop"

---@class Crew
---@field tasks table<Task, true> those that have not ended
---@field size integer
---@field closed? boolean
local Crew = {}
Crew.__index = Crew

---@param work function
---@param ... any
function Crew:perform(work, ...)
  local task = assert(loop.current())
  task.job = nil -- or the request would take a look-up's process for its command
  self.tasks[task], self.size = true, self.size + 1
  local done, problem = pcall(work, ...)
  self.tasks[task], self.size = nil, self.size - 1
  assert(done, problem)
end

---@param work function
---@param ... any
---@return Task
function Crew:spawn(work, ...)
  return loop.spawn(self.perform, self, work, ...)
end

function Crew:close()
  self.closed = true
  for task in pairs(self.tasks) do
    task:stop()
  end
end
Crew.__close = Crew.close

---@return Crew
return function()
  return setmetatable({ tasks = {}, size = 0 }, Crew)
end
