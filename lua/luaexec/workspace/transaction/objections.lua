-- Reasons why a transaction's changes must not land.
local core = require "luaexec.core"
local loop = require "luaexec.base.loop"
local paths = require "luaexec.base.paths"

local objections = {}

---Whether a change is to a masked path, or alters the way to it.
---@param entry Entry
---@param masked string
---@return boolean
local function touches(entry, masked)
  if paths.within(entry.path, masked) then
    return true
  end
  local old, new = entry.old and entry.old.type, entry.new and entry.new.type
  if not paths.within(masked, entry.path) or new == "directory" then
    return false
  end
  return new == "link" or old == "directory" and core.files.type(masked) ~= nil
end

---@param changed Entry[]
---@param masked string[] hidden and protected paths, and the links that lead to them
---@return Entry[]
function objections.forbidden(changed, masked)
  local found = {}
  for _, entry in ipairs(changed) do
    loop.share()
    for _, path in ipairs(masked) do
      if touches(entry, path) then
        found[#found + 1] = entry
        break
      end
    end
  end
  return found
end

---@param entry Entry
---@param began integer nanoseconds
---@return boolean
local function conflicts(entry, began)
  local now = core.files.stat(entry.path)
  if now then
    return now.changed > began
  end
  -- Gone from the real tree, though the command's version was copied from there. A file that the
  -- command renamed looks the same, so the folder has to have changed too.
  local folder = entry.copied and core.files.stat(paths.parent(entry.path))
  return entry.old ~= nil or not entry.new or folder and folder.changed > began or false
end

---Moving a folder into place changes the times of nothing in it. It shows as a folder that has
---changed with no change to its entries, in a parent that has changed too.
---@param folder string
---@param workspace string
---@param began integer
---@return boolean
local function was_swapped(folder, workspace, began)
  if not paths.within(folder, workspace) then
    return false
  end
  local above = paths.parent(folder)
  local status, parent = core.files.stat(folder), core.files.stat(above)
  local moved = status and status.changed > began and status.modified <= began
  return moved and parent and parent.changed > began
    or folder ~= "/" and was_swapped(above, workspace, began)
end

---The paths that the command has written, and somebody else too since the transaction began. Equal
---contents are no excuse: two commands that each add 1 to a counter write the same.
---@param tops Entry[]
---@param workspace string
---@param began integer
---@return string[]
function objections.conflicting(tops, workspace, began)
  local found, swapped = {}, {}
  ---@param entry Entry
  local function examine(entry)
    local folder = paths.parent(entry.path)
    if entry.change or not entry.new or entry.new.type ~= "directory" then
      if entry.old and swapped[folder] == nil then
        swapped[folder] = was_swapped(folder, workspace, began)
      end
      found[#found + 1] = (conflicts(entry, began) or entry.old and swapped[folder]) and entry.path
        or nil
    end
    for _, child in ipairs(entry.children) do
      examine(child)
    end
  end
  for _, top in ipairs(tops) do
    examine(top)
  end
  return found
end

return objections
