-- Passes the signals that luaexec gets on to its request.
local console = require "luaexec.console"
local core = require "luaexec.core"
local loop = require "luaexec.base.loop"

local signals = {}

---@class Keyboard
---@field ctrl_c? "signal"|"key" how the user's came, if one did
---@field decline? Latch while Ctrl-C only means no to a question

local RECORD_SIZE = 128 -- of a signalfd's
local SI_KERNEL = 0x80 -- the sender of a terminal's signals

---Calls `handle` for each of these signals, until the task is stopped.
---@param numbers integer[]
---@param handle fun(signal: integer, was_typed: boolean)
---@return Task
function signals.listen(numbers, handle)
  local source = assert(console.catch_signals(table.unpack(numbers)))
  return loop.spawn(function()
    while true do
      local signal, _, sender = string.unpack("I4i4i4", assert(loop.read(source, RECORD_SIZE)))
      handle(signal, sender == SI_KERNEL)
    end
  end)
end

---A keyboard's signal goes to the command, which may handle it. Any other cancels the request.
---@param scope Scope
---@param keys Keyboard
---@return Task
---@return table<integer, true> received
function signals.relay(scope, keys)
  local received = {}
  local task = signals.listen({ console.fatal_signals() }, function(signal, was_typed)
    local from_keyboard = signal == core.SIGINT or signal == core.SIGQUIT
    if from_keyboard and was_typed and keys.decline then
      return keys.decline:set()
    elseif from_keyboard and not received[signal] and scope:is_running() then
      scope:signal(signal)
    else
      scope:cancel()
    end
    received[signal] = true
    keys.ctrl_c = was_typed and signal == core.SIGINT and "signal" or keys.ctrl_c
  end)
  return task, received
end

return signals
