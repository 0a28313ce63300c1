-- Joins the user's terminal to the command's own. The command never holds the real one.
local console = require "luaexec.console"
local core = require "luaexec.core"
local loop = require "luaexec.base.loop"
local signals = require "luaexec.frontends.cli.signals"

local STDIN = 0

---What the relay and a question need in order to share the terminal.
---@class Console: Keyboard
---@field relay? KeyRelay while the command has the keyboard
---@field question? Latch set when the question that is on the screen is over

---@class KeyRelay
---@field heard Console
---@field terminal core.Descriptor the command's
---@field raw_mode? table
---@field keys? Task
local KeyRelay = {}
KeyRelay.__index = KeyRelay

---What was typed while the terminal read lines. The kernel has kept each Ctrl-D in it as a NUL.
---@param keyboard core.Readable
---@return string
local function typed_ahead(keyboard)
  local keys = loop.wait({ fd = keyboard, deadline = 0 }) and core.read(keyboard)
  return ((keys or ""):gsub("\0", "\4"))
end

---@param heard Keyboard
---@param terminal core.Descriptor
---@param read_lines boolean before raw mode
local function relay_keys(heard, terminal, read_lines)
  local keyboard = console.reopen(STDIN)
  local keys = read_lines and typed_ahead(keyboard) or "" ---@type string?
  while keys and loop.write(terminal, keys) do
    keys = loop.read(keyboard)
    heard.ctrl_c = keys and keys:find("\3") and "key" or nil
  end
end

function KeyRelay:resume()
  local raw_mode, read_lines = assert(console.enter_raw_mode())
  self.raw_mode, self.keys = raw_mode, loop.spawn(relay_keys, self.heard, self.terminal, read_lines)
end

---Gives the keyboard back, with the terminal's modes as they were.
function KeyRelay:pause()
  local _ <close> = self.raw_mode
  local _ <close> = self.keys
  self.raw_mode, self.keys = nil, nil
end

function KeyRelay:__close()
  self.heard.relay = nil
  self:pause()
end

---@param heard Console
---@param process Process
---@param terminal core.Descriptor
local function attach(heard, process, terminal)
  local relay <close> = setmetatable({ heard = heard, terminal = terminal }, KeyRelay)
  heard.relay = relay
  relay:resume()
  local _ <close> = signals.listen({ core.SIGWINCH }, function()
    console.copy_window_size(STDIN, terminal)
  end)
  process.watcher.done:wait()
end

---Returns when the command has ended, with the terminal as it was.
---@param heard Console
---@param process Process
return function(heard, process)
  if process.streams.terminal and process.spec.stdin == STDIN then
    attach(heard, process, process.streams.terminal)
  end
end
