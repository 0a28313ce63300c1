-- For `agent`: whether a program that a command starts would destroy work that was there before.
-- Scripts reset and remove things all day, and most of that is their own.
local is_output_name = require "luaexec.policies.agent.output"

local stakes = {}

local TAKES_A_VALUE = " -C -c --git-dir --work-tree --namespace --config-env --attr-source "

-- Runners of commit hooks, which put changes aside and bring them back.
local KEEPERS = { "pre[-_]commit", "lint%-staged", "lefthook" }

local HISTORY = { "/%.git$", "/%.git/objects$", "/%.git/refs$" }

-- Names that say "built", but which a project may also use for sources.
local BUILT = { "^_*build[-_.]", "[-_.]build$", "^cmake%-build", "^_*gen$", "generated", "^_site$" }

---@param folder string
---@param path string
---@return string
local function join(folder, path)
  return path:find("^/") and path or folder:gsub("/?$", "/", 1) .. path
end

---@param path string
---@param folder string
---@return string? the rest of the path, if it is the folder or lies in it
local function below(path, folder)
  local prefix = join(folder, "")
  return (path .. "/"):sub(1, #prefix) == prefix and path:sub(#prefix + 1) or nil
end

---@param path string absolute
---@return string
local function parent_of(path)
  return path:match("^(.+)/") or "/"
end

---@param text string
---@param patterns string[]
---@return boolean
local function matches_any(text, patterns)
  for _, pattern in ipairs(patterns) do
    if text:find(pattern) then
      return true
    end
  end
  return false
end

---@param path string? relative
---@return boolean
local function is_in_output(path)
  for name in (path or ""):gmatch("[^/]+") do
    if is_output_name(name) then
      return true
    end
  end
  return false
end

---@param command luaexec.Command
---@param path string
---@return boolean
local function is_old(command, path)
  local found = command:stat(path)
  return found ~= nil and found.is_old
end

---@param command luaexec.Command
---@param folder string
---@return string? the git folder that git would find from there
---@return string? top the folder in which it finds that
local function find_git_folder(command, folder)
  local found = command:stat(join(folder, "."))
  local top = found and found.path
  while top do
    if command:stat(join(top, ".git")) then
      return join(top, ".git"), top
    elseif command:stat(join(top, "objects/info")) and command:stat(join(top, "HEAD")) then
      return top, top
    end
    top = top ~= "/" and parent_of(top) or nil
  end
end

---In a container, a folder of the image is born again when it is first written, as `.git` soon is.
---@param command luaexec.Command
---@param request luaexec.Request
---@param git_folder string?
---@return boolean
local function is_the_users(command, request, git_folder)
  local found = git_folder and command:stat(git_folder)
  return found ~= nil
    and (found.is_old or is_old(command, found.path .. "/objects/info"))
    and not is_in_output(below(found.path, request.workspace))
end

---What a git command is aimed at.
---@class agent.Target
---@field command luaexec.Command
---@field folder string in which git starts
---@field options string[] that name the repository
---@field git_folder? string
---@field paths string[] the operands after the subcommand

---@param command luaexec.Command
---@return agent.Target
local function target_of(command)
  local argv, index, named = command.argv, 2, nil
  local target = { command = command, folder = command.cwd, options = {} }
  while argv[index] and argv[index]:find("^%-") do
    local option, value = argv[index]:match("^(%-%-[^=]*)=(.*)")
    if not option and TAKES_A_VALUE:find(" " .. argv[index] .. " ", 1, true) then
      option, value, index = argv[index], argv[index + 1] or "", index + 1
    end
    if option == "-C" then
      target.folder = join(target.folder, value)
    elseif option == "--git-dir" or option == "--work-tree" then
      table.insert(target.options, option .. "=" .. value)
      named = option == "--git-dir" and value or named
    end
    index = index + 1
  end
  local subcommand = { argv = table.move(argv, index, #argv, 1, {}) }
  target.paths = command.operands(subcommand --[[@as luaexec.Command]])
  target.git_folder = named and join(target.folder, named)
    or find_git_folder(command, target.folder)
  return target
end

---@param target agent.Target
---@param words string
---@param paths string[]
---@return string? output
local function ask_git(target, words, paths)
  local argv = { "git", "-c", "core.fsmonitor=false", "--no-optional-locks" }
  table.move(target.options, 1, #target.options, #argv + 1, argv)
  for word in (words .. " --"):gmatch("%S+") do
    argv[#argv + 1] = word
  end
  return target.command:probe(table.move(paths, 1, #paths, #argv + 1, argv), target.folder)
end

---Whether tracked files hold what no commit has. If git cannot tell, they may.
---@param target agent.Target
---@param paths string[]
---@param with_submodules boolean
---@return boolean
local function has_changes(target, paths, with_submodules)
  local status = "status -z --porcelain -uno --no-renames --ignore-submodules="
  local listed = ask_git(target, status .. (with_submodules and "untracked" or "all"), paths)
  for state in (listed or ""):gmatch("(..)[^\0]*\0") do
    if state ~= " D" and state ~= "D " then
      return true
    end
  end
  return not listed
end

---@param target agent.Target
---@param paths string[]
---@return string[]? globs for the kinds of untracked file that are old, and not ignored
local function untracked_kinds(target, paths)
  local listed, kinds, seen = ask_git(target, "ls-files -z -o --exclude-standard", paths), {}, {}
  for path in (listed or ""):gmatch("[^\0]+") do
    local kind = ":/*" .. (path:match("%.%w+$") or ("/" .. path):match("(/[^/]*)/?$"))
    if not seen[kind] and not is_in_output(path) then
      seen[kind] = is_old(target.command, join(target.folder, path))
      kinds[#kinds + 1] = seen[kind] and kind or nil
    end
  end
  return listed and kinds
end

---@param command luaexec.Command
---@return boolean
local function is_started_by_a_keeper(command)
  local parent = command.parent
  local is_script = (parent[1] or ""):find("sh$") -- a hook of the project's own keeps nothing
  local words = is_script and "" or table.concat(parent, " ", 1, math.min(#parent, 4))
  return matches_any(words, KEEPERS)
end

---make starts a simple recipe itself, and gives any other to a shell.
---@param command luaexec.Command
---@param request luaexec.Request
---@return boolean
local function is_a_recipe(command, request)
  local parent = command.parent
  local starters = { parent }
  if (parent[1] or ""):find("sh$") and (parent[#parent - 1] or ""):find("^%-%a*c$") then
    for index, named in ipairs(request.commands) do
      starters[index] = named.argv
    end
  end
  for _, argv in ipairs(starters) do
    if ("/" .. (argv[1] or "")):find("/g?make$") then
      return true
    end
  end
  return false
end

---Whether a repository around this one ignores it. One that ignores the whole workspace, as a
---repository of dotfiles does, says nothing by that.
---@param command luaexec.Command
---@param request luaexec.Request
---@param git_folder string
---@return boolean
local function is_ignored(command, request, git_folder)
  local found, workspace = command:stat(git_folder), request.workspace
  local inner = found and found.path:gsub("/%.git$", "")
  while inner and (below(inner, workspace) or "") ~= "" do
    local _, top = find_git_folder(command, parent_of(inner))
    local outer = { command = command, folder = top, options = {}, paths = {} }
    if top and ask_git(outer, "check-ignore", { inner }) then
      return below(top, workspace) ~= nil or not ask_git(outer, "check-ignore", { workspace })
    end
    inner = top
  end
  return false
end

---@param test fun(target: agent.Target, command: luaexec.Command): boolean
---@param is_shared boolean? a linked working tree has that stake in common with its repository
---@return fun(command: luaexec.Command, request: luaexec.Request): boolean
local function in_the_users_repository(test, is_shared)
  return function(command, request)
    local target = target_of(command)
    return is_the_users(command, request, target.git_folder)
      and not is_started_by_a_keeper(command)
      and test(target, command)
      and (
        is_shared and not command:stat(target.git_folder .. "/objects")
        or not is_ignored(command, request, target.git_folder)
      )
  end
end

stakes.repository = in_the_users_repository(function()
  return true
end, true)

stakes.any_change = in_the_users_repository(function(target, command)
  return has_changes(target, {}, command:has("--recurse-submodules"))
end)

stakes.named_changes = in_the_users_repository(function(target, command)
  local is_whole = command:has("-f", "--force", "--discard-changes") and not command:has("--")
    or command:has("--pathspec-from-file")
    or command.is_cut
  if not is_whole and (command:has("-b", "-B") or not target.paths[1]) then
    return false
  end
  return has_changes(target, is_whole and {} or target.paths, command:has("--recurse-submodules"))
end)

stakes.untracked = in_the_users_repository(function(target, command)
  local has_value = command:has("-e", "--exclude") -- which may look like a path, or like options
  if command:has_exactly("-n", "--dry-run") or not has_value and command:has("-n", "-X") then
    return false
  end
  local is_whole = command.is_cut or has_value
  local kinds = untracked_kinds(target, is_whole and {} or target.paths)
  return not kinds or kinds[1] ~= nil
end)

---A folder that `rm` is given, or the files in one folder that it is given.
---@class agent.Removal
---@field folder string real
---@field paths string[] real
---@field is_old? boolean it is a whole folder, which was there before

---@param command luaexec.Command
---@param request luaexec.Request
---@return agent.Removal[] without what is surely scratch or output
local function removals_of(command, request)
  local removals, by_folder = {}, {}
  for _, operand in ipairs(command:operands()) do
    local found = operand ~= "" and command:stat(operand)
    local path = found and not found.is_temporary and found.path
    if found and path and not is_in_output(below(path, request.workspace)) then
      local folder = parent_of(path)
      if found.type == "directory" then
        removals[#removals + 1] = { folder = path, paths = { path }, is_old = found.is_old }
      elseif by_folder[folder] then
        table.insert(by_folder[folder].paths, path)
      else
        by_folder[folder] = { folder = folder, paths = { path } }
        removals[#removals + 1] = by_folder[folder]
      end
    end
  end
  return removals
end

---@param path string relative
---@return boolean
local function seems_built(path)
  for name in path:gmatch("[^/]+") do
    if matches_any(name, BUILT) then
      return true
    end
  end
  return false
end

---Not every project ignores its output, so an untracked file is work if its kind is tracked, unless
---it seems to be built and nothing tracked goes with it.
---@param command luaexec.Command
---@param request luaexec.Request
---@param top string
---@param removal agent.Removal in that repository
---@return boolean
local function holds_work(command, request, top, removal)
  local target, paths = { command = command, folder = top, options = {}, paths = {} }, {}
  for index, path in ipairs(removal.paths) do
    paths[index] = ":(literal)./" .. below(path, top)
  end
  if has_changes(target, paths, true) then
    return true
  end
  local may_be_built = is_a_recipe(command, request)
    or seems_built(below(removal.folder, request.workspace) or "")
  if may_be_built and ask_git(target, "ls-files", paths) == "" then
    return false
  end
  local kinds = untracked_kinds(target, paths)
  return not kinds or kinds[1] ~= nil and ask_git(target, "ls-files", kinds) ~= ""
end

---@param command luaexec.Command
---@param request luaexec.Request
---@param removal agent.Removal
---@return boolean
local function is_precious(command, request, removal)
  if below(request.workspace, removal.paths[1]) then
    return true
  end
  local git_folder, top = find_git_folder(command, removal.folder)
  if not git_folder or not top then -- nothing else tells work from output
    return removal.is_old == true and removal.folder:find("/src$") ~= nil
  elseif not is_the_users(command, request, git_folder) then
    return false
  end
  local is_history = matches_any(removal.paths[1], HISTORY)
  return (is_history or git_folder ~= top and holds_work(command, request, top, removal))
    and not is_ignored(command, request, git_folder)
end

---@param command luaexec.Command an `rm -r`
---@param request luaexec.Request
---@return boolean
function stakes.trees(command, request)
  for _, removal in ipairs(removals_of(command, request)) do
    if is_precious(command, request, removal) then
      return true
    end
  end
  return command.is_cut == true
end

return stakes
