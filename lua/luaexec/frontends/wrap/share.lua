-- Keeps a folder of the user's and the agent's private twin alike. Only plain files cross: through
-- a link that the agent had made, the user's own agent would read or write anywhere.
local core = require "luaexec.core"
local disk = require "luaexec.base.disk"
local must = require "luaexec.base.must"
local paths = require "luaexec.base.paths"
local tables = require "luaexec.base.tables"

local files = core.files

local DEEPEST = 8

---@param top string
---@return table<string, integer> when each file was written, by its path below
local function list(top)
  local found = {}
  local function enter(folder, depth)
    for name in pairs(depth < DEEPEST and files.list(top .. folder) or {}) do
      local path = folder .. "/" .. name
      local status = utf8.len(name) and files.stat(top .. path) or {}
      found[path] = status.type == "file" and status.modified or nil
      if status.type == "directory" then
        enter(path, depth + 1)
      end
    end
  end
  enter("", 0)
  return found
end

---@param from string
---@param to string
---@param time integer
local function bring(from, to, time)
  local draft = ("%s/%x.draft"):format(disk.make_folders(paths.parent(to)), math.random(0))
  disk.copy_file(from, draft)
  must(files.set_time(draft, time))
  must(files.rename(draft, to))
end

---The side that has changed wins. If both have, the user's version stays beside the agent's. What
---the agent removes stays with the user.
---@param own string
---@param private string
---@param stamp string a file for the times at which the two were last alike
return function(own, private, stamp)
  local users, agents = list(own), list(private)
  local alike = core.json.decode(disk.read(stamp) or "{}")
  for name in pairs(tables.overlay(users, agents)) do
    local mine, theirs, before =
      users[name], agents[name], math.tointeger(tonumber(alike[name] or ""))
    if theirs and theirs ~= before and theirs ~= mine then
      if mine and mine ~= before then
        must(files.rename(own .. name, ("%s%s.before-%d"):format(own, name, os.time()), "new"))
      end
      bring(private .. name, own .. name, theirs)
      mine = theirs
    elseif mine and mine ~= before then
      pcall(bring, own .. name, private .. name, mine) -- the agent may have put anything in the way
    elseif not mine then
      files.remove(private .. name)
    end
    alike[name] = mine and tostring(mine)
  end
  disk.make_folders(paths.parent(stamp))
  disk.write(stamp, core.json.encode(alike))
end
