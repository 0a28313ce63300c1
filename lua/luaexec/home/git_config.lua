-- The files that git's own settings name.
local paths = require "luaexec.base.paths"
local repository = require "luaexec.workspace.repository"
local tables = require "luaexec.base.tables"

local git_config = {}

local NAMES_A_FILE = tables.set([[
  allowedsignersfile attributesfile excludesfile hookspath ignorerevsfile sslcainfo sslcapath
  template templatedir
]])

local ASSIGNMENT, unquoted = repository.ASSIGNMENT, repository.unquoted

---@param key string
---@param text string
---@param file string the config, by the name that git has for it
---@return string? absolute
local function included(key, text, file)
  local value = key:lower() == "path" and unquoted(text)
  return value and value:find("^[^\0]+$") and paths.absolute(value, paths.parent(file)) or nil
end

---@param key string
---@param value string
---@return any
local function names_a_file(key, value)
  local is_public_key = key == "signingkey" and value:find("%.pub$")
  return (NAMES_A_FILE[key] or is_public_key) and value:find("^[~/][^\0]*$")
end

---@param config string
---@param file string
---@return string[] includes
---@return string[] others that git reads
function git_config.files(config, file)
  local includes, others, section = {}, {}, ""
  for line in config:gmatch("[^\r\n]+") do
    section = line:match("^[%s\xef\xbb\xbf]*%[(%a+)") or section
    local key, text = line:gsub("^%s*%b[]", ""):match("^%s*" .. ASSIGNMENT)
    if key and section:lower():find("^include") then
      includes[#includes + 1] = included(key, text, file)
    elseif key and names_a_file(key:lower(), unquoted(text) or "") then
      others[#others + 1] = paths.absolute(assert(unquoted(text)))
    end
  end
  return includes, others
end

---The config, for a place from which its includes have other names.
---@param config string
---@param file string
---@param rename fun(absolute: string): string?
---@return string
function git_config.moved(config, file, rename)
  local rewritten = config:gsub(ASSIGNMENT, function(key, text)
    local old = included(key, text, file)
    local new = old and rename(old)
    return new and ('%s = "%s"'):format(key, new:gsub('[\\"]', "\\%0"):gsub("\n", "\\n"))
  end)
  return (
    rewritten:gsub('(%[[^]\n]*"gitdir/?i?:)~/', function(head) -- HOME may be another there
      return head .. paths.resolve(paths.home()) .. "/"
    end)
  )
end

return git_config
