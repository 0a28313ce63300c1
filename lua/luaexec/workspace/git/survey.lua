-- Finds, before a command starts, the workspace's repository and all that git runs or obeys there.
local core = require "luaexec.core"
local disk = require "luaexec.base.disk"
local lazy = require "luaexec.base.lazy"
local named = require "luaexec.workspace.git.named"
local paths = require "luaexec.base.paths"
local repository = require "luaexec.workspace.repository"
local tables = require "luaexec.base.tables"

local git_syntax = lazy "luaexec.workspace.git_syntax"

local files, locate = core.files, repository.locate

local survey = {}

-- The folders that git itself keeps in a git folder.
survey.PARTS = tables.set([[
  branches hooks info logs modules objects rebase-apply rebase-merge refs reftable remotes rr-cache
  sequencer worktrees
]])

-- Parts of a repository that are searched separately, or need not be.
local BULKY = tables.set("objects refs logs modules worktrees")

local HOOKS = [[
  applypatch-msg commit-msg post-applypatch post-checkout post-commit post-index-change post-merge
  post-rewrite pre-applypatch pre-auto-gc pre-commit pre-merge-commit pre-push pre-rebase
  prepare-commit-msg reference-transaction sendemail-validate
]]

local MAX_DEPTH = 16 -- of submodules' names
local MAX_WORKTREE_DEPTH, MAX_NESTED = 3, 100

---@class GitSurvey
---@field workspace string
---@field user GitNamed
---@field folder? string the git folder that the workspace's working trees share
---@field write string[] git folders outside the workspace
---@field folders string[] `.git` and every git folder that belongs to it
---@field own_files string[] git's own configs, hooks and pointers, which a supervisor can judge
---@field named string[] what those lead to, which only protection keeps safe
---@field hooks table<string, true> each core.hooksPath that leads down from a working tree
---@field seen table<string, true> git folders
local Survey = {}
Survey.__index = Survey

---@param folder string
---@param names string[]
function Survey:add_own(folder, names)
  for _, name in ipairs(names) do
    table.insert(self.own_files, folder .. "/" .. name)
  end
end

