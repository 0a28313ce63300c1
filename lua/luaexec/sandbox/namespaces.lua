-- The namespaces engine: mounts make the view, and Landlock and seccomp back them up.
local core = require "luaexec.core"
local lazy = require "luaexec.base.lazy"
local mounts = require "luaexec.sandbox.mounts"
local paths = require "luaexec.base.paths"
local stand_ins = require "luaexec.sandbox.stand_ins"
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
  if type(settings.network) == "table" then
    isolation.proxy_port = net.PORT
  elseif settings.loopback == "shared" and not settings.network then
    isolation.loopback = ("%d:%d:%s"):format(uid, gid, settings.workspace)
  end
  return isolation
end

---@param view View
---@param steps MountStep[]
---@return core.Grant[]
local function grants(view, steps)
  local list = { { access = "read", path = "/" }, { access = "device", path = "/dev" } }
  for _, step in ipairs(steps) do
    if step.kind == "write" or step.kind == "tmpfs" or step.kind == "overlay" then
      list[#list + 1] = { access = "write", path = step.path }
    end
  end
  for _, path in ipairs(view.sockets) do
    list[#list + 1] = { access = "connect", path = path }
  end
  return list
end

---@param syscalls { allow: string[], deny: string[] }
---@return string
local function filter(syscalls)
  local usual = not syscalls.allow[1] and not syscalls.deny[1] and core.embedded("filter")
  return usual or compile_filter({}, syscalls)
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
  if type(view.settings.network) == "table" then
    box.variables = net.variables()
    -- On a shared loopback, every other command could use this one's proxy.
    box:degrade("loopback", view.settings.loopback == "shared")
  end

  local extra = abi < 9 and host_sockets.steps(view) or {}
  tables.append(extra, view.home and stand_ins.steps(box))
  tables.append(extra, core.identity() ~= 0 and ssh_copies(box) or nil)
  local transaction = view.settings.transaction and box.transaction
  local overlays = transaction and transaction:overlays(view) or {}
  local steps = mounts(view, tables.append(extra, overlays))
  if transaction then
    transaction:hold_back_the_rest(steps)
  end
  box.layout = {
    landlock_abi = abi,
    mounts = steps,
    grants = grants(view, steps),
    filters = { filter(view.settings.syscalls) },
  }
  for _, mask in ipairs(view.masks) do
    -- Nothing can be mounted on a missing path without creating it in the user's folder.
    local held_back = overlays[1] and paths.within(mask.path, view.settings.workspace)
    box.guarded[#box.guarded + 1] = mask.tree and not mask.type and not held_back and mask or nil
  end
end

return namespaces
