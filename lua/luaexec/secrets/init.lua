-- Tells a secret from other variables, by its name and by its value.
local core = require "luaexec.core"
local tables = require "luaexec.base.tables"

local find = string.find

local secrets = {}

-- What stands for a secret in output, and in what a program reads. Any format can hold the second.
secrets.MARKER, secrets.STAND_IN = "[REDACTED]", "REDACTED"

local SECRET_WORDS = tables.set([[
  KEY PASS PWD PAT AUTH AUTHORIZATION BEARER COOKIE CREDENTIAL CREDENTIALS CREDS DSN JWT MNEMONIC
  SECRETS SSHPASS WEBHOOK
]])

-- These count at the end of a longer word too, as in PGPASSWORD. Their last five letters differ.
local ENDINGS = tables.set([[
  TOKEN SECRET PASSWORD PASSWD PASSPHRASE DBPASS KEYPASS STOREPASS APIKEY APPKEY ACCESSKEY AUTHKEY
  LICENSEKEY MASTERKEY PRIVATEKEY SECRETKEY SIGNINGKEY SSHKEY
]])
local ENDING_BY_TAIL = {}
for ending in pairs(ENDINGS) do
  ENDING_BY_TAIL[ending:sub(-5)] = ending
end

-- A name that ends like this says where a secret is, or how it is used.
local ABOUT_A_SECRET = tables.set([[
  FILE PATH DIR HOME SOCK SOCKET NAME USER USERNAME HOST PORT ENDPOINT HELPER COMMAND PROVIDER
  TYPE MODE METHOD ENABLED DISABLED LIMIT COUNT BUDGET LENGTH SIZE TIMEOUT TTL PREFIX DOMAIN
  ALGORITHM ISSUER AUDIENCE EXPIRY EXPIRATION STDIN PROVIDERS EXPIRES ALIAS MODEL
]])

-- Words that mean a secret only in certain names: password managers' sessions, for one.
local SECRET_NAMES = { KEYS = "API_KEYS$", BW = "^BW_SESSION$", OP = "^OP_SESSION_" }
local PLAIN_NAMES =
  { "^PWD$", "^GIT_CONFIG_KEY_%d+$", "PUBLIC_KEY$", "^GPG_KEY$", "AUTH_UR[IL]$", "TOKEN_UR[IL]$" }

local IN_FILES, LOGINS = tables.set("KEYS PW SALT PEPPER"), tables.set("npmAuthIdent sonar.login")

local PORT_AND_QUERY = "^%d%d?%d?%d?%d?[?#][%w_.%%%[%]-]+="

-- In lower case: a sign, a pattern around the part to redact on its own, and that part's least size.
local CREDENTIALS = {
  { "://", "://[^/:@%s?#[]*:()[^/%s]+()@", unless = PORT_AND_QUERY },
  { "://", "://()[%w_-]+()@", 20 }, -- a token in the place of a user
  { "://", "://()[%w_-]+()@", 14, unless = "^%D*$" },
  { "://", "://()[%w_-]+():[%w-]*@", 20 },
  { "://", "://[%w_.-]*:()%d*%a[%w+=_-]*/[%w+/=_-]*()@" }, -- a password in base64
  { "@tcp(", "%f[%w_][%w_]+:()[^@%s:]+()@tcp%(" },
  { "jdbc:", ":thin:[%w_]+/()[^@%s:]+()@" },
  { "proxy", "proxy ?= ?[%w_.-]+:()[^/@%s:]+()@" },
  { "/t/", "conda[%w.]*/t/()[%w-]+()", 8 },
  { "hooks.", "hooks%.slack%.com/services/%w+/%w+/()%w+()", 8 },
  { "password", "password ?= ?()[^;&%s]+()" },
  { "pwd", "; ?pwd ?= ?()[^;%s]+()" },
  { "pwd=", "%f[%w_]pwd=()[^$/;%s][^;%s=]*();" },
  { "sshpass", "sshpass +%-p *()%S+()" },
  { "accountkey=", "accountkey=()[^;%s]+()" },
  { "accesskey=", "accesskey=()[^;&%s]+()" },
  { "secret=", "secret=()[^;&%s]+()", 8 },
  { "token=", "token=()[^;&%s]+()", 8 },
  { "key", "%f[%w]api[_-]?key=()[^;&,%s]+()", 8 },
  { "key:", "%f[%w]api[_-]?key: ?()[^;&,%s]+()", 8 },
  { "token:", "%w%-token: ?()[^;&,%s]+()", 8 }, -- a header
  { "key=", "[?&]key=()[^;&%s]+()", 16 },
  { "sig", "[?&]sig=()[^;&%s]+()", 8 },
  { "signature=", "[?&][%w-]*signature=()[^;&%s]+()", 8 },
  { "authorization=", "authorization=%a+%%20()[^,%s]+()" },
  { "authorization=", "authorization=%a+ ()[^,%s]+()" },
  { "bearer ", "bearer ()%S*%d%S*()", 8 }, -- and no mere word
  { "bearer ", "bearer ()%S+()", 20 },
  { "authorization:", "authorization: *bearer ()%S+()" },
  { "authorization:", "authorization: *basic ()%S+()" },
  { "authorization:", "authorization: *token ()%S+()" },
}

