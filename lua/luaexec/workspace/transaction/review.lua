-- A finished transaction before its policy: the list of changes, and then committing them or not.
local core = require "luaexec.core"
local disk = require "luaexec.base.disk"
local fail = require "luaexec.base.fail"
local lazy = require "luaexec.base.lazy"
local loop = require "luaexec.base.loop"
local notes = require "luaexec.workspace.writer.notes"
local objections = require "luaexec.workspace.transaction.objections"
local paths = require "luaexec.base.paths"
local tables = require "luaexec.base.tables"

local batch_of = lazy "luaexec.workspace.transaction.batch"
local writers = lazy "luaexec.workspace.writer"

---@class Change
---@field path string relative to the workspace
---@field change "added"|"modified"|"deleted"
---@field type string
---@field size integer of a file or a link; what it was, if it is deleted

---@class Review
---@field transaction Transaction
---@field tops Entry[]
---@field changed Entry[] sorted by path
---@field ending? Ending of the commit
local Review = {}
Review.__index = Review

---@param entry Entry
---@param changed table<string, Entry> by path
local function collect(entry, changed)
  loop.share()
  changed[entry.path] = entry.change and entry
  for _, child in ipairs(entry.children) do
    collect(child, changed)
  end
end

---@param entry Entry
---@return string
function Review:name(entry)
  local workspace = self.transaction.workspace
  return entry.path == workspace and "." or paths.relative(entry.path, workspace)
end

---@param path string
---@param status core.Stat?
---@return string? a file's bytes or a link's target
local function contents(path, status)
  if status and status.type == "link" then
    return assert(core.files.read_link(path))
  end
  return status and status.type == "file" and assert(disk.read(path)) or nil
end

---@return boolean
function Review:has_landed()
  return self.ending ~= nil and self.ending.status == "done"
end

---@return Change[]
function Review:changes()
  local changes, entries, methods = core.json.list(), {}, {}
  function methods.old(change)
    local entry = entries[change.path]
    if self:has_landed() and entry.old then
      fail("change:old() is gone once the changes have landed; call it in `success`")
    end
    return contents(entry.path, entry.old)
  end
  function methods.new(change)
    local entry = entries[change.path]
    if self.ending and not self:has_landed() and entry.new and not core.files.type(entry.held) then
      fail("change:new() is gone with the commit that failed; call it in `success`")
    end
    return contents(self:has_landed() and entry.path or entry.held, entry.new)
  end
  local class = { __index = methods }
  for index, entry in ipairs(self.changed) do
    local status, path = assert(entry.new or entry.old), self:name(entry)
    local size = status.type == "directory" and 0 or status.size
    loop.share()
    entries[path] = entry
    changes[index] =
      setmetatable({ path = path, change = entry.change, type = status.type, size = size }, class)
  end
  return changes
end

---For a diff, while the changes are still held back.
---@return ChangeSet
function Review:change_set()
  local changes, places = self:changes(), {} ---@type table[], table<Version, string>
  for index, entry in ipairs(self.changed) do
    changes[index] = tables.overlay(changes[index], { old = entry.old, new = entry.new })
    places[entry.old or entry], places[entry.new or entry] = entry.path, entry.held
  end
  local function read(version)
    local is_read, found = pcall(contents, places[version], version)
    return is_read and found or nil
  end
  return { changes = changes, read = read }
end

---@param result Result
---@param status Status
---@param why string
function Review:refuse(result, status, why)
  local outcome = self.ending and self.ending.is_partial and "only part" or "nothing"
  result.status, result.ok, result.message = status, false, ("%s landed: %s"):format(outcome, why)
end

---@param list string[] real paths
---@return string
function Review:names(list)
  return notes.names(list, self.transaction.workspace)
end

---@param result Result
function Review:refuse_forbidden(result)
  local masked, forbidden = tables.sorted_keys(self.transaction.masked), {}
  for index, entry in ipairs(objections.forbidden(self.changed, masked)) do
    forbidden[index] = entry.path
    result.tampered = tables.append(result.tampered or {}, { self:name(entry) })
  end
  if forbidden[1] and (result.ok or result.status == "failed") then
    self:refuse(result, "failed", "protected paths changed: " .. self:names(forbidden))
  end
end

---@param result Result
function Review:note_broken_links(result)
  local shared = {}
  for _, entry in ipairs(self.changed) do
    local is_file = entry.change == "modified" and entry.old.type == "file"
    shared[#shared + 1] = is_file and entry.old.links > 1 and entry.path or nil
  end
  if shared[1] then
    table.insert(
      result.hints,
      "in a transaction, other hard links keep the old contents of " .. self:names(shared)
    )
  end
end

---@return boolean
function Review:is_empty()
  for _, top in ipairs(self.tops) do
    if top.change or top.children[1] then
      return false
    end
  end
  return true
end

---@param result Result
---@param cancelled Latch
---@param history Historian?
function Review:commit(result, cancelled, history)
  local workspace, trees = self.transaction.workspace, tables.sorted_keys(self.transaction.layers)
  local writer <close> = writers.open({
    workspace = workspace,
    trees = trees,
    cancelled = cancelled,
    hints = result.hints,
    history = history,
  })
  local ending = writer:commit(function()
    return batch_of(self.tops, workspace, self.transaction.began)
  end)
  self.ending = ending
  if ending.status == "done" then
    self:note_broken_links(result)
  elseif ending.status == "conflict" then
    self:refuse(
      result,
      "failed",
      "changed meanwhile by somebody else: " .. self:names(ending.paths)
    )
  elseif ending.status == "cancelled" then
    self:refuse(result, "cancelled", "the request was cancelled")
  else
    self:refuse(result, "error", notes.failure(ending, workspace))
  end
end

---Commits the changes if the result is `ok` and nothing speaks against it.
---@param result Result
---@param cancelled Latch
---@param history Historian?
function Review:conclude(result, cancelled, history)
  self:refuse_forbidden(result)
  if self.transaction.is_dry_run then
    return
  elseif result.ok and not self:is_empty() then
    self:commit(result, cancelled, history)
  end
  local count = #result.changes
  if not result.ok and count > 0 and not (self.ending and self.ending.is_partial) then
    local subject = count == 1 and "1 change was" or count .. " changes were"
    table.insert(result.hints, subject .. " discarded with the transaction")
  end
end

---@param transaction Transaction
---@return Review
return function(transaction)
  local self, by_path = { transaction = transaction, tops = transaction:survey(), changed = {} }, {}
  for _, top in ipairs(self.tops) do
    collect(top, by_path)
  end
  for index, path in ipairs(tables.sorted_keys(by_path)) do
    self.changed[index] = by_path[path]
  end
  return setmetatable(self, Review)
end
