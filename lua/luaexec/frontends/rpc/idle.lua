-- What a server does while it is idle. Every keeper is a fork of it, so it has to stay small.
local loop = require "luaexec.base.loop"
local run = require "luaexec.run"
local streams = require "luaexec.process.streams"
local toolkit = require "luaexec.toolkit"

-- Bytes of growth, or of messages, that are worth a full collection.
local WORTH_COLLECTING = 4 << 20

-- Lua would start to collect once the heap has doubled, in the middle of a request.
local EARLY_GROWTH = 1.5

-- At Lua's own 100, one step over a large heap holds up every request for tens of milliseconds.
local STEP_MULTIPLIER = 8

---@return number bytes
local function heap_size()
  return collectgarbage("count") * 1024
end

---Finishes a round of collection in steps, as a request may come meanwhile.
local function collect()
  while not collectgarbage("step") do
    loop.share()
  end
end

---@return fun(traffic: integer) tidy takes the bytes that have come and gone so far
return function()
  local tidied, live = heap_size(), heap_size()
  collectgarbage("incremental", 0, STEP_MULTIPLIER)
  run.anticipate()
  return function(traffic)
    if heap_size() + traffic > tidied + WORTH_COLLECTING then
      collect()
      collect() -- the first may have been half done
      collect() -- what has a finalizer, a long string buffer too, takes two rounds
      toolkit.return_free_memory()
      tidied, live = heap_size() + traffic, heap_size()
    elseif heap_size() > live * EARLY_GROWTH then
      collect()
      live = heap_size()
    end
    run.anticipate()
    streams.anticipate()
  end
end
