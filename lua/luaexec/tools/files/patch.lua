-- apply_patch's work, inside the sandbox. Every edit is made in memory before any file changes.
local bounds = require "luaexec.tools.files.bounds"
local commit = require "luaexec.tools.files.commit"
local core = require "luaexec.core"
local fail = require "luaexec.base.fail"
local read = require "luaexec.tools.files.read"
local update = require "luaexec.tools.patch.update"

---@class PatchOrder: Order
---@field edits Edit[]
---@field paths string[] absolute

---What one path is to become.
---@class FileChange
---@field path string real
---@field shown string
---@field contents? string nil if it is to go
---@field mode? integer if it is not to be the usual one

local MAX_FILE = 256 << 20

---The files as the edits so far have left them.
---@class Draft
---@field bounds? Bounds
---@field changes FileChange[]
---@field by_path table<string, FileChange>
local Draft = {}
Draft.__index = Draft

---@param change FileChange
function Draft:record(change)
  bounds.check(self.bounds, change.path, change.shown, "write")
  local earlier = self.by_path[change.path]
  if earlier then
    earlier.contents, earlier.mode = change.contents, change.mode
  else
    self.changes[#self.changes + 1], self.by_path[change.path] = change, change
  end
end

---A link that the patch has deleted leads nowhere.
---@param path string absolute
---@return string real
function Draft:follow(path)
  local itself = bounds.locate(path, true)
  return self.by_path[itself] and itself or bounds.locate(path)
end

---@param path string real
---@param shown string
---@return string contents
---@return integer? mode
function Draft:read(path, shown)
  local change = self.by_path[path]
  if change then
    return change.contents or fail("%s was deleted or moved earlier in the patch", shown),
      change.mode
  end
  local status = read.status(self.bounds, path, shown)
  if status.size > MAX_FILE then
    fail("%s is too large to patch: it has more than %d MiB", shown, MAX_FILE >> 20)
  end
  return read.contents(self.bounds, path, shown, MAX_FILE), status.mode
end

---@param path string real
---@param shown string
---@param contents string
---@param mode integer? by default, that of the file that is there
function Draft:write(path, shown, contents, mode)
  local existing = self.by_path[path]
    or core.files.type(path) and read.status(self.bounds, path, shown)
  mode = mode or existing and existing.mode or nil
  self:record({ path = path, shown = shown, contents = contents, mode = mode })
end

---@param path string real but for its last name
---@param shown string
function Draft:delete(path, shown)
  if self.by_path[path] then
    self:read(path, shown)
  elseif core.files.type(path) ~= "link" then
    read.status(self.bounds, path, shown)
  end
  self:record({ path = path, shown = shown })
end

---@param edit Edit
---@param source string
---@param target string?
function Draft:update(edit, source, target)
  local real = self:follow(source)
  local contents, mode = self:read(real, edit.path)
  contents = edit.chunks[1] and update(contents, edit.chunks, edit.path) or contents
  if target then
    self:delete(bounds.locate(source, true), edit.path)
  end
  self:write(target and self:follow(target) or real, edit.move_to or edit.path, contents, mode)
end

---@param order PatchOrder
---@return FileChange[]
local function changes_of(order)
  local draft = setmetatable({ bounds = order.bounds, changes = {}, by_path = {} }, Draft)
  for _, edit in ipairs(order.edits) do
    local source = order.paths[edit.source]
    if edit.kind == "add" then
      draft:write(draft:follow(source), edit.path, edit.contents)
    elseif edit.kind == "delete" then
      draft:delete(bounds.locate(source, true), edit.path)
    else
      draft:update(edit, source, order.paths[edit.target])
    end
  end
  return draft.changes
end

---@param order PatchOrder
---@return table answer
return function(order)
  local drafted, changes = pcall(changes_of, order)
  if not drafted then
    fail("%s\nNo file was changed.", changes)
  end
  commit(changes, order.bounds)
  return {}
end
