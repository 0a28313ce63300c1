-- For `agent`: whether git has the user's version of a file, so that nothing goes with the file.
local paths = require "luaexec.policies.agent.work.paths"

local versions = {}

---@param repo agent.Repository
---@param original luaexec.Original
---@param revisions string[] those that will be left, as `git log` takes them
---@return boolean
function versions.is_committed(repo, original, revisions)
  local path = paths.below(original.from, repo.top)
  local text = path and original.read()
  return text and repo:has_had(repo:hash(text, path), path, revisions) or false
end

---The common case, a file that was clean until a command changed it, takes one question for all.
---@param repo agent.Repository
---@param originals luaexec.Original[]
---@param trees string[] "HEAD", and "" for the index if that is kept
---@return table<luaexec.Original, true> those that one of the trees has as they were
local function found_in(repo, originals, trees)
  local names, owners, found = {}, {}, {}
  for _, original in ipairs(originals) do
    local path = paths.below(original.from, repo.top)
    local may_differ = original.is_changed or original.from ~= original.path
    for _, tree in ipairs(may_differ and path and not path:find("%c") and trees or {}) do
      names[#names + 1], owners[#names + 1] = tree .. ":./" .. path, original
    end
  end
  local blobs = repo:blobs(names)
  for index, name in ipairs(names) do
    found[owners[index]] = found[owners[index]]
      or blobs[name] and blobs[name] == owners[index].read()
      or nil
  end
  return found
end

---Names those of the files whose user's version no commit has.
---@param repo agent.Repository
---@param originals luaexec.Original[]
---@param trees string[] as found_in() takes them
---@param describe fun(original: luaexec.Original): string
function versions.lose_uncommitted(repo, originals, trees, describe)
  local case, found = repo.case, found_in(repo, originals, trees)
  for _, original in ipairs(originals) do
    local is_safe = found[original] or case:is_settled()
    if not is_safe and not versions.is_committed(repo, original, { "--all" }) then
      case:lose(describe(original))
    end
  end
end

return versions
