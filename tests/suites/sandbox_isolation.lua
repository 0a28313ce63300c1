-- The network, sockets, system calls and other processes, in every test bed.
local lu = require "luaunit"
local lx = require "luaexec"
local probe = require "support.probe"
local scene = require "support.scene"

local suite = scene.suite()

local OPEN = "{ sandbox = false }"

function suite:test_the_network_is_off_unless_asked_for()
  local port = probe.listen(self, "AF_INET", '("127.0.0.1", 0)')
  local connect = probe.connect("AF_INET", ('("127.0.0.1", %s)'):format(port))
  self:fails(scene.OFFLINE, "workspace", connect)
  self:succeeds("{ sandbox = { network = true } }", connect)
end

function suite:test_a_missing_network_gets_a_hint()
  local result = self:fails(
    "Could not resolve",
    "{}",
    "echo 'curl: (6) Could not resolve host: example.com' >&2; exit 6"
  )
  lu.assertStrContains(result.hints[1], "probably")
  lu.assertStrContains(result.hints[1], "sandbox.network")
end

function suite:test_a_command_has_its_own_loopback_or_the_result_says_otherwise()
  local result = self:run(
    "workspace",
    probe.python([[
server = socket.create_server(("127.0.0.1", 0))
socket.create_connection(server.getsockname())]])
  )
  if scene.engine == "namespaces" then
    lu.assertEquals(result.status, "ok")
    lu.assertNotTableContains(result.sandbox.degraded, "loopback")
  else
    lu.assertTableContains(result.sandbox.degraded, "loopback")
  end
end

function suite:spawn_in(workspace, loopback, argv, output)
  local sandbox = { workspace = workspace, loopback = loopback }
  return lx.spawn({ argv = argv, env = self.env, stdout = output, sandbox = sandbox, timeout = 120 })
end

function suite:serve_on_the_shared_loopback()
  self:needs_namespaces()
  local serve =
    'server = socket.create_server(("127.0.0.1", 8000)); print("up", flush=True); time.sleep(120)'
  local output = lx.capture()
  local server = assert(self:spawn_in(self.workspace, "shared", probe.python(serve), output))
  scene.eventually("listening", function()
    return output:text() ~= ""
  end)
  return server
end

function suite:reaches_it(workspace, loopback)
  local connect = probe.connect("AF_INET", '("127.0.0.1", 8000)')
  return assert(self:spawn_in(workspace, loopback, connect)):wait().exit_code == 0
end

function suite:test_a_shared_loopback_joins_one_workspaces_commands()
  local _ <close> = self:serve_on_the_shared_loopback()
  lu.assertTrue(self:reaches_it(self.workspace, "shared"))
  lu.assertFalse(self:reaches_it(self.workspace, "private"))
  lu.assertFalse(self:reaches_it(self.outside, "shared"))
end

function suite:test_the_hosts_unix_sockets_are_out_of_reach_unless_listed()
  for _, path in ipairs({ self.outside .. "/socket", self:path("socket") }) do
    probe.listen(self, "AF_UNIX", ("%q"):format(path))
    local connect = probe.connect("AF_UNIX", ("%q"):format(path))
    self:fails("Permission denied", "workspace", connect)
    self:fails(
      "Permission denied",
      '{ extends = "workspace", sandbox = { network = true } }',
      connect
    )
    self:succeeds(OPEN, connect)
    if scene.engine == "namespaces" or probe.landlock_abi >= 9 then
      self:succeeds(("{ sandbox = { sockets = { %q } } }"):format(path), connect)
    end
  end
end

function suite:test_a_listed_socket_is_reached_inside_a_hidden_folder()
  self:needs_namespaces()
  self:write("~/.gnupg/key", "key")
  local address = ("%q"):format(self:path("~/.gnupg/agent"))
  probe.listen(self, "AF_UNIX", address)
  local policy = '{ extends = "readonly", sandbox = { sockets = { "~/.gnupg/agent" } } }'
  self:succeeds(policy, probe.connect("AF_UNIX", address))
  self:fails("No such file or directory", policy, "cat ~/.gnupg/key")
end

function suite:test_abstract_sockets_are_out_of_reach_even_with_the_network()
  lu.skipIf(probe.landlock_abi < 6, "this needs Landlock ABI 6; the result lists `sockets`")
  local address = ('"\\0luaexec-%s"'):format(scene.marker())
  probe.listen(self, "AF_UNIX", address)
  self:fails(
    "Operation not permitted|Permission denied",
    "{ sandbox = { network = true } }",
    probe.connect("AF_UNIX", address)
  )
  self:succeeds(OPEN, probe.connect("AF_UNIX", address))
end

function suite:test_there_are_no_capabilities_and_no_new_privileges()
  local status =
    self:succeeds("{}", "grep -E '^(Cap(Inh|Prm|Eff|Amb)|NoNewPrivs|Seccomp):' /proc/self/status")
  local none = "\t0000000000000000\n"
  lu.assertEquals(
    status,
    ("CapInh:@CapPrm:@CapEff:@CapAmb:@NoNewPrivs:\t1\nSeccomp:\t2\n"):gsub("@", none)
  )
end

