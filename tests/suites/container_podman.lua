-- The podman engine, with real containers.
local lu = require "luaunit"
local lx = require "luaexec"

local core = require "luaexec.core"
local hosts = require "support.hosts"
local podman = require "support.podman"
local pretend_selinux = require "support.selinux"
local probe = require "support.probe"
local scene = require "support.scene"

local suite = scene.suite()

local engine, obstacle

-- `sandbox` is added to the engine's own settings.
local function on_podman(base, sandbox, more)
  local fields = engine.sandbox:gsub(" }$", ", ") .. (sandbox or "") .. " }"
  return ('{ extends = "%s", sandbox = %s, %s }'):format(base, fields, more or "")
end

local function workspace_policy(sandbox, more)
  return on_podman("workspace", sandbox, 'shell = "sh", ' .. (more or ""))
end

function suite:setUp()
  getmetatable(self).setUp(self)
  obstacle = obstacle or not engine and podman.obstacle()
  lu.skipIf(obstacle, obstacle)
  engine = engine
    or podman.set_up(
      ("%s/luaexec-podman-%08x"):format(lx.stat("/var/tmp").path, math.random(0) >> 32)
    )
  self.env.PATH = engine.env.PATH
end

-- No test may leave a container.
function suite:tearDown()
  getmetatable(self).tearDown(self)
  lu.assertEquals(engine and engine:containers() or {}, {})
end

function suite.teardownClass()
  if engine then
    engine:tear_down()
  end
end

