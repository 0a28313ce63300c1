-- For `agent`: tells what tools make again from what somebody wrote. That git ignores a file is not
-- enough, since it ignores `.env` and private notes too.
local paths = require "luaexec.policies.agent.work.paths"
local repository = require "luaexec.policies.agent.work.repository"

local output = {}

---@param words string
---@return table<string, true>
local function set(words)
  local members = {}
  for word in words:gmatch("%S+") do
    members[word] = true
  end
  return members
end

local FOLDERS = set [[
  build _build dist out target tmp coverage htmlcov node_modules venv .venv .tox .nox .eggs .next
  .nuxt .svelte-kit .turbo .gradle .hypothesis .nyc_output .dart_tool .stack-work dist-newstyle
  zig-out _deps CMakeFiles
]]
local FOLDER_PATTERNS = { "^[._].*cache_*$", "%.egg%-info$", "^cmake%-build%-" }
local MARKERS = { "CACHEDIR.TAG", "pyvenv.cfg", "CMakeCache.txt" }
local ENDINGS = set "o a so lo la pyc pyo class gcda gcno log tmp tsbuildinfo coverage DS_Store"

-- These are output only where they are ignored, since a project may also use them for sources.
local LIKELY_FOLDERS =
  set "bin lib obj deps vendor public site logs temp debug release Debug Release"
local LIKELY_ENDINGS = set "d obj exe dll dylib jar whl out map js css html aux toc pid lock mo"
local BUILT_PATTERNS = { "^_*build[-_.]", "[-_.]build$", "^_*gen$", "generated", "^_site$" }

-- What projects ignore because it is one person's, and not because it is built.
local PRIVATE_ENDINGS = set "env envrc local pem key tfstate tfvars"

---@param name string
---@param patterns string[]
---@return boolean
local function matches_any(name, patterns)
  for _, pattern in ipairs(patterns) do
    if name:find(pattern) then
      return true
    end
  end
  return false
end

---@param name string
---@return string
local function ending_of(name)
  return (name:reverse():match("^(%w*)%.") or ""):reverse()
end

---A marker counts only if the history shows that no command has put it there.
---@param case agent.Case
---@param folder string
---@return boolean? is_vouched_for nil if there is no marker
local function marking(case, folder)
  for _, name in ipairs(MARKERS) do
    local path = folder .. "/" .. name
    local original = case:stat(path) and case.command:original(path)
    if original and original.from == path then
      return original.is_recorded
    end
  end
end

---One question to git serves all folders of a name, of which `__pycache__` has hundreds.
---@param case agent.Case
---@param folder string
---@return boolean
local function holds_tracked_files(case, folder)
  local parent, name = paths.split(folder)
  local repo = repository.around(case, parent)
  local listed = repo
    and case:remember(("tracked %s %s"):format(name, repo.top), function()
      local glob = ":(glob)**/" .. name:gsub("[*?[\\]", "\\%0") .. "/**"
      return "\0" .. (repo:ask("ls-files -z --", { glob }) or "")
    end)
  return repo ~= nil
    and assert(listed):find("\0" .. paths.below(folder, repo.top) .. "/", 1, true) ~= nil
end

---@param case agent.Case
---@param folder string real
---@param test fun(case: agent.Case, folder: string, name: string): boolean
---@param kind string tells the tests apart
---@return boolean whether it, or a folder around it in the workspace or its working tree, passes
local function lies_in(case, folder, test, kind)
  return case:remember(kind .. folder, function()
    local parent, name = paths.split(folder)
    local dot_git = case:stat(folder .. "/.git")
    if paths.below(case.request.workspace, folder) or dot_git and dot_git.type == "file" then
      return false
    end
    return lies_in(case, parent, test, kind) or test(case, folder, name)
  end) or false
end

---@param case agent.Case
---@param folder string
---@param name string
---@return boolean
local function is_output_folder(case, folder, name)
  local is_named = FOLDERS[name] or matches_any(name, FOLDER_PATTERNS) or marking(case, folder)
  return is_named == true and not holds_tracked_files(case, folder)
end

---@param case agent.Case
---@param folder string real
---@return boolean
function output.is_folder(case, folder)
  return lies_in(case, folder, is_output_folder, "output ")
end

---@param _ agent.Case
---@param name string
---@return boolean
local function seems_built(_, _, name)
  return matches_any(name, BUILT_PATTERNS)
end

---@param case agent.Case
---@param folder string
---@param name string
---@return boolean
local function is_likely_folder(case, folder, name)
  return LIKELY_FOLDERS[name] or seems_built(case, folder, name) or marking(case, folder) ~= nil
end

---Whether an untracked file is output, whatever removes it.
---@param case agent.Case
---@param original luaexec.Original
---@return boolean
function output.is_certain(case, original)
  local folder, name = paths.split(original.from)
  return ENDINGS[ending_of(name)] or output.is_folder(case, folder)
end

---How an untracked file comes to be removed.
---@class agent.Circumstances
---@field is_ignored boolean
---@field by_script boolean
---@field by_recipe boolean one of make's or npm's, which takes no tracked file along

---A project's own scripts know better than a model what the project builds.
---@param case agent.Case
---@param original luaexec.Original
---@param how agent.Circumstances
---@return boolean
function output.is_likely(case, original, how)
  local folder, name = paths.split(original.from)
  local ending = ending_of(name)
  if PRIVATE_ENDINGS[ending] or name:find("^%.env%.") or original.from ~= original.path then
    return false
  elseif how.by_script then
    return how.is_ignored or how.by_recipe or lies_in(case, folder, seems_built, "built ")
  end
  local is_program = ending == "" and original.mode & 0x40 ~= 0
  return how.is_ignored
    and (LIKELY_ENDINGS[ending] or is_program or lies_in(case, folder, is_likely_folder, "likely "))
end

return output
