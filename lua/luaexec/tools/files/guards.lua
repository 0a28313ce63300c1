-- Holds a patch to the guards that a supervisor holds a command to. The writer is outside the
-- sandbox, so no supervisor sees it.
local core = require "luaexec.core"
local fail = require "luaexec.base.fail"
local paths = require "luaexec.base.paths"
local tables = require "luaexec.base.tables"

local GITS_OWN = tables.set("head commondir .git")

---@param guards core.Guard[]
---@param path string
---@return boolean
local function any_matches(guards, path)
  for _, guard in ipairs(guards) do
    if core.match_guard(guard, path) then
      return true
    end
  end
  return false
end

---A patch makes its changes at once, so each is judged as if the others had made a git folder.
---@param view View
---@param path string
---@return boolean
local function is_gits_own(view, path)
  local is_own = GITS_OWN[path:match("[^/]*$"):lower()]
  local workspace = view.settings.workspace
  local top = core.files.type(workspace .. "/.git") and workspace -- which may lie in a bare clone
  while not is_own and path ~= "/" and path ~= top and paths.holder(path, view.write) do
    path = paths.parent(path)
    is_own = core.files.type(path .. "/HEAD") == "file"
  end
  return is_own == true
end

---@param view View
---@param change FileChange
---@param path string the change's own, or a folder that it makes
local function check_git(view, change, path)
  local git = assert(view.git):for_command()
  if not any_matches(git.patterns, path) then
    return
  elseif is_gits_own(view, path) then
    fail("%s is git's own, by sandbox.protect_git; use a git command", change.shown)
  end
  local op = path ~= change.path and "mkdir" or change.contents and "write" or "remove"
  local decision, reason =
    git:judge({ op = op, path = path, type = core.files.type(path), root = "" })
  if decision ~= "allow" then
    fail("cannot change %s, by sandbox.protect_git: %s", change.shown, reason or "git runs it")
  end
end

---Raises unless the change may be made.
---@param view View
---@param change FileChange
return function(view, change)
  local path = change.path
  if paths.holder(path, view.settings.granted or {}) then
    return
  elseif any_matches(view.patterns, path) then
    fail("%s is read-only, by sandbox.protect", change.shown)
  end
  while view.git and (path == change.path or not core.files.type(path)) do
    check_git(view, change, path)
    path = paths.parent(path)
  end
end
