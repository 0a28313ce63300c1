-- The user's logins for one registry. Only the user's own files say which host a token belongs to.
local base64 = require "luaexec.base.base64"
local basic = require "luaexec.logins.tokens.basic"
local tables = require "luaexec.base.tables"
local target = require "luaexec.net.target"
local url = require "luaexec.logins.url"

---@class Token
---@field value string all of an Authorization header, unless there is `env`
---@field env? string the variable for its stand-in
---@field path? string

---@param text string in INI or TOML, as far as they agree
---@return table<string, table<string, string>?> by section
local function sections_of(text)
  local section = {}
  local sections = { [""] = section }
  for line in text:gmatch("[^\r\n]+") do
    local name = line:match("^%s*%[([^]]+)%]")
    local key, value = line:match("^%s*([^%s#;=]+)%s*=%s*(.*)")
    if name then
      name = name:gsub("[\"']", "")
      sections[name] = sections[name] or {}
      section = sections[name]
    elseif key then
      section[key] = select(2, value:match("^([\"'])(.-)%1")) or value:match("^[^%s#;]*")
    end
  end
  return sections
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

---An address in .npmrc has no scheme, so without a port it is one for https.
function OWN_WAYS.npm(survey, place)
  local by_path, tokens, files = {}, {}, survey:users_settings("npm")
  for _, file in ipairs(tables.append(files, survey:users_settings("pnpm"))) do
    for key, value in pairs(sections_of(file.text)[""]) do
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

---cargo asks for no file of a private registry until it has a token, so it gets a stand-in.
function OWN_WAYS.cargo(survey, place, may_write)
  local config = ""
  for _, name in ipairs({ "config", "config.toml", "credentials", "credentials.toml" }) do
    config = config .. "\n" .. survey:users_file(survey.places:in_use("$CARGO_HOME/" .. name))
  end
  local sections, tokens = sections_of(config), {}
  for variable in pairs(survey.env) do
    local name = "registries." .. (variable:match("^CARGO_REGISTRIES_(.+)_INDEX$") or ""):lower()
    sections[name] = sections[name] or not sections[name:gsub("_", "-")] and {} or nil
  end
  sections.registry = may_write
      and tables.overlay(sections.registry or {}, { index = "https://crates.io" })
    or nil
  for _, name in ipairs(tables.sorted_keys(sections)) do
    local prefix = "CARGO_" .. name:upper():gsub("%W", "_")
    local index = url.parse(survey.env[prefix .. "_INDEX"] or sections[name].index or "")
    local value = survey.env[prefix .. "_TOKEN"] or sections[name].token
    if value and index and url.place(index) == place then
      tokens[#tokens + 1] = { value = value, env = prefix .. "_TOKEN" }
    end
  end
  return tokens
end

---@param survey Survey
---@param login Login
---@return string? header of a password in the registry's address, or in .netrc
local function usual_way(survey, login)
  local is_registry, header = false, nil
  for _, registry in ipairs(survey:users_registries(login.tool)) do
    local address = registry.url
    if url.place(address) == login.place then
      is_registry, header =
        true, address.user and basic.header(address.user, address.password) or header
    end
  end
  local to = target.parse(login.place)
  local reads_netrc = survey.places.tools[login.tool].registries.netrc
  return header
    or reads_netrc and to and (is_registry or to.port == 443) and basic.of_netrc(survey, to.host)
    or nil
end

---@param survey Survey
---@param login Login
---@return Token[]
return function(survey, login)
  local tokens = OWN_WAYS[login.tool] and OWN_WAYS[login.tool](survey, login.place, login.may_write)
    or {}
  local header = not tokens[1] and usual_way(survey, login)
  return header and { { value = header } } or tokens
end
