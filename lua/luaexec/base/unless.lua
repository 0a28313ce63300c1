local loop = require "luaexec.base.loop"

---@param latch Latch
---@param over Latch
local function pass_on(latch, over)
  latch:wait()
  over:set()
end

local GROUP = {
  __close = function(tasks)
    for _, task in ipairs(tasks) do
      task:stop()
    end
  end,
}

---Calls `work`, and ends it where it waits if one of the latches is set first.
---@param latches Latch[]
---@param work function
---@param ... any
---@return any value what `work` returned, or nil if it was ended
return function(latches, work, ...)
  local over, worker = loop.latch(), loop.spawn(work, ...)
  local tasks <close> = setmetatable({ worker, loop.spawn(pass_on, worker.done, over) }, GROUP)
  for _, latch in ipairs(latches) do
    tasks[#tasks + 1] = loop.spawn(pass_on, latch, over)
  end
  over:wait()
  return worker.done.is_set and worker:join() or nil
end
