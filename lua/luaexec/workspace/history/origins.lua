-- Follows a file back through the history, to the version that was there before commands began to
-- change it. There is none if they have made it.
local core = require "luaexec.core"
local log = require "luaexec.workspace.history.log"
local loop = require "luaexec.base.loop"
local new_novelties = require "luaexec.workspace.history.novelties"
local new_versions = require "luaexec.workspace.history.versions"
local paths = require "luaexec.base.paths"
local tables = require "luaexec.base.tables"

---@class Origin
---@field path string real, where the user had it
---@field version? Version if it is not the file that is there now
---@field read? fun(limit: integer): string? that version's contents
---@field is_recorded? boolean no command can have made it unnoticed

---One request's change to one file.
---@class OriginStep
---@field change KeptChange
---@field entry HistoryEntry
---@field earlier? OriginStep at the same path
---@field sources OriginStep[] the user's files that this one may have been made of

---@class Origins
---@field store Store
---@field workspace string
---@field stamp? integer changes when a request begins or ends its changes
---@field running_since? integer when the oldest of the requests that are running began
---@field has_running? boolean the steps include those of requests that are running
---@field latest table<string, OriginStep> by relative path
---@field gone table<string, OriginStep> the removals, by likeness()
---@field summed table<string, OriginStep> the first step of each folder that is summed up
---@field receivers string[] the real paths of those into which a removed file may have gone
---@field traced table<OriginStep, Origin|false>
---@field versions Versions
---@field novelties Novelties
local Origins = {}
Origins.__index = Origins

local MOST_NAMESAKES = 8

---What `mv` keeps of a file even from one file system to another.
---@param file Version|core.Stat
---@return string
local function likeness(file)
  return file.size .. ":" .. file.modified
end

---@param file Version?
---@return Version?
local function unless_folder(file)
  return file and file.type ~= "directory" and file or nil
end

---@param a Version|core.Stat|nil
---@param b Version|core.Stat|nil
---@return boolean
local function is_same(a, b)
  return a == b or a ~= nil and b ~= nil and a.size == b.size and a.modified == b.modified
end

