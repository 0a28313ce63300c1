-- Gemini CLI's hooks.
local common = require "luaexec.frontends.hooks.agents.common"
local core = require "luaexec.core"
local objections = require "luaexec.frontends.hooks.agents.gemini_rules"
local pending = require "luaexec.frontends.pending"
local tables = require "luaexec.base.tables"

local READERS = tables.set([[
  base64 cat cd cut echo expr false grep head id ls nl numfmt paste pwd rev rg seq stat tac tail tr
  true uname uniq wc which whoami
]])
local GIT_READERS = tables.set("branch diff log show status")

local gemini = {
  before = "BeforeTool",
  after = { "AfterTool" },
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

---@return Ancestor? unless the hook is run by something else, such as a test
local function process()
  return common.variable("GEMINI_SESSION_ID") and pending.agent()
end

---A hook's `ask` outranks the user's `deny`, so it is not given where there may be one.
function gemini.can_ask(event, commands)
  local agent = process()
  local may_be_denied = objections(gemini.home(), event.cwd, agent and agent.argv or {}, { "deny" })
  for _, command in ipairs(commands) do
    if may_be_denied(command) then
      return false
    end
  end
  return not agent or has_interface(agent)
end

---@param command SimpleCommand
---@return boolean
local function only_reads(command)
  local argv, line = command.argv, table.concat(command.argv, " ")
  for _, redirection in ipairs(command.redirections) do
    if redirection.op:find(">%f[^&]") and redirection.target ~= "/dev/null" then
      return false
    end
  end
  return READERS[argv[1]]
    or argv[1] == "git" and GIT_READERS[argv[2]]
    or argv[1] == "sed" and argv[2] == "-n"
    or argv[1] == "find"
      and not (line:find(" %-exec") or line:find(" %-ok") or line:find(" %-delete"))
end

---It runs a command that only reads without a prompt, but not as a part of luaexec's line. So those
---are left out, unless a rule of the user's may be about them.
function gemini.restated(event, commands)
  local agent, parts = process(), {}
  if not agent or not has_interface(agent) then
    return commands
  end
  local may_be_ruled = objections(gemini.home(), event.cwd, agent.argv, { "deny", "ask_user" })
  for _, command in ipairs(commands) do
    parts[#parts + 1] = (not only_reads(command) or may_be_ruled(command)) and command or nil
  end
  return parts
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
