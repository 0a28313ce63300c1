-- Finds the secrets in a .env file, whichever of the dialects it is in.
local forms = require "luaexec.secrets.forms"
local secrets = require "luaexec.secrets"

local SHORTEST_KEY_LINE = 16

-- A line that has been commented out still holds its secret.
local ASSIGNMENT = "^[ \t#]*([%a_][%w_.-]*)([ \t]*[=:][ \t]*)()"

---@param text string
---@param at integer where a value starts
---@return string value as it is written
---@return string quote
---@return integer after
local function value_at(text, at)
  local quote = text:match("^[\"'`]", at)
  local close = quote and at
  repeat
    close = close and text:find(quote, close + 1, true)
  until not close or text:sub(close - 1, close - 1) ~= "\\" or quote == "'"
  local inside = close and text:sub(at + 1, close - 1)
  if
    inside and (not inside:find("\n", 1, true) or not inside:find("\n[%u_][%u%d_]*=[^=\r\n\"']"))
  then
    return inside, quote, close + 1
  end
  local line = text:match("^[^\r\n]*", at)
  return (line:match("^(.-)%s#") or line):match("^.*%S") or "", "", at + #line
end

---A value that is secret for a credential in it stays legible around that.
---@param name string
---@param value string
---@return string[]
local function secrets_in(name, value)
  local parts = secrets.inside(value)
  if
    value:find("^%$[%w_{(]") and not value:find("^%$%d") or value:find("^%.?%.?/[%w._/-]*%.%a+$")
  then
    return parts or {} -- it names another variable, or a file
  elseif parts and (value:find("://", 1, true) or not secrets.is_name(name)) then
    return parts
  elseif not value:find("\n", 1, true) and not value:find("\\n", 1, true) then
    return secrets.of(name, value) or {}
  end
  local lines = {}
  for line in (secrets.of(name, value) and value:gsub("\\n", "\n") or ""):gmatch("[^\r\n]+") do
    lines[#lines + 1] = #line >= SHORTEST_KEY_LINE and not line:find("^%-%-%-%-%-") and line or nil
  end
  return lines[1] and lines or secrets.of(name, value) or {}
end

---@param text string
---@param found core.Secret[] gets them
return function(text, found)
  text = text:gsub("^\xef\xbb\xbf", ""):gsub("%f[%w]export[ \t]+", "")
  local at = 1
  while at do
    local name, gap, start = text:match(ASSIGNMENT, at)
    if name then
      local value, quote
      value, quote, at = value_at(text, start --[[@as integer]])
      local texts = secrets_in(name, value)
      forms.add(found, name, name .. gap .. quote .. value, texts)
      local unescaped = quote == '"' and texts[1] == value and value:gsub("\\(%p)", "%1")
      found[#found + 1] = unescaped ~= value and unescaped or nil
    end
    at = text:match("[\r\n]()", at)
  end
end
