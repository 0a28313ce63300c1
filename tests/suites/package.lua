-- What is installed works away from the checkout, as docs/install.md says.
local hosts = require "support.hosts"
local lu = require "luaunit"
local scene = require "support.scene"

local suite = scene.suite()

local FIND_PACKAGE, FETCH_CONTENT = table.unpack(hosts.examples("install.md", "cmake"))

local function sh(self, script, prefix)
  lu.skipIf(hosts.sanitizers, "a sanitized build is not one to install")
  return self:sh(script, { env = { SOURCE = scene.source, BUILD = scene.build, PREFIX = prefix } })
end

local function write_host(self, cmake)
  self:write("host.c", hosts.examples("embedding.md", "c")[1])
  local project = "cmake_minimum_required(VERSION 3.18)\nproject(host C)\n"
  self:write("CMakeLists.txt", project .. "add_executable(host host.c)\n" .. (cmake or ""))
end

-- Installs in one place and moves the tree to another, which it returns.
local function install(self)
  sh(self, 'cmake --install "$BUILD" --prefix "$PWD/first" && mv first ../outside/moved')
  return self.outside .. "/moved"
end

local function unpack_deb(self)
  for _, program in ipairs({ "dpkg-shlibdeps", "file" }) do
    self:needs(program)
  end
  sh(self, 'cpack --config "$BUILD/CPackConfig.cmake" -B deb; dpkg-deb -R deb/*.deb ../outside/deb')
  return self.outside .. "/deb/usr"
end

function suite:test_every_documented_file_is_installed_and_none_names_the_prefix()
  local prefix = install(self)
  for _, row in ipairs(hosts.names("docs/install.md", "\n| (`[^|]*/[^|]*)|")) do
    for path in row:gmatch("`(.-)`") do
      lu.assertTrue(self:exists(prefix .. "/" .. path), path)
    end
  end
  local naming = 'grep -rlIF -e "$PWD/first" -e "$SOURCE/" -e "$BUILD/" "$PREFIX" || true'
  lu.assertEquals(sh(self, naming, prefix), "")
end

function suite:test_the_deb_gives_the_program_a_c_host_and_stock_lua()
  local prefix = unpack_deb(self)
  local control = self:read(prefix .. "/../DEBIAN/control")
  lu.assertStrMatches(control, ".*Depends: [^\n]*libjansson4.*")

  local job = 'PATH=$PREFIX/bin:$PATH; luaexec workspace "%s" 2>/dev/null || echo refused'
  lu.assertEquals(sh(self, job:format("echo made > file && cat file"), prefix), "made\n")
  lu.assertEquals(sh(self, job:format("touch ../outside/file"), prefix), "refused\n")

  write_host(self)
  local build = [[export PKG_CONFIG_PATH=$PREFIX/lib/pkgconfig
    cc host.c -o shared $(pkg-config --cflags --libs luaexec)
    cc host.c -o static -static $(pkg-config --static --cflags --libs luaexec)
    LD_LIBRARY_PATH=$PREFIX/lib ./shared
    ./static]]
  lu.assertEquals(sh(self, build, prefix), "hello\nhello\n")

  self:write("host.lua", hosts.examples("embedding.md", "lua")[1])
  local lua = 'LUA_PATH=nowhere LUA_CPATH="$PREFIX/lib/lua/5.4/?.so" lua5.4 host.lua'
  lu.assertEquals(sh(self, lua, prefix), "hello\n")
end

function suite:test_cmake_finds_both_installed_libraries()
  local prefix = install(self)
  local static = "add_executable(other host.c)\ntarget_link_libraries(other luaexec::static)\n"
  write_host(self, FIND_PACKAGE .. static)
  sh(self, 'cmake -S . -B build -DCMAKE_PREFIX_PATH="$PREFIX" && cmake --build build', prefix)
  lu.assertEquals(sh(self, 'build/host; rm -r "$PREFIX"; build/other', prefix), "hello\nhello\n")
end

function suite:test_without_a_memfd_the_installed_program_runs()
  local prefix = install(self)
  local link = ("-L%s/lib -Wl,-rpath,%s/lib -lluaexec"):format(prefix, prefix)
  local argv = { hosts.compile(self, "memfd", link), "with_the_flag_forbidden", "readonly" }
  lu.assertEquals(hosts.succeeds(self, argv), prefix .. "/bin/luaexec")
end

function suite:test_a_host_builds_through_fetchcontent()
  self:needs("git")
  write_host(self, FETCH_CONTENT)
  local script = [[
    cp -r "$SOURCE"/{CMakeLists.txt,cmake,lua,packaging,policies,src} ../outside
    (cd ../outside && git init -q && git add . && git commit -qm luaexec && git tag wanted)
    cmake -S . -B build -DLUAEXEC_URL="file://$PREFIX" -DLUAEXEC_TAG=wanted
    cmake --build build
    mv build/host . && rm -r build]]
  sh(self, script, self.outside)
  lu.assertEquals(sh(self, "./host"), "hello\n")
end

return suite
