-- Finds this machine's home folders.
local disk = require "luaexec.base.disk"
local paths = require "luaexec.base.paths"
local tables = require "luaexec.base.tables"

local LARGEST_PASSWD = 1 << 20
local FIRST_PERSON, NOBODY = 1000, 65534

local FOLDERS_OF_HOMES = tables.set("home homes Users users")

-- Containers and services give these as a home, and no program runs without them.
local SHARED = tables.set("/ /bin /dev /etc /run /sbin /tmp /usr /usr/bin /usr/sbin /var /var/tmp")

---@param own string the caller's, real
---@return string[] real folders, some of which may lie in others
return function(own)
  local candidates, found = { own, "/home", "/root" }, {}
  local parent = paths.parent(own)
  candidates[#candidates + 1] = FOLDERS_OF_HOMES[parent:match("[^/]*$")] and parent or nil
  local accounts = "\n" .. (disk.read((paths.resolve("/etc/passwd")), LARGEST_PASSWD) or "")
  for id, home in accounts:gmatch("\n[^:\n]*:[^:\n]*:(%d%d%d%d+):[^:\n]*:[^:\n]*:(/[^:\n\0]*)") do
    local is_person = tonumber(id) >= FIRST_PERSON and tonumber(id) ~= NOBODY
    candidates[#candidates + 1] = is_person and not home:find("^/home/") and home or nil
  end
  for _, candidate in ipairs(candidates) do
    local real, type = paths.resolve(candidate)
    local counts = type == "directory" and not SHARED[real] and not tables.contains(found, real)
    found[#found + 1] = counts and real or nil
  end
  return found
end
