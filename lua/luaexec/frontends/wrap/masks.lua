-- Takes the secrets out of the settings that a wrapped agent is given.
local core = require "luaexec.core"
local fail = require "luaexec.base.fail"
local secrets = require "luaexec.secrets"
local settings_file = require "luaexec.base.settings_file"
local stand_in_for = require "luaexec.secrets.stand_in"
local state = require "luaexec.workspace.state"
local tables = require "luaexec.base.tables"
local url = require "luaexec.logins.url"

local masks = {}

masks.SHORTEST = 8

local ADDRESSES = { "url", "httpUrl", "serverUrl", "base_url", "baseURL" }
local SCHEMES = tables.set("basic bearer token")

-- These name a variable or a file, in one agent's words or another's.
local REFERENCES =
  { "^%u+_[%u%d_]+$", "^printenv ", "^%$[%u_]+$", "%${[%w_:-]+}", "{%a+:.*}", "^https?://" }

---The same in every run, since runs share the private folder and an agent remembers a key that its
---user has accepted. An agent reads a JWT's claims, which are of no use without the signature.
---@param value string
---@param place string where the user keeps it
---@return string
function masks.stand_in(value, place)
  local claims, secret = value:match("^(eyJ[%w_-]*%.[%w_-]+%.)([%w_-]+)$")
  local digest = state.key(place)
  return (claims or "")
    .. stand_in_for(secret or value, function(most)
      digest = state.key(digest)
      return tonumber(digest:sub(1, 8), 16) % most + 1
    end)
end

---@param name string
---@param value string
---@return string[]
local function secrets_in(name, value)
  local parts = secrets.inside(value) or secrets.inside(name .. ": " .. value)
  for _, reference in ipairs(REFERENCES) do
    if value:find(reference) then
      return reference == "^https?://" and parts or {}
    end
  end
  -- Such a word is a choice, as in "sortKey": "modified", and may stand elsewhere in the file too.
  local is_word = value:find("^[%l_+-]+$")
    and not name:lower():find("pass")
    and not name:lower():find("secret")
  if parts or not (secrets.is_token(value) or not is_word and secrets.is_setting(name, value)) then
    return parts or {}
  end
  local scheme, rest = value:match("^(%a+) (%S+)$")
  return { SCHEMES[(scheme or ""):lower()] and rest or value }
end

---@param holders table[]
---@return string? the address of the server that the nearest of them describes
local function server_of(holders)
  for depth = #holders, math.max(#holders - 1, 2), -1 do
    for _, name in ipairs(ADDRESSES) do
      local written = holders[depth][name]
      if type(written) == "string" and url.parse(written) then
        return written
      end
    end
  end
end

---@class FoundSecret
---@field value string
---@field field string
---@field server? string the URL that it stands beside

---@param contents string
---@param name string its file's
---@return FoundSecret[] secrets
---@return string[] the URLs of MCP servers
function masks.survey(contents, name)
  local found, mcp = {}, {}
  settings_file.walk(settings_file.decode(contents, name), function(value, path, holders)
    local field, server = table.concat(path, "."), server_of(holders)
    local before = holders[#holders][(math.tointeger(path[#path]) or 0) - 1] -- as in --token VALUE
    local key = type(before) == "string" and before:match("^%-%-([%w-]+)$") or tostring(path[#path])
    mcp[#mcp + 1] = value == server and field:find("mcp") and server or nil
    for _, secret in ipairs(#value >= masks.SHORTEST and secrets_in(key, value) or {}) do
      found[#found + 1] = #secret >= masks.SHORTEST
          and { value = secret, field = field, server = server }
        or nil
    end
  end)
  table.sort(found, function(a, b)
    return a.field < b.field
  end)
  for word in contents:gmatch("[%w_.-]+") do -- one in a comment, say
    found[#found + 1] = #word >= 20 and secrets.is_token(word) and { value = word, field = "" }
      or nil
  end
  return found, mcp
end

---@param value string
---@return string
local function escaped(value)
  return core.json.encode(value):sub(2, -2)
end

---@param contents string
---@param name string
---@param stand_ins table<string, string> by value
---@return string
function masks.apply(contents, name, stand_ins)
  local values = tables.sorted_keys(stand_ins)
  table.sort(values, function(a, b)
    return #a > #b
  end)
  for _, value in ipairs(values) do
    for _, form in ipairs({ value, escaped(value), (escaped(value):gsub("/", "\\/")) }) do
      contents = contents:gsub(form:gsub("%W", "%%%0"), { [form] = stand_ins[value] })
    end
  end
  settings_file.walk(settings_file.decode(contents, name), function(text, path)
    for _, value in ipairs(values) do
      if text:find(value, 1, true) then
        fail(
          "the secret in %s cannot be replaced; write it without escapes",
          table.concat(path, ".")
        )
      end
    end
  end)
  return contents
end

return masks
