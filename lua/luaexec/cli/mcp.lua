-- `luaexec mcp`: the workspace tools, over the Model Context Protocol.
local fail = require "luaexec.base.fail"
local server = require "luaexec.cli.server"

---@param parsed Options
---@return integer status
return function(parsed)
  if parsed.request.timeout ~= nil then
    fail("--timeout does not apply to mcp: tools.session_timeout bounds its commands")
  elseif parsed.request.kind then
    fail("--kind does not apply to mcp: each tool has its own")
  end
  return server("mcp", parsed)
end
