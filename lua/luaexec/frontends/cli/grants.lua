-- `luaexec grants`: lists a workspace's stored answers, removes them, and prints them as a policy.
local answers = require "luaexec.workspace.answers"
local core = require "luaexec.core"
local fail = require "luaexec.base.fail"
local output = require "luaexec.frontends.cli.output"
local paths = require "luaexec.base.paths"
local source = require "luaexec.policy.source"
local tables = require "luaexec.base.tables"
local text = require "luaexec.base.text"

local USAGE = "usage: luaexec grants [-C DIR] [--json] [list | lua [POLICY] | remove GRANT...|all]"

local actions = {}

---@param asker Asker
---@param words string[]
---@param parsed Options
function actions.list(asker, words, parsed)
  if words[1] then
    fail(USAGE)
  end
  local listed, lines = core.json.list(), {}
  for index, stored in ipairs(answers.list(asker)) do
    listed[index] = { grant = stored.subject, policy = stored.policy }
    lines[index] = ("%s\t%s\n"):format(
      text.printable(stored.subject),
      text.printable(stored.policy)
    )
  end
  if parsed.json then
    output.json(listed)
  else
    output.answer(table.concat(lines))
  end
end

---A string in Lua that is safe on a terminal too: printable() escapes as Lua does.
---@param value string
---@return string
local function literal(value)
  return '"' .. text.printable((value:gsub('["\\]', "\\%0"))) .. '"'
end

---@param asker Asker
---@param words string[]
function actions.lua(asker, words)
  local name, lines = words[2] and fail(USAGE) or words[1], {}
  asker.policy = name and source.is_file(name) and paths.resolve(paths.absolute(name)) or name
  local all = answers.list(asker)
  local policy = all[1] and all[1].policy
    or fail("no answers are stored for %s", text.printable(asker.workspace))
  for index, stored in ipairs(all) do
    if stored.policy ~= policy then
      fail("the answers were given under several policies; name one, as `luaexec grants` lists it")
    end
    lines[index] = ("      %s,\n"):format(literal(stored.subject))
  end
  local form = "return {\n  extends = %s,\n  grants = {\n    given = {\n%s    },\n  },\n}\n"
  output.answer(form:format(literal(policy), table.concat(lines)))
end

---@param stored Remembered
---@param word string as it is listed, or as it was asked for
---@param workspace string
---@return boolean
local function is_named(stored, word, workspace)
  local access, path = word:match("^(%a+):(.+)$")
  local real = access and access .. ":" .. paths.resolve(paths.absolute(path, workspace))
  return tables.contains({ "all", stored.subject, text.printable(stored.subject) }, word)
    or real == stored.subject
end

---Removes nothing unless every word names something.
---@param asker Asker
---@param words string[]
function actions.remove(asker, words)
  local all, chosen = words[1] and answers.list(asker) or fail(USAGE), {}
  for _, word in ipairs(words) do
    local count = #chosen
    for _, stored in ipairs(all) do
      chosen[#chosen + 1] = is_named(stored, word, asker.workspace) and stored or nil
    end
    if #chosen == count and word ~= "all" then
      fail("%s is not stored for %s", text.printable(word), text.printable(asker.workspace))
    end
  end
  answers.forget(chosen)
end

---@param parsed Options
---@return integer status
return function(parsed)
  local action = actions[table.remove(parsed.operands, 1) or "list"] or fail(USAGE)
  -- The folder may be gone, and its answers still be there for the next one of that name.
  local workspace = paths.resolve(paths.absolute(parsed.request.workspace or "."))
  action({ workspace = workspace }, parsed.operands, parsed)
  return 0
end
