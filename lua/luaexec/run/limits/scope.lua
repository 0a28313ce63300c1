-- Asks systemd for a delegated scope around a keeper. luaexec itself, or its host, stays put.
local cgroupfs = require "luaexec.run.limits.cgroupfs"
local core = require "luaexec.core"
local group = require "luaexec.run.limits.group"
local loop = require "luaexec.base.loop"
local process = require "luaexec.process"

local TIMEOUT = 5
local PAUSE = 0.002

local CALL = [[
  call org.freedesktop.systemd1 /org/freedesktop/systemd1 org.freedesktop.systemd1.Manager
  StartTransientUnit ssa(sv)a(sa(sv)) %s fail
  3 PIDs au 1 %d Delegate b true CollectMode s inactive-or-failed
  0
]]

---A manager that has not answered is not waited for again.
local refused = false

---@param unit string
---@param pid integer
---@return boolean accepted
local function ask_for(unit, pid)
  local argv = { "busctl", core.identity() == 0 and "--system" or "--user" }
  for word in CALL:format(unit, pid):gmatch("%S+") do
    argv[#argv + 1] = word
  end
  return process.output_of(argv, TIMEOUT) ~= nil
end

---The call only queues a job, which moves the process a little later.
---@param unit string
---@param pid integer
---@return string?
local function await_arrival(unit, pid)
  local deadline = core.now() + TIMEOUT
  repeat
    for _, place in pairs(cgroupfs.places_of(pid)) do
      if place.version == 2 and place.path:match("[^/]*$") == unit then
        return place.path
      end
    end
    loop.sleep(PAUSE)
  until core.now() > deadline
end

---@param pid integer
---@return string? path of the scope's cgroup
return function(pid)
  if refused or not core.files.type("/run/systemd/system") then
    return nil
  end
  local unit = group.name() .. ".scope"
  local path = ask_for(unit, pid) and await_arrival(unit, pid) or nil
  refused = not path
  return path
end
