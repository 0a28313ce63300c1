-- `luaexec setup AGENT [POLICY]`, with --remove and --check.
local compare = require "luaexec.diff.compare"
local fail = require "luaexec.base.fail"
local help = require "luaexec.frontends.cli.help"
local is_confined = require "luaexec.frontends.is_confined"
local line = require "luaexec.frontends.hooks.line"
local output = require "luaexec.frontends.cli.output"
local paths = require "luaexec.base.paths"
local policies = require "luaexec.api.policies"
local setup = require "luaexec.frontends.setup"
local source = require "luaexec.policy.source"
local tables = require "luaexec.base.tables"
local text = require "luaexec.base.text"
local trial = require "luaexec.frontends.setup.trial"

local USAGE = "usage: luaexec setup claude|codex|gemini|opencode [POLICY] [--remove | --check]"

local MODES =
  { ["--remove"] = "remove", ["--check"] = "check", ["--help"] = "help", ["-h"] = "help" }

---@param form string
---@param ... any
local function tell(form, ...)
  output.answer(text.printable(form:format(...)) .. "\n")
end

---@param contents string
---@return string[]
local function lines_of(contents)
  local lines = {}
  for each in contents:gmatch("([^\n]*)\n?") do
    lines[#lines + 1] = each:gsub("\r$", ""):gsub("\t", "  ")
  end
  return lines
end

---Without the lines around each change, since settings may hold keys.
---@param change SetupChange
---@return string[]
local function differences(change)
  local old, new, lines, done = lines_of(change.before), lines_of(change.after), {}, 0
  for index, place in ipairs(tables.append(compare(old, new), { #new + 1 })) do
    lines[#lines + 1] = place == 0 and "-" .. old[index] or nil
    for added = done + 1, place - 1 do
      lines[#lines + 1] = "+" .. new[added]
    end
    done = math.max(done, place)
  end
  return lines
end

---The hooks run the program outside the sandbox, so no command may be able to replace it.
---@param workspace string
local function refuse_a_projects_own_copy(workspace)
  local program = line.program()
  local project = program:match("^(.-)/node_modules/")
  local is_this_projects = project
    and project ~= paths.resolve(paths.home() or "/")
    and paths.within(workspace, project)
  if is_this_projects or project and project:find("/_npx/", 1, true) then
    local problem = "%s is a copy that a command or npm can replace; use `npm install --global`"
    fail(problem, text.printable(program))
  end
end

---@param target SetupTarget
local function write(target)
  local changes, shown = setup.plan(target), {}
  for index, change in ipairs(changes) do
    shown[index] = change.before and change.after and differences(change) or {}
  end
  local hints = changes[1] and setup.apply(target.host, changes) or {}
  for index, change in ipairs(changes) do
    tell(
      "%s %s",
      not change.after and "removed" or change.before and "changed" or "made",
      change.path
    )
    for _, each in ipairs(shown[index]) do
      tell("  %s", each)
    end
  end
  for _, hint in ipairs(hints) do
    output.say(hint)
  end
  if not changes[1] then
    tell("No file needed a change.")
  end
end

---@param found AgentSurvey
---@return boolean is_clear
local function tell_obstacles(found)
  for _, obstacle in ipairs(found.obstacles) do
    tell("NOT CONFINED  %s", obstacle)
  end
  return not found.obstacles[1]
end

local modes = {}

---@param target SetupTarget
---@param workspace string
---@return boolean
function modes.install(target, workspace)
  local agent = setup.AGENTS[target.host]
  refuse_a_projects_own_copy(workspace)
  write(target)
  if not tell_obstacles(agent.survey(workspace)) then
    return false
  end
  tell("%s runs under the policy %s from its next start.", agent.title, target.words)
  tell("`luaexec setup %s --check` tries that out.", target.host)
  return true
end

---@param target SetupTarget
---@return boolean
function modes.remove(target)
  write({ host = target.host })
  return true
end

---@param target SetupTarget
---@param workspace string
---@return boolean
function modes.check(target, workspace)
  local agent, changes = setup.AGENTS[target.host], setup.plan(target)
  local found = agent.survey(workspace)
  local is_sound = tell_obstacles(found) and not changes[1]
  for _, change in ipairs(changes) do
    tell("NOT SET UP    %s; run `luaexec setup %s`", change.path, target.host)
  end
  tell("Running %s in %s, with a scripted model.", agent.title, workspace)
  for _, finding in ipairs(trial(agent, workspace)) do
    tell(
      finding.problem and "NOT CONFINED  %s: %s" or "confined      %s",
      finding.what,
      finding.problem
    )
    is_sound = is_sound and not finding.problem
  end
  tell("outside       %s", found:outside())
  return is_sound
end

---A policy that is not named stays as it is.
---@param host string
---@param policy string?
---@return string
local function words_for(host, policy)
  if not policy then
    return setup.current(host) or "agent"
  end
  policies.load(policy)
  return line.quote(source.is_file(policy) and paths.absolute((policy:gsub("^%./", ""))) or policy)
end

---@param words string[] after `setup`
---@return integer status
return function(words)
  local operands, mode = {}, nil
  for _, word in ipairs(words) do
    if word:find("^%-") then
      mode = not mode and MODES[word] or fail(USAGE)
    else
      operands[#operands + 1] = word
    end
  end
  if mode == "help" then
    return help({ help = true })
  elseif not operands[1] or operands[3] then
    fail(USAGE)
  elseif not setup.AGENTS[operands[1]] then
    fail("%s is not an agent that luaexec knows; %s", text.printable(operands[1]), USAGE)
  elseif is_confined() then
    fail("setup cannot work inside a sandbox; the user has to run it")
  end
  local target = { host = operands[1], words = words_for(operands[1], operands[2]) }
  return modes[mode or "install"](target, paths.folder(".", nil, "the current folder")) and 0 or 1
end
