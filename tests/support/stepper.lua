-- Stops a commit, or makes it fail, at a chosen system call. strace does it.
local lu = require "luaunit"
local scene = require "support.scene"
local serve = require "support.server"
local tables = require "luaexec.base.tables"

local stepper = {}

-- strace would wait for the holder of a world.
stepper.POLICY = [[{ extends = "workspace",
  sandbox = { loopback = "private", transaction = function(r) return r.kind == "exec" end } }]]

local STRIDE, sweeps = scene.scale(7, 1), scene.SEED

local Run = {}
Run.__index = Run

function Run:traced(words)
  return (self.test:read(self.trace) or ""):match(words)
end

-- The result of a command, or a patch's reply with its status and hints beside `ok`.
function Run:result()
  local result = self.server:result(self.id)
  result.status = result.status or result.data.status or "ok"
  result.hints = result.hints or result.data.hints or {}
  self.server:finish()
  return result
end

-- Returns the result if the request ends first.
function Run:await_stop()
  local reading = require("luaexec.base.loop").spawn(self.result, self)
  scene.eventually("the stop", function()
    self.stopped = self:traced("(%d+) +%-%-%- stopped by SIGSTOP")
    return self.stopped or reading.done.is_set
  end)
  self.reading = reading
  return not self.stopped and reading:join() or nil
end

function Run:signal(name, pids)
  self.test:spawn({ "bash", "-c", ("kill -%s %s"):format(name, pids) }, { cwd = "/" }).wait()
end

-- luaexec, which is strace's child.
function Run:pid()
  local strace = self.server:pid()
  return self.test:read(("/proc/%d/task/%d/children"):format(strace, strace)):match("%d+")
end

-- Lets it go on, past any later stop, and returns the result.
function Run:resume()
  local resumed = {}
  scene.eventually("the result", function()
    for pid in self.test:read(self.trace):gmatch("(%d+) +%-%-%- stopped by SIGSTOP") do
      resumed[pid] = resumed[pid] or self:signal("CONT", pid) or true
    end
    return self.reading.done.is_set
  end)
  return self.reading:join()
end

-- For a run that stops again and again: calls `visit` at each stop, and returns the result.
function Run:visit_stops(visit)
  local reading, seen = require("luaexec.base.loop").spawn(self.result, self), 0
  while true do
    local stopped = {}
    scene.eventually("a stop or the result", function()
      stopped = {}
      for pid in (self.test:read(self.trace) or ""):gmatch("(%d+) +%-%-%- stopped by SIGSTOP") do
        stopped[#stopped + 1] = pid
      end
      return #stopped > seen or reading.done.is_set
    end)
    if #stopped == seen then
      return reading:join()
    end
    seen = seen + 1
    visit()
    self:signal("CONT", stopped[seen])
  end
end

-- Kills luaexec alone, and waits for its worker to end.
function Run:orphan()
  self:signal("KILL", self:pid())
  self:signal("CONT", self.stopped)
  self.reading.done:wait()
  self.server.process:wait()
end

function Run:kill()
  self:signal("KILL", self:pid() .. " " .. self.stopped)
  self.reading.done:wait()
  self.server.process:wait()
end

-- `work` is a command line or a patch, and `fault` is as strace has it. Each process counts alone.
function stepper.start(test, work, call, fault, nth)
  test:needs("strace")
  lu.skipIf(scene.sanitized, "a sanitized program cannot be traced")
  test:without_supervisor() -- whose calls for the command would be taken for the commit's
  local self = setmetatable({ test = test, trace = test.outside .. "/trace" }, Run)
  os.remove(self.trace)
  local inject = ("inject=?%s:%s:when=%s"):format(call, fault, nth)
  local program =
    { "strace", "-f", "-b", "execve", "-qq", "-o", self.trace, "-e", "trace=?" .. call }
  tables.append(program, { "-e", inject, scene.program })
  self.server = serve(test, stepper.POLICY, { program = test:launched(program) })
  test:defer(function() -- a test that fails may leave it stopped
    self.server.process:close()
  end)
  self.id = work:find("^%*%*%* Begin")
      and self.server:send("tool", { name = "apply_patch", arguments = { patch = work } })
    or self.server:send("run", { command = work })
  return self
end

-- Counts the uses of a call that are to be tried. Each count starts elsewhere.
function stepper.uses()
  sweeps = sweeps + 1
  local nth = sweeps % STRIDE + 1 - STRIDE
  return function()
    nth = nth + STRIDE
    return nth
  end
end

-- Stops the work after each use of each call in turn. Returns how many stops there were.
function stepper.at_each_step(test, work, calls, prepare, visit)
  local stops = 0
  for call in calls:gmatch("%S+") do
    for nth in stepper.uses() do
      prepare()
      local run = stepper.start(test, work, call, "signal=STOP", nth)
      local result = run:await_stop()
      if result then
        lu.assertTrue(result.ok, result.message or result.text)
        break
      end
      visit(run, call .. " " .. nth)
      stops = stops + 1
    end
  end
  return stops
end

return stepper
