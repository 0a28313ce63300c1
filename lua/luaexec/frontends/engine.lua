-- What a server keeps between requests: the policy, the host's defaults and the shell sessions.
local new_sessions = require "luaexec.tools.sessions"
local paths = require "luaexec.base.paths"
local policies = require "luaexec.api.policies"
local tables = require "luaexec.base.tables"

---@class Engine
---@field policy Policy
---@field defaults table fields of every request
---@field no_seeds? boolean
---@field sessions Sessions
local Engine = {}
Engine.__index = Engine

---Raises if the policy is not sound, and then the old one stays. Running requests keep theirs.
function Engine:reload()
  local name = self.policy.name
  self.policy = policies.load(self.policy.files[1] or name) -- the current folder may have moved
  self.policy.name = name
end

---A request: these fields over the defaults, with `env` and `meta` merged by key. A relative
---workspace starts at the default one.
---@param fields table
---@return table
function Engine:request(fields)
  local request = tables.overlay(tables.deep_copy(self.defaults), fields)
  for _, map in ipairs({ "env", "meta" }) do
    if self.defaults[map] and type(fields[map]) == "table" then
      request[map] = tables.overlay(self.defaults[map], fields[map])
    end
  end
  if type(fields.workspace) == "string" and fields.workspace:find("^[^/~]") then
    request.workspace = self.defaults.workspace .. "/" .. fields.workspace
  end
  return request
end

---@param scope Scope
---@param approved boolean? the host's word on this call, if it has one
---@param meta table?
---@return ToolHost
function Engine:tool_host(scope, approved, meta)
  local all = self:request({ approved = approved, meta = meta })
  local request = { workspace = all.workspace, cwd = all.cwd, approved = all.approved }
  request.env, request.meta = all.env, all.meta
  request.grants = all.grants
  local host = { policy = self.policy, request = request, scope = scope, sessions = self.sessions }
  host.is_approved = approved
  return host
end

---@param name string the policy's
---@param defaults table
---@param no_seeds boolean?
---@return Engine
return function(name, defaults, no_seeds)
  defaults.workspace = paths.folder(defaults.workspace or ".", nil, "the workspace")
  local self = { policy = policies.load(name), defaults = defaults, no_seeds = no_seeds }
  self.sessions = new_sessions()
  return setmetatable(self, Engine)
end
