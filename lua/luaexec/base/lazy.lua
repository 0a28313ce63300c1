---As `require`, for a module that most commands never use: it is loaded when it is first called or
---indexed. Its fields are remembered, so they must not change.
---@param name string
---@return any
return function(name)
  local stand_in = {}
  function stand_in.__call(_, ...)
    return require(name)(...)
  end
  function stand_in.__index(self, key)
    self[key] = require(name)[key]
    return rawget(self, key)
  end
  return setmetatable({}, stand_in)
end
