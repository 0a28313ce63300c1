-- The real agents, driven by luaexec's scripted model. .ci/tools installs them.
local lu = require "luaunit"
local scene = require "support.scene"

local loop = require "luaexec.base.loop"
local new_model = require "luaexec.frontends.setup.model"
local tables = require "luaexec.base.tables"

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
function agents.isolated(name, test)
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
    table.insert(argv, scene.source .. "/tests/suites/agents.lua")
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
    or lu.fail("the agent has ended: " .. self.running.stdout:text() .. self.running.stderr:text())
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

-- `change` may edit the agent's argv and variables.
function agents.start(self, host, change)
  local agent = require("luaexec.frontends.setup.agents." .. host)
  local model = new_model(agent.dialect)
  local argv, env = LAUNCHES[host](model.url, agent.trial)
  if change then
    change(argv, env)
  end
  local running = self:spawn(argv, { env = env })
  local watcher = loop.spawn(function()
    running.process:wait()
    model:finish()
  end)
  self:defer(function()
    local _ <close> = model
    watcher:stop()
  end)
  return setmetatable({ scene = self, agent = agent, model = model, running = running }, Session)
end

return agents
