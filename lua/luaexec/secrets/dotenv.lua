-- Finds the secrets in a .env file, whichever of the dialects it is in.
local forms = require "luaexec.secrets.forms"
local secrets = require "luaexec.secrets"

local SHORTEST_KEY_LINE, LONGEST_VALUE, MOST_ESCAPES = 16, 16 << 10, 100
local BACKSLASH = 92

-- A line that has been commented out still holds its secret.
local ASSIGNMENT = "^[ \t#]*([%a_][%w_.-]*)([ \t]*[=:][ \t]*)()"

---@param text string
---@param at integer where a value starts
---@return string value as it is written
---@return string quote
---@return integer after
local function value_at(text, at)
  local quote = text:match("^[\"'`]", at)
  ---@type integer?, integer
  local close, escapes = quote and at, 0
  repeat
    close, escapes = close and text:find(quote, close + 1, true), escapes + 1
  until not close or text:byte(close - 1) ~= BACKSLASH or quote == "'" or escapes > MOST_ESCAPES
  local inside = close and close - at <= LONGEST_VALUE and text:sub(at + 1, close - 1)
  if
    inside and (not inside:find("\n", 1, true) or not inside:find("\n[%u_][%u%d_]*=[^=\r\n\"']"))
  then
    return inside, quote, close + 1
  end
  local line = text:match("^[^\r\n]*", at)
  return (line:match("^(.-)%s#") or line):match("^.*%S") or "", "", at + #line
end

---@param value string a key, with real or escaped line ends
---@return string[]? its lines, each of which is then redacted by itself
local function key_lines(value)
  local lines = {}
  for line in value:gsub("\\n", "\n"):gmatch("[^\r\n]+") do
    lines[#lines + 1] = #line >= SHORTEST_KEY_LINE and not line:find("^%-%-%-%-%-") and line or nil
  end
  return (value:find("\n", 1, true) or value:find("\\n", 1, true)) and lines[1] and lines or nil
end

---A value that is secret for a credential in it stays legible around that.
---@param name string
---@param value string
---@param quote string
---@return string[]
local function secrets_in(name, value, quote)
  local is_named = secrets.is_name_in_a_file(name)
  value = quote ~= "'" and value:match("^%${[%w_]+:?[-=](.*)}$") or value
  local parts = secrets.inside(value)
  local is_elsewhere = quote ~= "'" and (value:find("^%$[{(]") or value:find("^%$%u[%u%d_]*$"))
  if is_elsewhere or value:find("^%.?%.?/[%w._/-]*%.%a+$") then
    return parts or {} -- it names another variable, or a file
  elseif parts and (value:find("://", 1, true) or not is_named) then
    return parts
  end
  local texts = secrets.of(name, value) or is_named and not secrets.is_name(name) and { value }
  return texts and (key_lines(value) or texts) or {}
end

---@param text string
---@param found core.Secret[] gets them
return function(text, found)
  text = text:gsub("^\xef\xbb\xbf", "")
  local at = 1
  while at do
    at = text:match("^[ \t#]*export[ \t]+()", at) or at
    local name, gap, start = text:match(ASSIGNMENT, at)
    if name then
      local value, quote
      value, quote, at = value_at(text, start --[[@as integer]])
      local texts = secrets_in(name, value, quote)
      forms.add(found, name, name .. gap .. quote .. value, texts, true)
      local unescaped = quote == '"' and texts[1] == value and value:gsub("\\(%p)", "%1")
      found[#found + 1] = unescaped ~= value and unescaped or nil
    end
    at = text:match("[\r\n]()", at)
  end
end
