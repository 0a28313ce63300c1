-- Looks at the real tree where a request has been, for what it has left at each path.
local core = require "luaexec.core"
local disk = require "luaexec.base.disk"
local find_names = require "luaexec.workspace.history.names"
local loop = require "luaexec.base.loop"
local tables = require "luaexec.base.tables"
local version = require "luaexec.workspace.history.version"

local OWNER_LOOKS = tonumber("500", 8)

---@class Left
---@field version Version
---@field node ReplayNode

---@class HistorySurvey
---@field workspace string
---@field olds table<string, ReplayNode>
---@field news table<string, Left>
---@field died? integer by when the request was dead, if nobody saw it end
---@field is_partial? boolean something could not be looked at
local Survey = {}
Survey.__index = Survey

---A file that somebody else has changed since is given as the request left it.
---@param file ReplayedFile
---@param found Version?
---@return Version?
local function file_as_left(file, found)
  local now = file.now
  local is_itself = found and found.type == "file" and (not now or now.inode == found.inode)
  if not now or is_itself and file.is_open then
    return is_itself and found or nil
  end
  local left = tables.copy(now)
  left.kept, left.ends, left.modified = nil, nil, file.is_open and 0 or now.modified
  if found and is_itself then
    left.mode, left.links = file.is_remoded and found.mode or now.mode, found.links
  end
  return left
end

---@param node ReplayNode
---@param found Version?
---@return Version?
local function as_left(node, found)
  if node.file then
    return file_as_left(node.file, found)
  end
  local is_itself = found and node.now and found.type == node.now.type
  return (not node.now or is_itself and node.is_remoded) and found or node.now
end

---@param node ReplayNode
---@param found Version?
---@return Version? with no time, if it has been written since the request died
function Survey:as_left(node, found)
  local left, died = as_left(node, found), self.died
  local is_written = left
    and left == found
    and left.type == "file"
    and (node.file or not node.origin)
  if died and is_written then
    local status = found --[[@as core.Stat]]
    if status.modified > died and status.changed > died then
      return tables.overlay(status, { modified = 0 })
    end
  end
  return left
end

---A thing that was moved with its folder has not been noted, and is as it was.
---@param node ReplayNode
---@param found Version
function Survey:adopt(node, found)
  node.type = found.type
  if node.origin then
    node.old, self.olds[node.origin] = tables.copy(found), node
  end
end

---@param node ReplayNode
---@param path string
---@param is_whole boolean all that is in it has to be listed
function Survey:visit_children(node, path, is_whole)
  local prefix = path == "." and "" or path .. "/"
  local children = node.children or {}
  if is_whole then
    local names = core.files.list(self.workspace .. "/" .. path)
    self.is_partial = self.is_partial or not names
    for name in pairs(names or {}) do
      children[name] = children[name] or { origin = node.origin and node.origin .. "/" .. name }
      children[name].is_foreign = children[name].type == nil and node.is_foreign
        or children[name].is_foreign
    end
  end
  for name, child in pairs(children) do
    if child.type ~= false or child.children then
      self:visit(child, prefix .. name)
    end
  end
end

---@param node ReplayNode
---@param path string
function Survey:visit(node, path)
  local is_whole = node.is_foreign or node.origin and node.origin ~= path
  local real, found = self.workspace .. "/" .. path, nil
  loop.share()
  if node.type or is_whole then
    local _, errno
    found, _, errno = version.at(real)
    self.is_partial = self.is_partial or errno == core.ENAMETOOLONG
    if found and node.type == nil then
      self:adopt(node, found)
    end
    local left = node.type and self:as_left(node, found)
    self.news[path] = left and { version = left, node = node } or nil
  end
  local is_folder = found and found.type == "directory"
  local function descend()
    self:visit_children(node, path, is_whole and is_folder and not node.is_summed or false)
  end
  if found and is_folder and found.mode & OWNER_LOOKS ~= OWNER_LOOKS then
    disk.while_open(real, descend)
  elseif is_folder or node.children then
    descend()
  end
end

---`cp -p` can change the contents and leave the size and the time.
---@param file ReplayedFile that was there before
---@param mode integer? that it has been left with
---@return boolean
local function may_differ(file, mode)
  local old, now = assert(file.old), assert(file.now)
  return file.is_open
    or file.is_overwritten
    or not version.has_same_id(old, now)
    or old.mode ~= (mode or now.mode)
end

---A file that was changed in place has changed under all of its names.
---@param files table<integer, ReplayedFile>
function Survey:add_other_names(files)
  local wanted, likely, modes = {}, {}, {}
  for _, left in pairs(self.news) do
    if left.node.file and left.node.file.is_remoded then
      modes[left.node.file] = left.version.mode
    end
  end
  for _, file in pairs(files) do
    local old = file.old
    if old and old.links > file.names and old.links > 1 and may_differ(file, modes[file]) then
      local first = old --[[@as Note]]
      wanted[old.inode], likely[first.path:match("^.*/") or ""] = file, true
    end
  end
  for path, status in pairs(find_names(self.workspace, wanted, likely)) do
    local file, seen = wanted[status.inode], self.news[path] and self.news[path].node
    local moved_from = seen and not seen.file and seen.origin -- with its folder
    local origin = moved_from or not seen and not self.olds[path] and path
    if origin then
      local node = { origin = origin, type = "file", old = file.old, file = file }
      self.olds[origin] = node
      local found = version.at(self.workspace .. "/" .. path)
      self.news[path] = { version = assert(self:as_left(node, found)), node = node }
    end
  end
end

---@param replay Replay
---@param workspace string
---@param died integer?
---@return HistorySurvey
return function(replay, workspace, died)
  local self = { workspace = workspace, olds = replay.olds, news = {}, died = died }
  setmetatable(self, Survey)
  self:visit(replay.root, ".")
  self:add_other_names(replay.files)
  return self
end
