-- Runs a JSON-RPC service on the standard streams, for `serve` and `mcp`.
local console = require "luaexec.console"
local fail = require "luaexec.base.fail"
local jobs = require "luaexec.process.jobs"
local launch = require "luaexec.process.launch"
local new_engine = require "luaexec.frontends.engine"
local new_peer = require "luaexec.frontends.rpc.peer"
local signals = require "luaexec.frontends.cli.signals"
local toolkit = require "luaexec.toolkit"

local STDIN, STDOUT = 0, 1

---@param name "serve"|"mcp"
---@param new_service fun(engine: Engine): Service
---@param parsed Options
---@return integer status
return function(name, new_service, parsed)
  if #parsed.operands ~= 1 then
    fail("usage: luaexec %s [OPTIONS] POLICY; see --help", name)
  end
  local descriptors, usual = toolkit.allow_more_descriptors()
  launch.usual_open_files = usual
  local engine = new_engine(parsed.operands[1], parsed.request, parsed.no_seeds)
  local peer, status = new_peer(STDIN, console.reopen(STDOUT), descriptors), 0
  local _ <close> = signals.listen({ console.fatal_signals() }, function(signal)
    status = 128 + signal
    peer.ended:set()
  end)
  peer:serve(new_service(engine))
  jobs.cancel()
  jobs.await()
  return status
end
