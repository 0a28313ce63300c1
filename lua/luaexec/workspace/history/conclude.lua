-- Turns a journal into a stored list of changes, and removes what that has no need of.
local changes_file = require "luaexec.workspace.history.changes_file"
local compare = require "luaexec.workspace.history.compare"
local core = require "luaexec.core"
local disk = require "luaexec.base.disk"
local git_files = require "luaexec.workspace.git.files"
local log = require "luaexec.workspace.history.log"
local loop = require "luaexec.base.loop"
local must = require "luaexec.base.must"
local shed = require "luaexec.workspace.history.shed"
local version = require "luaexec.workspace.history.version"

local files = core.files

local conclude = {}

-- New versions are kept too, so that a diff outlasts the user's next edit: this many, if small.
local MOST_SHOWN, LARGEST_SHOWN, LARGEST_INDEX = 64, 256 << 10, 64 << 20
local BLOCK = 4096

-- A request that has files open touches its journal far more often than this.
local LONGEST_SILENCE = 2 * 1000000000

---@param changes KeptChange[]
---@return table the fields of a HistoryEntry that follow from them
function conclude.summary(changes)
  local counts, lost = { added = 0, modified = 0, deleted = 0 }, 0
  for _, change in ipairs(changes) do
    counts[change.change] = counts[change.change] and counts[change.change] + 1
    lost = lost + (change.lost and 1 or 0)
  end
  return { counts = counts, lost = lost }
end

---An index is kept because git rewrites it to no effect, which must not stand in an undo's way.
---@param change KeptChange
---@param count integer of those so far
---@return boolean
local function is_worth_showing(change, count)
  local new, path = change.new, change.path
  if not new or new.type ~= "file" or new.size == 0 or change.from then
    return false
  elseif git_files.folder(path) then
    return path:find("/index$") ~= nil and new.size <= LARGEST_INDEX
  end
  return count < MOST_SHOWN and new.size <= LARGEST_SHOWN and change.change ~= "same"
end

---@param change KeptChange
---@param workspace string
---@param copy string
local function keep_new(change, workspace, copy)
  local new, path = assert(change.new), workspace .. "/" .. change.path
  local text, found = disk.read(path, new.size), files.stat(path)
  local is_shown = text and (text:find("^DIRC") or not text:find("\0", 1, true))
  if text and is_shown and found and version.has_same_id(found, new) then
    local file <close> = must(files.open(copy, "create"))
    disk.write_all(file, text)
    new.kept = copy
  end
end

---@param changes KeptChange[]
---@param workspace string
---@param kept string
local function keep_news(changes, workspace, kept)
  local count = 0
  for _, change in ipairs(changes) do
    if is_worth_showing(change, count) then
      count = count + 1
      pcall(keep_new, change, workspace, ("%s/new-%d"):format(kept, count)) -- it is a mere nicety
    end
  end
end

---@param changes KeptChange[]
---@param kept string
---@return integer bytes of the files that stay
local function drop_unneeded(changes, kept)
  local unneeded, bytes, skipped = files.list(kept, loop.share) or {}, 0, #kept + 2
  local function spare(held)
    local name = held and held.kept and held.kept:sub(skipped)
    if name and unneeded[name] then
      unneeded[name], bytes = nil, bytes + shed.cost(held)
    end
  end
  for _, change in ipairs(changes) do
    spare(change.old)
    spare(change.new)
  end
  unneeded.changes = nil
  for name in pairs(unneeded) do
    files.remove(kept .. "/" .. name)
    loop.share()
  end
  return bytes
end

---@param kept string
---@param changes KeptChange[]
---@param fields table gets what the log is to say of them
local function write_list(kept, changes, fields)
  local size, summary = changes_file.write(kept, changes), conclude.summary(changes)
  fields.counts, fields.lost = summary.counts, summary.lost
  fields.bytes = drop_unneeded(changes, kept) + size + 2 * BLOCK
end

---Has a request that is stored give up contents. Its list stays, and says what is lost.
---@param folder string the history's
---@param id string
---@param room integer for the contents
---@return integer bytes that it takes now
function conclude.thin(folder, id, room)
  local kept, fields = folder .. "/kept/" .. id, { id = id }
  local changes = assert(changes_file.read(kept))
  shed.fit(changes, room)
  for _, change in ipairs(changes) do
    if change.new then
      change.new.kept = nil
    end
  end
  write_list(kept, changes, fields)
  log.add(folder, fields)
  return fields.bytes
end

---If this raises, as on a full disk, the journal stays for a later try.
---@param store { folder: string, workspace: string }
---@param fields table for the log, with the request's `id`
---@param changes KeptChange[]
---@return integer bytes that the history has gained
function conclude.store(store, fields, changes)
  local kept = store.folder .. "/kept/" .. fields.id
  if changes[1] then
    keep_news(changes, store.workspace, kept)
    write_list(kept, changes, fields)
    fields.ended = fields.ended or core.wall_clock()
  else
    disk.remove_tree(kept)
  end
  log.add(store.folder, fields)
  files.remove(store.folder .. "/open/" .. fields.id)
  return fields.bytes or 0
end

---@param store { folder: string, workspace: string }
---@param id string
---@return integer bytes that the history has gained
local function conclude_orphan(store, id)
  local journal, kept = store.folder .. "/open/" .. id, store.folder .. "/kept/" .. id
  local died = must(files.stat(journal)).modified + LONGEST_SILENCE
  local changes, is_partial = changes_file.read(kept), false
  if not changes then
    changes, is_partial = compare(journal, kept, store.workspace, true, died)
  end
  local fields = { id = id, is_unrecorded = is_partial or nil, is_partial = is_partial or nil }
  fields.ended = changes[1] and math.min(died, core.wall_clock())
  return conclude.store(store, fields, changes)
end

---Concludes the journals that nobody is writing any more, before later work can pass for theirs.
---@param store { folder: string, workspace: string }
---@return integer bytes that the history has gained
function conclude.orphans(store)
  local bytes = 0
  for id in pairs(files.list(store.folder .. "/open") or {}) do
    local path = store.folder .. "/open/" .. id
    local journal <close> = id:find("^%x+$") and files.open(path, "read") or nil
    if journal and journal:lock("exclusive") and files.type(path) then
      local is_done, gained = pcall(conclude_orphan, store, id)
      bytes = bytes + (is_done and gained or 0)
    end
  end
  return bytes
end

return conclude
