-- What the writer has to do to make the real tree what the command saw.
local core = require "luaexec.core"
local disk = require "luaexec.base.disk"
local fingerprint = require "luaexec.workspace.writer.fingerprint"
local must = require "luaexec.base.must"
local objections = require "luaexec.workspace.transaction.objections"
local storage = require "luaexec.storage"

local files = core.files

local OWNER_READ_WRITE, OWNER_ALL = tonumber("600", 8), tonumber("700", 8)

---@class TransactionBatch: Batch
---@field touches Touch[]
---@field began integer
---@field copies table<integer, string> by inode, so that hard links survive a copy
local Batch = {}
Batch.__index = Batch

---For a state folder on another file system.
---@param entry Entry
---@param staged string
function Batch:copy(entry, staged)
  local new = assert(entry.new)
  if self.copies[new.inode] and storage.make_hard_link(self.copies[new.inode], staged) then
    return
  elseif new.type == "file" then
    disk.copy_file(entry.held, staged)
  elseif new.type == "link" then
    must(files.make_link(staged, must(files.read_link(entry.held))))
  else
    must(storage.make_special(staged, new.type))
  end
  self.copies[new.inode] = staged
end

---Puts an entry that is wholly new into the stage.
---@param entry Entry
---@param staged string
---@param rights integer? that a folder has to leave its owner
function Batch:gather(entry, staged, rights)
  local new = assert(entry.new)
  if new.type == "directory" then
    must(files.make_folder(staged))
    for _, child in ipairs(entry.children) do
      self:gather(child, staged .. child.path:match("/[^/]*$"))
    end
  else
    if entry.copied then
      files.set_mode(entry.held, OWNER_READ_WRITE)
      storage.remove_overlay_mark(entry.held)
    end
    if not files.rename(entry.held, staged) then
      self:copy(entry, staged)
    end
  end
  must(files.set_time(staged, new.modified))
  assert(new.type == "link" or files.set_mode(staged, new.mode | (rights or 0)))
end

---@param entry Entry
function Batch:replace(entry)
  local new, write =
    entry.new, { path = entry.path, old = entry.old and fingerprint.of(entry.path) }
  local is_closed = new and new.type == "directory" and new.mode & OWNER_ALL ~= OWNER_ALL
  write.folder_mode = new and is_closed and new.mode or nil
  write.make = new
    and function(slot)
      self:gather(entry, slot, is_closed and OWNER_ALL or nil)
    end
  table.insert(self.writes, write)
end

---@param entry Entry
---@return boolean is_replaced
function Batch:add(entry)
  local old, new = entry.old, entry.new
  local merges = old and new and old.type == "directory" and new.type == "directory"
  if
    not old
    or not new
    or not merges and (entry.change or new.type == "file" and new.links > 1)
  then
    self:replace(entry)
    return true
  end
  local is_redated = false -- as any folder is whose entries change
  for _, child in ipairs(entry.children) do
    is_redated = self:add(child) or is_redated
  end
  local is_recent = new.modified > self.began and new.modified <= core.wall_clock()
  local needs_time = is_redated and not is_recent or not is_redated and old.modified ~= new.modified
  if entry.change or needs_time then
    local touch = { path = entry.path, since = self.began, mode = entry.change and new.mode }
    touch.modified = needs_time and new.modified or nil
    table.insert(self.touches, touch)
  end
  return false
end

---Conflicts are looked for last, so that any later change shows in a fingerprint.
---@param tops Entry[] one for each tree
---@param workspace string
---@param began integer
---@return Batch
return function(tops, workspace, began)
  local self = setmetatable({ writes = {}, touches = {}, copies = {}, began = began }, Batch)
  for _, top in ipairs(tops) do
    self:add(top)
  end
  self.conflicts = objections.conflicting(tops, workspace, began)
  return self
end
