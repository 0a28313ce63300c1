-- A tool's parameters, described once: to check a model's arguments, and as a JSON Schema.
local core = require "luaexec.core"
local fail = require "luaexec.base.fail"
local shape = require "luaexec.base.shape"
local shapes = require "luaexec.policy.shapes"
local tables = require "luaexec.base.tables"

---@class Parameter
---@field type "string"|"boolean"|"integer"|"array"
---@field items? table
---@field shape? Shape if its type does not say all
---@field description string
---@field enum? string[]
---@field required? boolean

local arguments = {}

---@type Parameter
arguments.GRANTS = {
  type = "array",
  items = { type = "string" },
  shape = shape.list(shapes.grant),
  description = 'What the sandbox has refused, as "write:PATH", "read:PATH" or '
    .. '"connect:HOST:PORT", for this call. '
    .. "The user is asked, so leave it out unless a reply has told you to use it.",
}

-- Models send these to ask their usual host for more rights. Here that is done with `grants`.
local IGNORED = tables.set("justification prefix_rule sandbox_permissions")

---@type table<string, Shape>
local SHAPES = {
  string = shape.bytes,
  boolean = shape.boolean,
  integer = {
    expected = "a whole number, 0 or more",
    accept = function(value)
      return type(value) == "number" and value >= 0 and math.tointeger(value) or nil
    end,
  },
}

---@param tool string
---@param parameters table<string, Parameter>
---@param given any
---@return table
function arguments.check(tool, parameters, given)
  if type(given) ~= "table" then
    fail("%s: the arguments must be an object", tool)
  end
  local fields, meant = {}, {}
  for name, parameter in pairs(parameters) do
    fields[name] = parameter.shape
      or parameter.enum and shape.choice(table.unpack(parameter.enum))
      or SHAPES[parameter.type]
  end
  for name, value in pairs(given) do
    local left_blank = value == "" and parameters[name] and not parameters[name].required
    if not left_blank and not IGNORED[name] then
      meant[name] = value
    end
  end
  local checked = shape.check(shape.record(fields), meant, "", { source = tool })
  for name, parameter in pairs(parameters) do
    if parameter.required and checked[name] == nil then
      fail("%s: %s is missing", tool, name)
    end
  end
  return checked
end

---@param parameters table<string, Parameter>
---@return table
function arguments.schema(parameters)
  local properties, required = {}, core.json.list()
  for _, name in ipairs(tables.sorted_keys(parameters)) do
    properties[name] = tables.copy(parameters[name])
    properties[name].required, properties[name].shape = nil, nil
    required[#required + 1] = parameters[name].required and name or nil
  end
  return {
    type = "object",
    properties = properties,
    required = required,
    additionalProperties = false,
  }
end

return arguments
