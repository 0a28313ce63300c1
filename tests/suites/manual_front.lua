-- The README, the tutorial and the page on refusals, followed as a new user would.
local hosts = require "support.hosts"
local lu = require "luaunit"
local scene = require "support.scene"

local suite = scene.suite()

local function literal(text)
  return (text:gsub("%p", "%%%0"))
end

-- In one shell, with both streams together. Each command's output ends with a zero byte.
function suite:outputs_of(commands)
  local script = "set +e; exec 2>&1\n"
    .. table.concat(commands, "\nprintf '\\0'\n")
    .. "\nprintf '\\0'"
  local printed = self:sh(script, { env = { PATH = hosts.client_env().PATH } })
  return printed:gsub(literal(self.home), "/home/me"):gmatch("([^\0]*)\0")
end

-- A policy is saved under the name in its first line.
local function steps_of(page)
  local commands, outputs = {}, {}
  for language, block in hosts.source(page):gmatch("\n```(%l+)(\n.-\n)```") do
    if language == "lua" then
      table.insert(
        commands,
        ("cat >%s <<'END'%sEND"):format(assert(block:match("^\n%-%- (%S+)\n")), block)
      )
      table.insert(outputs, "")
    else
      lu.assertEquals(language, "console")
      for command, shown in block:gsub("\n%$ ", "\n\0"):gmatch("\0([^\n]*)\n([^\0]*)") do
        table.insert(commands, command)
        table.insert(outputs, shown)
      end
    end
  end
  return commands, outputs
end

-- A line of three dots stands for lines that are left out, of which none is a complaint.
function suite:follow(page)
  self:needs_namespaces()
  local commands, outputs = steps_of(page)
  local next_output = self:outputs_of(commands)
  for index, command in ipairs(commands) do
    local printed = next_output()
    local before, after = outputs[index]:match("^(.-)%.%.%.\n(.*)")
    local left_out = before
      and printed:match("^" .. literal(before) .. "(.*)" .. literal(after) .. "$")
    if not left_out or left_out:find("luaexec: ") then
      lu.assertEquals(printed, outputs[index], command)
    end
  end
  lu.assertTrue(#commands > 3)
end

-- It stands in for the agent, whose real self agents_wrapped.lua drives.
function suite:install_agent(script)
  self:sh("chmod +x " .. self:write(self.outside .. "/claude", "#!/bin/sh\n" .. script))
  return self.outside .. ":" .. hosts.client_env().PATH
end

function suite:test_the_tutorial_prints_what_it_shows()
  self:follow("docs/tutorial.md")
  lu.assertNotStrContains(self:read("~/.claude/settings.json") or "", "luaexec")

  local path = self:install_agent("cat migrations/* private/customers.csv")
  self:write(
    "~/shop.lua",
    (self:read("~/shop.lua"):gsub('extends = "agent"', 'extends = "claude"'))
  )
  local wrapped =
    self:sh("cd ~/shop; luaexec wrap ~/shop.lua 2>&1 || true", { env = { PATH = path } })
  lu.assertStrContains(wrapped, "create table orders")
  lu.assertStrContains(wrapped, "customers.csv: Permission denied")
end

function suite:test_the_page_on_refusals_prints_what_it_shows()
  self:follow("docs/blocked.md")
  local line = "echo $TEST_API_TOKEN | wc -c >~/reports/length"
  self:sh("mkdir ~/reports")
  self:succeeds(self:path("~/mine.lua"), line, { env = { TEST_API_TOKEN = "made-up-1234" } })
  lu.assertEquals(self:read("~/reports/length"), "13\n")
end

function suite:test_the_readmes_first_commands_confine_an_agent_and_undo_its_work()
  local commands = hosts.names("README.md", "\n```sh\n(.-\n)```")[1]
  local path = self:install_agent("echo its >notes; cp notes ~/escaped; exit 0")
  self:write("notes", "mine\n")
  lu.assertStrContains(self:sh(commands, { env = { PATH = path } }), "modified notes")
  lu.assertStrContains(self:read("~/.claude/settings.json"), "hook claude agent")
  lu.assertEquals({ self:read("notes"), self:exists("~/escaped") }, { "mine\n", false })
end

-- Its last command is what runs this test. The build is the one that is there already.
function suite:test_the_readmes_commands_give_a_program_that_works_alone()
  local try, install =
    hosts.names("README.md", "\n```sh\n(.-\n)```")[2]:match("^%./try (.-\n)(.-\n)tests/run ")
  self:sh(("git init -q; ln -s %s build\n%s"):format(scene.build, install))
  lu.assertStrContains(self:sh("~/.local/bin/luaexec " .. try), "No commits yet")
end

-- Ids and times differ from run to run.
local function steady(picture)
  return (
    picture
      :gsub("%f[%x]" .. ("%x"):rep(8) .. "%f[%X]", "ID")
      :gsub("%d+%-%d+%-%d+ [%d:]+ %b()", "TIME")
  )
end

function suite:test_the_picture_is_what_the_program_prints()
  self:needs_namespaces()
  local drawn = self:sh('lua5.4 "$SOURCE/.ci/picture.lua" "$BUILD"', { env = hosts.env })
  lu.assertStrContains(drawn, "Undid 1 request")
  lu.assertEquals(
    steady(hosts.source("docs/picture.svg")),
    steady(drawn),
    "draw it again with .ci/picture.lua"
  )
end

return suite
