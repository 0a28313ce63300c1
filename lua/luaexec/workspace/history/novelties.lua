-- The files that running requests have plainly made from nothing. A build removes its own files
-- hundreds of times, so this reads each note once, where a replay would read them all each time.
local core = require "luaexec.core"
local journal = require "luaexec.workspace.history.journal"

---@class Novelties
---@field folder string the history's
---@field journals table<string, integer> how much has been read of each that is open, by id
---@field written table<string, true> the paths at which files have been made, or put
---@field settled table<integer, Note> by inode: how files were when they were closed
---@field older table<integer, true> the inodes of files that were found there
---@field displaced table<string|integer, true> the last names and the times of those that have gone
---@field has_moved_folder? boolean
local Novelties = {}
Novelties.__index = Novelties

local DISPLACES = { remove = true, move = true, exchange = true }

---@param note Note
function Novelties:take(note)
  if note.kind == "settle" then
    self.settled[note.inode] = note
  elseif not note.type then
    self.written[note.path] = true
  elseif note.type == "directory" then
    self.has_moved_folder = self.has_moved_folder or note.kind == "move" or note.kind == "exchange"
  else
    local is_own = self.written[note.path] and not self.older[note.inode]
    self.older[note.inode] = not is_own or nil
    if not is_own and DISPLACES[note.kind] then
      self.displaced[note.path:match("[^/]*$")], self.displaced[note.modified] = true, true
    end
  end
end

---@param id string
---@param offset integer
---@return integer offset of the first note that has not been read
function Novelties:read(id, offset)
  local notes, next = journal.read_on(("%s/open/%s"):format(self.folder, id), offset, "")
  for _, note in ipairs(notes) do
    self:take(note)
  end
  return next
end

function Novelties:refresh()
  local open = core.files.list(self.folder .. "/open") or {}
  for id in pairs(self.journals) do
    if not open[id] then
      self:forget()
      break
    end
  end
  for id in pairs(open) do
    self.journals[id] = not id:find("%.new$") and self:read(id, self.journals[id] or 0) or nil
  end
end

function Novelties:forget()
  self.journals, self.written, self.settled, self.older, self.displaced = {}, {}, {}, {}, {}
  self.has_moved_folder = nil
end

---@param stat core.Stat? to ask only about a file like this one
---@return boolean whether a file that they found there may have gone elsewhere
function Novelties:has_displaced(stat)
  local has_gone = stat and self.displaced[stat.modified] or not stat and next(self.displaced)
  return (self.has_moved_folder or has_gone) and true or false
end

---@param path string relative
---@param stat core.Stat
---@return boolean false if it takes a replay to tell
function Novelties:has(path, stat)
  local settled = self.settled[stat.inode]
  return self.written[path] == true
    and not self.older[stat.inode]
    and not self.displaced[stat.modified]
    and not self.displaced[path:match("[^/]*$")]
    and (not settled or settled.modified == stat.modified)
end

---@param folder string the history's
---@return Novelties
return function(folder)
  local self = setmetatable({ folder = folder }, Novelties)
  self:forget()
  return self
end
