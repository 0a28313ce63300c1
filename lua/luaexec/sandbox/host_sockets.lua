-- Masks the host's Unix sockets with mounts, on kernels whose Landlock cannot refuse them.
local core = require "luaexec.core"
local fail = require "luaexec.base.fail"
local paths = require "luaexec.base.paths"

local host_sockets = {}

---Every socket in this network namespace, and two that are often bound in another.
---@return table<string, true>
function host_sockets.list()
  local sockets = {}
  local listing <close>, problem, reason = io.open("/proc/net/unix")
  if not listing and reason ~= core.ENOENT and reason ~= core.EACCES then
    fail("cannot list the sockets to mask: %s", problem)
  end
  for path in (listing and assert(listing:read("a")) or ""):gmatch(" %d+ (/[^\n]*)") do
    sockets[path] = true
  end
  for _, name in ipairs({ "SSH_AUTH_SOCK", "DOCKER_HOST" }) do
    local path = (os.getenv(name) or ""):gsub("^unix://", ""):match("^/.*")
    if path then
      sockets[path] = true
    end
  end
  return sockets
end

---NixOS and fnm put folders in /run on PATH.
---@param view View
---@return MountStep[] that keep them in sight
local function program_steps(view)
  local steps, search = {}, (view.settings.variables or {}).PATH or os.getenv("PATH") or ""
  for folder in (":" .. search):gmatch(":(/[^:]*)") do
    local path, type, links = paths.resolve(folder)
    if type == "directory" and view:granted(path) then
      local is_masked = path ~= "/run" and paths.within(path, "/run")
      steps[#steps + 1] = is_masked and { kind = "read", path = path, source = path } or nil
      for _, link in ipairs(links or {}) do
        view.links[#view.links + 1] = paths.within(link.path, "/run") and link or nil
      end
    end
  end
  return steps
end

---@param view View
---@return MountStep[]
function host_sockets.steps(view)
  local steps = program_steps(view)
  for _, folder in ipairs({ "/run", "/var/run" }) do
    local path, type = paths.resolve(folder)
    if type == "directory" and path == folder and view:granted(path) then
      steps[#steps + 1] = { kind = "frame", path = path, own = true }
    end
  end
  view.masked = host_sockets.list()
  for socket in pairs(view.masked) do
    local path, type = paths.resolve(socket)
    if type == "socket" and not paths.holder(path, view.sockets) then
      steps[#steps + 1] = { kind = "hide", path = path, optional = true }
    end
  end
  return steps
end

return host_sockets
