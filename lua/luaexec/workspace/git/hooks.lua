-- Finds which hooks git would run for a repository that is met while a command runs.
local disk = require "luaexec.base.disk"
local named = require "luaexec.workspace.git.named"
local paths = require "luaexec.base.paths"
local repository = require "luaexec.workspace.repository"
local tables = require "luaexec.base.tables"

local hooks = {}

---@param case GitCase
---@param folder string a git folder
---@return string[] its own values of core.hooksPath and the user's, if they lead down
function hooks.paths_of(case, folder)
  local sight, found = case.sight, {}
  local configs = { folder .. "/config", folder .. "/config.worktree" }
  local shared = folder:match("^(.*)/worktrees/[^/]+$")
  configs[3] = shared and shared .. "/config"
  local own = named.by(configs, function(path)
    local real = paths.resolve(path)
    local root = paths.holder(real, case.guard.trees) and sight.root or ""
    return (disk.read(root .. real, repository.CONFIG_LIMIT))
  end)
  for _, value in ipairs(tables.append(own.hooks, case.guard.found.user.hooks)) do
    found[#found + 1] = named.downwards(value)
  end
  return found
end

---@param case GitCase
---@param tree string
---@param pointer string? the text of its `.git`, if that is a file
---@return string[] as paths_of()
function hooks.paths_in(case, tree, pointer)
  local written = pointer and pointer:match("^gitdir: ([^\0]*[^\0\r\n])")
  local found =
    hooks.paths_of(case, written and repository.locate(tree, written) or tree .. "/.git")
  local is_loose = written and not written:find("/modules/") -- another repository may be moved there
  return tables.append(found, is_loose and tables.sorted_keys(case.guard.found.hooks) or nil)
end

---@param case GitCase
---@param top string
---@param relative string a core.hooksPath
---@return string folder with all that git would run. husky's scripts are idle without its `_`
function hooks.folder(case, top, relative)
  local folder = paths.join(top, relative)
  local is_there = folder == case.path or case.sight:type(folder)
  return is_there and paths.join(top, named.scripts(relative)) or folder
end

---@param case GitCase
---@param top string
---@return string[] as paths_of(), if it is a working tree or a git folder
local function paths_at(case, top)
  local dot_git, sight = paths.join(top, ".git"), case.sight
  if sight:type(dot_git) then
    return hooks.paths_in(case, top, sight:read(dot_git))
  end
  return sight:is_git_folder(top) and hooks.paths_of(case, top) or {}
end

---Whether some core.hooksPath covers the path.
---@param case GitCase
---@return "inside"|"above"|nil
---@return string? top of the working tree, if the path is inside
---@return string? relative that core.hooksPath
function hooks.covering(case)
  local path, top, above = case.path, case.path, nil
  local lower = path:lower()
  while top ~= "/" and paths.holder(paths.parent(top), case.guard.trees) do
    top = paths.parent(top)
    for _, relative in ipairs(paths_at(case, top)) do
      if paths.within(lower, hooks.folder(case, top, relative):lower()) then
        return "inside", top, relative
      end
      above = paths.within(paths.join(top, relative):lower(), lower) and "above" or above
    end
  end
  return above
end

---The user's own versions of a hook, of which a command may make copies.
---@param case GitCase
---@param relative string from the top of a working tree, or `hooks/NAME`
---@return string[] texts
function hooks.originals(case, relative)
  local found, places, texts = case.guard.found, {}, {}
  local own = paths.join(found.workspace, relative)
  for _, protected in ipairs(case.guard.protect) do
    places[1] = paths.within(own, (paths.resolve(protected))) and own or places[1]
  end
  for _, template in ipairs(found.user.templates) do
    local place = paths.resolve(paths.absolute(template, found.workspace) .. "/" .. relative)
    places[#places + 1] = not paths.holder(place, case.guard.trees) and place or nil
  end
  for _, place in ipairs(places) do
    texts[#texts + 1] = disk.read(place, repository.CONFIG_LIMIT + 1)
  end
  return texts
end

return hooks
