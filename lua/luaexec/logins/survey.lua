-- What the user and the project have configured, as one request finds it.
local disk = require "luaexec.base.disk"
local git_settings = require "luaexec.logins.git_settings"
local glob = require "luaexec.base.glob"
local new_outside = require "luaexec.logins.outside"
local paths = require "luaexec.base.paths"
local places_of = require "luaexec.home.places"
local registries = require "luaexec.logins.registries"
local repository = require "luaexec.workspace.repository"
local tables = require "luaexec.base.tables"
local text = require "luaexec.base.text"

local LARGEST = 8 << 20

local SYSTEM_SETTINGS = {
  npm = { "/etc/npmrc", "/usr/etc/npmrc", "/usr/local/etc/npmrc" },
  pip = { "/etc/pip.conf", "/etc/xdg/pip/pip.conf" },
  uv = { "/etc/uv/uv.toml" },
  gem = { "/etc/gemrc" },
}

---@class Survey
---@field view View
---@field env table<string, string> the caller's variables and the policy's
---@field outside Outside
---@field places Places
---@field top string the repository's top, or the workspace
---@field needs Needs what has been found
---@field line string the request's text, with its variables
---@field folder string where the command at hand starts
---@field added_remotes table<string, string> by the line's earlier commands
---@field clones table<string, string> the origins of what those clone, by folder
---@field known table<string, GitSettings> by folder
local Survey = {}
Survey.__index = Survey

---@param folder string
---@return GitSettings
function Survey:git_settings(folder)
  self.known[folder] = self.known[folder] or git_settings(self.outside, folder)
  return self.known[folder]
end

---@param path string absolute
---@return string empty unless a command could read it
function Survey:project_file(path)
  local real = paths.resolve(path)
  return self.view:granted(real) and disk.read(real, LARGEST) or ""
end

---@param path string? absolute
---@return string empty if a command could have written it
function Survey:users_file(path)
  local contents = path and self.outside:trusts(path) and disk.read(paths.resolve(path), LARGEST)
  return text.without_bom(contents or "")
end

---With the variables filled in that a setting names as ${NAME}.
---@param name string a tool's
---@return { name: string, text: string }[] the one that counts most first
function Survey:users_settings(name)
  local tool, files = self.places.tools[name], {}
  local written = tables.append(tables.copy(tool.settings or {}), SYSTEM_SETTINGS[name])
  for index, path in ipairs(self.places:expand(written)) do
    local contents = self:users_file(path):gsub("%${([%w_]+)%??}", self.env)
    files[index] = { name = path:match("[^/]*$"), text = contents }
  end
  return files
end

---@param name string a tool's
---@return Registry[] the one that counts most last
function Survey:users_registries(name)
  local found, files = {}, self:users_settings(name)
  for index = #files, 1, -1 do
    tables.append(found, registries.in_file(files[index].text, files[index].name))
  end
  for _, pattern in ipairs(self.places.tools[name].registries.variables or {}) do
    for _, variable in ipairs(tables.sorted_keys(self.env)) do
      local value = glob.matches(pattern, variable) and self.env[variable] or nil
      tables.append(found, registries.in_variable(variable, value))
    end
  end
  return found
end

---@param name string a tool's
function Survey:open_usual_hosts(name)
  for _, host in ipairs(self.places.tools[name].hosts or {}) do
    self.needs:open(host:find(":") and host or host .. ":443")
  end
end

---@param view View
---@param env table<string, string>
---@param needs Needs
---@return Survey
return function(view, env, needs)
  local workspace = view.settings.workspace
  local self = { view = view, env = env, needs = needs }
  self.added_remotes, self.clones, self.known = {}, {}, {}
  self.outside, self.places = new_outside(workspace, view.write), places_of(view.settings)
  self.top, self.folder, self.line = repository.top(workspace) or workspace, workspace, ""
  return setmetatable(self, Survey)
end
