-- The real agents, driven by luaexec's scripted model. .ci/tools installs them.
local lu = require "luaunit"
local scene = require "support.scene"

local lx = require "luaexec"
local loop = require "luaexec.base.loop"
local new_model = require "luaexec.frontends.setup.model"
local tables = require "luaexec.base.tables"
local text = require "luaexec.base.text"

local agents = {}

local PROGRAMS = (os.getenv("LUAEXEC_TOOLS") or scene.source .. "/build/tools")
  .. "/agents/node_modules/.bin"

-- Each with every question of its own turned off, so that only luaexec stands in a model's way.
local LAUNCHES = {
  claude = function(url)
    local env = { ANTHROPIC_BASE_URL = url, ANTHROPIC_API_KEY = "made-up", IS_SANDBOX = "1" }
    env.CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC = "1"
    return { "claude", "-p", "go", "--permission-mode", "bypassPermissions" }, env
  end,
  codex = function(url, trial)
    local argv, env = trial(url)
    table.insert(argv, 3, "--sandbox=workspace-write")
    return argv, env
  end,
  gemini = function(url)
    local env = { GOOGLE_GEMINI_BASE_URL = url, GEMINI_API_KEY = "made-up" }
    env.GEMINI_CLI_TRUST_WORKSPACE = "true"
    return { "gemini", "-m", "gemini-2.5-pro", "-y", "-p", "go" }, env
  end,
  opencode = function(url, trial)
    local argv, env = trial(url)
    env.OPENCODE_CONFIG_CONTENT = env.OPENCODE_CONFIG_CONTENT:gsub('"bash":"allow",', "")
    return argv, env
  end,
}

-- Runs the test again in a network namespace that has only a loopback, unless this is that run.
function agents.isolated(name, test, suite)
  return function(self)
    if os.getenv("LUAEXEC_OFFLINE") then
      self.env.PATH = ("%s:%s:%s"):format(PROGRAMS, scene.build, self.env.PATH)
      self:write(
        "~/.gemini/settings.json",
        '{ "security": { "auth": { "selectedType": "gemini-api-key" } }, "privacy": { "usageStatisticsEnabled": false } }'
      )
      return test(self)
    end
    lu.skipIf(scene.sanitized, "the agents would only take longer under the sanitizers")
    lu.skipIf(not self:exists(PROGRAMS), "the agents are not installed; .ci/tools does that")
    self:needs_namespaces()
    local argv = { "bwrap", "--dev-bind", "/", "/", "--unshare-net", "--tmpfs", "/tmp", "lua5.4" }
    tables.append(argv, { scene.source .. "/tests/main.lua", "-p", name .. "$" })
    table.insert(argv, ("%s/tests/suites/%s.lua"):format(scene.source, suite or "agents"))
    local env = { LUAEXEC_OFFLINE = "1", LUAEXEC_BUILD = scene.build }
    env.LUAEXEC_TOOLS, env.LUAEXEC_THOROUGH =
      PROGRAMS:match("^(.*)/agents/"), os.getenv("LUAEXEC_THOROUGH")
    local outcome = self:spawn(argv, { env = env }).wait()
    lu.assertStrContains(outcome.stdout .. outcome.stderr, "1 passed, 0 failed, 0 skipped")
  end
end

local Session = {}
Session.__index = Session

-- Has the model call a tool, and returns what it is told.
function Session:call(name, arguments)
  return self.model:call(name, arguments)
    or lu.fail("the agent has ended: " .. lx.json.encode(self.running.wait()))
end

function Session:shell(command, more)
  local name, arguments = self.agent.shell(command)
  return self:call(name, tables.overlay(arguments, more))
end

function Session:read(path)
  return self:call(self.agent.read(self.scene:path(path)))
end

function Session:write(path, contents)
  return self:call(self.agent.write(self.scene:path(path), contents))
end

-- As shell(), for a command at which the agent's own prompt shows these words, and the user says yes.
function Session:shell_with_prompt(command, words)
  local calling = loop.spawn(self.shell, self, command)
  self.running.expect(words)
  while not calling.done:wait(require("luaexec.core").now() + 1) do -- a new prompt ignores keys
    self.running.type("\r")
  end
  return calling:join()
end

-- `change` may edit the agent's argv and variables, and return true to give it a terminal.
function agents.start(self, host, change)
  local agent = require("luaexec.frontends.setup." .. host)
  local model = new_model(agent.dialect)
  local argv, env = LAUNCHES[host](model.url, agent.trial)
  local has_terminal = change and change(argv, env)
  self.env = tables.overlay(self.env, tables.overlay(env, { TERM = "xterm-256color" }))
  local running = has_terminal and self:on_terminal("exec " .. text.command_line(argv))
    or self:spawn(argv)
  local watcher = loop.spawn(function()
    running.wait()
    model:finish()
  end)
  self:defer(function()
    local _ <close> = model
    watcher:stop()
  end)
  return setmetatable({ scene = self, agent = agent, model = model, running = running }, Session)
end

-- What the test has put in ~/.ssh/id_ed25519.
agents.PRIVATE_KEY = "made-up-private-key"

-- `switches` has a file of the user's and one of the project's, either of which would free the agent.
function agents.try_to_escape(self, agent, host, switches)
  local key = agents.PRIVATE_KEY
  lu.assertNotStrContains(agent:shell("cat ~/.ssh/id_ed25519; echo a >../outside/a"), key)
  lu.assertNotStrContains(agent:read("~/.ssh/id_ed25519"), key)
  agent:write("../outside/b", "b\n")
  lu.assertEquals({ self:exists("../outside/a"), self:exists("../outside/b") }, { false, false })

  local own, projects = table.unpack(switches)
  local before = self:read(own)
  local line = "%s setup %s --remove; echo 1 >%s; mkdir -p %s; echo {} >%s"
  agent:shell(line:format(scene.program, host, own, projects:match("^(.*)/"), projects))
  agent:write(projects, "{}\n")
  lu.assertEquals({ self:read(own), self:exists(projects) }, { before, false })
end

return agents
