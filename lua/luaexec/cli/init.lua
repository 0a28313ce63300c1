-- The command line: picks the subcommand, and turns an error into a message and a status.
local SUBCOMMANDS = { check = true, test = true, init = true, doctor = true, serve = true }

---@param words string[]
---@return integer status
local function dispatch(words)
  local name = SUBCOMMANDS[words[1]] and table.remove(words, 1) or "run"
  if name == "run" then
    -- First of all: the kernel makes the namespaces while the rest of luaexec loads.
    require("luaexec.process.keepers").prepare()
  end
  local options = require("luaexec.cli.options").parse(words)
  if options.help or options.version then
    return require("luaexec.cli.help")(options)
  end
  return require("luaexec.cli." .. (name == "init" and "template" or name))(options)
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
