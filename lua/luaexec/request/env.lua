-- A command's environment, and the secrets to keep out of its output.
local core = require "luaexec.core"
local fail = require "luaexec.base.fail"
local glob = require "luaexec.base.glob"
local lazy = require "luaexec.base.lazy"
local memo = require "luaexec.base.memo"
local secrets = require "luaexec.secrets"
local tables = require "luaexec.base.tables"

local forms = lazy "luaexec.secrets.forms"

local env = {}

local MOST_GIT_SETTINGS = 10000

local CORE = { "PATH", "HOME", "USER", "LOGNAME", "SHELL", "TERM", "TZ", "TMPDIR", "LANG", "LC_*" }

---The caller's variables, each examined once.
---@class HostEnv
---@field variables table<string, string>
---@field secrets table<string, string[]>

---@type fun(environment_text: string): HostEnv
local classify = memo(function(_)
  local host = { variables = core.environment(), secrets = {} }
  for name, value in pairs(host.variables) do
    host.secrets[name] = secrets.of(name, value)
  end
  return host
end)

---@return HostEnv
function env.of_host()
  return classify(core.environment_text())
end

---@param variables table<string, string>
---@param patterns string[]
---@return table<string, "exactly"|"by pattern">
local function named_by(variables, patterns)
  local named = {}
  for _, pattern in ipairs(patterns) do
    if glob.is_pattern(pattern) then
      for name in pairs(variables) do
        named[name] = named[name] or glob.matches(pattern, name) and "by pattern" or nil
      end
    else
      named[pattern] = "exactly"
    end
  end
  return named
end

---git refuses to start if one of its counted settings lacks a half, so those that do are left out.
---@param variables table<string, string>
local function renumber_git_config(variables)
  local count, kept = math.tointeger(tonumber(variables.GIT_CONFIG_COUNT or "") or 0) or 0, 0
  for index = 0, math.min(count, MOST_GIT_SETTINGS) - 1 do
    local key, value =
      variables["GIT_CONFIG_KEY_" .. index], variables["GIT_CONFIG_VALUE_" .. index]
    variables["GIT_CONFIG_KEY_" .. index], variables["GIT_CONFIG_VALUE_" .. index] = nil, nil
    if key and value then
      variables["GIT_CONFIG_KEY_" .. kept], variables["GIT_CONFIG_VALUE_" .. kept] = key, value
      kept = kept + 1
    end
  end
  variables.GIT_CONFIG_COUNT = count > 0 and tostring(kept) or variables.GIT_CONFIG_COUNT
end

---@param settings EnvSettings
---@param host HostEnv
---@return table<string, string>
local function inherited(settings, host)
  local all, variables = host.variables, {}
  local wanted = settings.inherit == "all" and all
    or named_by(all, settings.inherit == "core" and CORE or {})
  local removed, kept = named_by(all, settings.remove), named_by(all, settings.keep)
  for name, value in pairs(all) do
    if kept[name] and removed[name] ~= "exactly" then
      variables[name] = value
    elseif wanted[name] and not removed[name] then
      local dropped = host.secrets[name] and settings.secrets == "drop"
      variables[name] = not dropped and value or secrets.public_part(name, value)
    end
  end
  return variables
end

---@param settings EnvSettings
---@param host HostEnv
---@param place { cwd: string, cache: string? }
---@param requested table<string, string>?
---@return table<string, string>
local function build(settings, host, place, requested)
  local variables = inherited(settings, host)
  variables.PWD = variables.PWD and place.cwd
  for name, value in pairs(settings.set) do
    if value and value:find("{{cache}}", 1, true) then
      if not place.cache then
        fail("env.set.%s uses {{cache}}, but there is none; set sandbox.cache = true", name)
      end
      value = value:gsub("{{cache}}", { ["{{cache}}"] = place.cache })
    end
    variables[name] = value or nil
  end
  for name, value in pairs(requested or {}) do
    variables[name] = value
  end
  renumber_git_config(variables)
  return variables
end

env.build = memo(build)

---Every secret of the caller's counts, dropped or not: a command may find it in a file.
---@param host HostEnv
---@param variables table<string, string>? the command's
---@param learned core.Secret[] the project's
---@return core.Secret[]
function env.secret_forms(host, variables, learned)
  local found = tables.copy(learned)
  for name, texts in pairs(host.secrets) do
    local value = host.variables[name]
    forms.add(found, name, value, texts, variables and variables[name] == value)
  end
  for name, value in pairs(variables or {}) do
    local texts = host.variables[name] ~= value and secrets.of(name, value)
    if texts and texts[1] ~= secrets.STAND_IN then
      forms.add(found, name, value, texts, true)
    end
  end
  return found
end

---@type fun(host: HostEnv, variables: table<string, string>?, learned: core.Secret[]): core.Secrets?
env.secrets = memo(function(host, variables, learned)
  local found = env.secret_forms(host, variables, learned)
  return found[1] and core.secrets(found)
end)

---@param variables table<string, string> the command's
---@param text string what it ran, and what it said
---@param credentials Credential[]? those that it has stand-ins for
---@return string[] the secrets of the caller's that it names and did not get
function env.missed(variables, text, credentials)
  local host, missed, lent = env.of_host(), {}, {}
  for _, credential in ipairs(credentials or {}) do
    lent[credential.env or ""] = true
  end
  for _, name in ipairs(tables.sorted_keys(host.secrets)) do
    local is_named = text:find("%f[%w_]" .. name:gsub("%W", "%%%0") .. "%f[^%w_]")
    missed[#missed + 1] = is_named
        and not lent[name]
        and variables[name] ~= host.variables[name]
        and name
      or nil
  end
  return missed
end

return env
