-- What a sandbox needs for credentials: a relay, and files that make the command trust it.
local disk = require "luaexec.base.disk"
local fail = require "luaexec.base.fail"
local new_relay = require "luaexec.net.relay"
local paths = require "luaexec.base.paths"
local state = require "luaexec.workspace.state"
local tables = require "luaexec.base.tables"
local trust = require "luaexec.net.trust"

---@class Lending
---@field view View
---@field folder string in the state, where only this sandbox sees it
---@field lock core.Descriptor
---@field bundle string in that folder
---@field for_proxy? { relay: Relay, credentials: Credential[] } once it has begun
local Lending = {}
Lending.__index = Lending

local NAMES_ROOTS = tables.set("cafile cainfo cert sslcainfo") -- npm, cargo, pip and git

---The bundle also stands in for the system's, for programs that no variable reaches.
---@param view View
---@return MountStep[]
function Lending:steps(view)
  local steps =
    { { kind = "read", path = self.folder, source = self.folder, own = true, forced = true } }
  local system = trust.system_bundle()
  if system and view:granted(system) and not view:writable(system) then
    steps[2] = { kind = "read", path = system, source = self.bundle, own = true }
  end
  return steps
end

---A private registry often has an authority of its own, which only its tool's settings name.
---@param view View
---@return string[] files that no command can have named
local function roots_in_settings(view)
  local roots, untrusted = {}, view:untrusted()
  for _, file in ipairs(view.home and view.home.settings or {}) do
    local text = not paths.holder(file.path, untrusted) and file.text or ""
    for key, written in text:gmatch("%f[%w](%w+)[ \t]*=[ \t]*[\"']?([~/][^\r\n\"']*)") do
      roots[#roots + 1] = NAMES_ROOTS[key:lower()] and paths.absolute(written:match(".*%S")) or nil
    end
  end
  return roots
end

---A policy may keep a credential's roots in the workspace, if it protects them.
---@param view View
---@param file string
---@return string file
local function vouch_for(view, file)
  local real, _, links = paths.resolve(file)
  for _, step in ipairs(tables.append({ { path = real } }, links)) do
    if view:writable(step.path) then
      fail(
        "the roots in %s are not trusted, since commands can change them; see sandbox.protect",
        file
      )
    end
  end
  return file
end

---@param credentials Credential[]? nil if none of them has a value
function Lending:begin(credentials)
  if not credentials then
    return trust.fill_plainly(self.folder)
  end
  local untrusted = self.view:untrusted()
  local roots = trust.places(untrusted, roots_in_settings(self.view))
  for _, credential in ipairs(credentials) do
    roots.trusted[#roots.trusted + 1] = credential.roots and vouch_for(self.view, credential.roots)
  end
  self.for_proxy = { relay = new_relay(os.getenv, untrusted, roots), credentials = credentials }
  trust.fill(self.folder, self.for_proxy.relay)
end

---@param env table<string, string> the command's
---@param changes table<string, string> to be made to them
function Lending:add_variables(env, changes)
  for name, value in pairs(self.for_proxy and trust.variables(self.folder, env) or {}) do
    changes[name] = value
  end
end

function Lending:close()
  if self.for_proxy then
    self.for_proxy.relay:close()
  end
  self.lock:close()
  disk.remove_tree(self.folder)
end

---@param box Sandbox
---@return Lending
return function(box)
  local folder = ("%s/once-%08x"):format(paths.parent(box.view.state), math.random(0) >> 32)
  local self =
    setmetatable({ view = box.view, folder = folder, lock = state.hold(folder) }, Lending)
  box:defer(function()
    self:close()
  end)
  self.bundle, box.view.state_mask.type = trust.prepare(folder), "directory"
  return self
end
