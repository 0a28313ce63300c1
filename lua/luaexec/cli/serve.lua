-- `luaexec serve`: the pipeline and the workspace tools, over JSON-RPC.
local server = require "luaexec.cli.server"

---@param parsed Options
---@return integer status
return function(parsed)
  return server("serve", parsed)
end
