-- Turns what a patch's worker has drafted into a batch for the writer, which is outside the sandbox
-- and so takes no path on the worker's word.
local check_guards = require "luaexec.tools.files.guards"
local core = require "luaexec.core"
local disk = require "luaexec.base.disk"
local fail = require "luaexec.base.fail"
local must = require "luaexec.base.must"
local paths = require "luaexec.base.paths"
local storage = require "luaexec.storage"
local toolkit = require "luaexec.toolkit"

local files = core.files

local GONE_AT_ONCE = 'cannot write %s: with sandbox.tmp = "private", it would be gone at once'
local FILE_MODE, FOLDER_MODE, SET_GROUP =
  tonumber("666", 8), tonumber("777", 8), tonumber("2000", 8)

---A file to write, or a new folder with what is to be in it.
---@class PatchNode
---@field change? FileChange
---@field children? table<string, PatchNode>

---@class PatchBatch: Batch
---@field view? View
---@field engine string
---@field by_path table<string, Write>
---@field nodes table<string, PatchNode>
local Batch = {}
Batch.__index = Batch

---Where the host has the file that the sandbox shows at this path. Raises unless it may be written.
---@param change FileChange
---@return string
function Batch:on_host(change)
  local view, path = self.view, change.path
  if not core.paths.is_tidy(path) then
    fail("cannot write %s: it has no real path", change.shown)
  end
  if not view then
    return path
  end
  local tmp = view.tmp == "workspace" and view.state .. "/tmp"
  if self.engine == "namespaces" and view:behind_tmp(path) then
    return tmp and tmp .. path:sub(#"/tmp" + 1) or fail(GONE_AT_ONCE, change.shown)
  end
  if not (tmp and paths.within(path, tmp) or view:writable(path)) then
    fail("cannot write %s: it is outside sandbox.write", change.shown)
  end
  check_guards(view, change)
  return path
end

---Whether a file has to be overwritten, since a new one could not take its place or its owner.
---@param path string
---@return boolean
function Batch:must_stay(path)
  local folder = paths.parent(path)
  local old, above = files.stat(path), files.stat(folder)
  if not old or not above or old.type ~= "file" then
    return false
  end
  local uid, gid = core.identity()
  gid = above.mode & SET_GROUP ~= 0 and above.gid or gid
  local is_granted_alone = self.view and self.view:writable(path) and not self.view:writable(folder)
  return old.uid ~= uid
    or old.gid ~= gid
    or is_granted_alone
    or storage.mount_of(path) ~= storage.mount_of(folder)
end

---@param node PatchNode
---@param path string
local function make(node, path)
  if node.change then
    local file <close> = must(files.open(path, "create"))
    disk.write_all(file, node.change.contents)
    must(files.set_mode(path, node.change.mode or FILE_MODE & ~toolkit.creation_mask()))
    return
  end
  must(files.make_folder(path))
  local inherited = must(files.stat(path)).mode & SET_GROUP
  must(files.set_mode(path, inherited | FOLDER_MODE & ~toolkit.creation_mask()))
  for name, child in pairs(node.children) do
    make(child, path .. "/" .. name)
  end
end

---@param path string
---@param old integer?
---@return Write
function Batch:write_at(path, old)
  if not self.by_path[path] then
    self.by_path[path] = { path = path, old = old }
    table.insert(self.writes, self.by_path[path])
  end
  return self.by_path[path]
end

---A new folder is one write, with everything in it. It may take the name of a deleted file.
---@param path string
---@param node PatchNode
---@param change FileChange
function Batch:place(path, node, change)
  local folder, name = paths.parent(path), path:match("[^/]*$")
  local above = self.nodes[folder]
  local type = not above and not self.by_path[folder] and files.type(folder)
  if self.nodes[path] or above and above.change or type and type ~= "directory" then
    fail("cannot write %s: one name would have to be both a file and a folder", change.shown)
  end
  self.nodes[path] = node
  if type then
    local write = self:write_at(path, node.change and change.old)
    write.in_place = node.change and (change.in_place or self:must_stay(path)) or nil
    function write.make(slot)
      make(node, slot)
    end
  elseif above then
    above.children[name] = node
  else
    self:place(folder, { children = { [name] = node } }, change)
  end
end

---@param changes FileChange[]
---@param view View? none without a sandbox
---@param engine string
---@return Batch
return function(changes, view, engine)
  local self = { writes = {}, view = view, engine = engine, by_path = {}, nodes = {} }
  setmetatable(self, Batch)
  for _, change in ipairs(changes) do
    if not change.contents and change.old then
      self:write_at(self:on_host(change), change.old)
    end
  end
  for _, change in ipairs(changes) do
    if change.contents then
      self:place(self:on_host(change), { change = change }, change)
    end
  end
  return self
end
