-- What the commands of one workspace share, and what they do not. Runs in every test bed.
local lu = require "luaunit"
local probe = require "support.probe"
local scene = require "support.scene"
local serve = require "support.server"

local suite = scene.suite()

local SERVER = [[
import socket, sys
address = sys.argv[1].replace("@", "\0")
server = socket.socket(socket.AF_INET if address == "tcp" else socket.AF_UNIX)
server.bind(("127.0.0.1", 0) if address == "tcp" else address)
server.listen()
print(server.getsockname()[1], file=open("port", "w"), flush=True)
while True:
    server.accept()[0].send(b"hello")
]]
local CLIENT = [[
import socket, sys
address = sys.argv[1].replace("@", "\0")
client = socket.socket(socket.AF_INET if address == "tcp" else socket.AF_UNIX)
client.connect(("127.0.0.1", int(open("port").read())) if address == "tcp" else address)
print(client.recv(5).decode(), end="")
]]

function suite:setUp()
  scene.suite().setUp(self)
  self:spare_orphans()
  self:needs_loopback()
end

function suite:serve(address)
  self:write("server.py", SERVER)
  self:write("client.py", CLIENT)
  local line =
    "rm -f port; python3 server.py %s & echo $! >pid; until test -s port; do sleep .01; done"
  self:succeeds("agent", line:format(address))
  return "python3 client.py " .. address
end

function suite:sleeper(policy)
  local marker = scene.marker()
  self:succeeds(policy or "agent", ("sleep %s & echo $! >pid"):format(marker))
  scene.await_sleepers(marker, 1)
  return marker
end

