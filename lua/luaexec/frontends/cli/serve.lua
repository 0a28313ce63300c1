-- `luaexec serve`: the pipeline and the workspace tools, over JSON-RPC.
local new_service = require "luaexec.frontends.rpc.serve"
local server = require "luaexec.frontends.cli.server"

---@param parsed Options
---@return integer status
return function(parsed)
  return server("serve", new_service, parsed)
end
