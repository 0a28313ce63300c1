-- Follows what a wrapped agent does to the terminal, so that a question can take that over and
-- hand it back as it was.
local sequences = require "luaexec.frontends.wrap.sequences"
local tables = require "luaexec.base.tables"

---@class TerminalModes
---@field set table<string, boolean> the private modes that it has named
---@field keyboard? boolean it has used kitty's protocol
---@field other_keys? string how it has set xterm's modifyOtherKeys
---@field painted? string[] its output on the alternate screen, while that is shown
---@field size integer of that
---@field is_partial? boolean the beginning of that has been dropped
---@field held string the beginning of a sequence
local Modes = {}
Modes.__index = Modes

local ALTERNATE = tables.set("47 1047 1049")

-- Each of these would send the question bytes that nobody has typed: mouse, focus, paste, notices.
local REPORTS = tables.set("1000 1002 1003 1004 2004 2031 2048")

local LONGEST_PAINTED = 1 << 20

-- Cancels any sequence and any batch of output, and shows the cursor.
local RESET = "\24\27\\\27[?2026l\27[?25h"
local CLEAR = "\27[r\27[0m\27[H\27[2J"

---@param text string
function Modes:paint(text)
  self.painted[#self.painted + 1], self.size = text, self.size + #text
  if self.size > LONGEST_PAINTED then
    self.painted, self.size, self.is_partial = {}, 0, true
  end
end

---@param text string
function Modes:read(text)
  local from = 1
  for numbers, letter, after in text:gmatch("\27%[%?([%d;]+)([hl])()") do
    for number in numbers:gmatch("%d+") do
      self.set[number] = letter == "h"
      if ALTERNATE[number] and (letter == "l" or not self.painted) then
        self.painted, self.size, self.is_partial, from = letter == "h" and {} or nil, 0, nil, after
      end
    end
  end
  self.keyboard = self.keyboard or text:find("\27%[[>=][%d;]*u") ~= nil
  self.other_keys = text:match("^.*(\27%[>4[%d;]*m)") or self.other_keys
  if self.painted then
    self:paint(text:sub(from))
  end
end

---@param text string the agent's output
---@return string what can be shown of it now
function Modes:pass(text)
  text, self.held = sequences.sift(self.held .. text)
  self:read(text)
  return text
end

---@param letter "h"|"l"
---@return string
function Modes:switch_reports(letter)
  local switches = {}
  for _, number in ipairs(tables.sorted_keys(REPORTS)) do
    switches[#switches + 1] = self.set[number] and "\27[?" .. number .. letter or nil
  end
  return table.concat(switches)
end

---@return string which gives an empty screen and a plain keyboard
function Modes:leave()
  return RESET
    .. self:switch_reports("l")
    .. (self.painted and "" or "\27[?1049h")
    .. (self.keyboard and "\27[>0u" or "")
    .. (self.other_keys and "\27[>4m" or "")
    .. CLEAR
end

---Without its queries, which the terminal would answer again, and its bells, titles and modes.
---@param text string
---@return string
local function drawing_in(text)
  text = text:gsub("\27\27", "") -- as they are inside a sequence that tmux is to pass on
  text = text:gsub("\27%][^\7\27]*\7", ""):gsub("\27[%]P_][^\27]*\27\\", ""):gsub("\7", "")
  return (
    text:gsub("\27%[([0-?]*[ -/]*)([@-~])", function(parameters, letter)
      local draws = not parameters:find("[^%d;:]") and not letter:find("[cnt]")
        or parameters == "?7"
      return not draws and "" or nil
    end)
  )
end

---A terminal keeps the main screen by itself. The alternate one has to be drawn again.
---@return string which undoes leave()
function Modes:restore()
  return (self.keyboard and "\27[<u" or "")
    .. (self.painted and CLEAR .. drawing_in(table.concat(self.painted)) or "\27[?1049l")
    .. (self.other_keys or "")
    .. self:switch_reports("h")
    .. (self.set["25"] == false and "\27[?25l" or "")
end

---@return TerminalModes
return function()
  return setmetatable({ set = {}, held = "", size = 0 }, Modes)
end
