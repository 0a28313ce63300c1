-- What a request has changed, as it is stored. Paths may be any bytes.
local disk = require "luaexec.base.disk"
local loop = require "luaexec.base.loop"

---@class KeptChange
---@field path string relative to the workspace
---@field change "added"|"modified"|"deleted"|"same" the last only ties two versions of equal contents
---@field type string
---@field size integer
---@field old? Version
---@field new? Version
---@field from? string the path from which this very file was moved
---@field summed? boolean it stands for a whole folder that tools make again
---@field lost? boolean the earlier state was not kept

local changes_file = {}

local COUNT = "<I4"
local CHANGE = "<s4s1s4B" -- the path, the change, from, and flags; then the old and the new version
local VERSION = "<s1I2i8i8i8I4s2s1s1s2"
local CHECKSUM = "<i8" -- it ends the file, which is not synced
local SUMMED, LOST, HAS_OLD, HAS_NEW = 1, 2, 4, 8

---@param change table a KeptChange but for its type and size
---@return KeptChange
function changes_file.complete(change)
  local last = assert(change.new or change.old)
  change.type, change.size = last.type, last.type == "directory" and 0 or last.size
  return change
end

---@param version Version?
---@param skipped integer how much of a kept file's path is its folder
---@return string
local function pack(version, skipped)
  return version
      and VERSION:pack(
        version.type,
        version.mode,
        version.size,
        version.modified,
        version.inode,
        version.links,
        version.target or "",
        version.kept and version.kept:sub(skipped + 1) or "",
        version.source or "",
        version.ends or ""
      )
    or ""
end

---@param folder string the request's
---@param changes KeptChange[]
---@return string
function changes_file.pack(folder, changes)
  local rows, skipped = { COUNT:pack(#changes) }, #folder + 1
  for index, change in ipairs(changes) do
    local flags = (change.summed and SUMMED or 0) | (change.lost and LOST or 0)
    flags = flags | (change.old and HAS_OLD or 0) | (change.new and HAS_NEW or 0)
    rows[index + 1] = CHANGE:pack(change.path, change.change, change.from or "", flags)
      .. pack(change.old, skipped)
      .. pack(change.new, skipped)
    loop.share()
  end
  return table.concat(rows)
end

---FNV-1a over words, since bytes would take too long.
---@param text string
---@param length integer of the part that counts
---@return string
local function checksum(text, length)
  local sum, whole = length, length - length % 8
  for at = 1, whole, 8 do
    sum = (sum ~ CHECKSUM:unpack(text, at)) * 0x100000001b3
  end
  return CHECKSUM:pack(sum ~ CHECKSUM:unpack(("c8"):pack(text:sub(whole + 1, length))))
end

---@param folder string the request's
---@param changes KeptChange[]
---@return integer size
function changes_file.write(folder, changes)
  local text = changes_file.pack(folder, changes)
  disk.write(folder .. "/changes", text .. checksum(text, #text))
  return #text
end

---@param text string
---@return string?
local function unless_empty(text)
  return text ~= "" and text or nil
end

---@param text string
---@param at integer
---@param folder string
---@return Version
---@return integer next
local function unpack(text, at, folder)
  local type, mode, size, modified, inode, links, target, kept, source, ends, next =
    VERSION:unpack(text, at)
  local version =
    { type = type, mode = mode, size = size, modified = modified, inode = inode, links = links }
  version.target, version.kept = unless_empty(target), kept ~= "" and folder .. "/" .. kept or nil
  version.source, version.ends = unless_empty(source), unless_empty(ends)
  return version, next
end

---@param text string
---@param at integer
---@param folder string the request's
---@return KeptChange
---@return integer next
function changes_file.unpack(text, at, folder)
  local path, kind, from, flags, next = CHANGE:unpack(text, at)
  local change = { path = path, change = kind, from = unless_empty(from) }
  change.summed, change.lost = flags & SUMMED ~= 0 or nil, flags & LOST ~= 0 or nil
  if flags & HAS_OLD ~= 0 then
    change.old, next = unpack(text, next, folder)
  end
  if flags & HAS_NEW ~= 0 then
    change.new, next = unpack(text, next, folder)
  end
  return changes_file.complete(change), next
end

---@param text string
---@param at integer
---@return string type
---@return integer size
---@return integer modified
---@return integer next
local function skim_version(text, at)
  local type, _, size, modified, _, _, _, _, _, _, next = VERSION:unpack(text, at)
  return type, size, modified, next
end

---`old` and `new` are types. The size and the time are the old version's.
---@alias Skimmer fun(at: integer, path: string, sum: boolean, old?: string, new?: string, size: integer, time: integer)

---Makes no tables.
---@param text string
---@param visit Skimmer
function changes_file.skim(text, visit)
  local count, at = COUNT:unpack(text)
  for _ = 1, count do
    local path, _, _, flags, next = CHANGE:unpack(text, at)
    local old, new, size, modified = nil, nil, 0, 0
    if flags & HAS_OLD ~= 0 then
      old, size, modified, next = skim_version(text, next)
    end
    if flags & HAS_NEW ~= 0 then
      new, _, _, next = skim_version(text, next)
    end
    visit(at, path, flags & SUMMED ~= 0, old, new, size, modified)
    at = next
    loop.share()
  end
end

---@param text string
---@param folder string
---@return KeptChange[]
local function parse(text, folder)
  local changes, count, at = {}, COUNT:unpack(text)
  for index = 1, count do
    changes[index], at = changes_file.unpack(text, at, folder)
    loop.share()
  end
  return changes
end

---@param folder string the request's
---@return KeptChange[]? nil if the file is gone, or a power cut has torn it
function changes_file.read(folder)
  local text = disk.read(folder .. "/changes") or ""
  local is_whole = #text > 8 and text:sub(-8) == checksum(text, #text - 8)
  return is_whole and parse(text, folder) or nil
end

return changes_file
