-- Applies the user's rules for Gemini CLI to a whole line, which it no longer sees once that is
-- rewritten. It still applies them to each part itself.
local core = require "luaexec.core"
local disk = require "luaexec.base.disk"
local fail = require "luaexec.base.fail"
local paths = require "luaexec.base.paths"
local run_program = require "luaexec.frontends.run_program"
local tables = require "luaexec.base.tables"
local text = require "luaexec.base.text"
local toml = require "luaexec.base.toml"

local DECISIONS = { deny = "deny", ask_user = "ask" }

-- The expressions are JavaScript's, and are meant for the arguments as JSON.
local MATCH = [[
const [expression, command] = JSON.parse(require("fs").readFileSync(0));
const input = `{\0"command":${JSON.stringify(command)}\0}`;
process.stdout.write(String(new RegExp(expression).test(input)));
]]

---@param value string|string[]|nil
---@return string[]
local function list_of(value)
  return type(value) == "table" and value or { value }
end

---A file that is no TOML is one that Gemini CLI reports, and ignores too.
---@param path string
---@return table[]
local function rules_in(path)
  local contents, rules = disk.read((paths.resolve(path))) or "", {}
  local is_read, statements = pcall(toml.statements, contents)
  for _, statement in ipairs(is_read and statements or {}) do
    if statement.path[1] == "rule" and not statement.value then
      rules[#rules + 1] = {}
    elseif statement.path[1] == "rule" and rules[1] then
      rules[#rules][statement.path[2] or 1] = toml.decode("value = " .. statement.value).value
    end
  end
  return rules
end

---The hook is not told the mode, so a rule for some modes is left to Gemini CLI.
---@param folder string
---@return table[] those about the shell's text, the first in rank first
local function ranked_rules(folder)
  local found = {}
  for name in pairs(core.files.list((paths.resolve(folder))) or {}) do
    for _, rule in ipairs(name:find("%.toml$") and rules_in(folder .. "/" .. name) or {}) do
      local is_for_shell = tables.contains(list_of(rule.toolName), "run_shell_command")
      local is_about_text = rule.commandPrefix or rule.commandRegex or rule.argsPattern
      found[#found + 1] = is_for_shell and is_about_text and not rule.modes and rule or nil
    end
  end
  table.sort(found, function(a, b)
    return (tonumber(a.priority) or 0) > (tonumber(b.priority) or 0)
  end)
  return found
end

---@param rule table
---@param line string
---@param node string?
---@return boolean
local function matches(rule, line, node)
  for _, prefix in ipairs(list_of(rule.commandPrefix)) do
    if line:sub(1, #prefix) == prefix and line:find('^[%s"]', #prefix + 1) or line == prefix then
      return true
    end
  end
  if rule.commandPrefix or not node then
    return false
  end
  local expression = rule.commandRegex and ('\\x00"command":"(?:%s)'):format(rule.commandRegex)
  local stdin = core.json.encode({ expression or rule.argsPattern, line })
  local _, stdout, stderr = run_program({ node, "-e", MATCH }, { stdin = stdin })
  return stdout == "true"
    or stdout ~= "false"
      and not stderr:find("SyntaxError")
      and fail("Node could not check your rules: %s", text.printable(stderr))
end

---@param folder string of policies
---@param line string
---@param node string? the program that runs Gemini CLI, without which no expression matches
---@return Decision?
return function(folder, line, node)
  local rules = ranked_rules(folder)
  while rules[1] and not DECISIONS[rules[#rules].decision] do
    rules[#rules] = nil
  end
  for _, rule in ipairs(rules) do
    if matches(rule, line, node) then
      return DECISIONS[rule.decision]
    end
  end
end
