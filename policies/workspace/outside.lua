-- The workspace's files that agents and editors obey, outside any sandbox. Those of a package or a
-- clone further down are not read for this workspace, and stay free.
local lx = require "luaexec"

-- Each names hooks, which are often scripts in the project.
local WITH_HOOKS = {
  ".claude/settings.json",
  ".claude/settings.local.json",
  ".codex/hooks.json",
  ".cursor/hooks.json",
  ".gemini/settings.json",
}

-- An agent's skills, commands and subagents can carry hooks and commands too.
local OTHERS = [[
  .mcp.json .claude/agents .claude/commands .claude/hooks .claude/skills
  .codex/config.toml .codex/hooks .codex/rules
  .gemini/.env .gemini/agents .gemini/commands .gemini/extensions .gemini/hooks .gemini/policies
  opencode.json opencode.jsonc .opencode
  .cursor/cli.json .cursor/environment.json .cursor/hooks .cursor/mcp.json .cursor/sandbox.json
  .cursor/worktrees.json
  .vscode/launch.json .vscode/mcp.json .vscode/settings.json .vscode/tasks.json *.code-workspace
  .idea .zed .devcontainer .devcontainer.json
]]

local RUNNERS = " bash bun deno env exec node perl python python3 ruby run sh tsx uv zsh "

---@param command string a hook's line
---@param workspace string
---@return string? script the file of the project that it runs
local function script_of(command, workspace)
  local line = command:gsub("[\"']", ""):gsub("%${?%u+_PROJECT_DIR}?", ".")
  for word in line:gsub("%$%(git rev%-parse %-%-show%-toplevel%)", "."):gmatch("[^%s;&|]+") do
    local is_script = word:find("^[%w_.][%w_./-]*$") and word:find("[./]")
    if not (word:find("^%-") or RUNNERS:find(" " .. word:match("[^/]*$") .. " ", 1, true)) then
      local path = word:sub(1, #workspace + 1) == workspace .. "/" and word or is_script and word
      return path and not path:find("node_modules/", 1, true) and path or nil -- an install renews it
    end
  end
end

---Read as text, since some agents allow comments and trailing commas.
---@param path string of a settings file
---@param workspace string
---@param found string[]
local function add_scripts(path, workspace, found)
  local status = lx.stat(path)
  local file <close> = status and status.type == "file" and io.open(path) or nil
  local text = (file and file:read(1 << 20) or ""):gsub("\\(.)", { ['"'] = "'", ["/"] = "/" })
  text = text:gsub('"mcpServers"%s*:%s*%b{}', "") -- a project may well be building its own
  for command in text:gmatch('"command"%s*:%s*"([^"]*)"') do
    found[#found + 1] = script_of(command, workspace)
  end
end

---@param workspace string
---@return string[]
return function(workspace)
  local found = {}
  for _, path in ipairs(WITH_HOOKS) do
    found[#found + 1] = path
    add_scripts(workspace .. "/" .. path, workspace, found)
  end
  for path in OTHERS:gmatch("%S+") do
    found[#found + 1] = path
  end
  table.sort(found)
  return found
end
