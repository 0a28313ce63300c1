-- The sandbox's limits as a file tool knows them. The kernel enforces them; this refuses in words
-- that name the setting, and before anything is drafted.
local accesses = require "luaexec.home.access"
local core = require "luaexec.core"
local fail = require "luaexec.base.fail"
local paths = require "luaexec.base.paths"
local views = require "luaexec.sandbox.view"

---All real paths.
---@class Bounds
---@field read string[]
---@field write string[]
---@field hidden string[]
---@field frozen string[] what is protected, and the links that lead to any mask
---@field granted? string[] what may be written all the same
---@field access? Access without its methods
---@field own string[] the cache and the lasting tmp, which lie in a hidden folder

local bounds = {}

local NOT_PERMITTED = { [core.EACCES] = true, [core.EPERM] = true, [core.ENOENT] = true }

---@param sandbox SandboxSettings
---@return Bounds
function bounds.of(sandbox)
  local view = views.of(sandbox)
  local frozen = view.frozen
  for _, mask in ipairs(view.masks) do
    for _, link in ipairs(mask.links or {}) do
      frozen[#frozen + 1] = link.path
    end
  end
  local own = { view.cache or view.state .. "/tmp", view.state .. "/tmp" }
  local access = view.home and view.home.access
  return {
    access = access and { closed = access.closed, opened = access.opened, named = access.named },
    read = view.read,
    write = view.write,
    hidden = view.hidden,
    frozen = frozen,
    granted = sandbox.granted,
    own = own,
  }
end

---The real path, as this process sees it.
---@param path string absolute
---@param itself boolean? do not follow a link in last place
---@return string
function bounds.locate(path, itself)
  local folder, name = path:match("^(.*)/([^/]+)$")
  if not itself or not name or name == "." or name == ".." then
    return (paths.resolve(path))
  end
  return paths.join(folder == "" and "/" or paths.resolve(folder), name)
end

---Raises if the policy keeps this path from being used so.
---@param self Bounds?
---@param real string
---@param shown string as the model wrote it
---@param use "read"|"write"
function bounds.check(self, real, shown, use)
  if not self or paths.holder(real, self.own) then
    return
  elseif paths.holder(real, self.hidden) then
    fail("%s is hidden by sandbox.hide", shown)
  elseif use == "read" and self.access and accesses.barrier(self.access, real) then
    fail("%s is closed by sandbox.home; sandbox.read would open it", shown)
  elseif
    use == "write"
    and paths.holder(real, self.frozen)
    and not paths.holder(real, self.granted or {})
  then
    fail("%s is read-only, by sandbox.protect", shown)
  end
end

---Why the kernel refused, in the policy's terms where it is the cause.
---@param self Bounds?
---@param real string
---@param use "read"|"write"
---@param errno integer
---@return string
function bounds.explain(self, real, use, errno)
  local reason = core.strerror(errno)
  if not self or not (NOT_PERMITTED[errno] or errno == core.EROFS) then
    return reason
  elseif paths.holder(real, self.write) or use == "read" and paths.holder(real, self.read) then
    return reason
  end
  return ("%s; it is outside sandbox.%s"):format(reason, use)
end

return bounds
