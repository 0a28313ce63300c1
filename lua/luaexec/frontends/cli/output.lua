-- The program's own streams, written without ever blocking the loop.
local console = require "luaexec.console"
local core = require "luaexec.core"
local loop = require "luaexec.base.loop"
local paths = require "luaexec.base.paths"

local output = {}

output.EXIT =
  { ok = 0, skipped = 0, timeout = 124, error = 125, denied = 126, ask = 126, cancelled = 130 }

local NUMBERS = { stdout = 1, stderr = 2 }

---@type table<string, core.Readable>
local opened = {}

---The stream that was last written to, if that has left a line open.
---@type string?
local unfinished

---Why some output was lost, other than by a reader that had had enough.
---@type string?
output.problem = nil

---@param stream "stdout"|"stderr"
---@param text string
---@return boolean written
function output.write(stream, text)
  if text == "" then
    return true
  end
  unfinished = text:sub(-1) ~= "\n" and stream or nil
  opened[stream] = opened[stream] or console.reopen(NUMBERS[stream])
  local written, problem, errno = loop.write(opened[stream], text)
  output.problem = output.problem or errno ~= core.EPIPE and problem or nil
  return written == true
end

---A caller may wait for the end of these streams.
function output.close()
  for stream, twin in pairs(opened) do
    local _ <close> = math.type(twin) == nil and twin or nil
    opened[stream] = nil
  end
end

---@param stream string
---@return string
local function destination(stream)
  return (paths.resolve("/proc/self/fd/" .. NUMBERS[stream]))
end

---@param message string
function output.say(message)
  local is_in_line = unfinished and destination(unfinished) == destination("stderr")
  output.write("stderr", (is_in_line and "\nluaexec: " or "luaexec: ") .. message .. "\n")
end

---Prints a subcommand's answer, or raises if it could not.
---@param text string
function output.answer(text)
  output.write("stdout", text)
  if output.problem then
    error(output.problem, 0)
  end
end

---In pieces, because escapes can make a command's output six times as long.
---@param value any
function output.json(value)
  output.answer(core.json.encode_in_pieces(value, output.answer) .. "\n")
end

return output
