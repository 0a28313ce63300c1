-- Limits on a whole tree: by cgroups where they can be had, and otherwise by the keeper's watch.
local cgroupfs = require "luaexec.run.limits.cgroupfs"
local group = require "luaexec.run.limits.group"
local lazy = require "luaexec.base.lazy"

local unified = lazy "luaexec.run.limits.unified"

local NAMES = { "memory", "cpus", "pids" }
local CONTROLLERS = { memory = "memory", cpus = "cpu", pids = "pids" }

---@class LimitsExtension: Extension
---@field name string of its cgroups
---@field groups table<string, Cgroup> by the path of the parent
---@field enforcers table<string, Cgroup> by limit
---@field watched TreeLimits
---@field room CgroupRoom|false|nil in cgroup v2, once it has been looked for
---@field hit string?
local Extension = {}
Extension.__index = Extension

---@param own CgroupPlace? luaexec's cgroup for some controller
---@param keeper Keeper
---@return Cgroup?
function Extension:group_near(own, keeper)
  if own and own.version == 2 and self.room == nil then
    self.room = unified.room(own, keeper) or false
  end
  local place = own and (own.version == 1 and own or self.room)
  if place then
    self.groups[place.path] = self.groups[place.path] or group.make(place, self.name)
    return self.groups[place.path]
  end
end

---@param launch core.Launch
function Extension:amend(launch)
  local cgroups = { name = self.name }
  for _, made in pairs(self.groups) do
    cgroups[#cgroups + 1] = made.parent
  end
  launch.cgroups, launch.watched = cgroups[1] and cgroups or nil, self.watched
end

function Extension:abandon()
  for _, made in pairs(self.groups) do
    made:remove()
  end
  if self.room then
    self.room.release()
  end
end

function Extension:conclude()
  for _, limit in ipairs({ "memory", "pids" }) do
    local enforcer = self.enforcers[limit]
    self.hit = self.hit or enforcer and enforcer:was_hit(limit) and limit or nil
  end
  self:abandon()
end

---@param outcome Outcome
function Extension:annotate(outcome)
  outcome.limit = outcome.limit or self.hit
  if next(self.watched) then
    table.insert(outcome.sandbox.degraded, "limits")
    table.sort(outcome.sandbox.degraded)
  end
end

---How each limit is enforced.
---@return table<string, "cgroup v1"|"cgroup v2"|"watch">
function Extension:methods()
  local methods = {}
  for _, limit in ipairs(NAMES) do
    local enforcer = self.enforcers[limit]
    methods[limit] = enforcer and "cgroup v" .. enforcer.version or self.watched[limit] and "watch"
  end
  return methods
end

local limits = {}

---Makes the cgroups for the command that `keeper` is about to start.
---@param wanted Limits
---@param keeper Keeper
---@param is_supervised boolean? the supervisor is in them too, since it works for the command
---@return LimitsExtension
function limits.extension(wanted, keeper, is_supervised)
  local self =
    setmetatable({ name = group.name(), groups = {}, enforcers = {}, watched = {} }, Extension)
  local own = cgroupfs.places_of("self")
  for _, limit in ipairs(NAMES) do
    local amount = wanted[limit]
    local made = amount and self:group_near(own[CONTROLLERS[limit]], keeper)
    if made and made:impose(limit, limit == "pids" and is_supervised and amount + 1 or amount) then
      self.enforcers[limit] = made
    else
      self.watched[limit] = amount or nil
    end
  end
  return self
end

return limits
