-- Overwrites a file that cannot be replaced: another owner's, or one in a read-only folder.
-- A copy of the old version lies beside the slot, which keeps the new one.
local core = require "luaexec.core"
local disk = require "luaexec.base.disk"
local fingerprint = require "luaexec.workspace.writer.fingerprint"
local must = require "luaexec.base.must"
local storage = require "luaexec.storage"

local files = core.files

local in_place = {}

local SECTOR = 512

---@param step Step
---@return string
function in_place.backup(step)
  return step.slot .. "-old"
end

---It is cut to size last, so that putting a version back needs no new room.
---@param file core.Descriptor
---@param version string
---@param may_cut (fun(size: integer): boolean)?
---@return boolean is_whole
local function overwrite(file, version, may_cut)
  local source <close> = must(files.open(version, "read"))
  must(source:copy_to(file))
  local size = must(file:advance(0))
  return (not may_cut or may_cut(size))
    and must(storage.truncate(file, size))
    and must(storage.sync(file))
end

---A lease, where one can be had, makes other programs wait with opening the file.
---@param step Step
---@return "made"|"untouched"|"mixed" the last two if somebody else has written to it
function in_place.apply(step)
  local file <close> = must(files.open(step.path, "update"))
  storage.lease(file)
  local old_size = must(files.stat(step.path)).size
  if fingerprint.of(step.path) ~= step.old then
    return "untouched"
  end
  local function has_not_grown(new_size)
    return must(files.stat(step.path)).size <= math.max(old_size, new_size)
  end
  return overwrite(file, step.slot, has_not_grown) and "made" or "mixed"
end

---Whether the file is what the step has made of it, or had when it was cut short.
---@param step Step
---@return boolean
local function is_own_work(step)
  local found, new = assert(disk.read(step.path)), assert(disk.read(step.slot))
  local old = assert(disk.read(in_place.backup(step)))
  local uncut = new .. old:sub(#new + 1)
  for first = 1, #found, SECTOR do
    local last = math.min(first + SECTOR - 1, #found)
    local sector = found:sub(first, last)
    if sector ~= uncut:sub(first, last) and sector ~= old:sub(first, last) then
      return false
    end
  end
  return #found >= math.min(#old, #new)
end

---Leaves in the slot the version that has to be kept, if there is one.
---@param step Step
---@param may_displace boolean what somebody else has written
---@return boolean is_undone
function in_place.undo(step, may_displace)
  local path, backup, found = step.path, in_place.backup(step), fingerprint.of(step.path)
  if
    not found
    or found == step.old
    or not files.type(backup)
    or disk.same_contents(path, backup)
  then
    return true
  end
  local is_own = files.type(step.slot) and is_own_work(step)
  if not is_own and not may_displace then
    must(files.rename(backup, step.slot))
    return false
  elseif not is_own then
    files.remove(step.slot)
    disk.copy_file(path, step.slot)
  end
  local file <close> = must(files.open(path, "update"))
  return overwrite(file, backup)
end

return in_place
