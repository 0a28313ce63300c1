-- Where the paths in the table of tools lie, by the caller's variables and the policy's.
local core = require "luaexec.core"
local glob = require "luaexec.base.glob"
local known = require "luaexec.home.tools"
local memo = require "luaexec.base.memo"
local paths = require "luaexec.base.paths"
local tables = require "luaexec.base.tables"

---@class Places
---@field tools table<string, KnownTool>
---@field home string real
---@field workspace? string what a variable moves into this is the project's own, and left alone
---@field chosen table<string, string> the policy's variables
---@field callers table<string, string>
---@field usual table<string, string>
---@field values table<string, string[]> as they are worked out
local Places = {}
Places.__index = Places

---The value that a command has, unless its request says otherwise.
---@param name string
---@return string?
function Places:variable(name)
  return self.chosen[name] or self.callers[name]
end

---@param found string[]
---@param list string absolute paths between colons; any other item means nothing here
function Places:add_items(found, list)
  for item in list:gmatch("[^:]+") do
    local path = item:find("^/") and item:match("^.*[^/]")
    local is_projects = path and self.workspace and paths.within(path, self.workspace)
    found[#found + 1] = not is_projects and path or nil
  end
end

---Every place that a variable names or has named: a login may lie where it was before it moved.
---@param name string or a glob for names
---@return string[] the one in use first
function Places:of_variable(name)
  local found = self.values[name]
  if found then
    return found
  end
  found = {}
  self.values[name] = found
  if name:find("*", 1, true) then
    for other in pairs(tables.overlay(self.callers, self.chosen)) do
      self:add_items(found, glob.matches(name, other) and self:variable(other) or "")
    end
  elseif self:variable(name) then
    self:add_items(found, self.chosen[name] or "")
    self:add_items(found, self.callers[name] or "")
  end
  if self.usual[name] then
    for written in self.usual[name]:gmatch("[^:]+") do
      self:add(found, written)
    end
  end
  return found
end

---@param found string[]
---@param written string
---@return string[] found
function Places:add(found, written)
  local name, rest = written:match("^%$([^/]+)(.*)")
  if not name then
    found[#found + 1] = written:find("^~") and paths.join(self.home, written:sub(3)) or written
    return found
  end
  for _, place in ipairs(self:of_variable(name)) do
    found[#found + 1] = place .. rest
  end
  return found
end

---@param list string[]?
---@return string[] absolute
function Places:expand(list)
  local found = {}
  for _, written in ipairs(list or {}) do
    self:add(found, written)
  end
  return found
end

---The one place that a tool will use: of several usual ones, the first that exists.
---@param written string
---@return string? absolute
function Places:in_use(written)
  local name, rest = written:match("^%$([^/]+)(.*)")
  if not name then
    return self:add({}, written)[1]
  end
  local value = self:variable(name) or ""
  local place = value:match("^/[^:]*")
  for usual in (value == "" and self.usual[name] or ""):gmatch("[^:]+") do
    local other = self:in_use(usual)
    place = (not place or other and not core.files.type(place) and core.files.type(other)) and other
      or place
  end
  return place and place .. rest
end

---One field of every tool.
---@param field "programs"|"read"|"secrets"
---@return string[] absolute
function Places:all(field)
  local found = {}
  for _, tool in pairs(self.tools) do
    for _, written in ipairs(tool[field] or {}) do
      self:add(found, written)
    end
  end
  return found
end

---A policy's lists add to those of a tool that is known, and its other fields replace.
---@param added table<string, KnownTool>
---@return table<string, KnownTool>
local function extended(added)
  local tools = tables.copy(known)
  for name, tool in pairs(added) do
    local base = known[name] or {}
    tools[name] = tables.overlay(base, tool)
    for field, more in pairs(tool) do
      if type(more) == "table" and base[field] then
        tools[name][field] = not more[1]
            and not base[field][1]
            and tables.overlay(base[field], more)
          or tables.append(tables.copy(base[field]), more)
      end
    end
  end
  return tools
end

---@type fun(added: table, chosen: table?, home: string, workspace: string, environment: string): Places
local make = memo(function(added, chosen, home, workspace, _)
  local self = { tools = extended(added), home = home, usual = {}, values = {} }
  self.chosen, self.callers = chosen or {}, core.environment()
  self.workspace = not paths.within(home, workspace) and workspace or nil
  for _, tool in pairs(self.tools) do
    for name, usual in pairs(tool.variables or {}) do
      self.usual[name] = usual
    end
  end
  return setmetatable(self, Places)
end)

---@param settings { tools: table, variables: table?, workspace: string }|SandboxSettings
---@return Places
return function(settings)
  local home = paths.resolve(paths.home())
  return make(settings.tools, settings.variables, home, settings.workspace, core.environment_text())
end
