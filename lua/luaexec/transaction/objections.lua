-- Reasons why a transaction's changes must not land.
local core = require "luaexec.core"
local paths = require "luaexec.base.paths"

local objections = {}

---Whether a change is to a covered path, or alters the way to it.
---@param entry Entry
---@param covered string
---@return boolean
local function touches(entry, covered)
  local leads_on = entry.new and entry.new.type == "directory"
  local blocks = entry.new and entry.new.type == "link"
    or entry.old and entry.old.type == "directory" and core.files.type(covered)
  return paths.within(entry.path, covered)
    or paths.within(covered, entry.path) and not leads_on and blocks and true
    or false
end

---@param changed Entry[]
---@param covered string[] hidden and protected paths, and the links that lead to them
---@return Entry[]
function objections.forbidden(changed, covered)
  local found = {}
  for _, entry in ipairs(changed) do
    for _, path in ipairs(covered) do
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
  return entry.old ~= nil or folder and folder.changed > began or false
end

---The changes to paths that somebody else has changed since the transaction began.
---@param changed Entry[]
---@param began integer
---@return Entry[]
function objections.conflicting(changed, began)
  local found = {}
  for _, entry in ipairs(changed) do
    found[#found + 1] = conflicts(entry, began) and entry or nil
  end
  return found
end

return objections
