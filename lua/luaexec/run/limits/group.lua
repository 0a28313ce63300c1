-- One command's cgroup in one hierarchy.
local cgroupfs = require "luaexec.run.limits.cgroupfs"
local core = require "luaexec.core"

local files = core.files

---@class Cgroup
---@field path string
---@field version 1|2
---@field parent core.Descriptor
---@field lock core.Descriptor? held so that nobody takes the group for abandoned
local Cgroup = {}
Cgroup.__index = Cgroup

local CPU_PERIOD = 100000 -- microseconds
local MOST_PIDS = 1 << 22
local EINVAL = 22
local ABANDONED_AFTER = 60 * 1000000000

-- For each version: the file, and the counter in it, that show that a limit was hit.
local EVENTS = {
  memory = { { "memory.oom_control", "oom_kill" }, { "memory.events", "oom" } },
  pids = { { "pids.events", "max" }, { "pids.events", "max" } },
}

---@param file string
---@param value string|integer
---@return boolean?, string?, integer?
function Cgroup:set(file, value)
  return cgroupfs.write(self.path .. "/" .. file, value)
end

---@return boolean
local function machine_swaps()
  return (cgroupfs.read("/proc/swaps") or ""):find("\n.") ~= nil
end

---Each of these returns whether the kernel now enforces the limit in full.
---@type table<string, fun(cgroup: Cgroup, amount: any): boolean?>
local SETTERS = {}

function SETTERS.memory(cgroup, bytes)
  if cgroup.version == 2 then
    return cgroup:set("memory.max", bytes)
      and (cgroup:set("memory.swap.max", 0) or not machine_swaps())
  end
  cgroup:set("memory.oom_control", 0) -- the parent's choice to hang rather than kill is inherited
  return cgroup:set("memory.limit_in_bytes", bytes)
    and (cgroup:set("memory.memsw.limit_in_bytes", bytes) or cgroup:set("memory.swappiness", 0))
end

function SETTERS.cpus(cgroup, cores)
  local quota = math.ceil(cores * CPU_PERIOD)
  if cgroup.version == 2 then
    return cgroup:set("cpu.max", ("%d %d"):format(quota, CPU_PERIOD))
  end
  cgroup:set("cpu.cfs_period_us", CPU_PERIOD)
  local written, _, errno = cgroup:set("cpu.cfs_quota_us", quota)
  return written or errno == EINVAL -- a group above allows less, and that holds here too
end

function SETTERS.pids(cgroup, count)
  return cgroup:set("pids.max", math.min(count, MOST_PIDS))
end

---@param limit "memory"|"cpus"|"pids"
---@param amount number
---@return boolean enforced
function Cgroup:impose(limit, amount)
  return SETTERS[limit](self, amount) or false
end

---@param limit "memory"|"pids"
---@return boolean
function Cgroup:was_hit(limit)
  local file, counter = table.unpack(EVENTS[limit][self.version])
  local events = "\n" .. (cgroupfs.read(self.path .. "/" .. file) or "")
  return events:find("\n" .. counter .. " [1-9]") ~= nil
end

function Cgroup:remove()
  cgroupfs.persist(function()
    local has_looked, is_gone = pcall(cgroupfs.remove, self.path) -- a look needs a descriptor
    return has_looked and is_gone
  end)
  self.parent:close()
  if self.lock then
    self.lock:close()
  end
end

---@type table<string, true>
local swept = {}

---Groups are left only if luaexec is killed together with its keeper, or before the launch.
---@param parent string
local function sweep(parent)
  if swept[parent] then
    return
  end
  for name in pairs(files.list(parent) or {}) do
    local path = parent .. "/" .. name
    local status = name:find("^luaexec%-%d+%-%x+$") and files.stat(path)
    if status and core.wall_clock() - status.modified > ABANDONED_AFTER then
      local folder <close> = files.open(path, "read")
      if folder and folder:lock("exclusive") then
        cgroupfs.remove(path)
      end
    end
  end
  swept[parent] = true
end

local group = {}

---A name that says whose group it is, and is unique even across pid namespaces.
---@return string
function group.name()
  return ("luaexec-%d-%08x"):format(select(3, core.identity()), math.random(0) >> 32)
end

---@param place CgroupPlace
---@param name string
---@return Cgroup?
function group.make(place, name)
  local path, parent = place.path .. "/" .. name, files.open(place.path, "read")
  if not parent then
    return nil
  elseif not files.make_folder(path) then
    parent:close()
    return nil
  end
  local lock = files.open(path, "read")
  if lock then
    lock:lock("shared")
  end
  pcall(sweep, place.path)
  local self = { path = path, version = place.version, parent = parent, lock = lock }
  return setmetatable(self, Cgroup)
end

return group
