-- The user's login for a remote over https, from where git would take it.
local basic = require "luaexec.logins.tokens.basic"
local tables = require "luaexec.base.tables"
local url = require "luaexec.logins.url"

local SECONDS = 20

-- A repository may choose one of these, which take no orders.
local STORES = tables.set("store cache libsecret manager")

-- Nobody is asked for a password that a public repository would not need.
local QUIET = {
  GIT_CONFIG_GLOBAL = "/dev/null",
  GIT_CONFIG_NOSYSTEM = "1",
  GIT_CONFIG_PARAMETERS = "",
  GIT_TERMINAL_PROMPT = "0",
  GIT_ASKPASS = "",
  GCM_INTERACTIVE = "never",
}

---@param written string
---@param remote Url
---@return Url? if the remote lies at or below it
local function covering(written, remote)
  local base = url.parse(written)
  if not base or base.scheme ~= remote.scheme or url.place(base) ~= url.place(remote) then
    return nil
  end
  return remote.path:sub(1, #base.path) == base.path and base or nil
end

---A token that the user's config has in an address or a header. The command's copy lacks it.
---@param settings GitSettings
---@param remote Url
---@return string? header
local function of_config(settings, remote)
  local header
  for _, setting in ipairs(settings:users()) do
    local base = covering(setting.key:match("^url%.(.*)%.%a*insteadof$") or "", remote)
    if base and base.user and (base.password or #base.user >= 20) then
      header = basic.header(base.user, base.password)
    elseif covering(setting.key:match("^http%.(.*)%.extraheader$") or "", remote) then
      header = setting.value:match("^[Aa][Uu][Tt][Hh]%a+:%s*(.+)") or header
    end
  end
  return header
end

---@param outside Outside
---@param settings GitSettings
---@return table<string, string> variables that give git these settings of its helpers, and no other
local function helpers_config(outside, settings)
  local env, count = tables.copy(QUIET), 0
  for _, setting in ipairs(settings) do
    local name = setting.key:match("^credential.*%.(%a+)$")
    local is_harmless = name == "username" or name == "usehttppath"
    if name and (setting.is_users or is_harmless or name == "helper" and STORES[setting.value]) then
      env["GIT_CONFIG_KEY_" .. count] = setting.key
      env["GIT_CONFIG_VALUE_" .. count] = outside:vouch_for(setting.value)
      count = count + 1
    end
  end
  env.GIT_CONFIG_COUNT = tostring(count)
  return env
end

---@param survey Survey
---@param settings GitSettings
---@param login Login
---@return string? header
local function of_helper(survey, settings, login)
  local question = ("url=%s\n"):format(login.url)
    .. (login.user and "username=" .. login.user .. "\n" or "")
  local options =
    { env = helpers_config(survey.outside, settings), stdin = question, timeout = SECONDS }
  local status, answer = survey.outside:run({ "git", "credential", "fill" }, options)
  local user, password = answer:match("\nusername=([^\n]*)"), answer:match("\npassword=([^\n]*)")
  return status == 0 and password and basic.header(user, password) or nil
end

---@param survey Survey
---@param login Login
---@return string? header
return function(survey, login)
  local remote, settings = assert(url.parse(login.url)), survey:git_settings(login.folder)
  if (login.url .. (login.user or "")):find("%c") then
    return nil
  end
  return of_config(settings, remote)
    or basic.of_netrc(survey, remote.host)
    or of_helper(survey, settings, login)
end
