-- What packaging/release makes, and an installation from a git URL, do the main job away from the
-- checkout. Each builds luaexec from nothing, so only tests/full runs them.
local hosts = require "support.hosts"
local lu = require "luaunit"
local lx = require "luaexec"
local scene = require "support.scene"

local disk = require "luaexec.base.disk"
local tables = require "luaexec.base.tables"

local suite = scene.suite()

local COPY =
  'mkdir -p "$TO"; git -C "$SOURCE" ls-files -z | tar -C "$SOURCE" -c --null -T - | tar -C "$TO" -x'

-- A command writes the project, cannot write beside it, and is taken back.
local JOB = [[
mkdir job && cd job && echo old >file
$LUAEXEC agent 'echo new >file; cat file; touch ../beside 2>/dev/null || echo refused'
$LUAEXEC undo >/dev/null && cat file && cd .. && rm -r job]]

local HOST = [[
import { open } from "luaexec";
const client = await open("readonly");
process.stdout.write((await client.run("echo hello; touch made 2>/dev/null || echo refused")).stdout);
await client.close();
]]

local released

function suite:setUp()
  getmetatable(self).setUp(self)
  self:needs("npm")
  self:needs("git")
  self.env.SOURCE = scene.source
end

-- For a build, which may take longer than the scene waits.
function suite:slowly(script, env)
  local said = lx.capture()
  local spec =
    { argv = { "bash", "-ec", script }, cwd = self.workspace, stdout = said, stderr = said }
  spec.env = tables.overlay(self.env, env)
  local process <close> = assert(lx.spawn(spec))
  lu.assertEquals(process:wait().exit_code, 0, said:text())
end

-- The folder of a release for both architectures, whose source and build are gone.
function suite:release()
  if not released then
    local folder = self:sh("mktemp -d -p /var/tmp"):sub(1, -2)
    local script = COPY .. '; "$TO/packaging/release"; mv "$TO"/build/release/* "$OUT"; rm -r "$TO"'
    self:slowly(script, { TO = self.outside .. "/source", OUT = folder })
    released = folder
  end
  return released
end

function suite.teardownClass()
  assert(not released or disk.remove_tree(released))
end

function suite:does_the_job(program)
  lu.assertEquals(self:sh(JOB, { env = { LUAEXEC = program } }), "new\nrefused\nold\n")
end

function suite:has_the_client()
  self:write("host.mjs", HOST)
  lu.assertEquals(self:sh("node host.mjs"), "hello\nrefused\n")
end

function suite:test_a_release_from_another_folder_at_another_time_has_the_same_bytes()
  local first = self:release()
  local script = "umask 077; " .. COPY .. '; "$TO/packaging/release"'
  self:slowly(script, { TO = self:path("far/from the first"), TZ = "Asia/Tokyo", LC_ALL = "C" })
  local sums = self:read("far/from the first/build/release/SHA256SUMS")
  lu.assertStrMatches(
    sums,
    "%x+  luaexec%-[%d.]+tgz\n%x+  luaexec%-aarch64\n%x+  luaexec%-x86_64\n"
  )
  lu.assertEquals(sums, self:read(first .. "/SHA256SUMS"))
end

function suite:test_the_single_file_needs_no_other()
  local env = { RELEASE = self:release() }
  local kinds = self:sh('file -b "$RELEASE"/luaexec-{aarch64,x86_64}', { env = env })
  lu.assertStrMatches(kinds, "[^\n]*aarch64[^\n]*static[^\n]*\n[^\n]*x86%-64[^\n]*static[^\n]*\n")
  self:sh('cp "$RELEASE/luaexec-$(uname -m)" ../outside/luaexec', { env = env })
  self:does_the_job(self.outside .. "/luaexec")
  self:needs_namespaces()
  local alone = "unshare --map-root-user --root=../outside /luaexec --version"
  local version = lx.json.decode(hosts.source("package.json")).version
  lu.assertEquals(self:sh(alone), ("luaexec %s\n"):format(version))
end

function suite:test_the_npm_package_gives_the_program_and_the_client()
  local env = { RELEASE = self:release() }
  self:write("package.json", "{}")
  local install = 'npm install --offline --no-audit --ignore-scripts "$RELEASE"/*.tgz'
  self:sh(install .. "; " .. install .. " --global --prefix ../outside", { env = env })
  self:does_the_job(self.outside .. "/bin/luaexec")
  self:does_the_job("npx --offline luaexec")
  self:has_the_client()
end

function suite:repository()
  local commit = '; cd "$TO"; git init -q; git add .; git commit -qm luaexec'
  self:sh(COPY .. commit, { env = { TO = self.outside .. "/repository" } })
  return "file://" .. self.outside .. "/repository"
end

function suite:test_npm_installs_from_a_git_url()
  self:write("package.json", "{}")
  self:slowly(
    'npm install --no-audit "git+$URL"; rm -r ../outside/repository',
    { URL = self:repository() }
  )
  self:does_the_job(self:path("node_modules/.bin/luaexec"))
  self:has_the_client()
end

function suite:test_a_clone_installs_with_cmake_and_the_python_client_with_pip()
  local script = [[git clone -q "$URL" clone; clone/try --version
    cmake --install clone/build --prefix ../outside/prefix; rm -rf clone
    $PYTHON -m venv --system-site-packages venv
    venv/bin/pip install -q --no-index --no-build-isolation "git+$URL#subdirectory=src/clients/python"]]
  self:slowly(script, { URL = self:repository(), PYTHON = hosts.python })
  self:does_the_job(self.outside .. "/prefix/bin/luaexec")
  self:write(
    "host.py",
    'import luaexec\nwith luaexec.Client("readonly") as c: print(c.run("echo hello")["stdout"])'
  )
  lu.assertEquals(
    self:sh("PATH=$PWD/../outside/prefix/bin:$PATH venv/bin/python host.py"),
    "hello\n\n"
  )
end

return suite
