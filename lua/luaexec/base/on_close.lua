local ACTION = {
  __close = function(self)
    self.action()
  end,
}

---A value for a `<close>` variable, which runs the action however its scope is left.
---@param action fun()
---@return table
return function(action)
  return setmetatable({ action = action }, ACTION)
end
