-- A command's environment, and the secrets to keep out of its output.
local core = require "luaexec.core"
local fail = require "luaexec.base.fail"
local glob = require "luaexec.base.glob"
local memo = require "luaexec.base.memo"
local secrets = require "luaexec.request.secrets"
local tables = require "luaexec.base.tables"

local env = {}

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
      -- git refuses to start if one of its counted values is missing.
      variables[name] = not dropped and value or name:find("^GIT_CONFIG_VALUE_") and "" or nil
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
  return variables
end

env.build = memo(build)

---Every secret of the caller's counts, dropped or not: a command may find it in a file.
---@param host HostEnv
---@param variables table<string, string>? the command's
---@return string[]
function env.secret_texts(host, variables)
  local texts = {}
  for _, found in pairs(host.secrets) do
    tables.append(texts, found)
  end
  for name, value in pairs(variables or {}) do
    if host.variables[name] ~= value then
      tables.append(texts, secrets.of(name, value))
    end
  end
  return texts
end

---@type fun(host: HostEnv, variables: table<string, string>?): core.Secrets?
env.secrets = memo(function(host, variables)
  local texts = env.secret_texts(host, variables)
  return texts[1] and core.secrets(texts)
end)

return env
