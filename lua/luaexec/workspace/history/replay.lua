-- Follows a journal's notes through a model of the tree, to learn what was at each path at first,
-- and where each thing has got to.
local loop = require "luaexec.base.loop"

---A regular file, under whatever names.
---@class ReplayedFile
---@field old? Version as it was first seen; none if the request made it
---@field now? Version as it was last seen
---@field is_open? boolean the request may have changed it since
---@field is_overwritten? boolean it may no longer begin with its old contents
---@field is_remoded? boolean
---@field kept? string the path of those contents
---@field ends? string
---@field names integer how many of its old names have been seen
---@field final? Version where it has been found in the end

---@class ReplayNode
---@field origin string|false the path that it had before the request
---@field children? table<string, ReplayNode>
---@field old? Version
---@field type? string|false false once it is known to be missing; "any" if it was made unseen
---@field now? Version
---@field file? ReplayedFile
---@field is_remoded? boolean
---@field is_foreign? boolean it has come from elsewhere, with all that is in it
---@field is_summed? boolean

---@class Replay
---@field root ReplayNode
---@field olds table<string, ReplayNode> by origin: those that were there
---@field files table<integer, ReplayedFile> by key
---@field unlinked table<integer, ReplayedFile> by key: those that have lost their last name
---@field opened table<integer, ReplayedFile> by the serial of a note
---@field folder? { path: string, node: ReplayNode } the last that was looked in
local Replay = {}
Replay.__index = Replay

---@param parent ReplayNode
---@param name string
---@return ReplayNode
local function child_of(parent, name)
  local children = parent.children or {}
  local origin = parent.origin
  local child = children[name]
    or { origin = origin and (origin == "." and name or origin .. "/" .. name) }
  if parent.is_foreign and not children[name] then
    child.is_foreign = true
  end
  parent.children, children[name] = children, child
  return child
end

---@param path string
---@return ReplayNode parent
---@return string name
function Replay:parent_of(path)
  local above, name = path:match("^(.*)/(.*)$")
  above, name = above or "", name or path
  if not self.folder or self.folder.path ~= above then
    local node = self.root
    for part in above:gmatch("[^/]+") do
      node = child_of(node, part)
    end
    self.folder = { path = above, node = node }
  end
  return self.folder.node, name
end

---@param path string
---@param node ReplayNode
function Replay:put(path, node)
  local parent, name = self:parent_of(path)
  parent.children = parent.children or {}
  parent.children[name] = node
end

---Git's guards put a copy in the place of a file that they have vetted, so its inode may differ.
---@param file ReplayedFile
---@param note Note
---@return boolean
local function may_be(file, note)
  local now = file.now
  return not now
    or file.is_open and now.inode == note.inode
    or now.size == note.size and now.modified == note.modified
end

---Whether what was seen is what the request had left there, or found.
---@param node ReplayNode
---@param note Note
---@return boolean
local function is_as_left(node, note)
  if node.type == nil then
    return (node.origin or node.is_foreign or not note.type) and true or false
  elseif node.type == "any" or not note.type then
    return (node.type ~= false) == (note.type ~= nil)
  end
  return node.type == note.type
    and (node.now and node.now.target) == note.target
    and (not node.file or may_be(node.file, note))
end

---@param node ReplayNode
---@param note Note
function Replay:find_file(node, note)
  local file = node.file or self.files[note.key]
  if not file or not may_be(file, note) then
    file = { old = note, names = 0 }
  end
  file.names = file.names + (node.origin and not node.file and 1 or 0)
  file.now, file.kept = note, file.kept or not file.is_overwritten and note.kept or nil
  node.file = file
  self.files[note.key] = file
end

---What somebody else has put there meanwhile becomes the earlier state: no undo is to lose it.
---@param note Note
---@return ReplayNode
function Replay:see(note)
  local node = note.path == "." and self.root or child_of(self:parent_of(note.path))
  if not is_as_left(node, note) then
    local children = note.type == "directory" and node.children or nil
    node = { origin = note.type and note.path or false, children = children }
    self:put(note.path, node)
  end
  if node.type == nil and node.origin and note.type then
    self.olds[node.origin], node.old = node, note
  end
  node.type, node.now = note.type or false, note.type and note
  if note.type == "file" then
    self:find_file(node, note)
  end
  return node
end

---@param note Note
---@return ReplayedFile?
function Replay:open(note)
  local file
  if note.path == "" then
    file = self.files[note.key] or self.unlinked[note.key] or {}
    file.kept = not file.is_overwritten and note.kept or file.kept
  else
    file = self:see(note).file
  end
  if not file and not note.type then
    file = { names = 0 }
    self:put(note.path, { origin = false, type = "file", file = file })
  end
  if file then
    file.is_open, self.opened[note.serial] = true, file
  end
  return file
end

---@type table<string, fun(self: Replay, note: Note, previous: Note)>
local STEPS = {
  void = function() end,
  glimpse = function(self, note)
    if note.path ~= "" then
      self:see(note)
    end
  end,
  see = function(self, note)
    local node = self:see(note)
    local changed = node.file or node
    changed.is_remoded = true
  end,
  redate = Replay.open,
  append = function(self, note)
    local file = assert(self:open(note))
    file.ends = file.ends or note.ends
  end,
  write = function(self, note)
    local file = self:open(note)
    if file then
      file.is_overwritten = true
    end
  end,
  create = function(self, note)
    self:see(note)
    self:put(note.path, { origin = false, type = "any" })
  end,
  arrive = function(self, note)
    self:put(note.path, { origin = false, type = "any", is_foreign = true })
  end,
  remove = function(self, note)
    self:see(note)
    if note.links == 1 then -- the inode may be used again
      self.unlinked[note.key], self.files[note.key] = self.files[note.key], nil
    end
    self:put(note.path, { origin = false, type = false })
  end,
  move = function(self, note, previous)
    local node = self:see(note)
    self:put(note.path, { origin = false, type = false })
    self:put(previous.path, node)
  end,
  exchange = function(self, note, previous)
    local node, other = self:see(note), self:see(previous)
    self:put(note.path, other)
    self:put(previous.path, node)
  end,
  sum_up = function(self, note)
    self:see(note).is_summed = true
  end,
  settle = function(self, note)
    local file = self.opened[note.serial]
    if file then
      file.now, file.is_open, self.files[note.key] = note, nil, file
    end
  end,
}

---@param notes Note[]
---@return Replay
return function(notes)
  local self = { root = { origin = "." }, olds = {}, files = {}, unlinked = {}, opened = {} }
  setmetatable(self, Replay)
  local last = {} -- of each recorder
  for _, note in ipairs(notes) do
    STEPS[note.kind](self, note, last[note.serial >> 32])
    last[note.serial >> 32] = note
    loop.share()
  end
  return self
end
