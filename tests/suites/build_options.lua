-- What docs/install.md says of the build.
local hosts = require "support.hosts"
local lu = require "luaunit"
local scene = require "support.scene"

local suite = scene.suite()

function suite:test_builds_have_the_same_bytes_and_can_use_the_systems_libraries()
  lu.skipIf(hosts.sanitizers, "these builds have no sanitizer")
  local script =
    [[cp -r "$SOURCE"/{CHANGELOG.md,CMakeLists.txt,LICENSE,cmake,docs,lua,packaging,policies,src} .
    build() { cmake -S . -B $1 -DCMAKE_C_FLAGS_RELEASE= $2; cmake --build $1 --target luaexec; } >&2
    build one; build other; cmp one/luaexec other/luaexec
    build other -DLUAEXEC_STATIC=OFF; ldd other/luaexec | grep -o '^.libseccomp'
    for built in one other; do $built/luaexec readonly 'echo ran; touch made' || test ! -e made; done]]
  lu.assertEquals(self:sh(script, { env = { SOURCE = scene.source } }), "\tlibseccomp\nran\nran\n")
end

return suite
