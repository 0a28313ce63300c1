-- Expands a glob into the paths that match it now. `**` stands for any depth of folders.
local core = require "luaexec.core"
local glob = require "luaexec.base.glob"
local paths = require "luaexec.base.paths"

---@class Expansion
---@field names string[]
---@field found string[]

local descend

---A folder of one's own that cannot be listed may hold a match, and a command may have made it so.
---@param search Expansion
---@param folder string
---@return table<string, FileType>
local function list(search, folder)
  local entries, _, reason = core.files.list(folder)
  if reason == core.EACCES then
    local nearest = paths.existing(folder)
    local owned = assert(core.files.stat(nearest)).uid == core.identity()
    search.found[#search.found + 1] = owned and nearest or nil
  end
  return entries or {}
end

---Links are not followed here, so that the search ends and stays in its tree.
---@param search Expansion
---@param folder string
---@param index integer of the `**`
local function descend_any_depth(search, folder, index)
  local entries = list(search, folder)
  descend(search, folder, index + 1, entries)
  for name, type in pairs(entries) do
    if type == "directory" or type == "unknown" then
      descend_any_depth(search, paths.join(folder, name), index)
    end
  end
end

---@param search Expansion
---@param path string
---@param index integer of the next name to match
---@param entries table<string, FileType>? the folder's, if they have been read
function descend(search, path, index, entries)
  local name = search.names[index]
  if not name then
    local type, reason = core.files.type(path)
    search.found[#search.found + 1] = (type or reason == core.EACCES) and path or nil
    return
  end
  path = entries and path or paths.resolve(path)
  if name == "**" then
    descend_any_depth(search, path, index)
  elseif glob.is_pattern(name) then
    for entry in pairs(entries or list(search, path)) do
      if entry == name or glob.matches(name, entry) then
        descend(search, paths.join(path, entry), index + 1)
      end
    end
  elseif not entries or entries[name] or name == ".." then
    descend(search, paths.join(path, name), index + 1)
  end
end

---@param pattern string
---@param workspace string
---@return string[]
return function(pattern, workspace)
  -- The workspace's own name and the home folder's are never patterns.
  local start = pattern:match("^~/") or pattern:match("^/") or ""
  local search = { names = {}, found = {} }
  for name in pattern:sub(#start + 1):gmatch("[^/]+") do
    search.names[#search.names + 1] = name ~= "." and name or nil
  end
  while search.names[#search.names] == "**" do
    table.remove(search.names)
  end
  descend(search, start == "" and workspace or paths.resolve(paths.absolute(start)), 1)
  return search.found
end
