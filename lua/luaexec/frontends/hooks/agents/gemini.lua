-- Gemini CLI's hooks.
local common = require "luaexec.frontends.hooks.agents.common"
local core = require "luaexec.core"
local find_agent = require "luaexec.frontends.agent_process"
local lazy = require "luaexec.base.lazy"
local objections = require "luaexec.frontends.hooks.agents.gemini_rules"
local searches = require "luaexec.frontends.hooks.agents.searches"
local tables = require "luaexec.base.tables"

local judge_line = lazy "luaexec.frontends.hooks.agents.gemini_verdict"

local SHELL = "run_shell_command"

local REASONS = {
  deny = "your rules for Gemini CLI deny this command",
  ask = "your rules for Gemini CLI ask about this command",
}

local READERS = tables.set([[
  base64 cat cd cut echo expr false grep head id ls nl numfmt paste pwd rev rg seq stat tac tail tr
  true uname uniq wc which whoami
]])

-- These can write too, so they only read with options that are listed.
local GIT_OPTIONS = tables.set([[
  -- -b -n -p -s --all --cached --decorate --graph --name-only --name-status --oneline --porcelain
  --short --staged --stat
]])
local READING_OPTIONS = {
  ["git diff"] = GIT_OPTIONS,
  ["git log"] = GIT_OPTIONS,
  ["git show"] = GIT_OPTIONS,
  ["git status"] = GIT_OPTIONS,
  find = tables.set("-a -iname -maxdepth -mindepth -name -not -o -path -print -prune -size -type"),
}
local READING_LINES = { "^git branch$", "^git branch %-[arv]+$", "^git branch %-%-show%-current$" }

local gemini = {
  before = "BeforeTool",
  after = { "AfterTool" },
  settings = { "extensions", "policies", "settings.json" },
  instructions = { "GEMINI.md", "skills" },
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
    grep_search = common.grep_tool("dir_path", "include_pattern"),
    search_file_content = common.grep_tool("dir_path", "include"),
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
      may_show = function(input, path)
        for _, glob in ipairs(type(input.include) == "table" and input.include or { "*" }) do
          if searches.may_select(glob, path) then
            return true
          end
        end
        return false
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
  return common.variable("GEMINI_SESSION_ID") and find_agent()
end

---A hook's `ask` outranks the user's `deny`, so it is not given where there may be one.
function gemini.can_ask(event, commands)
  local agent = process()
  local may_be_denied = objections(gemini.home(), event.cwd, agent and agent.argv or {}, { "deny" })
  if not commands and may_be_denied(event.tool_name) then
    return false
  end
  for _, command in ipairs(commands or {}) do
    if may_be_denied(SHELL, command) then
      return false
    end
  end
  return not agent or has_interface(agent)
end

---@param argv string[]
---@param known table<string, true>
---@return boolean
local function has_only(argv, known)
  for _, word in ipairs(argv) do
    if word:find("^%-%D") and not known[word] then
      return false
    end
  end
  return true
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
  for _, pattern in ipairs(READING_LINES) do
    if line:find(pattern) then
      return true
    end
  end
  local options = READING_OPTIONS[argv[1]] or READING_OPTIONS[line:match("^%S+ %S+")]
  return READERS[argv[1]]
    or options and has_only(argv, options)
    or line:find("^sed %-n [%d,$]+p [^-]") and #argv == 4
    or false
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
    parts[#parts + 1] = (not only_reads(command) or may_be_ruled(SHELL, command)) and command or nil
  end
  return parts
end

function gemini.judge(_, _, line)
  local agent = process()
  local node = agent and agent.program:find("/node[^/]*$") and agent.folder .. "/exe" or nil
  local is_one_part = not line:find("[\n\\`;&|<>(]")
  local decision = not is_one_part and judge_line(gemini.home() .. "/policies", line, node) or nil
  return decision, REASONS[decision]
end

function gemini.text_before(response)
  return type(response.returnDisplay) == "table" and response.returnDisplay.originalContent
end

function gemini.own_files(event)
  local project = tostring(event.transcript_path):match("^(/.*/tmp/[^/]+)/chats/")
  local write = { "^memory/", "^plans/", "^[^/]+/plans/" }
  return {
    { folder = gemini.home(), read = { "^extensions/[^/]+/skills/" }, write = {} },
    project and { folder = project, read = { "" }, write = write },
  }
end

return gemini
