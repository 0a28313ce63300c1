-- Follows a file back through the history, to the version that was there before commands began to
-- change it. There is none if they have made it.
local changes_file = require "luaexec.workspace.history.changes_file"
local core = require "luaexec.core"
local disk = require "luaexec.base.disk"
local log = require "luaexec.workspace.history.log"
local new_novelties = require "luaexec.workspace.history.novelties"
local new_steps = require "luaexec.workspace.history.steps"
local new_versions = require "luaexec.workspace.history.versions"
local paths = require "luaexec.base.paths"

---@class Origin
---@field path string real, where the user had it
---@field version? Version if it is not the file that is there now
---@field read? fun(limit: integer): string? that version's contents
---@field is_recorded? boolean no command can have made it unnoticed

---@class Origins
---@field store Store
---@field workspace string
---@field stamp? integer changes when a request begins or ends its changes
---@field running_since? integer when the oldest of the requests that are running began
---@field has_running? boolean the steps include those of requests that are running
---@field entries HistoryEntry[] that have changed anything, oldest first
---@field last_end integer of those that have ended
---@field steps? OriginSteps of those entries, once they are needed
---@field traced table<OriginStep, Origin|false>
---@field versions Versions
---@field novelties Novelties
local Origins = {}
Origins.__index = Origins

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

---@param with_running boolean their journals have to be replayed at each look
function Origins:load(with_running)
  local entries = {}
  self.last_end = 0
  for entry in log.entries(self.store.folder) do
    local is_running = not entry.bytes and self.novelties.journals[entry.id]
    entries[#entries + 1] = (entry.bytes or is_running and with_running) and entry or nil
    self.running_since = is_running and entry.time or self.running_since
    self.last_end = math.max(self.last_end, entry.ended or 0)
  end
  table.sort(entries, function(a, b)
    local first, second = a.ended or math.maxinteger, b.ended or math.maxinteger
    return first < second or first == second and a.time < b.time
  end)
  self.entries, self.steps, self.traced = entries, nil, {}
  self.has_running = with_running and next(self.novelties.journals) ~= nil
  self.versions = new_versions(self.workspace, function()
    local lists = {}
    for index, entry in ipairs(entries) do
      lists[index] = self:changes_of(entry)
    end
    return lists
  end)
end

---@param entry HistoryEntry
---@return KeptChange[]
function Origins:changes_of(entry)
  local changes = self.store:all_changes(entry)
  self.store.loaded[entry.id] = entry.bytes and changes or nil
  return changes
end

---A list that has expired, or that a power cut has torn, tells what it still can.
---@return OriginSteps
function Origins:index()
  if not self.steps then
    local steps = new_steps()
    for _, entry in ipairs(self.entries) do
      local folder = self.store.folder .. "/kept/" .. entry.id
      local text = not entry.bytes and changes_file.pack(folder, self:changes_of(entry))
      pcall(steps.add, steps, entry, text or disk.read(folder .. "/changes"), folder)
    end
    self.steps = steps
  end
  return self.steps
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
  local old, earlier = unless_folder(step.change.old), self:index().earlier(step)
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
    for _, source in ipairs(self:index().sources(step)) do
      origin = origin or self:before(source)
    end
    local twin = new and not origin and self:index():removal_of(new)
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
  local summed = self:index().summed
  local folder = next(summed) and path:match("^(.*)/")
  return folder and (summed[folder] or self:summed_around(folder)) or nil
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

---This spares the index for a file that has been written since the last request.
---@param path string real
---@param stat core.Stat
---@return boolean
function Origins:is_newer_than_all(path, stat)
  return not next(self.novelties.journals)
    and stat.changed > self.last_end
    and (stat.modified > self.last_end or (core.files.birth(path) or 0) > self.last_end)
end

---@param path string real, in the workspace
---@param stat core.Stat? what is there now
---@param time integer? to trace what was there when a request began at that time
---@return Origin? nil if commands made it, or if there is nothing
---@return integer? made when the last request began that changed it, if they did
function Origins:trace(path, stat, time)
  if stat and not time and self:is_newer_than_all(path, stat) then
    return { path = path, is_recorded = true }
  end
  local name, steps = paths.relative(path, self.workspace), self:index()
  local is_unknown = stat and not time and not steps.latest[name] and not steps:removal_of(stat)
  if
    is_unknown and self.novelties:has(name, stat --[[@as core.Stat]])
  then
    return nil, self.running_since
  end
  self:include_running()
  local step, first_since = self:index():last_at(name), nil
  while time and step and step.entry.time >= time do
    first_since, step = step, steps.earlier(step)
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
  local step = self:index():removal_of(stat)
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
  local steps = self:index()
  for path in pairs(steps.latest) do
    local step = path:sub(1, #prefix) == prefix and steps:last_at(path)
    local origin = step and step.change.new and self:after(step)
    local is_foreign = origin and not paths.within(origin.path, folder)
    found[#found + 1] = is_foreign and paths.join(self.workspace, path) or nil
  end
  table.sort(found)
  for _, path in ipairs(steps.receivers) do
    local receiver = paths.join(self.workspace, path)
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
