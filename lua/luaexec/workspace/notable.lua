-- Finds a project's files of secrets and its folders of installed packages, without walking a large
-- tree: they lie near the top, where projects have their roots, or where a command points.
local core = require "luaexec.core"
local paths = require "luaexec.base.paths"
local repository = require "luaexec.workspace.repository"
local tables = require "luaexec.base.tables"

local files = core.files

local MOST_FOLDERS, MOST_ENTRIES, DEEPEST, LARGEST_FOLDER = 64, 4000, 3, 64 << 10
local MOST_WORDS = 32

-- In a folder that is too large to list.
local USUAL_NAMES = { ".env", ".env.local", ".envrc", "node_modules", ".venv" }

local WITH_SECRETS = tables.set(".envrc .dev.vars .npmrc .yarnrc.yml")
local EXAMPLES = tables.set("example sample template dist defaults schema")
local INSTALLED = tables.set("node_modules .venv venv")
local GENERATED = tables.set("node_modules vendor target build dist venv __pycache__")
local OF_SOURCE = tables.set("src lib include test tests spec doc docs") -- no project lies below

---@class Notable
---@field top? string of the repository
---@field secret_files string[] nearest first; any may be a link
---@field installed string[] real
---@field seen table<string, true> folders

local notable = {}

---@param name string
---@return boolean
local function is_dotenv(name)
  local has_the_name = name:find("^%.env%f[^%l]") or name:sub(-4) == ".env"
  return has_the_name and not EXAMPLES[name:match("^.*%f[%l](%l+)$")] and name ~= "example.env"
    or false
end

---@param name string a file's
---@return boolean?
function notable.holds_secrets(name)
  return WITH_SECRETS[name] or name:find(".env", 1, true) and is_dotenv(name)
end

---@param folder string
---@return table<string, FileType>
local function entries_of(folder)
  local status, entries = files.stat(folder), {}
  if status and status.size <= LARGEST_FOLDER then
    return files.list(folder) or {}
  end
  for _, name in ipairs(USUAL_NAMES) do
    entries[name] = files.type(paths.join(folder, name))
  end
  return entries
end

---@param found Notable
---@param folder string
---@return string[] names of the folders in it that may hold a project
---@return integer count of all its entries
local function add_folder(found, folder)
  local below, count = {}, 0
  for name, type in pairs(entries_of(folder)) do
    if type ~= "directory" then
      local has_secrets = notable.holds_secrets(name)
      found.secret_files[#found.secret_files + 1] = has_secrets and paths.join(folder, name) or nil
    elseif INSTALLED[name] then
      found.installed[#found.installed + 1] = paths.join(folder, name)
    elseif not GENERATED[name] and (not name:find("^%.") or name == ".devcontainer") then
      below[#below + 1] = name
    end
    count = count + 1
  end
  found.seen[folder] = true
  table.sort(below)
  return below, count
end

---Level by level, until the bounds are reached.
---@param found Notable
---@param top string
local function add_tree(found, top)
  local queue, depths, entries = { top }, { [top] = 0 }, 0
  for _, folder in ipairs(queue) do
    local below, count = add_folder(found, folder)
    for index = 1, depths[folder] < DEEPEST and math.min(#below, MOST_FOLDERS - #queue) or 0 do
      queue[#queue + 1] = paths.join(folder, below[index])
      depths[queue[#queue]] = OF_SOURCE[below[index]] and DEEPEST or depths[folder] + 1
    end
    entries = entries + count
    if entries > MOST_ENTRIES then
      break
    end
  end
end

---@param found Notable
---@param folder string
---@param top string
local function add_upwards(found, folder, top)
  while paths.within(folder, top) and not found.seen[folder] do
    add_folder(found, folder)
    folder = paths.parent(folder)
  end
end

---@param workspace string
---@return Notable
function notable.near_the_top(workspace)
  local found = { top = repository.top(workspace), secret_files = {}, installed = {}, seen = {} }
  add_tree(found, workspace)
  add_upwards(found, paths.parent(workspace), found.top or workspace)
  return found
end

---What lies where a command starts and along the paths that it names, and then the rest.
---@param near Notable from near_the_top(), which stays as it is
---@param workspace string
---@param cwd string
---@param line string
---@return Notable
function notable.for_command(near, workspace, cwd, line)
  local found = { top = near.top, secret_files = {}, installed = {}, seen = tables.copy(near.seen) }
  local top, count = near.top or workspace, 0
  add_upwards(found, cwd, top)
  for _, word in ipairs(paths.words_in(line)) do
    if count < MOST_WORDS then
      local path, type = paths.resolve(paths.absolute(word, cwd))
      add_upwards(found, type == "directory" and path or type and paths.parent(path) or cwd, top)
      count = count + (type and 1 or 0)
    end
  end
  tables.append(found.secret_files, near.secret_files)
  tables.append(found.installed, near.installed)
  return found
end

return notable
