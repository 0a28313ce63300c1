-- Keeps an undo from giving git something to run. git's guards judge each change among the files of
-- its time, and an undo of an earlier request joins the files of two times: a `config` from when its
-- folder was no repository with a later `HEAD`, or a `core.hooksPath` with hooks that came later.
local core = require "luaexec.core"
local disk = require "luaexec.base.disk"
local loop = require "luaexec.base.loop"
local named = require "luaexec.workspace.git.named"
local new_origins = require "luaexec.workspace.history.origins"
local new_sight = require "luaexec.workspace.git.sight"
local paths = require "luaexec.base.paths"
local repository = require "luaexec.workspace.repository"
local tables = require "luaexec.base.tables"

local files = core.files

-- What makes a git folder of a folder, and what git then obeys there.
local SIGNS = { "HEAD", "objects", "refs", "commondir", "worktrees" }
local ORDERS = { "config", "config.worktree", "hooks", "rebase-merge", "rebase-apply", "sequencer" }

---All paths are real.
---@class Trust
---@field store Store
---@field plan UndoPlan
---@field since integer when the first of the requests began
---@field steps table<string, UndoStep>
---@field restored table<string, UndoStep[]> by folder: the steps that put something directly in it
---@field later table<string, string> how the requests that stay have changed each path since
---@field has_gap? boolean one of those may have changed more
---@field now GitSight
---@field after GitSight
---@field origins? Origins
---@field faults table<string, true>
local Trust = {}
Trust.__index = Trust

---@param path string
---@return string?
function Trust:read_after(path)
  local step = self.steps[path]
  if step then
    return step.wanted and self.plan.versions:read(step.wanted, repository.CONFIG_LIMIT)
  end
  return (disk.read((paths.resolve(path)), repository.CONFIG_LIMIT))
end

---@param path string
---@return string? path at or below it, of a file that is newer than the requests and is to stay
function Trust:find_later(path)
  local status = files.stat(path)
  loop.share()
  if status and status.type == "directory" then
    for name in pairs(files.list(path) or {}) do
      local found = self:find_later(path .. "/" .. name)
      if found then
        return found
      end
    end
  elseif status and not self.steps[path] and not path:find("%.sample$") then
    return (self.later[path] or status.changed > self.since) and path or nil
  end
end

