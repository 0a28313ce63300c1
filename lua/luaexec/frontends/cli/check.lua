-- `luaexec check`: the verdict and the plan, for a person or in JSON.
local env = require "luaexec.request.env"
local options = require "luaexec.frontends.cli.options"
local output = require "luaexec.frontends.cli.output"
local pipeline = require "luaexec.request"
local schema = require "luaexec.policy.schema"
local tables = require "luaexec.base.tables"
local text = require "luaexec.base.text"
local units = require "luaexec.base.units"

local COMMAND_WIDTH = 48

local TIMES = tables.set("timeout idle_timeout background grace")

---@param value any
---@return string
local function show(value)
  if type(value) ~= "table" then
    return tostring(value)
  elseif type(value[1]) == "number" then
    return table.concat(value, " ")
  elseif value[1] and type(value[1]) ~= "table" then
    return text.command_line(value)
  end
  local fields = {}
  for _, key in ipairs(tables.sorted_keys(value)) do
    local shown = show(value[key])
    fields[#fields + 1] = shown ~= "" and key .. "=" .. shown or nil
  end
  return table.concat(fields, " ")
end

---@param command table
---@return string
local function grounds(command)
  local rule = command.rule
  if rule then
    return ('%s: %s = "%s"'):format(rule.file, rule.decision, rule.pattern)
  end
  return command.opaque and "opaque: " .. command.opaque or "default"
end

---@param line string
---@return integer
local function columns(line)
  return utf8.len(line) or #line
end

---@param commands table[]
---@return string[]
local function command_rows(commands)
  local lines, width = {}, 0
  for index, command in ipairs(commands) do
    lines[index] = text.printable(text.command_line(command.argv))
    width = math.max(width, math.min(columns(lines[index]), COMMAND_WIDTH))
  end
  for index, command in ipairs(commands) do
    local padded = lines[index] .. (" "):rep(width - columns(lines[index]))
    local why = text.printable(grounds(command))
    lines[index] = ("  %-5s  %s  %s"):format(command.decision, padded, why)
  end
  return lines
end

---@param variables table<string, string> the command's
---@return string[] names of the caller's that it does not get
local function withheld(variables)
  local names = {}
  for _, name in ipairs(tables.sorted_keys(env.of_host().variables)) do
    names[#names + 1] = not variables[name] and name or nil
  end
  return names
end

---@param plan Plan
---@return string[]
local function plan_rows(plan)
  local rows = {}
  local function row(name, value)
    value = value ~= nil and show(value) or ""
    rows[#rows + 1] = value ~= "" and ("  %-22s  %s"):format(name, text.printable(value)) or nil
  end
  row("argv", plan.argv)
  row("cwd", plan.cwd)
  row("env", table.concat(tables.sorted_keys(plan.env), " "))
  row("env withheld", table.concat(withheld(plan.env), " "))
  row("stdin", plan.stdin and ("%d bytes"):format(#plan.stdin) or plan.stdin)
  for _, field in ipairs(schema.IN_PLAN) do
    local value = plan[field]
    row(field, TIMES[field] and value and units.format_duration(value) or value or "none")
  end
  row("sandbox", not plan.sandbox and "none" or nil)
  for _, field in ipairs(tables.sorted_keys(plan.sandbox or {})) do
    row("sandbox." .. field, plan.sandbox[field])
  end
  return rows
end

---@param check Check
---@return string
local function describe(check)
  local lines = { check.decision .. (check.reason and ": " .. text.printable(check.reason) or "") }
  tables.append(lines, command_rows(check.commands))
  if check.plan then
    tables.append(tables.append(lines, { "", "plan:" }), plan_rows(check.plan))
  end
  return table.concat(lines, "\n") .. "\n"
end

---@param parsed Options
---@return integer status
return function(parsed)
  local policy = options.policy(parsed)
  local caller = { no_seeds = parsed.no_seeds, dry_run = parsed.dry_run }
  local check = pipeline.check(policy, options.request(parsed, policy), caller)
  if parsed.json then
    output.json(check)
  else
    output.answer(describe(check))
  end
  return check.decision == "allow" and 0 or output.EXIT.denied
end
