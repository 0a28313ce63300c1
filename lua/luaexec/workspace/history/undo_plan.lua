-- Works out what an undo has to change, and what stands in its way. It changes nothing.
local core = require "luaexec.core"
local git_files = require "luaexec.workspace.git.files"
local is_equal = require "luaexec.workspace.history.equal"
local loop = require "luaexec.base.loop"
local tables = require "luaexec.base.tables"
local version = require "luaexec.workspace.history.version"

local files = core.files

local USUAL_FOLDER = tonumber("755", 8)

---What one path is to become.
---@class UndoStep
---@field path string relative
---@field wanted? Version none if it is to be missing
---@field expected? Version as the requests left it
---@field found? Version as it is
---@field summed? boolean
---@field lost? boolean
---@field is_moved? boolean it is summed up, and was there before under another name
---@field is_interrupted? boolean somebody changed it between two of the requests

---@class UndoPlan
---@field workspace string
---@field versions Versions
---@field ended integer when the last request did
---@field known table<string, UndoStep> every path that they changed
---@field steps table<string, UndoStep>
---@field conflicts table<string, true>
---@field left table<string, true> what cannot be brought back
local Plan = {}
Plan.__index = Plan

---@param path string
---@return string?
local function parent_of(path)
  return path:match("^(.*)/")
end

---@param held Version?
---@return boolean
local function is_folder(held)
  return held ~= nil and held.type == "directory"
end

---@param path string
---@return Version?
function Plan:look(path)
  local real = self.workspace .. "/" .. path
  local found, problem, errno = version.at(real)
  assert(found or errno == core.ENOENT or errno == core.ENOTDIR or errno == core.ELOOP, problem)
  if found and found.type == "file" then
    found.kept = real
  end
  return found
end

---A version that was not kept is known by its id, which `cp -p` can leave on other contents.
---@param changes KeptChange[] of the next request
function Plan:adopt_copies(changes)
  local copies = {}
  for _, change in ipairs(changes) do
    local old, new = change.old, change.new
    if old and old.kept and new and version.has_same_id(old, new) then
      copies[self.versions:key(old)] = old.kept
    end
  end
  for _, step in pairs(next(copies) and self.known or {}) do
    local wanted = step.wanted
    if wanted and wanted.type == "file" and not wanted.kept then
      local copy = copies[self.versions:key(wanted.source or wanted)]
      step.wanted = copy and tables.overlay(wanted, { kept = copy }) or wanted
    end
  end
end

---@param changes KeptChange[] of the next request
function Plan:add(changes)
  self:adopt_copies(changes)
  for _, change in ipairs(changes) do
    local path = change.path
    local step = self.known[path] or { path = path, wanted = change.old, lost = change.lost }
    if self.known[path] and not is_equal(self.versions, path, step.expected, change.old) then
      step.is_interrupted = true
    end
    step.expected, step.summed, self.known[path] = change.new, step.summed or change.summed, step
    step.is_moved = step.is_moved or change.summed and change.from ~= nil
  end
end

---@param real string
---@param is_new fun(path: string, status: core.Stat): boolean? false to pass a folder by
---@return boolean whether that holds for anything in the tree
local function has_any(real, is_new)
  local status = files.stat(real)
  local verdict = status and is_new(real, status)
  loop.share()
  for name in pairs(verdict == nil and status and files.list(real) or {}) do
    if has_any(real .. "/" .. name, is_new) then
      return true
    end
  end
  return verdict == true
end

---Only a folder that the requests made, and that nobody has changed since, can be taken back.
---@param step UndoStep
function Plan:examine_summed(step)
  local is_removable = not is_folder(step.wanted)
    and not step.is_moved
    and not has_any(self.workspace .. "/" .. step.path, function(_, status)
      return status.changed > self.ended or nil
    end)
  self.steps[step.path] = is_removable and (step.found or step.wanted) and step or nil
  self.left[step.path] = not is_removable or nil
end

---@param step UndoStep
---@return boolean
function Plan:can_restore(step)
  local wanted = step.wanted
  local lacks_contents = wanted
    and wanted.type == "file"
    and wanted.size > 0
    and not self.versions:locate(wanted)
  return not step.lost and not lacks_contents
end

---A folder that is to go may have got another mode, and one that stays keeps the user's.
---@param step UndoStep
---@return boolean is_as_left by the requests
---@return boolean is_back as it was before them
function Plan:standing(step)
  local is_as_left = is_equal(self.versions, step.path, step.found, step.expected)
  local is_back = is_equal(self.versions, step.path, step.found, step.wanted)
  if not is_folder(step.found) then
    return is_as_left, is_back
  elseif is_folder(step.wanted) then
    return is_as_left, is_back or not is_as_left
  end
  return is_as_left or is_folder(step.expected), is_back
