-- Reads an agent's settings: JSON with or without comments, TOML, or a .env file.
local core = require "luaexec.core"
local disk = require "luaexec.base.disk"
local fail = require "luaexec.base.fail"
local parse_json = require "luaexec.base.json_document"
local paths = require "luaexec.base.paths"
local text = require "luaexec.base.text"
local toml = require "luaexec.base.toml"

local settings_file = {}

---@param contents string
---@return table<string, string>
local function decode_dotenv(contents)
  local variables = {}
  for line in contents:gmatch("[^\r\n]+") do
    local name, value = line:gsub("^%s*export%s", ""):match("^%s*([%w_]+)%s*=%s*(.*)")
    if name then
      variables[name] = select(2, value:match("^([\"'])(.-)%1")) or value:match("^%S*")
    end
  end
  return variables
end

---Raises if the text cannot be understood.
---@param contents string
---@param name string? of its file; without one it is JSON or TOML
---@return table
function settings_file.decode(contents, name)
  contents = text.without_bom(contents)
  if (name or ""):find("%.env$") then
    return decode_dotenv(contents)
  elseif not contents:find("^%s*[{/]") then
    return toml.decode(contents)
  end
  local is_plain, value = pcall(core.json.decode, contents)
  return is_plain and value or parse_json(contents).root.value
end

---@param path string absolute
---@return string? nil if there is no such file
function settings_file.contents(path)
  local real, type = paths.resolve(path)
  return type and assert(disk.read(real)) or nil
end

---@param path string absolute
---@return table empty if there is no such file
function settings_file.read(path)
  local is_read, value = pcall(settings_file.decode, settings_file.contents(path) or "", path)
  return is_read and value or fail("%s: %s", path, value)
end

---@alias SettingVisitor fun(value: string, path: any[], holders: table[])

---Calls `visit` for each text, with the keys that lead to it and the tables on the way.
---@param tree table
---@param visit SettingVisitor
function settings_file.walk(tree, visit)
  local path, holders = {}, {}
  local function enter(holder)
    local depth = #path + 1
    for key, value in pairs(holder) do
      path[depth], holders[depth] = key, holder
      if type(value) == "string" then
        visit(value, path, holders)
      elseif type(value) == "table" then
        enter(value)
      end
    end
    path[depth], holders[depth] = nil, nil
  end
  enter(tree)
end

---@param tree any
---@param field string keys with dots between them; a key may have dots too
---@return string? value
---@return string[]? keys
function settings_file.find(tree, field)
  if type(tree) ~= "table" then
    return nil
  elseif type(tree[field]) == "string" then
    return tree[field], { field }
  end
  for dot in field:gmatch("()%.") do
    local key = field:sub(1, dot - 1)
    local value, keys = settings_file.find(tree[key], field:sub(dot + 1))
    if keys then
      return value, { key, table.unpack(keys) }
    end
  end
end

return settings_file