---A file that was moved and then saved anew, as by `sed -i`, has only its name left.
---@param steps table<string, OriginStep> one request's, by path
local function find_sources(steps)
  local namesakes = {}
  for path, step in pairs(steps) do
    local name = not step.change.new and path:match("[^/]*$")
    local list = name and (namesakes[name] or {})
    if list and #list < MOST_NAMESAKES then
      namesakes[name], list[#list + 1] = list, step
    end
  end
  for path, step in pairs(steps) do
    local change = step.change
    step.sources = change.from and { steps[change.from] }
      or not change.old and next(namesakes) and namesakes[path:match("[^/]*$")]
      or step.sources
  end
end

local NO_SOURCES = {}

---@param entry HistoryEntry later than those so far
---@param changes KeptChange[]
function Origins:add(entry, changes)
  local steps, summed, has_removed = {}, {}, false
  for _, change in ipairs(changes) do
    local path, old = change.path, unless_folder(change.old)
    local step =
      { change = change, entry = entry, earlier = self.latest[path], sources = NO_SOURCES }
    if change.summed then
      self.summed[path] = change.old and self.summed[path] or step
      summed[#summed + 1] = change.new and paths.join(self.workspace, path)
    elseif old or unless_folder(change.new) then
      steps[path], self.latest[path] = step, step
    end
    if old and old.size > 0 and not change.new then
      self.gone[likeness(old)], has_removed = step, true
    end
    loop.share()
  end
  tables.append(self.receivers, has_removed and summed or nil)
  find_sources(steps)
end

---@param with_running boolean their journals have to be replayed at each look
function Origins:load(with_running)
  local entries, lists = {}, {}
  for entry in log.entries(self.store.folder) do
    local is_running = not entry.bytes and self.novelties.journals[entry.id]
    entries[#entries + 1] = (entry.bytes or is_running and with_running) and entry or nil
    self.running_since = is_running and entry.time or self.running_since
  end
  table.sort(entries, function(a, b)
    local first, second = a.ended or math.maxinteger, b.ended or math.maxinteger
    return first < second or first == second and a.time < b.time
  end)
  self.latest, self.gone, self.summed, self.receivers, self.traced = {}, {}, {}, {}, {}
  for index, entry in ipairs(entries) do
    lists[index] = self.store:all_changes(entry)
    self.store.loaded[entry.id] = entry.bytes and lists[index] or nil
    self:add(entry, lists[index])
  end
  self.has_running = with_running and next(self.novelties.journals) ~= nil
  self.versions = new_versions(self.workspace, function()
    return lists
  end)
end

---Takes in what has happened since the last look.
---@return Origins
function Origins:refresh()
  local open = core.files.stat(self.store.folder .. "/open")
  local stamp = open and open.changed or 0
  self.novelties:refresh()
  if stamp ~= self.stamp or self.has_running then
    self.stamp = stamp
    self:load(false)
  end
  return self
end

function Origins:include_running()
  if not self.has_running and next(self.novelties.journals) then
    self:load(true)
  end
end

---@param path string relative
---@param file Version
---@return Origin
function Origins:kept(path, file)
  local versions = self.versions
  local function read(limit)
    return versions:read(file, limit)
  end
  local real = paths.join(self.workspace, path)
  return { path = real, version = file, read = read, is_recorded = true }
end

---The user's version of what a step found at its path.
---@param step OriginStep
---@return Origin?
function Origins:before(step)
  local old, earlier = unless_folder(step.change.old), step.earlier
  if earlier and is_same(old, unless_folder(earlier.change.new)) then
    return self:after(earlier)
  end
  return old and self:kept(step.change.path, old) -- somebody else has left it so
end

---The user's version of what a step left. A file that is removed and made again, as by an editor's
---save or `git stash`, is the same file, unless the user was asked and let it go.
---@param step OriginStep
---@return Origin?
function Origins:after(step)
  if self.traced[step] == nil then
    self.traced[step] = false -- copies may lead in a circle
    local new, origin = unless_folder(step.change.new), nil
    for _, source in ipairs(step.sources) do
      origin = origin or self:before(source)
    end
    local twin = new and not origin and self.gone[likeness(new)]
    origin = origin or twin and self:before(twin) or self:before(step)
    if origin and step.entry.is_discarding then
      origin = new and self:kept(step.change.path, new)
    end
    self.traced[step] = origin or false
  end
  return self.traced[step] or nil
end

---@param path string relative
---@return OriginStep? the first step of a folder around it in which changes are not recorded
function Origins:summed_around(path)
  local folder = next(self.summed) and path:match("^(.*)/")
  return folder and (self.summed[folder] or self:summed_around(folder)) or nil
end

---@param path string real
---@param stat core.Stat? what is there, if no step has left it so
---@return Origin?
function Origins:untraced(path, stat)
  local summed = stat and self:summed_around(paths.relative(path, self.workspace))
  local stray = summed and self:trace_stray(stat --[[@as core.Stat]])
  if not stat or stray or summed and not summed.change.old then
    return stray or nil
  end
  return { path = path, is_recorded = not summed }
end

---@param path string real, in the workspace
---@param stat core.Stat? what is there now
---@param time integer? to trace what was there when a request began at that time
---@return Origin? nil if commands made it, or if there is nothing
---@return integer? made when the last request began that changed it, if they did
function Origins:trace(path, stat, time)
  local name = paths.relative(path, self.workspace)
  local is_unknown = stat and not time and not self.latest[name] and not self.gone[likeness(stat)]
  if
    is_unknown and self.novelties:has(name, stat --[[@as core.Stat]])
  then
    return nil, self.running_since
  end
  self:include_running()
  local step, first_since = self.latest[name], nil
  while time and step and step.entry.time >= time do
    first_since, step = step, step.earlier
  end
  if first_since then
    return self:before(first_since)
  elseif not step or not is_same(unless_folder(step.change.new), stat) then
    return self:untraced(path, stat)
  end
  local origin = self:after(step)
  if origin and stat and is_same(origin.version, stat) then
    return { path = origin.path, is_recorded = true }
  end
  return origin, not origin and stat and step.entry.time or nil
end

---@param stat core.Stat of a file where nothing is recorded
---@return Origin? the user's, if commands have moved it there
function Origins:trace_stray(stat)
  if self.novelties:has_displaced(stat) then
    self:include_running()
  end
  local step = self.gone[likeness(stat)]
  return step and self:before(step)
end

---@param folder string real
---@return string[] the real paths below it of the user's files that commands have brought there
---@return boolean is_partial there may be more, which only trace_stray() can tell
function Origins:moved_into(folder)
  if self.novelties:has_displaced() then
    self:include_running()
  end
  local prefix, found = paths.relative(folder, self.workspace) .. "/", {}
  for path, step in pairs(self.latest) do
    local origin = step.change.new and path:sub(1, #prefix) == prefix and self:after(step)
    local is_foreign = origin and not paths.within(origin.path, folder)
    found[#found + 1] = is_foreign and paths.join(self.workspace, path) or nil
  end
  table.sort(found)
  for _, receiver in ipairs(self.receivers) do
    if paths.within(receiver, folder) or paths.within(folder, receiver) then
      return found, true
    end
  end
  return found, false
end

---@param store Store
---@return Origins which has yet to be refreshed
return function(store)
  local self =
    { store = store, workspace = store.workspace, novelties = new_novelties(store.folder) }
  return setmetatable(self, Origins)
end
