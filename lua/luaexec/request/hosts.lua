-- The hosts that an approval opens: named in its question, and given to the policy's settings as
-- `request.state.hosts`.
local address = require "luaexec.net.address"
local answers = require "luaexec.workspace.answers"
local consent = require "luaexec.request.consent"
local core = require "luaexec.core"
local find_needs = require "luaexec.logins.needs"
local meter = require "luaexec.base.meter"
local network = require "luaexec.sandbox.network"
local new_needs = require "luaexec.logins.needs.list"
local new_survey = require "luaexec.logins.survey"
local pattern = require "luaexec.net.pattern"
local requests = require "luaexec.request.fields"
local resolve = require "luaexec.policy.resolve"
local tables = require "luaexec.base.tables"
local target = require "luaexec.net.target"
local text = require "luaexec.base.text"
local tokens = require "luaexec.logins.tokens"

local hosts = {}

local NO_HOST = "no host, since none is known yet"
local GRANTED_LOGIN = "; the command may then download from %s with your login"

---A command for which a rule with `needs = "network"` has counted.
---@class Online
---@field command rules.Command
---@field line rules.Command[] all of the request's
---@field hosts "auto"|string[]|nil the rule's

---@param context Context
---@param view View
---@return Survey
local function survey_of(context, view)
  local eval, env = context.eval, core.environment()
  for name, value in pairs(eval.settings.env.set) do
    env[name] = value or nil
  end
  local survey, line = new_survey(view, env, new_needs()), { eval.request.command }
  for name, value in pairs(eval.request.env or {}) do
    line[#line + 1] = name .. "=" .. value
  end
  survey.line, survey.folder = table.concat(line, " "), eval:cwd()
  context.scope:defer(function()
    survey.outside:close()
  end)
  return survey
end

---It takes no allow-list, and no credentials.
---@param view View
---@return boolean
local function is_container(view)
  return view.settings.engine == "docker" or view.settings.engine == "podman"
end

---@param context Context
---@param survey Survey
---@return Needs
---@return string? problem
local function find(context, survey)
  local needs, is_wanted = survey.needs, {}
  if is_container(survey.view) then
    needs.anywhere = true
    return needs
  end
  for _, online in ipairs(assert(context.eval.online)) do
    needs.anywhere = needs.anywhere or not online.hosts or nil
    is_wanted[online.command] = is_wanted[online.command] or online.hosts == "auto" or nil
    local named = online.hosts
    for _, place in ipairs(type(named) == "table" and named or {}) do
      needs:open(place, true)
    end
  end
  return needs, find_needs.of_commands(survey, context.eval.online[1].line, is_wanted)
end

---@param context Context
---@return Asker
local function asker_of(context)
  local asker = consent.request_asker(context)
  asker.request = "hosts " .. asker.request
  return asker
end

---Keeps the hosts while their question is open: the answer may come with another request, and a
---file may have changed by then.
---@param context Context
---@param is_open boolean
function hosts.conclude(context, is_open)
  pcall(function() -- without it, the approved request finds its hosts anew
    answers.forget(answers.list(asker_of(context)))
    if is_open then
      answers.add(asker_of(context), core.json.encode(context.needs))
    end
  end)
end

---@param context Context
---@return Needs? those that the question named, which this request is the answer to
local function recall(context)
  local named = context.eval.request.approved and answers.list(asker_of(context))[1]
  return named and new_needs(core.json.decode(named.subject)) or nil
end

---With the whole network no connection passes through luaexec, and so none can get a token.
---@param eval Evaluation
---@param survey Survey
---@param logins Login[]
---@return function a value for `credentials`
local function credentials_for(eval, survey, logins)
  return meter.free(function()
    local sandbox = eval.settings.sandbox
    return sandbox and type(sandbox.network) == "table" and tokens(survey, logins) or nil
  end)
end

---@param eval Evaluation
---@param survey Survey
---@param needs Needs
---@return table
local function settings_for(eval, survey, needs)
  local opened = { allow = needs.allow, internal = needs.internal, host_ports = needs.host_ports }
  opened.on_unavailable = "warn" -- on an old kernel, an install still has to work
  local keys = { fetch = needs.fetch, push = needs.push }
  local given = tables.deep_copy({ network = needs.anywhere or opened, keys = keys })
  given.credentials = credentials_for(eval, survey, needs.logins)
  return given
end

---@param context Context
---@param verdict Verdict
function hosts.review(context, verdict)
  local view, eval = context:view(), context.eval
  if not view then
    return
  end
  local survey, needs, problem = survey_of(context, view), recall(context), nil
  if not needs then
    needs, problem = find(context, survey)
  end
  if verdict.decision == "ask" then
    local reason = (verdict.reason or ""):gsub("[^.]$", "%0.")
    local opened = needs:describe()
    local note = problem and (" (%s)"):format(text.printable(problem)) or ""
    verdict.reason = ("%s An approval opens %s%s."):format(
      reason,
      opened ~= "" and opened or NO_HOST,
      note
    )
  end
  context.needs, eval.request.state.hosts = needs, settings_for(eval, survey, needs)
  eval:amend({}) -- settings are worked out anew
  context:forget_view()
end

---@param eval Evaluation
---@return boolean whether the policy leaves it to luaexec to find hosts and logins
local function finds_hosts(eval)
  for _, layer in ipairs(resolve.rules(eval)) do
    for _, rule in ipairs(layer.rules) do
      if rule.hosts == "auto" then
        return true
      end
    end
  end
  return false
end

---What the line's tools would need if they downloaded, as a build may without being asked about.
---@param context Context
---@return Survey?
function hosts.of_tools(context)
  local eval = context.eval
  if context.tools_survey == nil then
    local view = requests.runs_a_command(eval.request) and finds_hosts(eval) and context:view()
    context.tools_survey = view and not is_container(view) and survey_of(context, view) or false
    if context.tools_survey then
      find_needs.of_tools(context.tools_survey, eval:commands())
    end
  end
  return context.tools_survey or nil
end

---@param settings SandboxSettings
---@param place string
---@return boolean whether nothing but a yes in mid-run can open it
local function awaits_a_yes(settings, place)
  local given, to = network.table(settings), assert(target.parse(place))
  local allow = given.allow or {}
  if type(allow) ~= "table" or not network.can_be_routed(settings) then
    return false
  elseif address.is_loopback(to.host) and allow[1] then
    return false -- it has many spellings
  end
  return not pattern.any(allow)(to.host, to.port)
    and not tables.contains(given.host_ports or {}, to.port)
end

---A program reads its roots and its stand-ins when it starts, so a login has to be ready by then.
---@param context Context
---@param survey Survey
---@param may_ask any
---@return Login[] for the registries that are granted or may be, and that no rule has found already
local function granted_logins(context, survey, may_ask)
  local logins, granted = {}, {}
  for _, grant in ipairs(context.grants or {}) do
    granted[grant.subject] = true
  end
  context.ready_logins = {}
  for _, login in ipairs(survey.needs.logins) do
    local is_wanted = login.kind == "registry"
      and not (context.needs and context.needs:find(login))
      and (
        granted["connect:" .. login.place]
        or may_ask and awaits_a_yes(survey.view.settings, login.place)
      )
    if is_wanted then
      logins[#logins + 1] = tables.overlay(login, { may_write = false })
      context.ready_logins[login.place] = true
    end
  end
  return logins
end

---Gives the policy the logins for granted registries, as `request.state.granted`.
---@param context Context
---@param verdict Verdict
---@param may_ask any the user may grant one in mid-run
function hosts.review_grants(context, verdict, may_ask)
  local survey, eval = hosts.of_tools(context), context.eval
  local logins = survey and granted_logins(context, survey, may_ask) or {}
  if not survey or not logins[1] then
    return
  end
  for _, login in ipairs(logins) do
    if tables.contains(verdict.grants or {}, "connect:" .. login.place) then
      verdict.reason = verdict.reason .. GRANTED_LOGIN:format(login.place)
    end
  end
  local state = eval.request.state
  state.granted = { credentials = credentials_for(eval, survey, logins) }
  if context.needs then
    local all = tables.append(tables.copy(context.needs.logins), logins)
    state.hosts.credentials = credentials_for(eval, survey, all)
  end
  eval:amend({})
  context:forget_view()
end

return hosts
