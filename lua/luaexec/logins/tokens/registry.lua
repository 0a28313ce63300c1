-- The user's logins for one registry. Only the user's own files say which host a token belongs to.
local base64 = require "luaexec.base.base64"
local basic = require "luaexec.logins.tokens.basic"
local tables = require "luaexec.base.tables"
local target = require "luaexec.net.target"
local toml = require "luaexec.base.toml"
local url = require "luaexec.logins.url"

---@class Token
---@field value string all of an Authorization header, unless there is `env`
---@field env? string the variable for its stand-in
---@field path? string

---@param text string an .npmrc
---@return table<string, string> its settings outside any section
local function npm_settings(text)
  local settings = {}
  for line in text:gmatch("[^\r\n]+") do
    local key, value = line:match("^%s*[\"']?([^%s#;=\"']+)[\"']?%s*=%s*(.*)")
    if line:find("^%s*%[[^]]*%]%s*$") then
      break
    elseif key then
      settings[key] = select(2, value:match("^([\"'])(.-)%1")) or value:match("^[^%s#;]*")
    end
  end
  return settings
end

---@param fields table<string, string> npm's for one address
---@return string? header
local function npm_header(fields)
  local password = fields.username and fields._password and base64.decode(fields._password)
  local header = fields._authToken and "Bearer " .. fields._authToken
    or fields._auth and "Basic " .. fields._auth
    or password and basic.header(fields.username, password)
  return header and not header:find("${", 1, true) and header:find("%S %S") and header or nil
end

---@type table<string, fun(survey: Survey, place: string, may_write: boolean?): Token[]>
local OWN_WAYS = {}

---An address in .npmrc has no scheme, so without a port it is one for https. npm also logs in for
---packages that lie elsewhere on a registry's host, as GitLab's do.
function OWN_WAYS.npm(survey, place)
  local by_path, tokens, files = {}, {}, survey:users_settings("npm")
  for _, file in ipairs(tables.append(files, survey:users_settings("pnpm"))) do
    for key, value in pairs(npm_settings(file.text)) do
      local written, field = key:match("^(//.*):([%w_]+)$")
      local address = written and url.parse("https:" .. written)
      if address and url.place(address) == place then
        local path = address.path:match("^.*[^/]") or "/"
        by_path[path] = tables.overlay({ [field] = value }, by_path[path])
      end
    end
  end
  for _, path in ipairs(tables.sorted_keys(by_path)) do
    local header = npm_header(by_path[path])
    tokens[#tokens + 1] = header and { value = header, path = path }
  end
  if tokens[1] and tokens[1].path ~= "/" then
    tokens[#tokens + 1] = { value = tokens[1].value, path = "*.tgz" }
  end
  return tokens
end

---Yarn's own file has a token beside its registry, at the same depth, or below that address.
function OWN_WAYS.yarn(survey, place)
  local blocks, tokens, open = {}, {}, {}
  for line in
    survey
      :users_file(survey.places:in_use("~/.yarnrc.yml"))
      :gsub("%${([%w_]+)}", survey.env)
      :gmatch("[^\r\n]+")
  do
    local indent, key, value =
      line:match("^( *)[\"']?([^%s\"'#]+)[\"']?:%f[%s\0]%s*[\"']?([^%s\"']*)")
    if key then
      open[#indent] = open[#indent] or {}
      open[#indent][key], blocks[#blocks + 1] = value, open[#indent]
      for depth in pairs(open) do
        open[depth] = depth <= #indent and open[depth] or nil
      end
      open[#indent + 2] =
        { npmRegistryServer = key:find("//") and key:gsub("^//", "https://") or nil }
    end
  end
  for _, block in ipairs(blocks) do
    local address = block.npmAuthToken and url.parse(block.npmRegistryServer or "")
    if address and url.place(address) == place then
      local path = address.path:match("^.*[^/]") or "/"
      tokens[#tokens + 1] = { value = "Bearer " .. block.npmAuthToken, path = path }
      block.npmAuthToken = nil
    end
  end
  return tokens
end

---@param survey Survey
---@return table<string, string?> cargo's settings, each by the name of the variable that overrides it
local function cargo_settings(survey)
  local settings = {}
  for _, name in ipairs({ "config.toml", "config", "credentials.toml", "credentials" }) do
    local contents = survey:users_file(survey.places:in_use("$CARGO_HOME/" .. name))
    local is_read, strings = pcall(toml.strings, contents) -- cargo says what is wrong with it
    for key, value in pairs(is_read and strings or {}) do
      settings["CARGO_" .. key:upper():gsub("%W", "_")] = value
    end
  end
  return tables.overlay(settings, survey.env)
end

---cargo asks for no file of a private registry until it has a token, so it gets a stand-in.
function OWN_WAYS.cargo(survey, place, may_write)
  local settings, tokens = cargo_settings(survey), {}
  settings.CARGO_REGISTRY_INDEX = may_write and "https://crates.io" or ""
  for _, name in ipairs(tables.sorted_keys(settings)) do
    local prefix = name:match("^(CARGO_REGISTR.+)_TOKEN$")
    local index = prefix and url.parse(settings[prefix .. "_INDEX"] or "")
    if index and url.place(index) == place then
      tokens[#tokens + 1] = { value = settings[name], env = name }
    end
  end
  return tokens
end

---Each password in a registry's address is for that registry, whose files lie beside its `simple`
---index. The last one, or else that of .netrc, is for the rest of the host.
---@param survey Survey
---@param login Login
---@return Token[]
local function usual_way(survey, login)
  local tokens, is_registry, header = {}, false, nil
  for _, registry in ipairs(survey:users_registries(login.tool)) do
    local address = registry.url
    local is_there = url.place(address) == login.place
    if is_there and address.user then
      header = basic.header(address.user, address.password)
      local path = address.path:gsub("/%+?simple/?$", ""):match("^/.*[^/]")
      table.insert(tokens, 1, { value = header, path = path })
    end
    is_registry = is_registry or is_there
  end
  local to = target.parse(login.place)
  if
    survey.places.tools[login.tool].registries.netrc
    and to
    and (is_registry or to.port == 443)
  then
    header = header or basic.of_netrc(survey, to.host)
  end
  return tables.append(tokens, { header and { value = header } })
end

---@param survey Survey
---@param login Login
---@return Token[]
return function(survey, login)
  local tokens = OWN_WAYS[login.tool] and OWN_WAYS[login.tool](survey, login.place, login.may_write)
    or {}
  return tokens[1] and tokens or usual_way(survey, login)
end
