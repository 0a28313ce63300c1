-- Files as the command sees them. What cannot be examined is an error, never "missing": a command
-- can take a folder's permissions away and still work below it.
local core = require "luaexec.core"
local disk = require "luaexec.base.disk"
local paths = require "luaexec.base.paths"
local repository = require "luaexec.workspace.repository"

local files = core.files

---@class GitSight
---@field root string
local Sight = {}
Sight.__index = Sight

---@param path string
---@return any never
local function unreadable(path)
  error({ unreadable = path })
end

---@param path string real but for its last name
---@return FileType?
function Sight:type(path)
  local type, reason = files.type(self.root .. path)
  if not type and reason ~= core.ENOENT and self:type(paths.parent(path)) == "directory" then
    unreadable(path)
  end
  return type
end

---@param folder string
---@return table<string, FileType>
function Sight:list(folder)
  return self:type(folder) ~= "directory" and {}
    or files.list(self.root .. folder)
    or unreadable(folder)
end

---@param path string
---@return string? contents nil unless it is a file
function Sight:read(path)
  if self:type(path) ~= "file" then
    return nil
  end
  local text = disk.read(self.root .. path, repository.CONFIG_LIMIT + 1)
  return text and #text <= repository.CONFIG_LIMIT and text or unreadable(path)
end

---Puts a new file in the place of one that the command may have open, or linked elsewhere.
---@param path string
---@param text string
function Sight:renew(path, text)
  path = self.root .. path
  local status = files.stat(path)
  if not (status and pcall(disk.write, path, text)) then
    return unreadable(path:sub(#self.root + 1))
  end
  files.set_mode(path, status.mode)
  files.set_time(path, status.modified)
end

---Where a path leads if none of its names is a link.
---@param path string
---@param base string real
---@return string? real nil if one is
function Sight:follow(path, base)
  local real = path:find("^/") and "/" or base
  for name in path:gmatch("[^/]+") do
    real = name == ".." and paths.parent(real) or name == "." and real or paths.join(real, name)
    if files.type(self.root .. real) == "link" then
      return nil
    end
  end
  return real
end

---Whether git may take it for a git folder, or for the part of one that working trees share.
---@param folder string
---@param coming string? a name in lower case, to be counted as if it were there
---@return boolean
function Sight:is_git_folder(folder, coming)
  local function has(name)
    return name:lower() == coming or self:type(paths.join(folder, name)) ~= nil
  end
  if folder:sub(-5):lower() == "/.git" then
    return true
  elseif has("HEAD") then
    return has("commondir") or has("objects") and has("refs")
  end
  return has("worktrees") and has("objects") and has("refs")
end

---@param root string
---@return GitSight
return function(root)
  return setmetatable({ root = root }, Sight)
end
