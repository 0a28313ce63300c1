-- Builds a server's next sandbox ahead, on the guess that the next request will be like the last.
-- The last one's layout is the model. Either is used only if the settings are equal, and all that
-- the layout was worked out from is still the same.
local loop = require "luaexec.base.loop"
local path_cache = require "luaexec.path_cache"
local tables = require "luaexec.base.tables"

-- A sandbox keeps the host's file systems busy, so an unused one does not stay for long.
local SHELF_LIFE = 60

---@class Model
---@field needs SandboxSpec
---@field box Sandbox
---@field snapshot PathSnapshot

---@class Prewarm
---@field build fun(needs: SandboxSpec, model: Sandbox?): Prepared
---@field mount_table core.Descriptor
---@field model? Model
---@field in_demand? boolean a request has come since the last refill
---@field ready? { prepared: Prepared, model: Model, expiry: Task }
local Prewarm = {}
Prewarm.__index = Prewarm

---@param prepared Prepared
---@return boolean?
local function is_repeatable(prepared)
  return prepared.waits_inside and not prepared.failure and assert(prepared.box):is_repeatable()
end

---@param needs SandboxSpec
---@return Model?
function Prewarm:model_for(needs)
  local model = self.model
  local fits = model
    and tables.equal(model.needs, needs)
    and model.snapshot:is_current()
    and model.box:is_current()
  return fits and model or nil
end

---@param needs SandboxSpec
---@param model Model?
---@return Prepared
function Prewarm:prepare(needs, model)
  local snapshot <close> = not model and path_cache.record()
  local prepared = self.build(needs, model and model.box)
  if snapshot and snapshot:is_sound() and prepared.box then
    -- A copy, since the box will lead to its command, and to all of that one's input and output.
    local box = setmetatable(tables.copy(prepared.box), getmetatable(prepared.box))
    model = { needs = needs, box = box, snapshot = snapshot }
  end
  self.model = is_repeatable(prepared) and model or nil
  return prepared
end

---@param model Model?
---@return Prepared? ready if there was one, and it is still as that model has it
function Prewarm:take_ready(model)
  local ready = self.ready
  if not ready then
    return nil
  end
  self.ready = nil
  local sound = ready.model == model
    and assert(ready.prepared.keeper):is_quiet()
    and not path_cache.mounts_changed(self.mount_table)
  ready.expiry:stop()
  return sound and ready.prepared or ready.prepared:__close()
end

function Prewarm:build_ahead()
  local needs = not self.ready and self.model and self.model.needs
  if not needs then
    return
  end
  path_cache.mounts_changed(self.mount_table)
  local prepared = self:prepare(needs, self:model_for(needs))
  if self.ready or not self.model then
    return prepared:__close()
  end
  local expiry = loop.spawn(function()
    loop.sleep(SHELF_LIFE)
    self:take_ready(nil)
  end)
  self.ready = { prepared = prepared, model = self.model, expiry = expiry }
end

---Requests that leave the server no idle time get their sandboxes built while the last one runs.
---@param needs SandboxSpec
---@return Prepared
function Prewarm:take(needs)
  local model = self:model_for(needs)
  local prepared = self:take_ready(model) or self:prepare(needs, model)
  if self.in_demand then
    loop.spawn(function()
      loop.sleep(0) -- until this command has been launched
      self:build_ahead()
    end)
  end
  self.in_demand = true
  return prepared
end

---For the server's idle time.
function Prewarm:refill()
  if self.in_demand then
    self.in_demand = false
    self:build_ahead()
  end
end

---@param build fun(needs: SandboxSpec, model: Sandbox?): Prepared
---@return Prewarm
return function(build)
  local mount_table = assert(path_cache.open_mount_table())
  return setmetatable({ build = build, mount_table = mount_table }, Prewarm)
end
