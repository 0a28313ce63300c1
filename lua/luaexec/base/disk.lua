-- Whole files and trees, by real paths. Nothing here follows a symbolic link.
local core = require "luaexec.core"
local must = require "luaexec.base.must"
local paths = require "luaexec.base.paths"

local files = core.files

local disk = {}

local OWNER_ALL = tonumber("700", 8)
local LONG_PATH = 2048

---A regular file's contents, or its first `limit` bytes or so.
---@param path string
---@param limit integer?
---@return string? contents
---@return string? problem
function disk.read(path, limit)
  local type, reason = files.type(path)
  if type and type ~= "file" then
    return nil, path .. " is not a file"
  elseif reason == core.ENOENT then
    return nil, path .. " does not exist"
  end
  local file <close>, problem = files.open(path, "read")
  local chunks, size = {}, 0
  while file do
    local chunk, unreadable = core.read(file)
    if not chunk then
      return nil, unreadable
    end
    chunks[#chunks + 1], size = chunk, size + #chunk
    if chunk == "" or size >= (limit or math.huge) then
      return table.concat(chunks)
    end
  end
  return nil, problem
end

---@param file core.Descriptor
---@param contents string
function disk.write_all(file, contents)
  local written = 0
  while written < #contents do
    written = written + must(core.write(file, contents, written))
  end
end

---Replaces a file in one step. Writers have to take turns.
---@param path string
---@param contents string
function disk.write(path, contents)
  local draft = path .. ".draft"
  files.remove(draft)
  local file <close> = must(files.open(draft, "create"))
  disk.write_all(file, contents)
  must(files.rename(draft, path))
end

---Makes a private folder and those above it.
---@param path string
---@return string path
function disk.make_folders(path)
  if files.type(path) ~= "directory" then
    disk.make_folders(paths.parent(path))
    local made, problem, reason = files.make_folder(path)
    must(made or files.type(path) == "directory", problem, reason)
  end
  return path
end

---@param from string
---@param to string which must not exist
function disk.copy_file(from, to)
  local source <close> = must(files.open(from, "read"))
  local copy <close> = must(files.open(to, "create"))
  must(source:copy_to(copy))
end

---@param a string
---@param b string
---@return boolean
function disk.same_contents(a, b)
  local first <close> = files.open(a, "read")
  local second <close> = files.open(b, "read")
  while first and second do
    local chunk = core.read(first)
    if not chunk or chunk ~= core.read(second) then
      return false
    elseif chunk == "" then
      return true
    end
  end
  return false
end

---@param path string
---@param top string
---@return boolean
local function remove(path, top)
  if files.remove(path) then
    return true
  elseif files.type(path) ~= "directory" then
    return false
  end
  files.set_mode(path, OWNER_ALL)
  if #path > #top + LONG_PATH then -- before the paths get too long for the kernel
    local nearer = ("%s/%x"):format(top, math.random(0))
    path = files.rename(path, nearer) and nearer or path
  end
  for name in pairs(files.list(path) or {}) do
    remove(path .. "/" .. name, top)
  end
  return files.remove(path) or false
end

---Removes a tree, whatever its modes and depth.
---@param path string
---@return boolean removed
function disk.remove_tree(path)
  return remove(path, path)
end

---Gives a folder's owner back the permissions that a command may have taken away.
---@param folder string
---@return integer|false|nil mode what it was, if it has been changed; nil on failure
---@return string? problem
function disk.open_up(folder)
  local status = files.stat(folder)
  if not status or status.type ~= "directory" or status.mode & OWNER_ALL == OWNER_ALL then
    return false
  end
  local changed, problem = files.set_mode(folder, status.mode | OWNER_ALL)
  return changed and status.mode, problem
end

---Runs `work` while one's own folder can be read and written, whatever mode a command left it in.
---@param folder string
---@param work function
function disk.while_open(folder, work)
  must(files.stat(folder))
  local mode = disk.open_up(folder)
  work()
  if mode then
    files.set_mode(folder, mode)
  end
end

---Copies folders, files and links. Anything else holds no data.
---@param from string
---@param to string
local function copy_tree(from, to)
  local status = must(files.stat(from))
  if status.type == "link" then
    must(files.make_link(to, must(files.read_link(from))))
    return
  end
  files.set_mode(from, status.mode | OWNER_ALL)
  if status.type == "file" then
    disk.copy_file(from, to)
    files.set_mode(to, status.mode)
  elseif status.type == "directory" then
    must(files.make_folder(to))
    for name in pairs(must(files.list(from))) do
      copy_tree(from .. "/" .. name, to .. "/" .. name)
    end
  end
end

---Moves a tree, to another file system too.
---@param from string
---@param to string
function disk.move(from, to)
  local moved, problem, reason = files.rename(from, to)
  if not moved then
    assert(reason == core.EXDEV, problem)
    copy_tree(from, to)
    assert(disk.remove_tree(from), "cannot remove " .. from)
  end
end

return disk