-- Starts a command that ignores TERM, under a shell that outlives luaexec.
function suite:start_stubborn(marker)
  local script = '"$0" "$1" -- sleep "$2" & echo $! >pid; wait $!; echo $? >status; exec sleep 170'
  self:spawn({ "sh", "-c", script, scene.program, self:policy(on_podman("container")), marker })
  scene.eventually("the container runs", function()
    return scene.sleepers(marker) == 1 and self:read("pid")
  end)
  lu.assertEquals(#engine:containers(), 1)
end

function suite:test_the_guards_hold_with_the_options_for_selinux()
  pretend_selinux(self)
  self:write("kept/file", "kept\n")
  self:write("secret", "secret\n")
  for _, beyond in ipairs({ "", ("read = { %q }, "):format(self.outside) }) do
    local sandbox = beyond
      .. 'user = "0", write = { "." }, protect = { "kept" }, hide = { "secret" }'
    local line = ("cd %s; touch made; echo x >kept/file; cat secret kept/file; rm made"):format(
      self.workspace
    )
    lu.assertEquals(self:succeeds(on_podman("container", sandbox, 'shell = "sh"'), line), "kept\n")
  end
end

-- The container has this machine's programs, and podman's default seccomp profile.
function suite:test_luaexec_does_real_work_inside_a_container()
  lu.skipIf(scene.sanitized, "the sanitizers' library is not preloaded in there")
  local argv = { engine.program, "run", "--rm", "--network=none", "--workdir", scene.source }
  table.move(engine.extra_args, 1, #engine.extra_args, #argv + 1, argv)
  for _, path in ipairs({ "/usr", "/lib", "/lib64", "/etc", scene.source, scene.build }) do
    argv[#argv + 1] = lx.stat(path) and ("--volume=%s:%s:ro"):format(path, path)
  end
  local script = [[export LUAEXEC_BUILD=$0 HOME=/var/tmp/home PATH=/usr/bin; mkdir $HOME
    "$0/luaexec" --json readonly true
    LUAEXEC_ENGINE=landlock lua5.4 tests/main.lua "$@"]]
  table.move(
    { "--volume=" .. self.outside .. ":/var/tmp", engine.image, "bash", "-ec", script, scene.build },
    1,
    6,
    #argv + 1,
    argv
  )
  for _, pattern in ipairs(scene.scale({ "commits", "python", "make", "server", "race" }, {})) do
    table.move({ "-p", pattern }, 1, 2, #argv + 1, argv)
  end
  table.move({ "tests/suites/real_work.lua", "tests/suites/supervisor.lua" }, 1, 2, #argv + 1, argv)
  local outcome = self:spawn(argv).wait()
  lu.assertEquals(outcome.exit_code, 0, outcome.stdout .. outcome.stderr)
  local report = lx.json.decode(outcome.stdout:match("[^\n]*")).sandbox
  lu.assertEquals(report.engine, "landlock")
  lu.assertNotTableContains(report.degraded, "supervisor")
  lu.assertStrMatches(outcome.stdout, ".*\n[1-9]%d* passed, 0 failed.*")
end

function suite:test_the_container_policy_is_locked_down()
  local note = self:write("note", "private")
  local output, result = self:succeeds(
    on_podman("container"),
    ([[
import json, os, shutil, subprocess
status = dict(line.split(":\t") for line in open("/proc/self/status").read().splitlines() if ":\t" in line)
tmp = os.statvfs("/tmp")
print(json.dumps({
  "user": [os.getuid(), os.getgid()],
  "privileges": [int(status["CapBnd"], 16), int(status["NoNewPrivs"])],
  "interfaces": os.listdir("/sys/class/net"),
  "read_only": [bool(os.statvfs(path).f_flag & os.ST_RDONLY) for path in ("/", "/run", "/tmp")],
  "tmp": [tmp.f_blocks * tmp.f_frsize >> 20, subprocess.call([shutil.copy("/bin/true", "/tmp")])],
  "leaks": [os.path.exists(%q), "PLAIN" in os.environ, "http_proxy" in os.environ],
}))]]):format(note),
    { env = { PLAIN = "1", http_proxy = "http://127.0.0.1:9" } }
  )
  lu.assertEquals(result.sandbox, { engine = "podman", degraded = {} })
  lu.assertEquals(lx.json.decode(output), {
    user = { 65534, 65534 },
    privileges = { 0, 1 },
    interfaces = { "lo" },
    read_only = { true, true, false },
    tmp = { 64, 0 },
    leaks = { false, false, false },
  })
end

function suite:test_the_manuals_example_runs_with_the_tests_own_image()
  local example = hosts.source("docs/containers.md"):match('\nreturn [^\n]*"podman"[^\n]*')
  local policy = example:gsub('image = ".-"', engine.sandbox:match("(image = .*) }$"))
  local output, result = self:succeeds(policy, "print(6 * 7)")
  lu.assertEquals({ output, result.sandbox.engine }, { "42\n", "podman" })
end

function suite:test_the_network_is_there_only_if_it_is_granted()
  local port = probe.listen(self, "AF_INET", '("127.0.0.1", 0)')
  local source = ("import socket; socket.socket().connect(('127.0.0.1', %s))"):format(port)
  self:fails("Connection refused", on_podman("container"), source)
  self:succeeds(on_podman("container", "network = true"), source)
end

function suite:test_memory_is_limited()
  local source = "kept = b'x' * (100 << 20)"
  local result = self:fails(137, on_podman("container", "", 'limits = { memory = "48m" }'), source)
  lu.assertEquals(result.limit, "memory")
  self:succeeds(on_podman("container"), source)
end

function suite:test_processes_are_limited()
  local flood = { "sh", "-c", "for i in $(seq 30); do sleep 99 & done" }
  local result = self:fails(
    "Resource temporarily unavailable",
    on_podman("container", "", "limits = { pids = 20 }"),
    flood
  )
  lu.assertStrContains(result.stderr, "fork")
  self:succeeds(on_podman("container"), flood)
end

function suite:test_the_engines_failure_is_not_the_commands()
  lu.assertEquals(self:fails(125, on_podman("container"), "raise SystemExit(125)").exit_code, 125)
  local no_image = self:run(on_podman("container", 'image = "localhost/absent"'), "pass")
  lu.assertEquals({ no_image.status, no_image.exit_code }, { "error" })
  lu.assertStrContains(no_image.message, "localhost/absent")
  local no_program = self:run(on_podman("container"), { "absent" })
  lu.assertEquals(no_program.status, "error")
  lu.assertStrContains(no_program.message, "not found")
end

function suite:test_a_program_may_stop_reading_its_source()
  local policy = self:policy(on_podman("container", "", 'shell = { "sh" }'))
  local source = "exit 7\n" .. ("# more\n"):rep(300000)
  local outcome = self:luaexec({ policy }, { stdin = source })
  lu.assertEquals(outcome.exit_code, 7, outcome.stderr)
end

function suite:test_a_timeout_keeps_the_output_and_ends_the_container()
  local marker = scene.marker()
  local source =
    "import os; print('clue'); os.write(2, b'ready'); os.execlp('sleep', 'sleep', '%s')"
  local result = self:times_out(on_podman("container", "", "grace = 0.1"), source:format(marker))
  lu.assertEquals({ result.stdout, result.hints }, { "clue\n", {} })
  lu.assertEquals(scene.sleepers(marker), 0)
end

function suite:test_a_timeout_while_the_container_is_being_made_leaves_nothing()
  local marker = scene.marker()
  for _, time in ipairs({ 0.02, 0.1, 0.2, 0.3, 0.45 }) do
    local policy = on_podman("container", "", ("timeout = %g, grace = 0"):format(time))
    lu.assertEquals(self:run(policy, { "sleep", marker }).status, "timeout")
    lu.assertEquals({ engine:containers(), scene.sleepers(marker) }, { {}, 0 })
  end
end

function suite:test_a_cancel_ends_the_container()
  local marker = scene.marker()
  self:start_stubborn(marker)
  self:sh('kill -TERM "$(cat pid)"')
  scene.eventually("luaexec ends", function()
    return self:read("status") == "130\n"
  end)
  lu.assertEquals({ engine:containers(), scene.sleepers(marker) }, { {}, 0 })
end

function suite:test_the_container_goes_when_luaexec_is_killed()
  local marker = scene.marker()
  self:start_stubborn(marker)
  self:sh('kill -KILL "$(cat pid)"')
  scene.eventually("the container goes", function()
    return scene.sleepers(marker) == 0 and not engine:containers()[1]
  end)
end

function suite:test_variables_arrive_whole_and_secrets_are_redacted()
  local odd = [[ "a b" \n $x # 'é' ]]
  local flags = { "--env", "ODD=" .. odd, "--env", "DEMO_TOKEN=hunter2-hunter2" }
  local command = 'printf "%s|" "$ODD" "$DEMO_TOKEN" "$LINES_"; ls /proc/self/fd | wc -l'
  local output =
    self:succeeds(workspace_policy(), command, { flags = flags, env = { LINES_ = "a\nb" } })
  lu.assertEquals(output, odd .. "|[REDACTED]|a\nb|4\n")
end

function suite:test_the_workspace_is_writable_only_if_the_policy_says_so()
  self:write("note", "seen")
  local command = "cat note && echo made >file"
  lu.assertEquals(
    self:fails("Read-only file system", on_podman("readonly", "", 'shell = "sh"'), command).stdout,
    "seen"
  )
  lu.assertFalse(self:exists("file"))
  self:succeeds(workspace_policy(), command)
  lu.assertEquals(core.files.stat(self:path("file")).uid, (core.identity()))
end

function suite:test_a_workspace_may_have_an_odd_name()
  local folder = self:write('a, "b":é=c/note', "seen"):match("^(.*)/")
  lu.assertEquals(self:succeeds(workspace_policy(), "cat note", { cwd = folder }), "seen")
end

function suite:test_hidden_paths_are_out_of_sight()
  self:write("keys/one", "first")
  self:write("two", "second")
  local command = "cat keys/one two; true"
  lu.assertEquals(self:succeeds(workspace_policy('hide = { "keys", "two" }'), command), "")
  lu.assertEquals(self:succeeds(workspace_policy(), command), "firstsecond")
end

function suite:test_a_protected_path_can_be_neither_changed_nor_moved_aside()
  self:write("conf/main", "kept")
  local command = "echo changed >conf/main; mv conf aside; true"
  self:succeeds(workspace_policy('protect = { "conf/main" }'), command)
  lu.assertEquals(self:read("conf/main"), "kept")
  self:succeeds(workspace_policy(), command)
  lu.assertEquals(self:read("aside/main"), "changed\n")
end

function suite:test_a_protected_path_that_was_absent_is_removed_again()
  local result = self:fails(
    "protected paths changed",
    workspace_policy('protect = { "absent" }'),
    "touch absent"
  )
  lu.assertEquals({ result.tampered, self:exists("absent") }, { { "absent" }, false })
end

function suite:test_a_lasting_tmp_and_the_cache_last()
  local policy = workspace_policy("", 'env = { set = { CACHE = "{{cache}}" } }')
  self:succeeds(policy, 'echo one >/tmp/a; echo two >"$CACHE/b"')
  lu.assertEquals(self:succeeds(policy, 'cat /tmp/a "$CACHE/b"'), "one\ntwo\n")
end

-- podman may lose the output of a command that leaves input unread, so this one reads it all.
function suite:test_a_terminal_reaches_into_the_container()
  local policy = lx.quote(self:policy(workspace_policy()))
  local terminal = self:on_terminal(([["$0" %s 'tty; read word; echo "<$word>"']]):format(policy))
  terminal.expect("/dev/pts/")
  terminal.type("typed\r")
  lu.assertStrContains(terminal.wait().stdout, "<typed>")
end

return suite