end

---@param step UndoStep
function Plan:examine(step)
  local path, found = step.path, self:look(step.path)
  step.found = found
  if step.summed then
    return self:examine_summed(step)
  end
  local is_as_left, is_back = self:standing(step)
  local is_disturbed = not is_as_left or step.is_interrupted
  if is_back then
    -- Where both states look alike and the old one was kept, the request did change the file.
    local is_file = found and found.type == "file"
    if is_disturbed or not (is_file and step.wanted.kept) then
      return
    end
  end
  if is_disturbed then
    self.conflicts[path] = true
  elseif self:can_restore(step) then
    self.steps[path] = step
  else
    self.left[path] = true
  end
end

---@param folder string a git folder, relative
---@return boolean whether anything that may name its objects is newer than the requests
function Plan:has_later_git_work(folder)
  local top = self.workspace .. "/" .. folder
  return has_any(top, function(real, status)
    if real == top .. "/objects" or real == top .. "/modules" then
      return false
    end
    local is_foreign = status.type == "file" and not self.known[real:sub(#self.workspace + 2)]
    return is_foreign and self.versions:first_written(status) > self.ended or nil
  end)
end

---A later branch, tag or stash may need the objects that the requests added, and they do no harm.
---Where the git folder lies outside, so may another worktree.
function Plan:spare_git_objects()
  local is_needed = {}
  for path, step in pairs(self.steps) do
    local folder = not step.wanted and git_files.folder(path) and path:match("^(.*)/objects/")
    if folder and is_needed[folder] == nil then
      is_needed[folder] = path:find("^%.%./") ~= nil or self:has_later_git_work(folder)
    end
    self.steps[path] = not (folder and is_needed[folder]) and step or nil
  end
end

---What was added may be all that remains of what was not kept, as after `gzip`.
function Plan:spare_additions()
  for path, step in pairs(self.steps) do
    self.steps[path] = step.wanted and step or nil
  end
end

---A folder that has somebody else's files in it stays.
---@param step UndoStep
function Plan:check_emptied(step)
  for name in pairs(assert(files.list(self.workspace .. "/" .. step.path))) do
    local inner = self.steps[step.path .. "/" .. name]
    if not inner or inner.wanted then
      self.steps[step.path] = nil
      self.conflicts[step.path .. "/" .. name] = step.wanted and true or nil
    end
  end
end

---@param path string that is to be there
function Plan:need_folders_above(path)
  local above = parent_of(path)
  local step = above and self.steps[above]
  if not above or step and is_folder(step.wanted) then
    return
  end
  local found = self:look(above)
  if step and step.wanted or not step and found and not is_folder(found) then
    self.conflicts[above] = true
  elseif not is_folder(found) then
    local wanted = { type = "directory", mode = USUAL_FOLDER, size = 0 }
    self.steps[above] = { path = above, wanted = wanted, found = found }
    self:need_folders_above(above)
  end
end

function Plan:fit_folders()
  local paths = tables.sorted_keys(self.steps)
  for index = #paths, 1, -1 do
    local step = self.steps[paths[index]]
    if is_folder(step.found) and not is_folder(step.wanted) and not step.summed then
      self:check_emptied(step)
    end
  end
  for _, path in ipairs(paths) do
    if self.steps[path] and self.steps[path].wanted then
      self:need_folders_above(path)
    end
  end
end

---@param store Store
---@param entries HistoryEntry[] oldest first
---@param open_up fun(path: string) lets the owner look into a folder that the requests have closed
---@return UndoPlan
return function(store, entries, open_up)
  local self = { workspace = store.workspace, versions = store:versions(entries[1]) }
  self.known, self.steps, self.conflicts, self.left, self.ended = {}, {}, {}, {}, 0
  setmetatable(self, Plan)
  local is_partial = false
  for _, entry in ipairs(entries) do
    local changes = store:changes(entry)
    self:add(changes)
    self.ended = math.max(self.ended, changes[1] and (entry.ended or core.wall_clock()) or 0)
    is_partial = is_partial or entry.is_unrecorded == true
  end
  for _, path in ipairs(tables.sorted_keys(self.known)) do
    local step = self.known[path]
    self:examine(step)
    is_partial = is_partial or self.left[path] and not step.summed or false
    if is_folder(step.found) then
      open_up(path)
    end
    loop.share()
  end
  if is_partial then
    self:spare_additions()
  end
  self:spare_git_objects()
  self:fit_folders()
  return self
end
