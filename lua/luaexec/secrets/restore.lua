-- Puts secrets back into a text that somebody has written out again from its redacted form.
local secrets = require "luaexec.secrets"

local MARKER = secrets.MARKER

local MOST_LINES, LONGEST_LINE = 1000, 16 << 10 -- with markers, in one text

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

---Equal for lines that set one name, however they are spaced, quoted or commented out.
---@param shown string
---@return string
local function subject_of(shown)
  local pieces = around_markers(shown)
  local name = pieces[1]:match("%f[%w_.-]([%w_.-]+)[\"']?%s*[=:]") or pieces[1]:gsub("%s", "")
  return ("%d %s"):format(#pieces, name)
end

---@class MarkedLine
---@field shown string
---@field above string the line before it, as shown
---@field number integer
---@field hidden? string[] in a line of the old text

---@alias MarkedLines table<string, MarkedLine[]> by subject

---@param text string
---@param describe fun(line: string): string?, string[]? its shown form if it counts, and what that hides
---@return MarkedLines
local function marked_lines(text, describe)
  local groups, above, number, count = {}, "", 0, 0
  for line in text:gmatch("[^\r\n]+") do
    local shown, hidden
    if count < MOST_LINES and #line <= LONGEST_LINE then
      shown, hidden = describe(line)
    end
    number = number + 1
    if shown then
      local subject = subject_of(shown)
      groups[subject], count = groups[subject] or {}, count + 1
      table.insert(
        groups[subject],
        { shown = shown, above = above, number = number, hidden = hidden }
      )
    end
    above = shown or line
  end
  return groups
end

---The lines of a text that have secrets.
---@param text string
---@param redact fun(text: string): string
---@return MarkedLines
function restore.secret_lines(text, redact)
  return marked_lines(text, function(real)
    local shown = redact(real)
    local hidden = shown ~= real and restore.hidden_in(shown, real)
    return hidden and shown or nil, hidden or nil
  end)
end

---Of several lines that set one name, each keeps its place. If some are gone, its neighbour decides.
---@param new MarkedLine[]
---@param index integer
---@param old MarkedLine[]
---@return MarkedLine origin
---@return boolean is_certain
local function origin_of(new, index, old)
  local line = new[index]
  if #old == 1 or #old == #new then
    return old[math.min(index, #old)],
      #old == 1 or old[index].shown == line.shown and old[index].above == line.above
  end
  local best, most = old[1], -1
  for _, other in ipairs(old) do
    local likeness = (other.above == line.above and 2 or 0) + (other.shown == line.shown and 1 or 0)
    if likeness > most then
      best, most = other, likeness
    end
  end
  return best, false
end

---@param shown string
---@param hidden string[]
---@return string
local function filled_in(shown, hidden)
  local pieces = around_markers(shown)
  for index, secret in ipairs(hidden) do
    pieces[index] = pieces[index] .. secret
  end
  return table.concat(pieces)
end

---@param new string
---@param old string what the file held
---@param find_origins fun(subject: string): MarkedLine[]?
---@return string restored
---@return boolean is_certain false if it had to choose among secrets
function restore.text(new, old, find_origins)
  local unchanged, replacements, is_certain, number = {}, {}, true, 0
  for line in old:gmatch("[^\r\n]+") do
    unchanged[line] = true
  end
  local marked = marked_lines(new, function(line)
    return not unchanged[line] and line:find(MARKER, 1, true) and line or nil
  end)
  for subject, lines in pairs(marked) do
    local origins = find_origins(subject)
    for index, line in ipairs(origins and lines or {}) do
      local origin, is_sure = origin_of(lines, index, assert(origins))
      replacements[line.number], is_certain =
        filled_in(line.shown, origin.hidden), is_certain and is_sure
    end
  end
  local restored = new:gsub("[^\r\n]+", function()
    number = number + 1
    return replacements[number]
  end)
  return restored, is_certain
end

return restore
