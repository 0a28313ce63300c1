-- Describes the tables that users write, and checks them. Checking returns a normalised copy.
local core = require "luaexec.core"
local fail = require "luaexec.base.fail"
local lazy = require "luaexec.base.lazy"
local loop = require "luaexec.base.loop"
local tables = require "luaexec.base.tables"
local units = require "luaexec.base.units"

local text = lazy "luaexec.base.text"

local shape = {}

-- Other tasks get a turn while a list of this many items is checked.
local LONG_LIST = 1024

---@class Shape
---@field expected string what a valid value is, in words
---@field type? string that value's in LuaCATS, once it is checked, if it is no string
---@field written? string as a user may write it, if that differs
---@field either? Shape[] the two that it was made of
---@field accept? fun(value: any): any, string? a value that is no table, normalised; else nil
---@field choices? string[]
---@field fields? table<string, Shape> for a record
---@field items? Shape for a list
---@field values? Shape for a map
---@field keys? Shape
---@field refine? fun(value: table): string? what is wrong with a table as a whole
---@field appends? boolean under `extends`
---@field literal? boolean nothing inside it may be computed by a function
---@field takes_function? boolean a function here is the value, not a way to compute it

---@class Checking
---@field source string the file or the function that the value was given to
---@field functions? boolean any value may be a function that computes it

---@param value any
---@return string
local function describe(value)
  if type(value) == "string" then
    return '"' .. text.printable(value:sub(1, 60)) .. '"'
  elseif value == core.json.null then
    return "null"
  end
  local plain = type(value) == "number" or type(value) == "boolean" or value == nil
  return plain and tostring(value) or "a " .. type(value)
end

---@param path string
---@param key any
---@return string
function shape.path(path, key)
  if type(key) ~= "string" then
    return ("%s[%s]"):format(path, describe(key))
  end
  return path == "" and key or path .. "." .. key
end

