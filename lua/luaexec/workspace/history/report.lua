-- Reads a history for `log` and `diff`.
local core = require "luaexec.core"
local loop = require "luaexec.base.loop"
local paths = require "luaexec.base.paths"
local tables = require "luaexec.base.tables"
local units = require "luaexec.base.units"

local report = {}

local STATUS = {
  done = "ok",
  nothing = "skipped",
  conflict = "failed",
  failed = "error",
  cancelled = "cancelled",
}

local MOST_NAMED = 200

---@class LogQuery
---@field path? string relative to the workspace: only what changed it, or something below it
---@field limit? integer
---@field before? string an id, or its start
---@field narrow? fun(changes: KeptChange[]): KeptChange[] leaves out what may not be seen

---@class Logged
---@field entry HistoryEntry
---@field changes KeptChange[]
---@field undone_by? string

---A path's last name may be a link, or may be gone.
---@param written string
---@param base string real
---@param workspace string
---@return string? path relative to the workspace, if it lies there
function report.path_of(written, base, workspace)
  local absolute = paths.absolute(written, base)
  local folder, name = absolute:match("^(.*/)([^/]*[^/.][^/]*)$")
  local real = name and paths.join(paths.resolve(folder), name) or paths.resolve(absolute)
  return real == workspace and "."
    or paths.within(real, workspace) and real:sub(#paths.join(workspace, "") + 1)
    or nil
end

---@param changes KeptChange[]
---@param path string
---@return KeptChange[] those at or below it, and the other ends of their renames
local function touching(changes, path)
  local is_wanted, found = {}, {}
  for _, change in ipairs(changes) do
    local is_above = change.summed and paths.within("/" .. path, "/" .. change.path)
    for _, name in ipairs({ change.path, change.from }) do
      if is_above or path == "." or paths.within("/" .. name, "/" .. path) then
        is_wanted[change.path], is_wanted[change.from or change.path] = true, true
      end
    end
  end
  for _, change in ipairs(changes) do
    found[#found + 1] = is_wanted[change.path] and change or nil
  end
  return found
end

---@param store Store
---@param query LogQuery
---@return fun(): Logged? newest first
function report.read(store, query)
  local older, undone_by, left = store:entries(), {}, query.limit or math.huge
  local awaited = query.before and store:entry(query.before).id
  return function()
    for entry in left > 0 and older or function() end do
      loop.share()
      for _, id in ipairs(not undone_by[entry.id] and entry.undoes or {}) do
        undone_by[id] = undone_by[id] or entry.id
      end
      local changes = not awaited and (query.narrow or tables.copy)(store:changes(entry))
      changes = changes and query.path and touching(changes, query.path) or changes
      awaited = awaited ~= entry.id and awaited or nil
      if changes and (changes[1] or not query.path) then
        left = left - 1
        return { entry = entry, changes = changes, undone_by = undone_by[entry.id] }
      end
    end
  end
end

---@param changes KeptChange[]
---@return Change[] as a result has them
local function plain_changes(changes)
  local plain = core.json.list()
  for index, kept in ipairs(changes) do
    plain[index] = { path = kept.path, change = kept.change, type = kept.type, size = kept.size }
    plain[index].summed, plain[index].lost, plain[index].from = kept.summed, kept.lost, kept.from
    loop.share()
  end
  return plain
end

---@param logged Logged
---@return table as JSON has it
function report.plain(logged)
  local entry = logged.entry
  return {
    id = entry.id,
    time = units.timestamp(entry.time),
    kind = entry.kind,
    command = entry.command,
    cwd = entry.cwd,
    status = entry.status,
    exit_code = entry.exit_code,
    counts = entry.counts,
    changes = plain_changes(logged.changes),
    lost = entry.lost,
    undoes = entry.undoes,
    undone_by = logged.undone_by,
    unrecorded = entry.is_unrecorded or nil,
    expired = entry.is_expired or nil,
  }
end

---@param store Store
---@param entry HistoryEntry
---@param changes KeptChange[]? those of undoing it, in place of its own
---@return ChangeSet
function report.change_set(store, entry, changes)
  local versions = store:versions(entry)
  local function read(version, limit)
    return versions:read(version, limit)
  end
  return { changes = changes or store:changes(entry), read = read }
end

---@param undoing Undoing
---@return string[] of the requests that it takes back
function report.ids(undoing)
  local ids = core.json.list()
  for index, entry in ipairs(undoing.undone) do
    ids[index] = entry.id
  end
  return ids
end

---@param undoing Undoing
---@return table with the fields of a result, as far as it has them
function report.plain_undoing(undoing)
  local function first(list)
    return table.move(list, 1, math.min(#list, MOST_NAMED), 1, core.json.list())
  end
  return {
    id = undoing.id,
    status = STATUS[undoing.status],
    ok = undoing.status == "done",
    message = undoing.message,
    undone = report.ids(undoing),
    changes = plain_changes(undoing.status == "done" and undoing.changes or {}),
    conflicts = first(undoing.conflicts),
    left = first(undoing.left),
    hints = first(undoing.hints),
  }
end

return report
