-- The user's skills and the like, which a model reads and whose scripts it runs.
local linked = require "luaexec.home.linked"
local paths = require "luaexec.base.paths"
local tables = require "luaexec.base.tables"

---@param agent Agent
---@param workspace string
---@return string[] absolute paths that exist
return function(agent, workspace)
  local found = {}
  for _, name in ipairs(agent.instructions) do
    local entry = paths.absolute(name, agent.home())
    if select(2, paths.resolve(entry)) and paths.avoids(entry, { workspace }) then
      found[#found + 1] = entry
      tables.append(found, (linked(entry, workspace)))
    end
  end
  return found
end
