-- The hunks of a unified diff.
local compare = require "luaexec.diff.compare"
local loop = require "luaexec.base.loop"

local CONTEXT, LONGEST_HEADING, LINES_A_TURN = 3, 80, 1024

---The lines from `old` up to `old_end`, which is not one of them, give way to those from `new`.
---@class Replacement
---@field old integer
---@field old_end integer
---@field new integer
---@field new_end integer

---@param text string
---@return string[] lines each with its newline, if it has one
local function split(text)
  local lines, count, at = {}, 0, 1
  while at <= #text do
    local last = text:find("\n", at, true) or #text
    count = count + 1
    lines[count], at = text:sub(at, last), last + 1
    if count % LINES_A_TURN == 0 then
      loop.share()
    end
  end
  return lines
end

---@param old string[]
---@param new string[]
---@return Replacement[][] those that are close enough to share a hunk
local function grouped_replacements(old, new)
  local kept, groups, x, y = compare(old, new), {}, 1, 1
  kept[#old + 1] = #new + 1
  for at = 1, #old + 1 do
    if kept[at] > 0 and (at > x or kept[at] > y) then
      local group = groups[#groups]
      if not group or x - group[#group].old_end > 2 * CONTEXT then
        group = {}
        groups[#groups + 1] = group
      end
      group[#group + 1] = { old = x, old_end = at, new = y, new_end = kept[at] }
    end
    if kept[at] > 0 then
      x, y = at + 1, kept[at] + 1
    end
  end
  return groups
end

---@param first integer
---@param after integer
---@return string
local function range(first, after)
  local count = after - first
  return count == 1 and tostring(first) or ("%d,%d"):format(count > 0 and first or first - 1, count)
end

---The nearest line that may start a definition, as git finds it by default.
---@param lines string[]
---@param from integer
---@param down_to integer
---@return string?
local function heading(lines, from, down_to)
  for at = from, down_to, -1 do
    if lines[at]:find("^[%a_$]") then
      local start = lines[at]:sub(1, LONGEST_HEADING):gsub("[\xc0-\xff][\x80-\xbf]*$", "")
      return " " .. start:match("^.*%S")
    end
  end
end

local SIGNS = { context = " ", old = "-", new = "+" }

---@param show ShowLine
---@param style Style
---@param lines string[]
---@param first integer
---@param after integer
local function show_lines(show, style, lines, first, after)
  for at = first, after - 1 do
    local line = lines[at]
    local is_ended = line:sub(-1) == "\n"
    show(style, SIGNS[style] .. (is_ended and line:sub(1, -2) or line))
    if not is_ended then
      show("context", "\\ No newline at end of file")
    end
  end
end

---@param before string
---@param after string
---@param show ShowLine
return function(before, after, show)
  local old, new = split(before), split(after)
  local title, searched = "", 1
  for _, group in ipairs(grouped_replacements(old, new)) do
    local first, last = group[1], group[#group]
    local lead, tail = math.min(CONTEXT, first.old - 1), math.min(CONTEXT, #old + 1 - last.old_end)
    local at = first.old - lead
    title, searched = heading(old, at - 1, searched) or title, at
    local from, to = range(at, last.old_end + tail), range(first.new - lead, last.new_end + tail)
    show("hunk", ("@@ -%s +%s @@%s"):format(from, to, title))
    for _, replacement in ipairs(group) do
      show_lines(show, "context", old, at, replacement.old)
      show_lines(show, "old", old, replacement.old, replacement.old_end)
      show_lines(show, "new", new, replacement.new, replacement.new_end)
      at = replacement.old_end
    end
    show_lines(show, "context", old, at, at + tail)
  end
end
