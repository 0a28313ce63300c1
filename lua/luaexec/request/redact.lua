-- Takes the secrets out of plain data that is going to be shown or stored.
local capture = require "luaexec.process.capture"
local core = require "luaexec.core"
local env = require "luaexec.request.env"
local loop = require "luaexec.base.loop"
local requests = require "luaexec.request.fields"
local secrets = require "luaexec.secrets"
local tables = require "luaexec.base.tables"

local redact = {}

-- These quote the command, which has to stay legible around a secret.
local PROSE = tables.set("command chars reason message")

local SHORTEST_SECRET = 8 -- the redactor ignores anything shorter
local SHORTEST_KEY_LINE = 16
local PIECE = 256

-- Each captures a name, and where its value starts.
local NAMES = { "%f[%w_]([%w_]+)=()", "%f[%S]%-%-([%w-]+)[%s\\]+()" }

---@param name string
---@return boolean
local function names_a_secret(name)
  return not name:find("^%-*no%-") and secrets.of(name, "") ~= nil
end

---@param text string
---@param at integer
---@return string? value unless an expansion or an option stands there
local function literal_at(text, at)
  return text:match("^'([^']*)", at)
    or text:match('^"([^$"][^"]*)', at)
    or not text:find("^%s%-", at - 1) and text:match("^[^%s;&|'\"$][^%s;&|'\"]*", at)
    or nil
end

---@param text string
---@param found string[]
local function add_named_values(text, found)
  for _, pattern in ipairs(NAMES) do
    local taken = 0
    for name, at in text:gmatch(pattern) do
      local value = at > taken and names_a_secret(name) and literal_at(text, at --[[@as integer]])
      if value then
        found[#found + 1], taken = value, at + #value
      end
      loop.share()
    end
  end
end

---Here a value needs no quotes to hold a blank.
---@param argv string[]
---@param found string[]
local function add_named_words(argv, found)
  for index, word in ipairs(argv) do
    local name, value = word:match("^([%w_-]+)=(.*)")
    if not name and word:find("^%-%-[%w-]+$") then
      name, value = word, (argv[index + 1] or ""):match("^[^-].*")
    end
    found[#found + 1] = name and names_a_secret(name) and value or nil
  end
end

---@param text string
---@param found string[]
local function add_tokens(text, found)
  for word in text:gmatch("%w[%w_.-]*") do
    local token = word:match("^.*[^.]")
    tables.append(found, secrets.is_token(token) and secrets.of("", token) or nil)
    loop.share()
  end
end

---Only what looks encoded, so that a key's header cannot hide the commands after it.
---@param text string
---@param found string[]
local function add_private_keys(text, found)
  local rest = secrets.private_key(text) or ""
  for line in (rest:match("^(.*)%-%-%-%-%-END") or rest):gmatch("[%w+/=]+") do
    found[#found + 1] = #line >= SHORTEST_KEY_LINE and line or nil
  end
end

---A search for a long text that repeats itself would take quadratic time.
---@param texts string[]
---@return string[]
local function in_pieces(texts)
  local pieces = {}
  for _, text in ipairs(texts) do
    for first = 1, #text - PIECE, PIECE - 1 do -- pieces that overlap share one marker
      pieces[#pieces + 1] = text:sub(first, first + PIECE - 1)
    end
    pieces[#pieces + 1] = text:sub(-PIECE)
  end
  return pieces
end

---A URL counts whole if its password is too short to be redacted alone.
---@param text string
---@param found string[]
local function add_credentials(text, found)
  for word in text:gmatch("[^%s'\"`=;]+") do
    for _, part in ipairs(secrets.inside(word) or {}) do
      found[#found + 1] = #part >= SHORTEST_SECRET and part or word
    end
    loop.share()
  end
  for _, part in ipairs(secrets.inside(text) or {}) do
    found[#found + 1] = part:match("^[^$'\"][^'\"]*")
  end
end

---The secrets of the request's environment, and those that its command spells out.
---@param context Context
---@return core.Secrets?
function redact.secrets_of(context)
  local request = context.eval.request
  local text, found = request.chars or requests.line(request), {}
  add_named_values(text, found)
  add_tokens(text, found)
  add_private_keys(text, found)
  add_credentials(text, found)
  add_named_words(request.argv or {}, found)
  local known = env.secret_forms(env.of_host(), context:variables(), context:project().secrets)
  tables.append(known, in_pieces(found))
  return known[1] and core.secrets(known)
end

---@param value any
---@return boolean
local function fits_json(value)
  local kind = type(value)
  return kind == "number" and math.abs(value + 0.0) < math.huge
    or kind == "nil"
    or kind == "boolean"
    or value == core.json.null
end

---A copy in which no string holds a known secret, and nothing named like a secret has a value.
---What JSON cannot hold is named instead.
---@param value any
---@param known core.Secrets?
---@param depth integer?
---@return any
function redact.data(value, known, depth)
  depth = depth or 0
  if type(value) == "string" then
    return known and capture.redact(value, known) or value
  elseif type(value) ~= "table" or depth > 100 then
    return not fits_json(value) and "(" .. type(value) .. ")" or value
  end
  local copy = {}
  for key, item in next, value do
    local named = type(key) == "string" and type(item) == "string" and not PROSE[key]
    local secret = named and secrets.of(key, item)
    key = (type(key) == "string" or type(key) == "number") and key or tostring(key)
    copy[key] = secret and secrets.MARKER or redact.data(item, known, depth + 1)
  end
  return setmetatable(copy, getmetatable(value))
end

return redact
