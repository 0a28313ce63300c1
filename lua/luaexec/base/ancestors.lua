-- The processes above this one, as far as /proc shows them.
local core = require "luaexec.core"

---@class Ancestor
---@field folder string in /proc
---@field identity string its pid and the time of its start, which no other process has both of
---@field program string its real path, or "" if that may not be seen
---@field argv string[]

local ancestors = {}

---@param path string
---@return string
local function read(path)
  local file <close> = io.open(path)
  return file and file:read("a") or ""
end

---@param pid string
---@return string? parent
---@return string? started
local function status_of(pid)
  return read("/proc/" .. pid .. "/stat"):match("^.*%) %S+ (%d+)" .. (" %S+"):rep(17) .. " (%d+)")
end

---@param identity string
---@return boolean
function ancestors.is_alive(identity)
  local pid, started = identity:match("^(%d+)@(%d+)$")
  return pid ~= nil and select(2, status_of(pid)) == started
end

---@return Ancestor[] the nearest first
function ancestors.list()
  local found, pid = {}, status_of("self")
  while pid do
    local folder, argv = "/proc/" .. pid, {}
    local parent, started = status_of(pid)
    for word in read(folder .. "/cmdline"):gmatch("([^\0]*)\0") do
      argv[#argv + 1] = word
    end
    found[#found + 1] = started
      and {
        folder = folder,
        identity = pid .. "@" .. started,
        program = core.files.read_link(folder .. "/exe") or "",
        argv = argv,
      }
    pid = parent
  end
  return found
end

return ancestors
