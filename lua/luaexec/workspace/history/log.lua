-- The list of a workspace's requests: a file of JSON lines for each day, only ever appended to.
-- A request has one line or several. Its first has its `time`, and later ones add to that.
local core = require "luaexec.core"
local disk = require "luaexec.base.disk"
local loop = require "luaexec.base.loop"
local must = require "luaexec.base.must"
local tables = require "luaexec.base.tables"

---@class HistoryEntry
---@field id string
---@field time integer when it came, in nanoseconds
---@field kind string a request's, or "undo"
---@field command string redacted, and untrusted
---@field cwd? string
---@field status string a result's, "running" or "killed"
---@field exit_code? integer
---@field counts { added: integer, modified: integer, deleted: integer }
---@field lost integer how many of its changes cannot be undone
---@field undoes? string[] ids
---@field ended? integer when its changes were listed, if it made any
---@field bytes? integer that those take
---@field limits? HistoryLimits the policy's, then
---@field is_unrecorded? boolean it may have changed more than is listed
---@field is_partial? boolean it has certainly changed more, as on a full disk
---@field is_discarding? boolean the user was asked, and let it destroy their work
---@field is_expired? boolean its changes have been pruned

local log = {}

local NUMBERS = { "time", "ended", "bytes", "lost" }
local NO_COUNTS = { added = 0, modified = 0, deleted = 0 }

---@param time integer
---@return string
function log.day(time)
  return os.date("!%Y-%m-%d", time // 1000000000) --[[@as string]]
end

---@param folder string the history's
---@param fields table
---@return boolean is_first of its day
function log.add(folder, fields)
  local file <close> =
    must(core.files.open(("%s/log/%s"):format(folder, log.day(core.wall_clock())), "append"))
  local last = file:seek(-1) and core.read(file)
  local line = core.json.encode(fields) .. "\n"
  disk.write_all(file, last and last ~= "\n" and "\n" .. line or line)
  return not last
end

---@param folder string
---@return fun(): string? the lines, newest first
local function lines_of(folder)
  local days, lines = tables.sorted_keys(core.files.list(folder .. "/log") or {}), {}
  return function()
    while not lines[1] and days[1] do
      for line in (disk.read(folder .. "/log/" .. table.remove(days)) or ""):gmatch("[^\n]+") do
        lines[#lines + 1] = line
      end
    end
    return table.remove(lines)
  end
end

---@param fields any
---@return boolean whether it has what readers count and sort by
local function is_sound(fields)
  if type(fields) ~= "table" or type(fields.id) ~= "string" then
    return false
  end
  local counts = fields.counts or NO_COUNTS
  for _, name in ipairs(NUMBERS) do
    if fields[name] and not math.tointeger(fields[name]) then
      return false
    end
  end
  return type(counts) == "table" and (counts.added and counts.modified and counts.deleted) ~= nil
end

---A line that is damaged, as by a full disk or a power cut, is skipped.
---@param folder string the history's
---@return fun(): HistoryEntry? as they were written, newest first
function log.entries(folder)
  local next_line, later = lines_of(folder), {}
  return function()
    for line in next_line do
      loop.share()
      local is_whole, fields = pcall(core.json.decode, line)
      if is_whole and is_sound(fields) then
        local entry = tables.overlay(fields, later[fields.id])
        later[fields.id] = not fields.time and entry or nil
        if fields.time then
          entry.kind, entry.command = entry.kind or "exec", entry.command or ""
          return entry
        end
      end
    end
  end
end

return log
