-- The places that git's configs name: other configs, and folders of hooks.
local core = require "luaexec.core"
local disk = require "luaexec.base.disk"
local glob = require "luaexec.base.glob"
local lazy = require "luaexec.base.lazy"
local paths = require "luaexec.base.paths"
local repository = require "luaexec.workspace.repository"

local git_syntax = lazy "luaexec.workspace.git_syntax"

local named = {}

local MAX_DEPTH, MAX_INCLUDES = 16, 1000

-- Most configs have none of these words, and need not be parsed.
local TELLING = { "hookspath", "include", "worktree", "templatedir" }

---@class GitNamed
---@field includes string[] absolute, whatever their conditions
---@field hooks string[] each value of core.hooksPath, as it is written
---@field templates string[] of init.templateDir
---@field tree? string core.worktree

---@param text string
---@return GitSetting[]
local function telling_settings(text)
  local lower = text:lower()
  for _, word in ipairs(TELLING) do
    if lower:find(word, 1, true) then
      return (git_syntax.parse(text))
    end
  end
  return {}
end

---People write globs in includes, which git takes for missing files and `protect` would not.
---@param included string
---@return boolean
local function is_stray_glob(included)
  return included:find("^[~/]") ~= nil
    and glob.is_pattern(included:match("[^/]*$"))
    and not select(2, paths.resolve(paths.absolute(included)))
end

---@param found GitNamed
---@param key string
---@param value string
local function add_setting(found, key, value)
  if key == "core.hookspath" then
    table.insert(found.hooks, value)
  elseif key == "init.templatedir" then
    table.insert(found.templates, value)
  elseif key == "core.worktree" then
    found.tree = value
  end
end

---@param found GitNamed
---@param path string
---@param read fun(path: string): string?
---@param depth integer
local function add_file(found, path, read, depth)
  for _, setting in ipairs(telling_settings(read(path) or "")) do
    local key, value = setting.key, tostring(setting.value):match("^[^\0]+")
    if value and (key == "include.path" or key:find("^includeif%..*%.path$")) then
      if depth < MAX_DEPTH and #found.includes < MAX_INCLUDES and not is_stray_glob(value) then
        local included = paths.absolute(value, paths.parent(path))
        table.insert(found.includes, included)
        add_file(found, included, read, depth + 1)
      end
    elseif value then
      add_setting(found, key, value)
    end
  end
end

---@param path string
---@return string?
local function read_from_host(path)
  return (disk.read((paths.resolve(path)), repository.CONFIG_LIMIT))
end

---@param configs string[] absolute
---@param read? fun(path: string): string? instead of reading the host's files
---@return GitNamed
function named.by(configs, read)
  local found = { includes = {}, hooks = {}, templates = {} }
  for _, config in ipairs(configs) do
    add_file(found, config, read or read_from_host, 0)
  end
  return found
end

---@param name string
---@return string?
local function place_in(name)
  return (os.getenv(name) or ""):match("^/.*")
end

---What holds for every repository. The usual files count even where a variable names another,
---since the user's next git may run without it.
---@return GitNamed with those configs themselves among its includes
function named.by_the_user()
  local home, xdg = paths.home(), place_in("XDG_CONFIG_HOME")
  local configs = { home .. "/.gitconfig", home .. "/.config/git/config" }
  configs[#configs + 1] = xdg and xdg .. "/git/config"
  configs[#configs + 1] = place_in("GIT_CONFIG_GLOBAL")
  configs[#configs + 1] = place_in("GIT_CONFIG_SYSTEM")
  configs[#configs + 1] = core.files.type("/etc/gitconfig") and "/etc/gitconfig" or nil
  local found = named.by(configs)
  table.move(configs, 1, #configs, #found.includes + 1, found.includes)
  local count = tonumber((os.getenv("GIT_CONFIG_COUNT") or ""):match("^%d%d?%d?$") or 0)
  for index = 0, count - 1 do
    local key, value =
      os.getenv("GIT_CONFIG_KEY_" .. index), os.getenv("GIT_CONFIG_VALUE_" .. index)
    if key and value and value ~= "" then
      add_setting(found, key:lower(), value)
    end
  end
  found.templates[#found.templates + 1] = place_in("GIT_TEMPLATE_DIR")
  return found
end

---husky's hooks lie in a folder `_`, and run the scripts beside it.
---@param hooks string a value of core.hooksPath
---@return string the folder that holds all that those hooks run
function named.scripts(hooks)
  return hooks:match("^(.*[^/.])/+_/*$") or hooks
end

---@param hooks string a value of core.hooksPath
---@return string? tidy nil unless it leads down from the top of a working tree
function named.downwards(hooks)
  local names = {}
  for name in hooks:gmatch("[^/]+") do
    if name == ".." then
      return nil
    end
    names[#names + 1] = name ~= "." and name or nil
  end
  return names[1] and not hooks:find("^[~/]") and table.concat(names, "/") or nil
end

return named
