-- opencode has plugins, not hooks. The one that `luaexec setup` writes speaks this dialect.
local common = require "luaexec.frontends.hooks.agents.common"

local opencode = {
  before = "PreToolUse",
  after = { "PostToolUse", "PostToolUseFailure" },
  tells_every_end = true,
  settings = { "luaexec-shell", "opencode.json", "opencode.jsonc", "plugins" },
  instructions = { "AGENTS.md", "skill", "skills" },
  encode = common.pre_tool_use,
  tools = {
    bash = {
      folder = "workdir",
      timeout = function(input)
        return type(input.timeout) == "number" and input.timeout / 1000 or nil
      end,
    },
    read = common.file_tool("read", "filePath"),
    lsp = common.file_tool("read", "filePath"),
    write = common.file_tool("write", "filePath"),
    edit = common.file_tool("write", "filePath"),
    multiedit = common.file_tool("write", "filePath"),
    apply_patch = common.patch_tool("patchText"),
    grep = common.grep_tool("path", "include"),
    list = common.search_tool("path"),
    glob = common.search_tool("path", "pattern"),
  },
}

---@return string
function opencode.home()
  return common.folder("XDG_CONFIG_HOME", "~/.config") .. "/opencode"
end

function opencode.workspace(event)
  return event.cwd
end

function opencode.can_ask()
  return false
end

function opencode.own_files()
  return {
    {
      folder = common.folder("XDG_DATA_HOME", "~/.local/share") .. "/opencode",
      read = { "^tool%-output/" },
      write = { "^plans/" },
    },
  }
end

return opencode
