-- What the writer has to do to carry out an undo's plan. This runs in the writer's worker.
local core = require "luaexec.core"
local find_names = require "luaexec.workspace.history.names"
local fingerprint = require "luaexec.workspace.writer.fingerprint"
local must = require "luaexec.base.must"
local paths = require "luaexec.base.paths"
local storage = require "luaexec.storage"
local tables = require "luaexec.base.tables"
local version = require "luaexec.workspace.history.version"

local files = core.files

local OWNER_ALL = tonumber("700", 8)

---@class UndoBatch: Batch
---@field touches Touch[]
---@field conflicts string[]
---@field moved string[]
---@field plan UndoPlan
---@field children table<string, UndoStep[]> by the path of a folder that is to be made
---@field links table<string, string> by key: a file that restored ones are to be links to
---@field shared table<string, integer> by key: the modes of files that had several names
local Batch = {}
Batch.__index = Batch

---@param step UndoStep
---@return boolean whether it stays, and only gets another mode
function Batch:stays(step)
  local found, wanted = step.found, step.wanted
  if not found or not wanted or found.type ~= wanted.type then
    return false
  end
  return found.type == "directory"
    or found.type == "file" and not wanted.kept and self.plan.versions:same(found, wanted)
end

---Text that takes the place of other text is dated now, or `make` would keep what it has built
---from that. All else gets its old time, or what was built earlier would look up to date.
---@param step UndoStep
---@param slot string
function Batch:copy(step, slot)
  local wanted, versions = assert(step.wanted), self.plan.versions
  local copy <close> = must(files.open(slot, "create"))
  local is_text = true
  if wanted.size > 0 then
    local path = assert(versions:locate(wanted), "its earlier contents are gone")
    local source <close> = must(versions:open(path))
    local has_grown = path == wanted.kept and not wanted.ends -- by a program that had it open
    must(storage.copy(source, copy, has_grown and must(files.stat(path)).size or wanted.size))
    is_text = not (core.read(source, 8000, 0) or ""):find("\0", 1, true)
  end
  must(files.set_mode(slot, wanted.mode))
  if not (is_text and step.found) then
    must(files.set_time(slot, wanted.modified))
  end
end

---@param step UndoStep
---@param slot string
function Batch:make_file(step, slot)
  local key = self.plan.versions:key(step.wanted)
  local other = self.links[key]
  if not (other and storage.make_hard_link(other, slot)) then
    self:copy(step, slot)
  end
  self.links[key] = self.shared[key] and slot or nil
end

---@param step UndoStep
---@param slot string
---@param rights integer? that a folder has to leave its owner
function Batch:make(step, slot, rights)
  local wanted = assert(step.wanted)
  if wanted.type == "file" then
    return self:make_file(step, slot)
  elseif wanted.type == "link" then
    must(files.make_link(slot, wanted.target))
    return
  elseif wanted.type == "directory" then
    must(files.make_folder(slot))
    for _, child in ipairs(self.children[step.path]) do
      self:make(child, slot .. child.path:match("/[^/]*$"))
    end
  else
    must(storage.make_special(slot, wanted.type))
  end
  must(files.set_mode(slot, wanted.mode | (rights or 0)))
end

---The fingerprint has to be of what the plan saw.
---@param step UndoStep
---@return integer?
function Batch:fingerprint(step)
  local workspace = self.plan.workspace
  return (
    fingerprint.of(paths.follow_way(step.path, workspace), function(real, status)
      local inner = self.plan.steps[paths.way_to(real, workspace)]
      local found = inner and inner.found
      local is_known = found and (status.type == "directory" or version.has_same_id(found, status))
      self.conflicts[#self.conflicts + 1] = not is_known and not step.summed and real or nil
    end)
  )
end

---@param step UndoStep
function Batch:replace(step)
  local wanted = step.wanted
  local write =
    { path = paths.follow_way(step.path, self.plan.workspace), old = self:fingerprint(step) }
  local is_closed = wanted and wanted.type == "directory" and wanted.mode & OWNER_ALL ~= OWNER_ALL
  write.folder_mode = wanted and is_closed and wanted.mode or nil
  write.make = wanted
    and function(slot)
      self:make(step, slot, is_closed and OWNER_ALL or nil)
    end
  table.insert(self.writes, write)
end

---A file that was moved is linked to its old place, which costs no copy.
function Batch:find_moved()
  local versions, leaving = self.plan.versions, {}
  for _, step in pairs(self.plan.steps) do
    local found = step.found
    if found and found.type == "file" and not self:stays(step) then
      leaving[versions:key(found)] = step
    end
  end
  for _, step in pairs(self.plan.steps) do
    local wanted = step.wanted
    local key = wanted and wanted.type == "file" and not wanted.kept and versions:key(wanted)
    local from = key and leaving[key]
    if wanted and key and from and from.found.mode == wanted.mode then
      self.links[key] = paths.follow_way(from.path, self.plan.workspace)
      table.insert(self.moved, self.links[key])
    end
  end
end

---A file that had several names gets to share those that are left.
function Batch:find_siblings()
  local versions, inodes, modes = self.plan.versions, {}, self.shared
  for _, step in pairs(self.plan.steps) do
    local wanted = step.wanted
    if wanted and wanted.type == "file" and wanted.links > 1 and not self:stays(step) then
      modes[versions:key(wanted)], inodes[wanted.inode] = wanted.mode, true
      for _, holder in ipairs(versions:kin(wanted)) do
        inodes[holder.version.inode] = true
      end
    end
  end
  for path, status in pairs(find_names(self.plan.workspace, inodes)) do
    local key, step = versions:key(status), self.plan.steps[path]
    if modes[key] and (step and self:stays(step) or not step and modes[key] == status.mode) then
      self.links[key] = self.plan.workspace .. "/" .. path
    end
  end
end

---@param plan UndoPlan
---@return Batch
return function(plan)
  local self = { writes = {}, touches = {}, conflicts = {}, moved = {}, plan = plan }
  self.children, self.links, self.shared = {}, {}, {}
  setmetatable(self, Batch)
  self:find_moved()
  self:find_siblings()
  local replaced = {}
  for _, path in ipairs(tables.sorted_keys(plan.steps)) do
    local step, above = plan.steps[path], path:match("^(.*)/")
    local cover = above
    while cover and not replaced[cover] do
      cover = cover:match("^(.*)/")
    end
    self.children[path] = {}
    if cover then
      table.insert(self.children[above] or {}, step.wanted and step)
    elseif self:stays(step) then
      local real = paths.follow_way(path, plan.workspace)
      table.insert(self.touches, { path = real, mode = step.wanted.mode, since = 0 })
    else
      replaced[path] = true
      self:replace(step)
    end
  end
  return self
end
