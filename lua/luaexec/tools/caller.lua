---The caller of a tool's request.
---@param host ToolHost
---@param caller Caller what is the tool's own
---@return Caller
return function(host, caller)
  caller.scope, caller.ask, caller.answer = host.scope, host.ask, host.answer
  caller.asks_by = "tool"
  return caller
end
