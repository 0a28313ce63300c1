-- Takes back the steps of a commit. It goes by what is on disk, so it can stop anywhere and be run
-- again, and it only moves versions between their paths and their slots: it removes none.
local core = require "luaexec.core"
local disk = require "luaexec.base.disk"
local fingerprint = require "luaexec.workspace.writer.fingerprint"
local in_place = require "luaexec.workspace.writer.in_place"
local moves = require "luaexec.workspace.writer.moves"
local paths = require "luaexec.base.paths"

local files = core.files

---How far a commit has come, as only its own worker knows.
---@class Progress
---@field begun integer steps
---@field made integer

---Whether the step was made, and somebody has since removed the old version from the stage.
---@param step Step
---@param is_made boolean? if that is known
---@return boolean
local function has_lost_old(step, is_made)
  if not step.old or step.in_place then
    return false
  end
  local held, count = fingerprint.of(step.slot)
  if held then
    return held ~= step.new and count < (step.old_count or 1)
  elseif step.new then
    return fingerprint.of(step.path) == step.new
  end
  return not files.type(step.path) and (is_made or not files.type(paths.parent(step.slot)))
end

---@param step Step
---@param may_remove fun(found: integer): boolean
---@return boolean is_undone
local function undo_step(step, may_remove)
  local held, found = fingerprint.of(step.slot), fingerprint.of(step.path)
  if held and held == step.new or found == step.old then
    return true
  elseif not held and step.old then
    return found ~= nil and found ~= step.new
  elseif not found and step.new or held and found and disk.same_contents(step.slot, step.path) then
    return true -- somebody has removed the new version, or has put the old one back
  elseif not found then
    local moved, problem, errno = moves.move(step.slot, step.path)
    assert(moved or errno == core.EEXIST or not files.type(paths.parent(step.path)), problem)
    return moved == true
  elseif not step.new or not may_remove(found) then
    return false
  end
  local moved, problem, errno
  if held then
    moved, problem, errno = moves.exchange(step.slot, step.path)
  else
    moved, problem, errno = moves.move(step.path, step.slot)
  end
  return assert(moved or errno == core.ENOENT, problem)
end

---While the commit's own worker lives, a file that somebody saved a moment ago makes way too, so
---that nothing of the commit is left. Later it may hold days of work, and stays.
---@param steps Step[]
---@param progress Progress? none in a recovery
---@return string[] left the paths that are not as they were
return function(steps, progress)
  local last, is_damaged, left = progress and progress.begun or #steps, false, {}
  for index = 1, last do
    moves.settle(steps[index].slot, steps[index].path)
    is_damaged = is_damaged or has_lost_old(steps[index], progress and index <= progress.made)
  end
  for index = last, 1, -1 do
    local step = steps[index]
    -- With an old version gone, any new file may be the only copy of one that was renamed.
    local function may_remove(found)
      return not is_damaged and (progress ~= nil or found == step.new)
    end
    local is_undone = step.in_place and in_place.undo(step, progress ~= nil)
      or not step.in_place and undo_step(step, may_remove)
    left[#left + 1] = not is_undone and step.path or nil
  end
  return left
end
