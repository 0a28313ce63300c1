-- `sandbox.home` and `sandbox.hide_logins`: closes homes and credentials, and opens what tools need.
local accesses = require "luaexec.home.access"
local core = require "luaexec.core"
local find_homes = require "luaexec.home.folders"
local open_programs = require "luaexec.home.programs"
local paths = require "luaexec.base.paths"
local places_of = require "luaexec.home.places"
local read_settings = require "luaexec.home.settings"
local repository = require "luaexec.workspace.repository"
local tables = require "luaexec.base.tables"

local files = core.files

-- Every tool keeps something in these, so none of them is one tool's own.
local SHARED_FOLDERS =
  { "$XDG_CONFIG_HOME", "$XDG_DATA_HOME", "$XDG_CACHE_HOME", "$XDG_STATE_HOME" }

---@class Home
---@field access Access
---@field places Places
---@field is_for_tools boolean the policy reads / and has `home = "tools"`
---@field entered table<string, true> closed homes that a command can be in: its own, and the workspace's
---@field has_workspace? boolean the workspace holds a closed home, and so is not opened
---@field folders string[] the homes that are closed
---@field moved table<string, true> opened folders that the engine shows under another name
---@field settings SettingsFile[]
local Home = {}
Home.__index = Home

---@param trees string[] that the policy names
function Home:close_homes(trees)
  local own = self.places.home
  for _, folder in ipairs(find_homes(own)) do
    if not paths.holder(folder, trees) then
      self.access:close(folder, "directory")
      self.folders[#self.folders + 1] = folder
      self.entered[folder] = folder == own or nil
    end
  end
  self.access.too_wide = tables.append(self.places:expand(SHARED_FOLDERS), self.folders)
  table.insert(self.access.too_wide, self.places.workspace or own) -- it has neighbours
  self.access:follow(paths.home())
end

---A workspace or a repository that holds a home, as one of dotfiles does, would open all of it.
---@param folder string
---@return boolean is_open
function Home:open_unless_wide(folder)
  for _, home in ipairs(self.folders) do
    if paths.within(home, folder) then
      return false
    end
  end
  self.access.opened[folder] = self.access.is_granted(folder) or nil
  return true
end

---@param workspace string
function Home:open_project(workspace)
  local top = repository.top(workspace)
  if not self:open_unless_wide(workspace) then
    self.has_workspace, self.entered[workspace] =
      true, self.access.closed[workspace] and true or nil
  elseif top and self:open_unless_wide(top) then
    self.access:open(repository.git_folder(top) or top)
  end
end

function Home:open_tools()
  for _, path in ipairs(self.places:all("read")) do
    local opened = self.access:open(path)
    if opened then
      self.access:close_dotenv(opened)
    end
  end
end

---Closing what the kernel refuses anyway, or a folder with no file to read, would only cost time.
---@param path string
---@param type FileType?
---@return boolean
local function is_readable(path, type)
  if type ~= "directory" then
    local file <close> = type == "file" and files.open(path, "read") or nil
    return file ~= nil
  end
  local entries = files.list(path)
  for name, kind in pairs(entries or {}) do
    if kind == "directory" or kind == "link" or is_readable(path .. "/" .. name, kind) then
      return true
    end
  end
  return not entries and select(2, files.type(path .. "/x")) ~= core.EACCES
end

---One that is missing counts in the caller's home, where a login during the run would put it.
---@param trees string[] in which logins stay open
function Home:close_logins(trees)
  for _, written in ipairs(self.places:all("secrets")) do
    local path, type = paths.resolve(written)
    local is_at_home = paths.within(written, self.places.home) and self.places.home ~= "/"
    local counts = is_at_home or is_readable(path, type)
    if counts and not paths.holder(path, trees) and not self.access.named[path] then
      self.access:close(path, type)
      local is_store = type == "directory" and is_at_home
      for _, link in ipairs(is_store and paths.links_to_files(path) or {}) do
        self.access:close(paths.resolve(link))
      end
    end
  end
end

---Leaves out what lies in something closed anyway, and what nothing closes.
function Home:simplify()
  local access, needless = self.access, {}
  for path in pairs(access.closed) do
    needless[path] = not self.entered[path] and access:barrier(paths.parent(path)) ~= nil or nil
  end
  for path in pairs(needless) do
    access.closed[path] = nil
  end
  for path in pairs(tables.copy(access.opened)) do
    access.opened[path] = access:barrier(paths.parent(path)) and true or nil
  end
end

---@param view View with its grants
---@return string[] trees those that the policy names, other than a / that it reads
---@return table<string, true> the same, as a set
local function named_trees(view)
  local trees, set = tables.copy(view.write), {}
  for _, path in ipairs(view.read) do
    trees[#trees + 1] = path ~= "/" and path or nil
  end
  for _, path in ipairs(trees) do
    set[path] = true
  end
  return trees, set
end

---@param view View with its grants
---@return Home
return function(view)
  local settings, trees, named = view.settings, named_trees(view)
  local self =
    setmetatable({ places = places_of(settings), folders = {}, entered = {}, moved = {} }, Home)
  self.is_for_tools = settings.home == "tools" and tables.contains(view.read, "/")
  local untrusted = tables.append({ self.places.workspace }, view.write)
  self.access = accesses.new(named, untrusted, function(path)
    return view:is_listed(path)
  end)
  if self.is_for_tools then
    self:close_homes(trees)
    self:open_project(settings.workspace)
  end
  local exempt = settings.hide_logins and {} or trees
  self:close_logins(exempt)
  self:open_tools()
  local hooks
  self.settings, hooks = read_settings(self.access, self.places, exempt)
  if self.is_for_tools then
    open_programs(self.access, self.places, hooks)
  end
  self:simplify()
  return self
end
