-- The event loop. A task is a coroutine that yields when it waits. Code outside any task, such as
-- a script's main chunk, may wait as well: it then turns the loop itself.
local core = require "luaexec.core"
local meter = require "luaexec.base.meter"
local new_queue = require "luaexec.base.queue"

local loop = {}

local NEVER = math.huge

-- How long work that calls loop.share() goes on before the other tasks have a turn.
local SLICE = 0.001

---@class Wait
---@field fd? core.Readable|integer
---@field write? boolean wait for room rather than for data
---@field deadline? number on core.now()'s clock
---@field ready? boolean
---@field over? boolean
---@field task? Task

---@class Task
---@field thread thread
---@field done Latch
---@field wait? Wait
---@field account? Account that it was charged to when it was interrupted
---@field outcome? table as pcall returned it, packed
local Task = {}
Task.__index = Task

---Something that happens once.
---@class Latch
---@field is_set? boolean
---@field waits? Wait[] in the order that they came, and some that have given up
---@field crowded? integer with this many, those are dropped
local Latch = {}
Latch.__index = Latch

---Waits that have a descriptor or a deadline, and some that are over already.
---@type Wait[]
local watched = {}

---Waits that are over, and whose tasks have yet to go on.
local due = new_queue()

---@type Task?
local current

local slice_end = 0

-- Code that cannot yield runs the other tasks on top of itself, and the C stack has an end.
local stacked, MOST_STACKED = 0, 8

---@param task Task
---@param ... any
local function resume(task, ...)
  local outer, account = current, meter.switch(task.account)
  current, task.wait = task, nil
  local ok, problem = coroutine.resume(task.thread, ...)
  current = outer
  task.account = meter.switch(account)
  if not ok then
    error(problem, 0)
  end
end

---@param wait Wait
local function finish(wait)
  if not wait.over then
    wait.over = true
    due:push(wait)
  end
end

---@param waits Wait[]
---@return Wait[] pending those that are not over
---@return number? earliest of their deadlines
local function still_waiting(waits)
  local pending, earliest = {}, nil
  for index = 1, #waits do
    local wait = waits[index]
    if not wait.over then
      pending[#pending + 1] = wait
      earliest = wait.deadline and wait.deadline < (earliest or NEVER) and wait.deadline or earliest
    end
  end
  return pending, earliest
end

local function poll()
  local pending, earliest = still_waiting(watched)
  watched = pending
  assert(core.poll(pending, earliest))
  local now = earliest and core.now() or 0
  for index = 1, #pending do
    local wait = pending[index]
    if wait.ready or now >= (wait.deadline or NEVER) then
      finish(wait)
    end
  end
end

-- One wait a turn, so that a task that turns the loop itself leaves nobody stranded.
local function turn()
  local wait = due:pop()
  if not wait then
    poll()
  elseif wait.task then
    slice_end = core.now() + SLICE
    resume(wait.task)
  end
end

---@return boolean
local function can_yield()
  return current ~= nil and current.thread == coroutine.running() and coroutine.isyieldable()
end

---Waits for a descriptor, a deadline or loop.wake(), whichever comes first.
---@param wait Wait
---@return boolean ready false if the deadline came
function loop.wait(wait)
  local account = meter.switch(nil)
  watched[#watched + 1] = (wait.fd or wait.deadline) and wait
  if current and can_yield() and not wait.over then
    wait.task, current.wait = current, wait
    coroutine.yield()
  end
  while not wait.over do
    turn()
  end
  meter.switch(account)
  return wait.ready == true
end

---@param wait Wait?
function loop.wake(wait)
  if wait then
    wait.ready = true
    finish(wait)
  end
end

---@param seconds number
function loop.sleep(seconds)
  loop.wait({ deadline = core.now() + seconds })
end

---For long work to call often: once it has had its slice of time, the other tasks get a turn.
function loop.share()
  if core.now() <= slice_end or not current then
    return
  elseif can_yield() then
    loop.sleep(0)
  elseif stacked < MOST_STACKED then
    stacked = stacked + 1
    loop.sleep(0)
    stacked, slice_end = stacked - 1, core.now() + SLICE
  end
end

---As share(), for a policy's code, which knows nothing of it.
---@param is_yieldable boolean that code is
---@return boolean? yield
local function interrupt(is_yieldable)
  if not (is_yieldable and current and current.thread == coroutine.running()) then
    loop.share()
  elseif core.now() > slice_end then
    current.wait = { deadline = 0, task = current }
    watched[#watched + 1] = current.wait
    return true
  end
end
core.on_long_run(interrupt)

---For a forked worker, in which the other tasks are only copies.
function loop.abandon_tasks()
  watched, due, current = {}, new_queue(), nil
end

---Writes all of `text` to a descriptor that may have no room.
---@param fd core.Readable
---@param text string
---@return boolean? written
---@return string? problem
---@return integer? errno
function loop.write(fd, text)
  local written = 0
  while written < #text do
    local count, problem, errno = core.write(fd, text, written)
    if count then
      written = written + count
      loop.share()
    elseif problem then
      return nil, problem, errno
    else
      loop.wait({ fd = fd, write = true })
    end
  end
  return true
end

---The next bytes from a descriptor, or nil at its end.
---@param fd core.Readable
---@param size integer? at most this many
---@return string?
function loop.read(fd, size)
  local text
  repeat
    loop.wait({ fd = fd })
    text = core.read(fd, size)
  until text ~= false
  return text ~= "" and text or nil
end

---@return Latch
function loop.latch()
  return setmetatable({}, Latch)
end

function Latch:set()
  self.is_set = true
  for index = 1, self.waits and #self.waits or 0 do
    loop.wake(self.waits[index])
  end
end

---@param deadline number?
---@return boolean is_set
function Latch:wait(deadline)
  if not self.is_set then
    local wait, waits = { deadline = deadline }, self.waits or {}
    if #waits > (self.crowded or 1) then
      waits = still_waiting(waits)
      self.crowded = 2 * #waits
    end
    self.waits, waits[#waits + 1] = waits, wait
    loop.wait(wait)
  end
  return self.is_set == true
end

---@param task Task
---@param ... any its work, and the arguments
local function live(task, ...)
  task.outcome = table.pack(pcall(...))
  task.done:set()
end

---Starts a task, which runs at once until it first waits.
---@param work function
---@param ... any
---@return Task
function loop.spawn(work, ...)
  local task = { thread = coroutine.create(live), done = loop.latch() }
  resume(setmetatable(task, Task), task, work, ...)
  return task
end

---@return Task?
function loop.current()
  return current
end

---Waits for the task, and returns or raises what it did.
---@return ...
function Task:join()
  self.done:wait()
  local outcome = self.outcome or { true, n = 1 }
  if not outcome[1] then
    error(outcome[2], 0)
  end
  return table.unpack(outcome, 2, outcome.n)
end

---Ends a task where it waits.
function Task:stop()
  if self.wait then
    self.wait.over, self.wait.task, self.wait = true, nil, nil
    coroutine.close(self.thread)
    self.done:set()
  end
end
Task.__close = Task.stop

return loop
