-- What a script or a policy holds in place of luaexec's own objects: the documented methods, and
-- no fields that it could come to depend on.
local handles = {}

---@type table<table, table>
local objects = setmetatable({}, { __mode = "k" })

---@param class string
---@param names string[] the methods that are passed on
---@return fun(object: table): table
local function exposing(class, names)
  local methods = {}
  for _, name in ipairs(names) do
    methods[name] = function(self, ...)
      local object = objects[self] or error(("write %s:%s(), with a colon"):format(class, name), 2)
      return object[name](object, ...)
    end
  end
  local metatable = { __index = methods, __close = methods.close, __name = "luaexec " .. class }
  return function(object)
    local handle = setmetatable({}, metatable)
    objects[handle] = object
    return handle
  end
end

handles.capture = exposing("capture", { "text", "counts" })
handles.policy = exposing("policy", { "run", "check", "log", "diff", "undo" })
handles.process = exposing("process", { "wait", "signal", "cancel", "close" })

---@param handle any
---@return any object nil if it is no handle
function handles.object(handle)
  return objects[handle]
end

return handles
