-- Asks the person at the terminal. The command's stdin is never read for the answer.
local console = require "luaexec.console"
local core = require "luaexec.core"
local loop = require "luaexec.base.loop"
local text = require "luaexec.base.text"

local ANSWERS = { y = "yes", yes = "yes", a = "always", always = "always" }

local VERBS = {
  request = "run it?",
  exec = "let it start?",
  write = "let it change?",
  connect = "let it connect?",
}

-- Undoes a command's colours and character sets, in which the question might not be legible.
local PLAIN_TEXT = "\27[0m\27(B\15\n"

-- For what the command has printed already to come out before the question.
local SETTLING = 0.05

---Has the screen and the keyboard until it is closed.
---@class Floor
---@field heard Console
---@field terminal core.Descriptor
---@field is_line_open? boolean
local Floor = {}

function Floor:__close()
  local over = assert(self.heard.question)
  if self.is_line_open then -- Ctrl-C, Ctrl-D, or the end of the command
    core.write(self.terminal, "\n")
  end
  self.heard.question = nil
  over:set()
  if self.heard.relay then
    self.heard.relay:resume()
  end
end

---@param heard Console
---@param terminal core.Descriptor
---@return Floor
local function take_floor(heard, terminal)
  heard.question = loop.latch()
  if heard.relay then
    heard.relay:pause()
  end
  return setmetatable({ heard = heard, terminal = terminal }, Floor)
end

---What was typed before the question was meant for the command.
---@param terminal core.Descriptor
local function drop_typed_ahead(terminal)
  repeat
    local typed = loop.wait({ fd = terminal, deadline = 0 }) and core.read(terminal)
  until not typed or typed == ""
end

---@param question Question
---@return string
local function wording(question)
  local always = question.always and '("a" is always, in this workspace) ' or ""
  return ("luaexec: %s\nluaexec:   %s\nluaexec: %s %s[y/N] "):format(
    text.printable(question.reason),
    text.printable(question.target),
    VERBS[question.kind],
    always
  )
end

---@param question Question
---@param heard Console
---@param clear? fun(): table makes room on the screen, until its result is closed
---@return UserAnswer? nil if there is nobody to ask
return function(question, heard, clear)
  local terminal <close> = core.files.open("/dev/tty", "append")
  if not terminal or not console.in_foreground(terminal) then
    return nil
  end
  local is_running = question.kind ~= "request" or clear ~= nil
  loop.sleep(is_running and SETTLING or 0)
  local floor <close> = take_floor(heard, terminal)
  local _ <close> = clear and clear()
  if is_running then
    drop_typed_ahead(terminal)
  end
  floor.is_line_open = not clear
  loop.write(terminal, (is_running and PLAIN_TEXT or "") .. wording(question))
  local typed = loop.read(terminal) or ""
  floor.is_line_open = not clear and not typed:find("\n$")
  return ANSWERS[typed:lower():match("^%s*(%a*)%s*\n$")] or "no"
end
