-- Makes one change of a file that was deleted in one place and added in another.
local git_files = require "luaexec.workspace.git.files"
local loop = require "luaexec.base.loop"
local new_likeness = require "luaexec.diff.likeness"
local tables = require "luaexec.base.tables"

---A change whose `change` may be "renamed". It then has `from`, and `old` is what was there.
---@class ShownChange
---@field path string
---@field change "added"|"modified"|"deleted"|"renamed"
---@field type string
---@field old? Version
---@field new? Version
---@field from? string
---@field is_edited? boolean as well as renamed
---@field summed? boolean
---@field lost? boolean

---@class Renames
---@field single table<string, KeptChange> what was added or deleted, and has no other end yet
---@field renamed table<string, ShownChange> by the new path
local Renames = {}
Renames.__index = Renames

---Pairs two paths, and then the folders above them for as long as those came and went too.
---@param from string?
---@param to string?
---@param is_edited boolean? if that is known
function Renames:pair(from, to, is_edited)
  local gone, come = self.single[from], self.single[to]
  if not (gone and gone.old and come and come.new and gone.type == come.type) then
    return
  elseif is_edited == nil and gone.type == "file" then
    is_edited = gone.old.size ~= come.new.size or gone.old.modified ~= come.new.modified
  elseif gone.type == "link" then
    is_edited = gone.old.target ~= come.new.target or gone.size ~= come.size
  end
  local renamed =
    { change = "renamed", from = from, old = gone.old, lost = gone.lost, is_edited = is_edited }
  self.single[gone.path], self.single[come.path] = nil, nil
  self.renamed[come.path] = tables.overlay(come, renamed)
  local old_folder, old_name = gone.path:match("^(.*)/(.*)")
  local new_folder, new_name = come.path:match("^(.*)/(.*)")
  if old_name == new_name then
    self:pair(old_folder, new_folder)
  end
end

---Whatever has the same name in a folder that has moved has moved with it, even if it was saved anew.
---@param changes KeptChange[]
function Renames:pair_by_place(changes)
  for _, change in ipairs(changes) do
    local folder, name = change.path:match("^(.*)(/.*)")
    local above = self.renamed[folder]
    self:pair(above and above.from .. name, change.path)
    loop.share()
  end
end

---@param changes KeptChange[]
---@param read fun(version: Version, limit: integer): string?
function Renames:pair_by_contents(changes, read)
  local files = { added = {}, deleted = {} }
  for _, change in ipairs(changes) do
    if self.single[change.path] and change.type == "file" then
      table.insert(files[change.change], change)
    end
  end
  local likeness = files.added[1] and files.deleted[1] and new_likeness(files.deleted, read)
  for _, added in ipairs(likeness and files.added or {}) do
    local origin, is_edited = likeness:origin_of(added)
    self:pair(origin and origin.path, added.path, is_edited)
  end
end

---@param changes KeptChange[] sorted by path
---@param read? fun(version: Version, limit: integer): string? without it, contents are not compared
---@return ShownChange[]
return function(changes, read)
  local self, is_source, shown = setmetatable({ single = {}, renamed = {} }, Renames), {}, {}
  for _, change in ipairs(changes) do
    local is_single = change.change ~= "modified" and not git_files.folder(change.path)
    self.single[change.path] = is_single and change or nil
    loop.share()
  end
  for _, change in ipairs(changes) do
    self:pair(change.from, change.path)
  end
  if read then
    self:pair_by_contents(changes, read)
  end
  self:pair_by_place(changes)
  for _, renamed in pairs(self.renamed) do
    is_source[renamed.from] = true
  end
  for _, change in ipairs(changes) do
    shown[#shown + 1] = not is_source[change.path] and (self.renamed[change.path] or change) or nil
  end
  return shown
end
