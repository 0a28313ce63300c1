-- Fills a private cache with links to the user's, so that a tool finds what is there and can add
-- to it. A command may have put anything in the private one, so no failure there is an error.
local core = require "luaexec.core"
local disk = require "luaexec.base.disk"
local glob = require "luaexec.base.glob"
local loop = require "luaexec.base.loop"
local paths = require "luaexec.base.paths"

local files = core.files

local MOST_ENTRIES = 30000
local LARGEST_COPY = 16 << 20

---@class Mirror
---@field cache Cache
---@field may_read fun(path: string): boolean
---@field room integer entries that may still be looked at
---@field wanted { name: string, real: string, is_copy: boolean }[] with names such as "/a/b"
---@field stale string[]
local Mirror = {}
Mirror.__index = Mirror

---@param patterns string[]?
---@param name string
---@return boolean
local function matches_any(patterns, name)
  for _, pattern in ipairs(patterns or {}) do
    if glob.matches(pattern, name) then
      return true
    end
  end
  return false
end

---@param name string
---@param real string
---@param theirs FileType
---@param ours FileType?
function Mirror:want(name, real, theirs, ours)
  local is_copy = theirs == "file" and matches_any(self.cache.spec.copy, name:sub(2))
  local copy = is_copy and ours == "file" and files.stat(self.cache.private .. name)
  local original = copy and files.stat(real)
  local is_outdated = copy and original and original.changed > copy.modified
  if (not ours or is_outdated) and self.may_read(real) then
    self.wanted[#self.wanted + 1] = { name = name, real = real, is_copy = is_copy }
  end
end

---@param folder string as a name
---@param real string the user's
---@param pattern string[]
---@param index integer
function Mirror:survey(folder, real, pattern, index)
  local wanted, is_last = pattern[index], index == #pattern
  local theirs, ours = files.list(real) or {}, files.list(self.cache.private .. folder) or {}
  for entry, type in pairs(ours) do -- what the user's tool has removed since
    theirs[entry] = theirs[entry] or type ~= "file" and "gone" or nil
  end
  loop.share()
  for entry, type in pairs(theirs) do
    local name, own, path = folder .. "/" .. entry, ours[entry], real .. "/" .. entry
    if
      self.room >= 0
      and glob.matches(wanted, entry)
      and not matches_any(self.cache.spec.skip, name:sub(2))
    then
      self.room = self.room - 1
      if type == "link" and folder == "" and not is_last then -- a cache moved to another disk
        path = paths.resolve(path)
        type = files.type(path) or type
      end
      local is_folder = (own or type) == "directory" and (type == "directory" or type == "gone")
      if is_folder and (wanted == "**" or not is_last) then
        self:survey(name, path, pattern, is_last and index or index + 1)
      elseif type == "gone" then
        self.stale[#self.stale + 1] = own == "link" and name or nil
      elseif is_last then
        self:want(name, path, type, own)
      end
    end
  end
end

---A script that names its interpreter in the user's cache has to name the private one.
---@param from string
---@param to string
function Mirror:copy(from, to)
  local status, text = assert(files.stat(from)), assert(disk.read(from))
  if text:find("^#!") then
    local theirs = self.cache.from:gsub("%p", "%%%0")
    text = text:gsub(theirs, (self.cache.private:gsub("%%", "%%%%")))
  end
  local draft = ("%s.%x"):format(to, math.random(0))
  local file <close> = assert(files.open(draft, "create"))
  disk.write_all(file, text)
  files.set_mode(draft, status.mode | tonumber("600", 8))
  assert(files.rename(draft, to))
end

---@param entry { name: string, real: string, is_copy: boolean }
function Mirror:add(entry)
  local path = self.cache.private .. entry.name
  disk.make_folders(paths.parent(path))
  if entry.is_copy and assert(files.stat(entry.real)).size <= LARGEST_COPY then
    self:copy(entry.real, path)
  else
    files.make_link(path, self.cache.source .. entry.name)
  end
end

function Mirror:apply()
  local cache = self.cache
  for _, name in ipairs(self.stale) do
    if files.read_link(cache.private .. name) == cache.source .. name then
      files.remove(cache.private .. name)
    end
  end
  for _, entry in ipairs(self.wanted) do
    loop.share()
    pcall(self.add, self, entry)
  end
end

---@param cache Cache
---@param may_read fun(path: string): boolean
---@return boolean is_done false if the user's cache is too large, and nothing has been changed
return function(cache, may_read)
  local self = { cache = cache, may_read = may_read, room = MOST_ENTRIES, wanted = {}, stale = {} }
  setmetatable(self, Mirror)
  for _, written in ipairs(cache.spec.link or {}) do
    local pattern = {}
    for name in written:gmatch("[^/]+") do
      pattern[#pattern + 1] = name
    end
    self:survey("", cache.from, pattern, 1)
  end
  if self.room >= 0 then
    self:apply()
  end
  return self.room >= 0
end
