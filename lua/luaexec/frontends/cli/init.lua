-- The command line: picks the subcommand, and turns an error into a message and a status.
local fail = require "luaexec.base.fail"
local jobs = require "luaexec.process.jobs"
local lazy = require "luaexec.base.lazy"
local options = require "luaexec.frontends.cli.options"
local output = require "luaexec.frontends.cli.output"
local results = require "luaexec.request.result"
local run = require "luaexec.frontends.cli.run"
local source = require "luaexec.policy.source"
local tables = require "luaexec.base.tables"

local help = lazy "luaexec.frontends.cli.help"
local history = lazy "luaexec.frontends.cli.history"
local hook = lazy "luaexec.frontends.cli.hook"
local hook_run = lazy "luaexec.frontends.cli.hook_run"
local running = lazy "luaexec.frontends.cli.running"
local stay_for_jobs = lazy "luaexec.frontends.cli.stay"
local text = lazy "luaexec.base.text"
local wrapped_job = lazy "luaexec.frontends.wrap.job"

---Is given the words after its name, and returns the exit status.
---@alias Subcommand fun(words: string[], name: string): integer

---For a subcommand that has the common options.
---@param act fun(parsed: Options, name: string): integer
---@return Subcommand
local function with_options(act)
  return function(words, name)
    local parsed = options.parse(words, name == "check")
    return (parsed.help or parsed.version) and help(parsed) or act(parsed, name)
  end
end

local on_running = with_options(function(parsed, name)
  return running[name](parsed)
end)

---@type table<string, Subcommand>
local SUBCOMMANDS = {
  approve = with_options(lazy "luaexec.frontends.cli.approve"),
  check = with_options(lazy "luaexec.frontends.cli.check"),
  completion = lazy "luaexec.frontends.cli.completion",
  diff = history,
  doctor = with_options(lazy "luaexec.frontends.cli.doctor"),
  grants = with_options(lazy "luaexec.frontends.cli.grants"),
  hook = function(words)
    return words[1] == "run" and hook_run({ table.unpack(words, 2) }) or hook(words)
  end,
  init = with_options(lazy "luaexec.frontends.cli.template"),
  log = history,
  mcp = with_options(lazy "luaexec.frontends.cli.mcp"),
  ps = on_running,
  serve = with_options(lazy "luaexec.frontends.cli.serve"),
  setup = lazy "luaexec.frontends.cli.setup",
  stop = on_running,
  test = with_options(lazy "luaexec.frontends.cli.test"),
  undo = history,
  wrap = with_options(lazy "luaexec.frontends.cli.wrap"),

  -- luaexec starts these itself.
  ["file-worker"] = with_options(lazy "luaexec.frontends.cli.file_worker"),
  ["lead-job"] = function(words)
    return wrapped_job.lead(words)
  end,
}

---@param word string the first, which stands for a policy unless it is a slip for a subcommand
local function refuse_misspelling(word)
  if not source.is_file(word) and not tables.contains(source.shipped_names(), word) then
    local nearest, edits = text.nearest(word, tables.sorted_keys(SUBCOMMANDS))
    if edits <= 1 then
      fail("%s is no subcommand or policy; did you mean %s?", text.printable(word), nearest)
    end
  end
end

---A run under --json always prints a result, even if its options cannot be read.
---@param words string[]
---@return integer status
local function run_command(words)
  local understood, parsed = pcall(options.parse, words, true)
  if not understood then
    if tables.contains(words, "--json") then
      output.json(results.new("error", tostring(parsed)))
    end
    error(parsed, 0)
  elseif parsed.help or parsed.version then
    return help(parsed)
  elseif SUBCOMMANDS[parsed.operands[1]] then
    fail("%s goes before the options", parsed.operands[1])
  elseif words[1] and words[1] == parsed.operands[1] then
    refuse_misspelling(words[1])
  end
  return run(parsed)
end

---@param words string[]
---@return integer status
local function dispatch(words)
  local name = words[1]
  if SUBCOMMANDS[name] then
    table.remove(words, 1)
    return SUBCOMMANDS[name](words, name)
  end
  return name == "help" and help({ help = true }) or run_command(words)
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
