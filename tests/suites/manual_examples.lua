-- The manual's examples do what it says. Those of embedding.md, install.md, the man pages and the
-- hooks are run by the suites for their subjects.
local hosts = require "support.hosts"
local lu = require "luaunit"
local lx = require "luaexec"
local pages = require "support.pages"
local scene = require "support.scene"
local serve = require "support.server"

local tables = require "luaexec.base.tables"

local suite = scene.suite()

-- Runs a script that has to succeed, with this build on the PATH.
function suite:type(script, path)
  return self:sh(
    script,
    { env = { PATH = (path and path .. ":" or "") .. hosts.client_env().PATH } }
  )
end

-- A whole policy, a rule, or some of a policy's fields.
local function as_policy(code)
  if ("\n" .. code):find("\nreturn {") then
    return code
  end
  local fields = (code:find("^{") and "rules = { %s }" or "%s"):format(code)
  return ('return { extends = "agent", %s }'):format(fields)
end

function suite:try_policy(code)
  local file = self:write("p.lua", as_policy(code))
  local outcome =
    self:luaexec(code:find("^examples") and { "test", file } or { "check", file, "--", "true" })
  lu.assertTrue(outcome.exit_code == 0 or outcome.exit_code == 126, code .. outcome.stderr)
  -- Running calls its hooks too. An image would have to be downloaded.
  if scene.engine == "namespaces" and not code:find("image =") then
    local result = self:run(file, { "true" })
    lu.assertNotEquals(result.status, "error", code .. (result.message or ""))
  end
end

function suite:try_script(code)
  local env = { LUA_CPATH = scene.build .. "/?.so", LD_PRELOAD = os.getenv("LD_PRELOAD") }
  self:sh("lua5.4 -", { stdin = code, env = env })
end

function suite:test_every_lua_example_works_as_what_it_is()
  self:write("~/.local/state/present", "")
  local count = 0
  for _, page in pairs(pages()) do
    for code in page:gmatch("\n```lua\n(.-\n)```") do
      local call, answer = code:match("^(.-)\n(%-%->.*)")
      if call then
        local expected = answer:gsub("%-%->?", "")
        lu.assertEquals(
          load("return " .. call, nil, "t", { lx = lx })(),
          load("return " .. expected)()
        )
      elseif code:find('require "luaunit"') then
        self:type("luaexec test workspace " .. self:write("tests.lua", code))
      elseif load(as_policy(code)) then
        self:try_policy(code)
      else
        self:try_script(code)
      end
      count = count + 1
    end
  end
  lu.assertTrue(count > 20)
end

-- A line of three dots stands for the rest, and `cat` shows a file that the reader is to make.
function suite:test_every_transcript_is_what_a_shell_prints()
  self:needs("python3")
  local count = 0
  for _, page in pairs(pages()) do
    for block in page:gmatch("\n(    %$ .-\n)\n%S") do
      local steps = ("\n" .. block):gsub("\n    ", "\n"):gsub("\n%$ ", "\n\0")
      for line, shown in steps:gmatch("\0([^\n]*)\n([^\0]*)") do
        local file, start = line:match("^cat (%S+)$"), shown:match("^(.-) *%.%.%.\n$")
        if file then
          self:write(file, shown)
        end
        local printed = self:type(line .. " || true")
        lu.assertEquals(start and printed:sub(1, #start) or printed, start or shown)
        count = count + 1
      end
    end
  end
  lu.assertTrue(count > 2)
end

function suite:test_the_recipes_and_the_containers_commands_succeed()
  self:needs("python3")
  self:write(self.outside .. "/npm", "#!/bin/sh\n")
  self:write("Makefile", "all:\n")
  self:write("AGENTS.md", "")
  self:write("snippet.py", "print('from a file')")
  self:sh("git init -q; chmod +x ../outside/npm")
  for _, line in ipairs(hosts.names("docs/policy.md", "\n    (luaexec [^\n]*)")) do
    self:type(line, self.outside)
  end
  lu.assertEquals(self:type(hosts.examples("containers.md", "sh")[1]), "42\nfrom a file\n")
end

function suite:test_the_exchange_with_serve_is_real()
  local page, server = hosts.source("docs/serve.md"), serve(self, "readonly")
  server:write(page:match("\n%-> ([^\n]*\n)"))
  for _, line in ipairs(hosts.names("docs/serve.md", "\n<%- ([^\n]*)")) do
    local shown, received = lx.json.decode((line:gsub(",%.%.%.", ""))), server:receive()
    shown.result = shown.result and tables.overlay(received.result, shown.result)
    lu.assertEquals(received, shown)
  end
end

function suite:test_each_agents_mcp_entry_starts_the_server()
  local page = hosts.source("docs/agents.md")
  local json = lx.json.decode(page:match('\n({ "mcpServers".-)\n')).mcpServers.luaexec
  local program, arguments =
    hosts.examples("agents.md", "toml")[1]:match('command = "(.-)"\nargs = (%b[])')
  local line = page:match("claude mcp add luaexec %-%- ([^\n]*)")
  lu.assertEquals(json.command .. " " .. table.concat(json.args, " "), line)
  lu.assertEquals({ program, lx.json.decode(arguments) }, { json.command, json.args })
  local server = serve(self, json.args[2], { frontend = json.args[1] })
  lu.assertEquals({ json.command, #server:call("tools/list").tools }, { "luaexec", 4 })
end

function suite:test_a_hook_rewrites_a_command_as_shown()
  local shown = hosts.source("docs/agents.md"):match("\n    /usr/bin/luaexec hook run %x+([^\n]*)")
  local event = { hook_event_name = "PreToolUse", tool_name = "Bash", cwd = self.workspace }
  event.tool_input = { command = "make && make test" }
  local answer = self:luaexec({ "hook", "claude", "agent" }, { stdin = lx.json.encode(event) })
  local line = lx.json.decode(answer.stdout).hookSpecificOutput.updatedInput.command
  lu.assertEquals(line:match(" hook run %x+(.*)"), shown)
end

local function outline(value)
  local kinds = {}
  for key, item in pairs(value) do
    kinds[key] = type(item) == "table" and outline(item) or type(item)
  end
  return kinds
end

function suite:test_an_audit_record_has_the_fields_shown_and_the_query_finds_a_refusal()
  local policy = '{ audit = "audit.jsonl", rules = { { ask = "true" }, { deny = "sudo" } } }'
  self:succeeds(policy, "true", { flags = { "--approve" } })
  local record, shown =
    lx.json.decode(self:read("audit.jsonl")), lx.json.decode(hosts.examples("audit.md", "json")[1])
  record.sandbox.degraded = {}
  lu.assertEquals(outline(record), outline(shown))
  self:needs("jq")
  self:run(policy, "sudo id")
  lu.assertStrMatches(
    self:sh(hosts.source("docs/audit.md"):match("\n    (jq [^\n]*)")),
    '%["[^"]*","sudo id"%]\n'
  )
end

return suite
