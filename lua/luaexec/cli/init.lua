-- The command line: picks the subcommand, and turns an error into a message and a status.
local MODULES = {
  check = "check",
  test = "test",
  init = "template",
  doctor = "doctor",
  serve = "serve",
  mcp = "mcp",
  hook = "hook",
  ["file-worker"] = "file_worker",
}

---@param words string[]
---@return integer status
local function dispatch(words)
  local name = MODULES[words[1]] and MODULES[table.remove(words, 1)] or "run"
  if name == "run" then
    -- First of all: the kernel makes the namespaces while the rest of luaexec loads.
    require("luaexec.process.keepers").prepare()
  elseif name == "hook" then
    return require("luaexec.cli.hook")(words) -- even its usage errors have a status of their own
  end
  local options = require("luaexec.cli.options").parse(words, name == "run" or name == "check")
  if options.help or options.version then
    return require("luaexec.cli.help")(options)
  end
  return require("luaexec.cli." .. name)(options)
end

---@param words string[]
---@return integer status
return function(words)
  local done, status = pcall(dispatch, words)
  if done then
    return status
  end
  local output = require "luaexec.cli.output"
  output.say(tostring(status))
  return output.EXIT.error
end
