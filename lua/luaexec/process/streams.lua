-- Moves bytes between luaexec and a running command.
local capture = require "luaexec.process.capture"
local core = require "luaexec.core"
local lazy = require "luaexec.base.lazy"
local loop = require "luaexec.base.loop"

local check_lines = lazy "luaexec.process.check_lines"
local new_feed = lazy "luaexec.process.feed"

---@class Streams
---@field theirs table<string, core.Stream> what the command gets
---@field pipes core.Descriptor[] the command's ends, to close once it has them
---@field outputs table<Capture, core.Descriptor|"terminal">
---@field input core.Descriptor?
---@field terminal core.Descriptor?
---@field pumps table<Capture, Task>
---@field feeder Task?
---@field file Feed?
---@field heard number when output last came
---@field delivering integer how many pumps are waiting for a slow sink
---@field ended? boolean
---@field waits table<Capture, Wait>
local Streams = {}
Streams.__index = Streams

-- More than a pipe holds. Beyond it, the writer is somebody outside who was passed the pipe.
local DRAIN_LIMIT = 4 << 20

-- How long a terminal's echo may be held back as the possible start of a secret.
local ECHO_DELAY = 0.05

local END_OF_FILE = "\4"

---Pipes for output that a server has made ahead, each as our end and theirs.
---@type core.Descriptor[][]
local spare_pipes = {}

---@param side "read"|"write" that stays here
---@return core.Descriptor ours
---@return core.Descriptor theirs
function Streams:pipe(side)
  local ends = side == "read" and table.remove(spare_pipes) or { assert(core.pipe(side)) }
  self.pipes[#self.pipes + 1] = ends[2]
  return ends[1], ends[2]
end

---@param name "stdout"|"stderr"
---@param spec ProcessSpec
function Streams:open_output(name, spec)
  local target = spec[name]
  if not capture.is(target) then
    self.theirs[name] = target --[[@as core.Stream]]
  elseif self.outputs[target] then -- one pipe for both keeps their order
    self.theirs[name] = self.theirs.stdout
  elseif spec.tty and name == "stdout" then
    self.outputs[target], self.theirs[name] = "terminal", "terminal"
  else
    self.outputs[target], self.theirs[name] = self:pipe("read")
  end
end

---@param spec ProcessSpec
function Streams:open_input(spec)
  if spec.tty then
    if type(spec.stdin) == "string" then
      check_lines(spec.stdin --[[@as string]])
    end
    self.theirs.stdin = "terminal"
  elseif type(spec.stdin) == "string" or spec.stdin == true then
    self.input, self.theirs.stdin = self:pipe("write")
  else
    self.theirs.stdin = spec.stdin or nil --[[@as core.Stream]]
  end
end

---@param box Sandbox
function Streams:shield_input(box)
  local stdin = self.theirs.stdin --[[@as core.Readable]]
  local path = stdin and stdin ~= "terminal" and core.read_only_file(stdin)
  if path and box:would_expose(path) then
    self.file = new_feed(stdin)
    self.theirs.stdin = self.file.theirs
  end
end

---@param output Capture
---@param text string
---@return boolean wanted
function Streams:deliver(output, text)
  if output.spool then
    output.spool:add(text)
  end
  if text == "" or not output.sink then
    return true
  end
  self.delivering = self.delivering + 1
  local wanted = output.sink(text) ~= false
  self.delivering, self.heard = self.delivering - 1, core.now()
  return wanted
end

---@param output Capture
---@param fd core.Descriptor
---@param fresh boolean something has just come
function Streams:await_output(output, fd, fresh)
  local echoing = fresh and fd == self.terminal and output.sink
  self.waits[output] = { fd = fd, deadline = echoing and core.now() + ECHO_DELAY or nil }
  if not loop.wait(self.waits[output]) then
    self:deliver(output, output.buffer:relent())
  end
end

---@param output Capture
---@param fd core.Descriptor
function Streams:pump(output, fd)
  local drained, fresh = 0, false
  repeat
    if not self.ended then
      self:await_output(output, fd, fresh)
    end
    local count, text = output.buffer:read(fd)
    fresh = count and true or false
    self.heard = count and core.now() or self.heard
    drained = drained + (self.ended and (count or DRAIN_LIMIT) or 0)
    local wanted = not text or self:deliver(output, text)
  until count == nil or not wanted or drained >= DRAIN_LIMIT
  if fd ~= self.terminal or fresh then
    fd:close() -- so the command learns that nobody reads, as in any pipeline
  end
  self:deliver(output, output.buffer:finish())
end

---A command that does not read its input is no error.
---@param text string
function Streams:feed(text)
  if self.terminal then
    local unfinished = text ~= "" and text:sub(-1) ~= "\n"
    loop.write(self.terminal, text .. END_OF_FILE:rep(unfinished and 2 or 1))
  else
    loop.write(self.input, text)
    self.input:close()
  end
end

---Called once the command has its ends.
---@param spec ProcessSpec
---@param terminal core.Descriptor?
function Streams:start(spec, terminal)
  self.terminal, self.input, self.heard = terminal, terminal or self.input, core.now()
  for _, pipe in ipairs(self.pipes) do
    pipe:close()
  end
  for output, fd in pairs(self.outputs) do
    self.outputs[output] = fd == "terminal" and assert(terminal) or fd
    self.pumps[output] = loop.spawn(self.pump, self, output, self.outputs[output])
  end
  if type(spec.stdin) == "string" then
    self.feeder = loop.spawn(self.feed, self, spec.stdin)
  elseif self.file then
    self.file:start()
  end
end

---Takes what the command left in its pipes, without waiting for them to close.
function Streams:drain()
  self.ended = true
  for _, wait in pairs(self.waits) do
    loop.wake(wait)
  end
  for _, pump in pairs(self.pumps) do
    pump:join()
  end
end

function Streams:close()
  if self.feeder then
    self.feeder:stop()
  elseif self.file then
    self.file:close()
  end
  for _, ends in ipairs({ self.pipes, self.outputs, { self.input } }) do
    for _, fd in pairs(ends) do
      if fd ~= "terminal" then
        fd:close()
      end
    end
  end
end
Streams.__close = Streams.close

---@return Streams
local function new_streams()
  local self = { theirs = {}, pipes = {}, outputs = {}, pumps = {}, waits = {}, delivering = 0 }
  return setmetatable(self, Streams)
end

local streams = {}

---For a server to call when it is idle.
function streams.anticipate()
  for _ = #spare_pipes + 1, 2 do
    local ours, theirs = core.pipe("read")
    spare_pipes[#spare_pipes + 1] = ours and { ours, theirs }
  end
end

---@param spec ProcessSpec
---@return Streams
function streams.open(spec)
  local self = new_streams()
  self:open_input(spec)
  self:open_output("stdout", spec)
  self:open_output("stderr", spec)
  return self
end

---Streams for those outputs that are still open, which take over once these have been drained.
---@param new_capture fun(): Capture
---@return Streams
function Streams:heir(new_capture)
  local heir = new_streams()
  for output, fd in pairs(self.outputs) do
    if not self.pumps[output].done.is_set then
      heir.outputs[new_capture()] = core.duplicate(fd --[[@as core.Descriptor]])
    end
  end
  return heir
end

return streams
