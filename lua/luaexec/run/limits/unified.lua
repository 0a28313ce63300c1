-- Makes room in cgroup v2, where a cgroup has either processes or limited children, never both.
local cgroupfs = require "luaexec.run.limits.cgroupfs"
local core = require "luaexec.core"
local lazy = require "luaexec.base.lazy"
local tables = require "luaexec.base.tables"

local systemd_scope = lazy "luaexec.run.limits.scope"

local unified = {}

local LEAF = "/luaexec-self"
local MAX_DEPTH = 4096

---A cgroup that limited ones can be made below, until it is released.
---@class CgroupRoom: CgroupPlace
---@field release fun()

---The cgroup that luaexec has left for a leaf, while any command needs that.
---@type { path: string, users: integer }?
local vacated

---@param path string
---@return integer[]
local function members(path)
  local pids = {}
  for pid in (cgroupfs.read(path .. "/cgroup.procs") or ""):gmatch("%d+") do
    pids[#pids + 1] = math.tointeger(pid)
  end
  return pids
end

---@param pid integer?
---@return boolean
local function is_ours(pid)
  local _, _, own = core.identity()
  for _ = 1, MAX_DEPTH do
    if not pid or pid == own or pid == 0 then
      break
    end
    local status = cgroupfs.read(("/proc/%d/stat"):format(pid)) or ""
    pid = math.tointeger(status:match("^.*%) %S (%d+)"))
  end
  return pid == own
end

---@param path string
---@return boolean
local function is_ours_alone(path)
  for _, pid in ipairs(members(path)) do
    if not is_ours(pid) then
      return false
    end
  end
  return true
end

---@param from string
---@param to string
---@return boolean emptied
local function move_members(from, to)
  for _, pid in ipairs(members(from)) do
    cgroupfs.write(to .. "/cgroup.procs", pid)
  end
  return #members(from) == 0
end

---@param path string
---@param sign "+"|"-"
---@return boolean any
local function switch_controllers(path, sign)
  local offered, any = tables.set(cgroupfs.read(path .. "/cgroup.controllers") or ""), false
  for _, controller in ipairs(cgroupfs.CONTROLLERS) do
    local control = offered[controller] and path .. "/cgroup.subtree_control"
    any = control and cgroupfs.write(control, sign .. controller) or any
  end
  return any
end

---Moves a cgroup's processes to a leaf, and hands its controllers down.
---@param path string
---@return boolean succeeded
local function vacate(path)
  core.files.make_folder(path .. LEAF)
  -- A second round takes what was started during the first.
  local emptied = move_members(path, path .. LEAF) or move_members(path, path .. LEAF)
  return emptied and switch_controllers(path, "+")
end

---@param path string
---@return boolean restored
local function move_back(path)
  switch_controllers(path, "-")
  move_members(path .. LEAF, path)
  return cgroupfs.remove(path .. LEAF)
end

local function release_vacated()
  local left = assert(vacated)
  left.users = left.users - 1
  if left.users == 0 then
    vacated = nil
    cgroupfs.persist(function()
      return vacated or move_back(left.path) -- another command may come in between two attempts
    end)
  end
end

local function nothing() end

---@param path string
---@return boolean
local function may_delegate(path)
  return cgroupfs.write(path .. "/cgroup.subtree_control", " ") or false
end

---@param own string luaexec's cgroup
---@return CgroupRoom?
local function room_below(own)
  if not vacated then
    if not core.files.type(own .. "/cgroup.type") then -- the root is exempt
      switch_controllers(own, "+")
      return may_delegate(own) and { path = own, version = 2, release = nothing } or nil
    elseif not is_ours_alone(own) or not may_delegate(own) then
      return nil
    elseif not vacate(own) then
      move_back(own)
      return nil
    end
    vacated = { path = own, users = 0 }
  end
  vacated.users = vacated.users + 1
  return { path = vacated.path, version = 2, release = release_vacated }
end

---@param own CgroupPlace
---@param keeper Keeper
---@return CgroupRoom?
function unified.room(own, keeper)
  local room = room_below(own.path)
  if room then
    return room
  end
  keeper.ready:join()
  local scope = not keeper.failure and systemd_scope(keeper.process:pid())
  -- systemd removes the scope, with all that is below it, when the keeper ends.
  return scope and vacate(scope) and { path = scope, version = 2, release = nothing } or nil
end

return unified
