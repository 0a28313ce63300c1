-- For `agent`: tells what the user has git ignore. A pattern that a command wrote does not count.
local output = require "luaexec.policies.agent.work.output"
local paths = require "luaexec.policies.agent.work.paths"
local repository = require "luaexec.policies.agent.work.repository"

local ignored = {}

---Without a history, only a commit shows that a pattern is the user's.
---@param repo agent.Repository
---@param source string the file with the patterns, as git names it
---@return string its lines, each between newlines
local function users_patterns(repo, source)
  local case, path = repo.case, paths.join(repo.top, source)
  local patterns = case:remember("patterns " .. path, function()
    local original, made = case.command:original(path)
    local text = original and original.is_recorded and original.from == path and original.read()
    if not original and not made then -- no command can write it
      text = case.command:probe({ "cat", path }, repo.top)
    elseif original and not original.is_recorded then
      text = repo:ask("cat-file blob", { "HEAD:" .. source })
    end
    return "\n" .. (text or ""):gsub("^\xef\xbb\xbf", ""):gsub(" ?\r?\n", "\n") .. "\n"
  end)
  return assert(patterns)
end

---A repository that ignores the whole workspace, as one of dotfiles does, says nothing by that.
---@param repo agent.Repository
---@param list string[] absolute paths in it
---@return table<string, true> those that are ignored
function ignored.among(repo, list)
  local workspace, found = repo.case.request.workspace, {}
  local around = (paths.below(workspace, repo.top) or "") ~= "" and workspace .. "\0" or ""
  local input = around .. table.concat(list, "\0") .. "\0"
  local listed = list[1] and repo:ask("check-ignore -v -z --stdin", { input = input }) or ""
  local field = listed:gmatch("[^\0]+")
  for source in field do
    local _, pattern, path = field(), field(), field()
    local is_users = users_patterns(repo, source):find("\n" .. pattern .. "\n", 1, true)
    found[path] = is_users and pattern:sub(1, 1) ~= "!" or nil
  end
  return found[workspace] and {} or found
end

---@param repo agent.Repository
---@return boolean whether it lies in the workspace, and a repository around it ignores it
local function is_ignored(repo)
  local is_inside = (paths.below(repo.top, repo.case.request.workspace) or "") ~= ""
  local outer = is_inside and repository.around(repo.case, (paths.split(repo.top)))
  return outer and (ignored.among(outer, { repo.top })[repo.top] or is_ignored(outer)) or false
end

---Builds and test suites reset and remove their own checkouts all day.
---@param repo agent.Repository
---@return boolean
function ignored.is_left_to_scripts(repo)
  return not repo.case.command.is_in_line
    and not repo:is_linked()
    and (output.is_folder(repo.case, repo.top) or is_ignored(repo))
end

return ignored
