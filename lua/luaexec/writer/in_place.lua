-- Overwrites a file that cannot be replaced: another owner's, or one in a read-only folder.
-- A copy of the old version lies beside the slot, which keeps the new one.
local core = require "luaexec.core"
local disk = require "luaexec.base.disk"
local fingerprint = require "luaexec.writer.fingerprint"
local storage = require "luaexec.storage"

local files = core.files

local in_place = {}

---@param step Step
---@return string
function in_place.backup(step)
  return step.slot .. "-old"
end

---It is cut to size last, so that putting a version back needs no new room.
---@param path string
---@param version string
local function overwrite(path, version)
  local source <close> = assert(files.open(version, "read"))
  local file <close> = assert(files.open(path, "update"))
  assert(source:copy_to(file))
  assert(storage.truncate(file, assert(file:advance(0))))
  assert(storage.sync(file))
end

---@param step Step
function in_place.apply(step)
  overwrite(step.path, step.slot)
end

---Leaves in the slot what the file held, if that may be somebody's work.
---@param step Step
---@param is_torn boolean it is known that this very write failed
function in_place.undo(step, is_torn)
  local path, backup, found = step.path, in_place.backup(step), fingerprint.of(step.path)
  if
    not found
    or found == step.old
    or not files.type(backup)
    or disk.same_contents(path, backup)
  then
    return
  end
  if not is_torn and not disk.same_contents(path, step.slot) then
    files.remove(step.slot)
    disk.copy_file(path, step.slot)
  end
  overwrite(path, backup)
end

return in_place
