-- Hints about the calls that a supervisor has refused.
local causes = require "luaexec.request.hint_causes"
local lazy = require "luaexec.base.lazy"
local paths = require "luaexec.base.paths"
local text = require "luaexec.base.text"

local consent = lazy "luaexec.request.consent"

local TAIL = 16384
local MOST_UNMENTIONED = 2

local HOSTS_PORT = "%s is a server of the host's, which this sandbox cannot reach; "
  .. "sandbox.network would allow it"

---@param box Sandbox
---@param target string
---@return string?
local function connect_hint(box, target)
  if (target:find("^127%.") or target:find("^%[::1%]")) and not target:find(":53$") then
    return HOSTS_PORT:format(target)
  end
  return not box.proxy and causes.OFFLINE or not box.proxy.hints[1] and causes.PAST_THE_PROXY or nil
end

---@param context Context
---@param box Sandbox
---@param refusal BlockedCall
---@return string
local function write_hint(context, box, refusal)
  local path, cause = refusal.target, refusal.cause
  if refusal.reason then
    local advice = consent.advice(context, "write:" .. path)
    local hint = text.printable(refusal.reason)
    return advice and hint .. "; " .. advice or hint
  elseif cause == "holds" then
    return text.printable(path) .. " " .. causes.of_pin(assert(refusal.held), refusal.is_hidden)
  elseif cause == "outside" then
    cause = paths.holder(path, box.view.hidden) and "hidden" or causes.of_read_only(box, path)
  end
  return causes.hint(context, path, cause --[[@as string]])
end

---@param context Context
---@param box Sandbox
---@param refusal BlockedCall
---@return string?
local function hint_for(context, box, refusal)
  if refusal.kind == "connect" then
    return connect_hint(box, refusal.target)
  elseif refusal.kind == "write" then
    return write_hint(context, box, refusal)
  end
  local command, reason = text.excerpt(refusal.target), refusal.reason or "the policy denies it"
  return text.printable(("`%s` was not run: %s"):format(command, reason))
end

---Programs try many places that they can do without.
---@param refusal BlockedCall
---@return boolean
local function is_a_usual_try(refusal)
  local path = refusal.target
  return refusal.kind == "write"
    and (path:find("/__pycache__") or paths.holder(path, { "/proc", "/sys", "/dev" })) ~= nil
end

---A try outside the sandbox gets a hint if the command complains of it, or else if it is among the
---last of a command that failed.
---@param context Context
---@param box Sandbox
---@param result Result
---@return string[]
return function(context, box, result)
  local supervisor, chosen, rest = assert(box.supervisor), {}, {}
  local output = result.stderr:sub(-TAIL) .. "\n" .. (result.ok and "" or result.stdout:sub(-TAIL))
  local asked = supervisor.ended_at and supervisor.ended_at.question
  for _, refusal in ipairs(supervisor.refusals) do
    local is_mentioned = output:find(refusal.target:match("[^/]*$"), 1, true)
    if refusal.cause ~= "outside" or is_mentioned then
      local is_in_message = asked and paths.holder(refusal.target, asked.opens or {})
      chosen[#chosen + 1] = not is_in_message and refusal or nil
    elseif not result.ok and not is_a_usual_try(refusal) then
      rest[#rest + 1] = refusal
    end
  end
  table.move(rest, math.max(1, #rest - MOST_UNMENTIONED + 1), #rest, #chosen + 1, chosen)
  local hints = {}
  for index = 1, math.min(#chosen, 10) do
    hints[#hints + 1] = hint_for(context, box, chosen[index])
  end
  return hints
end
