local meter = require "luaexec.base.meter"

---A function for a policy to call. It costs the policy nothing, and `work` is first given the
---request that the calling code runs for, if there is one.
---@param work fun(context: Context?, ...: any): ...
---@return function
return function(work)
  local free = meter.free(work)
  return function(...)
    local account = meter.running()
    return free(account and account.owner, ...)
  end
end
