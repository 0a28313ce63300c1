local SystemError = {}

---@return string
function SystemError:__tostring()
  return self.message
end

---As `assert`, for a system call. What it raises has the `errno` beside the `message`.
---@generic T
---@param value T?
---@param message string?
---@param errno integer?
---@return T
return function(value, message, errno)
  return value or error(setmetatable({ message = tostring(message), errno = errno }, SystemError))
end
