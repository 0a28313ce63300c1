-- The man pages, the editor's definitions and the completion keep up with the source.
local hosts = require "support.hosts"
local lu = require "luaunit"
local lx = require "luaexec"
local scene = require "support.scene"

local schema = require "luaexec.policy.schema"
local tables = require "luaexec.base.tables"

local suite = scene.suite()

local OPTIONS = hosts.names("lua/luaexec/frontends/cli/options.lua", '%["(%-[%w-]+)"%]')
local SUBCOMMANDS = hosts.names("lua/luaexec/frontends/cli/help.lua", "\n  luaexec (%l+) ")
local RESULT = hosts.source("lua/luaexec/request/result.lua"):match("@class Result\n(.-)\n\n")
local REQUEST = hosts.source("lua/luaexec/request/fields.lua"):match("@class Request\n(.-)\n\n")

local function shipped_policies()
  return require("luaexec.policy.source").shipped_names()
end

local function fields(annotations)
  local names = {}
  for name in annotations:gmatch("@field ([%w_]+)") do
    names[#names + 1] = name
  end
  return names
end

local function assert_all_in(wanted, present)
  local set, missing = {}, {}
  for _, name in ipairs(present) do
    set[name] = true
  end
  for _, name in ipairs(wanted) do
    missing[#missing + 1] = not set[name] and name or nil
  end
  lu.assertNotNil(wanted[1])
  lu.assertEquals(missing, {})
end

function suite:man_page(name)
  self:needs("groff")
  lu.skipIf(not self:exists(scene.build .. "/" .. name), "the build had no lowdown")
  local argv =
    { "groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=5000n", scene.build .. "/" .. name }
  return tables.sorted_keys(tables.set(hosts.succeeds(self, argv):gsub("[,|]", " ")))
end

function suite:test_the_command_page_has_every_option_subcommand_and_field()
  local words = self:man_page("luaexec.1")
  for _, wanted in ipairs({ OPTIONS, SUBCOMMANDS, fields(RESULT) }) do
    assert_all_in(wanted, words)
  end
  assert_all_in(fields(REQUEST), tables.append(words, { "only" }))
end

function suite:test_the_policy_page_has_every_setting_and_shipped_policy()
  local words, names = self:man_page("luaexec-policy.5"), {}
  for index, setting in ipairs(schema.SETTINGS) do
    names[index] = setting[1]
  end
  assert_all_in(tables.append(names, shipped_policies()), words)
end

function suite:test_what_is_generated_from_the_schema_is_up_to_date()
  local env = { LD_PRELOAD = os.getenv("LD_PRELOAD") }
  self:sh(
    "lua5.4 .ci/describe.lua " .. scene.build .. " --check",
    { cwd = scene.source, env = env }
  )
end

function suite.test_the_definitions_have_every_function_and_field()
  local module, policy = "packaging/luacats/luaexec.lua", "packaging/luacats/luaexec_policy.lua"
  assert_all_in(tables.sorted_keys(lx), hosts.names(module, "lx%.([%w_]+)"))
  assert_all_in(tables.sorted_keys(lx.json), hosts.names(module, "lx%.json%.([%w_]+)"))
  local wanted = tables.append(fields(REQUEST), fields(RESULT))
  assert_all_in(wanted, fields(hosts.source(policy)))
end

function suite:test_an_editor_accepts_a_sound_policy_and_flags_a_wrong_one()
  self:needs("lua-language-server")
  local example = hosts.examples("install.md", "lua")[1]
  self:write(
    ".luarc.json",
    (
      hosts
        .examples("install.md", "json")[1]
        :gsub("/usr/local/share/luaexec", scene.source .. "/packaging")
    )
  )
  self:write("sound.lua", example)
  self:write("wrong.lua", (example:gsub('"private"', '"secret"')))
  self:write("caller.lua", 'require("luaexec").quote({})\n')
  local folder = self.outside
  local argv =
    { "lua-language-server", "--check=.", "--logpath=" .. folder, "--metapath=" .. folder }
  local report = self:spawn(argv).wait().stdout
  lu.assertStrContains(report, "wrong.lua")
  lu.assertStrContains(report, "caller.lua")
  lu.assertNotStrContains(report, "sound.lua")
end

-- What bash offers for the last of these words.
local function completions(self, ...)
  local script = [[
    source "$0"; COMP_WORDS=(luaexec "$@") COMP_CWORD=$#
    _luaexec luaexec "${COMP_WORDS[-1]#=}" "${COMP_WORDS[-2]}"; printf '%s\n' "${COMPREPLY[@]}"]]
  local argv = { "bash", "-c", script, scene.source .. "/packaging/luaexec.bash", ... }
  local words = {}
  for word in hosts.succeeds(self, argv, { env = hosts.client_env() }):gmatch("[^\n]+") do
    words[#words + 1] = word
  end
  return words
end

function suite:test_completion_offers_every_subcommand_option_and_policy()
  assert_all_in(tables.append(shipped_policies(), SUBCOMMANDS), completions(self, ""))
  assert_all_in(OPTIONS, tables.append({ "-h" }, completions(self, "-")))
end

function suite:test_completion_offers_the_ids_in_the_history()
  local _, result = self:succeeds('{ history = true, sandbox = { write = { "." } } }', "touch file")
  lu.assertEquals(completions(self, "undo", "--since", ""), { result.id:sub(1, 8) })
  lu.assertEquals(completions(self, "undo", "--d"), { "--dry-run" })
  lu.assertEquals(completions(self, "log", "fi"), { "file" })
end

function suite:test_completion_follows_the_place_in_the_line()
  self:write("my policy.lua", "")
  self:write("my notes", "")
  self:write("folder/file", "")
  lu.assertEquals(completions(self, "check", "--json", "my"), { "my policy.lua" })
  lu.assertEquals(completions(self, "--env", "A", "=", "b", "reado"), { "readonly" })
  lu.assertEquals(completions(self, "--env", "A", "=", "http", ":", "//a", "reado"), { "readonly" })
  lu.assertEquals(completions(self, "--env", "A", "="), {})
  lu.assertEquals(completions(self, "-C", ""), { "folder" })
  lu.assertEquals(completions(self, "hook", "cl"), { "claude" })
  lu.assertEquals(completions(self, "hook", "claude", "ag"), { "agent" })
  lu.assertTableContains(completions(self, "--timeout", "1", "readonly", "unam"), "uname")
  lu.assertEquals(completions(self, "readonly", "cat", "my n"), { "my notes" })
end

return suite
