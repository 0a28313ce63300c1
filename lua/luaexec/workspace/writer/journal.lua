-- The record of a commit, from which any later luaexec can take it back or tidy up after it.
--
--     STATE/journal    a Journal, as Lua source; it is on disk before the first file is replaced
--     STATE/done-ID    exists once every file has been, and the commit stands
local core = require "luaexec.core"
local disk = require "luaexec.base.disk"
local fail = require "luaexec.base.fail"
local paths = require "luaexec.base.paths"
local serial = require "luaexec.base.serial"
local sync = require "luaexec.workspace.writer.sync"
local tables = require "luaexec.base.tables"

local files = core.files

---@class Journal
---@field version integer
---@field mark string the path of that file
---@field stages string[]
---@field steps Step[]
---@field attributes Attributes[]
---@field kept string the folder for versions that are somebody else's work
---@field notes? string[] in place of all the rest: how it ended, after luaexec had been killed

---One path's change. The slot holds the new version before it, and the old one after.
---@class Step
---@field path string
---@field slot string in a stage
---@field old? integer a fingerprint; none for an addition
---@field new? integer none for a deletion
---@field old_count? integer of the entries, if it is a tree
---@field new_count? integer
---@field in_place? boolean

local journal = {}

journal.VERSION = 2

---@param state string the workspace's folder in the state
---@return string
function journal.path(state)
  return state .. "/journal"
end

---Returns once the journal is on disk, with the files that it speaks of before it.
---@param state string
---@param record table
---@param staged string[]?
function journal.write(state, record, staged)
  local draft = state .. "/journal.new"
  record.version = journal.VERSION
  serial.write(draft, record)
  sync.all(tables.append({ draft }, staged), record.stages)
  assert(files.rename(draft, journal.path(state)))
  sync.all({ state })
end

---@param state string
---@return string
function journal.new_mark(state)
  return ("%s/done-%x"):format(state, math.random(0))
end

---@param mark string
function journal.mark_done(mark)
  assert(files.open(mark, "create")):close()
  local synced, problem = pcall(sync.all, { paths.parent(mark) })
  if not synced then
    files.remove(mark)
    error(problem, 0)
  end
end

---Once this returns, no power cut brings the journal back, and so its mark may go.
---@param state string
function journal.remove(state)
  files.remove(state .. "/journal.new")
  if files.type(journal.path(state)) then
    assert(files.remove(journal.path(state)))
    sync.all({ state })
  end
end

---@param state string
---@return Journal|FirstJournal|nil
function journal.read(state)
  local path = journal.path(state)
  if not files.type(path) then
    return nil
  end
  local parsed, record = pcall(serial.decode, disk.read(path) or "", path)
  local version = parsed and type(record) == "table" and math.tointeger(record.version)
  if version and version > journal.VERSION then
    fail("%s is from a newer luaexec, which has to end that commit", path)
  elseif not version or not (record.stages or record.notes) then
    fail(
      "%s is damaged or unreadable, so the workspace may hold part of a commit; look it over, "
        .. "with any .luaexec-* folder in it and the stage beside the journal, and then remove "
        .. "the journal",
      path
    )
  end
  return record
end

return journal
