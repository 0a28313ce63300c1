-- The words after `log`, `diff` and `undo`. As with git, options may stand anywhere.
local fail = require "luaexec.base.fail"
local tables = require "luaexec.base.tables"
local text = require "luaexec.base.text"

---@class HistoryWords: ScreenOptions
---@field folder? string
---@field operand? string
---@field json? boolean
---@field dry_run? boolean
---@field since? string
---@field limit? integer
---@field help? boolean

local USAGE = {
  log = "luaexec log [-C DIR] [--json] [-n COUNT] [PATH]",
  diff = "luaexec diff [-C DIR] [--json] [ID]",
  undo = "luaexec undo [-C DIR] [--json] [--dry-run] [ID | --since ID]",
}

-- The field that each sets, and the one command that has it, unless all do.
local OPTIONS = {
  ["-C"] = { "folder", takes = "a folder" },
  ["--json"] = { "json" },
  ["--color"] = { "color", takes = "always, never or auto" },
  ["--no-pager"] = { "no_pager" },
  ["--help"] = { "help" },
  ["-h"] = { "help" },
  ["-n"] = { "limit", takes = "a count", only = "log" },
  ["--since"] = { "since", takes = "an id", only = "undo" },
  ["--dry-run"] = { "dry_run", only = "undo" },
}

local COLOR = tables.set("always never auto")

---@param word string
---@return string name
---@return string? value if the word has it
local function split(word)
  local count = word:match("^%-n?(%d+)$")
  if count or word == "--color" then
    return count and "-n" or word, count or "always"
  end
  local name, value = word:match("^(%-%-[^=]+)=(.*)$")
  return name or word, value
end

---@param command string
---@param parsed table
---@param words string[] from which it takes the first, and its value
local function take_option(command, parsed, words)
  local name, value = split(table.remove(words, 1))
  local option = OPTIONS[name]
  if not option or (option.only or command) ~= command or value and not option.takes then
    fail("%s is not an option; usage: %s", text.printable(name), USAGE[command])
  end
  local given = not option.takes or value or table.remove(words, 1)
  if name == "-n" then
    given = given and given:find("^%d+$") and math.tointeger(tonumber(given))
  end
  if not given or given == "" or name == "--color" and not COLOR[given] then
    fail("%s takes %s", name, option.takes)
  end
  parsed[option[1]] = given
end

---@param command "log"|"diff"|"undo"
---@param words string[]
---@return HistoryWords
return function(command, words)
  local parsed, operands = {}, {}
  while words[1] and words[1] ~= "--" do
    if words[1]:find("^%-.") then
      take_option(command, parsed, words)
    else
      operands[#operands + 1] = table.remove(words, 1)
    end
  end
  table.move(words, 2, #words, #operands + 1, operands)
  if operands[2] or operands[1] == "" or operands[1] and parsed.since then
    fail("usage: %s", USAGE[command])
  end
  parsed.operand, parsed.pages = operands[1], not parsed.no_pager
  return parsed
end
