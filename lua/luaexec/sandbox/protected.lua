-- Adds what `protect` and `protect_git` mean to a view.
local fail = require "luaexec.base.fail"
local glob = require "luaexec.base.glob"
local lazy = require "luaexec.base.lazy"
local paths = require "luaexec.base.paths"
local tables = require "luaexec.base.tables"

local expand_glob = lazy "luaexec.base.expand_glob"
local git_guard = lazy "luaexec.workspace.git.guard"
local git_paths = lazy "luaexec.workspace.git"

local MOST_NAMES = 62

---@param view View
---@param absolute string
local function add_path(view, absolute)
  local granted = view.settings.granted
  if not (granted and paths.holder((paths.resolve(absolute)), granted)) then
    view:mask("protect", absolute)
  end
end

---The names of the workspace and of the home folder are never patterns.
---@param written string
---@param workspace string
---@return Guard?
---@return Link[]? those that lead to its base
local function guard_of(written, workspace)
  local base = written:match("^~/") or written:match("^/") or "."
  local rest, names = written:sub(base == "." and 1 or #base + 1), {}
  if paths.within(written, workspace) then
    base, rest = workspace, written:sub(#workspace + 1)
  end
  for name in rest:gmatch("[^/]+") do
    if not names[1] and not glob.is_pattern(name) then
      base = base .. "/" .. name
    elseif name == ".." then
      fail("sandbox.protect: %s has a .. after a wildcard", written)
    elseif name ~= "." and not (name == "**" and names[#names] == "**") then
      names[#names + 1] = name:gsub("%[%^", "[!")
    end
  end
  if #names > MOST_NAMES then
    fail("sandbox.protect: a pattern can have %d names after its first wildcard", MOST_NAMES)
  end
  local tail = table.concat(names, "/"):gsub("/?%*%*$", "")
  local real, _, links = paths.resolve(paths.absolute(base, workspace))
  local guard = { base = real, glob = tail, pattern = written, is_fixed = true }
  guard.folds_case = ("/" .. tail):find("/%.") ~= nil
  return names[1] and guard, links
end

---@param view View
---@param written string
local function add_pattern(view, written)
  local workspace = view.settings.workspace
  local guard, links = guard_of(written, workspace)
  if guard and view.is_supervised then
    view.patterns[#view.patterns + 1] = guard
    for _, link in ipairs(links or {}) do
      local pinned = { base = link.path, glob = "", exact = true, is_fixed = true }
      view.patterns[#view.patterns + 1] = tables.overlay(pinned, { pattern = written })
    end
  elseif guard then
    view.lacks_guards = true
    for _, match in ipairs(expand_glob(written, workspace)) do
      add_path(view, match)
    end
  end
end

---@param view View
local function add_git(view)
  local workspace = view.settings.workspace
  view.git = view.is_supervised and git_guard.new(workspace, view.write) or nil
  for _, path in ipairs(view.git and view.git.protect or git_guard.fixed(workspace)) do
    add_path(view, path)
  end
end

---@param view View
return function(view)
  local settings, own = view.settings, view.settings.own or {}
  for _, written in ipairs(settings.protect) do
    local absolute = paths.absolute(written, settings.workspace)
    if own[1] and tables.contains(own, (paths.resolve(absolute))) then
      view:mask("protect", absolute).is_own = true
    else
      add_path(view, absolute) -- a real name may have a * too
      if glob.is_pattern(written) then
        add_pattern(view, written)
      end
    end
  end
  if settings.protect_git and view.write[1] then
    add_git(view)
  end
  if settings.transaction then -- a commit there would not be held back
    for _, path in ipairs(git_paths(settings.workspace).write) do
      view:mask("protect", path)
    end
  end
end
