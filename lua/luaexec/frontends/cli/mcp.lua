-- `luaexec mcp`: the workspace tools, over the Model Context Protocol.
local fail = require "luaexec.base.fail"
local new_service = require "luaexec.frontends.mcp"
local server = require "luaexec.frontends.cli.server"

---@param parsed Options
---@return integer status
return function(parsed)
  if parsed.request.timeout ~= nil then
    fail("--timeout does not apply to mcp: tools.session_timeout bounds its commands")
  elseif parsed.request.kind then
    fail("--kind does not apply to mcp: each tool has its own")
  end
  return server("mcp", new_service, parsed)
end
