-- Puts a request's commands before the policy's rules, and before its code.
local command_view = require "luaexec.rules.command"
local core = require "luaexec.core"
local fail = require "luaexec.base.fail"
local lazy = require "luaexec.base.lazy"
local requests = require "luaexec.request.fields"
local rules = require "luaexec.rules"
local shell = require "luaexec.request.shell"
local tables = require "luaexec.base.tables"

local when = lazy "luaexec.request.when"

local commands = {}

---@param request Request
---@param setting string|string[]|false|nil the policy's `shell`
---@return rules.Source
function commands.source(request, setting)
  if not requests.runs_a_command(request) or request.argv then
    return { argv = requests.runs_a_command(request) and request.argv or {} }
  end
  local reader = shell.reader(setting)
  return reader and { line = request.command, shell = reader } or { text = request.command }
end

commands.parse = rules.commands

---@param parsed rules.Command[]
---@return table[] copies for the policy's code
function commands.shown(parsed)
  local copies = {}
  for index, command in ipairs(parsed) do
    copies[index] = command_view(command)
  end
  return copies
end

---@param eval Evaluation
---@return rules.Place
local function place(eval)
  return { workspace = eval.request.workspace, cwd = eval:cwd(), env = eval.request.env }
end

---@param eval Evaluation
---@param patterns any[]
---@return boolean
function commands.only(eval, patterns)
  for _, pattern in ipairs(patterns) do
    local problem = type(pattern) ~= "string" and "a pattern must be a string"
      or rules.problem(pattern)
    if problem then
      fail("request:only: %s", problem)
    end
  end
  return rules.only(eval:commands(), patterns, place(eval))
end

---@param context Context
---@param layers { file: string, rules: table[] }[]
---@return Verdict
function commands.verdict(context, layers)
  local eval = context.eval
  local function applies(rule, command)
    local holds, reason = true, nil
    if rule.when then
      holds, reason = when.ahead(context, rule, command)
    end
    if holds and rule.needs then
      eval:shown().state["needs_" .. rule.needs] = true
    end
    if holds and rule.needs == "network" then
      local online = { command = command, line = eval:commands(), hosts = rule.hosts }
      eval.online = tables.append(eval.online or {}, { online })
    end
    return holds, reason
  end
  local settings = eval.settings
  local policy =
    { layers = layers, default = settings.default, opaque = settings.opaque, applies = applies }
  local verdict = rules.verdict(eval:commands(), policy, place(eval)) --[[@as Verdict]]
  if context.forecast then -- settings were worked out before the rules had said what they need
    context.forecast = nil
    eval:amend({})
  end
  for _, command in ipairs(core.json.list(verdict.commands)) do
    core.json.list(command.argv)
  end
  return verdict
end

return commands
