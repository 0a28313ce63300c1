-- The command line: picks the subcommand, and turns an error into a message and a status.
local jobs = require "luaexec.process.jobs"
local lazy = require "luaexec.base.lazy"
local options = require "luaexec.frontends.cli.options"
local output = require "luaexec.frontends.cli.output"
local results = require "luaexec.request.result"
local run = require "luaexec.frontends.cli.run"
local tables = require "luaexec.base.tables"

local help = lazy "luaexec.frontends.cli.help"
local history = lazy "luaexec.frontends.cli.history"
local hook_run = lazy "luaexec.frontends.cli.hook_run"
local running = lazy "luaexec.frontends.cli.running"
local stay_for_jobs = lazy "luaexec.frontends.cli.stay"

local SUBCOMMANDS = {
  check = lazy "luaexec.frontends.cli.check",
  test = lazy "luaexec.frontends.cli.test",
  init = lazy "luaexec.frontends.cli.template",
  completion = lazy "luaexec.frontends.cli.completion",
  doctor = lazy "luaexec.frontends.cli.doctor",
  grants = lazy "luaexec.frontends.cli.grants",
  ps = function(parsed)
    return running.ps(parsed)
  end,
  stop = function(parsed)
    return running.stop(parsed)
  end,
  log = history,
  diff = history,
  undo = history,
  serve = lazy "luaexec.frontends.cli.serve",
  mcp = lazy "luaexec.frontends.cli.mcp",
  hook = lazy "luaexec.frontends.cli.hook",
  setup = lazy "luaexec.frontends.cli.setup",
  wrap = lazy "luaexec.frontends.cli.wrap",
  ["lead-job"] = lazy "luaexec.frontends.wrap.job",
  approve = lazy "luaexec.frontends.cli.approve",
  ["file-worker"] = lazy "luaexec.frontends.cli.file_worker",
}

---A run under --json always prints a result, even if its options cannot be read.
---@param name string
---@param words string[]
---@return Options
local function read_options(name, words)
  local is_one_command = name == "run" or name == "check"
  local understood, parsed = pcall(options.parse, words, is_one_command)
  if understood then
    return parsed
  elseif name == "run" and tables.contains(words, "--json") then
    output.json(results.new("error", tostring(parsed)))
  end
  error(parsed, 0)
end

---@param words string[]
---@return integer status
local function dispatch(words)
  local name = SUBCOMMANDS[words[1]] and table.remove(words, 1) or "run"
  if name == "hook" and words[1] == "run" then
    return hook_run({ table.unpack(words, 2) })
  elseif name == "setup" then
    return SUBCOMMANDS.setup(words) -- its options may follow its operands
  elseif name == "completion" then
    return SUBCOMMANDS.completion(words)
  elseif name == "lead-job" then
    return SUBCOMMANDS[name].lead(words)
  elseif name == "hook" then
    return SUBCOMMANDS.hook(words) -- even its usage errors have a status of their own
  elseif SUBCOMMANDS[name] == history then
    return history(name, words)
  end
  local parsed = read_options(name, words)
  if parsed.help or parsed.version then
    return help(parsed)
  elseif name == "run" and SUBCOMMANDS[parsed.operands[1]] then
    error(("%s goes before the options"):format(parsed.operands[1]), 0)
  end
  return (SUBCOMMANDS[name] or run)(parsed)
end

---@param words string[]
---@return integer status
return function(words)
  local done, status = pcall(dispatch, words)
  if not done then
    output.say(tostring(status))
    status = output.EXIT.error
  end
  if jobs.are_running() then
    stay_for_jobs(status)
  end
  return status
end
