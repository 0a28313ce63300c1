-- For `agent`: the work that goes when git puts its own versions in the place of files.
local paths = require "luaexec.policies.agent.work.paths"
local repository = require "luaexec.policies.agent.work.repository"
local versions = require "luaexec.policies.agent.work.versions"

---@class agent.Overwrite
---@field pathspecs string[] none for the whole working tree
---@field source? string the commit or the tree that they come from, if not the index
---@field keeps_index? boolean what is staged stays so
---@field with_submodules? boolean

local BATCH = 100

---@param repo agent.Repository
---@param how agent.Overwrite
---@return string[] absolute paths of the files that differ from the index or from HEAD, or that are
---untracked and in the source's way
local function differing(repo, how)
  local query, found = table.move(how.pathspecs, 1, #how.pathspecs, 1, {}), {}
  query.folder = query[1] and repo.case.folder
  local status = "status -z --porcelain -uno --no-renames --ignore-submodules=%s --"
  for record in repo:records(status:format(how.with_submodules and "untracked" or "all"), query) do
    local is_staged_only = record:sub(2, 2) == " " and how.keeps_index
    found[#found + 1] = not is_staged_only and paths.join(repo.top, record:sub(4)) or nil
  end
  if how.source and how.source ~= "HEAD" then
    local absent = "diff-index -z --cached --name-only --no-renames --diff-filter=D %s --"
    for path in repo:records(absent:format(how.source), query) do
      found[#found + 1] = paths.join(repo.top, path)
    end
  end
  return found
end

---@param repo agent.Repository
---@param how agent.Overwrite
local function overwrite(repo, how)
  local case, pending = repo.case, {}
  local function judge_pending()
    versions.lose_uncommitted(
      repo,
      pending,
      { "HEAD", how.keeps_index and "" or nil },
      function(file)
        return "the changes in " .. case:name(file.path)
      end
    )
    pending = {}
  end
  for _, path in ipairs(differing(repo, how)) do
    local found = not case:is_settled() and case:stat(path)
    local original = found and found.type ~= "directory" and case.command:original(path)
    if original and (original.is_recorded or original.is_old or repo:is_old()) then
      pending[#pending + 1] = original
    elseif found and how.with_submodules and case:stat(path .. "/.git") then
      overwrite(
        repository.new(case, path, path .. "/.git"),
        { pathspecs = {}, with_submodules = true }
      )
    end
    if #pending >= BATCH then
      judge_pending()
    end
  end
  judge_pending()
end

return overwrite
