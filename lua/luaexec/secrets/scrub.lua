-- Makes the copy of a settings file that a command may see. Comments are left out, and so is any
-- line that is no setting, since nothing says what it holds.
local secrets = require "luaexec.secrets"
local tables = require "luaexec.base.tables"

local STAND_IN = secrets.STAND_IN

-- Here a blank parts a name from its value.
local BY_BLANKS = tables.set(".yarnrc config")

local SWITCHES = tables.set("true false yes no on off 0 1 none null { [ {} []")

-- After these the value is on the lines that follow.
local BLOCK_STARTS = tables.set([[| |- |+ > >- >+ """ ''']])

local LONGEST_LINE = 4096

---What a scrub has come across.
---@class Scrub
---@field name string the file's
---@field found string[] the secrets
---@field is_code boolean a program, in which only what is quoted can be replaced
---@field section string the one that the line is in
---@field has_dropped? boolean a line that is no setting
local Scrub = {}
Scrub.__index = Scrub

---@param value string
---@return boolean
local function is_random(value)
  local is_mixed = value:find("%d%a+%d") and value:find("%l") and value:find("%u")
  return #value >= 20 and value:find("^[%w_+=-]+$") ~= nil and is_mixed ~= nil
    or #value >= 32 and value:find("^%x+$") ~= nil
end

---git's user.signingKey is an id, an owner, a path or a public key. Gradle's is the private key.
---@param value string
---@return any
local function names_a_key(value)
  return #value <= 41
    or value:find("^0x%x+!?$") and #value <= 43
    or value:find("<%S+@%S+>$")
    or value:find("^[~/]%S*[._-]%S*$")
    or value:find("^[%w:@.-]+ AAAA")
end

---@param key string
---@param value string
---@return boolean
local function is_secret(key, value)
  local name = key:match("^.*[:/](.*)") or key -- npm's keys start with an address
  local is_elsewhere = value:find("^%$%b{}$") or value:find("^{{.*}}$")
  local is_public = name:lower() == "signingkey" and names_a_key(value)
  if value == "" or is_elsewhere or SWITCHES[value:lower()] or is_public then
    return false
  end
  return secrets.is_setting(name, value) or is_random(value)
end

---@param value string
---@return string
function Scrub:replace(value)
  self.found[#self.found + 1] = value
  return STAND_IN
end

---Credentials that give themselves away, wherever they stand.
---@param text string
---@return string
function Scrub:by_value(text)
  for _, part in ipairs(secrets.inside(text) or {}) do
    part = part:match("^[^\"'<]+")
    if part and part ~= STAND_IN and not part:find("^%$[{(%a]") then
      self.found[#self.found + 1], text = part, secrets.without(text, { part })
    end
  end
  text = text:gsub("://[^%s\"'<]+", function(address) -- some registries take a token in the path
    return (
      address:gsub("%f[^/][%w_-]+%f[/]", function(name)
        return is_random(name) and self:replace(name) or nil
      end)
    )
  end)
  return (
    text:gsub("%w[%w_.-]*", function(word)
      return secrets.is_token(word) and self:replace(word) or nil
    end)
  )
end

---@param line string
---@return string
function Scrub:quoted_values(line)
  return (
    line:gsub("%f[%w_.-]([%w_.-]+)([\"']?[ \t=:(]+)([\"'])(.-)%3", function(key, gap, quote, value)
      return is_secret(key, value) and key .. gap .. quote .. self:replace(value) .. quote or nil
    end)
  )
end

---Those in YAML's braces.
---@param line string
---@return string
function Scrub:inline_values(line)
  return (
    line:gsub("([{,]%s*([%w_.-]+): +)([^%s,{}\"']+)", function(head, key, value)
      return is_secret(key, value) and head .. self:replace(value) or nil
    end)
  )
end

---@param line string
---@return string? key
---@return integer? start of its value
function Scrub:split(line)
  local first = line:match("^[%s#;!-]*[\"']?()")
  local key, start = line:match("^([^%s=\"']*)[\"']?%s*=%s*()", first)
  if not key then
    key, start = line:match("^([^%s\"']*)[\"']?%s?:%s+()", first)
  end
  if not key then
    key, start =
      line:match(self.name == ".yarnrc" and '^([^%s"]+)"?%s+()' or "^([%w_.-]+):()[^/]", first)
  end
  return key, start
end

---@param line string
---@param key string?
---@return string
function Scrub:within(line, key)
  if key and is_secret(key, "?") then -- as in `TOKEN = { value = "..." }`
    line = line:gsub('(value%s*=%s*")([^"]+)', function(head, value)
      return head .. self:replace(value)
    end)
  elseif self.is_code and is_secret(line:match("^%s*([%w_.]+)") or "", "?") then
    line = line:gsub("(%?:%s*[\"'])([^\"']+)", function(head, value)
      return head .. self:replace(value)
    end)
  end
  return self:by_value(self:inline_values(self:quoted_values(line)))
end

---@param line string
---@return string
---@return string? value if a secret's goes on in the next lines
function Scrub:setting(line)
  local section, rest = line:match("^(%s*%[[^]]*%]+)(.*)")
  if section and not self.is_code then
    self.section, line = section:match("[%w_-]+") or "", rest
  elseif self.is_code then
    return self:within(line)
  end
  section = section and self:by_value(section) or ""
  local key, start = self:split(line)
  local value = start and line:match("^.*%S", start) or ""
  local quote = value:match("^[\"']") or ""
  local bare = quote == "" and value or value:match("^.(.*)" .. quote) or value
  key = key and self.section:find("token$") and "token" or key
  if self.section == "alias" then
    return section .. self:by_value(line)
  elseif key and not value:find("^[{[]") and is_secret(key, bare) then
    quote = BLOCK_STARTS[value] and '"' or quote
    local head = self:by_value(line:sub(1, start - 1))
    return section .. head .. quote .. self:replace(bare) .. quote, value
  end
  return section .. self:within(line, key)
end

---@param line string
---@return boolean
function Scrub:is_setting(line)
  return self.is_code
    or line:find("[=:]") ~= nil
    or line:find("^[%s%[%]{}\"'-]") ~= nil
    or line:find("^[%l.-]*$") ~= nil
    or BY_BLANKS[self.name] and line:find("^%a[%a_.(-]*[ \t{(]") ~= nil
end

---Passes over the rest of a secret that has several lines.
---@param lines string[]
---@param index integer of its first
---@param value string as far as that has it
---@return integer of its last
local function end_of_value(lines, index, value)
  local fence, indent = value:match('^"""') or value:match("^'''"), #lines[index]:match("^%s*")
  local is_open = fence and not value:find(fence, 4, true)
  while lines[index + 1] do
    local is_indented = BLOCK_STARTS[value]
      and not fence
      and #lines[index + 1]:match("^%s*") > indent
    if not (is_open or is_indented or lines[index]:find("\\$")) then
      break
    end
    index = index + 1
    is_open = is_open and not lines[index]:find(fence, 1, true)
  end
  return index
end

---@param text string
---@return string
function Scrub:lines(text)
  local lines, kept, index = {}, {}, 1
  for line in text:gmatch("[^\r\n]+") do
    lines[#lines + 1] = line
  end
  local goes_on, is_quoted = false, false -- from the line before
  while lines[index] do
    local line, value = lines[index], nil
    local is_continued = goes_on or is_quoted
    local is_comment = not is_continued and (line:find("^%s*[#;!]") or line:find("^%s*// "))
    if #line > LONGEST_LINE or not (is_continued or is_comment or self:is_setting(line)) then
      self.has_dropped = true
    else
      line, value = self:setting(line)
      kept[#kept + 1] = not is_comment and line .. "\n" or nil
      goes_on = not is_comment and line:sub(-1) == "\\"
      is_quoted = is_quoted ~= (not is_comment and select(2, line:gsub("([\"'])%1%1", "")) % 2 == 1)
    end
    index = (value and end_of_value(lines, index, value) or index) + 1
  end
  return table.concat(kept)
end

---Maven gives a header's name and its value an element each.
---@param text string
---@return string
function Scrub:elements(text)
  local header = ""
  text = text:gsub("<!%[CDATA%[(.-)%]%]>", function(data)
    return (data:gsub("[<&]", { ["<"] = "&lt;", ["&"] = "&amp;" }))
  end)
  text = text:gsub("<([%w_.:-]+)>([^<]*)</%1>", function(element, content)
    local value, key = content:match("%S.*%S") or "", element == "value" and header or element
    header = element == "name" and value or header
    return is_secret(key, value) and ("<%s>%s</%s>"):format(element, self:replace(value), element)
      or nil
  end)
  text = self:by_value(text):gsub("<!%-%-.-%-%->", "")
  local root = text:match("<.*>") or ""
  self.has_dropped = #root < #(text:match("%S.*%S") or "")
  return root .. (root ~= "" and "\n" or "")
end

---@param text string
---@param name string the file's
---@return string copy
---@return boolean differs in more than its comments and its line ends
---@return string[] secrets
return function(text, name)
  local self = setmetatable({ name = name, found = {}, section = "" }, Scrub)
  self.is_code = name:find("%.gradle$") ~= nil or name:find("%.kts$") ~= nil
  text = text:gsub("^\xef\xbb\xbf", "")
  local copy = name:find("%.xml$") and self:elements(text) or self:lines(text)
  return copy, self.found[1] ~= nil or self.has_dropped or false, self.found
end
