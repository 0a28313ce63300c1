-- What an agent's settings say about how far it is confined.
local disk = require "luaexec.base.disk"
local entries = require "luaexec.frontends.setup.entries"
local paths = require "luaexec.base.paths"
local tables = require "luaexec.base.tables"

---@class AgentSurvey
---@field obstacles string[] each keeps the hook or its commands from working
---@field server_names table<string, true> the MCP servers, which no hook confines
local Survey = {}
Survey.__index = Survey

local survey = {}

---@param path string
---@return string?
function survey.contents(path)
  return (disk.read((paths.resolve(paths.absolute(path)))))
end

---@param path string
---@return JsonDocument an empty one for a file that the agent cannot read either
local function read(path)
  local is_read, document = pcall(entries.read, survey.contents(path))
  return is_read and document or entries.read(nil)
end

---@param path string
---@param what string
function Survey:obstacle(path, what)
  table.insert(self.obstacles, ("%s: %s"):format(path, what))
end

---@param path string
---@param ... string what the agent does not accept in that file
function Survey:needs_plain_json(path, ...)
  local extensions = read(path).extensions
  for _, name in ipairs({ ... }) do
    if extensions[name] then
      self:obstacle(path, ("it has %s, and the agent does not read such a file"):format(name))
    end
  end
end

---@param path string
---@param value boolean that is an obstacle
---@param ... string where it would be
function Survey:switch(path, value, ...)
  local node = read(path):find(...)
  if node and node.value == value then
    self:obstacle(path, ("%s is %s"):format(table.concat({ ... }, "."), value))
  end
end

---@param name string?
function Survey:server(name)
  if name and name ~= "luaexec" then
    self.server_names[name] = true
  end
end

---@param path string
---@param ... string where it lists them
function Survey:servers(path, ...)
  for _, member in ipairs(read(path):find(...) or {}) do
    self:server(member.key)
  end
end

---@return string
function Survey:outside()
  local names = table.concat(tables.sorted_keys(self.server_names), ", ")
  return "its web tools, its other hooks, plugins, formatters and language servers, "
    .. (names ~= "" and "and its MCP servers: " .. names or "and any MCP server")
end

---@return AgentSurvey
function survey.new()
  return setmetatable({ obstacles = {}, server_names = {} }, Survey)
end

return survey
