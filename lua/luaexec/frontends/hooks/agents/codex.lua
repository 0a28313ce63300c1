-- Codex's hooks. It lets a line out of its own sandbox only if a rule allows every command in it, so
-- the user's rules cannot be left to match the line. Codex is asked about them directly.
local common = require "luaexec.frontends.hooks.agents.common"
local core = require "luaexec.core"
local disk = require "luaexec.base.disk"
local fail = require "luaexec.base.fail"
local find_agent = require "luaexec.frontends.agent_process"
local paths = require "luaexec.base.paths"
local run_program = require "luaexec.frontends.run_program"
local tables = require "luaexec.base.tables"
local text = require "luaexec.base.text"

local PROGRAM = "/codex[^/]*$"
local DECISIONS = { forbidden = "deny", prompt = "ask" }
local REASONS =
  { deny = "your rules for Codex forbid `%s`", ask = "your rules for Codex ask about `%s`" }

local codex = {
  before = "PreToolUse",
  after = { "PostToolUse" },
  encode = common.pre_tool_use,
  provides = { "apply_patch", PROGRAM },
  settings = { "config.toml", "hooks.json", "rules" },
  instructions = { "skills", "~/.agents/skills" },
  tools = {
    Bash = {},
    apply_patch = common.patch_tool("command"),
    view_image = common.file_tool("read", "path"),
  },
}

---@return string
function codex.home()
  return common.folder("CODEX_HOME", "~/.codex")
end

---The event's `cwd` is whatever the model chose for this call. The hook starts in the session's.
function codex.workspace()
  return (assert(core.current_folder()))
end

function codex.can_ask()
  return false
end

function codex.own_files()
  return {}
end

---@param folder string
---@param options string[] gets those for each file in it that objects to anything
local function add_rules(folder, options)
  folder = paths.resolve(folder)
  for _, name in ipairs(tables.sorted_keys(core.files.list(folder) or {})) do
    local file = paths.resolve(folder .. "/" .. name)
    local rules = name:find("%.rules$") and disk.read(file) or ""
    if rules:find("forbidden", 1, true) or rules:find("prompt", 1, true) then
      tables.append(options, { "--rules", file })
    end
  end
end

---@param workspace string
---@return string[]
local function rule_options(workspace)
  local options, folder = {}, workspace
  add_rules("/etc/codex/rules", options)
  add_rules(codex.home() .. "/rules", options)
  repeat
    add_rules(folder .. "/.codex/rules", options)
    local is_top = folder == "/" or core.files.type(folder .. "/.git")
    folder = paths.parent(folder)
  until is_top
  return options
end

---@return string
local function program()
  local agent = find_agent()
  return agent and agent.program:find(PROGRAM) and agent.folder .. "/exe"
    or fail("the hook was not started by Codex, and so cannot have it check your rules")
end

---@param argv string[]
---@return table
local function consult(argv)
  local status, stdout, stderr = run_program(argv)
  return status == 0 and core.json.decode(stdout)
    or fail("Codex could not check your rules: %s", text.printable(stderr))
end

function codex.judge(commands, workspace)
  local options, decision, reason = rule_options(workspace), nil, nil
  for _, command in ipairs(options[1] and commands or {}) do
    local argv = { program(), "execpolicy", "check", "--resolve-host-executables" }
    tables.append(tables.append(tables.append(argv, options), { "--" }), command.argv)
    local found = command.argv[1] and DECISIONS[consult(argv).decision]
    if found and decision ~= "deny" then
      decision, reason = found, REASONS[found]:format(text.excerpt(text.command_line(command.argv)))
    end
  end
  return decision, reason
end

return codex
