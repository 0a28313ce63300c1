-- For `agent`: the work that goes when a branch or a stash no longer leads to its commits.
local paths = require "luaexec.policies.agent.work.paths"
local versions = require "luaexec.policies.agent.work.versions"

---@class agent.Drop
---@field tip string
---@field name string of the branch or the stash, for the question
---@field refs string[] that go, or are moved
---@field target? string the commit to which they are moved
---@field keeps_files? boolean the working tree stays as it is

---@class agent.Commit
---@field hash string
---@field written integer its author's time
---@field subject string
---@field files { path: string, blob: string }[] that it adds or changes

local MOST_COMMITS = 200

---@param drop agent.Drop
---@return string[] the revisions that are left, as `git log` takes them
local function survivors_of(drop)
  local revisions = {}
  for index, ref in ipairs(drop.refs) do
    revisions[index] = "--exclude=" .. ref
  end
  revisions[#revisions + 1] = "--glob=refs/*"
  revisions[#revisions + 1] = drop.target
  return revisions
end

---A stash is a merge, whose changes git lists only if it is told to.
---@param repo agent.Repository
---@param drop agent.Drop
---@param survivors string[]
---@return agent.Commit[] those that nothing else leads to, newest first
local function commits_of(repo, drop, survivors)
  local query =
    table.move(survivors, 1, #survivors, 4, { drop.tip, "--not", "--exclude=refs/stash" })
  query[#query + 1] = "--"
  local log = "log -z --root --raw --no-abbrev --no-renames --no-show-signature --topo-order "
    .. ("--format=%%H:%%at:%%s -%d"):format(MOST_COMMITS + 1)
    .. (drop.refs[1] == "refs/stash" and " --diff-merges=first-parent" or "")
  local commits, next_record = {}, repo:records(log, query)
  for record in next_record do
    local hash, written, subject = record:match("^(%x+):(%d+):(.*)")
    local blob = not hash and record:match("^\n?:%d+ %d+ %x+ (%x+)")
    if hash then
      commits[#commits + 1] =
        { hash = hash, written = tonumber(written), subject = subject, files = {} }
    elseif blob then
      local files, file = commits[#commits].files, { path = next_record(), blob = blob }
      files[#files + 1] = blob:find("[^0]") and file or nil
    end
  end
  return commits
end

---A commit that a command has amended or rebased is older than the request that made its file.
---@param repo agent.Repository
---@param commit agent.Commit
---@return number? when the request began that wrote it, unless the user did
local function made_by_a_command(repo, commit)
  local objects = repo.case:remember("objects " .. repo.top, function()
    return paths.join(repo.top, (repo:ask("rev-parse --git-path objects") or ""):sub(1, -2))
  end)
  local object = ("%s/%s/%s"):format(objects, commit.hash:sub(1, 2), commit.hash:sub(3))
  local original, made = repo.case.command:original(object)
  local is_new = original and not original.is_recorded and not original.is_old
  return is_new and not repo:is_old() and commit.written
    or made and commit.written + 1 >= made and made
    or nil
end

---@param repo agent.Repository
---@param file { path: string, blob: string }
---@return boolean
local function is_checked_out(repo, file)
  return (repo:ask("hash-object --", { file.path }) or ""):sub(1, -2) == file.blob
end

---A command's commit holds the user's work if it took in a file that the user had changed.
---@param repo agent.Repository
---@param file { path: string, blob: string }
---@param made number? see made_by_a_command()
---@param drop agent.Drop
---@param survivors string[]
---@return boolean
local function is_only_copy(repo, file, made, drop, survivors)
  local original = made and repo.case.command:original(paths.join(repo.top, file.path), made)
  if made and not (original and original.is_recorded) then
    return false
  elseif original and versions.is_committed(repo, original, survivors) then
    return false
  end
  return not (drop.keeps_files and is_checked_out(repo, file))
    and not repo:has_had(file.blob, file.path, survivors)
end

---Only the last version of each file counts, so a branch that was squashed into another is safe.
---@param repo agent.Repository
---@param drop agent.Drop
return function(repo, drop)
  local case, survivors, seen = repo.case, survivors_of(drop), {}
  local commits = commits_of(repo, drop, survivors)
  case.doubt = commits[MOST_COMMITS + 1] and "there are too many commits to tell" or case.doubt
  for _, commit in ipairs(commits) do
    local made = made_by_a_command(repo, commit)
    local is_stash = drop.refs[1] == "refs/stash"
    local is_lost = not made and not is_stash and not commit.files[1] and not next(seen)
    for _, file in ipairs(commit.files) do
      is_lost = is_lost or not seen[file.path] and is_only_copy(repo, file, made, drop, survivors)
      seen[file.path] = true
      if is_lost and (made or is_stash) then
        case:lose(("the changes to %s in %s"):format(file.path, drop.name))
        is_lost = false
      end
      if case:is_settled() then
        return
      end
    end
    if is_lost then
      case:lose(
        ('the commit %s "%s" of %s'):format(commit.hash:sub(1, 7), commit.subject, drop.name)
      )
    end
  end
end
