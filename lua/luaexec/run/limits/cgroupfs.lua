-- The cgroup file systems: where a process is in them, and their control files.
local core = require "luaexec.core"
local loop = require "luaexec.base.loop"
local paths = require "luaexec.base.paths"

local cgroupfs = {}

---@alias Controller "memory"|"cpu"|"pids"

---A cgroup that others may be made below.
---@class CgroupPlace
---@field path string
---@field version 1|2

---@class CgroupMount
---@field root string the cgroup that it shows
---@field path string
---@field version 1|2
---@field options string between commas

---@type Controller[]
cgroupfs.CONTROLLERS = { "memory", "cpu", "pids" }

local PATIENCE = 0.5
local PAUSE = 0.002

---@param path string
---@return string?
function cgroupfs.read(path)
  local file <close> = io.open(path)
  return file and file:read("a")
end

---@param path string
---@param value string|integer
---@return boolean? written
---@return string? problem
---@return integer? errno
function cgroupfs.write(path, value)
  local file <close>, problem, errno = io.open(path, "r+")
  if not file then
    return nil, problem, errno
  end
  file:setvbuf("no")
  local written, reason, refusal = file:write(tostring(value))
  return written and true, reason and ("%s: %s"):format(path, reason), refusal
end

---@param field string of mountinfo, which writes a space as \040
---@return string
local function unescape(field)
  return (
    field:gsub("\\([0-3][0-7][0-7])", function(octal)
      return string.char(tonumber(octal, 8))
    end)
  )
end

---@param mountinfo string
---@return CgroupMount[] the latest first, since it covers the others
local function mounts_in(mountinfo)
  local mounts = {}
  for line in mountinfo:gmatch("[^\n]+") do
    if line:find(" - cgroup", 1, true) then
      local root, path, suffix, options =
        line:match("^%S+ %S+ %S+ (%S+) (%S+) .- %- cgroup(2?) %S+ (%S+)")
      if root then
        table.insert(mounts, 1, {
          root = unescape(root),
          path = unescape(path),
          version = suffix == "2" and 2 or 1,
          options = "," .. options .. ",",
        })
      end
    end
  end
  return mounts
end

---A controller belongs to v2 unless a v1 hierarchy has taken it.
---@param membership string
---@param listed string the controller, between commas
---@return string? cgroup
---@return 1|2 version
local function cgroup_in(membership, listed)
  for controllers, cgroup in membership:gmatch("%d+:([^:\n]*):([^\n]*)") do
    if ("," .. controllers .. ","):find(listed, 1, true) then
      return cgroup, 1
    end
  end
  return ("\n" .. membership):match("\n0::([^\n]*)"), 2
end

---@param controller Controller
---@param membership string
---@param mounts CgroupMount[]
---@return CgroupPlace?
local function place_of(controller, membership, mounts)
  local listed = "," .. controller .. ","
  local cgroup, version = cgroup_in(membership, listed)
  -- A process that is outside its cgroup namespace has a path that starts with "/..".
  if not cgroup or paths.within(cgroup, "/..") then
    return nil
  end
  for _, mount in ipairs(mounts) do
    local fits = mount.version == version and (version == 2 or mount.options:find(listed, 1, true))
    if fits and paths.within(cgroup, mount.root) then
      local below = cgroup:sub(mount.root == "/" and 1 or #mount.root + 1):gsub("^/$", "")
      return { path = mount.path .. below, version = version }
    end
  end
end

---@param membership string as /proc/PID/cgroup has it
---@param mountinfo string
---@return table<Controller, CgroupPlace>
function cgroupfs.places(membership, mountinfo)
  local places, mounts = {}, mounts_in(mountinfo)
  for _, controller in ipairs(cgroupfs.CONTROLLERS) do
    places[controller] = place_of(controller, membership, mounts)
  end
  return places
end

---The cgroups that a process is in now.
---@param pid integer|"self"
---@return table<Controller, CgroupPlace>
function cgroupfs.places_of(pid)
  local membership = cgroupfs.read(("/proc/%s/cgroup"):format(pid))
  return cgroupfs.places(membership or "", cgroupfs.read("/proc/self/mountinfo") or "")
end

---Repeats what fails while a process that has ended still counts as a member.
---@param attempt fun(): any
---@return boolean succeeded
function cgroupfs.persist(attempt)
  local deadline = core.now() + PATIENCE
  while not attempt() do
    if core.now() > deadline then
      return false
    end
    loop.sleep(PAUSE)
  end
  return true
end

---Removes a cgroup and those below it, unless a process is in one.
---@param path string
---@return boolean gone
function cgroupfs.remove(path)
  if core.files.remove(path) then
    return true
  end
  for name, type in pairs(core.files.list(path) or {}) do
    if type == "directory" then
      cgroupfs.remove(path .. "/" .. name)
    end
  end
  return core.files.remove(path) or not core.files.type(path)
end

return cgroupfs
