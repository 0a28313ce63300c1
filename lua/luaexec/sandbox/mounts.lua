-- The mount steps that give a command its view, under the namespaces engine.
local core = require "luaexec.core"
local devices = require "luaexec.sandbox.devices"
local paths = require "luaexec.base.paths"
local repository = require "luaexec.workspace.repository"
local tables = require "luaexec.base.tables"

local within = paths.within

---@class MountStep: core.MountStep
---@field own? boolean it shows a folder of luaexec's, not the host's
---@field forced? boolean it is there even inside a hidden folder
---@field is_worktree? boolean it stands for the `.git` of one that is out of sight
---@field is_channel? boolean luaexec reads what is written there, even in a dry run
---@field closes? boolean it hides a folder but for what is granted inside

-- Of several steps at one path, the first in this order stands.
local RANK =
  { own = "1", hide = "2", protect = "3", overlay = "4", write = "5", read = "6", link = "7" }

---A supervisor needs no mount to protect a path, and one would keep git from its own files.
---@param view View
---@return Mask[]
local function mounted_masks(view)
  local masks = {}
  for _, mask in ipairs(view.masks) do
    masks[#masks + 1] = (mask.kind == "hide" or not view.is_supervised) and mask or nil
  end
  return masks
end

---@param steps MountStep[]
---@param kind string
---@param list string[]
---@param forced boolean?
local function add_binds(steps, kind, list, forced)
  for _, path in ipairs(list) do
    steps[#steps + 1] = { kind = kind, path = path, source = path, forced = forced }
  end
end

---@param view View
---@return MountStep[]
local function own_folders(view)
  local size = view.settings.tmp_size and tostring(view.settings.tmp_size) or nil
  local steps = {
    { kind = "dev", path = "/dev", own = true, forced = true },
    { kind = "tmpfs", path = "/dev/shm", source = size, own = true, forced = true },
    { kind = "proc", path = "/proc", own = true, forced = true },
  }
  if view.tmp == "private" then
    steps[#steps + 1] = { kind = "tmpfs", path = "/tmp", source = size, own = true, forced = true }
  elseif view.tmp == "workspace" then
    local source = view.state .. "/tmp"
    steps[#steps + 1] =
      { kind = "write", path = "/tmp", source = source, own = true, forced = true }
  end
  if not paths.holder("/", view.read) and not paths.holder("/", view.write) then
    steps[#steps + 1] = { kind = "frame", path = "/", own = true }
  end
  return steps
end

---@param view View
---@param landmarks string[] paths to keep in sight, if they may be read
---@param steps MountStep[]
local function add_landmarks(view, landmarks, steps)
  for _, landmark in ipairs(landmarks) do
    local path, type, links = paths.resolve(landmark)
    if type and view:granted(path) then
      add_binds(steps, paths.holder(path, view.write) and "write" or "read", { path })
      tables.append(view.links, links)
    end
  end
end

---The caller's home is an empty folder rather than a forbidden one: every tool looks there.
---@param home Home
---@param steps MountStep[]
local function add_home(home, steps)
  for path, type in pairs(home.access.closed) do
    local own = home.entered[path]
    steps[#steps + 1] = type
        and { kind = own and "frame" or "hide", path = path, own = own, closes = true }
      or nil
  end
  for path in pairs(home.access.opened) do
    add_binds(steps, "read", { not home.moved[path] and path or nil })
  end
end

---git forgets a worktree whose `.git` is missing. With the real one in an empty folder, it would
---commit the deletion of every file. So that name is there, and leads nowhere.
---@param view View
---@param steps MountStep[]
local function add_worktrees(view, steps)
  if view:granted(view.settings.workspace) then
    local pointers, links = repository.worktree_files(view.settings.workspace)
    for _, path in ipairs(pointers) do
      steps[#steps + 1] =
        { kind = "link", path = path, source = "/dev/null", forced = true, is_worktree = true }
    end
    tables.append(view.links, links)
  end
end

---@param view View
---@param extra MountStep[]
---@return MountStep[] sorted so that what lies in a folder comes right after it
local function candidates(view, extra)
  local steps = tables.append(own_folders(view), extra)
  add_binds(steps, "read", view.read)
  add_binds(steps, "write", view.write)
  add_binds(steps, "write", view:folders_of_unmade())
  add_binds(steps, "read", view.sockets, true)
  add_binds(steps, "write", { view.cache }, true)
  if view.home then
    add_home(view.home, steps)
  end
  add_worktrees(view, steps)
  local resolver = view.masked and "/etc/resolv.conf" or nil -- often a link into the masked /run
  add_landmarks(view, { view.settings.workspace, paths.home(), resolver }, steps)
  for _, link in ipairs(view.links) do
    steps[#steps + 1] = { kind = "link", path = link.path, source = link.source }
  end
  for _, mask in ipairs(mounted_masks(view)) do
    steps[#steps + 1] = mask.type and { kind = mask.kind, path = mask.path }
  end

  local by_order, orders = {}, {}
  for index, step in ipairs(steps) do
    orders[index] = step.path:gsub("/", "\2") .. "\1" .. RANK[step.own and "own" or step.kind]
    by_order[orders[index]] = step.forced and step or by_order[orders[index]] or step
  end
  table.sort(orders)
  for index, order in ipairs(orders) do
    steps[index] = by_order[order]
  end
  return steps
end

---Whether `step` changes anything, given the step that it lies in.
---@param step MountStep
---@param outer MountStep
---@return boolean
local function is_needed(step, outer)
  if outer.closes then
    return step.kind ~= "hide" and step.kind ~= "protect" and step.path ~= outer.path
  elseif outer.kind == "hide" or outer.hides then
    return step.forced == true and step.path ~= outer.path
  elseif step.own or outer.path == step.path and outer.source ~= false then
    return step.own == true and step ~= outer
  elseif step.kind == "hide" then
    return not outer.own or outer.kind == "proc" or outer.kind == "dev"
  elseif step.kind == "protect" then
    return (outer.kind == "write" or outer.kind == "overlay") and not outer.own
  elseif outer.kind == "dev" then -- a read-only mount would make a device useless
    return step.kind ~= "read" or not tables.contains(devices, step.path)
  elseif outer.own then
    return outer.kind ~= "proc"
  end
  return step.kind == "overlay"
    or step.kind == "write" and (outer.kind == "read" or step.forced == true)
end

---@param sorted MountStep[]
---@return MountStep[]
local function needed_steps(sorted)
  local steps, enclosing = {}, { { kind = "read", path = "/", source = false } }
  for _, step in ipairs(sorted) do
    while not within(step.path, enclosing[#enclosing].path) do
      enclosing[#enclosing] = nil
    end
    local outer = enclosing[#enclosing]
    if is_needed(step, outer) then
      if outer.kind == "hide" then -- an empty folder hides as well, and can hold a mount point
        outer.kind, outer.own, outer.hides = "frame", true, true
      end
      step.create = outer.own
      step.optional = step.optional or outer.own
      steps[#steps + 1], enclosing[#enclosing + 1] = step, step
    end
  end
  return steps
end

---Without these a command could move a masked path aside and put its own in its place.
---@param view View
---@return MountStep[] deepest first
local function pins(view)
  local pinned = {}
  ---@param path string
  local function pin_upwards(path)
    while not pinned[path] and path ~= "/" and paths.holder(paths.parent(path), view.write) do
      pinned[path] = core.files.type(path)
      path = paths.parent(path)
    end
  end
  for _, mask in ipairs(mounted_masks(view)) do
    if mask.tree then
      pin_upwards(paths.parent(mask.path))
    end
    for _, link in ipairs(mask.links or {}) do
      pin_upwards(link.path)
    end
  end
  local steps, sorted = {}, tables.sorted_keys(pinned)
  for index = #sorted, 1, -1 do
    steps[#steps + 1] = { kind = "pin", path = sorted[index] }
  end
  return steps
end

---@param view View
---@param extra MountStep[] more to hide or replace
---@return MountStep[]
return function(view, extra)
  local steps = tables.append(needed_steps(candidates(view, extra)), pins(view))
  local seen = {}
  for _, mask in ipairs(mounted_masks(view)) do -- what is missing now is masked if it appears
    local watched = not mask.type and (mask.kind == "hide" or mask.tree) and not seen[mask.path]
    seen[mask.path] = true -- those that hide come first
    steps[#steps + 1] = watched and { kind = mask.kind, path = mask.path, watch_only = true } or nil
  end
  for path, type in pairs(view.home and view.home.access.closed or {}) do
    steps[#steps + 1] = not type and { kind = "hide", path = path, watch_only = true } or nil
  end
  return steps
end
