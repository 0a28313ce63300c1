-- The supervisor's calls are the kernel's own, and its guards hold, in every test bed.
local lu = require "luaunit"
local lx = require "luaexec"
local probe = require "support.probe"
local scene = require "support.scene"

local suite = scene.suite()

local OPEN = '{ sandbox = { write = { "." } } }'
local PYTHON = "/usr/bin/python3"

local HAS_UNIX_SOCKETS = scene.engine == "namespaces" or probe.landlock_abi >= 9

local function protecting(...)
  local list = lx.json.encode({ ... }):sub(2, -2)
  return ('{ sandbox = { write = { "." }, protect = { %s } } }'):format(list)
end

local function targets(result)
  local list = {}
  for index, blocked in ipairs(result.blocked) do
    list[index] = ("%s %s %s"):format(blocked.kind, blocked.target, blocked.program)
  end
  return list
end

function suite:test_random_calls_end_as_the_kernels_own_do()
  self:needs(PYTHON)
  local first = scene.SEED * 1000
  local argv = { PYTHON, "-B", scene.source .. "/tests/support/calls.py", tostring(first) }
  argv[#argv + 1] = tostring(first + scene.scale(12, 40))
  argv[#argv + 1] = HAS_UNIX_SOCKETS and "bind" or nil
  local outside = self:spawn(argv).wait()
  lu.assertEquals(outside.stderr, "")
  self:sh("chmod -R u+rwx played; rm -r played")
  local policy = '{ capture = { limit = "64M" }, timeout = "3m", sandbox = { write = { "." }, '
    .. 'read = { "/", "'
    .. scene.source
    .. '" }, protect = { "**/never" } } }'
  local inside, result = self:succeeds(policy, argv)
  local next_inside = inside:gmatch("[^\n]+")
  for line in outside.stdout:gmatch("[^\n]+") do
    lu.assertEquals(next_inside(), line)
  end
  lu.assertEquals(result.blocked, {})
end

function suite:test_no_race_gets_past_a_guard()
  self:needs(PYTHON)
  self:sh("cp " .. scene.source .. "/tests/support/races.py " .. self.outside)
  local races = "open device rename mkdir link descriptor" .. (HAS_UNIX_SOCKETS and " bind" or "")
  for race in races:gmatch("%S+") do
    local argv = { PYTHON, "-B", self.outside .. "/races.py", race }
    self:sh("rm -rf ./*; mkdir conf")
    local _, result = self:succeeds(protecting("conf/settings"), argv)
    lu.assertFalse(self:exists("conf/settings"), race)
    lu.assertEquals(result.blocked[1].target, self:path("conf/settings"), race)
    self:sh("rm -rf ./*; mkdir conf")
    self:succeeds(OPEN, argv)
    lu.assertTrue(self:exists("conf/settings"), race)
  end
end

function suite:test_no_race_empties_a_protected_file()
  self:needs(PYTHON)
  local argv = {
    PYTHON,
    "-B",
    self:write("races.py", self:read(scene.source .. "/tests/support/races.py")),
    "truncate",
  }
  for policy, left in pairs({ [protecting("kept")] = "data", [OPEN] = "" }) do
    self:write("kept", "data")
    self:succeeds(policy, argv)
    lu.assertEquals(self:read("kept"), left)
  end
end

function suite:test_a_missing_path_cannot_be_made_in_any_way()
  for _, line in ipairs({
    "mkdir conf; echo x >conf/settings",
    "mkdir -p conf/settings",
    "mkdir conf; echo x >new; mv new conf/settings",
    "mkdir conf; echo x >new; ln new conf/settings",
    "mkdir conf; ln -s /dev/null conf/settings",
    "mkdir conf; mkfifo conf/settings",
    "mkdir conf; ln -s conf/settings dangling; echo x >dangling",
    "mkdir conf; exec 5<conf; echo x >/proc/self/fd/5/settings",
    "mkdir ready; echo x >ready/settings; mv ready conf",
    "mkdir ready; echo x >ready/settings; ln -s ready conf",
    "mkdir ready; echo x >ready/settings; ln -s ready way; mv way conf",
    "mkdir ready; echo x >ready/settings; ln -s ready way; ln -P way conf",
  }) do
    self:sh("rm -rf ./*")
    self:fails("Read-only file system|cross-device", protecting("conf/settings"), line)
    lu.assertEquals(self:sh("ls conf/settings 2>&- || true"), "", line)
    self:sh("rm -rf ./*")
    self:succeeds(OPEN, line .. "; ls conf/settings")
  end
end

function suite:test_a_protected_file_cannot_be_changed_in_any_way()
  self:write("conf/settings", "the user's")
  local fingerprint = "stat -c '%a %h %Y' conf/settings; cat conf/settings"
  local before = self:sh("touch -d 2001-01-01 conf/settings; " .. fingerprint)
  for _, line in ipairs({
    "echo x >>conf/settings",
    "truncate -s 0 conf/settings",
    "rm conf/settings",
    "chmod 0 conf/settings",
    "touch conf/settings",
    "ln conf/settings alias",
    "mv conf/settings away",
    "mv conf away",
    "sed -i s/the/no/ conf/settings",
    "exec 5<conf/settings; echo x >/proc/self/fd/5",
    "exec 5<conf/settings; chmod 0 /dev/fd/5",
  }) do
    local result = self:fails(1, protecting("conf/settings"), line .. " || exit 1")
    lu.assertEquals(self:sh(fingerprint), before, line)
    lu.assertStrContains(result.blocked[1].target, self:path("conf"))
  end
  self:succeeds(
    protecting("conf/settings"),
    "mkdir -p conf; cp conf/settings conf/copy; rm -f conf/none"
  )
end

function suite:test_globs_cover_what_does_not_exist_yet()
  local policy = protecting("**/*.pem", "deploy/*/secrets", "**/.env")
  for _, path in ipairs({ "a.pem", "x/y/b.pem", "deploy/eu/secrets/key", "x/.env", ".ENV" }) do
    local result =
      self:fails("Read-only", policy, ("mkdir -p $(dirname %s) && touch %s"):format(path, path))
    lu.assertStrContains(result.hints[1], "sandbox.protect")
  end
  self:succeeds(
    policy,
    "touch a.pem.txt deploy/secrets; mkdir -p p/q; mv p r; mv deploy/eu deploy/us"
  )
  self:fails("Read-only", policy, "mkdir -p ready/secrets && mv ready deploy/asia")
  self:write("deploy/us/secrets", "")
  self:fails("busy", policy, "mv deploy/us elsewhere")
  self:write("r/q/key.pem", "")
  self:fails("busy", policy, "mv r s")
  self:sh("rm r/q/key.pem")
  lu.assertEquals(
    self:sh("find . -type f | sort"),
    "./a.pem.txt\n./deploy/secrets\n./deploy/us/secrets\n"
  )
end

function suite:test_a_guard_holds_below_the_longest_path()
  local descend = "for i in {1..30}; do mkdir -p $n; cd $n; done"
  local line = ("n=$(printf %%0200d 0); %s; touch plain; ! touch a.pem; ls"):format(descend)
  lu.assertEquals(self:succeeds(protecting("**/*.pem"), line), "plain\n")
  self:succeeds(protecting("**/*.pem"), "rm -r 0*")
end

function suite:test_what_the_user_does_meanwhile_stays()
  self:write("kept", "old")
  local running =
    self:begin(protecting("kept", "new"), "job", "true", "! echo x >kept && ! echo x >new")
  lu.assertEquals(self:sh("ls"), "job.up\nkept\n")
  self:sh("echo mine >next; mv next kept; echo mine >new; touch job.go")
  lu.assertEquals(running.wait().exit_code, 0)
  lu.assertEquals({ self:read("kept"), self:read("new") }, { "mine\n", "mine\n" })
end

function suite:test_refusals_are_listed_even_if_the_command_hides_them()
  local line = ("touch %s/a 2>&-; (: >kept) 2>&-; mkdir -p %s; true"):format(
    self.outside,
    self.outside
  )
  local _, result = self:succeeds(protecting("kept"), line)
  local bash = ("write %s bash"):format(self:path("kept"))
  lu.assertEquals(targets(result), { "write " .. self.outside .. "/a touch", bash })
  lu.assertEquals(#result.hints, 1) -- the try outside did the command no harm
  lu.assertStrContains(result.hints[1], "sandbox.protect")
  result = self:fails(1, OPEN, ("touch %s/{1..300} 2>&-"):format(self.outside))
  lu.assertEquals({ #result.blocked, #result.hints }, { 100, 1 })
  lu.assertStrContains(result.hints[1], "--grant write:" .. self.outside)
end

function suite:test_a_reviewed_write_is_kept_or_fails_the_result_however_soon_the_command_ends()
  self:needs("git")
  self:sh("git init -q")
  for round = 1, 10 do
    self:succeeds("workspace", ("echo '[user] name = n%d' >>.git/config"):format(round))
    lu.assertEquals(self:sh("git config user.name"), ("n%d\n"):format(round))
  end
  local result = self:fails("was not kept", "workspace", "echo '[core] pager = x' >>.git/config")
  lu.assertEquals(result.exit_code, 0)
  lu.assertNotStrContains(self:read(".git/config"), "pager")
end

function suite:test_a_draft_is_judged_where_it_lands_and_undoes_nothing()
  self:needs("git")
  self:sh("git init -q")
  local moved = "git init -q --bare a; exec 3>>a/config; mv a b; echo '[core] pager = x' >&3"
  self:fails("was not kept", "workspace", moved)
  lu.assertNotStrContains(self:read("b/config"), "pager")
  self:succeeds(
    "workspace",
    "exec 3>>.git/config; git config user.name A; echo '[user] email = b' >&3"
  )
  lu.assertEquals(self:sh("git config user.name; git config user.email"), "A\nb\n")
  self:fails("was not kept", "workspace", "exec 3>.git/config; git config user.name C; echo >&3")
  lu.assertEquals(self:sh("git config user.name"), "C\n")
end

function suite:test_a_workspace_in_tmp_keeps_its_path()
  local above = self:temporary_folder()
  self:sh("mkdir " .. above .. "/work")
  local line = ("mv %s /tmp/moved; touch kept"):format(above)
  self:fails("Read-only", protecting("kept"), line, { flags = { "-C", above .. "/work" } })
  lu.assertEquals(self:sh("ls -A " .. above .. "/work"), "")
end

function suite:test_an_open_that_waits_or_finds_no_descriptor_changes_nothing()
  self:succeeds(OPEN, "mkfifo p; echo x >p & sleep 0.2; rm p; sleep 0.2; kill $!")
  self:write("old", "kept")
  self:fails("Too many open files", OPEN, "ulimit -n 3; : >old; : >new")
  lu.assertEquals(self:sh("ls; cat old"), "old\nkept")
end

function suite:test_what_is_made_in_tmp_replaces_nothing_that_lasts()
  local name = ("/tmp/made-%x"):format(math.random(0))
  self:succeeds("workspace", ("mkdir -p %s; echo 1 >%s/a"):format(name, name))
  self:succeeds("workspace", ("mkdir -p %s; echo 2 >%s/b"):format(name, name))
  lu.assertEquals(self:succeeds("workspace", "cat ${TMPDIR:-/tmp}/made-*/[ab] | sort"), "1\n2\n")
end

function suite:test_a_connection_to_a_server_of_the_hosts_is_listed()
  self:needs_loopback()
  local port = probe.listen(self, "AF_INET", '("127.0.0.1", 0)')
  local result = self:fails(1, OPEN, ("(: </dev/tcp/127.0.0.1/%d) 2>/dev/null"):format(port))
  lu.assertEquals(targets(result), { ("connect 127.0.0.1:%d bash"):format(port) })
  lu.assertStrContains(result.hints[1], "sandbox.network")
end

function suite:test_so_is_one_to_another_machine_but_not_one_to_a_closed_port()
  self:needs_namespaces()
  self:needs("bwrap")
  self.launcher = { "bwrap", "--dev-bind", "/", "/", "--unshare-net" } -- nothing is there to reach
  local result =
    self:fails(1, OPEN, "exec 2>/dev/null; (: </dev/tcp/127.0.0.1/9); (: </dev/tcp/192.0.2.1/443)")
  lu.assertEquals(targets(result), { "connect 192.0.2.1:443 bash" })
  lu.assertStrContains(result.hints[1], "sandbox.network")
end

function suite:test_both_ends_of_a_pipe_can_wait_and_be_interrupted()
  lu.assertEquals(
    self:succeeds(OPEN, "mkfifo p; echo first >p & sleep 0.1; touch other; cat p"),
    "first\n"
  )
  local line = "trap 'echo woken; exit' USR1; (sleep 0.1; kill -USR1 $$) & echo x >p"
  lu.assertEquals(self:run(OPEN, line).stdout, "woken\n")
end

function suite:test_a_command_that_confines_itself_is_not_let_out()
  self:write("kept", "old")
  local inner = self:policy('{ sandbox = { write = { "part" } } }')
  self:sh(("mkdir part; cp %s %s/luaexec"):format(scene.program, self.outside))
  local line = "echo new >part/file; echo new >kept; rm -f kept; mkdir more; true"
  local argv =
    { "env", "XDG_STATE_HOME=" .. self:path("state"), self.outside .. "/luaexec", "--json" }
  table.move({ inner, "-c", line }, 1, 3, #argv + 1, argv)
  local nested = lx.json.decode((self:succeeds(OPEN, argv)))
  lu.assertTableContains(nested.sandbox.degraded, "supervisor")
  lu.assertEquals(
    { self:read("part/file"), self:read("kept"), self:exists("more") },
    { "new\n", "old", false }
  )
end

function suite:test_a_command_cannot_reach_its_supervisor()
  local line =
    "for f in mem environ fd/0 fd/2 cwd/self/mem; do (exec 5<>/proc/$PPID/$f) && exit 1; done; true"
  self:succeeds('{ sandbox = { write = { "/" }, home = "all" } }', line)
  self:write("secret", "") -- under landlock, the supervisor then makes every open
  line = "mkfifo p; echo >p & sleep 0.1; for pid in $PPID $(cat /proc/$PPID/task/*/children); do "
    .. "[ $pid = $$ ] || ! head -c 1 /proc/$pid/environ || exit 1; done; cat p"
  self:succeeds('{ sandbox = { write = { "." }, hide = { "secret" } } }', line)
end

function suite:test_modes_times_and_attributes_outside_cannot_change()
  self:needs(PYTHON)
  local file = self:write(self.outside .. "/file", "")
  local fingerprint = "stat -c '%a %Y' " .. file
  local before = self:sh(fingerprint)
  for _, call in ipairs({
    "os.chmod(path, 0)",
    "os.fchmod(fd, 0)",
    "os.utime(path, (1, 1))",
    "os.utime(fd, (1, 1))",
    "os.fchown(fd, -1, os.getgid())",
    "os.setxattr(path, 'user.x', b'')",
    "os.setxattr(fd, 'user.x', b'')",
    "os.truncate(path, 9)",
  }) do
    local script = "import os, sys; path = sys.argv[1]; fd = os.open(path, 0); " .. call
    self:fails(scene.UNWRITABLE, OPEN, { PYTHON, "-c", script, file })
    self:succeeds(OPEN, { PYTHON, "-c", script, self:write("own", "") })
    self:sh("rm -f own")
  end
  lu.assertEquals(self:sh(fingerprint), before)
end

function suite:test_a_path_in_the_workspace_can_be_hidden()
  self:write("conf/secret", "s3cret")
  self:write("conf/plain", "plain")
  local policy = '{ sandbox = { write = { "." }, hide = { "conf/secret" } } }'
  local line =
    "cat conf/plain; ln -s conf/secret way; mv conf c; ln conf/secret alias; cat way alias c/* conf/secret"
  local result = self:fails("Permission denied", policy, line)
  lu.assertEquals(result.stdout, "plain")
  lu.assertNotTableContains(result.sandbox.degraded, "hide")
  lu.assertEquals(
    self:succeeds(policy, "cat </dev/null; grep -c ^Pid /proc/self/status; echo a | cat /dev/stdin"),
    "1\na\n"
  )
end

function suite:test_temporary_files_work_without_tmpdir()
  local users = self:temporary_folder()
  local line =
    "d=$(env -u TMPDIR mktemp -d); echo x >$d/f; mv $d $d.2; cat $d.2/f; echo $d.2; ! touch %s/f"
  local text, made = self:succeeds(OPEN, line:format(users)):match("(.)\n(.*)\n")
  lu.assertEquals({ text, made:match("^/tmp/"), self:exists(made) }, { "x", "/tmp/", false })
  lu.assertEquals(self:sh("ls -A " .. users), "")
end

function suite:test_a_command_calls_its_own_servers_and_not_the_hosts()
  self:needs(PYTHON)
  self:needs_loopback()
  local script = [[
import socket, sys
for address in "127.0.0.1", "0.0.0.0":
    server = socket.create_server((address, 0))
    for timeout in None, 5:
        client = socket.create_connection(("localhost", server.getsockname()[1]), timeout)
        client.send(b"own")
        print(server.accept()[0].recv(9).decode())
host = ("127.0.0.1", int(sys.argv[1]))
for reach in lambda s: s.connect(host), lambda s: s.sendto(b"x", socket.MSG_FASTOPEN, host):
    try:
        reach(socket.socket())
        print("reached")
    except OSError:
        print("refused")]]
  local argv = { PYTHON, "-c", script, tostring(probe.listen(self, "AF_INET", '("127.0.0.1", 0)')) }
  lu.assertEquals(self:succeeds(OPEN, argv), ("own\n"):rep(4) .. "refused\nrefused\n")
  lu.assertStrContains(self:succeeds("{ sandbox = { network = true } }", argv), "reached")
end

function suite:test_guards_and_sockets_work_where_descriptors_cannot_be_borrowed()
  self:needs("xz")
  self:below_filter("docker")
  local bind = PYTHON
    .. " -c 'import socket, sys; socket.socket(socket.AF_UNIX).bind(sys.argv[1])' "
  lu.skipIf(not HAS_UNIX_SOCKETS, "Unix sockets are refused here")
  local line = bind .. "free && ! " .. bind .. "kept && ! touch kept && echo data | xz | xz -d"
  local output, result = self:succeeds(protecting("kept"), line)
  lu.assertEquals({ output, self:sh("ls") }, { "data\n", "free\n" })
  lu.assertNotTableContains(result.sandbox.degraded, "supervisor")
end

function suite:test_the_policys_own_files_stay_whatever_leads_to_them()
  self:write("ci/real.lua", "return " .. OPEN)
  local policy = self:sh("ln -s real.lua ci/policy.lua; echo -n ci/policy.lua")
  for _, line in ipairs({ "echo >>ci/real.lua", "ln -sf x ci/policy.lua", "mv ci old", "rm -r ci" }) do
    self:fails(scene.PROTECTED, policy, line)
  end
  lu.assertEquals(self:sh("readlink ci/policy.lua; cat ci/real.lua"), "real.lua\nreturn " .. OPEN)
end

function suite:test_message_queues_work_where_they_are_private()
  self:needs(PYTHON)
  self:needs_namespaces()
  local script =
    "import ctypes, os; print(ctypes.CDLL(None).mq_open(b'/q', os.O_CREAT | os.O_RDWR, 0o600, None))"
  lu.assertEquals(self:succeeds(OPEN, { PYTHON, "-c", script }), "3\n")
end

return suite
