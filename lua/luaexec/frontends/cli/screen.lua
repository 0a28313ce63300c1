-- Lines for a person, in colour and through a pager, or as they are for a pipe.
local console = require "luaexec.console"
local core = require "luaexec.core"
local fail = require "luaexec.base.fail"
local output = require "luaexec.frontends.cli.output"
local text = require "luaexec.base.text"

local STDOUT = 1
local BUFFER_SIZE = 16 << 10
local CANNOT_EXECUTE, NOT_FOUND = 126, 127

local COLOURS = {
  added = 32,
  modified = 33,
  deleted = 31,
  renamed = 36,
  header = 1,
  hunk = 36,
  old = 31,
  new = 32,
  note = 35,
  id = 33,
  good = 32,
  bad = 31,
  faint = 2,
}

-- As git does: `less` shows colours, and leaves at once if all fits on the screen.
local PAGER_SETUP = 'export LESS="${LESS-FRX}" LV="${LV--c}"\n'
local USUAL_PAGER = "command -v less >/dev/null && exec less; exec cat"

-- Raised to end the work once nobody reads.
local UNREAD = {}

---@class ScreenOptions
---@field color? "always"|"never"|"auto"
---@field pages? boolean

---@class Screen
---@field is_seen boolean by a terminal, which the text must not drive
---@field has_colour boolean
---@field pages boolean
---@field pager? file*
---@field signals? core.Descriptor
---@field pending string[]
---@field size integer
local Screen = {}
Screen.__index = Screen

---The pager has the keyboard, and luaexec must not leave it behind at a Ctrl-C.
function Screen:start_pager()
  self.pager = assert(io.popen(PAGER_SETUP .. (os.getenv("PAGER") or USUAL_PAGER), "w"))
  self.signals = console.catch_signals(core.SIGINT, core.SIGQUIT)
end

---@return boolean is_read
function Screen:flush()
  local lines = table.concat(self.pending)
  self.pending, self.size = {}, 0
  if not self.pages or lines == "" then
    return output.write("stdout", lines)
  elseif not self.pager then
    self:start_pager()
  end
  return self.pager:write(lines) and self.pager:flush() and true or false
end

---@param style string
---@param words string untrusted
---@return string
function Screen:paint(style, words)
  words = self.is_seen and words:find("[^\t -~]") and words:gsub("[^\t]+", text.printable) or words
  local colour = self.has_colour and words ~= "" and COLOURS[style]
  return colour and ("\27[%dm"):format(colour) .. words .. "\27[m" or words
end

---@param ... string a style and its words, any number of times
function Screen:line(...)
  local parts = { ... }
  for index = 1, #parts, 2 do
    self.pending[#self.pending + 1] = self:paint(parts[index], parts[index + 1])
    self.size = self.size + #parts[index + 1]
  end
  self.pending[#self.pending + 1] = "\n"
  if self.size > BUFFER_SIZE and not self:flush() then
    error(UNREAD)
  end
end

function Screen:close()
  self:flush()
  local status = self.pager and select(3, self.pager:close())
  if status == CANNOT_EXECUTE or status == NOT_FOUND then
    fail("the pager did not start; set PAGER, or use --no-pager")
  elseif output.problem then
    error(output.problem, 0)
  end
end

---@param options ScreenOptions
---@return Screen
local function open(options)
  local is_terminal, pager = console.window_size(STDOUT) ~= nil, os.getenv("PAGER")
  local is_able = is_terminal and (os.getenv("TERM") or "dumb") ~= "dumb"
  local self = { pending = {}, size = 0 }
  self.has_colour = options.color == "always"
    or options.color ~= "never" and is_able and (os.getenv("NO_COLOR") or "") == ""
  self.is_seen = is_terminal or self.has_colour
  self.pages = options.pages
    and is_terminal
    and pager ~= "cat"
    and pager ~= ""
    and (is_able or pager ~= nil)
  return setmetatable(self, Screen)
end

---Calls `write`, which is ended quietly if the reader has had enough, and waits for the pager.
---@param options ScreenOptions
---@param write fun(show: fun(...: string)) which gets Screen:line()
return function(options, write)
  local self = open(options)
  local is_done, problem = pcall(write, function(...)
    self:line(...)
  end)
  self:close()
  if not is_done and problem ~= UNREAD then
    error(problem, 0)
  end
end
