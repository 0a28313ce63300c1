-- Logins that are a name and a password.
local base64 = require "luaexec.base.base64"

local basic = {}

---@param user string?
---@param password string?
---@return string the value of an Authorization header
function basic.header(user, password)
  return "Basic " .. base64.encode((user or "") .. ":" .. (password or ""))
end

---Its `default` entry belongs to no host, and so is never used.
---@param survey Survey
---@param host string
---@return string? header
function basic.of_netrc(survey, host)
  local words, entry =
    survey:users_file(survey.places:in_use("$NETRC")):gsub("%f[^%s\0]#[^\n]*", ""), nil
  local next_word = words:gmatch("%S+")
  for word in next_word do
    local value = (word ~= "default" and next_word() or ""):gsub('^"(.*)"$', "%1")
    if entry and (word == "machine" or word == "default") then
      break
    elseif word == "machine" then
      entry = value:lower() == host and {} or nil
    elseif entry then
      entry[word] = value
    end
  end
  return entry and entry.password and basic.header(entry.login, entry.password)
end

return basic
