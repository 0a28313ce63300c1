-- A request in the history, as a person reads it.
local core = require "luaexec.core"
local summary = require "luaexec.diff.summary"
local text = require "luaexec.base.text"
local with_renames = require "luaexec.diff.renames"

local entries = {}

local SHORT_ID, MOST_LINES, LONGEST_LINE, MOST_ROWS = 8, 6, 400, 12
local INDENT = "    "

local AGES = { { "day", 86400 }, { "hour", 3600 }, { "minute", 60 }, { "second", 1 } }

local STATUS_STYLES = { ok = "good", running = "note", unknown = "note" }

---@param id string
---@return string
function entries.short(id)
  return id:sub(1, SHORT_ID)
end

---@param nanoseconds integer
---@return string
local function when(nanoseconds)
  local seconds = nanoseconds // 1000000000
  local date, age = os.date("%Y-%m-%d %H:%M:%S", seconds), core.wall_clock() // 1000000000 - seconds
  for _, unit in ipairs(AGES) do
    if age >= unit[2] then
      return ("%s (%s ago)"):format(date, text.count(age // unit[2], unit[1]))
    end
  end
  return date .. " (just now)"
end

---Each line has a sign before it, so that none can pass for luaexec's own, or for part of a patch.
---@param entry HistoryEntry
---@param show fun(...: string)
local function show_command(entry, show)
  local sign = entry.kind == "exec" and "$ " or entry.kind == "input" and "typed: " or ""
  local count = 0
  for line in entry.command:gmatch("[^\n]+") do
    count = count + 1
    if count <= MOST_LINES then
      local shown = text.excerpt(line, LONGEST_LINE)
      show("faint", INDENT .. (count > 1 and "> " or sign), "header", shown)
    end
  end
  if count > MOST_LINES then
    show("faint", ("%s> (%s)"):format(INDENT, text.count(count - MOST_LINES, "more line")))
  end
end

---@param entry HistoryEntry
---@return string? what the history lacks of it
function entries.gap(entry)
  local counts = entry.counts
  if entry.is_unrecorded then
    return "what it changed was not recorded, and cannot be undone"
  elseif entry.is_expired then
    local count = text.count(counts.added + counts.modified + counts.deleted, "change")
    return ("it made %s, which the history has since dropped"):format(count)
  end
  return entry.lost > 0
      and ("the earlier state of %s was not kept"):format(text.count(entry.lost, "path"))
    or nil
end

---@param entry HistoryEntry
---@param show fun(...: string)
---@param undone_by string?
function entries.show_head(entry, show, undone_by)
  local style = STATUS_STYLES[entry.status] or "bad"
  local code = (entry.exit_code or 0) ~= 0 and (" (exit %d)"):format(entry.exit_code) or ""
  local place = entry.cwd and entry.cwd ~= "." and "  in " .. text.printable(entry.cwd) or ""
  local undone = undone_by and "  undone by " .. entries.short(undone_by) or ""
  local id, time = entries.short(entry.id), "  " .. when(entry.time) .. "  "
  show("id", id, "plain", time, style, entry.status .. code, "plain", place, "note", undone)
  show_command(entry, show)
  if entries.gap(entry) then
    show("note", INDENT .. entries.gap(entry))
  end
end

---@param changes KeptChange[]
---@param id string of the entry whose diff has them all
---@param show fun(...: string)
function entries.show_changes(changes, id, show)
  local rows = summary.rows(with_renames(changes), true)
  local shown = #rows <= MOST_ROWS + 1 and #rows or MOST_ROWS
  for index = 1, shown do
    show("plain", INDENT, rows[index].change.change, summary.line(rows[index]))
  end
  if shown < #rows then
    local form = "%sand %d more, which `luaexec diff %s` shows"
    show("faint", form:format(INDENT, #rows - shown, entries.short(id)))
  end
end

return entries
