-- Logins that are a name and a password.
local base64 = require "luaexec.base.base64"

local basic = {}

---@param user string?
---@param password string?
---@return string the value of an Authorization header
function basic.header(user, password)
  return "Basic " .. base64.encode((user or "") .. ":" .. (password or ""))
end

---@param text string a .netrc
---@return string[] without quotes, comments and macros
local function words_of(text)
  local words, at = {}, text:find("%S")
  while at do
    local is_value = #words % 2 == 1
    local word, after = text:match("^(%S+)()", at)
    if word:find('^"') then
      local closing = text:sub(at + 1):gsub("\\.", "__"):find('"', 1, true) or #text
      word, after = text:sub(at + 1, at + closing - 1):gsub("\\(.)", "%1"), at + closing + 1
    end
    if is_value then
      words[#words + 1] = word
    elseif word:find("^#") or word == "macdef" then
      after = text:find(word == "macdef" and "\n\r?\n" or "\n", at) or #text + 1
    else
      words[#words + 1], words[#words + 2] = word, word == "default" and "" or nil
    end
    at = text:find("%S", after)
  end
  return words
end

---Its `default` entry belongs to no host, and so is never used.
---@param survey Survey
---@param host string
---@return string? header
function basic.of_netrc(survey, host)
  local words, entry = words_of(survey:users_file(survey.places:in_use("$NETRC"))), nil
  for index = 1, #words - 1, 2 do
    local word, value = words[index], words[index + 1]
    if entry and (word == "machine" or word == "default") then
      break
    elseif word == "machine" then
      entry = value:lower() == host and {} or nil
    elseif entry then
      entry[word == "user" and "login" or word] = value
    end
  end
  return entry and entry.password and basic.header(entry.login, entry.password)
end

return basic
