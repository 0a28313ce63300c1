-- libluaexec, through the C hosts in tests/library.
local hosts = require "support.hosts"
local lu = require "luaunit"
local scene = require "support.scene"

local suite = scene.suite()

local function scenarios(host)
  return hosts.names("tests/library/" .. host .. ".c", "SCENARIO%(([%w_]+)%)")
end

local function play(self, program, scenario, policy)
  return hosts.succeeds(self, { program, scenario, self:policy(policy or hosts.POLICY) })
end

for _, host in ipairs({ "calls", "threads", "guest" }) do
  for _, scenario in ipairs(scenarios(host)) do
    suite["test_" .. scenario] = function(self)
      lu.assertEquals(play(self, hosts.compile(self, host), scenario), "")
    end
  end
end

function suite:test_threads_do_not_race()
  lu.skipIf(hosts.sanitizers, "ThreadSanitizer does not mix with this build's sanitizers")
  local program = hosts.compile(
    self,
    "threads",
    [[-O1 -fsanitize=thread -I"$SOURCE/src" \
    -DLUAEXEC_PROGRAM="\"$BUILD/luaexec\"" -DLUAEXEC_LIB_TO_BIN='"."' \
    "$SOURCE"/src/{library/*,base/error,base/fd,base/program,capture/utf8}.c -ljansson]]
  )
  for _, scenario in ipairs(scenarios("threads")) do
    -- Older runtimes cannot place their shadow memory under newer kernels' randomisation.
    local argv = { "setarch", "-R", program, scenario, self:policy(hosts.POLICY) }
    lu.assertEquals(hosts.succeeds(self, argv), "")
  end
end

function suite:test_a_broken_policy_fails_open_with_its_message()
  local program = hosts.compile(self, "calls")
  local function why(policy)
    return play(self, program, "print_why_open_fails", policy)
  end
  lu.assertStrMatches(why("{ sandbox = { wirte = {} } }"), "/.*did you mean sandbox.write%?\n")
  lu.assertStrContains(why('print(("x"):rep(1e6)) error("at last")'), "at last")
  lu.assertStrContains(why("--help"), "--help")
end

function suite:test_a_host_may_link_its_own_lua_and_reuse_inner_names()
  for _, library in ipairs({ hosts.SHARED, hosts.STATIC }) do
    local link = library .. " -rdynamic $(pkg-config --cflags --libs lua5.4)"
    lu.assertEquals(play(self, hosts.compile(self, "own_lua", link), "call_from_lua"), "")
  end
end

function suite:test_the_exported_symbols_are_the_listed_ones()
  local function symbols(arguments)
    local script = "nm --defined-only %s | awk 'NF == 3 && $2 != \"A\" && $3 !~ /^_/ { print $3 }'"
    return self:sh(script:format(arguments), { env = hosts.env })
  end
  local listed = hosts.source("tests/library/symbols.txt")
  local names = listed:gsub("@@%S+", "")
  local declared = hosts.names("src/luaexec.h", "\n%a[%w_ ]* %*?(luaexec_[%w_]+)%([^\n]*;")
  table.sort(declared)
  lu.assertEquals(symbols('-D "$BUILD/libluaexec.so"'), listed)
  lu.assertEquals(symbols('-g "$BUILD/libluaexec.a"'), names)
  lu.assertEquals(table.concat(declared, "\n"):gsub("luaexec_%l+_fn\n", "") .. "\n", names)
end

function suite:test_the_library_has_a_soname_and_calls_nothing_that_a_guest_should_not()
  local dynamic = self:sh('readelf -dW --dyn-syms "$BUILD/libluaexec.so"', { env = hosts.env })
  lu.assertStrContains(dynamic, "soname: [libluaexec.so.0]")
  lu.assertNotNil(dynamic:find("UND posix_spawn[@\n]"))
  lu.assertNotStrContains(dynamic, "liblua5")
  local rude = "fork signal sigaction chdir setenv exit _exit abort stderr stdout pthread_create"
  for name in rude:gmatch("%S+") do
    lu.assertNil(dynamic:find("UND " .. name .. "[@\n]"), name)
  end
end

function suite:test_the_header_serves_c99_and_cpp()
  self:needs("c++")
  self:write("host.c", "#include <luaexec.h>\nint main(void) { return !luaexec_open(0, 0); }\n")
  for _, compiler in ipairs({ "$CC -std=c99", "c++ -x c++" }) do
    local script = '%s $CFLAGS -pedantic -I"$BUILD/include" host.c %s -o host'
    self:sh(script:format(compiler, hosts.SHARED), { env = hosts.env })
    lu.assertEquals(self:spawn({ "./host" }).wait().exit_code, 1)
  end
end

-- A host of a copy of the library, with no program near it.
local function moved_host(self)
  self:sh('cp -L "$BUILD/libluaexec.so.0" ../outside', { env = hosts.env })
  return hosts.compile(self, "memfd", "../outside/libluaexec.so.0 -Wl,-rpath," .. self.outside)
end

function suite:test_a_moved_library_runs_the_program_inside_it()
  local program = moved_host(self)
  lu.assertStrContains(play(self, program, "print_program"), "memfd:luaexec")
  lu.assertStrContains(play(self, program, "with_the_flag_unknown"), "memfd:luaexec")
end

function suite:test_without_a_memfd_the_program_beside_the_library_runs()
  local program = moved_host(self)
  lu.assertStrContains(play(self, program, "with_the_flag_forbidden"), "vm.memfd_noexec")
  lu.assertStrContains(play(self, program, "with_small_files"), "File too large")
  self:sh('cp "$BUILD/luaexec" ../outside', { env = hosts.env })
  lu.assertEquals(play(self, program, "with_the_flag_forbidden"), self.outside .. "/luaexec")
  lu.assertEquals(play(self, program, "with_small_files"), self.outside .. "/luaexec")
end

return suite
