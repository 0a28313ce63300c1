-- uv, pnpm and bun install a package as hard links to the user's cache, so that an edit in the
-- project would reach the cache and every other project. This gives the project copies of its own.
local core = require "luaexec.core"
local disk = require "luaexec.base.disk"
local lazy = require "luaexec.base.lazy"
local loop = require "luaexec.base.loop"
local must = require "luaexec.base.must"
local paths = require "luaexec.base.paths"
local state = require "luaexec.workspace.state"

local storage = lazy "luaexec.storage"
local worker = lazy "luaexec.base.worker"

local files = core.files

local DRAFTS = "/.luaexec-copies"
local OWNER_READS = tonumber("400", 8)

---Differs after an install.
---@param tree string
---@return string
local function stamp_of(tree)
  local places, times =
    { tree, tree .. "/.pnpm", tree .. "/.bun", paths.parent(tree) .. "/bun.lock" }, {}
  for name in pairs(files.list(tree .. "/lib") or {}) do
    places[#places + 1] = name:find("^py") and ("%s/lib/%s/site-packages"):format(tree, name) or nil
  end
  for index, place in ipairs(places) do
    times[index] = (files.stat(place) or { changed = 0 }).changed
  end
  table.sort(times)
  return table.concat(times, " ")
end

---@param folder string
---@param shared { path: string, status: core.Stat }[]
local function find_shared(folder, shared)
  for name, type in pairs(files.list(folder) or {}) do
    local path = folder .. "/" .. name
    local status = type ~= "link" and files.stat(path)
    if status and status.type == "directory" then
      find_shared(path, shared)
    elseif status and status.type == "file" and status.links > 1 then
      local is_own = status.uid == core.identity() and status.mode & OWNER_READS ~= 0
      shared[#shared + 1] = is_own and { path = path, status = status } or nil
    end
  end
end

---The copies are on disk before any takes a file's place, and each does so in one step.
---@param shared { path: string, status: core.Stat }[]
---@param drafts string
local function replace(shared, drafts)
  local folder <close> = must(files.open(disk.make_folders(drafts), "folder"))
  for index, file in ipairs(shared) do
    local draft = drafts .. "/" .. index
    disk.copy_file(file.path, draft)
    must(files.set_mode(draft, file.status.mode))
    must(files.set_time(draft, file.status.modified))
  end
  must(storage.sync_file_system(folder))
  for index, file in ipairs(shared) do
    local now = files.stat(file.path)
    if now and now.inode == file.status.inode and now.modified == file.status.modified then
      disk.while_open(paths.parent(file.path), function()
        must(files.rename(drafts .. "/" .. index, file.path))
      end)
    end
  end
end

---@param tree string
local function unshare(tree)
  local shared = {}
  disk.open_up(tree)
  disk.remove_tree(tree .. DRAFTS) -- of a luaexec that was killed
  find_shared(tree, shared)
  if shared[1] then
    local is_done, problem = pcall(replace, shared, tree .. DRAFTS)
    disk.remove_tree(tree .. DRAFTS)
    assert(is_done, problem)
  end
end

---@param folder string the workspace's state
---@param tree string of installed packages
return function(folder, tree)
  local record = ("%s/unshared-%s"):format(folder, state.key(tree))
  if disk.read(record) == stamp_of(tree) then
    return
  end
  local _ <close> = state.hold(folder)
  local lock <close> = must(files.open(record .. ".lock", "append"))
  while lock:lock("exclusive") == false do
    loop.sleep(0.01)
  end
  if disk.read(record) ~= stamp_of(tree) then
    assert(
      worker.call(function()
        unshare(tree)
        return true
      end, { keep = lock }),
      "the process that was copying them was killed"
    )
    disk.write(record, stamp_of(tree))
  end
end
