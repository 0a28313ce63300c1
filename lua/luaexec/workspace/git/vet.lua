-- Judges what is already in a folder when git is about to start trusting it.
local config = require "luaexec.workspace.git.config"
local hooks = require "luaexec.workspace.git.hooks"
local paths = require "luaexec.base.paths"
local pointers = require "luaexec.workspace.git.pointers"
local sequencer = require "luaexec.workspace.git.sequencer"
local tables = require "luaexec.base.tables"

local vet = {}

---@class GitCase
---@field guard GitGuard
---@field sight GitSight
---@field path string

---Gives the text to install, or what is wrong, in words that follow the file's name.
---@alias GitReview fun(case: GitCase, old: string?, new: string): string?, string?

-- The files in a git folder that can make git run a program.
---@type table<string, GitReview>
vet.FILES = {
  commondir = pointers.commondir,
  config = config.review,
  ["config.worktree"] = config.review,
  ["rebase-apply/apply-opt"] = sequencer.apply_options,
  ["rebase-merge/git-rebase-todo"] = sequencer.todo,
  ["rebase-merge/strategy"] = sequencer.strategy,
  ["sequencer/opts"] = sequencer.options,
}

-- The folders that hold them.
vet.FOLDERS = tables.set("hooks rebase-apply rebase-merge sequencer")

vet.HOOK = "is a hook, which git would run outside the sandbox"
vet.LINK = "is a link, which git would follow outside the sandbox"

---@param path string
---@return boolean
function vet.is_sample(path)
  return path:sub(-7) == ".sample"
end

---@param case GitCase
---@param path string a folder of hooks, or something in one
---@param top string what it is named from
---@param renewals table<string, string>
---@return string? path that is at fault
---@return string? problem
local function vet_hooks(case, path, top, renewals)
  local type = case.sight:type(path)
  if type == "directory" then
    for _, name in ipairs(tables.sorted_keys(case.sight:list(path))) do
      local fault, problem = vet_hooks(case, path .. "/" .. name, top, renewals)
      if fault then
        return fault, problem
      end
    end
  elseif type and not vet.is_sample(path) then
    renewals[path] = case.sight:read(path)
    if not tables.contains(hooks.originals(case, paths.relative(path, top)), renewals[path]) then
      return path, vet.HOOK
    end
  end
end

---@param case GitCase
---@param top string
---@param relatives string[] values of core.hooksPath
---@param renewals table<string, string>
---@return string? path
---@return string? problem
function vet.hooks(case, top, relatives, renewals)
  for _, relative in ipairs(relatives) do
    if not case.sight:follow(relative, top) then
      return paths.join(top, relative), vet.LINK
    end
    local fault, problem = vet_hooks(case, hooks.folder(case, top, relative), top, renewals)
    if fault then
      return fault, problem
    end
  end
end

---@param case GitCase
---@param folder string
---@param renewals table<string, string> gets each file that has passed, as it should be from now on
---@return string? path that is at fault
---@return string? problem
function vet.folder(case, folder, renewals)
  if case.sight:type(folder .. "/index") == "link" then
    return folder .. "/index", vet.LINK
  end
  for _, name in ipairs(tables.sorted_keys(vet.FILES)) do
    local path = paths.join(folder, name)
    local type = case.sight:type(path)
    if not case.sight:follow(name, folder) or type and type ~= "file" and type ~= "directory" then
      return path, vet.LINK
    elseif type == "file" then
      local file = tables.overlay(case, { path = path })
      local text, problem = vet.FILES[name](file, nil, assert(case.sight:read(path)))
      if not text then
        return path, problem
      end
      renewals[path] = text
    end
  end
  return vet.hooks(case, folder, { "hooks", table.unpack(hooks.paths_of(case, folder)) }, renewals)
end

return vet
