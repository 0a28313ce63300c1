-- Hints about the calls that a supervisor has refused.
local causes = require "luaexec.request.hint_causes"
local lazy = require "luaexec.base.lazy"
local paths = require "luaexec.base.paths"
local text = require "luaexec.base.text"
local write_hint = require "luaexec.request.hint_writes"

local connections = lazy "luaexec.request.connections"
local is_quiet = lazy "luaexec.request.quiet_hosts"

local TAIL = 16384
local MOST_UNMENTIONED = 2

local UNROUTED = "%s is a server of the host's, which this sandbox cannot reach; "
  .. "sandbox.network = true would allow it"
local DATAGRAM = "%s was tried by UDP, and only TCP leaves this sandbox; "
  .. "sandbox.network = true would allow it"

---@param target string
---@return boolean
local function is_hosts_port(target)
  return (target:find("^127%.") or target:find("^%[::1%]")) ~= nil and not target:find(":53$")
end

---@param context Context
---@param box Sandbox
---@param refusal BlockedCall
---@return string?
local function connect_hint(context, box, refusal)
  if not refusal.aim or context.caller.dry_run then
    return refusal.reason or causes.OFFLINE
  elseif box.is_routed then
    return refusal.op == "send" and DATAGRAM:format(refusal.target)
      or connections.explain(context, refusal.aim)
  elseif box.proxy then
    return not box.proxy.hints[1] and causes.PAST_THE_PROXY or nil
  end
  return is_hosts_port(refusal.target) and UNROUTED:format(refusal.target) or causes.OFFLINE
end

---@param context Context
---@param box Sandbox
---@param group BlockedCall[]
---@return string?
local function hint_for(context, box, group)
  local refusal = group[1]
  if refusal.kind == "connect" then
    return connect_hint(context, box, refusal)
  elseif refusal.kind == "write" then
    return write_hint(context, box, refusal, table.move(group, 2, #group, 1, {}))
  end
  local command, reason = text.excerpt(refusal.target), refusal.reason or "the policy denies it"
  return text.printable(("`%s` was not run: %s"):format(command, reason))
end

---Programs try many places that they can do without.
---@param refusal BlockedCall
---@return boolean
local function is_a_usual_try(refusal)
  local path = refusal.target
  if refusal.aim then
    return is_quiet(refusal.aim.host)
  end
  return refusal.kind == "write"
    and (path:find("/__pycache__") or paths.holder(path, { "/proc", "/sys", "/dev" })) ~= nil
end

---The same for writes with one reason in one folder, and for a port at any address of the loopback.
---@param box Sandbox
---@param refusal BlockedCall
---@return string
local function key_of(box, refusal)
  local target, reason = refusal.target, refusal.reason or ""
  if refusal.kind ~= "write" or refusal.held then
    return refusal.kind .. (is_hosts_port(target) and target:match(":%d+$") or target)
  end
  local _, after_name = reason:find(target:match("[^/]*$") .. " ", 1, true)
  local is_outside = refusal.cause == "outside"
  return table.concat({
    paths.parent(target),
    is_outside and (paths.holder(target, box.view.hidden) or causes.of_read_only(box, target))
      or "",
    is_outside and refusal.op or refusal.cause or reason:sub(after_name or 1),
  }, "\0")
end

---@param box Sandbox
---@param refusals BlockedCall[]
---@return BlockedCall[][] those that one hint can speak for
local function in_groups(box, refusals)
  local groups, by_key = {}, {}
  for _, refusal in ipairs(refusals) do
    local key = key_of(box, refusal)
    if not by_key[key] then
      by_key[key] = {}
      groups[#groups + 1] = by_key[key]
    end
    table.insert(by_key[key], refusal)
  end
  return groups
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
  local groups, unmentioned, hints = in_groups(box, chosen), in_groups(box, rest), {}
  local first = math.max(1, #unmentioned - MOST_UNMENTIONED + 1)
  table.move(unmentioned, first, #unmentioned, #groups + 1, groups)
  for index = 1, math.min(#groups, 10) do
    hints[#hints + 1] = hint_for(context, box, groups[index])
  end
  return hints
end
