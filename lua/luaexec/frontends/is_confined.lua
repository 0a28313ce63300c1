local core = require "luaexec.core"
local paths = require "luaexec.base.paths"
local state = require "luaexec.workspace.state"

local REFUSALS = { [core.EACCES] = true, [core.EPERM] = true, [core.EROFS] = true }

---Whether this process is in a sandbox, luaexec's or an agent's, that keeps it from the state folder.
---@return boolean
return function()
  local file <close> = io.open("/proc/self/status")
  if not file or not file:read("a"):find("\nNoNewPrivs:%s*1") then
    return false
  end
  local trial = ("%s/once-%x"):format(paths.existing(state.roots()[1]), math.random(0))
  local _, _, errno = core.files.make_folder(trial)
  core.files.remove(trial)
  return REFUSALS[errno] or false
end
