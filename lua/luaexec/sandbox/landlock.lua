-- The landlock engine, for machines that refuse user namespaces: Landlock and seccomp alone.
local core = require "luaexec.core"
local devices = require "luaexec.sandbox.devices"
local disk = require "luaexec.base.disk"
local filter = require "luaexec.sandbox.filter"
local lazy = require "luaexec.base.lazy"
local network = require "luaexec.sandbox.network"
local paths = require "luaexec.base.paths"
local stand_ins = require "luaexec.sandbox.stand_ins"
local state = require "luaexec.workspace.state"
local supervision = require "luaexec.sandbox.supervision"
local tables = require "luaexec.base.tables"

local net = lazy "luaexec.net"

local landlock = {}

local LONGEST_TMPDIR = 70

local NO_ALLOW_LIST = "a network allow-list needs user namespaces, or a supervisor on Linux 6.7 "
  .. "that may call pidfd_getfd"

---Without namespaces, a world is only what its supervisors know of each other's commands.
---@param settings SandboxSettings
---@return core.Isolation
function landlock.isolation(settings)
  return {
    namespaces = false,
    world = network.can_be_routed(settings) and network.world(settings) or nil,
  }
end

---@param grants core.Grant[]
---@param access string
---@param list string[]
local function grant_all(grants, access, list)
  for _, path in ipairs(list) do
    grants[#grants + 1] = { access = access, path = path }
  end
end

---@param tree string
---@param hidden string[]
---@return string[]
local function hidden_below(tree, hidden)
  local below = {}
  for _, path in ipairs(hidden) do
    below[#below + 1] = paths.within(path, tree) and path or nil
  end
  return below
end

---Landlock can only add rights, so a hidden path is left out by granting all that is around it.
---@param grants core.Grant[]
---@param tree string
---@param hidden string[]
local function grant_around(grants, tree, hidden)
  hidden = hidden_below(tree, hidden)
  if tables.contains(hidden, tree) then
    return
  elseif #hidden == 0 or core.files.type(tree) ~= "directory" then
    grant_all(grants, "read", { tree })
    return
  end
  grant_all(grants, "list", { tree })
  local entries = core.files.list(tree) or {}
  for _, path in ipairs(hidden) do -- a folder that cannot be listed may still be passed through
    entries[paths.relative(path, tree):match("[^/]+")] = "unknown"
  end
  for name, type in pairs(entries) do
    if type ~= "link" then
      grant_around(grants, paths.join(tree, name), hidden)
    end
  end
end

---@param view View
---@return core.Grant[]
local function read_grants(view)
  -- Root owns the disks in /dev, and through them every hidden file.
  local grants, hidden = {}, tables.append({ "/dev" }, view.hidden)
  local trees = tables.append({ "/proc" }, view.read)
  if view.home then
    tables.append(hidden, tables.sorted_keys(view.home.access.closed))
    tables.append(trees, tables.sorted_keys(view.home.access.opened))
  end
  for _, landmark in ipairs(view:landmarks()) do
    local unlisted = view:granted(landmark) and not core.files.list(paths.parent(landmark))
    trees[#trees + 1] = (unlisted or paths.within(landmark, "/dev")) and landmark or nil
  end
  for _, tree in ipairs(trees) do
    if view:granted(tree) or tree == "/proc" then
      grant_around(grants, tree, hidden)
    end
  end
  return grants
end

---Whether the right to write there, and so to read, would open nothing that is closed.
---@param view View
---@param folder string
---@return boolean
local function holds_no_secret(view, folder)
  local closed = tables.sorted_keys(view.home and view.home.access.closed or {})
  return not hidden_below(folder, tables.append(closed, view.hidden))[1]
end

---@param box Sandbox
---@return string[] the writable trees that the policy does not list
local function own_trees(box)
  local view, trees = box.view, { box.view.cache }
  trees[#trees + 1] = box.keys and box.keys.folder
  trees[#trees + 1] = view.tmp ~= "host" and box.tmp or nil
  local shared = view.write[1] and paths.resolve("/dev/shm") -- real work needs semaphores
  local guarded = tables.append({ view.settings.workspace }, view.frozen)
  if shared and holds_no_secret(view, shared) and not hidden_below(shared, guarded)[1] then
    trees[#trees + 1] = shared
  end
  return trees
end

---@param box Sandbox
---@param own string[]
---@return core.Grant[]
local function all_grants(box, own)
  local view = box.view
  local grants = read_grants(view)
  grant_all(grants, "read", { view.home and stand_ins.redirect(box) })
  grant_all(grants, "read", { box.lending and box.lending.folder })
  grant_all(grants, "device", devices)
  grant_all(grants, "write", view.write)
  grant_all(grants, "write", own)
  grant_all(grants, "change", { box.shares_tmp and "/tmp" or nil })
  grant_all(grants, "change", view:folders_of_unmade())
  grant_all(grants, "connect", view.sockets)
  if #view.write > 0 then -- and terminals, of which there are only the host's
    grant_all(grants, "device", { "/dev/pts", (paths.resolve("/dev/ptmx")) })
  end
  return grants
end

local function remove_stale_links()
  for name, type in pairs(core.files.list("/tmp") or {}) do
    local link = type == "link" and name:find("^luaexec%-%x+$") and "/tmp/" .. name
    if link and select(2, core.files.type(core.files.read_link(link) or "/")) == core.ENOENT then
      core.files.remove(link)
    end
  end
end

---Programs put Unix sockets in TMPDIR, and a socket's whole path has to fit in 107 bytes.
---@param folder string
---@return string path the folder, or a link to it in /tmp
local function short_name(folder)
  if #folder <= LONGEST_TMPDIR then
    return folder
  end
  local link = "/tmp/luaexec-" .. state.key(folder)
  if core.files.make_link(link, folder) then
    remove_stale_links()
  end
  local found = core.files.stat(link)
  local ours = found and found.uid == core.identity() and core.files.read_link(link) == folder
  return ours and link or folder
end

---@param box Sandbox
local function make_tmp(box)
  local view = box.view
  if view.tmp == "host" then
    box.tmp = "/tmp"
  elseif view.tmp == "workspace" then
    box.tmp = box:lasting_tmp()
    box.tmp_name = short_name(box.tmp)
  else
    local folder = ("%s/once-%08x"):format(paths.parent(view.state), math.random(0) >> 32)
    local lock
    box:defer(function() -- first, since holding can fail once the folder is there
      if lock then
        lock:close()
      else
        collectgarbage() -- the hold's descriptor may be the last one, and removing needs it
      end
      core.files.remove(box.tmp_name or folder)
      disk.remove_tree(folder)
    end)
    lock = state.hold(folder)
    box.tmp, view.state_mask.type = folder, "directory"
    box.tmp_name = short_name(folder)
  end
end

---@param box Sandbox
---@param mask Mask
local function guard(box, mask)
  if mask.tree and mask.kind == "hide" and mask.type then
    local problem = "%s is hidden inside the writable %s, which needs user namespaces"
    box:go_without({ "hide" }, problem:format(mask.path, mask.tree))
  end
  box:degrade("protect", mask.tree and mask.type)
  box.guarded[#box.guarded + 1] = mask.tree and mask
  box:guard_links(mask)
end

---@param box Sandbox
---@param abi integer
local function list_degraded(box, abi)
  local settings = box.view.settings
  box:degrade("tmp", box.view.tmp ~= "host")
  box:degrade("metadata", true)
  box:degrade("user", settings.user)
  box:degrade("tmp_size", settings.tmp_size)
  box:degrade("signals", abi < 6)
  box:degrade("sockets", abi < 9)
end

---@param box Sandbox
---@param abi integer
---@return boolean whether the command is kept from the host's network
local function confine_network(box, abi)
  local settings = box.view.settings
  box.is_routed = abi >= 4 and network.can_be_routed(settings)
  if box.is_routed then
    box.variables = network.lists_hosts(settings) and net.variables() or box.variables
    box.variables.RES_OPTIONS = "use-vc ndots:0" -- there is no UDP, so glibc has to ask by TCP
  elseif network.lists_hosts(settings) then
    box:go_without_hosts(NO_ALLOW_LIST)
  end
  local is_confined = box.is_routed or not box.view.is_online
  box:degrade("loopback", is_confined)
  box:degrade("ports", is_confined and not box.is_routed and network.lists_ports(settings))
  return is_confined
end

---What the supervisor does in place of namespaces.
---@param box Sandbox
---@return core.Supervision
local function supervised(box)
  local view, options = box.view, {}
  for _, mask in ipairs(view.masks) do
    options.guards_reads = options.guards_reads or mask.tree and mask.kind == "hide" and mask.type
  end
  options.lends_loopback, options.proxy_port = box.is_routed, box.is_routed and network.PROXY_PORT
  options.has_neighbours = landlock.isolation(view.settings).world ~= nil
  options.signals_neighbours = options.has_neighbours and core.landlock_abi() >= 6
  box.shares_tmp = view.tmp ~= "host" and core.files.type("/tmp") == "directory"
  return options
end

---@param box Sandbox
function landlock.lay_out(box)
  local view, abi = box.view, core.landlock_abi()
  if abi == 0 then
    box:go_without({ "read", "write", "hide" }, "this kernel has no Landlock")
    box.engine = "none"
  elseif abi < 9 and #view.sockets > 0 then
    box:go_without({ "sockets" }, "this kernel's Landlock cannot tell one Unix socket from another")
  end
  local is_confined = confine_network(box, abi)
  make_tmp(box)
  for _, mask in ipairs(view.is_supervised and {} or view.masks) do
    guard(box, mask)
  end
  list_degraded(box, abi)

  local own, options = own_trees(box), view.is_supervised and supervised(box) or {}
  local needs = view.is_supervised and supervision.filter_needs() or {}
  needs.no_network, needs.lends_loopback = is_confined, options.lends_loopback
  needs.no_unix, needs.shared_pids = abi < 9 and #view.sockets == 0, true
  needs.no_truncate = abi > 0 and abi < 3 and not view.is_supervised
  box.layout = {
    landlock_abi = abi,
    grants = all_grants(box, own),
    filters = { filter(needs, view.settings.syscalls) },
    supervision = supervision.describe(box, own, options),
  }
end

return landlock
