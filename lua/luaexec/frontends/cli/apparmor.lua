-- The AppArmor profile that lets this copy of the program make user namespaces on Ubuntu.
local core = require "luaexec.core"
local fail = require "luaexec.base.fail"
local line = require "luaexec.frontends.hooks.line"
local text = require "luaexec.base.text"

local apparmor = {}

local REMEDY = [[AppArmor keeps user namespaces from programs without a profile. Load one with:
    %s doctor apparmor | sudo tee /etc/apparmor.d/luaexec
    sudo apparmor_parser --replace /etc/apparmor.d/luaexec]]

---A profile's path is a pattern, and root loads it, so only a plain one is written there.
---@return string
function apparmor.profile()
  local program = line.program()
  if program:find('[%c"\\*?[%]{}^,]') then
    local problem = "AppArmor would take %s for a pattern; copy the program to /usr/local/bin"
    fail(problem, text.printable(program))
  end
  local before, after = assert(core.embedded("packaging/apparmor")):match('^(.-").-(".*)$')
  return before .. program .. after
end

---A process that has a profile already, as in a container, would gain nothing by another.
---@return string?
function apparmor.remedy()
  local file <close> = io.open("/proc/self/attr/apparmor/current")
  local is_unconfined = (file and file:read("l") or "unconfined") == "unconfined"
  return is_unconfined and REMEDY:format(text.printable(text.quote(line.program()))) or nil
end

return apparmor
