-- The namespaces engine: mounts make the view, and Landlock and seccomp back them up.
local core = require "luaexec.core"
local lazy = require "luaexec.base.lazy"
local mounts = require "luaexec.sandbox.mounts"
local network = require "luaexec.sandbox.network"
local paths = require "luaexec.base.paths"
local stand_ins = require "luaexec.sandbox.stand_ins"
local supervision = require "luaexec.sandbox.supervision"
local tables = require "luaexec.base.tables"

local compile_filter = lazy "luaexec.sandbox.filter"
local host_sockets = lazy "luaexec.sandbox.host_sockets"
local ssh_copies = lazy "luaexec.sandbox.ssh"
local net = lazy "luaexec.net"

local namespaces = {}

---@param settings SandboxSettings
---@return core.Isolation
function namespaces.isolation(settings)
  local uid, gid = core.identity()
  if settings.user then
    local user, group = settings.user:match("^(%d+):?(%d*)$")
    uid, gid = math.tointeger(user) or uid, math.tointeger(group) or math.tointeger(user) or gid
  end
  local isolation =
    { namespaces = true, host_network = settings.network == true, uid = uid, gid = gid }
  isolation.proxy_port = network.has_listener(settings) and network.PROXY_PORT or nil
  isolation.world = network.world(settings)
  isolation.shares_pids = isolation.world and supervision.is_possible(settings)
  return isolation
end

---@param steps MountStep[]
---@return string[]
local function writable_mounts(steps)
  local list = {}
  for _, step in ipairs(steps) do
    local is_writable = step.kind == "write" or step.kind == "tmpfs" or step.kind == "overlay"
    list[#list + 1] = is_writable and step.path or nil
  end
  return list
end

---@param view View
---@param writable string[]
---@return string[] those that show nothing of the host's writable trees
local function own_mounts(view, writable)
  local own, hosts = {}, tables.append(view:folders_of_unmade(), view.write)
  for _, path in ipairs(writable) do
    local is_hosts = paths.holder(path, hosts) and not view:behind_tmp(path)
    own[#own + 1] = (not is_hosts or path == view.cache or path == "/dev/shm") and path or nil
  end
  return own
end

---@param view View
---@param writable string[]
---@return core.Grant[]
local function grants(view, writable)
  local list = { { access = "read", path = "/" }, { access = "device", path = "/dev" } }
  for _, path in ipairs(writable) do
    list[#list + 1] = { access = "write", path = path }
  end
  for _, path in ipairs(view.sockets) do
    list[#list + 1] = { access = "connect", path = path }
  end
  return list
end

---@param view View
---@return string
local function filter(view)
  local syscalls = view.settings.syscalls
  local needs = view.is_supervised and supervision.filter_needs() or {}
  local is_usual = tables.equal(needs, { is_supervised = true })
    and not syscalls.allow[1]
    and not syscalls.deny[1]
  return is_usual and core.embedded("filter") or compile_filter(needs, syscalls)
end

---@param box Sandbox
---@param steps MountStep[]
---@param options core.Supervision
local function lay_out_network(box, steps, options)
  local view, settings = box.view, box.view.settings
  box.is_routed = network.can_be_routed(settings)
  box.variables = network.lists_hosts(settings) and net.variables() or box.variables
  local has_listener, has_world = network.has_listener(settings), network.world(settings) ~= nil
  box:degrade("loopback", has_listener and settings.loopback == "shared")
  box:degrade("processes", has_world and not view.is_supervised)
  options.has_neighbours, options.vets_sockets =
    has_world, box.is_routed and core.landlock_abi() < 9
  box:degrade("ports", not box.is_routed and network.lists_ports(settings))
  options.proxy_port = (box.is_routed or has_listener) and network.PROXY_PORT or nil
  options.publishes = box.is_routed and network.table(settings).publish and true
  local resolver = box.is_routed and paths.resolve("/etc/resolv.conf")
  if resolver and view:granted(resolver) and not view:writable(resolver) then
    steps[#steps + 1] = { kind = "resolver", path = resolver, optional = true }
  end
end

---@param box Sandbox
function namespaces.lay_out(box)
  local view, abi = box.view, core.landlock_abi()
  abi = abi >= 2 and abi or 0 -- the first ABI forbids moving a file to another folder
  box:degrade("landlock", abi == 0)
  box:degrade("sockets", abi < 9)
  box:degrade("tmp_size", view.settings.tmp_size and view.tmp ~= "private")
  if view.tmp == "workspace" then
    box:lasting_tmp()
  end
  box.tmp = "/tmp"

  local extra = abi < 9 and host_sockets.steps(view) or {}
  tables.append(extra, view.home and stand_ins.steps(box))
  tables.append(extra, core.identity() ~= 0 and ssh_copies(box) or nil)
  local keys = box.keys and box.keys.folder
  extra[#extra + 1] = keys
    and { kind = "write", path = keys, source = keys, forced = true, is_channel = true }
  tables.append(extra, box.lending and box.lending:steps(view))
  local transaction = view.settings.transaction and box.transaction
  local overlays = transaction and transaction:overlays(view) or {}
  local steps = mounts(view, tables.append(extra, overlays))
  if transaction then
    transaction:hold_back_the_rest(steps)
  end
  local writable, options = writable_mounts(steps), { has_mounts = not view.unmade[1] }
  lay_out_network(box, steps, options)
  box.layout = {
    landlock_abi = abi,
    mounts = steps,
    grants = grants(view, writable),
    filters = { filter(view) },
    supervision = supervision.describe(box, own_mounts(view, writable), options),
  }
  for _, mask in ipairs(view.is_supervised and {} or view.masks) do
    -- Nothing can be mounted on a missing path without creating it in the user's folder.
    local held_back = overlays[1] and paths.within(mask.path, view.settings.workspace)
    box.guarded[#box.guarded + 1] = mask.tree and not mask.type and not held_back and mask or nil
  end
end

return namespaces
