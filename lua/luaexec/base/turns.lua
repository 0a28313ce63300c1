-- Lets tasks do something one at a time, in the order that they came.
local core = require "luaexec.core"
local loop = require "luaexec.base.loop"

-- How often a task that waits looks whether it has been cancelled.
local GLANCE = 0.05

---@class Turns
---@field last? Latch set when the latest turn is over
local Turns = {}
Turns.__index = Turns

---@class Turn
---@field before? Latch
---@field over Latch
local Turn = {}
Turn.__index = Turn

---One that was given up is over only when those before it are.
function Turn:close()
  loop.spawn(function()
    if self.before then
      self.before:wait()
    end
    self.over:set()
  end)
end
Turn.__close = Turn.close

---Waits for the turns that were taken before, or for `cancelled`.
---@param cancelled Latch?
---@return Turn
function Turns:take(cancelled)
  local before, over = self.last, loop.latch()
  self.last = over
  while before and not before.is_set and not (cancelled and cancelled.is_set) do
    before:wait(cancelled and core.now() + GLANCE)
  end
  return setmetatable({ before = before, over = over }, Turn)
end

---@return boolean
function Turns:is_free()
  return not self.last or self.last.is_set == true
end

---@return Turns
return function()
  return setmetatable({}, Turns)
end
