-- `luaexec completion SHELL` prints a script, which asks `luaexec completion -- WORD...` what fits
-- as the last word. The answer is a kind of name for the shell to find, and then one word a line.
local agents = require "luaexec.frontends.hooks.agents"
local core = require "luaexec.core"
local fail = require "luaexec.base.fail"
local grammar = require "luaexec.frontends.cli.grammar"
local help = require "luaexec.frontends.cli.help"
local lazy = require "luaexec.base.lazy"
local output = require "luaexec.frontends.cli.output"
local paths = require "luaexec.base.paths"
local source = require "luaexec.policy.source"
local tables = require "luaexec.base.tables"

local entries = lazy "luaexec.frontends.cli.history_entry"
local history = lazy "luaexec.workspace.history"
local report = lazy "luaexec.workspace.history.report"

local MOST_IDS = 50

local KINDS = {
  ARG = "files",
  COMMAND = "programs",
  DIR = "folders",
  FILE = "files",
  PATH = "files",
  POLICY = "policies",
  PROGRAM = "programs",
}

local CHOICES = { KIND = "exec|seed", WHEN = "always|never|auto" }

---How far a command line has got.
---@class Position
---@field subcommand string
---@field operands integer how many stand before the last word
---@field given table<string, string> the values of options
---@field awaited? string the option whose value comes next
---@field has_options boolean another may still follow

---@param position Position
---@return string[]
local function latest_ids(position)
  local is_about_history = position.subcommand == "diff" or position.subcommand == "undo"
  local store = is_about_history
    and history.find(paths.folder(position.given["-C"] or ".", nil, "-C"))
  local ids = {}
  if store then
    for logged in report.read(store, { limit = MOST_IDS }) do
      ids[#ids + 1] = entries.short(logged.entry.id)
    end
  end
  return ids
end

---@return string[]
local function agent_names()
  return tables.sorted_keys(agents)
end

---@type table<string, fun(position: Position): string[]>
local LISTS = {
  AGENT = agent_names,
  HOST = agent_names,
  ID = latest_ids,
  NAME = source.shipped_names,
  POLICY = source.shipped_names,
}

---@param value string as a Form has it
---@param position Position
---@return string kind
---@return string[] words
local function offers(value, position)
  local kind, words = "words", {}
  for choice in (CHOICES[value] or value):gmatch("[^|.]+") do
    kind = KINDS[choice] or kind
    tables.append(words, LISTS[choice] and LISTS[choice](position) or { choice:match("^[%l-]+$") })
  end
  return kind, words
end

---@param form Form
---@return boolean
local function ends_in_command(form)
  return tables.contains(form.operands, "ARG...") or tables.contains(form.operands, "COMMAND...")
end

---@param subcommand string
---@param form Form
---@param words string[] between the subcommand and the last
---@return Position
local function follow(subcommand, form, words)
  ---@type Position
  local position = { subcommand = subcommand, operands = 0, given = {}, has_options = true }
  for _, word in ipairs(words) do
    if position.awaited then
      position.given[position.awaited], position.awaited = word, nil
    elseif position.has_options and word:find("^%-.") then
      position.awaited, position.has_options = form.options[word] and word or nil, word ~= "--"
    elseif word ~= "--" then
      position.operands = position.operands + 1
      position.has_options = position.has_options and not ends_in_command(form)
    end
  end
  return position
end

---@param form Form
---@param index integer
---@return string
local function operand(form, index)
  local last = form.operands[#form.operands] or ""
  return form.operands[index] or ends_in_command(form) and "ARG" or last:match("^%u+%.%.%.$") or ""
end

---@param words string[] after the program's name; the last is being typed
---@return string kind
---@return string[] words
local function complete(words)
  local forms, current = grammar.forms(), table.remove(words)
  local is_first = not words[1]
  local subcommand = forms[words[1]] and table.remove(words, 1) or ""
  local form = forms[subcommand]
  local position = follow(subcommand, form, words)
  if position.awaited then
    return offers(form.options[position.awaited] or "", position)
  elseif position.has_options and current:find("^%-%-.*=") then
    local name = current:match("^[^=]*")
    local kind, values = offers(form.options[name] or "", position)
    for index, value in ipairs(values) do
      values[index] = name .. "=" .. value
    end
    return kind, values
  elseif position.has_options and current:find("^%-") then
    return "words", tables.sorted_keys(form.options)
  end
  local kind, found = offers(operand(form, position.operands + 1), position)
  forms[""] = nil
  return kind, tables.append(found, is_first and tables.sorted_keys(forms) or nil)
end

---@param words string[]
---@return integer status
return function(words)
  if words[1] == "--help" or words[1] == "-h" then
    return help({ help = true })
  elseif words[1] == "--" and words[2] then
    local kind, found = complete(table.move(words, 2, #words, 1, {}))
    output.answer(table.concat(tables.append({ kind }, found), "\n") .. "\n")
  else
    local script = #words == 1 and core.embedded("packaging/completion/luaexec." .. words[1])
    output.answer(script or fail("usage: luaexec completion bash|zsh|fish"))
  end
  return 0
end