-- How well-known tokens start, by their first three bytes.
local TOKEN_STARTS = {
  ghp = "^ghp_%w",
  gho = "^gho_%w",
  ghs = "^ghs_%w",
  ghu = "^ghu_%w",
  git = "^github_pat_%w",
  glp = "^glpat%-",
  xox = "^xox%l%-",
  npm = "^npm_%w+$",
  hf_ = "^hf_%w+$",
  sk_ = "^sk_%l%l%l%l_",
  whs = "^whsec_",
  sb_ = "^sb_secret_",
  AIz = "^AIza[%w_-]+$",
  ["SG."] = "^SG%.[%w_-]+%.[%w_-]+$",
  sqp = "^sqp_%x+$",
  pyp = "^pypi%-Ag",
  ["sk-"] = "^sk%-[%w_-]+$",
  AKI = "^AKIA[%u%d]+$",
  eyJ = "^eyJ[%w_-]+%.eyJ",
}
local SHORTEST_TOKEN = 20
local BRANCH_NAME = "^sk%-.*%-%l+%-%l+%-%l+$"

---@param name string
---@param patterns string[]
---@return boolean
local function matches_any(name, patterns)
  for _, pattern in ipairs(patterns) do
    if find(name, pattern) then
      return true
    end
  end
  return false
end

