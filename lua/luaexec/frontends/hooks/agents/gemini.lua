-- Gemini CLI's hooks.
local common = require "luaexec.frontends.hooks.agents.common"
local core = require "luaexec.core"
local disk = require "luaexec.base.disk"
local paths = require "luaexec.base.paths"
local pending = require "luaexec.frontends.pending"
local tables = require "luaexec.base.tables"

local gemini = {
  before = "BeforeTool",
  after = { "AfterTool" },
  matches_line = true,
  tools = {
    run_shell_command = {
      folder = "dir_path",
      timeout = function(input)
        if input.is_background then
          return false
        end
      end,
    },
    read_file = common.file_tool("read", "file_path"),
    list_directory = common.file_tool("read", "dir_path"),
    write_file = common.file_tool("write", "file_path"),
    replace = common.file_tool("write", "file_path"),
    grep_search = common.search_tool("dir_path"),
    search_file_content = common.search_tool("dir_path"),
    glob = common.search_tool("dir_path", "pattern"),
    read_many_files = {
      access = "search",
      paths = function(input)
        local roots = {}
        for index, glob in ipairs(type(input.include) == "table" and input.include or { "*" }) do
          roots[index] = common.root_of(".", glob)
        end
        return roots
      end,
    },
  },
}

---@return string
function gemini.home()
  return common.folder("GEMINI_CLI_HOME", "~") .. "/.gemini"
end

function gemini.workspace()
  return common.variable("GEMINI_PROJECT_DIR")
end

---It replaces all of the arguments with `tool_input`.
function gemini.encode(answer)
  return {
    decision = answer.decision,
    reason = answer.reason,
    systemMessage = answer.decision == "ask" and answer.reason or nil, -- its prompt shows only this
    hookSpecificOutput = answer.input
      and { hookEventName = "BeforeTool", tool_input = answer.input },
  }
end

---Its own test, applied from outside. Without its interface it waits for an answer for ever.
---@param agent Ancestor
---@return boolean
local function has_interface(agent)
  for _, stream in ipairs({ "/fd/0", "/fd/1" }) do
    local device = core.files.read_link(agent.folder .. stream) or ""
    if not device:find("^/dev/pts/") and not device:find("^/dev/tty") then
      return false
    end
  end
  for _, word in ipairs(agent.argv) do
    if word:find("^%-%a*p") or word == "--prompt" or word:find("^%-%-prompt=") then
      return false
    end
  end
  return os.getenv("CI") ~= "true" and os.getenv("GITHUB_ACTIONS") ~= "true"
end

---@param workspace string
---@return string the text of each file in which its user may have denied something
local function denials(workspace)
  local found, files = {}, { workspace .. "/.gemini/settings.json" }
  for _, folder in ipairs({ gemini.home(), "/etc/gemini-cli" }) do
    files[#files + 1] = folder .. "/settings.json"
    for name in pairs(core.files.list((paths.resolve(folder .. "/policies"))) or {}) do
      files[#files + 1] = folder .. "/policies/" .. name
    end
  end
  for _, file in ipairs(files) do
    local text = disk.read((paths.resolve(file))) or ""
    found[#found + 1] = (text:find("[\"']deny[\"']") or text:find('"exclude"')) and text or nil
  end
  return table.concat(found, "\n")
end

---A hook's `ask` outranks the user's `deny`, so it is not given where there may be one.
function gemini.can_ask(event, commands)
  local agent = common.variable("GEMINI_SESSION_ID") and pending.agent()
  if agent and not has_interface(agent) then
    return false
  end
  local words = tables.set((denials(event.cwd):gsub("\\+%a", " "):gsub("[^%w_-]", " ")))
  for _, command in ipairs(commands) do
    if words[(command.argv[1] or ""):match("[%w_-]*$")] then
      return false
    end
  end
  return true
end

function gemini.own_files()
  return {
    {
      folder = gemini.home(),
      read = { "^tmp/", "^skills/", "^extensions/[^/]+/skills/", "^GEMINI%.md/" },
      write = { "^tmp/[^/]+/memory/", "^tmp/[^/]+/plans/", "^tmp/[^/]+/[^/]+/plans/" },
    },
  }
end

return gemini
