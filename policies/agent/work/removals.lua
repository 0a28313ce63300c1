-- For `agent`: the work that goes when files and folders are removed.
local ignored = require "luaexec.policies.agent.work.ignored"
local output = require "luaexec.policies.agent.work.output"
local paths = require "luaexec.policies.agent.work.paths"
local repository = require "luaexec.policies.agent.work.repository"
local versions = require "luaexec.policies.agent.work.versions"

---@class agent.Removal
---@field case agent.Case
---@field roots string[] real
---@field is_root table<string, true>
---@field states table<string, table> see tracked(), by the top of each repository
---@field pending luaexec.Original[] which may be work
---@field looked_at integer
local Removal = {}
Removal.__index = Removal

local BATCH = 100

-- More would not fit into a policy's time.
local MOST_FILES = 30000

local HISTORY = { [""] = true, objects = true, refs = true, modules = true, ["packed-refs"] = true }
local RECIPE_RUNNERS = " make gmake just npm pnpm yarn bun "

---make starts a simple recipe itself, and gives any other to a shell, as the others do.
---@param case agent.Case
---@return boolean
local function is_a_recipe(case)
  local parent = case.command.parent
  local starters = { parent }
  if (parent[1] or ""):find("sh$") and (parent[#parent - 1] or ""):find("^%-%a*c$") then
    for index, named in ipairs(case.request.commands) do
      starters[index] = named.argv
    end
  end
  for _, argv in ipairs(starters) do
    if RECIPE_RUNNERS:find(" " .. (argv[1] or ""):match("[^/]*$") .. " ", 1, true) then
      return true
    end
  end
  return false
end

---@param path string real
---@return boolean
function Removal:takes(path)
  return self.is_root[path] or path ~= "/" and self:takes((paths.split(path)))
end

---A repository that a command has made keeps nothing safe if it goes too.
---@param folder string
---@return agent.Repository?
function Removal:keeper_of(folder)
  local repo = repository.around(self.case, folder)
  return repo
    and self.case:remember("keeper " .. repo.top, function()
      local keeps = repo:is_linked() or not self:takes(repo.git_folder) or repo:is_the_users()
      return keeps and repo or repo.top ~= "/" and self:keeper_of((paths.split(repo.top))) or nil
    end)
end

---@param repo agent.Repository
---@return table<string, "clean"|"changed"> by absolute path, for the tracked files that are removed
function Removal:tracked(repo)
  if not self.states[repo.top] then
    local query, states, top = {}, {}, paths.join(repo.top, "")
    for _, root in ipairs(#self.roots <= BATCH and not self:takes(repo.top) and self.roots or {}) do
      local path = paths.below(root, repo.top)
      query[#query + 1] = path and ":(literal)" .. path
    end
    for record in repo:records("ls-files -z -v --", query) do -- git does not look at all but an H
      states[top .. record:sub(3)] = record:byte() == ("H"):byte() and "clean" or "changed"
    end
    local status = "status -z --porcelain -uno --no-renames --ignore-submodules=all --"
    for record in repo:records(status, query) do
      states[top .. record:sub(4)] = "changed"
    end
    self.states[repo.top] = states
  end
  return self.states[repo.top]
end

---@param original luaexec.Original
---@return "clean"|"changed"|nil nil if it is untracked
function Removal:state_of(original)
  local repo = self:keeper_of(original.folder)
  return repo and self:tracked(repo)[original.path]
end

---@param repo agent.Repository?
---@param originals luaexec.Original[] that the user had in it
function Removal:judge(repo, originals)
  local case, untracked, uncertain = self.case, {}, {}
  if repo and ignored.is_left_to_scripts(repo) then
    return
  end
  for _, original in ipairs(originals) do
    untracked[#untracked + 1] = not self:state_of(original) and original.from or nil
  end
  local ignored_paths = repo and ignored.among(repo, untracked) or {}
  local how = { by_script = not case.command.is_in_line }
  how.by_recipe = how.by_script and is_a_recipe(case) and not (repo and next(self:tracked(repo)))
  local function describe(original)
    local state = self:state_of(original) and "the changes in " or ""
    local from = original.from ~= original.path and (" (once %s)"):format(case:name(original.from))
    return state .. case:name(original.path) .. (from or "")
  end
  for _, original in ipairs(originals) do
    how.is_ignored = ignored_paths[original.from] == true
    local is_tracked = self:state_of(original)
    if is_tracked or not output.is_likely(case, original, how) then
      if repo and (is_tracked or original.is_changed or original.from ~= original.path) then
        uncertain[#uncertain + 1] = original
      else
        case:lose(describe(original))
      end
    end
  end
  if repo then
    versions.lose_uncommitted(repo, uncertain, { "HEAD" }, describe)
  end
end

---Git is asked about many files at once.
function Removal:judge_pending()
  local order, groups = {}, {}
  for _, original in ipairs(self.pending) do
    local repo = self:keeper_of((paths.split(original.from)))
    local key = repo or "none"
    order[#order + 1] = not groups[key] and { repo = repo } or nil
    groups[key] = groups[key] or order[#order]
    table.insert(groups[key], original)
  end
  for _, group in ipairs(order) do
    self:judge(group.repo, group)
  end
  self.pending = {}
end

---Without a history, only a file's age tells that the request has made it.
---@param original luaexec.Original
---@return boolean
function Removal:may_be_work(original)
  if original.path:sub(-5) == "/.git" then
    return false
  end
  local repo = self:keeper_of(original.folder)
  local is_new = not original.is_recorded and not original.is_old
  local state = (not is_new or repo and repo:is_old()) and self:state_of(original)
  return state == "changed"
    or not state and not is_new and not output.is_certain(self.case, original)
end

---A clone has the remote's tags, and one of a tag has nothing else. But a tag may also be the
---user's own, so it does not make a branch count as pushed.
---@param repo agent.Repository
---@return boolean also if that cannot be told
local function has_unpushed(repo)
  local tags = repo:ask("remote") ~= "" and " --tags" or ""
  return repo:ask("rev-list -1 --all --not --remotes" .. tags) ~= ""
    or repo:ask("rev-list -1 --branches --not --remotes") ~= ""
end

---The workspace's own repository is more than its commits. Another may be a mere clone.
---@param git_folder string
function Removal:take_history(git_folder)
  local case = self.case
  local repo = repository.new(case, (paths.split(git_folder)), git_folder)
  if not repo:is_the_users() or not case.command:original(git_folder .. "/HEAD") then
    return
  elseif paths.below(case.request.workspace, repo.top) then
    case:lose("the repository in " .. case:name(git_folder))
  elseif not ignored.is_left_to_scripts(repo) then
    if has_unpushed(repo) then
      case:lose("the unpushed commits in " .. case:name(git_folder))
    end
  end
end

---@param root string real
function Removal:look_below(root)
  local case = self.case
  local function is_skipped(folder)
    if folder:sub(-5) == "/.git" then
      return self:take_history(folder) or true
    end
    return case:stat(folder).is_old and output.is_folder(case, folder)
  end
  for original in case.command:originals(root, is_skipped) do
    self.looked_at = self.looked_at + 1
    self.pending[#self.pending + 1] = self:may_be_work(original) and original or nil
    if #self.pending >= BATCH then
      self:judge_pending()
    end
    if self.looked_at > MOST_FILES then
      case.doubt = "there are too many files to tell"
    end
    if case:is_settled() or self.looked_at > MOST_FILES then
      return
    end
  end
end

---@param case agent.Case
---@param operands string[] as the command has them
---@param is_recursive boolean
return function(case, operands, is_recursive)
  local self = { case = case, roots = {}, is_root = {}, states = {}, pending = {}, looked_at = 0 }
  setmetatable(self, Removal)
  for _, operand in ipairs(operands) do
    local found = case:stat(operand)
    if found and (is_recursive or found.type ~= "directory") then
      self.roots[#self.roots + 1], self.is_root[found.path] = found.path, true
    end
  end
  for _, root in ipairs(self.roots) do
    local _, stop = (root .. "/"):find("/.git/", #case.request.workspace, true)
    if not stop then
      self:look_below(root)
    elseif HISTORY[root:sub(stop + 1):match("[^/]*")] and root:sub(-5) ~= ".lock" then
      self:take_history(root:sub(1, stop - 1))
    end
    if case:is_settled() then
      return
    end
  end
  self:judge_pending()
end
