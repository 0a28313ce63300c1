-- Puts one request's execs before the rules, and leaves out what its line has settled.
local basename = require("luaexec.rules.path").basename
local decide = require "luaexec.rules.decide"
local effects = require "luaexec.rules.effects"
local new_line = require "luaexec.rules.line"
local resolve = require "luaexec.policy.resolve"
local steps = require "luaexec.rules.steps"
local tables = require "luaexec.base.tables"
local text = require "luaexec.base.text"
local when = require "luaexec.request.when"

---@class ExecJudge
---@field context Context
---@field layers { file: string, rules: rules.Rule[] }[]
---@field line rules.Line
local Judge = {}
Judge.__index = Judge

local NO_EFFECTS = effects.new()
local LONG_ARGV = 4096
local TOO_LONG = "`%s` needs approval because its arguments are too long for rules to read"

---@param exec HeldExec
---@param program string
---@return rules.Command
local function command_of(exec, program)
  local command = { argv = tables.copy(exec.argv), shapes = {}, literal = {} }
  command.argv[1], command.open, command.effects = program, exec.is_cut, NO_EFFECTS
  for index = 1, #command.argv do
    command.shapes[index], command.literal[index] = false, true
  end
  return command
end

---A caller chooses argv[0] freely, and may give the whole path of what `allow` names by one word.
---@param exec HeldExec
---@return string[] the names that the program goes by
function Judge:names(exec)
  local plan, names = self.context.plan, { exec.argv[1], exec.file }
  local search = ":" .. (plan and plan.env.PATH or "") .. ":"
  for index = 1, 2 do
    local folder, name = names[index]:match("^(/.*)/(.*)")
    local is_on_path = folder and search:find(":" .. folder .. ":", 1, true)
    names[#names + 1] = is_on_path and not tables.contains(names, name) and name or nil
  end
  return names
end

---@param seen string[] a process's argv, of which only the beginning is told if it is long
---@param started string[]
---@return boolean
local function is_same_process(seen, started)
  local beginning, whole = table.concat(seen, "\0"), table.concat(started, "\0")
  return beginning == whole or #beginning >= LONG_ARGV and whole:sub(1, #beginning) == beginning
end

---Whether a process runs the line's own text, as opposed to a script's.
---@param argv string[]
---@return boolean
function Judge:runs_the_line(argv)
  for _, event in ipairs(self.context.eval.request.command and self.context.events or {}) do
    if event.type == "started" and is_same_process(argv, event.process.spec.argv) then
      return true
    end
  end
  local shell = self.context.shell
  return shell and is_same_process(argv, shell) or self.line:has_wrapper(argv)
end

---@param exec HeldExec
---@param may_ask boolean
---@return rules.Policy
function Judge:policy_for(exec, may_ask)
  local answers = {} -- one for all of the program's names
  local function applies(rule, command)
    if answers[rule] == nil then
      local is_settled = rule.ask
        and (not may_ask or steps.repeats_question(rule, exec.argv, exec.parent))
      answers[rule] = rule.when
          and not is_settled
          and { when.at_exec(self.context, rule, command, exec) }
        or { not is_settled }
    end
    return table.unpack(answers[rule], 1, 2)
  end
  return { layers = self.layers, default = "allow", opaque = "allow", applies = applies }
end

---Any of the program's names can get it denied, and any can lift a question.
---@param exec HeldExec
---@param may_ask boolean
---@return Decision
---@return string? reason
function Judge:consult(exec, may_ask)
  local policy = self:policy_for(exec, may_ask)
  local place = { workspace = self.context.eval.request.workspace, cwd = exec.cwd }
  local question, doubt, is_allowed = nil, nil, false
  for _, name in ipairs(self:names(exec)) do
    local verdict = decide.verdict({ command_of(exec, name) }, policy, place)
    local ruling = verdict.commands[1]
    if verdict.decision == "deny" then
      return "deny", verdict.reason
    end
    question, doubt = question or verdict.reason, doubt or ruling.opaque
    is_allowed = is_allowed or ruling.rule ~= nil and ruling.decision == "allow"
  end
  if question and not is_allowed then
    return "ask", question
  elseif doubt and may_ask then
    return "ask", TOO_LONG:format(text.excerpt(basename(exec.file)))
  end
  return "allow"
end

---@param held HeldExec
---@return Decision
---@return string? reason
function Judge:decide(held)
  local argv, parent = held.argv[1] and held.argv or { held.file }, held.parent or {}
  local exec = tables.overlay(held, { argv = argv, parent = parent })
  exec.is_in_line = not parent[1] or self:runs_the_line(parent)
  local lifted = self.line:lifts(exec, exec.is_in_line)
  if lifted == "all" or steps.is_gits_own(argv, parent) then
    return "allow"
  end
  return self:consult(exec, not lifted)
end

---@param eval Evaluation
---@return { file: string, rules: rules.Rule[] }[] without the rules that have opted out
local function layers_at_exec(eval)
  local layers = {}
  for depth, layer in ipairs(resolve.rules(eval)) do
    local kept = {}
    for _, rule in ipairs(layer.rules) do
      kept[#kept + 1] = rule.at_exec ~= false and rule or nil
    end
    layers[depth] = { file = layer.file, rules = kept }
  end
  return layers
end

---@param context Context whose line may run
---@return ExecJudge
return function(context)
  local eval, rulings = context.eval, context.verdict and context.verdict.commands or {}
  local line = new_line(eval:commands(), rulings)
  return setmetatable({ context = context, layers = layers_at_exec(eval), line = line }, Judge)
end
