-- Finds the registries that a settings file or a lock file names. One reader serves every format,
-- since each puts an address after a telling name, on its line or on those below.
local loop = require "luaexec.base.loop"
local text = require "luaexec.base.text"
local url = require "luaexec.logins.url"

local registries = {}

---@class Registry
---@field key string the setting's name, in lower case and with dashes
---@field is_git? any it is a repository that a package comes from
---@field url Url

local LONGEST_LINE = 4096

-- How the names of such settings end.
local ENDINGS = {
  "registry",
  "registryserver",
  "index",
  "url",
  "urls",
  "find%-links",
  "source",
  "sources",
  "remote",
  "mirror",
  "resolved",
  "tarball",
  "sdist",
  "wheels",
  "^git",
  "goproxy",
  "host",
  "^@[%w.-]+", -- a scope of bun's
}

---@param key string
---@param section string
---@return boolean
local function names_a_registry(key, section)
  for _, ending in ipairs(ENDINGS) do
    if key:find(ending .. "$") then
      return not section:find("urls$") and not section:find("^project$")
    end
  end
  return key:find("^bundle%-mirror") ~= nil or section == "install.scopes"
end

---@param found Registry[]
---@param value string
---@param key string
local function add_addresses(found, value, key)
  for written in value:gmatch("%f[%a+][%a+]+://[^%s\"'<>,|]+") do
    local parsed = url.parse(written)
    local is_git = key == "git" or value:find("git%s*[=:]%s*[\"']") or written:find("^git")
    local is_a_label = written:find("/rust%-lang/crates%.io%-index") -- cargo's name for crates.io
    found[#found + 1] = not is_a_label and parsed and { key = key, url = parsed, is_git = is_git }
      or nil
  end
end

---@param name string
---@return string
local function as_key(name)
  return (name:lower():gsub("_", "-"))
end

---@param found Registry[]
---@param xml string Maven's
local function add_elements(found, xml)
  local parent = ""
  for name, content in xml:gsub("<!%-%-.-%-%->", ""):gmatch("<(/?%a+)>([^<]*)") do
    if name:lower():find("^/?%a*repository$") or name:find("^/?mirror$") then
      parent = name
    elseif name == "url" and parent:find("^%a") then
      add_addresses(found, content, parent)
    end
  end
end

---@param contents string
---@param name string the file's
---@return Registry[]
function registries.in_file(contents, name)
  local found, key, section, is_json = {}, "", "", name:find("%.json$")
  if name:find("%.xml$") then
    add_elements(found, contents)
    return found
  end
  for line in text.without_bom(contents):gmatch("[^\r\n]+") do
    loop.share()
    line = (#line > LONGEST_LINE or line:find("^%s*[#;]")) and "" or line:gsub("%s#.*", "")
    section = line:match("^%[+([^]]*)") or section
    local first, value = line:match("^[%s:]*[\"']?([%w@/_.:-]*[%w_])[\"']?%s*[=:]%f[^=:](.*)")
    if not first or value:find("^//") then
      first, value = line:match("^%s*[\"']?([%w@_.:-]+)[\"']?%s(.*)")
    end
    key = first and first ~= "-" and as_key(first) or key
    local counts = is_json and key == "resolved" or not is_json and names_a_registry(key, section)
    local is_requirement = name:find("%.txt$") or line:find("%f[%w]git%s*[=:]%s*[\"']")
    if counts or is_requirement or line:find("[{,.]%s*index%s*=") then -- as cargo's may be written
      add_addresses(found, value or line, key)
    end
  end
  return found
end

---@param name string
---@param value string?
---@return Registry[]
function registries.in_variable(name, value)
  local found = {}
  add_addresses(found, (value or ""):sub(1, LONGEST_LINE), as_key(name))
  return found
end

return registries
