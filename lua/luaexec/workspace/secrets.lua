-- Learns the secrets that a project keeps in its own files, which its programs have to read.
local core = require "luaexec.core"
local disk = require "luaexec.base.disk"
local lazy = require "luaexec.base.lazy"
local paths = require "luaexec.base.paths"
local repository = require "luaexec.workspace.repository"
local secrets = require "luaexec.secrets"
local tables = require "luaexec.base.tables"

local add_dotenv = lazy "luaexec.secrets.dotenv"
local forms = lazy "luaexec.secrets.forms"
local scrub = lazy "luaexec.secrets.scrub"

local files = core.files

-- The search looks near the top of the tree, where projects have their roots.
local MOST_FOLDERS, MOST_ENTRIES, DEEPEST, LARGEST_FOLDER = 64, 4000, 3, 64 << 10
local MOST_FILES, LARGEST_FILE = 64, 256 << 10
local MOST_WORDS, LONGEST_LINE = 32, 64 << 10

local USUAL_NAMES = { [".env"] = "unknown", [".env.local"] = "unknown", [".envrc"] = "unknown" }
local EXAMPLES = tables.set("example sample template dist defaults schema")
local SETTINGS = tables.set(".npmrc .yarnrc.yml")
local OF_SOURCE = tables.set("src lib include test tests spec doc docs") -- no project lies below
local GENERATED = tables.set("node_modules vendor target build dist venv __pycache__")

---@class Learned
---@field secrets core.Secret[]
---@field files table<string, string> the text of each working file that has any, by its real path

---@class SecretSearch: Learned
---@field seen table<string, true>
---@field room integer files that may still be read
local Search = {}
Search.__index = Search

---@param name string
---@return boolean
local function holds_variables(name)
  local is_dotenv = name:find("^%.env%f[^%l]") or name:find("%.env$") or name == ".envrc"
  return (is_dotenv or name == ".dev.vars")
      and not EXAMPLES[name:match("(%l*)$")]
      and not name:find("^example%.")
    or false
end

---@param path string
---@return string? text
---@return string real
function Search:read(path)
  local real, type = paths.resolve(path)
  local is_new = type == "file" and not self.seen[real] and self.room > 0
  self.seen[real], self.room = true, self.room - (is_new and 1 or 0)
  return is_new and disk.read(real, LARGEST_FILE) or nil, real
end

---@param text string of a settings file
---@param name string
function Search:add_settings(text, name)
  for _, secret in ipairs(select(3, scrub(text, name))) do
    forms.add(self.secrets, "password", secret, { secret })
  end
end

---@param path string
function Search:add_file(path)
  local name, count = path:match("[^/]*$"), #self.secrets
  local text, real = self:read(path)
  if text and SETTINGS[name] then
    self:add_settings(text, name)
  elseif text then
    add_dotenv(text, self.secrets)
  end
  self.files[real] = #self.secrets > count and text or self.files[real]
end

---@param folder string
---@return table<string, FileType> entries
function Search:add_folder(folder)
  local status = not self.seen[folder] and files.stat(folder)
  self.seen[folder] = true
  if not status or status.type ~= "directory" then
    return {}
  end
  local entries = status.size <= LARGEST_FOLDER and files.list(folder) or USUAL_NAMES
  for name, type in pairs(entries) do
    if
      type ~= "directory"
      and (SETTINGS[name] or name:find("[ev][na][vr]") and holds_variables(name))
    then
      self:add_file(paths.join(folder, name))
    end
  end
  return entries
end

---Level by level, until the bounds are reached.
---@param top string
function Search:add_tree(top)
  local queue, depths, entries = { top }, { [top] = 0 }, 0
  for index = 1, MOST_FOLDERS do
    local folder, below = entries < MOST_ENTRIES and queue[index], {}
    for name, type in pairs(folder and self:add_folder(folder) or {}) do
      entries = entries + 1
      local is_source = type == "directory"
        and not GENERATED[name]
        and (name:byte() ~= 46 or name == ".devcontainer")
      below[#below + 1] = is_source and depths[folder] < DEEPEST and paths.join(folder, name) or nil
    end
    table.sort(below)
    for _, path in ipairs(below) do
      queue[#queue + 1], depths[path] =
        path, OF_SOURCE[path:match("[^/]*$")] and DEEPEST or depths[folder] + 1
    end
  end
end

---Remotes' URLs, and the headers that CI systems leave in a checkout.
---@param top string
function Search:add_remotes(top)
  local folder = repository.git_folder(top)
  for _, path in ipairs({ top .. "/.gitmodules", folder and folder .. "/config" }) do
    local text = self:read(path) or ""
    for line in text:gmatch("[^\r\n]+") do
      local parts = secrets.inside((line:gsub('"', " ")))
      if parts then
        forms.add(self.secrets, "password", line, parts)
      end
    end
  end
end

---@param cwd string
---@param line string
---@return string[] the real folders that a command's words name or lead through, each only once
local function named_folders(cwd, line)
  local found, seen, count = {}, {}, 0
  for word in line:sub(1, LONGEST_LINE):gmatch("[^%s\0'\"`;|&<>()=*]+") do
    if count < MOST_WORDS and not seen[word] and word:find("/", 1, true) and #word < 4096 then
      local path, type = paths.resolve(paths.absolute(word, cwd))
      found[#found + 1] = type and (type == "directory" and path or paths.parent(path))
      seen[word], count = true, count + 1
    end
  end
  return found
end

local learn = {}

---@param workspace string
---@return Learned
function learn.near_the_top(workspace)
  local search = setmetatable({ secrets = {}, files = {}, seen = {}, room = MOST_FILES }, Search)
  local top, folder = repository.top(workspace), workspace
  search:add_tree(workspace)
  while top and folder ~= top do
    folder = paths.parent(folder)
    search:add_folder(folder)
  end
  if top then
    search:add_remotes(top)
  end
  return search
end

---Adds what lies where a command starts, and where its words point.
---@param learned Learned from near_the_top(), which stays as it is
---@param workspace string
---@param cwd string
---@param line string
---@return Learned
function learn.for_command(learned, workspace, cwd, line)
  local search = tables.copy(learned) --[[@as SecretSearch]]
  search.secrets, search.files = tables.copy(search.secrets), tables.copy(search.files)
  search.seen, search.room = tables.copy(search.seen), MOST_FILES
  setmetatable(search, Search)
  local top = repository.top(workspace) or workspace
  for _, folder in ipairs(tables.append({ cwd }, named_folders(cwd, line))) do
    while paths.within(folder, top) and not search.seen[folder] do
      search:add_folder(folder)
      folder = paths.parent(folder)
    end
  end
  return search
end

return learn
