local ancestors = require "luaexec.base.ancestors"
local tables = require "luaexec.base.tables"

local SHELLS = tables.set("sh dash bash zsh fish busybox")

---The process that has started this hook or server, through a shell or not.
---@return Ancestor?
return function()
  for _, process in ipairs(ancestors.list()) do
    if not SHELLS[process.program:match("[^/]*$")] then
      return process
    end
  end
end
