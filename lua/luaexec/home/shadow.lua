-- A home folder of links, for an engine without mounts. It leads a tool to the copy of its settings
-- where no variable of the tool's own can: libgit2 and pre-commit ignore git's, and yarn has none.
local copies = require "luaexec.home.copies"
local core = require "luaexec.core"
local disk = require "luaexec.base.disk"
local paths = require "luaexec.base.paths"
local state = require "luaexec.workspace.state"
local tables = require "luaexec.base.tables"

local files = core.files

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
  links = tables.overlay(links, copy_of)
  for path in pairs(links) do
    links[path] = path ~= own and paths.within(path, own) and links[path] or nil
  end
  return links
end

---@param folder string the workspace's state
---@param home Home
---@param copy_of table<string, string>
---@return string path
return function(folder, home, copy_of)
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
