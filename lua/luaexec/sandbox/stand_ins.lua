-- Leads tools to what stands in for the user's settings files and caches: by mounts where the engine
-- has them, and otherwise by variables.
local disk = require "luaexec.base.disk"
local lazy = require "luaexec.base.lazy"
local paths = require "luaexec.base.paths"
local secrets = require "luaexec.secrets"

local caches = lazy "luaexec.home.caches"
local copies = lazy "luaexec.home.copies"
local use_shadow = lazy "luaexec.home.shadow"

local stand_ins = {}

---The folders of the user's cache that links lead to.
---@param cache Cache
---@param access Access
---@return string[]? real; nil unless each is open in its own right
local function linked_folders(cache, access)
  local folders = {}
  for _, pattern in ipairs(cache.spec.link or {}) do
    local first = pattern:match("^([^*?[/]+)/")
    local folder = first and cache.from .. "/" .. first or cache.from
    local real, type = paths.resolve(folder)
    if real ~= folder or type and access:barrier(folder) then
      return nil
    end
    folders[#folders + 1] = type and folder or nil
  end
  return folders
end

---@param view View
---@param folder string
---@return boolean whether the policy says anything of what lies in it
local function has_exceptions(view, folder)
  for _, list in ipairs({ view.hidden, view.write, { view.settings.workspace } }) do
    for _, path in ipairs(list) do
      if paths.within(path, folder) then
        return true
      end
    end
  end
  return not view:is_listed(folder)
end

---@param path string
---@param type FileType?
local function clear_mount_point(path, type)
  if type ~= "directory" and select(2, paths.resolve(path)) == "directory" then
    disk.remove_tree(path)
  end
end

---Puts the private cache at the user's path, and the user's where the links expect it.
---@param view View
---@param cache Cache
---@param steps MountStep[]
local function add_cache(view, cache, steps)
  local home = assert(view.home)
  local folders = cache.exists
    and not has_exceptions(view, cache.from)
    and linked_folders(cache, home.access)
  if not folders or select(2, paths.resolve(cache.private)) ~= "directory" then
    steps[#steps + 1] = { kind = "link", path = cache.source, source = cache.from, forced = true }
    return
  end
  cache.is_shown_in_place = true
  steps[#steps + 1] = { kind = "write", path = cache.from, source = cache.private, own = true }
  for _, folder in ipairs(folders) do
    local second_name = cache.source .. folder:sub(#cache.from + 1)
    steps[#steps + 1] = { kind = "read", path = second_name, source = folder, forced = true }
    home.moved[folder] = true
  end
  for _, written in ipairs(home.places:expand(home.places.tools[cache.tool].read)) do
    local path, type = paths.resolve(written)
    local stays = type and paths.within(path, cache.from) and not paths.holder(path, folders)
    steps[#steps + 1] = stays and { kind = "read", path = path, source = path } or nil
    if stays then -- a command may have left a folder where a file is to be mounted
      clear_mount_point(cache.private .. path:sub(#cache.from + 1), type)
    end
  end
end

---Where there is state anyway, a file with no secret is copied too: a login may yet write one.
---@param box Sandbox
---@return MountStep[]
function stand_ins.steps(box)
  local view, steps = box.view, {}
  for _, file in ipairs(assert(view.home).settings) do
    if (file.has_secrets or view.cache and file.is_scrubbed) and not view:behind_tmp(file.path) then
      local copy = copies.of(box:hold_state(), file)
      local is_watched = not view:barrier(paths.parent(file.path))
      steps[#steps + 1] = {
        kind = "read",
        path = file.path,
        source = copy,
        own = true,
        hides = is_watched and file.has_secrets,
      }
    end
  end
  for _, cache in ipairs(box.caches) do
    if cache.spec.same_path then
      add_cache(view, cache, steps)
    end
  end
  return steps
end

---@param box Sandbox
---@return string? folder with the copies, if there are any
function stand_ins.redirect(box)
  local home = assert(box.view.home)
  for _, file in ipairs(home.settings) do
    if file.has_secrets then
      local folder = box:hold_state()
      local variables, copy_of = copies.variables(folder, home.settings, home.places)
      local is_closed = home.entered[home.places.home]
      box.redirects = is_closed and use_shadow(folder, home, variables, copy_of) or variables
      return copies.folder(folder)
    end
  end
end

---@param box Sandbox
---@param env table<string, string> the command's
---@param changes table<string, string> to be made to them
function stand_ins.add_variables(box, env, changes)
  local home = assert(box.view.home)
  for name, value in pairs(box.redirects or {}) do
    changes[name] = (not env[name] or env[name] == home.places:variable(name)) and value or nil
  end
  for _, file in ipairs(home.settings) do -- yarn and pnpm refuse a file that names a missing one
    for name in file.text:gmatch("%${([%w_]+)}") do
      local value = not env[name] and home.places.callers[name]
      changes[name] = value and secrets.of(name, value) and secrets.STAND_IN or changes[name]
    end
  end
  if box.caches[1] then
    caches.add_variables(box.caches, home.places, env, changes)
  end
end

return stand_ins
