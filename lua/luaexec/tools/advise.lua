local bounds = require "luaexec.tools.files.bounds"
local check_guards = require "luaexec.tools.files.guards"
local consent = require "luaexec.request.consent"
local loop = require "luaexec.base.loop"
local paths = require "luaexec.base.paths"
local plans = require "luaexec.request.plan"
local views = require "luaexec.sandbox.view"

---@param known Bounds
---@param view View
---@param access "read"|"write"
---@param real string
---@return boolean
local function is_barred(known, view, access, real)
  if view:behind_tmp(real) or paths.holder(real, known.own) then
    return false
  elseif not pcall(bounds.check, known, real, real, access) then
    return true
  elseif access == "read" then
    return not view:granted(real)
  end
  local change = { path = real, shown = real, contents = "" }
  return not view:writable(real) or not pcall(check_guards, view, change)
end

---Where a file tool has failed and the sandbox bars a path, adds a hint on how to ask for that.
---@param context Context
---@param result Result
---@param access "read"|"write"
---@param reals string[]
return function(context, result, access, reals)
  local sandbox = result.status == "failed" and plans.sandbox(context)
  if not sandbox then
    return
  end
  local known, view = bounds.of(sandbox), views.of(sandbox)
  for _, real in ipairs(reals) do
    loop.share()
    if is_barred(known, view, access, real) then
      result.hints[#result.hints + 1] = consent.advice(context, access .. ":" .. real) or nil
      return -- the tool has stopped at the first too
    end
  end
end
