-- Reads an overlay's upper layer against the real tree. The cost follows the change, not the tree.
local core = require "luaexec.core"
local disk = require "luaexec.base.disk"
local loop = require "luaexec.base.loop"
local storage = require "luaexec.storage"
local tables = require "luaexec.base.tables"

local files = core.files

local OWNER_READ, OWNER_ALL = tonumber("400", 8), tonumber("700", 8)

---One path that the command touched.
---@class Entry
---@field path string in the real tree
---@field held string in the upper layer
---@field old core.Stat? what the real tree has; with neither, somebody else has deleted it too
---@field new core.Stat? what the command left
---@field change "added"|"modified"|"deleted"|nil nil if at most its time differs
---@field copied boolean? it began as a copy of a real file
---@field children Entry[]

---@param path string
---@param held string
---@param old core.Stat
---@return Entry
local function deleted(path, held, old)
  loop.share()
  local entry = { path = path, held = held, old = old, change = "deleted", children = {} }
  local names = old.type == "directory" and assert(files.list(path, loop.share)) or {}
  for _, name in ipairs(tables.sorted_keys(names)) do
    local child = files.stat(path .. "/" .. name)
    entry.children[#entry.children + 1] = child and deleted(path .. "/" .. name, held, child)
  end
  return entry
end

---@param entry Entry
---@return boolean
local function is_unchanged(entry)
  local old, new = assert(entry.old), assert(entry.new)
  if old.type ~= new.type or old.mode ~= new.mode then
    return false
  elseif new.type == "file" then
    return old.size == new.size and disk.same_contents(entry.path, entry.held)
  end
  return new.type ~= "link" or files.read_link(entry.path) == files.read_link(entry.held)
end

local survey

---@param entry Entry whose new type is a folder
---@param modes table<integer, integer>
---@param opaque boolean nothing of the real folder shows through
local function survey_folder(entry, modes, opaque)
  local merges = entry.old and entry.old.type == "directory"
  local held = assert(files.list(entry.held, loop.share))
  local names = merges
      and opaque
      and tables.overlay(assert(files.list(entry.path, loop.share)), held)
    or held
  for _, name in ipairs(tables.sorted_keys(names)) do
    local path = entry.path .. "/" .. name
    local child =
      survey(path, entry.held .. "/" .. name, merges and files.stat(path) or nil, modes, opaque)
    entry.children[#entry.children + 1] = child
  end
end

---@param path string
---@param held string
---@param old core.Stat?
---@param modes table<integer, integer> by inode, as they were before they were opened up
---@param opaque boolean? a folder above it was made anew
---@return Entry?
function survey(path, held, old, modes, opaque)
  loop.share()
  local new, problem, reason = files.stat(held)
  assert(new or reason == core.ENOENT, problem)
  if not new or new.type == "device" then -- the only device that can be there marks a deletion
    return old and deleted(path, held, old) or new and { path = path, held = held, children = {} }
  end
  local needed = new.type == "directory" and OWNER_ALL or new.type == "file" and OWNER_READ or 0
  new.mode = modes[new.inode] or new.mode
  if new.mode & needed ~= needed then
    modes[new.inode] = new.mode
    assert(files.set_mode(held, new.mode | needed))
  end
  local made_anew, copied = storage.overlay_marks(held)
  local entry = { path = path, held = held, old = old, new = new, copied = copied, children = {} }
  entry.change = not old and "added" or not is_unchanged(entry) and "modified" or nil
  if new.type == "directory" then
    survey_folder(entry, modes, opaque or made_anew)
  elseif old then
    entry.children = deleted(path, held, old).children
  end
  return entry
end

---@param tree string real
---@param upper string
---@return Entry
return function(tree, upper)
  return assert(survey(tree, upper, assert(files.stat(tree)), {}))
end
