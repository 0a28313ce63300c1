-- The AppArmor profile, loaded as `doctor` says. It runs only in a guest, as root.
--
-- Ubuntu's rule for programs without a profile is a patch to its kernel. Here a profile stands for
-- that rule, in both of its forms: no user namespace, or one in which there are no capabilities.
local lu = require "luaunit"
local lx = require "luaexec"
local scene = require "support.scene"

local suite = scene.suite()

local TREE = scene.source .. "/apparmor"
local PARSER = ("%s/usr/lib64/ld-linux-x86-64.so.2"):format(TREE)
  .. (" --library-path %s/usr/lib/x86_64-linux-gnu %s/usr/sbin/apparmor_parser"):format(TREE, TREE)
  .. (" --config-file /dev/null --skip-cache --base %s/etc/apparmor.d"):format(TREE)

local WITHOUT_A_PROFILE = [[
abi <abi/4.0>,
profile others flags=(attach_disconnected, mediate_deleted) {
  /{,**} rwlkm, /** pix, network, unix, signal, ptrace, mount, umount, pivot_root, %s
}
]]

function suite:load(profile)
  local path = self:write(("%s/%d"):format(self.outside, #self.cleanups), profile)
  self:sh(PARSER .. " --replace " .. path)
  self:defer(function()
    self:sh(PARSER .. " --remove " .. path)
  end)
end

function suite:engine()
  return lx.json.decode(self:luaexec({ "doctor", "--json" }).stdout).engine
end

function suite:setUp()
  getmetatable(self).setUp(self)
  assert(self:read("/proc/1/cmdline"):find("tests/vm/guest", 1, true), "this is no guest")
  self:sh("chown -R nobody ..")
  self.launcher = { "setpriv", "--reuid=65534", "--regid=65534", "--clear-groups" }
  table.move({ "--apparmor-profile=others", "env" }, 1, 2, 5, self.launcher)
end

for name, rule in pairs({ refused = "capability,", powerless = "userns," }) do
  suite["test_the_profile_gives_the_full_engine_where_namespaces_are_" .. name] = function(self)
    self:load(WITHOUT_A_PROFILE:format(rule))
    local _, result = self:succeeds("workspace", "touch before")
    lu.assertEquals({ self:engine(), result.sandbox.engine }, { "landlock", "landlock" })

    self:load(self:luaexec({ "doctor", "apparmor" }).stdout)
    _, result = self:succeeds("agent", "touch after")
    lu.assertEquals({ self:engine(), result.sandbox.engine }, { "namespaces", "namespaces" })
    self:fails(scene.UNWRITABLE, "workspace", "touch ../outside/file")

    -- Neither another program nor a confined command gains by it.
    local unshare = "unshare --user --map-root-user --mount true"
    lu.assertEquals(self:spawn(self:launched({ "sh", "-c", unshare })).wait().exit_code, 1)
    self:fails("unshare failed", "workspace", unshare)
  end
end

function suite:test_the_installed_profile_is_for_both_usual_places()
  self:load(WITHOUT_A_PROFILE:format(""))
  self:load(require("luaexec.core").embedded("packaging/apparmor"))
  lu.assertEquals(self:engine(), "landlock")
  for _, path in ipairs({ "/usr/bin/luaexec", "/usr/local/bin/luaexec" }) do
    self:sh(("install -D %s %s"):format(scene.program, path))
    local said = self:spawn(self:launched({ path, "doctor", "--json" })).wait().stdout
    lu.assertEquals(lx.json.decode(said).engine, "namespaces")
  end
end

return suite
