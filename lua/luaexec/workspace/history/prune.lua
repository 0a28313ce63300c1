-- Keeps a history within its bounds, by thinning and then removing what is oldest.
local conclude = require "luaexec.workspace.history.conclude"
local core = require "luaexec.core"
local disk = require "luaexec.base.disk"
local log = require "luaexec.workspace.history.log"
local storage = require "luaexec.storage"
local tables = require "luaexec.base.tables"
local worker = require "luaexec.base.worker"

local files = core.files

---@class HistoryLimits
---@field age number seconds
---@field size integer

local prune = {}

-- Of the room that the disk would have without it, a history takes no more than this.
local DISK_SHARE = 1 / 4

-- Pruning makes room for more than one request, so that it is rare.
local PRUNED_TO, LOG_SHARE = 7 / 8, 1 / 8

-- One request may keep so much of the whole. With the reserve, that still fits after a pruning.
local REQUEST_SHARE = 2 / 3

-- Each request, the newest first, is sure of a SMALL part of the whole while the RESERVE lasts.
local RESERVE, SMALL = 1 / 8, 1 / 256

---It is a line for each request since the last pruning, so that writers need no lock.
---@param folder string the history's
---@return integer bytes
---@return integer lines
local function read_used(folder)
  local sum, count = 0, 0
  for number in (disk.read(folder .. "/used") or ""):gmatch("%-?%d+") do
    sum, count = sum + (math.tointeger(number) or 0), count + 1
  end
  return math.max(sum, 0), count
end

---@param folder string
---@param bytes integer
function prune.add_used(folder, bytes)
  local file <close> = assert(files.open(folder .. "/used", "append"))
  disk.write_all(file, bytes .. "\n")
end

---@param folder string
---@param limits HistoryLimits
---@param used integer
---@return integer
local function bound(folder, limits, used)
  return math.min(limits.size, math.floor((assert(storage.free_space(folder)) + used) * DISK_SHARE))
end

---@param folder string
---@param limits HistoryLimits
---@return integer how many bytes one request may keep, for which older ones then make way
function prune.room(folder, limits)
  return math.floor(bound(folder, limits, (read_used(folder))) * REQUEST_SHARE)
end

---@param folder string
---@param limits HistoryLimits
---@param most integer
local function prune_log(folder, limits, most)
  local days, size = tables.sorted_keys(files.list(folder .. "/log") or {}), 0
  local oldest = log.day(core.wall_clock() - math.floor(limits.age * 1e9))
  for index = #days, 1, -1 do
    local path = folder .. "/log/" .. days[index]
    if days[index] < oldest or size > most then
      files.remove(path)
    end
    size = size + (files.stat(path) or { size = 0 }).size
  end
end

---@param folder string
---@param limits HistoryLimits
---@param stored table<string, any> by id
---@return HistoryEntry[] those of them that are young enough, the last to end first
local function young_entries(folder, limits, stored)
  local entries, oldest = {}, core.wall_clock() - limits.age * 1e9
  for entry in log.entries(folder) do
    if stored[entry.id] and entry.bytes and entry.ended >= oldest then
      entries[#entries + 1] = entry
    end
  end
  table.sort(entries, function(a, b)
    return a.ended > b.ended
  end)
  return entries
end

---@param entries HistoryEntry[]
---@param most integer
---@return integer[] what each may keep, however large the later ones are
---@return integer sum
local function reserve(entries, most)
  local parts, sum = {}, 0
  for index, entry in ipairs(entries) do
    local part = math.min(entry.bytes, math.floor(most * SMALL))
    parts[index] = sum + part <= most * RESERVE and part or 0
    sum = sum + parts[index]
  end
  return parts, sum
end

---The newest request stays, however large. What the log does not name goes.
---@param folder string
---@param limits HistoryLimits
---@param most integer
---@return integer used
local function prune_kept(folder, limits, most)
  local doomed = files.list(folder .. "/kept") or {}
  for id in pairs(files.list(folder .. "/open") or {}) do
    doomed[id] = nil
  end
  local entries = young_entries(folder, limits, doomed)
  local reserved, used = reserve(entries, most)
  for index, entry in ipairs(entries) do
    used = used - reserved[index]
    local bytes, left = entry.bytes, math.max(math.floor(most * PRUNED_TO) - used, reserved[index])
    if index > 1 and bytes > left and reserved[index] > 0 then
      local is_thinned, rest = pcall(conclude.thin, folder, entry.id, left // 2)
      bytes = is_thinned and rest or bytes
    end
    if index == 1 or bytes <= left then
      doomed[entry.id], used = nil, used + bytes
    end
  end
  for id in pairs(doomed) do
    files.remove(("%s/kept/%s/changes"):format(folder, id)) -- first, since it promises the rest
    disk.remove_tree(folder .. "/kept/" .. id)
  end
  return used
end

---@param folder string
---@param limits HistoryLimits
function prune.now(folder, limits)
  local lock <close> = assert(files.open(folder .. "/kept", "folder"))
  if not lock:lock("exclusive") then
    return
  end
  worker.call(function()
    local most = bound(folder, limits, (read_used(folder)))
    files.remove(folder .. "/used")
    prune_log(folder, limits, math.floor(limits.size * LOG_SHARE))
    prune.add_used(folder, prune_kept(folder, limits, most))
    return true
  end, { keep = lock })
end

---@param folder string
---@param limits HistoryLimits
---@param bytes integer that a request has added
function prune.after(folder, limits, bytes)
  prune.add_used(folder, bytes)
  local used, count = read_used(folder)
  if used > bound(folder, limits, used) or count > 1000 then
    prune.now(folder, limits)
  end
end

return prune
