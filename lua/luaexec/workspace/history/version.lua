-- One state of a file, a folder or a link.
local core = require "luaexec.core"

---@class Version
---@field type FileType
---@field mode integer
---@field size integer
---@field modified integer
---@field inode integer
---@field links integer
---@field target? string a link's
---@field kept? string the path of a copy of its contents
---@field source? string without one: the id of a version that begins with them
---@field ends? string its first and last bytes, if that other version may have more

local version = {}

---Tells a file's contents from those that it has had before or after. It survives a move.
---@param self Version|core.Stat
---@return string
function version.id(self)
  return ("%d:%d:%d"):format(self.inode, self.size, self.modified)
end

---@param a Version|core.Stat
---@param b Version|core.Stat
---@return boolean
function version.has_same_id(a, b)
  return a.inode == b.inode and a.size == b.size and a.modified == b.modified
end

---@param path string
---@return Version?
---@return string? problem
---@return integer? errno
function version.at(path)
  local status, problem, errno = core.files.stat(path)
  local self = status --[[@as Version?]]
  if self and self.type == "link" then
    self.target = core.files.read_link(path)
  end
  return self, problem, errno
end

---Whether a file can stand for the version, as far as its size and its ends can tell.
---@param self Version
---@param path string
---@return boolean
function version.fits(self, path)
  local status = core.files.stat(path)
  if not status or status.type ~= "file" or status.size < self.size then
    return false
  elseif not self.ends then
    return true
  end
  local file <close>, half = core.files.open(path, "read"), #self.ends // 2
  local first = file and core.read(file, half, 0)
  local last = file and core.read(file, half, self.size - half)
  return half > 0 and (first or "") .. (last or "") == self.ends
end

return version
