-- For the rest of a test, luaexec sees SELinux's file in /sys, in a mount namespace of its own.
-- Nothing enforces labels: this shows what luaexec asks for, and that the engines accept it.
local lu = require "luaunit"
local scene = require "support.scene"

local PRETEND = [[
mount -t tmpfs none "$0" && mkdir "$0/cgroup" "$0/selinux" && echo 1 >"$0/selinux/enforce"
mount --rbind /sys/fs/cgroup "$0/cgroup" && mount --rbind "$0" /sys/fs && exec "$@"
]]

return function(self)
  lu.skipIf(scene.engine ~= "namespaces", "this test bed has no mount namespaces")
  local as_root = self:sh("id -u") == "0\n" and "--" or "--map-root-user"
  self.launcher = { "unshare", "--mount", as_root, "sh", "-ec", PRETEND, self:temporary_folder() }
end
