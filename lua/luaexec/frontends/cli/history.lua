-- `luaexec log`, `diff` and `undo`. They are the user's own: no policy applies, and no sandbox shows
-- the history to a command.
local console = require "luaexec.console"
local core = require "luaexec.core"
local diff = require "luaexec.diff"
local entries = require "luaexec.frontends.cli.history_entry"
local fail = require "luaexec.base.fail"
local help = require "luaexec.frontends.cli.help"
local history = require "luaexec.workspace.history"
local loop = require "luaexec.base.loop"
local on_screen = require "luaexec.frontends.cli.screen"
local output = require "luaexec.frontends.cli.output"
local paths = require "luaexec.base.paths"
local read_words = require "luaexec.frontends.cli.history_words"
local report = require "luaexec.workspace.history.report"
local signals = require "luaexec.frontends.cli.signals"
local text = require "luaexec.base.text"
local undo = require "luaexec.workspace.history.undo"

local DONE, NOTHING, CONFLICT, IN_PART = 0, 1, 2, 3

local UNDO_EXIT = {
  done = DONE,
  nothing = NOTHING,
  conflict = CONFLICT,
  failed = output.EXIT.error,
  cancelled = output.EXIT.cancelled,
}

local NO_HISTORY = "there is no history in %s or above it. A policy with `history = true`, such as "
  .. "agent, keeps one, and only the user can reach it, from outside the sandbox"

local MOST_NAMED = 20

---@type table<string, fun(store: Store, words: HistoryWords, folder: string): integer>
local commands = {}

---JSON leaves DEL, C1 controls and marks of direction as they are, and a terminal acts on them.
---@param value any
---@return string
local function json_of(value)
  return (
    core.json.encode(value):gsub("[\x7f\xc2\xe2][\x80-\xbf]*", function(character)
      local is_plain = text.printable(character) == character
      return not is_plain and ("\\u%04x"):format(utf8.codepoint(character)) or nil
    end)
  )
end

function commands.log(store, words, folder)
  local query, count = { limit = words.limit }, 0
  query.path = words.operand
    and (
      report.path_of(words.operand, folder, store.workspace)
      or fail("%s is outside %s", text.printable(words.operand), text.printable(store.workspace))
    )
  if words.json then
    for logged in report.read(store, query) do
      count = count + 1
      if
        not output.write("stdout", (count > 1 and ",\n" or "[") .. json_of(report.plain(logged)))
      then
        break
      end
    end
    output.answer(count > 0 and "]\n" or "[]\n")
    return count > 0 and DONE or NOTHING
  end
  on_screen(words, function(show)
    for logged in report.read(store, query) do
      count = count + 1
      if count > 1 then
        show()
      end
      entries.show_head(logged.entry, show, logged.undone_by)
      entries.show_changes(logged.changes, logged.entry.id, show)
    end
  end)
  if count == 0 and query.path then
    output.say(("no request in the history has changed %s"):format(text.printable(query.path)))
  end
  return count > 0 and DONE or NOTHING
end

function commands.diff(store, words)
  local entry = words.operand and store:entry(words.operand) or store:last_change()
  if not entry then
    output.say("no request in the history has changed anything")
    return NOTHING
  end
  local set = report.change_set(store, entry)
  if words.json then
    local plain = report.plain({ entry = entry, changes = set.changes })
    plain.diff = diff.text(set, math.maxinteger)
    output.answer(json_of(plain) .. "\n")
  else
    on_screen(words, function(show)
      entries.show_head(entry, show)
      show()
      diff.show(set, show)
    end)
  end
  if not set.changes[1] and not entries.gap(entry) then
    output.say(("%s changed nothing"):format(entries.short(entry.id)))
  end
  return entries.gap(entry) and IN_PART or set.changes[1] and DONE or NOTHING
end

---@param heading string
---@param list string[]
local function say_paths(heading, list)
  local lines = { heading }
  for index = 1, math.min(#list, MOST_NAMED) do
    lines[index + 1] = text.printable(list[index])
  end
  lines[#lines + 1] = #list > MOST_NAMED and ("and %d more"):format(#list - MOST_NAMED) or nil
  if list[1] then
    output.say(table.concat(lines, "\n    "))
  end
end

---@param store Store
---@param undoing Undoing one that is done, or would be
---@param words HistoryWords
local function show_undoing(store, undoing, words)
  local undone = undoing.undone
  on_screen({ color = words.color, pages = words.pages and words.dry_run }, function(show)
    show(
      "header",
      ("%s %s:"):format(words.dry_run and "Would undo" or "Undid", text.count(#undone, "request"))
    )
    for index = 1, math.min(#undone, MOST_NAMED) do
      entries.show_head(undone[index], show)
    end
    if #undone > MOST_NAMED then
      show("faint", ("and %d later"):format(#undone - MOST_NAMED))
    end
    show()
    if words.dry_run then
      return diff.show(report.change_set(store, undone[1], undoing.changes), show)
    end
    entries.show_changes(undoing.changes, assert(undoing.id), show)
    show()
    show("plain", "To take this back: ", "header", "luaexec undo " .. entries.short(undoing.id))
  end)
end

---A cache that stays as it is spoils no undo, unless there was nothing else to take back.
---@param undoing Undoing
---@return boolean
local function falls_short(undoing)
  for _, entry in ipairs(undoing.undone) do
    if entry.is_unrecorded then
      return true
    end
  end
  return (undoing.status == "done" and undoing.lost or undoing.left)[1] ~= nil
end

function commands.undo(store, words)
  local order = { id = words.operand, since = words.since, dry_run = words.dry_run }
  order.cancelled = loop.latch()
  local listener = signals.listen({ console.fatal_signals() }, function()
    order.cancelled:set()
  end)
  local undoing = undo(store, order)
  listener:stop()
  console.release_signals()
  if words.json then
    output.answer(json_of(report.plain_undoing(undoing)) .. "\n")
  else
    if undoing.status == "done" then
      show_undoing(store, undoing, words)
      say_paths("these cannot be brought back, since they were not kept:", undoing.lost)
    elseif undoing.conflicts[1] and not undoing.is_untrusted then
      say_paths("nothing was undone, since that would overwrite later work in:", undoing.conflicts)
    else
      output.say(assert(undoing.message))
    end
    for _, hint in ipairs(undoing.hints) do
      output.say(hint)
    end
  end
  local status = UNDO_EXIT[undoing.status]
  return status <= NOTHING and falls_short(undoing) and IN_PART or status
end

---@param given string[]
---@param command "log"|"diff"|"undo"
---@return integer status
return function(given, command)
  local words = read_words(command, given)
  if words.help then
    return help(words)
  end
  local folder = paths.folder(words.folder or ".", nil, "the folder")
  local store = history.find(folder)
  if store then
    return commands[command](store, words, folder)
  end
  output.say(NO_HISTORY:format(text.printable(folder)))
  output.answer(words.json and command == "log" and "[]\n" or "")
  return NOTHING
end
