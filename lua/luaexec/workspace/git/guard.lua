-- What `sandbox.protect_git` asks of an engine. This part runs at every start; judge.lua is loaded
-- when a command first touches one of the patterns.
local core = require "luaexec.core"
local fail = require "luaexec.base.fail"
local git_paths = require "luaexec.workspace.git"
local lazy = require "luaexec.base.lazy"
local named = require "luaexec.workspace.git.named"
local notes = require "luaexec.workspace.git.notes"
local paths = require "luaexec.base.paths"
local survey = require "luaexec.workspace.git.survey"
local tables = require "luaexec.base.tables"

local judge = lazy "luaexec.workspace.git.judge"
local leads = lazy "luaexec.workspace.git.leads"

local guard = {}

---@class GitChange
---@field op "write"|"mkdir"|"link"|"remove"|"attributes"|"move_out"|"move_in"
---@field path string real
---@field from? string
---@field type? FileType
---@field target? string a symbolic link's text
---@field program? string with `caller`, its argv; a command can make both up
---@field caller? string[]
---@field root string a prefix under which files are as the command sees them

local EXACT = tables.set [[
  .git HEAD objects refs index sharedindex.* commondir config config.worktree worktrees worktrees/*
]]
local WHOLE = { "hooks", "rebase-merge", "rebase-apply", "sequencer" }

-- Watched in repositories that lie too deep to be found at the start.
local USUAL_HOOKS = { ".husky", ".githooks", ".git-hooks" }

---@class GitGuard
---@field protect string[] plain paths
---@field patterns Guard[] the changes to show to judge()
---@field env table<string, string> for the command
---@field trees string[]
---@field found GitSurvey
---@field indexed table<string, true> git folders whose index the command may have written
---@field remotes table<string, table<string, string>> by config, as this command first found them
local Guard = { env = { LUAEXEC_SANDBOX = "1" } }
Guard.__index = Guard

---@param found GitSurvey
---@return table<string, boolean> globs each with whether it is exact
local function globs_for(found)
  local globs = tables.copy(EXACT)
  for _, glob in ipairs(tables.append(tables.copy(WHOLE), USUAL_HOOKS)) do
    globs[glob] = false
  end
  for hooks in pairs(found.hooks) do
    local glob = named.scripts(hooks):gsub("[*?[]", "[%0]")
    globs[glob] = false
    for slash in glob:gmatch("()/") do -- a link could take the place of a folder on the way
      globs[glob:sub(1, slash - 1)] = globs[glob:sub(1, slash - 1)] ~= false
    end
  end
  return globs
end

---For a git folder that its name does not give away. It may hold working trees, whose links are free.
---@param patterns Guard[]
---@param folder string
---@param tree string the writable one that holds it
local function add_own_folder(patterns, folder, tree)
  patterns[#patterns + 1] = { base = folder, glob = "*", exact = true, symlinks = true }
  for _, part in ipairs(tables.sorted_keys(survey.PARTS)) do
    patterns[#patterns + 1] = { base = folder, glob = part, symlinks = true }
  end
  while folder ~= tree do
    patterns[#patterns + 1] = { base = folder, glob = "", exact = true }
    folder = paths.parent(folder)
  end
end

---@param found GitSurvey
---@param trees string[]
---@return Guard[]
local function patterns_for(found, trees)
  local globs, patterns = globs_for(found), {}
  for _, base in ipairs(trees) do
    for _, glob in ipairs(tables.sorted_keys(globs)) do
      patterns[#patterns + 1] = { base = base, glob = "**/" .. glob, exact = globs[glob] or nil }
    end
    patterns[#patterns + 1] = { base = base, glob = "**/.git", symlinks = true }
  end
  local tree = found.folder and paths.holder(found.folder, trees)
  if tree and (found.folder == tree or found.folder ~= found.workspace .. "/.git") then
    add_own_folder(patterns, found.folder, tree)
  end
  for _, pattern in ipairs(patterns) do
    pattern.folds_case = true -- as a file system may
  end
  return patterns
end

---The third value says that a refused path is a working tree's file, which git may have to check out.
---@param change GitChange
---@return "allow"|"review"|"refuse", string? reason, boolean? is_tracked
function Guard:judge(change)
  return judge.change(self, change)
end

---@param change GitChange
---@param old string?
---@param new string
---@return string? text what to install
---@return string? reason
---@return boolean? is_tracked
function Guard:review(change, old, new)
  return judge.contents(self, change, old, new)
end

---What may be kept of a new file that review() has refused.
---@param change GitChange
---@param new string
---@return string? text
function Guard:harmless_part(change, new)
  return judge.harmless_part(self, change, new)
end

---A guard like this one, that has seen nothing yet.
---@return GitGuard
function Guard:for_command()
  return setmetatable(tables.overlay(self, { remotes = {}, indexed = {} }), Guard)
end

---Before a folder is moved, with any repositories in it.
---@param root string as in a change
---@param from string
---@param to string
function Guard:follow_move(root, from, to)
  for _, folder in ipairs(tables.sorted_keys(self.indexed)) do
    if paths.within(folder, from) and select(2, core.files.type(root .. folder)) ~= core.ENOENT then
      self.indexed[to .. folder:sub(#from + 1)] = true
    end
  end
end

---After the command has ended. Raises if something could not be checked.
---@param root string as in a change
---@param hints string[] gets what was done
function Guard:conclude(root, hints)
  local said, failure
  if next(self.indexed) then
    said, failure = judge.indexes(self, root)
  end
  local noted = notes.read(self.found.workspace).leads
  tables.append(tables.append(hints, said), noted[1] and leads.disarm(self, noted))
  if failure then
    fail(failure)
  end
end

---An earlier command may have closed the config, so that the next would not know what it names.
---@param folder string
local function check_readable(folder)
  local config <close>, _, reason = core.files.open(folder .. "/config", "read")
  local status = not config and reason == core.EACCES and core.files.stat(folder)
  if status and status.uid == core.identity() then
    fail("cannot read %s/config, so git cannot be guarded; `chmod u+rX` it and its folder", folder)
  end
end

---@param workspace string real
---@param trees string[] the real writable trees
---@return GitGuard
function guard.new(workspace, trees)
  local found = survey.of(workspace)
  found:add_nested()
  if found.folder then
    check_readable(found.folder)
  end
  local self = { found = found, trees = trees, remotes = {}, indexed = {}, protect = found.named }
  self.patterns = patterns_for(found, trees)
  return setmetatable(self, Guard)
end

---What to protect where there is no supervisor.
---@param workspace string
---@return string[] plain paths
function guard.fixed(workspace)
  return git_paths(workspace).protect
end

return guard
