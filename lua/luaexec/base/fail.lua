---Raises an error that is meant for the user, so without a position in luaexec's own code.
---@param message string a format, if there are more arguments
---@param ... any
---@return any never so that `value or fail(...)` has the value's type
return function(message, ...)
  error(select("#", ...) > 0 and message:format(...) or message, 0)
end
