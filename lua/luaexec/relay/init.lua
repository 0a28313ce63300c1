-- The relay: a confined process that reads and carries the bytes of one command's connections.
-- It decides nothing. luaexec calls it with a verb, on a channel for each call.
local carry = require "luaexec.relay.carry"
local confine = require "luaexec.relay.confine"
local look_up = require "luaexec.relay.look_up"
local new_channel = require "luaexec.net.channel"
local paths = require "luaexec.base.paths"
local roots = require "luaexec.relay.roots"
local task_group = require "luaexec.base.task_group"

---@type table<string, fun(channel: Channel, call: table)>
local VERBS = { carry = carry, look_up = look_up, publish = roots.publish }

local FOR_LOOK_UPS = { "/etc/resolv.conf", "/etc/hosts", "/etc/host.conf", "/etc/gai.conf" }

---A resolver's own folder is taken whole, since it replaces the file when the network changes.
---@return string ...
local function readable_paths()
  local found = {}
  for index, written in ipairs(FOR_LOOK_UPS) do
    local path = paths.resolve(written)
    found[index] = index == 1 and path:find("^/run/.*/") and paths.parent(path) or path
  end
  return table.unpack(found)
end

---@param fd core.Descriptor
local function attend(fd)
  local channel <close> = new_channel(fd)
  local call = channel:receive()
  local is_done, problem = pcall(call and VERBS[call.verb] or tostring, channel, call)
  if not is_done then
    channel:send({ problem = tostring(problem) })
  end
end

---@param control Channel
local function serve(control)
  roots.read(assert(control:receive()).roots)
  assert(confine(readable_paths()))
  local calls <close> = task_group()
  for fd in control.receive_descriptor, control do
    calls:spawn(attend, fd)
  end
end

return function()
  local control = new_channel(0)
  local is_done, problem = pcall(serve, control)
  if not is_done then
    control:send({ problem = tostring(problem) })
  end
end
