-- A sandbox that an idle server builds for its next request, on the guess that it will be like the
-- last. It is used only if the settings are equal and every path in it is still the same file.
local core = require "luaexec.core"
local loop = require "luaexec.base.loop"
local tables = require "luaexec.base.tables"
local witness = require "luaexec.witness"

-- A sandbox keeps the host's file systems busy, so an unused one does not stay for long.
local SHELF_LIFE = 60

---@class Ready
---@field prepared Prepared
---@field needs Needs
---@field identities string of the paths that it was built from
---@field expiry Task

---@class Standby
---@field build fun(needs: Needs): Prepared
---@field mount_table core.Descriptor
---@field guess? { needs: Needs, consulted: string[] }
---@field ready? Ready
local Standby = {}
Standby.__index = Standby

---The paths that a sandbox rests on, unless it rests on more than paths.
---@param prepared Prepared
---@return string[]?
local function foundation(prepared)
  local box = prepared.waits_inside and not prepared.failure and prepared.box
  if not box or box.degraded.sockets then -- masks follow the host's sockets
    return nil
  end
  local settings = box.view.settings
  local varies = settings.transaction or type(settings.network) == "table" or box.view.searched
  return not varies and box.view.consulted or nil
end

function Standby:discard()
  local ready = self.ready
  self.ready = nil
  if ready then
    ready.expiry:stop()
    ready.prepared:__close()
  end
end

---@param needs Needs
---@return Prepared?
function Standby:take_ready(needs)
  local ready = self.ready
  if not ready or not tables.equal(ready.needs, needs) then
    return nil
  end
  local sound = assert(ready.prepared.keeper):is_quiet()
    and not witness.mounts_changed(self.mount_table)
    and witness.identify(assert(ready.prepared.box).view.consulted) == ready.identities
  if not sound then
    return nil
  end
  self.ready = nil
  ready.expiry:stop()
  return ready.prepared
end

---@param needs Needs
---@return Prepared
function Standby:take(needs)
  local prepared = self:take_ready(needs) or self.build(needs)
  local consulted = foundation(prepared)
  self.guess = consulted and { needs = needs, consulted = consulted }
  self:discard()
  return prepared
end

---The paths are identified before they are resolved, so that no change can fall between the two.
function Standby:refill()
  local guess = self.guess
  self.guess = nil
  if not guess or self.ready then
    return
  end
  witness.mounts_changed(self.mount_table)
  local identities = witness.identify(guess.consulted)
  local prepared = self.build(guess.needs)
  if not tables.equal(foundation(prepared), guess.consulted) then
    return prepared:__close()
  end
  local expiry = loop.spawn(function()
    loop.wait({ deadline = core.now() + SHELF_LIFE })
    self:discard()
  end)
  self.ready =
    { prepared = prepared, needs = guess.needs, identities = identities, expiry = expiry }
end

---@param build fun(needs: Needs): Prepared
---@return Standby
return function(build)
  return setmetatable({ build = build, mount_table = assert(witness.open_mount_table()) }, Standby)
end
