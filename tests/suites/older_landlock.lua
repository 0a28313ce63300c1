-- What stands in for missing Landlock features, in every test bed. This kernel is held to an older
-- ABI, which it then enforces exactly; tests/vm boots kernels that really are older.
local core = require "luaexec.core"
local loop = require "luaexec.base.loop"
local lu = require "luaunit"
local lx = require "luaexec"
local probe = require "support.probe"
local scene = require "support.scene"

local suite = scene.suite()

local AWAIT_END = 'while not os.path.exists("end"): time.sleep(0.01)'

-- Counts its connections to "s", while another process flips the address between that and none.
local RACE = [[
import mmap
shared = mmap.mmap(-1, 16); shared[:3] = b"\1\0s"
flipper = os.fork()
while not flipper: shared[2] = 0; shared[2] = ord("s")
address, made = ctypes.byref(ctypes.c_char.from_buffer(shared)), 0
for _ in range(500):
    with socket.socket(socket.AF_UNIX, socket.SOCK_STREAM | socket.SOCK_NONBLOCK) as client:
        made += libc.connect(client.fileno(), address, 16) == 0
os.kill(flipper, 9)
print(made)]]

function suite:under(abi, sandbox, argv, stdin)
  lu.skipIf(abi > probe.landlock_abi, "this kernel's Landlock is older still")
  local real, output = core.landlock_abi, lx.capture()
  core.landlock_abi = function()
    return abi
  end
  sandbox.workspace = self.workspace
  argv = type(argv) == "string" and { "bash", "-c", argv } or argv
  local process, problem = lx.spawn({
    argv = argv,
    env = self.env,
    stdin = stdin,
    stdout = output,
    sandbox = sandbox,
    timeout = 60,
  })
  core.landlock_abi = real
  local outcome = process and process:wait() or { problem = problem }
  outcome.ok, outcome.stdout = outcome.exit_code == 0, output:text()
  return outcome
end

function suite:test_namespaces_mask_the_hosts_sockets()
  self:needs_namespaces()
  local path = self.outside .. "/socket"
  probe.listen(self, "AF_UNIX", ("%q"):format(path))
  local connect = probe.connect("AF_UNIX", ("%q"):format(path))
  local outcome = self:under(2, {}, connect)
  lu.assertEquals({ outcome.ok, outcome.sandbox.degraded }, { false, { "sockets" } })
  lu.assertTrue(self:under(2, { sockets = { path } }, connect).ok)
  lu.assertEquals(self:under(2, {}, "find /run -type s 2>&-; test -d /run").stdout, "")
end

-- No list of sockets has one that was bound by a relative path, or in another network namespace.
function suite:test_only_a_world_reaches_the_sockets_that_are_bound_in_it()
  self:needs_namespaces()
  local function under(policy, argv)
    return self:under(2, { write = { "." }, loopback = "shared", policy = policy }, argv)
  end
  local serve = [[
server = socket.socket(socket.AF_UNIX); server.bind("%s"); server.listen()
open("up", "w")
]]
  local connect = probe.connect("AF_UNIX", '"s"')
  local server = loop.spawn(under, "wide", probe.python(serve:format("s") .. AWAIT_END))
  self:await("up")
  lu.assertTrue(under("wide", connect).ok)
  lu.assertFalse(under("narrow", connect).ok)
  lu.assertFalse(self:under(2, {}, connect).ok)
  lu.assertEquals(self:under(2, {}, probe.python(RACE)).stdout, "0\n")
  lu.assertNotEquals(self:under(2, { sockets = { "s" } }, probe.python(RACE)).stdout, "0\n")
  self:write("end", "")
  lu.assertTrue(server:join().ok)
  local own = serve:format("/tmp/own") .. 'socket.socket(socket.AF_UNIX).connect("/tmp/own")'
  lu.assertTrue(self:under(2, { write = { "." } }, probe.python(own)).ok)
end

function suite:test_programs_in_run_still_run_where_that_is_masked()
  self:needs_namespaces()
  lu.skipIf(core.identity() ~= 0, "only root can furnish a /run")
  self:sh("chmod +x " .. self:write(self.outside .. "/bin/linked", "#!/bin/sh\necho linked\n"))
  local script = self:write(
    "script.lua",
    [[
    local lx = require "luaexec"
    require("luaexec.core").landlock_abi = function() return 2 end
    local output = lx.capture()
    lx.spawn({ argv = { "sh", "-c", "linked; plain; ls /run" }, stdout = output, sandbox = {} }):wait()
    io.write(output:text())]]
  )
  lu.skipIf(scene.sanitized, "a stock Lua cannot load a sanitized module")
  local furnish =
    [[mount -t tmpfs none /run; mkdir /run/wrappers /run/other; ln -s "$0" /run/current
    sed s/linked/plain/ "$0/bin/linked" >/run/wrappers/plain; chmod +x /run/wrappers/plain
    PATH=/run/current/bin:/run/wrappers:$PATH lua5.4 "$1"]]
  local argv = { "unshare", "--mount", "sh", "-ec", furnish, self.outside, script }
  local outcome = self:spawn(argv, { env = { LUA_CPATH = scene.build .. "/?.so" } }).wait()
  lu.assertEquals(outcome.stdout, "linked\nplain\ncurrent\nwrappers\n", outcome.stderr)
