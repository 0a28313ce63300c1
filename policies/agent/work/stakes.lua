-- For `agent`: whether a command would destroy work of the user's that exists nowhere else.
local ignored = require "luaexec.policies.agent.work.ignored"
local new_case = require "luaexec.policies.agent.work.case"
local paths = require "luaexec.policies.agent.work.paths"
local read_options = require "luaexec.policies.agent.work.options"
local repository = require "luaexec.policies.agent.work.repository"

local stakes = {}

local TAKES_A_VALUE = " -C -c --git-dir --work-tree --namespace --config-env --attr-source "

local SAVERS = { commit = true, merge = true, push = true, tag = true, ["cherry-pick"] = true }
local LOOKS_AT_STASHES = { list = true, show = true, drop = true, clear = true }

-- Runners of commit hooks, which put changes aside and bring them back.
local KEEPERS = " pre-commit pre_commit lint-staged lint-staged.js lefthook "

---@param argv string[]
---@return string
local function program_of(argv)
  return (argv[1] or ""):match("[^/]*$")
end

---Takes git's own options and its subcommand off the case's words.
---@param case agent.Case
---@return string? subcommand
---@return table<string, string> named the values of `--git-dir` and `--work-tree`
local function enter_git(case)
  local words, index, named = case.words, 1, {}
  while words[index] and words[index]:find("^%-") do
    local option, value = words[index]:match("^(%-%-[^=]*)=(.*)")
    if not option and TAKES_A_VALUE:find(" " .. words[index] .. " ", 1, true) then
      option, value, index = words[index], words[index + 1] or "", index + 1
    end
    case.folder = option == "-C" and paths.join(case.folder, value) or case.folder
    named[option or ""], index = value, index + 1
  end
  case.words = table.move(words, index + 1, #words, 1, {})
  return words[index], named
end

---@param case agent.Case
---@param named table<string, string>
---@return agent.Repository? the one that git works on, unless it lies in a temp folder
local function repository_of(case, named)
  local here, git_folder = case:stat("."), case:stat(named["--git-dir"] or "")
  local top = named["--work-tree"] and case:stat(named["--work-tree"] .. "/.")
  local repo = here and repository.around(case, here.path)
  if git_folder or top and repo then
    local folder = git_folder and git_folder.path or assert(repo).git_folder
    local tree = (top or here).path
    repo = repository.new(case, tree, folder, { "--git-dir=" .. folder, "--work-tree=" .. tree })
  end
  local found = repo and case:stat(repo.top)
  return found and not found.is_temporary and repo or nil
end

---@param argv string[]
---@return string the last name of its program or, for Python and Node, of its script or module
local function real_program_of(argv)
  local program, at = program_of(argv), 2
  if not (program:find("^python[%d.]*$") or program == "node" or program == "nodejs") then
    return program
  end
  while (argv[at] or ""):find("^%-") and not argv[at]:find("^%-m.") do
    at = at + 1
  end
  local script = argv[at] or ""
  if script:find("hooks/[^/]*$") then -- a hook of the project's own only has the name
    return program
  end
  return script:match("^%-m(.*)") or program_of({ script })
end

---@param command luaexec.Command
---@return boolean
local function is_started_by_a_keeper(command)
  local name = real_program_of(command.parent or {})
  return KEEPERS:find(" " .. name .. " ", 1, true) ~= nil
end

---@param repo agent.Repository
---@return boolean whether the request has made it, and all that is in it
local function is_fresh(repo)
  if repo:is_old() then
    return false
  end
  local function is_git_folder(folder)
    return folder == repo.git_folder
  end
  for original in repo.case.command:originals(repo.top, is_git_folder) do
    if original.is_recorded or original.is_old then
      return false
    end
  end
  return not repo:is_linked()
end

---Each gives a function that finds the work which is destroyed, or nil if the command is harmless.
---@type table<string, fun(case: agent.Case): function?>
local readers = {}

function readers.git(case)
  local name, named = enter_git(case)
  local subcommand = require("luaexec.policies.agent.work.git")[name or ""]
  local look = subcommand and subcommand.read(read_options(case.words, subcommand.usage), case)
  return look
      and not is_started_by_a_keeper(case.command)
      and function()
        local repo = repository_of(case, named)
        if repo and not is_fresh(repo) and not ignored.is_left_to_scripts(repo) then
          look(repo)
        end
      end
    or nil
end

function readers.find(case)
  return require("luaexec.policies.agent.work.find").read(case)
end

---@param case agent.Case of an `rm`
---@return boolean whether what it removes has been judged with the `find` that starts it
local function is_judged_with_find(case)
  local starter = case.command.parent
  for _, other in
    ipairs(not starter and case.words[#case.words] == "{}" and case.request.commands or {})
  do
    starter = program_of(other.argv) == "find" and other.argv or starter
  end
  return starter ~= nil
    and program_of(starter) == "find"
    and require("luaexec.policies.agent.work.find").covers_rm(starter)
end

function readers.rm(case)
  local arguments = read_options(case.words, "recursive,r,R")
  return not is_judged_with_find(case)
      and function()
        local remove = require("luaexec.policies.agent.work.removals")
        remove(case, arguments.operands, arguments.given.recursive ~= nil)
      end
    or nil
end

---@param command luaexec.Command
---@return "saves"|"moves"|nil what it may do to the user's work
local function effect_of(command)
  local program, verb, object = program_of(command.argv), table.unpack(command:operands(), 1, 2)
  if program == "mv" or program == "git" and verb == "mv" then
    return "moves"
  end
  local saves = verb == "stash" and not LOOKS_AT_STASHES[object]
    or verb == "branch" and object and not command:has("-d", "-D", "--delete")
    or SAVERS[verb]
  return program == "git" and saves and "saves" or nil
end

---@type table<luaexec.Command[], table<string, "saves"|"moves"|false>>
local known_effects = setmetatable({}, { __mode = "k" })

---@param case agent.Case
---@return "saves"|"moves"|false what the line does before it gets to the command
local function earlier_on_the_line(case)
  local commands = case.request.commands
  if not known_effects[commands] then
    ---@type table, "saves"|"moves"|false
    local effects, so_far = {}, false
    for _, command in ipairs(commands) do
      local key = table.concat(command.argv, "\0")
      effects[key] = so_far
      so_far = so_far ~= "moves" and effect_of(command) or so_far
    end
    known_effects[commands] = effects
  end
  return known_effects[commands][table.concat(case.command.argv, "\0")]
end

---Before the run, what cannot be foreseen is left until the program starts, if that will be seen.
---@param command luaexec.Command
---@param request luaexec.Request
---@return boolean
---@return string? reason which names the work
function stakes.is_at_stake(command, request)
  local case = new_case(command, request)
  local look = (readers[program_of(command.argv)] or readers.git)(case)
  local earlier = look and not command.is_exec and earlier_on_the_line(case)
  if not look or (earlier or not command.cwd) and command:is_watched() then
    return false
  elseif command.cwd then
    look()
  end
  if (case.is_vague or earlier == "moves") and not command:is_watched() then
    case.doubt = case.doubt or "what it takes cannot be known before it runs"
  end
  local reason = case:reason()
  return reason ~= nil, reason
end

---@param command luaexec.Command one of git's
---@param request luaexec.Request
---@return boolean
function stakes.is_in_users_repository(command, request)
  local case = new_case(command, request)
  local repo = repository_of(case, select(2, enter_git(case)))
  return repo ~= nil
    and (repo:is_linked() or repo:is_the_users())
    and not ignored.is_left_to_scripts(repo)
end

return stakes
