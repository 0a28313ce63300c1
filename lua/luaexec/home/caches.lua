-- Gives each tool a cache of the workspace's own, which starts with what the user's has.
local core = require "luaexec.core"
local disk = require "luaexec.base.disk"
local lazy = require "luaexec.base.lazy"
local paths = require "luaexec.base.paths"
local places_of = require "luaexec.home.places"
local state = require "luaexec.workspace.state"
local tables = require "luaexec.base.tables"

local copies = lazy "luaexec.home.copies"
local expand_glob = lazy "luaexec.base.expand_glob"
local mirror = lazy "luaexec.home.mirror"

local files = core.files

local LONGEST_LINE = 64 << 10
local DAY = 24 * 3600 * 1000000000

---@class Cache
---@field spec KnownCache
---@field tool string
---@field from string the user's, real
---@field exists boolean whether that does
---@field private string
---@field source string how the links in the private one name the user's
---@field is_shown_in_place? boolean the sandbox has the private one at the user's path

local caches = {}

---@param tool string
---@param spec KnownCache
---@return string
local function name_of(tool, spec)
  return spec.name or tool
end

---@param pattern string such as "npm install|ci"
---@param words table<string, true>
---@return boolean
local function has_words(pattern, words)
  for choices in pattern:gmatch("%S+") do
    local found = false
    for word in choices:gmatch("[^|]+") do
      found = found or words[word]
    end
    if not found then
      return false
    end
  end
  return true
end

---The caches that a command is likely to use. A wrong guess costs some time, and no more.
---@param settings SandboxSettings
---@param line string
---@return table<string, true> by name
function caches.named_in(settings, line)
  local words, named = tables.set((line:sub(1, LONGEST_LINE):gsub("[^%w_-]", " "))), {}
  for name, tool in pairs(places_of(settings).tools) do
    for _, spec in ipairs(tool.caches or {}) do
      for _, pattern in ipairs(spec.commands or {}) do
        named[name_of(name, spec)] = named[name_of(name, spec)] or has_words(pattern, words) or nil
      end
    end
  end
  return named
end

---Whether the workspace is a project of the tool's, whose scripts may run it.
---@param cache Cache
---@param view View
---@return boolean
local function is_expected(cache, view)
  local is_due = view.is_online or not cache.spec.in_place and not files.type(cache.private)
  for _, sign in ipairs(is_due and cache.spec.signs or {}) do
    if files.type(paths.join(view.settings.workspace, sign)) then
      return true
    end
  end
  return false
end

---The links go by a second name, as the private cache may come to cover the first.
---@param cache Cache
local function name_the_source(cache)
  if files.read_link(cache.source) ~= cache.from then
    files.remove(cache.source)
    disk.make_folders(paths.parent(cache.source))
    files.make_link(cache.source, cache.from)
  end
end

---A cache that is too large to link stays in place while nothing can be downloaded.
---@param cache Cache
---@param view View
local function fill(cache, view)
  local function may_read(path)
    return view:granted(path)
  end
  if cache.source ~= cache.from then
    name_the_source(cache)
  end
  local mark = ("%s/too-large-%s"):format(view.state, state.key(cache.from))
  local marked = cache.exists and cache.spec.commands and files.stat(mark)
  local is_done = not cache.exists
  if cache.exists and not (marked and core.wall_clock() - marked.modified < DAY) then
    is_done = mirror(cache, may_read)
    if not is_done then -- finding that out takes time too
      copies.write(mark, tostring(core.wall_clock()))
    end
  end
  if cache.spec.commands and (is_done or view.is_online) then
    pcall(disk.make_folders, cache.private)
  end
end

