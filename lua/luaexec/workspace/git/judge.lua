-- Judges one change to a file that git may obey. What it keeps true: no folder in the writable trees
-- is a git folder with a config, hook, to-do list or pointer that a command wrote unjudged. So a
-- change inside a git folder is judged, and one that makes a git folder judges all that is there.
local config = require "luaexec.workspace.git.config"
local hooks = require "luaexec.workspace.git.hooks"
local index = require "luaexec.workspace.git.index"
local new_sight = require "luaexec.workspace.git.sight"
local paths = require "luaexec.base.paths"
local pointers = require "luaexec.workspace.git.pointers"
local survey = require "luaexec.workspace.git.survey"
local tables = require "luaexec.base.tables"
local text = require "luaexec.base.text"
local vet = require "luaexec.workspace.git.vet"

local judge = {}

-- The names that make a folder a git folder.
local MARKS = tables.set("head objects refs commondir worktrees")

local ARRIVES = tables.set("write mkdir link move_in")
local LEAVES = tables.set("remove move_out")

local CHECKS_OUT = tables.set("checkout cherry-pick merge rebase reset restore revert switch")

local VITAL = "belongs to the workspace's repository, and cannot be removed or replaced"

---@class GitRuling nil stands for one that allows
---@field review? GitReview
---@field problem? string in words that follow the name of the file
---@field path? string that file, if it is not the one that changes
---@field is_tracked? boolean

---@alias GitRule fun(case: GitCase, change: GitChange): GitRuling?

---@param path string
---@return string in lower case, since a file system may ignore it
local function name_of(path)
  return path:match("[^/]*$"):lower()
end

---@param change GitChange
---@return boolean whether it gives the path contents that can be reviewed
local function brings_text(change)
  return change.op == "write" and (change.type or "file") == "file"
    or change.op == "move_in" and change.type == "file"
end

---@param case GitCase
---@param vetting fun(renewals: table<string, string>): string?, string?
---@return GitRuling?
local function admit(case, vetting)
  local renewals = {}
  local path, problem = vetting(renewals)
  for file, contents in pairs(not path and renewals or {}) do
    case.sight:renew(file, contents)
  end
  return path and { path = path, problem = problem }
end

---@param case GitCase
---@param pointer string? the text of the `.git` that is about to appear at its path
---@return GitRuling?
local function admit_tree(case, pointer)
  local tree = paths.parent(case.path)
  return admit(case, function(renewals)
    return vet.hooks(case, tree, hooks.paths_in(case, tree, pointer), renewals)
  end)
end

---@param case GitCase
---@param folder string
---@return GitRuling?
local function admit_folder(case, folder)
  case.guard.indexed[folder] = true
  return admit(case, function(renewals)
    return vet.folder(case, folder, renewals)
  end)
end

---@type GitReview
local function review_pointer(case, old, new)
  local contents, problem = pointers.dot_git(case, old, new)
  if not contents or contents == old then
    return contents, problem
  elseif old and paths.parent(case.path) == case.guard.found.workspace then
    return nil, VITAL
  end
  local ruling = admit_tree(case, contents)
  if ruling then
    return nil, ("would have git run %s"):format(text.excerpt(assert(ruling.path)))
  end
  return contents
end

---A hook can only be a copy of one of the user's: from a template, or for another working tree.
---@param case GitCase
---@param change GitChange
---@param relative string
---@return GitRuling?
local function hook(case, change, relative)
  local originals = hooks.originals(case, relative)
  if vet.is_sample(relative) and (brings_text(change) or change.op == "attributes") then
    return nil
  elseif brings_text(change) and originals[1] then
    return {
      review = function(_, _, new)
        return (new == "" or tables.contains(originals, new)) and new or nil, vet.HOOK
      end,
    }
  end
  local is_idle = change.op == "attributes"
    and (change.type == "directory" or tables.contains(originals, case.sight:read(case.path)))
  return not (is_idle or change.op == "mkdir" or LEAVES[change.op]) and { problem = vet.HOOK }
    or nil
end

