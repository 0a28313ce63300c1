-- Hands out keepers. One can be started ahead, so that the kernel works while Lua does.
local core = require "luaexec.core"
local loop = require "luaexec.base.loop"

local keepers = {}

---@type core.Keeper?
local spare

---@param keeper core.Keeper
local function reap(keeper)
  while not keeper:release() do
    loop.wait({ fd = keeper:descriptor() })
  end
end

---Lets a keeper go. Nobody waits for the kernel to take its namespaces down.
---@param keeper core.Keeper
function keepers.dismiss(keeper)
  loop.spawn(reap, keeper)
end

---@return core.Isolation
local function usual()
  local uid, gid = core.identity()
  return { namespaces = true, host_network = false, uid = uid, gid = gid }
end

---Starts the kind of keeper that most policies ask for.
function keepers.prepare()
  spare = spare or core.start_keeper(usual())
  if spare then
    spare:send_aside()
  end
end

---@param isolation core.Isolation
---@return boolean
local function is_usual(isolation)
  for field, value in pairs(usual()) do
    if isolation[field] ~= value then
      return false
    end
  end
  return true
end

---@param isolation core.Isolation
---@return core.Keeper?
---@return core.Failure?
function keepers.take(isolation)
  local keeper = spare
  if keeper and is_usual(isolation) then
    spare = nil
    return keeper
  end
  return core.start_keeper(isolation)
end

return keepers