function suite:test_calls_that_widen_the_kernels_surface_are_refused()
  -- Null arguments make each call harmless where it is let through.
  local calls = { io_uring_setup = "ENOSYS", clone3 = "ENOSYS" }
  calls.add_key, calls.keyctl, calls.bpf, calls.mount = "EPERM", "EPERM", "EPERM", "EPERM"
  calls.quotactl_fd = "EPERM"
  for call, refusal in pairs(calls) do
    local allowed = ('{ sandbox = { syscalls = { allow = { "%s" } } } }'):format(call)
    lu.assertEquals(self:succeeds("{}", probe.system_call(call)), refusal)
    lu.assertEquals(
      self:succeeds(allowed, probe.system_call(call)),
      (self:succeeds(OPEN, probe.system_call(call)))
    )
  end
  lu.assertNotEquals(self:succeeds(OPEN, probe.system_call("clone3")), "ENOSYS")
end

function suite:test_no_namespace_can_be_made()
  self:needs_namespaces()
  self:fails("Operation not permitted", "{}", "unshare --user true")
  self:succeeds('{ sandbox = { syscalls = { allow = { "unshare" } } } }', "unshare --user true")
end

function suite:test_a_policy_can_deny_more_calls_and_deny_wins()
  self:succeeds("{}", "uname")
  self:fails(
    "Operation not permitted",
    '{ sandbox = { syscalls = { deny = { "uname" }, allow = { "uname" } } } }',
    { "uname" }
  )
  self:succeeds('{ sandbox = { syscalls = { deny = { "recvmsg", "setsid" } } } }', { "true" })
end

function suite:test_a_foreign_abi_ends_the_process()
  lu.skipIf(self:sh("uname -m") ~= "x86_64\n", "x32 exists only on x86-64")
  local x32_getpid =
    probe.python("resource.setrlimit(resource.RLIMIT_CORE, (0, 0)); libc.syscall(0x40000000 + 39)")
  lu.assertEquals(self:fails("SIGSYS", "{}", x32_getpid).signal, 31)
  self:succeeds(OPEN, x32_getpid)
end

function suite:test_keystrokes_cannot_be_pushed_into_a_terminal()
  local push = probe.python([[
try: fcntl.ioctl(os.open("/dev/null", os.O_RDONLY), termios.TIOCSTI, b"x")
except OSError as e: print(errno.errorcode[e.errno], end="")]])
  lu.assertEquals(self:succeeds("{}", push), "EPERM")
  lu.assertEquals(self:succeeds(OPEN, push), "ENOTTY")
end

function suite:test_the_callers_other_processes_are_out_of_reach()
  self:spawn(
    { "sh", "-c", "echo $$ >pid.new; mv pid.new pid; exec sleep 99" },
    { env = { MARK = "visible" } }
  )
  self:await("pid")
  local attempts =
    { "grep -q visible /proc/$(cat pid)/environ", "prlimit --pid $(cat pid) --core=0" }
  attempts[3] = (scene.engine == "namespaces" or probe.landlock_abi >= 6) and "kill -0 $(cat pid)"
    or nil
  for _, line in ipairs(attempts) do
    self:fails("No such process|No such file|not permitted|Permission denied", "{}", line)
    self:succeeds(OPEN, line)
  end
end

function suite:test_the_keeper_gives_nothing_away()
  local line = "cat /proc/$PPID/environ || cat /proc/$PPID/maps || readlink /proc/$PPID/fd/0"
  lu.assertEquals(
    self:fails(scene.UNREADABLE, "{}", line, { env = { DEMO_TOKEN = "pw" } }).stdout,
    ""
  )
end

function suite:test_kernel_settings_and_disks_are_out_of_reach()
  -- Opening is enough to tell, and changes nothing.
  self:fails(scene.UNWRITABLE, "{}", "exec 3>>/proc/sys/kernel/hostname")
  lu.assertEquals(
    self:succeeds("{}", "for d in /dev/*; do test -b $d && (exec 3<$d) && echo $d; done 2>&-; true"),
    ""
  )
end

function suite:test_a_debugger_can_trace_its_own_child()
  self:needs("strace")
  self:succeeds("workspace", "strace -o trace true && grep -q execve trace")
end

function suite:test_the_user_inside_can_be_chosen_or_is_listed()
  local stdout, result = self:succeeds(
    '{ sandbox = { user = "1234:5678", write = { "." } } }',
    "id -u; id -g; touch made"
  )
  if scene.engine == "namespaces" then
    lu.assertEquals(stdout, "1234\n5678\n")
  else
    lu.assertTableContains(result.sandbox.degraded, "user")
  end
  lu.assertEquals(self:sh("stat -c %u made"), self:sh("id -u"))
end

function suite:test_an_engine_that_is_named_is_used_or_nothing_runs()
  lu.assertEquals(
    self:run('{ sandbox = { engine = "landlock" } }', "true").sandbox.engine,
    "landlock"
  )
  local result = self:run('{ sandbox = { engine = "namespaces" } }', "echo ran")
  if scene.engine == "namespaces" then
    lu.assertEquals(result.sandbox.engine, "namespaces")
  else
    lu.assertEquals({ result.status, result.stdout }, { "error", "" })
    lu.assertStrContains(result.message, "user namespace")
  end
end

function suite:test_doctor_agrees_with_a_real_run()
  local report = lx.json.decode(self:luaexec({ "doctor", "--json" }).stdout)
  lu.assertEquals(report.engine, scene.engine)
  lu.assertEquals(report.engines.namespaces.available, scene.engine == "namespaces")
  for _, what in ipairs(self:run("{}", "true").sandbox.degraded) do
    lu.assertTableContains(report.engines[scene.engine].degraded, what)
  end
  lu.assertStrContains(self:luaexec({ "doctor" }).stdout, scene.engine .. ": works, and is the one")
end

return suite
