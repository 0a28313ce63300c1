-- A home folder of links, for an engine without mounts. It leads tools to the copies of their
-- settings where variables would not: libgit2 ignores git's, bun ignores npm's, and yarn has none.
local copies = require "luaexec.home.copies"
local core = require "luaexec.core"
local disk = require "luaexec.base.disk"
local paths = require "luaexec.base.paths"
local state = require "luaexec.workspace.state"
local tables = require "luaexec.base.tables"

local files = core.files

---Links each entry of a folder in place of the folder, so that one of them can lead elsewhere.
---@param links table<string, string>
---@param folder string
local function split_folders(links, folder)
  if folder ~= "/" then
    split_folders(links, paths.parent(folder))
  end
  if links[folder] == folder then
    links[folder] = nil
    for name in pairs(files.list(folder) or {}) do
      links[folder .. "/" .. name] = folder .. "/" .. name
    end
  end
end

---@param home Home
---@param copy_of table<string, string> by the path at which a tool looks
---@return table<string, string> what each link holds, by its path in the real home
local function wanted_links(home, copy_of)
  local links, own = {}, home.places.home
  for path in pairs(tables.overlay(home.access.opened, home.access.named)) do
    links[path] = path
  end
  for _, link in ipairs(home.access.links) do
    links[link.path] = link.source
  end
  for path, copy in pairs(copy_of) do
    split_folders(links, paths.parent(path))
    links[path] = copy
  end
  for path in pairs(links) do
    links[path] = path ~= own and paths.within(path, own) and links[path] or nil
  end
  return links
end

---@param folder string the workspace's state
---@param home Home
---@param copy_of table<string, string>
---@return string path
local function make(folder, home, copy_of)
  local links, summary = wanted_links(home, copy_of), ""
  local sorted = tables.sorted_keys(links)
  for _, path in ipairs(sorted) do
    summary = state.key(summary .. path .. "\0" .. links[path])
  end
  local shadow = ("%s/home-%s"):format(copies.folder(folder), summary)
  if not files.type(shadow) then
    local draft = disk.make_folders(("%s.%x"):format(shadow, math.random(0)))
    for _, path in ipairs(sorted) do
      local link = draft .. path:sub(#home.places.home + 1)
      pcall(disk.make_folders, paths.parent(link)) -- it may lie in a folder that is a link already
      files.make_link(link, links[path])
    end
    if not files.rename(draft, shadow) then -- another command has been quicker
      disk.remove_tree(draft)
    end
  end
  return shadow
end

---A variable that the user has not set would make some tools pass over their other files.
---@param folder string the workspace's state
---@param home Home
---@param redirects table<string, string> as copies.variables() gives them
---@param copy_of table<string, string>
---@return table<string, string> variables to set in their place
return function(folder, home, redirects, copy_of)
  local places, variables = home.places, { HOME = make(folder, home, copy_of) }
  for name, value in pairs(redirects) do
    variables[name] = places:variable(name) and value
  end
  local settings = places:variable("XDG_CONFIG_HOME") or "/"
  variables.XDG_CONFIG_HOME = paths.within(settings, places.home)
      and variables.HOME .. settings:sub(#places.home + 1)
    or nil
  variables.XDG_DATA_HOME = places:in_use("$XDG_DATA_HOME") -- projects keep links to what is there
  return variables
end
