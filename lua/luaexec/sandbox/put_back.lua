-- Compares protected paths with their baselines after a run, and undoes what changed.
local baseline = require "luaexec.sandbox.baseline"
local core = require "luaexec.core"
local disk = require "luaexec.base.disk"
local paths = require "luaexec.base.paths"
local state = require "luaexec.workspace.state"
local storage = require "luaexec.storage"
local tables = require "luaexec.base.tables"

local files = core.files

local WRITABLE = tonumber("222", 8)

---@class Tampering
---@field paths string[]
---@field displaced string? the folder that keeps what the command had put there
---@field problems string[] about what could not be undone

---@class Repair
---@field box Sandbox
---@field baseline Baseline
---@field changed table<string, true>
---@field displaced string?
---@field problems string[]
local Repair = {}
Repair.__index = Repair

---Takes the command's version out of the way, without losing it.
---@param path string
function Repair:displace(path)
  self.changed[path] = true
  disk.while_open(paths.parent(path), function()
    local kept = pcall(function()
      self.displaced = self.displaced or state.displaced(self.box:hold_state())
      disk.make_folders(paths.parent(self.displaced .. path))
      disk.move(path, self.displaced .. path)
    end)
    if not kept then
      local beside = ("%s.displaced-%x"):format(self.baseline.path, math.random(0))
      assert(files.rename(path, beside))
    end
  end)
end

---A link takes no room on a full disk. Where all fails, no part of a file is left in its place.
---@param path string
---@param node Node
function Repair:refill(path, node)
  local copy = node.copy and self.baseline.store .. "/" .. node.copy
  local is_whole, problem
  if copy then
    is_whole, problem = pcall(disk.copy_file, copy, path)
  else
    is_whole, problem = pcall(disk.write, path, node.contents)
  end
  if not is_whole then
    files.remove(path)
    if not (copy and storage.make_hard_link(copy, path)) then
      error(copy and ("%s; its copy is %s"):format(problem, copy) or problem, 0)
    end
  end
end

---@param path string
---@param node Node
function Repair:recreate(path, node)
  if node.signature then
    error(path .. " could not be read before the run, so there is no copy of it", 0)
  elseif node.source then
    assert(files.make_link(path, node.source))
    return
  elseif node.copy or node.contents then
    self:refill(path, node)
    files.set_time(path, node.modified)
  elseif node.entries then
    assert(files.make_folder(path))
    for name, entry in pairs(node.entries) do
      self:recreate(path .. "/" .. name, entry)
    end
  end
  files.set_mode(path, node.mode)
end

---@param path string
---@param node Node
---@param status core.Stat
---@return boolean
function Repair:holds_the_same(path, node, status)
  if status.type ~= node.type then
    return false
  elseif node.copy then
    local untouched = node.mode & WRITABLE == 0 and node.copy == baseline.signature(status)
    return untouched or disk.same_contents(path, self.baseline.store .. "/" .. node.copy)
  end
  if node.contents then
    return status.size == #node.contents and disk.read(path) == node.contents
  elseif node.signature then
    return node.signature == baseline.signature(status)
  end
  return node.type ~= "link" or files.read_link(path) == node.source
end

---@param path string
---@param node Node?
function Repair:reconcile(path, node)
  local status = files.stat(path)
  if status and node and status.type == node.type and status.mode ~= node.mode then
    self.changed[path] = true
    files.set_mode(path, node.mode)
  end
  if status and not (node and self:holds_the_same(path, node, status)) then
    self:displace(path)
    status = nil
  end
  if node and not status then
    self.changed[path] = true
    disk.while_open(paths.parent(path), function()
      self:recreate(path, node)
    end)
  elseif node and node.entries then
    disk.while_open(path, function()
      for name in pairs(tables.overlay(node.entries, assert(files.list(path)))) do
        self:reconcile(path .. "/" .. name, node.entries[name])
      end
    end)
  end
end

---Makes the folders above the path real folders again, from the writable tree down.
---@param folder string
function Repair:clear_way(folder)
  if folder ~= self.baseline.tree then
    self:clear_way(paths.parent(folder))
  end
  local status, needed = files.stat(folder), self.baseline.node ~= nil
  if status and status.type == "directory" then
    disk.open_up(folder)
    return
  elseif status and (needed or status.type == "link") then
    self:displace(folder)
  end
  if needed then
    assert(files.make_folder(folder))
  end
end

function Repair:check_log()
  local path, before = self.baseline.path, assert(self.baseline.node)
  local now = files.stat(path)
  if not (now and now.inode == before.inode and now.size >= before.size) then
    error("there is no copy of the audit log", 0)
  end
end

function Repair:run()
  local path, node = self.baseline.path, self.baseline.node
  local type, reason = files.type(path)
  if node and node.inode then
    return self:check_log()
  elseif not type and not node and (reason == core.ENOENT or reason == core.ENOTDIR) then
    return
  elseif not type then
    self:clear_way(paths.parent(path))
  end
  self:reconcile(path, node)
  if not node and self.displaced then
    baseline.tell_others(self.displaced, path)
  end
end

---@param box Sandbox
---@return Tampering?
return function(box)
  local repair = setmetatable({ box = box, changed = {}, problems = {} }, Repair)
  for _, each in ipairs(box.baselines) do
    repair.baseline = each
    local done, problem = pcall(repair.run, repair)
    if not done then
      repair.changed[each.path] = true
      repair.problems[#repair.problems + 1] = problem
    end
  end
  local changed = tables.sorted_keys(repair.changed)
  for index, path in ipairs(changed) do
    changed[index] = paths.relative(path, box.view.settings.workspace)
  end
  return changed[1]
    and { paths = changed, displaced = repair.displaced, problems = repair.problems }
end
