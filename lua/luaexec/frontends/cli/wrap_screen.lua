-- The user's terminal, which a wrapped agent has but for questions and Ctrl-Z.
local console = require "luaexec.console"
local core = require "luaexec.core"
local job = require "luaexec.frontends.wrap.job"
local loop = require "luaexec.base.loop"
local new_modes = require "luaexec.frontends.wrap.modes"
local new_turns = require "luaexec.base.turns"
local on_close = require "luaexec.base.on_close"
local output = require "luaexec.frontends.cli.output"
local prompt = require "luaexec.frontends.cli.prompt"
local unless = require "luaexec.base.unless"

---@class AgentsScreen
---@field heard Console
---@field modes TerminalModes
---@field turns Turns one question at a time
---@field writing Turns
---@field process? Process once it has started on a terminal
---@field before_suspending function
local Screen = {}
Screen.__index = Screen

local STDIN = 0
local RESIZING = 0.5 -- seconds for an agent to notice a new size

function Screen:suspend()
  local relay = self.heard.relay
  self.before_suspending()
  if relay then
    relay:pause()
    console.suspend()
    relay:resume()
    console.copy_window_size(STDIN, relay.terminal)
  end
  self.process:signal(core.SIGCONT)
end

---@param text string the agent's output
---@return boolean is_wanted
function Screen:show(text)
  while self.heard.question do
    self.heard.question:wait()
  end
  local _ <close> = self.writing:take()
  local shown, stops = self.modes:pass(text):gsub(job.STOPPED, "")
  local is_written = output.write("stdout", shown)
  if stops > 0 then
    self:suspend()
  end
  return is_written
end

---Every agent draws all of its screen when the size changes.
---@param terminal core.Descriptor
function Screen:have_repainted(terminal)
  for _, narrower_by in ipairs({ 1, 0 }) do
    if not self.process.exited.is_set then
      console.copy_window_size(STDIN, terminal, narrower_by)
      loop.sleep(RESIZING)
    end
  end
end

---@return table which gives the screen back when it is closed
function Screen:clear()
  local _ <close> = self.writing:take()
  output.write("stdout", self.modes:leave())
  return on_close(function() -- which cannot wait, if the question is being ended
    io.stdout:write(self.modes:restore()):flush()
    if self.modes.is_partial then
      loop.spawn(self.have_repainted, self, self.process.streams.terminal)
    end
  end)
end

---@param question Question
---@return UserAnswer? nil if there is nobody to ask
function Screen:ask(question)
  local _ <close> = self.turns:take()
  local heard, declined = self.heard, loop.latch()
  local function clear()
    return self:clear()
  end
  heard.decline = self.process and declined
  local _ <close> = on_close(function()
    heard.decline = nil
  end)
  local answer = unless({ declined }, prompt, question, heard, self.process and clear)
  return declined.is_set and "no" or answer
end

---@param heard Console
---@return AgentsScreen
return function(heard)
  local self = { heard = heard, modes = new_modes(), turns = new_turns(), writing = new_turns() }
  return setmetatable(self, Screen)
end
