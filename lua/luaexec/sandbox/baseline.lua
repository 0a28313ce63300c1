-- How a protected path was before any command could change it.
--
-- Commands that overlap share one baseline, through a locked folder in the state. Otherwise the
-- second would take the first one's tampering for the truth, and later "put it back".
local core = require "luaexec.core"
local disk = require "luaexec.base.disk"
local loop = require "luaexec.base.loop"
local must = require "luaexec.base.must"
local serial = require "luaexec.base.serial"
local state = require "luaexec.workspace.state"

local files = core.files

---@class Node
---@field type FileType
---@field mode integer
---@field entries? table<string, Node> of a folder
---@field source? string of a link
---@field copy? string the name of a file's copy
---@field contents? string in place of a copy, for which there was no room
---@field signature? string of a file that could not be read, and so has none
---@field modified? integer
---@field inode? integer of a log, which has no copy
---@field size? integer

---@class Baseline
---@field path string
---@field tree string
---@field node Node? nil if the path was missing
---@field store string? the folder that holds the copies

local baseline = {}

-- A file can change twice within one tick of the clock, and keep its change time.
local TICK = 50 * 1000000

local MOST_IN_MEMORY = 1 << 20

---Changes whenever the file does, unless it is written through a mapping.
---@param status core.Stat
---@return string
function baseline.signature(status)
  return ("%x-%x-%x-%x"):format(status.device, status.inode, status.changed, status.size)
end

---@param path string
---@param status core.Stat
---@param store string
---@return string? name nil if the file cannot be read
local function keep_copy(path, status, store)
  local name = baseline.signature(status)
  if core.wall_clock() - status.changed < TICK then
    name = ("%s-%x"):format(name, math.random(0))
  end
  if not files.type(store .. "/" .. name) then
    local readable <close> = files.open(path, "read")
    if not readable then
      return nil
    end
    files.remove(store .. "/draft")
    disk.copy_file(path, store .. "/draft")
    must(files.rename(store .. "/draft", store .. "/" .. name))
  end
  return name
end

---@param path string
---@param store string? without one, small files are kept in memory
---@param used table<string, true> collects the copies' names
---@return Node?
local function scan(path, store, used)
  local status = files.stat(path)
  if not status then
    return nil
  end
  local node = { type = status.type, mode = status.mode }
  if status.type == "link" then
    node.source = files.read_link(path)
  elseif status.type == "file" then
    node.copy, node.modified = store and keep_copy(path, status, store), status.modified
    node.contents = not store and status.size <= MOST_IN_MEMORY and disk.read(path) or nil
    node.signature = not node.copy and not node.contents and baseline.signature(status) or nil
    used[node.copy or ""] = true
  elseif status.type == "directory" then
    disk.while_open(path, function()
      local names = files.list(path)
      node.entries = names and {}
      for name in pairs(names or {}) do
        node.entries[name] = scan(path .. "/" .. name, store, used)
      end
    end)
  end
  return node
end

---@param path string
---@param store string
local function renew(path, store)
  local used = { baseline = true }
  serial.write(store .. "/baseline", scan(path, store, used))
  for name in pairs(must(files.list(store))) do
    if not used[name] then
      files.remove(store .. "/" .. name)
    end
  end
end

---@param box Sandbox
---@param mask Mask
---@return Baseline
local function take_shared(box, mask)
  local store = disk.make_folders(("%s/kept/%s"):format(box:hold_state(), state.key(mask.path)))
  local lock = must(files.open(store, "folder"))
  box:defer(function()
    lock:close()
  end)
  if lock:lock("exclusive") then
    renew(mask.path, store)
  end
  while lock:lock("shared") == false do
    loop.sleep(0.005)
  end
  local node = serial.read(store .. "/baseline")
  return { path = mask.path, tree = mask.tree, node = node, store = store }
end

---On a full disk, the command that would make room still has to start.
---@param box Sandbox
---@param mask Mask
---@param is_log boolean? it may grow, and is never put back
---@return Baseline
function baseline.take(box, mask, is_log)
  if is_log then
    return { path = mask.path, tree = mask.tree, node = files.stat(mask.path) }
  end
  local is_shared, shared = pcall(take_shared, box, mask)
  local failure = shared --[[@as { errno: integer? }|string]]
  if not is_shared and not (type(failure) == "table" and failure.errno == core.ENOSPC) then
    error(shared, 0)
  end
  return is_shared and shared
    or { path = mask.path, tree = mask.tree, node = scan(mask.path, nil, {}) }
end

-- Beside displaced versions: a folder that names the paths which should not exist at all.
local MISSING = "/.missing"

---@param displaced string
---@param path string
function baseline.tell_others(displaced, path)
  disk.make_folders(("%s%s/%s"):format(displaced, MISSING, state.key(path)))
end

---A path that existed when this command started may have been another command's tampering. If that
---has been moved aside since, the path should be missing, and no mount protects it any more.
---@param box Sandbox
function baseline.learn_from_others(box)
  local function is_recent(path)
    local status = files.stat(path)
    return status and status.changed >= box.opened - TICK
  end
  local displaced = box.view.state .. "/displaced"
  for name in pairs(is_recent(displaced) and files.list(displaced) or {}) do
    local missing = displaced .. "/" .. name .. MISSING
    for _, mask in ipairs(is_recent(missing) and box.view.masks or {}) do
      local moved = mask.tree and mask.type and files.type(missing .. "/" .. state.key(mask.path))
      box.baselines[#box.baselines + 1] = moved and { path = mask.path, tree = mask.tree } or nil
    end
  end
end

return baseline