end

function suite:test_namespaces_confine_without_landlock()
  self:needs_namespaces()
  self:write("secret", "key")
  local line = "touch made && ! touch ../outside/made && ! cat secret"
  local outcome = self:under(0, { write = { "." }, hide = { "secret" } }, line)
  lu.assertEquals(
    { outcome.ok, outcome.sandbox.degraded },
    { true, { "landlock", "sockets", "supervisor" } }
  )
end

function suite:test_namespaces_keep_a_file_as_stdin_from_being_changed()
  self:needs_namespaces()
  local path = self:write(self.outside .. "/file", "text")
  for _, abi in ipairs({ 0, 2 }) do
    local file <close> = assert(io.open(path))
    local line = [[cat; echo x >>/dev/stdin; perl -e 'truncate "/dev/stdin", 1']]
    lu.assertEquals({ self:under(abi, {}, line, file).stdout, self:read(path) }, { "text", "text" })
  end
end

function suite:test_landlock_refuses_new_unix_sockets_but_keeps_pairs()
  local path = self.outside .. "/socket"
  probe.listen(self, "AF_UNIX", ("%q"):format(path))
  lu.assertFalse(
    self:under(2, { engine = "landlock" }, probe.connect("AF_UNIX", ("%q"):format(path))).ok
  )
  lu.assertFalse(
    self:under(
      2,
      { engine = "landlock" },
      probe.python("socket.socketpair(type=socket.SOCK_DGRAM)")
    ).ok
  )
  local pair = self:under(2, { engine = "landlock" }, probe.python("socket.socketpair()"))
  lu.assertTrue(pair.ok)
  lu.assertEquals(pair.sandbox.degraded, { "loopback", "metadata", "signals", "sockets", "tmp" })
  lu.assertStrContains(
    self:under(2, { engine = "landlock", sockets = { path } }, "true").problem,
    "on_unavailable"
  )
end

function suite:test_landlock_cannot_truncate_before_it_can_see_that()
  self:write("file", "before")
  for _, code in ipairs({ 'os.truncate("file", 0)', 'os.open("file", os.O_RDONLY | os.O_TRUNC)' }) do
    lu.assertFalse(self:under(2, { engine = "landlock" }, probe.python(code)).ok)
  end
  lu.assertEquals(self:read("file"), "before")
  lu.assertTrue(self:under(2, { engine = "landlock", write = { "." } }, "echo after >file").ok)
end

function suite:test_the_keeper_is_shielded_where_signals_have_no_scope()
  for _, attempt in ipairs({
    "os.kill(os.getppid(), 0)",
    "os.killpg(os.getppid(), 0)",
    "signal.pidfd_send_signal(os.pidfd_open(os.getppid()), 0)",
    "fcntl.fcntl(os.pipe()[0], fcntl.F_SETSIG, signal.SIGKILL)",
  }) do
    lu.assertFalse(self:under(2, { engine = "landlock" }, probe.python(attempt)).ok, attempt)
    self:succeeds("{ sandbox = false }", probe.python(attempt))
  end
  lu.assertTrue(self:under(2, { engine = "landlock" }, "sleep 9 & kill $!").ok)
end

function suite:test_no_signal_from_a_descriptor_ends_the_keeper()
  local attempt = [[
for number in set(range(1, 65)) - {signal.SIGKILL, signal.SIGSTOP}:
    reader, writer = os.pipe()
    fcntl.fcntl(reader, fcntl.F_SETOWN, os.getppid())
    fcntl.fcntl(reader, fcntl.F_SETSIG, number)
    fcntl.fcntl(reader, fcntl.F_SETFL, os.O_ASYNC)
    os.write(writer, b"x")]]
  local outcome = self:under(2, { engine = "landlock" }, probe.python(attempt))
  lu.assertEquals({ outcome.exit_code, outcome.error }, { 0 })
end

function suite:test_with_no_engine_nothing_runs_unless_the_policy_agrees()
  lu.assertStrContains(self:under(0, { engine = "landlock" }, "touch ran").problem, "no Landlock")
  lu.assertFalse(self:exists("ran"))
  local outcome = self:under(0, { engine = "landlock", on_unavailable = "warn" }, "touch ran")
  lu.assertEquals({ outcome.ok, outcome.sandbox.engine }, { true, "none" })
  lu.assertTableContains(outcome.sandbox.degraded, "write")
end

return suite
