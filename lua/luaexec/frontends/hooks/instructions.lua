-- The user's skills and the like, which a model reads and whose scripts it runs.
local linked = require "luaexec.home.linked"
local paths = require "luaexec.base.paths"

---@param agent Agent
---@param workspace string
---@return string[] absolute paths that exist
return function(agent, workspace)
  local found = {}
  for _, name in ipairs(agent.instructions) do
    local entry = paths.absolute(name, agent.home())
    if linked.may_open(entry, workspace) then
      found[#found + 1] = entry
      for _, link in ipairs(linked.entries(entry)) do
        found[#found + 1] = linked.may_open(link, workspace) and link or nil
      end
    end
  end
  return found
end
