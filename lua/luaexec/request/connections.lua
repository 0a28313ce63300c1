-- What a request makes of a connection that its sandbox does not allow: a question, or a hint.
local address = require "luaexec.net.address"
local causes = require "luaexec.request.hint_causes"
local host_grants = require "luaexec.request.host_grants"
local is_quiet = require "luaexec.request.quiet_hosts"
local lazy = require "luaexec.base.lazy"
local places_of = require "luaexec.home.places"
local tables = require "luaexec.base.tables"
local target = require "luaexec.net.target"
local text = require "luaexec.base.text"

local hosts = lazy "luaexec.request.hosts"

local connections = {}

-- A user who has said no so often is not asked about further hosts.
local MOST_REFUSALS = 3

local UNLISTED = "%s is not allowed in this sandbox; sandbox.network.allow would allow it"
local HOSTS_PORT = "%s is a server of the host's, which this sandbox cannot reach; "
  .. "sandbox.network.host_ports would allow it"
local NO_LOGIN = "%s was opened in mid-run, which is too late for your login there; "
  .. "a grant from the start would allow it"

---A registry has its index on one host and its files on another.
---@param context Context
---@param host string
---@return string[] the others that every tool needs which needs this one
local function companions(context, host)
  local view, counts, users = context:view(), {}, 0
  for _, tool in pairs(view and places_of(view.settings).tools or {}) do
    if tables.contains(tool.hosts or {}, host) then
      users = users + 1
      for _, other in ipairs(tool.hosts) do
        counts[other] = (counts[other] or 0) + 1
      end
    end
  end
  local found = {}
  for _, other in ipairs(tables.sorted_keys(counts)) do
    found[#found + 1] = counts[other] == users and other ~= host and not other:find(":") and other
      or nil
  end
  return found
end

---@param context Context
---@param plea Plea|Aim
---@return string[] subjects that open it, its own first; none if the policy lets it be no grant
local function grants_for(context, plea)
  local names, subjects = { plea.host }, {}
  tables.append(names, plea.port == 443 and companions(context, plea.host) or nil)
  for index, host in ipairs(names) do
    local grant = host_grants.of(host, plea.port)
    if not host_grants.limit(context.eval.settings.grants, grant) then
      subjects[#subjects + 1] = grant.subject
    elseif index == 1 then
      break
    end
  end
  return subjects
end

---@param context Context
---@param plea Plea|Aim
---@return string? answer that the request has had about it
local function answer_about(context, plea)
  local known = context.consent and context.consent.known or {}
  for _, host in ipairs(host_grants.spellings(plea.host)) do
    local answer = known[host_grants.of(host, plea.port).subject]
    if answer then
      return answer
    end
  end
end

---@param context Context
---@return boolean
local function has_listener(context)
  local refusals = 0
  for index, given in ipairs(context.consent and context.consent.given or {}) do
    if given.subject:find("^connect:") and index > (context.consent.forgotten or 0) then
      refusals = refusals + (({ no = 1, unanswered = MOST_REFUSALS })[given.answer] or 0)
    end
  end
  local can_ask = context:way_to_ask() ~= nil and context.eval.request.kind ~= "seed"
  return can_ask and not context.caller.dry_run and refusals < MOST_REFUSALS
end

---@param context Context
---@param place string
---@return boolean whether the user has a login there for one of the line's tools
local function has_login(context, place)
  local survey = hosts.of_tools(context)
  for _, login in ipairs(survey and survey.needs.logins or {}) do
    if login.kind == "registry" and login.place == place then
      return true
    end
  end
  return false
end

---@param context Context
---@param to Plea|Aim|Target
---@return boolean whether the command holds a login that a yes would let it use
local function is_login_ready(context, to)
  for _, host in ipairs(host_grants.spellings(to.host)) do
    if (context.ready_logins or {})[target.format(host, to.port)] then
      return true
    end
  end
  return false
end

---The user's own registry is expected to lie in a private network, so its grant is enough.
---@param context Context
---@param plea Plea|Aim
---@return boolean
local function is_own_registry(context, plea)
  local class = plea.name and address.class(assert(address.parse(plea.host)).bytes)
  local survey = (class == "private" or class == "loopback") and hosts.of_tools(context)
  return survey and tables.contains(survey.needs.internal, target.format(plea.name, plea.port))
    or false
end

---@param context Context
---@param plea Plea|Aim
---@param subjects string[]
---@return string
local function reason_for(context, plea, subjects)
  local name, program = target.format(plea.host, plea.port), plea.program or "the command"
  local reason = ("%s wants to connect to %s"):format(text.excerpt(program), name)
  if plea.name then
    reason = ("%s, the internal address that %s leads to"):format(reason, plea.name)
  elseif address.is_loopback(plea.host) then
    reason = reason .. ", a server on this machine"
  end
  if is_login_ready(context, plea) then
    reason = reason .. ", and download from it with your login"
  elseif has_login(context, name) then
    reason = reason .. ', where "always" lets later commands download with your login'
  end
  local others = table.concat(subjects, ", ", 2):gsub("connect:", "")
  return subjects[2] and ("%s; a yes also opens %s"):format(reason, others) or reason
end

---@param context Context
---@param plea Plea|Aim
---@return Question|boolean or the answer, if no question is needed or possible
function connections.judge(context, plea)
  local answer = answer_about(context, plea)
  if not answer and is_own_registry(context, plea) then
    return true
  elseif answer or not has_listener(context) or is_quiet(plea.host) then
    return answer == "yes"
  end
  local subjects = grants_for(context, plea)
  return subjects[1] ~= nil
    and {
      kind = "connect",
      target = target.format(plea.host, plea.port),
      program = plea.program,
      reason = reason_for(context, plea, subjects),
      grants = subjects,
    }
end

---@param context Context
---@param plea Plea|Aim
---@return string hint
function connections.explain(context, plea)
  local name = target.format(plea.host, plea.port)
  if answer_about(context, plea) == "no" then
    return ("the connection to %s was not made: the user declined it"):format(name)
  end
  local hint = plea.reason
    or (address.is_loopback(plea.host) and HOSTS_PORT or UNLISTED):format(name)
  local subjects = is_quiet(plea.host) and {} or grants_for(context, plea)
  if plea.name and subjects[1] then -- the next request needs the name's grant again
    subjects = tables.append(grants_for(context, { host = plea.name, port = plea.port }), subjects)
  end
  return subjects[1] and causes.advise(context, hint, table.unpack(subjects)) or hint
end

---@param context Context
---@return string[] hints for a command that has failed
function connections.explain_missed_logins(context)
  local hints, survey = {}, context.tools_survey
  for _, place in ipairs(survey and context.consent and survey.needs.allow or {}) do
    local subject = "connect:" .. place
    local is_missed = has_login(context, place) and not (context.ready_logins or {})[place]
    if context.consent.known[subject] == "yes" and is_missed then
      hints[#hints + 1] = causes.advise(context, NO_LOGIN:format(place), subject)
    end
  end
  return hints
end

return connections
