-- Builds and runs programs that embed luaexec.
local lu = require "luaunit"
local scene = require "support.scene"

local hosts = {}

-- Debian's, which has venv, setuptools and wheel from Debian's packages.
hosts.python = "/usr/bin/python3"

-- For the hosts in every language. It prints more than a socket holds, which must block nobody.
hosts.POLICY = [[
  print(("chatter "):rep(40000))
  return {
    sandbox = { write = { "." } },
    timeout = "2m",
    history = function(request) return request.meta.keeps ~= nil end,
    rules = { { deny = "sudo" }, { ask = "uname" } },
    opaque = "allow",
    after = function(result, request) result.data = request.meta.tag end,
  }
]]

function hosts.read(path)
  local file <close> = assert(io.open(path))
  return file:read("a")
end

function hosts.source(path)
  return hosts.read(scene.source .. "/" .. path)
end

local function cached(name)
  return hosts.read(scene.build .. "/CMakeCache.txt"):match("\n" .. name .. ":%u+=([^\n]*)")
end

hosts.sanitizers = cached("LUAEXEC_SANITIZE"):match(".+")
hosts.compiler = cached("CMAKE_C_COMPILER")

-- What a script needs to build against this build. A sanitized library needs a sanitized host.
hosts.env = {
  SOURCE = scene.source,
  BUILD = scene.build,
  CC = hosts.compiler,
  CFLAGS = "-g -Wall -Wextra -Werror "
    .. (hosts.sanitizers and "-fsanitize=" .. hosts.sanitizers or ""),
}

hosts.SHARED = '-L"$BUILD" -Wl,-rpath,"$BUILD" -lluaexec'
hosts.STATIC = '"$BUILD/libluaexec.a" -ljansson'

-- Compiles tests/library/NAME.c, with `link` as the end of the compiler's command line.
function hosts.compile(self, name, link)
  local program = self.outside .. "/" .. name
  local script = '$CC $CFLAGS -std=c11 -D_GNU_SOURCE -pthread -I"$BUILD/include" -o %s'
    .. ' "$SOURCE"/tests/library/{host,%s}.c %s'
  self:sh(script:format(program, name, link or hosts.SHARED), { env = hosts.env })
  return program
end

-- Runs a program that has to succeed with nothing on stderr, and returns its stdout.
function hosts.succeeds(self, argv, options)
  local outcome = self:spawn(argv, options).wait()
  lu.assertEquals({ outcome.exit_code, outcome.stderr }, { 0, "" }, outcome.stdout)
  return outcome.stdout
end

-- Every name that a pattern finds in a source file. There has to be one.
function hosts.names(path, pattern)
  local names = {}
  for name in hosts.source(path):gmatch(pattern) do
    names[#names + 1] = name
  end
  assert(names[1], "nothing found in " .. path)
  return names
end

-- The code blocks of one language in a page of the manual.
function hosts.examples(page, language)
  return hosts.names("docs/" .. page, "\n```" .. language .. "\n(.-\n)```\n")
end

-- The environment in which a client finds this build's program.
function hosts.client_env()
  return {
    PATH = scene.build .. ":" .. os.getenv("PATH"),
    PYTHONPATH = scene.source .. "/src/clients/python",
    PYTHONDONTWRITEBYTECODE = "1",
  }
end

-- Installs the Node client into the workspace, as a copy and not a link.
function hosts.install_node_client(self)
  self:needs("npm")
  self:write("package.json", "{}")
  self:sh('npm install --offline --no-audit --install-links "$SOURCE/src/clients/node"', {
    env = hosts.env,
  })
end

return hosts
