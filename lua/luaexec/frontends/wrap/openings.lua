-- What a wrapped agent's sandbox can reach: its own hosts, and for as long as an approved command
-- runs, the hosts, keys and logins that the command would have had in a sandbox of its own. They are
-- that command's alone wherever a connection's owner is known, which is not so for git over ssh.
local address = require "luaexec.net.address"
local credentials = require "luaexec.request.credentials"
local network = require "luaexec.sandbox.network"
local on_close = require "luaexec.base.on_close"
local pattern = require "luaexec.net.pattern"
local servers = require "luaexec.frontends.wrap.servers"
local tables = require "luaexec.base.tables"

---@class Opening
---@field owner? Author
---@field allow Allow
---@field network NetworkSettings
---@field keys table
---@field credentials Credential[]

---@class Openings
---@field open Opening[]
---@field standing table[] the entries of `credentials` that the whole run has
---@field network NetworkSettings the sandbox's, which is changed while it runs, as are the next two
---@field keys table
---@field credentials Credential[]
local Openings = {}
Openings.__index = Openings

local LISTS = { network = { "internal" }, keys = { "fetch", "push" } }

---@param sandbox SandboxSettings
---@return Opening
local function opening_of(sandbox)
  local given = network.table(sandbox)
  local allow = given.allow or {}
  allow = type(allow) == "table" and pattern.any(allow) or allow
  local function anywhere()
    return true
  end
  return {
    allow = sandbox.network == true and anywhere or allow,
    network = given,
    keys = sandbox.keys or {},
    credentials = {},
  }
end

function Openings:gather()
  for part, names in pairs(LISTS) do
    for _, name in ipairs(names) do
      self[part][name] = {}
      for _, opening in ipairs(self.open) do
        tables.append(self[part][name], opening[part][name])
      end
    end
  end
end

---@param opening Opening
---@param host string
---@param port integer
---@return boolean
local function reaches(opening, host, port)
  return address.is_loopback(host) and tables.contains(opening.network.host_ports or {}, port)
    or opening.allow(host, port) == true
end

---@param list any[]
---@param unwanted any
local function remove(list, unwanted)
  for index = #list, 1, -1 do
    local _ = list[index] == unwanted and table.remove(list, index)
  end
end

---A running sandbox gets no new variable, so a token can only take the place of one that it has.
---@param owner Author an approved command
---@param context Context its request
---@param variables table<string, string> the agent's
---@return table which closes them again
function Openings:add(owner, context, variables)
  local plan = assert(context.plan)
  local opening = opening_of(plan.sandbox --[[@as SandboxSettings]])
  opening.owner = owner
  local entries = context.eval.settings.credentials
  if entries[1] and not tables.equal(entries, self.standing) then
    opening.credentials = credentials.lend(context, plan) or {}
  end
  for _, each in ipairs(opening.credentials) do
    each.stand_in = each.env and not each.in_body and variables[each.env] or each.stand_in
    each.owner = owner
  end
  tables.append(self.credentials, opening.credentials)
  table.insert(self.open, opening)
  self:gather()
  return on_close(function()
    for _, each in ipairs(opening.credentials) do
      remove(self.credentials, each)
    end
    remove(self.open, opening)
    self:gather()
  end)
end

---@param sandbox SandboxSettings as the policy has it
---@param keys AgentsKeys
---@return Openings
return function(sandbox, keys)
  local hosts = servers.patterns(keys.hosts)
  local agents = { allow = pattern.any(hosts), network = { internal = hosts }, keys = {} }
  local self = setmetatable({ open = { opening_of(sandbox), agents } }, Openings)
  self.credentials, self.network = keys.credentials, tables.copy(network.table(sandbox))
  self.keys = tables.overlay(sandbox.keys or {}, { may_grow = true })
  self.network.publish = self.network.publish or sandbox.network == true
  function self.network.allow(host, port, owner)
    for index = #self.open, 2, -1 do
      local opening = self.open[index]
      local is_own = not opening.owner or not owner or opening.owner == owner
      if is_own and reaches(opening, host, port) then
        return true
      end
    end
    return self.open[1].allow(host, port)
  end
  self.standing = keys.context.eval.settings.credentials
  self:gather()
  return self
end
