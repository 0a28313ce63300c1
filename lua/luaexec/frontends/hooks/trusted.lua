-- The files that an agent runs or obeys outside the sandbox, and so no command of its may change.
local line = require "luaexec.frontends.hooks.line"
local linked = require "luaexec.home.linked"
local paths = require "luaexec.base.paths"

-- What agents look for on their PATH. In Codex a model chooses which of the shells reads its line.
local PROGRAMS = { "bash", "cmd", "git", "powershell", "pwsh", "rg", "sh", "zsh" }

---@param agent Agent
---@param workspace string
---@return string[] absolute paths
return function(agent, workspace)
  local found, home = { line.program() }, agent.home()
  for _, name in ipairs(agent.settings) do
    found[#found + 1] = home .. "/" .. name
  end
  for _, name in ipairs(agent.instructions) do -- a link in there would open its target
    local entry = paths.absolute(name, home)
    local is_folder = select(2, paths.resolve(entry)) == "directory"
    found[#found + 1] = is_folder and linked.leads_into(entry, workspace) and entry or nil
  end
  for written in (os.getenv("PATH") or ""):gmatch("[^:]+") do
    local folder = paths.resolve(paths.absolute(written, workspace))
    for _, name in ipairs(paths.within(folder, workspace) and PROGRAMS or {}) do
      found[#found + 1] = folder .. "/" .. name
    end
  end
  return found
end
