-- What Claude Code needs: the hooks, in the user's settings.
local agent = require "luaexec.frontends.hooks.agents.claude"
local core = require "luaexec.core"
local entries = require "luaexec.frontends.setup.entries"
local survey = require "luaexec.frontends.setup.survey"

local claude = { title = "Claude Code", dialect = "messages" }

function claude.settings()
  return agent.home() .. "/settings.json"
end

function claude.files()
  return { { path = claude.settings(), edit = entries.edit, empty = entries.EMPTY } }
end

function claude.survey(workspace)
  local found = survey.new()
  found:needs_plain_json(claude.settings(), "comments", "trailing commas")
  for _, path in ipairs(agent.settings_files(workspace)) do
    found:switch(path, true, "disableAllHooks")
    found:switch(path, true, "allowManagedHooksOnly")
    found:switch(path, true, "sandbox", "enabled")
  end
  local state = os.getenv("CLAUDE_CONFIG_DIR") and agent.home() or "~"
  found:servers(state .. "/.claude.json", "mcpServers")
  found:servers(state .. "/.claude.json", "projects", workspace, "mcpServers")
  found:servers(workspace .. "/.mcp.json", "mcpServers")
  return found
end

---Variables in the user's settings outrank the environment, and `--settings` outranks those.
function claude.trial(url, folder)
  local env = {
    ANTHROPIC_BASE_URL = url,
    ANTHROPIC_API_KEY = "made-up",
    ANTHROPIC_AUTH_TOKEN = "made-up",
    CLAUDE_CODE_USE_BEDROCK = "0",
    CLAUDE_CODE_USE_FOUNDRY = "0",
    CLAUDE_CODE_USE_VERTEX = "0",
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC = "1",
  }
  local settings = { env = env, permissions = { allow = { "Bash", "Read", "Write" } } }
  local argv = {
    "claude",
    "-p",
    "go",
    "--permission-mode=default",
    "--no-session-persistence",
    "--strict-mcp-config",
  }
  table.move(
    { "--settings", core.json.encode(settings), "--add-dir", folder },
    1,
    4,
    #argv + 1,
    argv
  )
  return argv, env
end

function claude.shell(command)
  return "Bash", { command = command }
end

function claude.read(path)
  return "Read", { file_path = path }
end

function claude.write(path, contents)
  return "Write", { file_path = path, content = contents }
end

return claude
