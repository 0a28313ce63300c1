-- Puts secrets back into a text that somebody has written out again from its redacted form.
local secrets = require "luaexec.secrets"

local MARKER = secrets.MARKER

local restore = {}

---@param text string
---@return string[] what stands around its markers
local function around_markers(text)
  local pieces, at = {}, 1
  repeat
    local first, last = text:find(MARKER, at, true)
    pieces[#pieces + 1], at = text:sub(at, (first or 0) - 1), (last or 0) + 1
  until not first
  return pieces
end

---@param shown string a line with markers
---@param real string
---@return string[]? what each marker stands for, if the one line could be the other
function restore.hidden_in(shown, real)
  local pieces, hidden = around_markers(shown), {}
  local at, stop = #pieces[1] + 1, #real - #pieces[#pieces]
  if #pieces == 1 or real:sub(1, at - 1) ~= pieces[1] or real:sub(stop + 1) ~= pieces[#pieces] then
    return nil
  end
  for index = 2, #pieces do
    local next_piece = index == #pieces and stop + 1 or real:find(pieces[index], at + 1, true)
    if not next_piece or next_piece <= at then
      return nil
    end
    hidden[#hidden + 1], at = real:sub(at, next_piece - 1), next_piece + #pieces[index]
  end
  return hidden
end

---The name that a line sets, however it is spaced, quoted or commented out.
---@param line string
---@return string
local function name_in(line)
  return around_markers(line)[1]:match("%f[%w_]([%w_.-]+)[\"']?%s*[=:]") or ""
end

---@class RedactedLine
---@field shown string
---@field name string
---@field hidden string[]
---@field is_used? boolean

---@param text string
---@param redact fun(text: string): string
---@return RedactedLine[]
---@return table<string, true> every line
local function redacted_lines(text, redact)
  local lines, all = {}, {}
  for real in text:gmatch("[^\r\n]+") do
    local shown = redact(real)
    local hidden = shown ~= real and restore.hidden_in(shown, real)
    lines[#lines + 1] = hidden and { shown = shown, name = name_in(shown), hidden = hidden } or nil
    all[real] = true
  end
  return lines, all
end

---The same line, or else one that sets the same name. Of several alike, each is taken in turn.
---@param line string
---@param old RedactedLine[]
---@return RedactedLine?
local function origin_of(line, old)
  local name, markers, best, most = name_in(line), #around_markers(line) - 1, nil, 0
  for _, other in ipairs(old) do
    local is_alike = name ~= "" and other.name == name and #other.hidden == markers
    local likeness = other.shown == line and 4 or is_alike and 2 or 0
    likeness = likeness - (other.is_used and 1 or 0)
    if likeness > most then
      best, most = other, likeness
    end
  end
  return best
end

---@param old string
---@param new string
---@param redact fun(text: string): string
---@return string restored
---@return boolean is_whole false if a new marker is left, and a secret of the old text is gone
function restore.text(old, new, redact)
  local lines, unchanged = redacted_lines(old, redact)
  local is_left = false
  local restored = new:gsub("[^\r\n]+", function(line)
    if unchanged[line] or not line:find(MARKER, 1, true) then
      return nil
    end
    local origin, pieces = origin_of(line, lines), around_markers(line)
    is_left = is_left or not origin
    for index, secret in ipairs(origin and origin.hidden or {}) do
      pieces[index], origin.is_used = pieces[index] .. secret, true
    end
    return origin and table.concat(pieces)
  end)
  return restored, not is_left or redact(old) == old
end

return restore
