-- Finds the world that a workspace's commands share under one policy, or founds it.
-- src/keeper/world.h says what that is.
local core = require "luaexec.core"
local disk = require "luaexec.base.disk"
local fail = require "luaexec.base.fail"
local loop = require "luaexec.base.loop"
local must = require "luaexec.base.must"
local on_close = require "luaexec.base.on_close"
local socket = require "luaexec.socket"
local state = require "luaexec.workspace.state"

local files = core.files

local world = {}

-- In seconds, for another luaexec that is founding one.
local PATIENCE, PAUSE = 10, 0.002

local OWN_LINKS = ("/proc/%d/ns/"):format(select(3, core.identity()))
local OWN_NAMESPACES = (files.read_link(OWN_LINKS .. "user") or "")
  .. (files.read_link(OWN_LINKS .. "pid") or "")

---A luaexec of another version, or in other namespaces, could not join. The workspace is in the
---name, since two may have one key.
---@param isolation core.Isolation
---@return string
local function name_of(isolation)
  local wanted = assert(isolation.world)
  return state.key(table.concat({
    core.version,
    OWN_NAMESPACES,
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
local function begin(isolation, home, name)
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
  local first = must(socket.connect_to(folder, name)) --[[@as core.Descriptor]]
  local is_founded, failure = core.found_world(isolation, listener, folder, name)
  if not is_founded then
    first:close()
    files.remove(path .. "/" .. name)
  end
  return is_founded and first, failure
end

---@param isolation core.Isolation
---@return string path of its socket
function world.locate(isolation)
  local home = state.folder(state.roots()[1], assert(isolation.world).workspace)
  return ("%s/worlds/%s"):format(home, name_of(isolation))
end

---@param isolation core.Isolation
---@param path string from locate()
---@return core.Descriptor? line to its holder, for a keeper
---@return core.Failure?
function world.reach(isolation, path)
  local home, name = path:match("^(.*)/worlds/(%x+)$")
  local folder <close> = files.open(home .. "/worlds", "folder")
  local line = folder and socket.connect_to(folder, name)
  if line then
    return line
  end
  return begin(isolation, home, name)
end

---Tells the world's other luaexecs that the host's port leads into it, until the result is closed.
---@param path string from locate()
---@param port integer
---@return table?
function world.claim_port(path, port)
  local claim = files.open(path .. "." .. port, "append")
  return claim
      and claim:lock("shared")
      and on_close(function()
        files.remove(path .. "." .. port)
        claim:close()
      end)
    or nil
end

---@param path string from locate()
---@param port integer
---@return boolean
function world.has_port(path, port)
  local claim <close> = files.open(path .. "." .. port, "read")
  return claim ~= nil and not claim:lock("exclusive")
end

return world