---@param of Shape
---@param value any
---@param path string
---@param how Checking
---@param problem string?
---@return any never
local function reject(of, value, path, how, problem)
  problem = problem or ("must be %s, not %s"):format(of.expected, describe(value))
  if of.choices and type(value) == "string" then
    local nearest, edits = text.nearest(value, of.choices)
    local is_close = edits <= math.max(2, #nearest // 2)
    problem = is_close and ('%s; did you mean "%s"?'):format(problem, nearest) or problem
  end
  return fail("%s: %s %s", how.source, path == "" and "the value" or path, problem)
end

---A field of that very name in a table further in, or else the one that is spelled most like it.
---@param of Shape
---@param key any
---@return string
local function likeliest_field(of, key)
  local names = tables.sorted_keys(of.fields)
  for _, name in ipairs(names) do
    if (of.fields[name].fields or {})[key] then
      return name .. "." .. key
    end
  end
  return (text.nearest(tostring(key), names))
end

---@param of Shape
---@param key any
---@param path string
---@param how Checking
---@return any never
local function reject_field(of, key, path, how)
  local nearest = shape.path(path, likeliest_field(of, key))
  local field = text.printable(shape.path(path, key))
  local advice = type(key) == "string" and "did you mean " .. nearest .. "?" or "give it a name"
  return fail("%s: %s is not a field; %s", how.source, field, advice)
end

---@param of Shape
---@param list table
---@param key any
---@param path string
---@param how Checking
---@return Shape
local function shape_of_member(of, list, key, path, how)
  if of.fields then
    return of.fields[key] or reject_field(of, key, path, how)
  elseif of.keys then
    shape.check(of.keys, key, "a name in " .. path, how)
  elseif math.type(key) ~= "integer" or key < 1 then
    reject(of, list, path, how, ("must be a list, but has the key %s"):format(describe(key)))
  elseif key > 1 and list[key - 1] == nil then
    reject(of, list, path, how, ("has nil at position %d"):format(key - 1))
  end
  return assert(of.items or of.values)
end

---@param of Shape
---@param value table
---@param path string
---@param how Checking
---@return table
local function check_table(of, value, path, how)
  local copy = {}
  for key, member in next, value do
    if math.type(key) == "integer" and key % LONG_LIST == 0 then
      loop.share()
    end
    local member_shape = shape_of_member(of, value, key, path, how)
    -- Most members are plain and valid, and need no path to be spelled out.
    local plain = member_shape.accept and type(member) == "string" and member_shape.accept(member)
    copy[key] = plain or shape.check(member_shape, member, shape.path(path, key), how)
  end
  local problem = of.refine and of.refine(copy)
  return problem and reject(of, value, path, how, problem) or copy
end

---@param of Shape
---@param value any
---@param path string
---@param how Checking
---@return any
function shape.check(of, value, path, how)
  if type(value) == "function" and how.functions then
    return value
  elseif type(value) == "table" and (of.fields or of.items or of.values) then
    return check_table(of, value, path, of.literal and { source = how.source } or how)
  end
  local accepted, problem
  if of.accept then
    accepted, problem = of.accept(value)
  end
  if accepted == nil then
    reject(of, value, path, how, problem)
  end
  return accepted
end

---@param name string one of Lua's types
---@param expected string
---@return Shape
local function of_type(name, expected)
  local function accept(value)
    if type(value) == name then
      return value
    end
  end
  return { expected = expected, type = name, accept = accept, takes_function = name == "function" }
end

shape.boolean = of_type("boolean", "true or false")
shape.bytes = of_type("string", "a string")
shape.table = of_type("table", "a table")
shape.callback = of_type("function", "a function")

---@type Shape
shape.anything = {
  expected = "anything",
  accept = function(value)
    return value
  end,
}

---@type Shape
shape.text = {
  expected = "a string",
  accept = function(value)
    if type(value) ~= "string" then
      return nil
    elseif value:find("\0", 1, true) then
      return nil, "holds a NUL byte, which no program can be given"
    end
    return value
  end,
}

---A string without NUL that matches a Lua pattern.
---@param pattern string
---@param expected string
---@return Shape
function shape.matching(pattern, expected)
  local function accept(value)
    local given, problem = shape.text.accept(value)
    return given and given:find(pattern) and given or nil, problem
  end
  return { expected = expected, accept = accept }
end

---@param convert fun(value: any): number?
---@param expected string
---@param type "integer"|"number"
---@param has_unit boolean?
---@return Shape
function shape.positive(convert, expected, type, has_unit)
  local function accept(value)
    local number = convert(value)
    return number and number > 0 and number or nil
  end
  return {
    expected = expected,
    accept = accept,
    type = type,
    written = has_unit and type .. "|string" or nil,
  }
end

---@type Shape
shape.name = {
  expected = "a string that is not empty",
  accept = function(value)
    return shape.text.accept(value ~= "" and value)
  end,
}

shape.size = shape.positive(units.size, 'a size above 0, such as 4096 or "256M"', "integer", true)
shape.duration =
  shape.positive(units.duration, 'a time above 0, such as 30, "250ms" or "2m"', "number", true)
shape.count = shape.positive(function(value)
  return type(value) == "number" and math.tointeger(value) or nil
end, "a whole number above 0", "integer")

---@param ... string
---@return Shape
function shape.choice(...)
  local choices = { ... }
  local function accept(value)
    return tables.contains(choices, value) and value or nil
  end
  return {
    expected = '"' .. table.concat(choices, '" or "') .. '"',
    accept = accept,
    choices = choices,
  }
end

---`of`, or else a plain value that `other` accepts.
---@param of Shape
---@param other Shape
---@return Shape
function shape.either(of, other)
  local both = tables.copy(of)
  both.either = { of, other }
  both.expected = of.expected .. ", or " .. other.expected
  function both.accept(value)
    local accepted, problem = other.accept(value)
    if accepted == nil and not problem and of.accept then
      return of.accept(value)
    end
    return accepted, problem
  end
  return both
end

---@type Shape
local OFF = {
  expected = "false",
  type = "false",
  accept = function(value)
    if value == false then
      return false
    end
  end,
}

---@param of Shape
---@return Shape
function shape.or_false(of)
  return shape.either(of, OFF)
end

---@param items Shape
---@param appends boolean?
---@return Shape
function shape.list(items, appends)
  return { expected = "a list, in braces", items = items, appends = appends }
end

---@param keys Shape
---@param values Shape
---@return Shape
function shape.map(keys, values)
  return { expected = "a table of names and values", keys = keys, values = values }
end

---@param fields table<string, Shape>
---@param refine? fun(value: table): string?
---@return Shape
function shape.record(fields, refine)
  return { expected = "a table", fields = fields, refine = refine }
end

---A record with more fields than `of` has.
---@param of Shape
---@param fields table<string, Shape>
---@return Shape
function shape.extend(of, fields)
  return shape.record(tables.overlay(of.fields, fields), of.refine)
end

return shape