---A tool that keeps its settings beside its cache looks for them in the private folder.
---@param cache Cache
---@param home Home
local function add_settings(cache, home)
  local texts, stale = {}, {}
  for _, file in ipairs(home.settings) do
    local name = paths.within(file.written, cache.from) and file.written:sub(#cache.from + 1)
      or file.written:match("/[^/]*$")
    texts[name] = texts[name] or file.tool == cache.tool and file.text or nil
  end
  local exists = files.type(cache.private) and disk.open_up(cache.private) ~= nil
  for _, written in ipairs(exists and home.places.tools[cache.tool].settings or {}) do
    tables.append(
      stale,
      expand_glob(written:match("[^/]*/%*$") or written:match("[^/]*$"), cache.private)
    )
  end
  for _, path in ipairs(stale) do
    if not texts[path:sub(#cache.private + 1)] and paths.within(path, cache.private) then
      files.remove(path)
    end
  end
  for name, text in pairs(texts) do
    pcall(copies.write, cache.private .. name, text)
  end
end

---@param view View
---@param spec KnownCache
---@return string? real unless the policy lets commands write it, or it is the project's
local function users_folder(view, spec)
  local written = assert(view.home).places:in_use(spec.from)
  local from = written and paths.resolve(written)
  return from and not view:writable(from) and not view:behind_tmp(from) and from or nil
end

---@param view View
---@param tool string
---@param spec KnownCache
---@return Cache?
local function describe(view, tool, spec)
  local from = users_folder(view, spec)
  if not from then
    return nil
  end
  local name = name_of(tool, spec)
  local source = spec.same_path and ("%s/sources/%s"):format(view.state, state.key(name)) or from
  local cache = { spec = spec, tool = tool, from = from, exists = files.type(from) == "directory" }
  cache.private, cache.source = view.cache .. "/" .. name, source
  return cache
end

---@param view View of a sandbox that has a cache
---@param named table<string, true> as named_in() gives it
---@return Cache[] those that the command is to use
function caches.prepare(view, named)
  local used = {}
  for name, tool in pairs(assert(view.home).places.tools) do
    for _, spec in ipairs(tool.caches or {}) do
      local is_named = named[name_of(name, spec)]
      local cache = (is_named or not spec.only_for_commands) and describe(view, name, spec)
      if cache and (is_named or not spec.commands or is_expected(cache, view)) then
        fill(cache, view)
      end
      if cache and (not spec.in_place or files.type(cache.private)) then
        used[#used + 1] = cache
      end
    end
  end
  for _, cache in ipairs(used) do
    if cache.spec.holds_settings then
      pcall(add_settings, cache, view.home)
    end
  end
  return used
end

---Whether the user has a cache that tools make hard links to, and that commands may not write.
---@param view View
---@return boolean
function caches.may_be_linked(view)
  for _, tool in pairs(view.home and view.home.is_for_tools and view.home.places.tools or {}) do
    for _, spec in ipairs(tool.caches or {}) do
      local from = spec.hard_links and users_folder(view, spec)
      if from and files.type(from) then
        return true
      end
    end
  end
  return false
end

---@param template string
---@param folder string
---@param env table<string, string>
---@return string
local function filled_in(template, folder, env)
  local value = template:gsub("([^$]*)%$?([%w_]*)", function(text, name)
    return text:gsub("{{cache}}", { ["{{cache}}"] = folder }) .. (env[name] or "")
  end)
  return (value:gsub("::+", ":"):gsub("^[ :](.)", "%1"))
end

---Sets the variables that lead tools to their caches, but none that the policy or the request has.
---@param used Cache[]
---@param places Places
---@param env table<string, string> the command's
---@param changes table<string, string> gets them
function caches.add_variables(used, places, env, changes)
  for _, cache in ipairs(used) do
    local own = cache.spec.from:match("^%$([^/]+)$")
    for name, value in pairs(cache.spec.set or own and { [own] = "{{cache}}" } or {}) do
      local adds = value:find("$" .. name, 1, true)
      if adds or not env[name] or env[name] == places:variable(name) then
        changes[name] =
          filled_in(value, cache.is_shown_in_place and cache.from or cache.private, env)
      end
    end
  end
end

return caches
