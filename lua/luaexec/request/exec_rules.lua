-- Which of a policy's rules hold for the programs that a command starts, and what they say of one.
local index = require "luaexec.rules.index"
local lazy = require "luaexec.base.lazy"
local resolve = require "luaexec.policy.resolve"
local tables = require "luaexec.base.tables"

local new_judge = lazy "luaexec.request.exec_judge"

---An execve that is being held. Its paths are as the sandbox shows them.
---@class HeldExec
---@field argv string[]
---@field file string absolute
---@field cwd string
---@field parent? string[] the argv of the process that makes the call
---@field is_cut? boolean there are more arguments than `argv` has
---@field is_in_line? boolean the line's shell or one of its wrappers starts it
---@field root? string put before a path, it leads to the file that the sandbox shows there

local exec_rules = {}

---@type table<rules.Rule[], string[]>
local known_programs = setmetatable({}, { __mode = "k" })

---@param rules rules.Rule[]
---@return string[]
local function programs_of(rules)
  local programs, seen = {}, {}
  for _, rule in ipairs(rules) do
    local source = rule.at_exec ~= false and (rule.deny or rule.ask)
    for _, glob in ipairs(source and index.globs(source) or {}) do
      programs[#programs + 1], seen[glob] = not seen[glob] and glob or nil, true
    end
  end
  return programs
end

---@param context Context
---@return string[] globs for the last names of the programs that a rule could refuse
function exec_rules.programs(context)
  local programs = {}
  for _, layer in ipairs(resolve.rules(context.eval)) do
    known_programs[layer.rules] = known_programs[layer.rules] or programs_of(layer.rules)
    tables.append(programs, known_programs[layer.rules])
  end
  return programs
end

---@type table<Context, ExecJudge>
local judges = setmetatable({}, { __mode = "k" })

---@param context Context
---@param exec HeldExec
---@return Decision
---@return string? reason
local function judge(context, exec)
  judges[context] = judges[context] or new_judge(context)
  return judges[context]:decide(exec)
end

---What the line's own verdict covers is allowed. This may wait, and never raises.
---@param context Context
---@param exec HeldExec
---@return Decision
---@return string? reason
function exec_rules.judge(context, exec)
  local done, decision, reason = pcall(judge, context, exec)
  if not done then
    return "deny", tostring(decision)
  end
  return decision, reason
end

return exec_rules