---@param word string
---@return boolean
local function is_secret_word(word)
  local ending = ENDING_BY_TAIL[word:sub(-5)]
  return SECRET_WORDS[word] or ending and word:sub(-#ending) == ending
end

---@param name string
---@return boolean
function secrets.is_name(name)
  name = (find(name, "%l%u") and name:gsub("(%l)(%u)", "%1_%2") or name):upper()
  local secret, last = false, nil
  for word in name:gmatch("%u+") do
    local doubtful = SECRET_NAMES[word]
    secret, last = secret or is_secret_word(word) or doubtful and find(name, doubtful) ~= nil, word
  end
  return secret and not ABOUT_A_SECRET[last] and not matches_any(name, PLAIN_NAMES)
end

---@param value string
---@return boolean
function secrets.is_token(value)
  local start = #value >= SHORTEST_TOKEN and TOKEN_STARTS[value:sub(1, 3)]
  return start and find(value, start) and not find(value, BRANCH_NAME) or false
end

---@param text string
---@return string? what follows the header of a private key
function secrets.private_key(text)
  local _, last = find(text, "PRIVATE KEY-----", 1, true)
  last = last or select(2, find(text, "PRIVATE KEY BLOCK-----", 1, true))
  return last and text:sub(last + 1)
end

---@param value string
---@return string[]? the credentials that are part of it
function secrets.inside(value)
  if not (find(value, "[= @]") or find(value, "://", 1, true)) then
    return nil
  end
  local lowered, found = value:lower():gsub("@sha256:", "/sha256:"), nil -- an image has no user
  for _, kind in ipairs(CREDENTIALS) do
    if find(lowered, kind[1], 1, true) then
      for first, after in lowered:gmatch(kind[2]) do
        local part = value:sub(first --[[@as integer]], after - 1)
        local counts = #part >= (kind[3] or 1) and not (kind.unless and find(part, kind.unless))
        found = counts and tables.append(found or {}, { part }) or found
      end
    end
  end
  return found
end

---Every service has its own name for the header that holds its key.
---@param value string headers, as NAME=VALUE or NAME: VALUE
---@return string[]?
local function in_headers(value)
  local found
  for name, text in value:gmatch("%f[%w_-]([%w_-]+)[=:] ?([^,\r\n]+)") do
    local last = text:gsub("%%20", " "):match("^.*%f[^%s\0](%S+)") or ""
    local is_random = #last >= 16
      and find(last, "%d")
      and find(last, "%a")
      and not find(last, "[./]")
    found = (secrets.is_name(name) or is_random) and tables.append(found or {}, { last }) or found
  end
  return found
end

---Bundler keeps `user:password` or a token under a host's name, whose dots are two underscores.
---@param name string
---@param value string
---@return string[]?
local function for_bundler(name, value)
  local is_host = find(name, "^BUNDLE_[%w_:/]-__") and not find(name, "^BUNDLE_%u+__.*[^_]_[^_]")
  local is_other = find(name, "^BUNDLE_BUILD__")
    or find(name, "^BUNDLE_LOCAL__")
    or find(name, "^BUNDLE_MIRROR__")
    or find(name, "^BUNDLE_GEM__[%u_]+$") and not find(value, ":")
  return is_host and not is_other and { value:match(":(.+)") } or nil
end

---@param name string
---@param value string
---@return string[]? the parts of a value that gives itself away
local function by_value(name, value)
  return find(name, "HEADERS?$") and in_headers(value)
    or secrets.inside(value)
    or for_bundler(name, value)
    or (secrets.is_token(value) or secrets.private_key(value)) and {}
    or nil
end

---Whether the value only says where a secret is used. A password may start with a slash too, so of
---paths only a folder that exists will do.
---@param name string
---@param value string
---@return boolean
local function is_a_place(name, value)
  if find(name, "_UR[IL]$") and not find(name, "HOOK") and not find(name, "SECRET") then
    local rest = value:match("^https?://[%w.:-]+(.*)") or value:match("^/.*")
    return rest ~= nil and #rest < 40 and find(rest, "^[%l/_.-]*%d?[%l/_.-]*$") ~= nil
  end
  return find(name, "_HEADER$") and find(value, "^%a[%a-]*$") ~= nil
    or find(value, "^/[^\0]*$") ~= nil and core.files.type(value .. "/.") == "directory"
end

---What must not show in output if the variable is a secret, and otherwise nil.
---@param name string
---@param value string
---@return string[]?
function secrets.of(name, value)
  local texts = #value >= 8 and by_value(name, value)
    or secrets.is_name(name) and not is_a_place(name, value) and {}
  if not texts then
    return nil
  end
  value = value:match("%S.*%S") or value
  texts[#texts + 1] = value
  if find(value, "^[%w._-]+$") and value:lower() ~= value then -- as a host's name is reported
    texts[#texts + 1] = value:lower()
  elseif find(value, "\n.") then -- as a terminal prints it
    texts[#texts + 1] = value:gsub("\n", "\r\n")
  end
  return texts
end

---Among a program's variables these words mean much else. In a project's or a tool's settings they
---seldom do.
---@param name string
---@return boolean
function secrets.is_name_in_a_file(name)
  local words = name:gsub("(%l)(%u)", "%1_%2"):upper()
  local last = words:match("^.*%f[%u](%u+)%U*$") or ""
  local is_password = find(last, "PASS$") and not find(last, "^BY") and last ~= "COMPASS"
  return secrets.is_name(name) and last ~= "ID" or IN_FILES[last] or is_password or false
end

---Whether the whole value of a setting is a secret.
---@param name string
---@param value string
---@return boolean
function secrets.is_setting(name, value)
  local is_path = find(value, "^[~/][%w._/-]*$") and core.files.type(value:match("^/[^/]*") or "/")
  local is_login = LOGINS[name] or for_bundler(name, value) or secrets.private_key(value)
  local is_named = secrets.is_name_in_a_file(name) and not is_path
  return (is_login or is_named and not is_a_place(name:upper(), value)) and true or false
end

---A short one is replaced only after a separator: `user:user@host` keeps its user.
---@param text string
---@param parts string[] credentials in it
---@return string with a stand-in for each
function secrets.without(text, parts)
  for _, part in ipairs(parts) do
    local before, pattern = #part < 14 and "([:= ])" or "(.?)", part:gsub("%W", "%%%0")
    local changed, count = text:gsub(before .. pattern, "%1" .. secrets.STAND_IN)
    text = count > 0 and changed or text:gsub(pattern, secrets.STAND_IN)
  end
  return text
end

---Without the address of its registry, a tool would quietly turn to the public one.
---@param name string
---@param value string
---@return string? the value with stand-ins, if the variable is such an address
function secrets.public_part(name, value)
  local upper, parts = name:upper(), find(value, "://", 1, true) and secrets.inside(value)
  local is_registry = find(upper, "INDEX")
    or find(upper, "REGISTRY")
    or find(upper, "MIRROR")
    or upper == "GOPROXY"
  return is_registry and parts and not secrets.is_name(name) and secrets.without(value, parts)
    or nil
end

return secrets
