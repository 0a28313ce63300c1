-- What several requests' changes say of versions of files: which are the same, and where their
-- contents are. An undo or a touch gives equal contents another id, and a move another place.
local core = require "luaexec.core"
local disk = require "luaexec.base.disk"
local version = require "luaexec.workspace.history.version"

---@class Holder
---@field version Version
---@field path? string where it was left

---@class Versions
---@field workspace string
---@field load fun(): KeptChange[][]
---@field earlier? table<string, string> for an id, another of the same contents
---@field holders? table<string, Holder[]> by key
local Versions = {}
Versions.__index = Versions

---@param id string
---@return integer
local function time_of(id)
  return math.tointeger(id:match("[^:]*$")) or 0
end

---@param earlier table<string, string>
---@param id string
---@return string
local function follow(earlier, id)
  while earlier[id] do
    id = earlier[id]
  end
  return id
end

---@param lists KeptChange[][]
---@param visit fun(change: KeptChange)
local function each_change(lists, visit)
  for _, changes in ipairs(lists) do
    for _, change in ipairs(changes) do
      visit(change)
    end
  end
end

---@param lists KeptChange[][]
---@return table<string, string>
local function tie(lists)
  local earlier = {}
  each_change(lists, function(change)
    local old, new = change.old, change.new
    if old and new and old.source == version.id(new) and old.size == new.size then
      local a, b = follow(earlier, version.id(old)), follow(earlier, version.id(new))
      if time_of(a) > time_of(b) then
        a, b = b, a
      end
      earlier[b] = a ~= b and a or nil
    end
  end)
  return earlier
end

function Versions:gather()
  local lists, holders = self.load(), {}
  self.earlier, self.holders = tie(lists), holders
  local function add(held, path)
    if held and held.type == "file" then
      local key = self:key(held)
      holders[key] = holders[key] or {}
      table.insert(holders[key], { version = held, path = path })
    end
  end
  each_change(lists, function(change)
    add(change.old)
    add(change.new, self.workspace .. "/" .. change.path)
  end)
end

---@param file Version|core.Stat|string or its id
---@return string the id of the oldest version with the same contents
function Versions:key(file)
  if not self.earlier then
    self:gather()
  end
  if type(file) ~= "string" then
    file = version.id(file)
  end
  return follow(self.earlier, file)
end

---@param a Version|core.Stat
---@param b Version|core.Stat
---@return boolean
function Versions:same(a, b)
  return version.has_same_id(a, b) or self:key(a) == self:key(b)
end

---@param file Version|core.Stat
---@return integer when its contents were first written
function Versions:first_written(file)
  return time_of(self:key(file))
end

---@param file Version
---@return Holder[] its versions with equal contents
function Versions:kin(file)
  local key = self:key(file)
  return self.holders[key] or {}
end

---@param id string
---@param tried table<string, true>
---@param found string[]
---@return string[] found the files that begin with the contents of that version
function Versions:candidates(id, tried, found)
  local key = self:key(id)
  local holders = not tried[key] and self.holders[key] or {}
  tried[key] = true
  for _, holder in ipairs(holders) do
    local status = holder.path and core.files.stat(holder.path)
    found[#found + 1] = holder.version.kept
    found[#found + 1] = status and self:key(status) == key and holder.path or nil
    if holder.version.source then
      self:candidates(holder.version.source, tried, found)
    end
  end
  return found
end

---@param file Version
---@return string? the path of a file that begins with its contents
function Versions:locate(file)
  if file.kept and version.fits(file, file.kept) then
    return file.kept
  end
  for _, path in ipairs(self:candidates(file.source or version.id(file), {}, {})) do
    if version.fits(file, path) then
      return path
    end
  end
end

---A file that was kept by a link still has its mode.
---@param path string
---@return core.Descriptor?
---@return string?
---@return integer?
function Versions:open(path)
  local file, problem, errno = core.files.open(path, "read")
  if errno == core.EACCES and not core.paths.within(path, self.workspace) then
    core.files.set_mode(path, tonumber("600", 8))
    return core.files.open(path, "read")
  end
  return file, problem, errno
end

---@param held Version
---@param limit integer?
---@return string? a link's target, or a file's first bytes; nil if they are not to be had
function Versions:read(held, limit)
  if held.type ~= "file" or held.size == 0 then
    return held.type == "file" and "" or held.target
  end
  local path, wanted = self:locate(held), math.min(held.size, limit or held.size)
  local _ <close> = path and self:open(path) or nil
  local text = path and disk.read(path, wanted)
  return text and text:sub(1, wanted)
end

---@param workspace string
---@param load fun(): KeptChange[][] called once, if need be
---@return Versions
return function(workspace, load)
  return setmetatable({ workspace = workspace, load = load }, Versions)
end