---The workspace's own repository keeps its place, its config and its hooks.
---@type GitRule
local function own_repository(case, change)
  local found, path = case.guard.found, case.path
  -- git tries rmdir on the folders above what it has removed, and counts on its failing.
  local is_rmdir = change.op == "remove" and change.type == "directory"
  if not found.folder or change.op == "mkdir" or is_rmdir then
    return nil
  end
  local inner = paths.within(path, found.folder) and paths.relative(path, found.folder):lower()
    or ""
  local is_hook = paths.within(inner, "hooks")
  local is_vital = paths.within(found.folder, path) or path == found.workspace .. "/.git"
  if LEAVES[change.op] and (is_vital or is_hook or inner == "config" or inner == "head") then
    return { problem = VITAL }
  end
  return is_hook
      and change.op == "attributes"
      and not vet.is_sample(path)
      and { problem = vet.HOOK }
    or nil
end

---@type GitRule
local function dot_git(case, change)
  if name_of(case.path) ~= ".git" then
    return nil
  elseif brings_text(change) then
    return { review = review_pointer }
  elseif change.op == "mkdir" then
    return admit_tree(case)
  elseif change.type == "directory" and change.op == "move_in" then
    case.guard.indexed[case.path] = true
    return admit_folder(case, assert(change.from)) or admit_tree(case)
  elseif change.type == "directory" and change.op == "move_out" then
    return admit_folder(case, case.path) -- the relative paths in it would lead elsewhere
  end
  return ARRIVES[change.op] and { problem = vet.LINK } or nil
end

---A working tree's record finds its config two folders up, so it has to stay where it is.
---@type GitRule
local function worktree_record(case, change)
  if change.op == "move_out" and change.type == "directory" then
    local records = name_of(case.path) == "worktrees" and case.sight:list(case.path) or {}
    records["."] = "directory"
    for name in pairs(records) do
      local record = name == "." and case.path or case.path .. "/" .. name
      if
        case.sight:type(record .. "/commondir") == "file" and case.sight:type(record .. "/HEAD")
      then
        return { path = record, problem = "is git's record of a working tree, and cannot be moved" }
      end
    end
  end
end

---@type GitRule
local function new_git_folder(case, change)
  local folder, name, sight = paths.parent(case.path), name_of(case.path), case.sight
  if not (ARRIVES[change.op] and MARKS[name]) or sight:is_git_folder(folder) then
    return nil
  end
  return sight:is_git_folder(folder, name) and admit_folder(case, folder) or nil
end

---husky sets the same hooksPath at every `npm install`. If that fails it gives up quietly, and
---otherwise it crashes on its protected hooks.
---@param change GitChange
---@return boolean
local function is_huskys_install(change)
  return table.concat(change.caller or {}, " "):find("^git config core%.hooksPath .*/_$") ~= nil
end

