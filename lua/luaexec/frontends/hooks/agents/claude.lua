-- Claude Code's hooks.
local common = require "luaexec.frontends.hooks.agents.common"
local core = require "luaexec.core"

-- In the others a hook's question may be answered by the mode, or by a model.
local ASKING_MODES = { default = true, acceptEdits = true }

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
  provides = "rg",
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
    Grep = common.search_tool("path"),
    Glob = common.search_tool("path", "pattern"),
  },
}

---@return string
function claude.home()
  return common.folder("CLAUDE_CONFIG_DIR", "~/.claude")
end

function claude.workspace()
  return common.variable("CLAUDE_PROJECT_DIR")
end

function claude.can_ask(event)
  local is_headless = os.getenv("CLAUDE_CODE_ENTRYPOINT") == "sdk-cli"
  return not is_headless and ASKING_MODES[event.permission_mode or "default"] or false
end

function claude.restated(_, commands)
  return commands
end

function claude.own_files()
  local temporary = common.folder("CLAUDE_CODE_TMPDIR", common.folder("TMPDIR", "/tmp"))
  return {
    {
      folder = claude.home(),
      read = {
        "^projects/[^/]+/[^/]+/tool%-results/",
        "^skills/",
        "^plugins/",
        "^agents/",
        "^commands/",
        "^rules/",
        "^image%-cache/",
        "^CLAUDE%.md/",
      },
      write = { "^plans/", "^projects/[^/]+/memory/" },
    },
    {
      folder = ("%s/claude-%d"):format(temporary, (core.identity())),
      read = { "" },
      write = { "^[^/]+/[^/]+/scratchpad/" },
    },
  }
end

return claude
