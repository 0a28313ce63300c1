-- A workspace's history, for those who read it.
local changes_file = require "luaexec.workspace.history.changes_file"
local compare = require "luaexec.workspace.history.compare"
local conclude = require "luaexec.workspace.history.conclude"
local core = require "luaexec.core"
local fail = require "luaexec.base.fail"
local folders = require "luaexec.workspace.history.folder"
local lazy = require "luaexec.base.lazy"
local log = require "luaexec.workspace.history.log"
local new_versions = require "luaexec.workspace.history.versions"
local paths = require "luaexec.base.paths"
local tables = require "luaexec.base.tables"
local text = require "luaexec.base.text"
local version = require "luaexec.workspace.history.version"

local is_equal = lazy "luaexec.workspace.history.equal"
local prune = lazy "luaexec.workspace.history.prune"

local files = core.files

---@class Store
---@field workspace string
---@field folder string
---@field loaded table<string, KeptChange[]> by id
local Store = {}
Store.__index = Store

---With the ties between versions, which are no changes.
---@param entry HistoryEntry
---@return KeptChange[]
function Store:all_changes(entry)
  local id = entry.id
  local kept, journal = self.folder .. "/kept/" .. id, self.folder .. "/open/" .. id
  ---@type KeptChange[]?
  local changes = self.loaded[id] or entry.bytes and changes_file.read(kept)
  if not changes and not entry.bytes and files.type(journal) then
    local is_read, so_far, is_partial = pcall(compare, journal, kept, self.workspace, true)
    changes = is_read and so_far or changes_file.read(kept)
    entry.is_unrecorded = entry.is_unrecorded or is_read and is_partial or nil
  end
  self.loaded[id] = changes or nil
  entry.is_expired = not changes and entry.bytes and true or nil
  return changes or {}
end

---@param entry HistoryEntry
---@return KeptChange[] sorted by path; of a running request, those so far
function Store:changes(entry)
  local changes = {}
  for _, change in ipairs(self:all_changes(entry)) do
    changes[#changes + 1] = change.change ~= "same" and change or nil
  end
  return changes
end

---@return fun(): HistoryEntry? newest first
function Store:entries()
  local next_entry, open = log.entries(self.folder), files.list(self.folder .. "/open") or {}
  return function()
    local entry = next_entry()
    if entry then
      local is_open = open[entry.id] and not entry.bytes
      entry = tables.overlay(conclude.summary(is_open and self:all_changes(entry) or {}), entry)
      entry.status = entry.status or is_open and "running" or "killed"
      local list = ("%s/kept/%s/changes"):format(self.folder, entry.id)
      entry.is_expired = entry.bytes and not files.type(list) or nil
    end
    return entry
  end
end

---@param prefix string of an id
---@return HistoryEntry
function Store:entry(prefix)
  local found, shown = nil, text.excerpt(prefix)
  for entry in self:entries() do
    if prefix ~= "" and entry.id:sub(1, #prefix) == prefix:lower() then
      found = not found and entry or fail("several requests have an id that begins with %s", shown)
      if #prefix == #entry.id then
        break
      end
    end
  end
  return found or fail("no request here has the id %s; `luaexec log` lists them", shown)
end

---@param entry HistoryEntry
---@return HistoryEntry[] it and all later ones, oldest first
function Store:since(entry)
  local newest_first, list = {}, {}
  for later in self:entries() do
    newest_first[#newest_first + 1] = later
    if later.id == entry.id then
      break
    end
  end
  for index = #newest_first, 1, -1 do
    list[#list + 1] = newest_first[index]
  end
  return list
end

---@param entry HistoryEntry
---@return Versions of it and all later ones
function Store:versions(entry)
  return new_versions(self.workspace, function()
    local lists = {}
    for _, later in ipairs(self:since(entry)) do
      lists[#lists + 1] = self:all_changes(later)
    end
    return lists
  end)
end

---A file that was modified and has kept its id has other bytes, whatever that id suggests.
---@param change KeptChange a modification
---@param versions Versions
---@return boolean
local function is_to_no_effect(change, versions)
  local old, new = assert(change.old), assert(change.new)
  return not version.has_same_id(old, new) and is_equal(versions, change.path, old, new)
end

---`git status` rewrites the index, and a test run its caches.
---@param entry HistoryEntry
---@return boolean
function Store:matters(entry)
  local versions = self:versions(entry)
  for _, change in ipairs(self:changes(entry)) do
    local is_idle = change.change == "modified"
      and (change.summed or is_to_no_effect(change, versions))
    if not is_idle then
      return true
    end
  end
  return entry.is_expired or false
end

---@return HistoryEntry?
function Store:last_change()
  for entry in self:entries() do
    local counts = entry.counts
    local has_changes = counts.added + counts.modified + counts.deleted > 0
    if entry.is_partial or has_changes and self:matters(entry) then
      return entry
    end
  end
end

local history = {}

---@param folder string real
---@return Store? that of the nearest workspace, from this folder upwards, that has a history
function history.find(folder)
  while not folders.exists(folders.of(folder), folder) do
    if folder == "/" then
      return nil
    end
    folder = paths.parent(folder)
  end
  local self = setmetatable({ workspace = folder, folder = folders.of(folder), loaded = {} }, Store)
  local gained = conclude.orphans(self)
  if gained > 0 then
    pcall(prune.add_used, self.folder, gained) -- the next request prunes, which knows the limits
  end
  return self
end

return history
