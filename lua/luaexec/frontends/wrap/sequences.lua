-- Cuts a wrapped agent's output into whole control sequences, and drops those with which it could
-- do more than draw: have the terminal run a program, read the clipboard or a file, or recolour
-- a question.
local tables = require "luaexec.base.tables"

local sequences = {}

local LONGEST = 1 << 20 -- of a sequence that is waited for

-- Titles, links, notices, the pointer, the cursor's colour, text sizes, resets and marks.
local PLAIN_COMMANDS = tables.set("0 1 2 8 9 12 22 66 99 104 110 111 112 133 777")

---@param body string of an OSC
---@return boolean
local function is_plain_command(body)
  local number = body:match("^%d+%f[;\0]")
  if number == "52" then
    return not body:find("?", 1, true) -- an agent's /copy
  end
  return PLAIN_COMMANDS[number] or body:find("^[%d;]+;%?$") ~= nil or body == "luaexec;stopped"
end

---@param kind string the byte after the escape
---@param body string
---@return boolean
local function is_harmless(kind, body)
  if body:find("\xc2[\x80-\x9f]") or body:find("[\0-\8\11\12\14-\31]") then
    return false
  elseif kind == "]" then
    return is_plain_command(body)
  elseif kind == "_" then -- an image, unless it is to come from a file
    return body:find("^G") ~= nil and not body:match("^[^;]*"):find("t=[^d]")
  end
  return kind == "P" and body:find("^[%d;]*[+$]?q") ~= nil -- a query, or sixels
end

---Its body is a sequence for the terminal beyond, with each escape doubled.
---@param text string
---@param at integer
---@return string? shown nil if it is unfinished
---@return integer? after
local function read_passthrough(text, at)
  local start = at + #"\27Ptmux;"
  local stop = text:find("\27", start, true)
  while stop and text:byte(stop + 1) == 27 do
    stop = text:find("\27", stop + 2, true)
  end
  if not stop or stop == #text then
    return nil
  end
  local inner = text:sub(start, stop - 1):gsub("\27\27", "\27")
  local is_kept = text:sub(stop + 1, stop + 1) == "\\"
    and not inner:find("Ptmux;", 1, true)
    and sequences.sift(inner) == inner
  return is_kept and text:sub(at, stop + 1) or "", stop + 2
end

---@param text string
---@param at integer
---@param kind string
---@return string? shown nil if it is unfinished
---@return integer? after
local function read_string(text, at, kind)
  local stop = text:find(kind == "]" and "[\7\27]" or "\27", at + 2)
  local after = stop and (text:match("^\7()", stop) or text:match("^\27\\()", stop))
  if not after then
    return stop and stop < #text and "" or nil, stop
  end
  return is_harmless(kind, text:sub(at + 2, stop - 1)) and text:sub(at, after - 1) or "", after
end

---A terminal skips control bytes inside a sequence, so an escape that begins no clean one is dropped.
---@param text string
---@param at integer where an escape is
---@return string? shown nil if it is unfinished
---@return integer? after
local function read_sequence(text, at)
  local kind = text:match("^[%]P_^Xk]", at + 1)
  if text:find("^Ptmux;", at + 1) then
    return read_passthrough(text, at)
  elseif kind then
    return read_string(text, at, kind)
  end
  local opening = text:match("^\27%[[0-?]*[ -/]*", at) or text:match("^\27[ -/]*", at)
  local after = at + #opening
  if after > #text then
    return nil
  elseif text:find("^[0-~]", after) then
    return text:sub(at, after), after + 1
  end
  return "", after
end

---@param text string
---@return string without the controls that are single characters in UTF-8, or halves of one
local function plain(text)
  return (
    text:gsub("\xc2+([\x80-\xbf]?)", function(second)
      return second:find("[\xa0-\xbf]") and "\xc2" .. second or ""
    end)
  )
end

---@param text string
---@return string shown
---@return string rest a sequence or a character that has only begun
function sequences.sift(text)
  local parts, at = {}, 1
  local escape = text:find("\27", 1, true)
  while escape do
    parts[#parts + 1] = plain(text:sub(at, escape - 1))
    local shown, after = read_sequence(text, escape)
    if not shown and #text - escape < LONGEST then
      return table.concat(parts), text:sub(escape)
    end
    parts[#parts + 1], at = shown, shown and after or escape + 2
    escape = text:find("\27", at, true)
  end
  local rest = text:sub(math.max(at, #text - 2)):match("[\xc2-\xf4][\x80-\xbf]*$") or ""
  rest = utf8.len(rest) and "" or rest
  return table.concat(parts) .. plain(text:sub(at, #text - #rest)), rest
end

return sequences