-- The holder's pid on the host. It is the one process that has the world's folder open.
function suite:holder()
  local find = [[for pid in $(pgrep -x world); do
    test "$(readlink /proc/$pid/fd/1)" -ef ~/.local/state/luaexec/*/worlds && echo $pid; done; :]]
  lu.skipIf(
    self:sh("id -u; cat /proc/self/uid_map"):find("^0\n%s+0%s+0%s+4294967295") == nil,
    "only root can tell whose holder a process is"
  )
  return self:sh(find):match("%d+")
end

function suite:test_a_server_is_started_called_found_and_killed_in_four_calls()
  local call = self:serve("tcp")
  lu.assertEquals(self:succeeds("agent", call), "hello")
  lu.assertStrContains(self:succeeds("agent", "ps -o args= -p $(cat pid)"), "server.py tcp")
  self:succeeds("agent", "kill $(cat pid); while kill -0 $(cat pid) 2>&-; do sleep .01; done")
  local refused = self:fails("Connection refused", "agent", call)
  lu.assertEquals(refused.hints, {})
end

function suite:test_a_group_is_killed_after_its_leader_has_gone()
  local marker = scene.marker()
  self:succeeds("agent", ("sleep %s & sleep %s & echo $$ >pid"):format(marker, marker))
  scene.await_sleepers(marker, 2)
  self:succeeds("agent", "kill -- -$(cat pid)")
  scene.await_sleepers(marker, 0)
end

function suite:test_unix_sockets_are_shared()
  lu.skipIf(scene.engine ~= "namespaces" and probe.landlock_abi < 9, "there are no Unix sockets")
  local abstract = scene.engine == "namespaces" and "@name" or nil
  for _, address in ipairs({ "db.sock", '"${TMPDIR:-/tmp}/db.sock"', abstract }) do
    lu.assertEquals(self:succeeds("agent", self:serve(address)), "hello")
  end
end

function suite:test_the_hosts_socket_does_not_pass_for_a_neighbours()
  lu.skipIf(probe.landlock_abi < 9, "this kernel's Landlock cannot tell sockets apart")
  local call = self:serve("db.sock")
  self:sh("rm db.sock")
  probe.listen(self, "AF_UNIX", '"db.sock"')
  self:fails("Permission denied", "agent", call)
end

function suite:test_policies_and_workspaces_do_not_mix()
  local other, call = '{ extends = "agent" }', self:serve("tcp")
  local kill = "kill -0 "
    .. self:read("pid"):gsub("\n", "")
    .. " && grep -q 'server[.]py' /proc/$(cat pid)/cmdline"
  self:fails("Connection refused", other, call)
  self:fails(1, other, kill)
  self:sh("cp client.py port pid ../outside")
  self:fails("Connection refused", "agent", call, { cwd = self.outside })
  self:fails(1, "agent", kill, { cwd = self.outside })
  self:succeeds("agent", kill)
  if probe.landlock_abi >= 9 or scene.engine == "namespaces" then
    self:fails(scene.OFFLINE, other, self:serve("db.sock"))
  end
end

function suite:test_a_dry_run_reaches_no_server()
  self:needs_namespaces()
  self:fails("Connection refused", "agent", self:serve("tcp"), { flags = { "--dry-run" } })
end

function suite:test_nothing_can_be_borrowed_from_a_neighbour()
  local policy = self:policy('{ extends = "agent", env = { keep = { "API_TOKEN" } } }')
  local flags = { "--grant", "write:" .. self.outside, "--approve", "--set", "note=private" }
  local words =
    { policy, "exec 7>../outside/file; echo $$ >pid; echo $PPID >above; touch up; sleep 100" }
  self:start(table.move(words, 1, 2, #flags + 1, flags), { env = { API_TOKEN = "x" } })
  self:await("up")
  for _, line in ipairs({
    "echo x >/proc/$(cat pid)/fd/7",
    "echo x >/proc/$(cat pid)/root" .. self.outside .. "/file",
    "cat /proc/$(cat pid)/environ",
    "cat /proc/$(cat above)/environ",
    "head -c1 /proc/$(cat above)/mem",
    [[python3 -c "import ctypes; exit(ctypes.CDLL(None).ptrace(0x4206, $(cat pid), 0, 0) < 0)"]],
    "grep private /proc/$(cat above)/cmdline",
  }) do
    lu.assertEquals(self:run(policy, line).status, "failed", line)
  end
  lu.assertEquals(self:read("../outside/file"), "")
end

function suite:test_a_command_can_limit_only_its_own_processes()
  self:sleeper()
  self:fails(
    "not permitted",
    "agent",
    "prlimit -p " .. self:read("pid"):match("%d+") .. " --nofile=0:0"
  )
  if scene.engine == "namespaces" then
    self:fails("not permitted", "agent", "prlimit -p 1 --nofile=0:0")
    self:fails("not permitted", "workspace", "prlimit -p $PPID --nofile=0:0")
    self:succeeds("workspace", "prlimit -p $$ --nofile=64:64; test $(ulimit -n) = 64")
  end
end

function suite:test_no_process_of_the_hosts_can_be_signalled()
  lu.skipIf(scene.engine ~= "namespaces" and probe.landlock_abi < 6, "signals have no scope")
  local marker = scene.marker()
  self:spawn({ "sh", "-c", "echo $$ >pid; exec sleep " .. marker })
  scene.await_sleepers(marker, 1)
  self:fails(1, "agent", "kill $(cat pid) || kill -- -$(cat pid)")
  lu.assertEquals(scene.sleepers(marker), 1)
end

function suite:test_a_command_that_kills_its_supervisor_is_ended_whole()
  self:needs_namespaces()
  local neighbour, marker = self:sleeper(), scene.marker()
  local line = "setsid sleep %s & until pgrep -f '^sleep %s'; do :; done; kill -9 $PPID; sleep 100"
  local result = self:run("agent", line:format(marker, marker))
  lu.assertEquals({ result.signal, scene.sleepers(marker), scene.sleepers(neighbour) }, { 9, 0, 1 })
end

function suite:test_stopping_every_process_does_not_stop_the_clock()
  self:needs_namespaces()
  local marker = scene.marker()
  self:times_out("agent", ("sleep %s & echo ready >&2; kill -STOP -1; sleep 100"):format(marker))
  lu.assertEquals(scene.sleepers(marker), 0)
  self:succeeds("agent", "true")
end

function suite:test_one_commands_end_leaves_the_others()
  local marker = self:sleeper()
  self:times_out("agent", "echo ready >&2; sleep 100")
  self:succeeds("agent", "kill -TERM 1 2>&-; kill -KILL 1 2>&-; :")
  lu.assertEquals(scene.sleepers(marker), 1)
end

function suite:test_commands_that_start_together_get_one_world()
  self:needs_namespaces()
  local line = [[for i in 1 2 3 4 5 6 7 8; do %s workspace readlink /proc/self/ns/pid & done; wait]]
  local seen = self:sh(line:format(scene.program))
  lu.assertEquals(seen, seen:match("^.-\n"):rep(8))
end

function suite:test_a_name_has_one_address_for_every_luaexec()
  self:needs_namespaces()
  self:sleeper()
  local first = self:succeeds("agent", "getent hosts one.test")
  lu.assertStrContains(self:succeeds("agent", "getent hosts two.test one.test"), first)
  local result = self:run("agent", ("echo >/dev/tcp/%s/81"):format(first:match("%S+")))
  lu.assertEquals(result.blocked[1].target, "one.test:81")
end

function suite:test_a_server_and_the_command_line_share_a_world()
  local call = self:serve("tcp")
  lu.assertEquals(serve(self, "agent"):run(call).stdout, "hello")
end

function suite:test_a_holder_that_is_killed_leaves_nothing_stuck()
  local marker = self:sleeper()
  self:sh("kill -9 " .. self:holder())
  if scene.engine == "namespaces" then
    scene.await_sleepers(marker, 0)
  end
  lu.assertEquals(self:succeeds("agent", self:serve("tcp")), "hello")
end

function suite:test_a_holder_goes_once_it_is_idle()
  self:succeeds("agent", "true")
  self:sh("kill " .. self:holder()) -- which only spares it the wait
  scene.eventually("its end", function()
    return self:sh("ls ~/.local/state/luaexec/*/worlds") == "" and not self:holder()
  end)
end

function suite:test_with_no_supervisor_only_the_loopback_is_shared()
  self:needs_namespaces()
  self:without_supervisor()
  self:write("server.py", SERVER)
  self:write("client.py", CLIENT)
  self:begin(
    "workspace",
    "a",
    "python3 server.py tcp & until test -s port; do sleep .01; done",
    ":"
  )
  local stdout, result =
    self:succeeds("workspace", "python3 client.py tcp; pgrep -c -f 'server[.]py'; :")
  lu.assertEquals(stdout, "hello0\n")
  lu.assertTableContains(result.sandbox.degraded, "processes")
end

function suite:test_a_hint_says_when_the_names_are_used_up()
  lu.skipIf(not scene.scale(false, true), "it looks up 16,384 names; tests/full runs it")
  self:needs_namespaces()
  local script = "import socket\nfor n in range(16385): socket.gethostbyname(f'{n}a.test')"
  local outcome = self:luaexec({ "agent", "--", "python3", "-c", script })
  lu.assertStrContains(outcome.stderr, "no new name resolves")
end

return suite
