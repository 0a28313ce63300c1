-- The ports of the host's loopback that lead to a command's server, for all of this user's luaexecs.
-- Nothing secret may be sent there. A claim is a locked folder in the state.
local core = require "luaexec.core"
local disk = require "luaexec.base.disk"
local on_close = require "luaexec.base.on_close"
local state = require "luaexec.workspace.state"

local served = {}

-- From here on, the kernel has probably chosen the port, and no person expects a server there.
served.FIRST_EPHEMERAL = 32768

---@param port integer
---@return string which can be claimed in the place of all its ports
function served.range_of(port)
  return port < served.FIRST_EPHEMERAL and "low" or "high"
end

---@param what integer|string a port or a range
---@return table claim which lasts until it is closed
function served.claim(what)
  local folder = ("%s/once-port-%s-%x"):format(state.roots()[1], what, math.random(0))
  local lock = state.hold(folder)
  return on_close(function()
    disk.remove_tree(folder)
    lock:close()
  end)
end

---@param port integer
---@return boolean
function served.has(port)
  local root = state.roots()[1]
  for name in pairs(core.files.list(root) or {}) do
    local what = name:match("^once%-port%-(%w+)")
    local is_it = what == tostring(port) or what == served.range_of(port)
    local claim <close> = is_it and core.files.open(root .. "/" .. name, "folder")
    if claim and not claim:lock("exclusive") then
      return true
    end
  end
  return false
end

return served
