-- What may be recorded of an input to a shell session. A password is what the terminal does not show.
local core = require "luaexec.core"
local loop = require "luaexec.base.loop"
local secrets = require "luaexec.secrets"

-- How long a program that echoes for itself, as a shell's line editor does, may take over that.
local ECHO_PATIENCE = 1

-- So much of either end of a line has to come back. A line editor may scroll the rest out of sight.
local ECHOED = 16

local MOST_HEARD = 64 << 10

---@class Transcript
---@field mode? "shown"|"hidden"|"raw" the terminal's, when the input came
---@field is_sent? boolean
---@field heard string what the session has printed since
---@field waiting? Wait
local Transcript = {}
Transcript.__index = Transcript

---@param terminal core.Descriptor?
function Transcript:look_at(terminal)
  self.mode = terminal
    and (terminal:echoes() and "shown" or terminal:gathers_lines() and "hidden" or "raw")
end

---@param output string
function Transcript:hear(output)
  self.heard = #self.heard < MOST_HEARD and self.heard .. output or self.heard
  loop.wake(self.waiting)
end

---@param typed string
---@return boolean
function Transcript:has_echoed(typed)
  local heard = self.heard
  return (heard:find(typed:sub(1, ECHOED), 1, true) or heard:find(typed:sub(-ECHOED), 1, true))
    ~= nil
end

---A prompt in raw mode looks like a line editor, but for the echo. Later lines may just be waiting
---their turn, and a refused one was never typed, so of those only a single word is in doubt.
---@param line string
---@param is_first boolean
---@return boolean
function Transcript:may_be_password(line, is_first)
  local typed = line:gsub("\27[[O][%d;]*.", ""):match("%C+")
  if not typed or self.mode == "shown" then
    return false
  end
  local is_in_doubt = is_first and self.is_sent or not line:find("%S%s+%S")
  return self.mode == "hidden" or is_in_doubt and not self:has_echoed(typed)
end

---@param chars string
---@return string with a marker for each line that may be a password
function Transcript:so_far(chars)
  local count = 0
  return (
    chars:gsub("[^\r\n]+", function(line)
      count = count + 1
      return self:may_be_password(line, count == 1) and secrets.MARKER or nil
    end)
  )
end

---As so_far(), once the echo has had its time.
---@param chars string
---@return string
function Transcript:settled(chars)
  local deadline = core.now() + (self.is_sent and self.mode == "raw" and ECHO_PATIENCE or 0)
  while core.now() < deadline and self:so_far(chars) ~= chars do
    self.waiting = { deadline = deadline }
    loop.wait(self.waiting)
  end
  return self:so_far(chars)
end

---@return Transcript
return function()
  return setmetatable({ heard = "" }, Transcript)
end
