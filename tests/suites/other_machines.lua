-- What the build and `doctor` say on a machine that is not Debian 12. Its programs are stand-ins.
local hosts = require "support.hosts"
local lu = require "luaunit"
local lx = require "luaexec"
local scene = require "support.scene"

local tables = require "luaexec.base.tables"

local suite = scene.suite()

function suite:stand_in(name, script)
  self:sh(
    'chmod +x "$FILE"',
    { env = { FILE = self:write("bin/" .. name, "#!/bin/sh\n" .. script) } }
  )
  return self:path("bin/" .. name)
end

-- What setup.sh says where `manager` is the only program, and has only the packages in `installed`.
function suite:advice(manager, list, installed)
  local query = ('for name; do :; done; case " %s " in *" $name "*) ;; *) exit 1 ;; esac'):format(
    installed or ""
  )
  self:sh("rm -rf bin")
  self:stand_in(manager, query)
  self:stand_in("rpm", query)
  local script = 'source "$SOURCE/cmake/setup.sh"; PATH=$PWD/bin; need_packages "${%s[@]}" 2>&1'
  return self:sh(script:format(list), { env = { SOURCE = scene.source } })
end

for _, manager in ipairs({ "dnf", "pacman", "apk", "zypper" }) do
  suite["test_the_manuals_packages_are_named_for_" .. manager] = function(self)
    local command = hosts.source("docs/install.md"):match("\n    (" .. manager .. " [^\n]*)")
    local expected = "luaexec: to get what is missing, run as root: " .. command .. "\n"
    lu.assertEquals(self:advice(manager, "build_packages"), expected)
    lu.assertEquals(self:advice(manager, "build_packages", command), "")
  end
end

function suite:test_only_what_is_missing_is_named_and_a_gap_is_admitted()
  local said = self:advice("pacman", "test_packages", "bubblewrap")
  lu.assertStrContains(said, "pacman -S --needed util-linux procps-ng ")
  lu.assertStrContains(said, "no pacman package is known for what Debian calls: lua-unit")
end

function suite:configure(options, env)
  local argv = tables.append({ "cmake", "-S", scene.source, "-B", "build" }, options)
  local outcome = self:spawn(argv, { env = env }).wait()
  return outcome.exit_code, (outcome.stderr:gsub("%s+", " "))
end

function suite:test_cmake_refuses_lua_5_5_as_the_library_and_as_the_interpreter()
  self:write("pc/lua.pc", "Name: Lua\nDescription: Lua\nVersion: 5.5.0\nLibs: -llua\n")
  local status, said = self:configure({}, { PKG_CONFIG_LIBDIR = self:path("pc") })
  lu.assertEquals(status, 1)
  lu.assertStrContains(said, "needs Lua 5.4, but the library that pkg-config finds is 5.5.0")

  status, said = self:configure({ "-DLUA_PROGRAM=" .. self:stand_in("lua", "printf 'Lua 5.5'") })
  lu.assertEquals(status, 1)
  lu.assertStrContains(said, "bin/lua is Lua 5.5")
end

function suite:copy_of_the_program(folder)
  local env = { PROGRAM = scene.program, FOLDER = self:path(folder) }
  self:sh('mkdir -p "$FOLDER"; cp "$PROGRAM" "$FOLDER"', { env = env })
  return env.FOLDER .. "/luaexec"
end

function suite:test_setup_writes_no_hook_that_runs_a_projects_own_copy()
  for folder, is_refused in pairs({
    ["node_modules/luaexec"] = true,
    ["~/.npm/_npx/0123/node_modules/luaexec"] = true,
    ["~/.local/lib/node_modules/luaexec"] = false,
  }) do
    self:sh("rm -rf ~/.claude")
    local said = self:spawn({ self:copy_of_the_program(folder), "setup", "claude" }).wait().stderr
    lu.assertEquals(said:find("npm install --global", 1, true) ~= nil, is_refused, folder)
    lu.assertEquals(self:exists("~/.claude/settings.json"), not is_refused, folder)
  end
end

function suite:test_the_apparmor_profile_names_the_real_file_and_never_a_pattern()
  local program = self:copy_of_the_program("my tools")
  local profile = self:sh("ln -s 'my tools/luaexec' link; ./link doctor apparmor")
  lu.assertStrContains(profile, ('\nprofile luaexec "%s" flags=(unconfined) {\n'):format(program))

  local outcome = self:spawn({ self:copy_of_the_program("**"), "doctor", "apparmor" }).wait()
  lu.assertEquals({ outcome.exit_code, outcome.stdout }, { 125, "" })
  lu.assertStrContains(outcome.stderr, "for a pattern")
end

function suite:test_doctor_says_how_to_load_the_profile_where_apparmor_is_the_obstacle()
  self:needs("bwrap")
  self:needs_namespaces()
  local label = self:read("/proc/self/attr/apparmor/current")
  lu.skipIf(label and label ~= "unconfined\n", "the tests run under an AppArmor profile")
  self:write("kernel/osrelease", "6.8.0\n")
  self.launcher = { "bwrap", "--dev-bind", "/", "/", "--unshare-user", "--cap-drop", "ALL" }
  tables.append(self.launcher, { "--ro-bind", self:path("kernel"), "/proc/sys/kernel" })
  for setting, expected in pairs({
    ["0"] = "a container",
    ["1"] = scene.program .. " doctor apparmor |",
  }) do
    self:write("kernel/apparmor_restrict_unprivileged_userns", setting)
    local report = lx.json.decode(self:luaexec({ "doctor", "--json" }).stdout)
    lu.assertStrContains(report.engines.namespaces.remedy, expected)
  end
end

return suite
