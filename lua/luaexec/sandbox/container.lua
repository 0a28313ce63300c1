-- A sandbox whose walls a container engine builds: what it shows, and what it cannot honour.
local core = require "luaexec.core"
local fail = require "luaexec.base.fail"
local mounts = require "luaexec.sandbox.mounts"
local network = require "luaexec.sandbox.network"
local paths = require "luaexec.base.paths"
local tables = require "luaexec.base.tables"

-- What the image and the engine provide. The host's own would break the image's programs.
local SYSTEM =
  { "/bin", "/dev", "/etc", "/lib", "/lib32", "/lib64", "/proc", "/sbin", "/sys", "/usr" }

local engine = {}

---The image stands for the system, so of `read = { "/" }` only the workspace is left.
---@param view View
---@return string[]
local function host_trees(view)
  local workspace, trees = view.settings.workspace, {}
  local is_project = workspace ~= "/" and not tables.contains(SYSTEM, workspace)
  trees[1] = is_project and view:granted(workspace) and workspace or nil
  for _, path in ipairs(view.read) do
    local of_system = path == "/" or paths.holder(path, SYSTEM)
    local in_project = is_project and paths.within(path, workspace)
    trees[#trees + 1] = (in_project or not of_system) and path or nil
  end
  return trees
end

---@param box Sandbox
local function check_settings(box)
  local settings = box.view.settings
  if tables.contains(box.view.write, "/") then
    fail("sandbox.write: %s cannot put the host's / in a container; name folders", box.engine)
  end
  if network.lists_hosts(settings) then
    box:go_without_hosts(box.engine .. " cannot enforce a network allow-list")
  end
  if settings.syscalls.deny[1] then
    box:go_without({ "syscalls" }, box.engine .. " cannot add to its filter of system calls")
  end
  box:degrade("supervisor", box.programs or settings.protect_git and box.view.write[1])
  box:degrade("protect", box.view.lacks_guards)
  box:degrade("syscalls", settings.syscalls.allow[1])
  box:degrade("loopback", settings.loopback == "shared" and not box.view.is_online)
  box:degrade("ports", not box.view.is_online and network.lists_ports(settings))
  box:degrade("tmp_size", settings.tmp_size and box.view.tmp ~= "private")
  box:degrade("sockets", box.view.is_online) -- the abstract ones belong to the network
end

---Nothing can be mounted on a link, nor on a missing path without creating it in the user's folder.
---@param box Sandbox
---@param mask Mask
local function guard(box, mask)
  box.guarded[#box.guarded + 1] = mask.tree and not mask.type and mask or nil
  box:guard_links(mask)
end

---@param box Sandbox
function engine.lay_out(box)
  local view = box.view
  check_settings(box)
  view.read, box.tmp, box.from_image = host_trees(view), "/tmp", SYSTEM
  if view.home then -- the image has tools and a home of its own
    view.home.entered, view.home.access.opened = {}, {}
    for _, tree in ipairs(view.read) do
      view.home.access.named[tree] = view.home.access.closed[tree] == nil or nil
    end
  end
  if view.tmp == "workspace" then
    box:lasting_tmp()
  end
  box.layout = { landlock_abi = 0, mounts = mounts(view, {}), grants = {}, filters = {} }
  for _, tree in ipairs(tables.append(tables.copy(view.read), view.write)) do
    box:degrade("sockets", core.files.type(tree) == "directory") -- any that lie in it work
  end
  for _, mask in ipairs(view.masks) do
    guard(box, mask)
  end
end

return engine
