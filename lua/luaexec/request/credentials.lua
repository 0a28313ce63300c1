-- From the policy's `credentials` to values, their stand-ins, and a sandbox that can use them.
local disk = require "luaexec.base.disk"
local env = require "luaexec.request.env"
local fail = require "luaexec.base.fail"
local forms = require "luaexec.secrets.forms"
local host_pattern = require "luaexec.net.pattern"
local paths = require "luaexec.base.paths"
local stand_in_for = require "luaexec.secrets.stand_in"
local tables = require "luaexec.base.tables"
local text = require "luaexec.base.text"

---@class Credential
---@field env? string the variable that gets the stand-in
---@field roots? string a file of more certificates to trust

---@class SandboxSettings
---@field opens_tls? boolean the command may have credentials, and so has to trust the relay

local credentials = {}

local SHORTEST, LONGEST = 8, 16 << 10

---@return boolean
local function anywhere()
  return true
end

---Hides the files that they come from. Only the proxy can lend one, so all traffic goes through it.
---@param sandbox SandboxSettings which is changed
---@param entries table[]
function credentials.confine(sandbox, entries)
  sandbox.hide, sandbox.opens_tls = tables.copy(sandbox.hide), true
  for _, entry in ipairs(entries) do
    sandbox.hide[#sandbox.hide + 1] = entry.file
  end
  sandbox.network = sandbox.network == true and { allow = anywhere, publish = true }
    or sandbox.network
end

---@param eval Evaluation
---@param entry table
---@param where string
---@return any
local function read_source(eval, entry, where)
  if entry.value then
    return (eval:call(where .. ".value", entry.value, eval:shown()))
  elseif not entry.file then
    return env.of_host().variables[entry.env]
  end
  local path, type = paths.resolve(paths.absolute(entry.file, eval.request.workspace))
  local contents, problem = disk.read(path, 2 * LONGEST)
  return contents and text.without_bom(contents) or type and fail("%s: %s", where, problem) or nil
end

---No message quotes the value.
---@param given any
---@param entry table
---@param where string
---@return string?
local function checked_value(given, entry, where)
  if given and type(given) ~= "string" then
    fail("%s.value must return a string or nil, not a %s", where, type(given))
  end
  local value = given and given:match("^.*%S", given:find("%S") or 1)
  if value and (value:find("%c") or not utf8.len(value)) then
    fail("%s: the value has to be one line of UTF-8, to go into a header", where)
  elseif value and #value > LONGEST then
    fail("%s: the value is longer than %d bytes", where, LONGEST)
  elseif value and #value < SHORTEST then
    fail(
      "%s: the value of %s is shorter than %d bytes, so other traffic could not be told from it",
      where,
      entry.env or entry.header,
      SHORTEST
    )
  end
  return value or nil
end

---@param eval Evaluation
---@param entry table
---@param where string
---@return Credential? without its stand-in
local function resolve(eval, entry, where)
  local value = checked_value(read_source(eval, entry, where), entry, where)
  return value
    and {
      name = text.printable(entry.env or entry.file or entry.header),
      value = value,
      goes_to = host_pattern.any(entry.hosts),
      env = entry.env,
      roots = entry.roots and paths.absolute(entry.roots, eval.request.workspace),
      header = entry.header,
      path = entry.path,
      in_query = tables.contains(entry.also_in or {}, "query"),
      in_body = tables.contains(entry.also_in or {}, "body"),
      allow = entry.allow and function(method, path)
        return eval:call(where .. ".allow", entry.allow, method, path, eval:shown())
      end,
    }
end

---Entries with the same value share a stand-in, so one variable can have several of them.
---@param eval Evaluation
---@return Credential[]
local function gather(eval)
  local found, stand_ins = {}, {}
  for index, entry in ipairs(eval.settings.credentials) do
    local credential = resolve(eval, entry, ("%s: credentials[%d]"):format(eval.policy.name, index))
    if credential then
      stand_ins[credential.value] = stand_ins[credential.value] or stand_in_for(credential.value)
      credential.stand_in, found[#found + 1] = stand_ins[credential.value], credential
    end
  end
  return found
end

---@param value string
---@return string without a header's scheme
local function secret_part(value)
  return value:match("^%a+ (%S%S%S%S%S%S%S%S+)$") or value
end

---@param found Credential[]
---@return core.Secret[] what to keep out of output
local function secrets_of(found)
  local secrets = {}
  for _, each in ipairs(found) do
    secrets[#secrets + 1] = secret_part(each.value)
    forms.add(secrets, each.env or "password", each.value, { secret_part(each.value) })
  end
  return secrets
end

---The credentials that have a value, which is redacted from here on.
---@param context Context
---@param plan Plan
---@return Credential[]?
function credentials.lend(context, plan)
  local found = gather(context.eval)
  local engine = plan.sandbox and plan.sandbox.engine
  if not found[1] then
    return nil
  elseif not engine or engine == "docker" or engine == "podman" then
    local problem =
      "%s: credentials need the namespaces or the landlock engine, and this command has %s"
    fail(problem, context.eval.policy.name, engine or "no sandbox")
  end
  context:learn(secrets_of(found))
  return found
end

---The command's variables with the stand-ins, which also replace a value wherever else it is.
---@param variables table<string, string>
---@param found Credential[]
---@return table<string, string>
function credentials.variables(variables, found)
  variables = tables.copy(variables)
  for _, each in ipairs(found) do
    local secret = secret_part(each.value)
    local pattern, replacement =
      secret:gsub("%W", "%%%0"), { [secret] = each.stand_in:sub(-#secret) }
    for name, value in pairs(variables) do
      variables[name] = value:find(secret, 1, true) and value:gsub(pattern, replacement) or value
    end
  end
  for index = #found, 1, -1 do -- the first counts
    if found[index].env then
      variables[found[index].env] = found[index].stand_in
    end
  end
  return variables
end

return credentials
