-- The files of other programs that luaexec reads and rewrites: JSON with comments, TOML, git's config.
local lu = require "luaunit"

local entries = require "luaexec.frontends.setup.entries"
local git_config = require "luaexec.workspace.git.config"
local git_syntax = require "luaexec.workspace.git_syntax"
local harmless = require "luaexec.workspace.git.harmless"
local parse_json = require "luaexec.base.json_document"
local toml = require "luaexec.base.toml"

-- An error that has a place in luaexec's source was not meant for the user.
local function is_understood(read, ...)
  local is_read, value = pcall(read, ...)
  assert(
    is_read or not tostring(value):find("^[^ ]*:[-?%d]+:") and not tostring(value):find("^bad "),
    value
  )
  return is_read, value
end

local GAPS = { "", "", " ", "\n", "\n  ", "\r\n\t", " // note\n", "/* , } */", '//"\r\n' }
local JSON_TOKENS = { "{", "}", "[", "]", ",", ":", '"', "\\", "//", "/*", "*/", "\n", "null" }
local SCALARS = { "1", "true", "null", '"a"', '"//"', '"\\""', '"é }"', "{}", "[]" }
local OTHER_HOOK = '{"hooks":[{"type":"command","command":"other"}]}'

local function enclose(random, brackets, items)
  for index, item in ipairs(items) do
    items[index] = random:pick(GAPS) .. item .. random:pick(GAPS)
  end
  local ending = (items[1] and random:one_in(4) and "," or "") .. random:pick(GAPS)
  return brackets:sub(1, 1) .. table.concat(items, ",") .. ending .. brackets:sub(2)
end

local function json_settings(random)
  local members = {}
  for index = 1, random:number(4) - 1 do
    local value = random:one_in(2) and enclose(random, "[]", random:list(3, SCALARS))
    members[index] = ('"k%d":%s%s'):format(index, random:pick(GAPS), value or random:pick(SCALARS))
  end
  if random:one_in(2) then
    local groups =
      enclose(random, "[]", { OTHER_HOOK, table.unpack(random:list(1, { OTHER_HOOK })) })
    local event = ('"%s":%s'):format(random:pick({ "PreToolUse", "Stop" }), groups)
    table.insert(
      members,
      random:number(#members + 1),
      '"hooks":' .. enclose(random, "{}", { event })
    )
  end
  return random:pick(GAPS) .. enclose(random, "{}", members) .. random:pick(GAPS)
end

local function count(text, words)
  return select(2, text:gsub(words, ""))
end

local function own_hooks(text)
  local found = 0
  for _, place in ipairs(entries.list(parse_json(text))) do
    found = found + (entries.words_of(place.hook, "claude") and 1 or 0)
  end
  return found
end

local ADD, REMOVE = { host = "claude", words = "agent" }, { host = "claude" }

local properties = {}

function properties.a_hook_comes_and_goes_and_all_else_stays(random)
  local text = json_settings(random)
  local added = entries.edit(text, ADD)
  lu.assertTrue(own_hooks(added) > 0, added)
  lu.assertEquals(entries.edit(added, ADD), added)
  local removed = entries.edit(added, REMOVE) or "{}"
  lu.assertEquals(parse_json(removed).root.value, parse_json(text).root.value, text)
  for _, comment in ipairs({ "// note", "/%* , } %*/" }) do
    lu.assertEquals(count(removed, comment), count(text, comment), text)
  end
end

function properties.damaged_json_is_refused_or_keeps_its_settings(random)
  local text = random:mutate(json_settings(random), JSON_TOKENS)
  local is_edited, added = is_understood(entries.edit, text, ADD)
  if is_edited then
    local before, after = entries.read(text).root.value, parse_json(added).root.value
    lu.assertTrue(own_hooks(added) > 0, text)
    before.hooks, after.hooks = nil, nil
    lu.assertEquals(after, before, text)
  end
end

-- stylua: ignore
local TOML_VALUES = {
  "1", "true", '"a # b"', "'c\\'", '"\\"\\u00e9"', '"""\n[x]\ny = 1\n"""', "'''a''''", "1979-05-27 07:32:00",
  '[1, "]", # ]\n [2],\n]', '{ a = "}", b.c = [1] }',
}
local TOML_TOKENS =
  { "[", "]", "{", "}", '"', "'", '"""', "=", ".", ",", "#", "\n", "\\", "\\ud800" }

local function toml_lines(random)
  local lines = {}
  for index = 1, random:number(6) do
    local key = random:pick({ "k%d", '"k.%d"', "a . 'k %d'" }):format(index)
    local line = random:one_in(3) and random:pick({ "[%s]", "[[%s]]" }):format(key)
      or key .. " = " .. random:pick(TOML_VALUES)
    lines[index] = line .. random:pick({ "\n", "\r\n", " # [x]\n" })
  end
  return lines
end

function properties.toml_is_cut_into_its_statements(random)
  local lines, found = toml_lines(random), {}
  local text = table.concat(lines, random:pick({ "", "\n", "# y = 2\n" }))
  for index, statement in ipairs(toml.statements(text)) do
    found[index] = text:sub(statement.first, statement.last)
  end
  lu.assertEquals(found, lines)
end

function properties.damaged_toml_is_refused_or_can_lose_a_statement(random)
  local text = random:mutate(table.concat(toml_lines(random)), TOML_TOKENS)
  is_understood(toml.strings, text)
  local is_read, statements = is_understood(toml.statements, text)
  if is_read and statements[1] then
    local gone = random:pick(statements)
    local rest = toml.statements(text:sub(1, gone.first - 1) .. text:sub(gone.last + 1))
    lu.assertEquals(#rest, #statements - 1, text)
  end
end

-- stylua: ignore
local GIT_LINES = {
  "[core]", "[user]", '[branch "a\\"b"]', "[branch.x]", "[alias] x = !y", "name = A  B ; c",
  'email = "a\\n\\\\ #"', "pager = evil", "bare", "name = a\\\n[core]pager = b", "# c \\",
}
local GIT_TOKENS = { "[", "]", '"', "\\", "\n", "\r", "\t", " ", "=", "#", ";", ".", "\0" }

function properties.the_harmless_part_of_a_git_config_has_those_settings_alone(random)
  local text = random:mutate(table.concat(random:list(8, GIT_LINES), "\n") .. "\n", GIT_TOKENS)
  local wanted = {}
  for _, setting in ipairs((git_syntax.parse(text))) do
    wanted[#wanted + 1] = harmless.is(setting) and setting or nil
  end
  local guard = { found = { workspace = "/nowhere" }, remotes = {}, indexed = {}, trees = {} }
  local part = git_config.harmless_part({ guard = guard, path = "/nowhere/a/.git/config" }, text)
  if part or not text:find("\0") then
    lu.assertEquals({ git_syntax.parse(part or "") }, { wanted, true }, text)
  end
end

return properties
