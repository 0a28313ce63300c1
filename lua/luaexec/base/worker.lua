-- Runs a function in a fork of this process. It may block as long as it likes, no signal but KILL
-- stops it, and it goes on if luaexec is killed.
local core = require "luaexec.core"
local loop = require "luaexec.base.loop"
local serial = require "luaexec.base.serial"

local worker = {}

---@class WorkerOptions
---@field keep? core.Descriptor stays open in the worker, as no other does
---@field cancelled? Latch

---Why the work is no longer wanted, if it is not.
---@alias Interruption fun(): "cancelled"|"orphaned"|nil

---@param channel integer
---@param work fun(interruption: Interruption): any
local function serve(channel, work)
  local why
  local function interruption()
    local heard = core.read(channel, 1)
    why = heard and heard ~= "" and "cancelled" or heard ~= false and "orphaned" or why
    return why
  end
  loop.abandon_tasks()
  local done, value = pcall(work, interruption)
  loop.write(channel, serial.encode({ done = done, value = not done and tostring(value) or value }))
end

---@param channel core.Descriptor
---@return string
local function read_all(channel)
  local pieces = {}
  repeat
    local piece = loop.read(channel)
    pieces[#pieces + 1] = piece
  until not piece
  return table.concat(pieces)
end

---Waits for `work`, and returns or raises the plain data that it did.
---@generic T
---@param work fun(interruption: Interruption): T
---@param options WorkerOptions?
---@return T? value nil if the worker was killed
function worker.call(work, options)
  options = options or {}
  local channel <close>, pid = core.start_worker(function(theirs)
    serve(theirs, work)
  end, options.keep)
  assert(channel, pid)
  local _ <close> = options.cancelled
    and loop.spawn(function()
      options.cancelled:wait()
      core.write(channel, "!")
    end)
  local decoded, answer = pcall(serial.decode, read_all(channel))
  core.reap_worker(pid --[[@as integer]])
  if decoded and answer and not answer.done then
    error(answer.value, 0)
  end
  return decoded and answer and answer.value or nil
end

return worker
