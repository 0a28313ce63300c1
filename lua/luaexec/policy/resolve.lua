-- Works out a setting for one request: merges the layers, and calls the functions in them.
local schema = require "luaexec.policy.schema"
local shape = require "luaexec.base.shape"
local tables = require "luaexec.base.tables"

---@class Resolving
---@field eval Evaluation
---@field file string the layer's
---@field computed? boolean a function has been called
---@field fresh? table what a sandbox starts from after `sandbox = false`

local resolve = {}

local merge

---A function tends to give each request the same answer, which is then checked once.
---Checking a value that has been checked changes nothing, so the two can be compared.
---@param of Shape
---@param answer any
---@param path string
---@param how Resolving
---@return any
local function checked(of, answer, path, how)
  local answers = how.eval.policy.answers
  if not tables.equal(answer, answers[of]) then
    answers[of] = shape.check(of, answer, path, { source = how.file, functions = true })
  end
  return answers[of]
end

---@param of Shape
---@param value any
---@param inherited any
---@param path string
---@param how Resolving
---@return any
local function evaluate(of, value, inherited, path, how)
  while type(value) == "function" and not of.takes_function do
    local where = how.file .. ": " .. path
    how.computed = true
    value = how.eval:call(where, value, how.eval:shown(), tables.deep_copy(inherited))
    if value ~= nil then
      value = checked(of, value, path, how)
    end
  end
  return value
end

---@param of Shape
---@param list any[]
---@param inherited any
---@param path string
---@param how Resolving
---@return any[]
local function merge_list(of, list, inherited, path, how)
  local merged = of.appends and inherited and tables.append({}, inherited) or {}
  local as_written = #merged == 0
  for index, item in ipairs(list) do
    if type(item) == "function" then
      item, as_written = evaluate(of.items, item, nil, shape.path(path, index), how), false
    end
    merged[#merged + 1] = item
  end
  return as_written and list or merged -- the same table keeps what is cached for it
end

---@param of Shape
---@param map table
---@param inherited any
---@param path string
---@param how Resolving
---@return table
local function merge_map(of, map, inherited, path, how)
  local merged = type(inherited) == "table" and tables.copy(inherited) or {}
  for key, value in pairs(map) do
    if type(value) == "table" or type(value) == "function" then
      local member = of.fields and of.fields[key] or of.values
      value = merge(member, value, merged[key], shape.path(path, key), how)
    end
    merged[key] = value
  end
  return merged
end

---@param of Shape
---@param value any
---@param inherited any
---@param path string
---@param how Resolving
---@return any
function merge(of, value, inherited, path, how)
  value = evaluate(of, value, inherited, path, how)
  if value == nil then
    return inherited
  elseif type(value) ~= "table" then
    return value
  elseif of.items then
    return merge_list(of, value, inherited, path, how)
  end
  return merge_map(of, value, inherited or path == "sandbox" and how.fresh, path, how)
end

---The safe defaults, and what the sandbox that has been turned off had taken away from them.
---@param last SandboxSettings
---@return SandboxSettings
local function without_grants(last)
  local fresh =
    tables.overlay(schema.DEFAULTS.sandbox, { hide = last.hide, protect = last.protect })
  fresh.hide_logins, fresh.protect_git, fresh.tools = last.hide_logins, last.protect_git, last.tools
  fresh.syscalls = { allow = {}, deny = last.syscalls.deny }
  return fresh
end

---The result may share tables with the policy, so it is not to be changed.
---@param eval Evaluation
---@param field string
---@return any
function resolve.setting(eval, field)
  local policy = eval.policy
  local fixed = policy.fixed[field] or { value = schema.DEFAULTS[field], layers = 0 }
  local value, how = fixed.value, { eval = eval, fresh = fixed.fresh }
  for index = fixed.layers + 1, #policy.layers do
    local layer = policy.layers[index]
    if layer.values[field] ~= nil then
      local last = value
      how.file = layer.file
      value = merge(schema.shape.fields[field], layer.values[field], last, field, how)
      how.fresh = field == "sandbox" and last and not value and without_grants(last) or how.fresh
    end
    if not how.computed then
      fixed.value, fixed.layers, fixed.fresh = value, index, how.fresh
    end
  end
  policy.fixed[field] = fixed
  if not how.computed then
    policy.constants[field] = value
  end
  return value
end

---Rules do not merge: each layer keeps its own.
---@param eval Evaluation
---@return { file: string, rules: table[] }[] the nearest first, and none that is empty
function resolve.rules(eval)
  local stack, inherited = {}, {}
  for _, layer in ipairs(eval.policy.layers) do
    local how = { eval = eval, file = layer.file }
    local rules = layer.values.rules
      and merge(schema.shape.fields.rules, layer.values.rules, inherited, "rules", how)
    if rules and rules ~= inherited and #rules > 0 then
      table.insert(stack, 1, { file = layer.file, rules = rules })
      inherited = tables.append(tables.copy(inherited), rules)
    end
  end
  return stack
end

return resolve