---A hook is often a link to a script in the working tree.
---@param folder string
function Survey:add_linked_hooks(folder)
  local real, type, links = paths.resolve(folder)
  self.named[#self.named + 1] = links and links[1] and folder or nil
  for name, kind in pairs(type == "directory" and files.list(real) or {}) do
    self.named[#self.named + 1] = kind == "link" and real .. "/" .. name or nil
  end
end

---@param hooks string a value of core.hooksPath
---@param tree string
function Survey:add_hooks_path(hooks, tree)
  local folder = paths.absolute(named.scripts(hooks), tree)
  if paths.resolve(folder) == tree then
    for name in HOOKS:gmatch("%S+") do
      table.insert(self.named, paths.join(tree, name))
    end
  else
    table.insert(self.named, folder)
    self:add_linked_hooks(folder)
  end
end

---@param config GitNamed
---@param tree string? where its hooks are protected. Elsewhere they are left to the supervisor
function Survey:add_named(config, tree)
  tables.append(self.named, config.includes)
  for _, hooks in ipairs(config.hooks) do
    local relative = named.downwards(hooks)
    if relative then
      self.hooks[relative] = true
    end
    if tree or hooks:find("^[~/]") then
      self:add_hooks_path(hooks, tree or self.workspace)
    end
  end
end

---A folder that cannot be looked into may be an earlier command's work, and is protected whole.
---@param folder string
---@return string[]
function Survey:subfolders(folder)
  local list = {}
  if select(2, files.type(folder)) == core.ENOENT then
    return list
  end
  local names, _, reason = files.list(folder)
  self.own_files[#self.own_files + 1] = reason == core.EACCES and folder or nil
  for name, type in pairs(names or {}) do
    list[#list + 1] = (type == "directory" or type == "unknown") and paths.join(folder, name) or nil
  end
  table.sort(list)
  return list
end

---A submodule's name may hold slashes, so its git folder can lie at any depth.
---@param folder string
---@param depth integer
function Survey:add_submodules(folder, depth)
  for _, child in ipairs(depth < MAX_DEPTH and self:subfolders(folder) or {}) do
    -- A command can make any folder look like a repository, so the search goes on below one.
    local is_repository = files.type(child .. "/config") == "file"
    if is_repository then
      self:add_repository(child)
    end
    if is_repository or not BULKY[child:match("[^/]*$")] or not files.type(folder .. "/config") then
      self:add_submodules(child, depth + 1)
    end
  end
end

---A submodule that was added from a clone has kept its own git folder.
---@param tree string
function Survey:add_embedded(tree)
  local modules = disk.read(tree .. "/.gitmodules", repository.CONFIG_LIMIT)
  for index, setting in ipairs(modules and git_syntax.parse(modules) or {}) do
    local is_path = index < 10 * MAX_NESTED and setting.key:find("^submodule%..*%.path$")
    local inner = is_path and locate(tree, tostring(setting.value))
    if inner and paths.within(inner, tree) and files.type(inner .. "/.git") == "directory" then
      self:add_repository(inner .. "/.git", inner)
    end
  end
end

---@param record string a linked working tree's folder in `worktrees`
function Survey:add_worktree(record)
  self:add_own(record, { "commondir", "gitdir", "config.worktree" })
  local pointer = locate(record, repository.first_line(record .. "/gitdir"))
  local tree = pointer and files.type(pointer) == "file" and pointer:match("^(.+)/%.git$")
  if tree and paths.within(tree, self.workspace) then
    self:add_own(tree, { ".git" })
  end
  self:add_named(named.by({ record .. "/config.worktree" }), tree == self.workspace and tree or nil)
  self:add_submodules(record .. "/modules", 0)
end

---@param folder string a git folder
---@param tree string? the working tree, if it is not the one that the config names
function Survey:add_repository(folder, tree)
  if self.seen[folder] then
    return
  end
  self.seen[folder] = true
  -- `commondir` would send git to another folder's config and hooks.
  self:add_own(folder, { "config.worktree", "commondir", "hooks", "config" })
  self:add_linked_hooks(folder .. "/hooks")
  local config = named.by({ folder .. "/config", folder .. "/config.worktree" })
  self.named[#self.named + 1] = files.type(folder .. "/config") == "link" and folder .. "/config"
    or nil
  tree = tree or locate(folder, config.tree)
  self:add_named(config, tree)
  if tree then
    for _, hooks in ipairs(self.user.hooks) do
      self:add_hooks_path(hooks, tree)
    end
    self:add_own(tree, { files.type(tree .. "/.git") == "file" and ".git" or nil })
    self:add_embedded(tree)
  end
  for _, record in ipairs(self:subfolders(folder .. "/worktrees")) do
    self:add_worktree(record)
  end
  self:add_submodules(folder .. "/modules", 0)
end

---A bare clone often holds its working trees, which must not become writable along with it. They
---are found by looking, since a command could remove git's record of one.
---@param folder string
---@param depth integer
function Survey:add_siblings(folder, depth)
  for _, child in ipairs(depth < MAX_WORKTREE_DEPTH and self:subfolders(folder) or {}) do
    if child ~= self.workspace and not (depth == 0 and survey.PARTS[child:match("[^/]*$")]) then
      if files.type(child .. "/.git") and not paths.within(self.workspace, child) then
        table.insert(self.named, child)
      else
        self:add_siblings(child, depth + 1)
      end
    end
  end
end

---Adds what the repositories directly in the workspace name. Their own files stay removable.
function Survey:add_nested()
  for index, child in ipairs(self:subfolders(self.workspace)) do
    local folder = child .. "/.git"
    if index <= MAX_NESTED and not self.seen[folder] and files.type(folder) == "directory" then
      self:add_linked_hooks(folder .. "/hooks")
      self:add_named(named.by({ folder .. "/config" }))
    end
  end
end

---@param tree string the workspace, or the top of the working tree that it lies in
function Survey:add_tree(tree)
  local dot_git, is_top = paths.join(tree, ".git"), tree == self.workspace
  local real, type = paths.resolve(dot_git)
  self.folders[1] = is_top and type and dot_git or nil
  self.folder = type == "directory" and real or repository.git_folder(tree)
  self:add_own(tree, { (type == "file" or real ~= dot_git) and ".git" or nil })
  if self.folder then
    self:add_repository(self.folder, tree)
  end
  if is_top and type == "file" and self.folder then
    self.folders[2] = self.folder
    self.write[1] = not paths.within(self.folder, tree) and self.folder or nil
  end
  -- With `.git` spoilt, git would try the working tree itself for a git folder.
  self:add_own(tree, { not files.type(tree .. "/HEAD") and "HEAD" or nil })
end

---A repository further out may keep its hooks here, and `git init` must not hide that.
---@param inner string the top of a working tree
function Survey:add_outer(inner)
  local tree = repository.top(paths.parent(inner))
  local folder = tree and repository.git_folder(tree)
  if tree and folder then
    self:add_linked_hooks(folder .. "/hooks")
    self:add_named(named.by({ folder .. "/config" }), tree)
  end
  return tree and self:add_outer(tree)
end

---@param workspace string real
---@return GitSurvey
function survey.of(workspace)
  local self = setmetatable({ workspace = workspace, user = named.by_the_user() }, Survey)
  self.write, self.folders, self.own_files, self.named = {}, {}, {}, {}
  self.hooks, self.seen = {}, {}
  local top = repository.top(workspace)
  if top then
    self:add_tree(top)
    self:add_outer(top)
  end
  if top ~= workspace and files.type(workspace .. "/HEAD") and files.type(workspace .. "/refs") then
    self.folder = workspace
    self:add_repository(workspace, workspace) -- a bare one's hooks are relative to itself
  end
  if self.write[1] then
    self:add_siblings(self.write[1], 0)
  end
  self:add_named(self.user)
  return self
end

return survey
