-- Works out which hosts a line's commands need. A miss costs only a question in mid-run.
local addressed = require "luaexec.logins.needs.addressed"
local add_gh = require "luaexec.logins.needs.gh"
local add_packages = require "luaexec.logins.needs.packages"
local git = require "luaexec.logins.needs.git"
local paths = require "luaexec.base.paths"

local find = {}

local MOST_COMMANDS = 32

---@type table<string, fun(survey: Survey, command: rules.Command, program: any)>
local FINDERS = {
  git = git.add,
  gh = add_gh,
  curl = addressed.add_download,
  wget = addressed.add_download,
  ssh = addressed.add_shell,
  scp = addressed.add_shell,
}

---@param survey Survey whose `needs` get what is found
---@param commands rules.Command[] all of the line's
---@param is_wanted table<rules.Command, true>
---@return string? problem why a command's hosts could not be found
function find.of_commands(survey, commands, is_wanted)
  local start, count, problem = survey.folder, 0, nil
  for _, command in ipairs(commands) do
    local program = command.argv[1]:match("[^/]*$")
    if is_wanted[command] or program == "git" then
      survey.folder = paths.resolve(paths.absolute(command.folder or ".", start))
    end
    if is_wanted[command] and count < MOST_COMMANDS then
      local is_done, failure = pcall(FINDERS[program] or add_packages, survey, command, program)
      count, problem = count + 1, problem or not is_done and tostring(failure) or nil
    end
    if program == "git" then
      git.watch(survey, command)
    end
  end
  return problem
end

---Only the registries, whatever the package managers among the commands are told to do.
---@param survey Survey
---@param commands rules.Command[]
function find.of_tools(survey, commands)
  local is_wanted, others = {}, {}
  for _, command in ipairs(commands) do
    if not FINDERS[command.argv[1]:match("[^/]*$")] then
      is_wanted[command], others[#others + 1] = true, command
    end
  end
  find.of_commands(survey, others, is_wanted)
end

return find
