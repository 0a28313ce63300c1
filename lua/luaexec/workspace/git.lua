-- Finds what a commit has to write, and what would let a command run code at the next `git` outside.
local core = require "luaexec.core"
local disk = require "luaexec.base.disk"
local glob = require "luaexec.base.glob"
local paths = require "luaexec.base.paths"
local repository = require "luaexec.workspace.repository"

local files, locate, values = core.files, repository.locate, repository.values

---@class GitPaths
---@field write string[] git folders outside the workspace
---@field protect string[]
---@field folders string[] `.git` and every git folder that belongs to it

-- Parts of a repository that are searched separately, or need not be.
local BULKY = { objects = true, refs = true, logs = true, modules = true, worktrees = true }

local MAX_DEPTH = 16 -- of submodules' names, and of configs that include others

---A hook is often a link to a script in the working tree.
---@param found GitPaths
---@param folder string
local function protect_hooks(found, folder)
  table.insert(found.protect, folder)
  local real = paths.resolve(folder)
  for name, type in pairs(files.list(real) or {}) do
    found.protect[#found.protect + 1] = type == "link" and real .. "/" .. name or nil
  end
end

---People write globs in includes, which git takes for missing files and `protect` would refuse.
---@param included string
---@param place string
---@param tree string?
---@return boolean
local function is_stray_glob(included, place, tree)
  local is_elsewhere = included:find("^[~/]") and not (tree and paths.within(place, tree))
  return is_elsewhere and glob.is_pattern(included) and not files.type(place) or false
end

---Protects a config file, what it includes, and the hooks that it points to.
---@param found GitPaths
---@param path string
---@param tree string? the working tree, if it is not the one that the config names
---@param depth integer
---@return string? tree
local function protect_config(found, path, tree, depth)
  table.insert(found.protect, path)
  local config, folder =
    disk.read((paths.resolve(path)), repository.CONFIG_LIMIT) or "", paths.parent(path)
  tree = tree or locate(folder, values(config, "worktree")[1])
  for _, hooks in ipairs(values(config, "hookspath")) do
    local place = tree and locate(tree, hooks)
    if tree and place and place ~= tree then
      protect_hooks(found, paths.absolute(hooks, tree))
    end
  end
  local includes = config:lower():find("[include", 1, true)
  for _, included in ipairs(includes and values(config, "path") or {}) do
    local place = depth < MAX_DEPTH and #found.protect < 1000 and locate(folder, included)
    if place and not is_stray_glob(included, place, tree) then
      protect_config(found, paths.absolute(included, folder), tree, depth + 1)
    end
  end
  return tree
end

---@param found GitPaths
---@param folder string
---@param names string[]
local function protect_names(found, folder, names)
  for _, name in ipairs(names) do
    table.insert(found.protect, folder .. "/" .. name)
  end
end

---A folder that cannot be looked into may be an earlier command's work, and is protected whole.
---@param found GitPaths
---@param folder string
---@return table<string, FileType>
local function entries(found, folder)
  if select(2, files.type(folder)) == core.ENOENT then
    return {}
  end
  local names, _, reason = files.list(folder)
  found.protect[#found.protect + 1] = reason == core.EACCES and folder or nil
  return names or {}
end

---@param found GitPaths
---@param folder string
---@return string[]
local function subfolders(found, folder)
  local list = {}
  for name, type in pairs(entries(found, folder)) do
    list[#list + 1] = (type == "directory" or type == "unknown") and folder .. "/" .. name or nil
  end
  table.sort(list)
  return list
end

local protect_repository

---A submodule's name may hold slashes, so its git folder can lie at any depth.
---@param found GitPaths
---@param folder string
---@param depth integer
local function protect_submodules(found, folder, depth)
  for _, child in ipairs(depth < MAX_DEPTH and subfolders(found, folder) or {}) do
    -- A command can make any folder look like a repository, so the search goes on below one.
    local is_repository = files.type(child .. "/config") == "file"
    if is_repository then
      protect_repository(found, child)
    end
    if is_repository or not BULKY[child:match("[^/]*$")] or not files.type(folder .. "/config") then
      protect_submodules(found, child, depth + 1)
    end
  end
end

---@param found GitPaths
---@param folder string a git folder
---@param tree string?
function protect_repository(found, folder, tree)
  -- `commondir` would send git to another folder's config and hooks.
  protect_names(found, folder, { "config.worktree", "commondir" })
  protect_hooks(found, folder .. "/hooks")
  tree = protect_config(found, folder .. "/config", tree, 0)
  if tree and files.type(tree .. "/.git") == "file" then
    protect_names(found, tree, { ".git" })
  end
  for _, worktree in ipairs(subfolders(found, folder .. "/worktrees")) do
    protect_names(found, worktree, { "commondir", "gitdir", "config.worktree" })
    protect_submodules(found, worktree .. "/modules", 0)
  end
  protect_submodules(found, folder .. "/modules", 0)
end

---@param workspace string
---@return GitPaths
return function(workspace)
  workspace = paths.folder(workspace, nil, "the workspace")
  local found = { write = {}, protect = {}, folders = {} }
  local dot_git = paths.join(workspace, ".git")
  local _, type = paths.resolve(dot_git)
  found.folders[1] = type and dot_git
  if type == "directory" then
    protect_repository(found, dot_git, workspace)
  elseif type == "file" then
    table.insert(found.protect, dot_git)
    local folder = repository.git_folder(workspace)
    if folder then
      found.write[1], found.folders[2] =
        not paths.within(folder, workspace) and folder or nil, folder
      protect_repository(found, folder, workspace)
    end
  end
  if found.protect[1] then -- the user's own config may name hooks in every working tree
    for _, config in ipairs({ "/.gitconfig", "/.config/git/config" }) do
      protect_config(found, paths.home() .. config, workspace, 0)
    end
  end
  return found
end
