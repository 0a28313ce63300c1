-- A few words on what the sandbox has had to do with a result.
local causes = require "luaexec.request.hint_causes"
local core = require "luaexec.core"
local explain_world = require "luaexec.request.hint_world"
local guess = require "luaexec.request.hint_guesses"
local lazy = require "luaexec.base.lazy"
local tables = require "luaexec.base.tables"

local connections = lazy "luaexec.request.connections"
local explain_refusals = lazy "luaexec.request.hint_blocked"

local MAX_HINTS = 5

local FLOOD = "the command had more processes and threads than any build should: over 4096, and "
  .. "over 128 for each core; limits.pids would set another bound"

local FOREIGN_ABI = "the program probably uses a 32-bit ABI, which no sandbox of luaexec's allows"

---@param context Context
---@param box Sandbox
---@param plan Plan
---@param result Result
---@return string[]
return function(context, box, plan, result)
  local found = box.supervisor and explain_refusals(context, box, result) or {}
  local hints = explain_world(context, box, result)
  if context.tools_survey and not result.ok then
    tables.append(found, connections.explain_missed_logins(context))
  end
  for _, hint in ipairs(tables.append(found, guess(context, box, plan, result))) do
    if hint == causes.OFFLINE and context.caller.dry_run then
      context:emit({ type = "cut_off" })
    elseif #hints < MAX_HINTS and not tables.contains(hints, hint) then
      hints[#hints + 1] = hint
    end
  end
  hints[#hints + 1] = result.limit == "flood" and FLOOD or nil
  hints[#hints + 1] = result.signal == core.SIGSYS and FOREIGN_ABI or nil
  return hints
end