---@param path string
---@return UndoStep[] those that put a file or a link at or below it
function Trust:restored_at(path)
  local step, found = self.steps[path], {}
  found[#found + 1] = step and step.wanted and step.wanted.type ~= "directory" and step or nil
  for folder, steps in pairs(self.restored) do
    for _, inner in ipairs(paths.within(folder, path) and steps or {}) do
      found[#found + 1] = inner.wanted.type ~= "directory" and inner or nil
    end
  end
  return found
end

---@param step UndoStep
---@return string
function Trust:real(step)
  return paths.follow_way(step.path, self.plan.workspace)
end

---@param folder string a git folder
---@return boolean whether it may have become one since the requests began
function Trust:is_new(folder)
  for _, name in ipairs(SIGNS) do
    local path = paths.join(folder, name)
    local birth = (name == "objects" or name == "refs") and files.birth(path) or 0
    if self.later[path] == "added" and name ~= "worktrees" or birth > self.since then
      return true
    end
  end
  return self.has_gap or false
end

---@param folder string that is a git folder afterwards, though its name does not say so
function Trust:check_unnamed(folder)
  local is_one = self.now:is_git_folder(folder)
  for _, name in ipairs(tables.append(tables.copy(ORDERS), not is_one and SIGNS or nil)) do
    local path = paths.join(folder, name)
    local is_added = self.later[path] == "added" and files.type(path) and not self.steps[path]
    local later = not is_one and (is_added and path or self:find_later(path))
    if later then
      self.faults[later] = true
    end
    for _, step in ipairs(is_one and self:is_new(folder) and self:restored_at(path) or {}) do
      self.faults[self:real(step)] = true
    end
  end
end

---@param step UndoStep
---@return boolean whether it puts back a version that no command wrote
function Trust:is_the_users(step)
  self.origins = self.origins or new_origins(self.store):refresh()
  local origin = self.origins:trace(self:real(step), nil, self.since)
  local version = origin and origin.version
  return version ~= nil
    and version.size == step.wanted.size
    and version.modified == step.wanted.modified
end

---@param folder string a git folder
---@param tree string where its hooks run
---@param read fun(path: string): string?
---@return table<string, true> targets the configs and the folders of hooks that its configs name
---@return string[] configs all that have a say in that
local function named_by(folder, tree, read)
  local configs, targets = { folder .. "/config", folder .. "/config.worktree" }, {}
  local own, users = named.by(configs, read), named.by_the_user()
  for _, hooks in ipairs(tables.append(own.hooks, read(configs[1]) and users.hooks or nil)) do
    targets[paths.resolve(paths.absolute(named.scripts(hooks), tree))] = true
  end
  for _, included in ipairs(own.includes) do
    targets[paths.resolve(included)] = true
  end
  targets[tree] = nil
  return targets, tables.append(tables.append(configs, own.includes), users.includes)
end

---@param target string that git trusts afterwards
---@param sources string[] the files that make it so
---@param is_trusted boolean already
function Trust:check_target(target, sources, is_trusted)
  local later = not is_trusted and self:find_later(target)
  if later then
    self.faults[later] = true
  end
  for _, source in ipairs(sources) do
    for _, step in ipairs(self:find_later(source) and self:restored_at(target) or {}) do
      self.faults[self:real(step)] = not self:is_the_users(step) or nil
    end
  end
end

---@param folder string a git folder
function Trust:check_linked_hooks(folder)
  local hooks, links = folder .. "/hooks", {}
  for name, type in pairs(files.list(hooks) or {}) do
    local path = hooks .. "/" .. name
    links[path] = type == "link" and not self.steps[path] and files.read_link(path) or nil
  end
  for _, step in ipairs(self:restored_at(hooks)) do
    links[self:real(step)] = step.wanted.target
  end
  for path, text in pairs(links) do
    local target = paths.resolve(paths.absolute(text, paths.parent(path)))
    self:check_target(target, { path }, files.read_link(path) == text)
  end
end

---@param folder string a git folder
---@param tree string
function Trust:check_named(folder, tree)
  local trusted = named_by(folder, tree, function(path)
    return (disk.read((paths.resolve(path)), repository.CONFIG_LIMIT))
  end)
  local targets, configs = named_by(folder, tree, function(path)
    return self:read_after(path)
  end)
  for target in pairs(targets) do
    self:check_target(target, configs, trusted[target] or false)
  end
  self:check_linked_hooks(folder)
end

---@param folder string in which, or below which, something is put back
function Trust:check(folder)
  local dot_git = paths.join(folder, ".git")
  local shared = self.after:type(dot_git) == "directory" and dot_git
    or files.type(dot_git) and repository.git_folder(folder)
  if shared then
    self:check_named(shared, folder)
  end
  if folder:sub(-5) ~= "/.git" and self.after:is_git_folder(folder) then
    self:check_unnamed(folder)
    self:check_named(folder, folder)
  end
end

---@param entries HistoryEntry[] that are undone
function Trust:read_later(entries)
  local is_undone = {}
  for _, entry in ipairs(entries) do
    is_undone[entry.id] = true
  end
  for entry in self.store:entries() do
    local overlaps = not is_undone[entry.id] and (entry.ended or entry.time) > self.since
    for _, change in ipairs(overlaps and self.store:changes(entry) or {}) do
      local path = paths.follow_way(change.path, self.plan.workspace)
      self.later[path] = self.later[path] == "added" and "added" or change.change
    end
    self.has_gap = self.has_gap or overlaps and (entry.is_unrecorded or entry.is_expired)
  end
end

---@param type_of fun(path: string): FileType?
---@return GitSight that knows only types
local function sight_of(type_of)
  local sight = new_sight("")
  function sight.type(_, path)
    return type_of(path)
  end
  return sight
end

---@param store Store
---@param plan UndoPlan
---@param entries HistoryEntry[] oldest first
---@return string[] the relative paths of the files that git would come to trust unjudged
return function(store, plan, entries)
  local self = { store = store, plan = plan, since = entries[1].time }
  self.steps, self.restored, self.later, self.faults = {}, {}, {}, {}
  setmetatable(self, Trust)
  self.now = sight_of(files.type)
  self.after = sight_of(function(path)
    local step = self.steps[path]
    return step and step.wanted and step.wanted.type or not step and files.type(path) or nil
  end)
  for _, step in pairs(plan.steps) do
    local path = self:real(step)
    local folder = paths.parent(path)
    self.steps[path], self.restored[folder] = step, self.restored[folder] or step.wanted and {}
    table.insert(self.restored[folder] or {}, step.wanted and step)
  end
  self:read_later(entries)
  local is_checked, faults = {}, {}
  for folder in pairs(self.restored) do
    while not is_checked[folder] do
      self:check(folder)
      is_checked[folder], folder = true, paths.parent(folder)
    end
  end
  for index, path in ipairs(tables.sorted_keys(self.faults)) do
    faults[index] = paths.way_to(path, plan.workspace)
  end
  return faults
end
