-- The man pages and the editor's definitions keep up with the source.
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

return suite
