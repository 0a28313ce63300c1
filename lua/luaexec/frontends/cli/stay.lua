-- Gives the caller its status, and stays in the background for what its command has left running.
local console = require "luaexec.console"
local jobs = require "luaexec.process.jobs"
local output = require "luaexec.frontends.cli.output"
local signals = require "luaexec.frontends.cli.signals"

---@param status integer
return function(status)
  local is_detached, problem = console.detach(status)
  if not is_detached then
    output.say(problem .. ", so what was running there has been ended")
    jobs.cancel()
  end
  output.close()
  collectgarbage() -- for any other twin of the caller's streams
  local _ <close> = signals.listen({ console.fatal_signals() }, jobs.cancel)
  jobs.await()
end
