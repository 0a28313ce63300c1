-- Writes what follows from the schema:  lua5.4 .ci/describe.lua BUILD_FOLDER [--check]
package.cpath = arg[1] .. "/?.so"
require "luaexec"

local schema = require "luaexec.policy.schema"
local tables = require "luaexec.base.tables"

local NOTICE = "Generated from `lua/luaexec/policy/schema.lua`."

---@param of Shape
---@param as_written boolean rather than as it is once it has been checked
---@return string
local function type_of(of, as_written)
  local words = {}
  for _, part in ipairs(not of.takes_function and of.either or {}) do
    local type = type_of(part, as_written)
    words[#words + 1] = type ~= words[1] and type or nil
  end
  for index, choice in ipairs(not of.either and of.choices or {}) do
    words[index] = ("%q"):format(choice)
  end
  if words[1] then
    return table.concat(words, "|")
  elseif of.takes_function or not (of.items or of.values or of.fields) then
    return as_written and of.written or of.type or "string"
  elseif of.fields then
    for index, name in ipairs(tables.sorted_keys(of.fields)) do
      words[index] = ("%s?: (%s)"):format(name, type_of(of.fields[name], as_written))
    end
    return "{ " .. table.concat(words, ", ") .. " }"
  end
  local inner = type_of(assert(of.items or of.values), as_written)
  return of.items and (inner:find("|") and "(%s)[]" or "%s[]"):format(inner)
    or ("table<string, %s%s>"):format(inner, as_written and "|luaexec.Computed" or "")
end

---The settings that stand directly in a table, each with its name there.
---@param path string "" for the policy itself
---@return { name: string, setting: Setting }[]
local function members(path)
  local found = {}
  for _, setting in ipairs(schema.SETTINGS) do
    local parent, name = setting[1]:match("^(.-)%.?([^.]*)$")
    found[#found + 1] = parent == path and { name = name, setting = setting } or nil
  end
  return found
end

---@param describe fun(path: string, owner: Setting?): string
---@return string
local function for_each_table(describe)
  local parts = { describe("") }
  for _, setting in ipairs(schema.SETTINGS) do
    parts[#parts + 1] = not setting[2] and describe(setting[1], setting) or nil
  end
  return table.concat(parts, "\n")
end

---@param setting Setting
---@return string
local function default_of(setting)
  local value = setting.default
  if type(value) == "table" then
    return value[1] and ('`{ "%s" }`'):format(table.concat(value, '", "')) or "`{}`"
  end
  return value ~= nil and ("`%q`"):format(value) or setting.unset or setting[2] and "none" or ""
end

---@param path string
---@param owner Setting?
---@return string
local function reference(path, owner)
  local heading = owner and ("## `%s`\n\n"):format(path) or ""
  local rows = { heading .. "| setting | meaning | default |\n|---|---|---|\n" }
  for _, member in ipairs(members(path)) do
    local setting = member.setting
    rows[#rows + 1] = ("| `%s` | %s | %s |\n"):format(setting[1], setting[3], default_of(setting))
  end
  return table.concat(rows)
end

---@param setting Setting
---@return string
local function own_class(setting)
  local class = assert(setting.class)
  return (class == "Limits" or class:find("Settings$")) and class or class .. "Settings"
end

---@param name string
---@return string what a table of settings that can be turned off adds to its type
local function or_false(name)
  return (name == "sandbox" or name == "grants") and "|false" or ""
end

---@param name string
---@param setting Setting
---@return string the field as luaexec's own code has it
local function own_field(name, setting)
  local type = setting[2] and type_of(setting[2], false) or own_class(setting)
  local mark = setting[2] and setting.default == nil and "?" or ""
  return ("---@field %s%s %s%s\n"):format(name, mark, type, or_false(name))
end

---@param path string
---@param owner Setting?
---@return string
local function own_types(path, owner)
  local text, planned = ("---@class %s\n"):format(owner and own_class(owner) or "Settings"), ""
  for _, member in ipairs(members(path)) do
    text = text .. own_field(member.name, member.setting)
    planned = planned .. (member.setting.in_plan and own_field(member.name, member.setting) or "")
  end
  return text .. (owner and "" or "\n---@class PlannedSettings\n" .. planned)
end

---@param path string
---@param owner Setting?
---@return string
local function public_types(path, owner)
  local text = ("---@class (exact) luaexec.%s\n"):format(owner and owner.class or "Policy")
  local planned = ""
  for _, member in ipairs(members(path)) do
    local name, setting, of = member.name, member.setting, member.setting[2]
    local type = of and type_of(of, true) or "luaexec." .. setting.class
    type = type .. or_false(name)
    local computed = (name == "extends" or of and of.takes_function) and "" or "|luaexec.Computed"
    text = text .. ("---@field %s? %s%s # %s\n"):format(name, type, computed, setting[3])
    planned = planned .. (setting.in_plan and ("---@field %s %s\n"):format(name, type) or "")
  end
  return text .. (owner and "" or "\n---@class luaexec.PlannedSettings\n" .. planned)
end

local FILES = {
  ["docs/settings.md"] = [[
# Settings

Every field that a [policy](policy.md) may have. Sizes are bytes or strings such as `"256k"`,
`"256MB"` and `"256MiB"`; every unit is binary. Times are seconds or strings such as `"250ms"`,
`"2m"` and `"1h"`.

]] .. for_each_table(reference) .. "\n" .. NOTICE .. "\n",
  ["lua/types/settings.lua"] = ("---@meta _\n-- %s\n\n"):format(NOTICE)
    .. for_each_table(own_types),
  ["packaging/luacats/luaexec_settings.lua"] = ("---@meta _\n-- %s\n\n"):format(NOTICE)
    .. for_each_table(public_types),
}

for path, text in pairs(FILES) do
  local file <close> = assert(io.open(path, arg[2] == "--check" and "r" or "w"))
  if arg[2] == "--check" then
    assert(file:read("a") == text, path .. " is out of date; run .ci/lint --fix")
  else
    assert(file:write(text))
  end
end
