-- Finds the world that a workspace's commands share under one policy, or founds it.
-- src/keeper/world.h says what that is.
local core = require "luaexec.core"
local disk = require "luaexec.base.disk"
local fail = require "luaexec.base.fail"
local loop = require "luaexec.base.loop"
local must = require "luaexec.base.must"
local socket = require "luaexec.socket"
local state = require "luaexec.workspace.state"

local files = core.files

local world = {}

-- In seconds, for another luaexec that is founding one.
local PATIENCE, PAUSE = 10, 0.002

---A luaexec of another version, or in other namespaces, could not join. The workspace is in the
---name, since two may have one key.
---@param isolation core.Isolation
---@return string
function world.name(isolation)
  local _, _, pid = core.identity()
  local wanted, own = assert(isolation.world), "/proc/" .. pid .. "/ns/"
  return state.key(table.concat({
    core.version,
    files.read_link(own .. "user") or "",
    files.read_link(own .. "pid") or "",
    isolation.namespaces and isolation.uid .. ":" .. isolation.gid or "",
    wanted.policy,
    wanted.workspace,
  }, "\0"))
end

---@param folder core.Descriptor
local function lock(folder)
  local deadline = core.now() + PATIENCE
  while not folder:lock("exclusive") do
    if core.now() > deadline then
      fail("another luaexec began to set up this workspace's world, and seems to be stopped")
    end
    loop.sleep(PAUSE)
  end
end

---The founder is in the queue before the holder starts, and so hears why that has failed.
---@param isolation core.Isolation
---@param home string the workspace's state
---@param name string
---@return core.Descriptor?
---@return core.Failure?
local function found(isolation, home, name)
  local _ <close> = state.hold(home)
  local path = disk.make_folders(home .. "/worlds")
  local turn <close> = must(files.open(path, "folder"))
  local folder <close> = must(files.open(path, "folder")) -- the holder must not keep the lock
  lock(turn)
  local line = socket.connect_to(folder, name)
  if line then
    return line
  end
  files.remove(path .. "/" .. name)
  local listener <close> = must(socket.listen_at(folder, name))
  line = must(socket.connect_to(folder, name))
  local is_founded, failure = core.found_world(isolation, listener, folder, name)
  if not is_founded then
    line:close()
    files.remove(path .. "/" .. name)
  end
  return is_founded and line, failure
end

---@param isolation core.Isolation
---@param name string
---@return core.Descriptor? line to its holder, for a keeper
---@return core.Failure?
function world.reach(isolation, name)
  local home = state.folder(state.roots()[1], assert(isolation.world).workspace)
  local folder <close> = files.open(home .. "/worlds", "folder")
  local line = folder and socket.connect_to(folder, name)
  if line then
    return line
  end
  return found(isolation, home, name)
end

return world
