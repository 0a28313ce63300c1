-- Claude Code's hooks.
local common = require "luaexec.frontends.hooks.agents.common"
local core = require "luaexec.core"
local disk = require "luaexec.base.disk"
local paths = require "luaexec.base.paths"
local repository = require "luaexec.workspace.repository"
local settings_file = require "luaexec.base.settings_file"

-- In the others a hook's question may be answered by the mode, or by a model.
local ASKING_MODES = { default = true, acceptEdits = true }

-- At the others, such as `-p` and the SDKs, a program answers.
local INTERFACES = { cli = true, ["claude-desktop"] = true, ["claude-vscode"] = true }

local REASONS = {
  deny = "your rules for Claude Code deny this command",
  ask = "your rules for Claude Code ask about this command",
}

---@param name string an argument in milliseconds
---@param endless string one that lifts the limit
---@return AgentTool
local function shell_tool(name, endless)
  return {
    timeout = function(input)
      if input[endless] then
        return false
      end
      return type(input[name]) == "number" and input[name] / 1000 or nil
    end,
  }
end

local claude = {
  before = "PreToolUse",
  after = { "PostToolUse", "PostToolUseFailure" },
  encode = common.pre_tool_use,
  provides = { "rg", "claude" },
  settings = { "settings.json" },
  instructions = { "CLAUDE.md", "agents", "commands", "plugins/cache", "rules", "skills" },
  keeps_folder = true,
  fails_on_answers = true,
  tools = {
    Bash = shell_tool("timeout", "run_in_background"),
    Monitor = shell_tool("timeout_ms", "persistent"),
    PowerShell = { refusal = "PowerShell cannot be confined; use Bash" },
    Read = common.file_tool("read", "file_path"),
    LSP = common.file_tool("read", "filePath"),
    Write = common.file_tool("write", "file_path"),
    Edit = common.file_tool("write", "file_path"),
    MultiEdit = common.file_tool("write", "file_path"),
    NotebookEdit = common.file_tool("write", "notebook_path"),
    Grep = common.grep_tool("path", "glob"),
    Glob = common.search_tool("path", "pattern"),
  },
}

function claude.tools.Monitor.is_other(input)
  return input.ws ~= nil and input.command == nil
end

---@return string
function claude.home()
  return common.folder("CLAUDE_CONFIG_DIR", "~/.claude")
end

function claude.workspace()
  return common.variable("CLAUDE_PROJECT_DIR")
end

---@param workspace string
---@return string[]
function claude.settings_files(workspace)
  return {
    claude.home() .. "/settings.json",
    workspace .. "/.claude/settings.json",
    workspace .. "/.claude/settings.local.json",
    "/etc/claude-code/managed-settings.json",
  }
end

---A PermissionRequest hook can answer in any mode.
function claude.can_ask(event)
  for _, path in ipairs(claude.settings_files(claude.workspace() or event.cwd)) do
    if (disk.read((paths.resolve(path))) or ""):find('"PermissionRequest"', 1, true) then
      return false
    end
  end
  return INTERFACES[common.variable("CLAUDE_CODE_ENTRYPOINT") or "cli"]
      and ASKING_MODES[event.permission_mode or "default"]
    or false
end

function claude.restated(_, commands)
  return commands
end

---Only a rule without a wildcard is matched against a whole line, with its redirections.
function claude.judge(_, workspace, line)
  local rule, found = ("Bash(%s)"):format(line:match("%S.*%S") or line), nil
  for _, path in ipairs(claude.settings_files(workspace)) do
    local is_read, settings = pcall(settings_file.read, path)
    settings_file.walk(is_read and settings or {}, function(value, keys)
      local is_met = keys[1] == "permissions" and value:gsub("\\([()\\])", "%1") == rule
      found = is_met and found ~= "deny" and REASONS[keys[2]] and keys[2] or found
    end)
  end
  return found, found and REASONS[found]
end

function claude.text_before(response)
  return response.originalFile
end

---@param folder string
---@return string
local function name_of(folder)
  return (folder:gsub("%W", "-"))
end

---It names a project's folders after its path. All worktrees share the memory of the main one.
function claude.own_files(event, workspace)
  local temporary = common.folder("CLAUDE_CODE_TMPDIR", common.folder("TMPDIR", "/tmp"))
  temporary = ("%s/claude-%d"):format(temporary, (core.identity()))
  local name = tostring(event.transcript_path):match("/projects/([^/]+)/[^/]+$")
    or name_of(workspace)
  local top = repository.top(workspace)
  local main = top and (repository.git_folder(top) or ""):match("^(.+)/%.git$") or top or workspace
  local projects, memory = claude.home() .. "/projects/", { "^memory/" }
  return {
    { folder = claude.home(), read = { "^plugins/", "^image%-cache/" }, write = { "^plans/" } },
    { folder = projects .. name, read = { "^[^/]+/tool%-results/" }, write = memory },
    { folder = projects .. name_of(main), read = {}, write = memory },
    { folder = temporary, read = { "^[^/-]" }, write = {} },
    { folder = temporary .. "/" .. name, read = { "" }, write = { "^[^/]+/scratchpad/" } },
  }
end

return claude
