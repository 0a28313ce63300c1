-- Cuts a wrapped agent's changes into entries of the history. A command's go in its own. Those of
-- the agent's file tools, and of what runs on in the background, get one for each burst.
local core = require "luaexec.core"
local loop = require "luaexec.base.loop"
local new_recording = require "luaexec.workspace.history.recording"
local text = require "luaexec.base.text"

---Whose changes the supervisor wants to record.
---@class Author
---@field name string
---@field is_agent? boolean
---@field history? RequestHistory a command's, until another writer has come between

---@class Ledger
---@field history RequestHistory the whole run's
---@field writer Author that of the call in hand
---@field open? { writer: Author, burst: Recording? }
---@field closing? Task
local Ledger = {}
Ledger.__index = Ledger

local QUIET = 0.3 -- seconds without a change that end a burst
local MOST_NAMED = 8

---@param writer Author
---@return Recording
function Ledger:new_recording(writer)
  local fields = { time = core.wall_clock(), kind = writer.is_agent and "patch" or "exec" }
  fields.command = writer.name
  return new_recording(
    self.history,
    self.history.own.limits,
    ("%016x"):format(math.random(0)),
    function()
      return fields
    end
  )
end

---@param burst Recording
---@param writer Author
local function conclude(burst, writer)
  local names = {}
  burst:await_supervisors()
  for _, change in ipairs(writer.is_agent and burst:changes() or {}) do
    names[#names + 1] = change.change ~= "same" and #names < MOST_NAMED and change.path or nil
  end
  burst:conclude({ status = "ok", command = names[1] and text.command_line(names) })
end

---Returns when no entry is open.
function Ledger:cut()
  local open, history = self.open, self.history
  self.open = nil
  if open and open.burst then
    open.burst:pull_tethers()
    self.closing = loop.spawn(history.attempt, history, conclude, open.burst, open.writer)
  elseif open then
    history, open.writer.history = assert(open.writer.history), nil
    self.closing = loop.spawn(history.turn_to, history, self:new_recording(open.writer))
  end
  if self.closing then
    self.closing:join()
  end
end

---@param burst Recording
function Ledger:cut_when_quiet(burst)
  local size
  repeat
    local before = size
    loop.sleep(QUIET)
    size = (core.files.stat(burst:path("open")) or {}).size
  until size == before
  if self.open and self.open.burst == burst then
    self:cut()
  end
end

---@param send fun(text: string, fds: core.Descriptor[])
---@return boolean? is_lent
function Ledger:lend(send)
  local writer = self.writer
  if not self.open or self.open.writer ~= writer then
    self:cut()
    self.open =
      { writer = writer, burst = not writer.history and self:new_recording(writer) or nil }
    if self.open.burst then
      loop.spawn(self.cut_when_quiet, self, self.open.burst)
    end
  end
  local recording = self.open.burst or assert(writer.history).own
  return self.history:attempt(function()
    recording:lend(send)
    return true
  end)
end

---@param path string
---@return boolean
function Ledger:sums_up(path)
  local open = self.open
  local own = open and open.writer.history and open.writer.history.own
  return self.history:sums_up(path, open and open.burst or own)
end

---A command that has ended concludes its own entry.
---@param writer Author
function Ledger:release(writer)
  if self.open and self.open.writer == writer and not self.open.burst then
    self.open = nil
  end
  writer.history = nil
end

---@param history RequestHistory
---@return Ledger
return function(history)
  return setmetatable({ history = history }, Ledger)
end
