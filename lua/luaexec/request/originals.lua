-- The user's own versions of the files that a command could destroy, for a rule's `when`.
local core = require "luaexec.core"
local disk = require "luaexec.base.disk"
local lazy = require "luaexec.base.lazy"
local loop = require "luaexec.base.loop"
local meter = require "luaexec.base.meter"
local paths = require "luaexec.base.paths"
local tables = require "luaexec.base.tables"

local history = lazy "luaexec.workspace.history"
local new_origins = lazy "luaexec.workspace.history.origins"

---@class Originals
---@field context Context
---@field view View|false
---@field root string put before a path, it leads to the file that the command sees there
---@field found? Origins|false
local Originals = {}
Originals.__index = Originals

local LONGEST_READ = 8 << 20

---@type table<Context, Origins|false>
local known = setmetatable({}, { __mode = "k" })

---Without a supervisor, a history does not know what commands have done.
---@return Origins|false
function Originals:origins()
  local context, eval = self.context, self.context.eval
  if self.found == nil then
    local is_recorded = self.view and self.view.is_supervised and eval.settings.history
    local store = is_recorded and not known[context] and history.find(eval.request.workspace)
    known[context] = known[context] or store and new_origins(store) or false
    self.found = known[context] and known[context]:refresh()
  end
  return self.found
end

---@param path string real
---@param stat core.Stat|Version
---@return string?
local function contents_of(path, stat)
  if stat.type == "link" then
    return (core.files.read_link(path))
  end
  return (disk.read(path))
end

---@param path string real
---@param stat core.Stat? the host's file
---@param origin Origin
---@return luaexec.Original
function Originals:shown(path, stat, origin)
  local birth, version = stat and core.files.birth(path), origin.version or assert(stat)
  local function read()
    if version.size > LONGEST_READ then
      return nil
    elseif origin.read then
      return origin.read(LONGEST_READ)
    end
    return contents_of(path, version)
  end
  return {
    path = path,
    folder = paths.parent(path),
    from = origin.path,
    mode = version.mode,
    is_changed = origin.version ~= nil,
    is_recorded = origin.is_recorded or false,
    is_old = birth and birth < self.context.came or false,
    read = meter.free(read),
  }
end

---A transaction's changes are not on the host yet, so what is there is what it began with.
---@param path string real
---@param time integer? of which the state is meant, if not of the present
---@return luaexec.Original?
---@return number? made when the request began that made it, in seconds
function Originals:at(path, time)
  loop.share()
  if self.view and not self.view:writable(path) then
    return nil
  end
  local stat, origins = core.files.stat(path), self:origins()
  local origin, made = stat and { path = path }, nil
  if origins and paths.within(path, origins.workspace) then
    origin, made = origins:trace(path, stat, time)
  end
  return origin and self:shown(path, stat, origin) or nil, made and made / 1e9
end

---@param root string as Originals.root
---@param pending string[] real paths, the last of which comes first
---@param enter fun(folder: string): string[], table<string, FileType>? what to look at there
---@param look fun(path: string): luaexec.Original?
---@return fun(): luaexec.Original?
local function walk(root, pending, enter, look)
  local is_file = {}
  return function()
    while pending[1] do
      local path = table.remove(pending)
      local type = is_file[path] and "file" or core.files.type(root .. path)
      if type == "directory" then
        local inner, types = enter(path)
        for index = #inner, 1, -1 do
          pending[#pending + 1] = inner[index]
          is_file[inner[index]] = types and types[inner[index]] == "file" or nil
        end
      end
      local original = (type == "file" or type == "link") and look(path)
      if original then
        return original
      end
    end
  end
end

---@param root string as Originals.root
---@param folder string real
---@return string[] paths
---@return table<string, FileType> types by path
local function list(root, folder)
  loop.share()
  local entries, types = core.files.list(root .. folder) or {}, {}
  local names = tables.sorted_keys(entries)
  for index, name in ipairs(names) do
    names[index] = paths.join(folder, name)
    types[names[index]] = entries[name]
  end
  return names, types
end

---Of a folder that cannot be written, only the writable trees in it are at stake.
---@param folder string real
---@return string[]?
function Originals:open_parts(folder)
  if not self.view or self.view:writable(folder) then
    return nil
  end
  local trees = {}
  for _, tree in ipairs(self.view.write) do
    trees[#trees + 1] = tree ~= folder and paths.within(tree, folder) and tree or nil
  end
  return trees
end

---@param path string real
---@param root string as Originals.root, for that path
---@param before integer only files that were last written before this time are looked up
---@return fun(): luaexec.Original? those that have been moved to where nothing is recorded
function Originals:strays(path, root, before)
  local function look(file)
    local stat = core.files.stat(root .. file)
    local origins = stat and stat.modified < before and self:origins()
    local origin = origins and origins:trace_stray(stat --[[@as core.Stat]])
    return origin and self:shown(file, nil, origin) or nil
  end
  return walk(root, { path }, function(folder)
    return list(root, folder)
  end, look)
end

---@param folder string real
---@return string[] the files that commands have moved there
function Originals:moved_into(folder)
  local origins = self:origins()
  if not origins then
    return {}
  end
  local found, is_partial = origins:moved_into(folder)
  if is_partial then
    for stray in self:strays(folder, self.root, math.maxinteger) do
      found[#found + 1] = stray.path
    end
  end
  return found
end

---Those at or below a path. A folder that is skipped still yields what commands have moved there.
---@param path string real
---@param is_skipped fun(folder: string): any
---@return fun(): luaexec.Original?
function Originals:below(path, is_skipped)
  local function enter(folder)
    local some = self:open_parts(folder) or is_skipped(folder) and self:moved_into(folder)
    if some then
      return some
    end
    return list(self.root, folder)
  end
  return walk(self.root, { path }, enter, function(file)
    return (self:at(file))
  end)
end

---@param context Context
---@param view View|false
---@param root string
---@return Originals
return function(context, view, root)
  return setmetatable({ context = context, view = view, root = root }, Originals)
end
