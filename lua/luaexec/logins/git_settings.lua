-- git's settings in a folder, as the user's git lists them, and which of them are the user's own.
local fail = require "luaexec.base.fail"
local tables = require "luaexec.base.tables"

local SECONDS = 10
local USERS_SCOPES = tables.set("system global command")

---@class ScopedSetting
---@field key string
---@field value string
---@field is_users boolean neither a repository nor a command can have chosen it

---@class GitSettings
---@field [integer] ScopedSetting in the order in which git reads them
local Settings = {}
Settings.__index = Settings

---@param key string in lower case, but for its subsection
---@return string[]
function Settings:all(key)
  local values = {}
  for _, setting in ipairs(self) do
    values[#values + 1] = setting.key == key and setting.value or nil
  end
  return values
end

---@param key string
---@return string? the value that counts
function Settings:get(key)
  return table.remove(self:all(key))
end

---@return GitSettings
function Settings:users()
  local own = setmetatable({}, Settings)
  for _, setting in ipairs(self) do
    own[#own + 1] = setting.is_users and setting or nil
  end
  return own
end

---Listing settings runs nothing that they name.
---@param outside Outside
---@param folder string absolute
---@return GitSettings
return function(outside, folder)
  local argv = { "git", "-C", folder, "config", "--list", "-z", "--show-scope", "--show-origin" }
  local status, listing, complaint = outside:run(argv, { timeout = SECONDS })
  if status ~= 0 then
    fail("git cannot read its settings: %s", complaint:match("[^\n]*"))
  end
  local settings = setmetatable({}, Settings)
  for scope, origin, entry in listing:gmatch("([^\0]*)\0([^\0]*)\0([^\0]*)\0") do
    local key, value = entry:match("^([^\n]*)\n(.*)")
    local file = origin:match("^file:(.*)")
    local is_users = USERS_SCOPES[scope] and (not file or file:find("^/") and outside:trusts(file))
    settings[#settings + 1] =
      { key = key or entry, value = value or "true", is_users = is_users == true }
  end
  return settings
end