---@param case GitCase
---@param change GitChange
---@param inner string the path in a git folder, in lower case
---@return GitRuling?
local function own_file(case, change, inner)
  if inner:find("^hooks/") then
    return hook(case, change, case.path:sub(-#inner))
  elseif not ARRIVES[change.op] or change.op == "mkdir" then
    return nil
  elseif inner == "config" and is_huskys_install(change) then
    return { problem = "would set core.hooksPath, for husky to write its hooks there" }
  elseif vet.FILES[inner] and brings_text(change) then
    return { review = vet.FILES[inner] }
  end
  return (vet.FILES[inner] or vet.FOLDERS[inner])
      and { problem = "is git's own, and cannot be a link or be replaced whole" }
    or nil
end

---@type GitRule
local function in_git_folder(case, change)
  local folder, inner = paths.parent(case.path), name_of(case.path)
  local workspace = case.guard.found.workspace
  local coming = ARRIVES[change.op] and inner or nil ---@type string?
  -- git makes a link to "testing" to learn whether it can.
  local is_link = coming and (change.target or change.type == "link") and change.target ~= "testing"
  while true do
    local first = inner:match("^[^/]*")
    local is_own = vet.FILES[inner] or vet.FOLDERS[first]
    local is_all_gits = name_of(folder) == ".git" and not paths.within(workspace, folder)
    local is_planted = is_link and (is_all_gits or first == inner or survey.PARTS[first])
    if (is_own or is_planted) and case.sight:is_git_folder(folder, coming) then
      local ruling = is_planted and { problem = vet.LINK } or own_file(case, change, inner)
      if ruling then
        return ruling
      end
    end
    if folder == "/" or not paths.holder(paths.parent(folder), case.guard.trees) then
      return nil
    end
    folder, inner, coming = paths.parent(folder), name_of(folder) .. "/" .. inner, nil
  end
end

---A checkout removes a file before it writes the new one, and should be stopped before that.
---@param change GitChange
---@return boolean
local function is_checkout(change)
  local argv = change.program == "git" and change.type == "file" and change.caller or {}
  for _, word in ipairs(argv) do
    if CHECKS_OUT[word] then
      return true
    end
  end
  return false
end

---@type GitRule
local function in_hooks_path(case, change)
  if LEAVES[change.op] and not is_checkout(change) then
    return nil
  end
  local where, top, relative = hooks.covering(case)
  local ruling
  if top and change.op == "mkdir" and case.path == paths.join(top, assert(relative)) then
    ruling = admit(case, function(renewals) -- husky's scripts may be waiting beside it
      return vet.hooks(case, top, { relative }, renewals)
    end)
  elseif top and LEAVES[change.op] then
    ruling = { problem = vet.HOOK }
  elseif top then
    ruling = hook(case, change, paths.relative(case.path, top))
  elseif where == "above" and (change.op == "link" or change.op == "move_in") then
    ruling = { problem = vet.HOOK }
  end
  return ruling and tables.overlay(ruling, { is_tracked = true }) or nil
end

---@type GitRule
local function note_index(case)
  local folder = paths.parent(case.path)
  if index.is_one(name_of(case.path)) and case.sight:is_git_folder(folder) then
    case.guard.indexed[folder] = true
  end
end

-- The first that has anything to say decides.
local RULES = {
  note_index,
  own_repository,
  dot_git,
  worktree_record,
  new_git_folder,
  in_git_folder,
  in_hooks_path,
}

---@param guard GitGuard
---@param change GitChange
---@param finish fun(case: GitCase, review: GitReview): string?, string?
---@return string? answer of `finish`, if there is something to review
---@return string? reason for a refusal
---@return boolean? is_tracked
local function rule_on(guard, change, finish)
  local case = { guard = guard, sight = new_sight(change.root), path = change.path }
  local answer, ruling
  local is_judged, failure = pcall(function()
    for _, rule in ipairs(RULES) do
      ruling = ruling or rule(case, change)
    end
    if ruling and ruling.review then
      answer, ruling.problem = finish(case, ruling.review)
    end
  end)
  if not is_judged then
    local path = type(failure) == "table" and failure.unreadable or error(failure, 0)
    ruling = { path = path, problem = "cannot be examined, and git may obey it" }
  end
  if answer or not ruling then
    return answer
  end
  local shown = paths.relative(ruling.path or case.path, guard.found.workspace)
  return nil, ("%s %s"):format(text.excerpt(shown), ruling.problem), ruling.is_tracked
end

---@param guard GitGuard
---@param change GitChange
---@return "allow"|"review"|"refuse", string? reason, boolean? is_tracked
function judge.change(guard, change)
  local answer, reason, is_tracked = rule_on(guard, change, function()
    return "review"
  end)
  return answer and "review" or reason and "refuse" or "allow", reason, is_tracked
end

---Rules anew, since folders may have changed while the command wrote its draft.
---@param guard GitGuard
---@param change GitChange
---@param old string?
---@param new string
---@return string? text
---@return string? reason
---@return boolean? is_tracked
function judge.contents(guard, change, old, new)
  local answer, reason, is_tracked = rule_on(guard, change, function(case, review)
    return review(case, old, new)
  end)
  return answer or not reason and new or nil, reason, is_tracked
end

---@param guard GitGuard
---@param change GitChange
---@param new string
---@return string? text
function judge.harmless_part(guard, change, new)
  return (
    rule_on(guard, change, function(case, review)
      return review == config.review and config.harmless_part(case, new) or nil
    end)
  )
end

---One that cannot be checked does not keep the others from it.
---@param guard GitGuard
---@param root string
---@return string[] hints
---@return string? failure
function judge.indexes(guard, root)
  local hints, failure = {}, nil
  for _, folder in ipairs(tables.sorted_keys(guard.indexed)) do
    local is_done, said = pcall(index.disarm, new_sight(root), folder)
    hints[#hints + 1] = is_done and said or nil
    failure = failure or not is_done and tostring(said) or nil
  end
  return hints, failure
end

return judge
