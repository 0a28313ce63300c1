-- git trusts the paths in its index: `git restore .` would write an entry named `.git/hooks/x` or
-- `../x`. An index is too large to review at each change, so it is checked when the command ends.
-- See gitformat-index(5).
local core = require "luaexec.core"
local disk = require "luaexec.base.disk"
local git_syntax = require "luaexec.workspace.git_syntax"
local loop = require "luaexec.base.loop"
local must = require "luaexec.base.must"
local paths = require "luaexec.base.paths"
local text = require "luaexec.base.text"

local index = {}

local LARGEST = 512 << 20
local STAT_SIZE, EXTENDED, LONG_NAME = 40, 0x4000, 0xfff
local GONE = { [core.ENOENT] = true, [core.ENOTDIR] = true, [core.ELOOP] = true }

---@param name string
---@return boolean
local function leads_astray(name)
  local whole = "/" .. name .. "/"
  return name:byte() == 47 -- a slash
    or whole:find("/.", 1, true) ~= nil
      and (whole:find("/../", 1, true) or whole:lower():find("/.git/", 1, true)) ~= nil
end

---In version 4 a name begins with a part of the one before.
---@param data string
---@param at integer
---@param previous string
---@return string kept
---@return integer next
local function shared_part(data, at, previous)
  local byte = data:byte(at)
  local dropped = byte & 127
  while byte > 127 do
    at = at + 1
    byte = data:byte(at)
    dropped = (dropped + 1) << 7 | byte & 127
  end
  assert(dropped >= 0 and dropped <= #previous)
  return previous:sub(1, #previous - dropped), at + 1
end

---Raises unless git's threads, which start where a table of offsets says, read the same entries.
---@param data string
---@param at integer after the entries
---@param hash_size integer
---@param starts table<integer, integer> by offset, how many entries precede one that stands alone
local function check_offsets(data, at, hash_size, starts)
  local signature, _, offset = (">c4I4I4"):unpack(data, #data - 2 * hash_size - 11)
  assert(signature ~= "EOIE" or offset == at - 1)
  while signature == "EOIE" and at <= #data - hash_size - 7 do
    local name, body, after = (">c4s4"):unpack(data, at)
    local total = 0
    for place = 5, name == "IEOT" and #body - 7 or 0, 8 do
      local start, count = (">I4I4"):unpack(body, place)
      assert(starts[start] == total)
      total = total + count
    end
    assert(total <= (">I4"):unpack(data, 9))
    at = after
  end
end

---Raises if the entries are malformed.
---@param data string
---@param hash_size integer
---@param visit fun(name: string, at: integer, stands_alone: boolean)
---@return integer at after the entries
local function each_entry(data, hash_size, visit)
  local version, count, at = (">I4I4"):unpack(data, 5)
  local name = ""
  for number = 0, count - 1 do
    local flags, from = (">I2"):unpack(data, at + STAT_SIZE + hash_size)
    local kept = ""
    from = from + (flags & EXTENDED ~= 0 and 2 or 0)
    if version == 4 then
      kept, from = shared_part(data, from, name)
    end
    local rest, after = ("z"):unpack(data, from)
    name = kept .. rest
    assert(math.min(#name, LONG_NAME) == flags & LONG_NAME)
    visit(name, at, kept == "")
    at = version == 4 and after or at + (after - at + 7 & ~7)
    if number % 4096 == 4095 then
      loop.share()
    end
  end
  return at
end

---Raises if an entry leads out of the working tree, or if git could read them otherwise.
---@param data string
---@param hash_size integer
local function check(data, hash_size)
  local starts, count = {}, 0
  local after = each_entry(data, hash_size, function(name, at, stands_alone)
    assert(not leads_astray(name))
    starts[at - 1], count = stands_alone and count or nil, count + 1
  end)
  if count > 0 then
    check_offsets(data, after, hash_size, starts)
  end
end

---What an index has staged, without the times and sizes that git refreshes as it likes.
---@param data string
---@return string? a NUL, a name, a NUL and more for each entry; nil if it is no index
function index.staged(data)
  for _, hash_size in ipairs(data:find("^DIRC") and { 20, 32 } or {}) do
    local entries = {}
    local is_read = pcall(each_entry, data, hash_size, function(name, at)
      local mode, rest = data:sub(at + 24, at + 27), at + STAT_SIZE
      entries[#entries + 1] = "\0" .. name .. "\0" .. mode .. data:sub(rest, rest + hash_size + 1)
    end)
    if is_read then
      return table.concat(entries)
    end
  end
end

---Whether a path that begins so may be tracked. Only version 4 does not spell each one out.
---@param path string an index
---@param start string
---@return boolean
function index.file_may_list(path, start)
  local data = disk.read(path, LARGEST) or ""
  local names = data:find("^DIRC\0\0\0[\2\3]") and data or index.staged(data)
  return not names or names:find(start, 1, true) ~= nil
end

---@param folder string a git folder
---@param start string
---@return boolean
function index.may_list(folder, start)
  for name in pairs(core.files.list(folder) or {}) do
    if index.is_one(name) and index.file_may_list(folder .. "/" .. name, start) then
      return true
    end
  end
  return false
end

---@param sight GitSight
---@param folder string a git folder
---@return integer
local function hash_size_in(sight, folder)
  local shared = sight:type(folder .. "/commondir") and folder:match("^(.*)/worktrees/[^/]+$")
  local config = sight:read((shared or folder) .. "/config") or ""
  return git_syntax.get(config, "extensions.objectformat") == "sha256" and 32 or 20
end

---Raises unless the file is safe.
---@param sight GitSight
---@param folder string
---@param name string
local function examine(sight, folder, name)
  local path = folder .. "/" .. name
  local data = assert(disk.read(sight.root .. path, LARGEST))
  if data:find("^DIRC") then -- git refuses anything else
    assert(#data < LARGEST)
    check(data, hash_size_in(sight, folder))
  end
  if assert(core.files.stat(sight.root .. path)).links > 1 then
    sight:renew(path, data)
  end
end

---@param name string in lower case
---@return boolean
function index.is_one(name)
  return name == "index" or name:find("^sharedindex%.") ~= nil
end

---A command may have closed the folder, or one above it. Its user would open them again.
---@param root string
---@param folder string
local function open_way_to(root, folder)
  if folder ~= "/" and select(2, core.files.type(root .. folder)) == core.EACCES then
    open_way_to(root, paths.parent(folder))
  end
  disk.open_up(root .. folder)
end

---Moves a forged index aside. Raises if there may be one still.
---@param sight GitSight
---@param folder string a git folder, or what was one
---@return string? hint
function index.disarm(sight, folder)
  open_way_to(sight.root, folder)
  local entries, problem, reason = core.files.list(sight.root .. folder)
  local hint
  for name, type in pairs(must(entries or GONE[reason] and {}, problem, reason)) do
    if
      type == "file"
      and index.is_one(name:lower())
      and not pcall(examine, sight, folder, name)
    then
      local aside = ("%s/unsafe-index-%08x"):format(folder, math.random(0) >> 32)
      assert(core.files.rename(sight.root .. folder .. "/" .. name, sight.root .. aside))
      hint = ("a forged index, which could have git write anywhere, was moved to %s; \z
        `git reset` makes a new one"):format(text.printable(aside))
    end
  end
  return hint
end

return index
