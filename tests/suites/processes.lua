-- Starting, timing and ending commands, in every test bed.
local lu = require "luaunit"
local scene = require "support.scene"

local suite = scene.suite()

local POLICIES = { "{}", "{ sandbox = false }" }

function suite:test_auto_chooses_the_engine_that_this_bed_allows()
  lu.assertEquals(self:run("{}", "true").sandbox.engine, scene.engine)
  lu.assertEquals(self:run("{ sandbox = false }", "true").sandbox.engine, "none")
end

function suite:test_a_timeout_ends_a_pipeline_and_keeps_the_output()
  for _, policy in ipairs(POLICIES) do
    local marker = scene.marker()
    local result = self:times_out(policy, "echo clue; echo ready >&2; sleep " .. marker .. " | cat")
    lu.assertEquals(result.stdout, "clue\n")
    lu.assertStrMatches(result.message, ".*timed out after %d+s")
    lu.assertEquals(scene.sleepers(marker), 0)
  end
end

function suite:test_a_timeout_sends_term_to_detached_children_too()
  local line =
    [[setsid sh -c 'trap "echo told; exit" TERM; sleep 99 & echo ready >&2; wait' & sleep 99]]
  for _, policy in ipairs({ "{ grace = 60 }", "{ grace = 60, sandbox = false }" }) do
    lu.assertEquals(self:times_out(policy, line).stdout, "told\n")
  end
end

function suite:test_what_ignores_term_is_killed_after_the_grace()
  local line = "trap '' TERM; echo ready >&2; sleep 99"
  lu.assertEquals(self:times_out('{ grace = "100ms" }', line).signal, 9)
end

function suite:test_silence_times_out_and_output_does_not()
  local result = scene.in_time(function(seconds)
    return self:run(
      ("{ idle_timeout = %d }"):format(seconds),
      "echo once; echo ready >&2; sleep 99"
    )
  end)
  lu.assertEquals({ result.status, result.stdout }, { "timeout", "once\n" })
  lu.assertStrContains(result.message, "without output")
  self:succeeds('{ idle_timeout = "2s" }', "for i in {1..25}; do echo $i; sleep 0.1; done")
end

function suite:test_the_deadline_holds_while_luaexec_is_stopped()
  local marker = scene.marker()
  local running = self:start({ "--timeout", "2s", "readonly", "sleep", marker })
  scene.await_sleepers(marker, 1)
  running.process:signal(19)
  scene.await_sleepers(marker, 0)
  running.process:signal(18)
  lu.assertEquals(running.wait().exit_code, 124)
end

function suite:test_background_children_end_with_the_first_process()
  for _, policy in ipairs(POLICIES) do
    local marker = scene.marker()
    local line = ("sleep %s & (setsid sleep %s &); sleep 0.1; echo done"):format(marker, marker)
    lu.assertEquals(self:succeeds(policy, line), "done\n")
    lu.assertEquals(scene.sleepers(marker), 0)
  end
end

function suite:test_nothing_survives_a_sigkill_of_luaexec()
  for _, policy in ipairs(POLICIES) do
    local marker = scene.marker()
    -- The shell stays, so that the test's own keeper cleans up nothing.
    local script = [["$0" "$1" "setsid sleep $2 & sleep $2" & echo $! >pid; sleep 99]]
    self:spawn({ "sh", "-c", script, scene.program, self:policy(policy), marker })
    scene.await_sleepers(marker, 2)
    self:sh("kill -9 $(cat pid)")
    scene.await_sleepers(marker, 0)
  end
end

function suite:test_a_command_cannot_kill_its_keeper()
  local marker = scene.marker()
  local line = ("setsid sleep %s & kill -9 $PPID; sleep 0.1; echo alive"):format(marker)
  lu.assertEquals(self:succeeds("{}", line), "alive\n")
  lu.assertEquals(scene.sleepers(marker), 0)
  local unguarded = self:run("{ sandbox = false }", "kill -9 $PPID; sleep 5")
  lu.assertEquals(unguarded.status, "error")
  lu.assertStrContains(unguarded.message, "keeps the command")
end

function suite:test_death_by_a_signal_has_no_exit_code()
  local result = self:fails("SIGKILL", "{}", "echo half; kill -9 $$")
  lu.assertEquals({ result.signal, result.stdout, result.exit_status }, { 9, "half\n", 137 })
  lu.assertNil(result.exit_code)
end

function suite:test_sigterm_reaches_the_command_and_is_never_success()
  local marker = scene.marker()
  local policy = self:policy("{ grace = 60 }")
  local running =
    self:start({ policy, "trap 'echo got it; exit 0' TERM; sleep " .. marker .. " & wait" })
  scene.await_sleepers(marker, 1)
  running.process:signal(15)
  local outcome = running.wait()
  lu.assertEquals({ outcome.stdout, outcome.exit_code }, { "got it\n", 130 })
end

function suite:test_sigint_is_the_commands_to_handle()
  local marker = scene.marker()
  local handled = self:start({ "readonly", "trap 'echo tidy; exit 3' INT; sleep " .. marker })
  local plain = self:start({ "readonly", "sleep", marker })
  scene.await_sleepers(marker, 2)
  handled.process:signal(2)
  plain.process:signal(2)
  lu.assertEquals({ handled.wait().exit_code, handled.wait().stdout }, { 3, "tidy\n" })
  lu.assertEquals(plain.wait().exit_code, 130)
end

function suite:test_unread_stdin_is_no_error_and_does_not_hold_up_a_timeout()
  local policy = '{ before = function(request) request.stdin = ("x"):rep(1024):rep(10 << 10) end }'
  self:succeeds(policy, { "true" })
  lu.assertEquals(
    self:run(policy, { "sleep", "99" }, { flags = { "--timeout", "1s" } }).status,
    "timeout"
  )
  lu.assertEquals(self:run(policy, "cat").stdout_bytes, 10 << 20)
end

function suite:test_ignored_and_blocked_signals_are_not_inherited()
  local script =
    [[trap '' PIPE INT HUP; "$0" readonly 'yes | head -1; grep ^Sig[IB] /proc/self/status']]
  local outcome = self:spawn({ "bash", "-c", script, scene.program }).wait()
  lu.assertEquals(outcome.stderr, "")
  lu.assertEquals(outcome.stdout, "y\nSigBlk:\t0000000000000000\nSigIgn:\t0000000000000000\n")
end

function suite:test_only_the_standard_descriptors_are_inherited()
  for _, policy in ipairs(POLICIES) do
    local script = [[exec 7</dev/null 200>/dev/null; "$0" "$1" ls /proc/self/fd]]
    local outcome = self:spawn({ "bash", "-c", script, scene.program, self:policy(policy) }).wait()
    lu.assertEquals(outcome.stdout, "0\n1\n2\n3\n") -- 3 is the listing itself
  end
end

function suite:test_the_command_may_use_every_cpu_that_the_caller_may()
  lu.assertEquals(self:succeeds("{}", { "nproc" }), self:sh("nproc"))
end

function suite:test_an_argv_arrives_exactly()
  local argv = { "printf", "[%s]", "a b", "", "$HOME", "*", "-c", "é\n" }
  lu.assertEquals(self:succeeds("{}", argv), "[a b][][$HOME][*][-c][é\n]")
end

function suite:test_a_program_is_searched_in_the_commands_own_path()
  self:write("bin/only-here", "#!/bin/sh\necho found\n")
  self:sh("chmod +x bin/only-here")
  local flags = { "--env", "PATH=/nowhere:" .. self:path("bin") }
  lu.assertEquals(self:succeeds("{}", { "only-here" }, { flags = flags }), "found\n")
end

function suite:test_what_is_missing_at_the_start_is_named()
  self:sh("mkdir bin; echo '#!/no/such/shell' | tee bin/orphan >bin/true; chmod +x bin/*")
  local options = { env = { PATH = self:path("bin") .. ":/usr/bin:/bin" } }
  for _, program in ipairs({ "orphan", "bin/orphan" }) do
    local result = self:run("{}", { program }, options)
    lu.assertEquals(result.exit_status, 127)
    lu.assertStrContains(result.message, program .. ": its interpreter was not found")
  end
  self:succeeds("{}", { "true" }, options)
  local narrow = self:run('{ sandbox = { read = { "." } } }', { "no-such-program" })
  lu.assertStrContains(narrow.message, "not found within sandbox.read")
end

function suite:test_a_failure_to_start_is_not_the_commands_failure()
  self:write("plain", "echo no\n")
  self:write("headless", "echo no\n")
  self:sh("chmod +x headless")
  for program, status in pairs({
    ["no-such-program"] = 127,
    ["./plain"] = 126,
    ["./headless"] = 126,
  }) do
    local result = self:run("{}", { program })
    lu.assertEquals({ result.status, result.exit_status }, { "error", status })
    lu.assertStrContains(result.message, "could not start: " .. program)
    lu.assertNil(result.exit_code)
  end
  lu.assertEquals(self:fails(127, "{}", "exit 127").exit_code, 127)
  lu.assertEquals(self:run('{ shell = "no-such-shell" }', "true").exit_status, 125)
end

function suite:test_a_command_too_long_for_exec_is_a_clear_error()
  local policy = '{ before = function(request) request.command = ": " .. ("x"):rep(200000) end }'
  local result = self:run(policy, "true")
  lu.assertEquals(result.exit_status, 125)
  lu.assertStrContains(result.message, "too long for exec")
end

function suite:test_usage_counts_the_whole_tree()
  self:needs("python3")
  local hog = "import time; b = b'x' * (64 << 20)\nwhile time.process_time() < 0.3: pass"
  local _, result = self:succeeds("{}", ('python3 -c "%s"; true'):format(hog))
  lu.assertTrue(result.usage.cpu_ms >= 290 and result.duration_ms >= 250)
  lu.assertTrue(result.usage.max_rss_bytes >= 64 << 20)
end

function suite:test_cpu_time_is_limited()
  local result = self:fails(
    "SIGXCPU",
    "{ limits = { cpu_time = 1 } }",
    "ulimit -c 0; while ((SECONDS < 25)); do :; done"
  )
  lu.assertEquals(result.limit, "cpu_time")
end

function suite:test_file_size_is_limited()
  local line = "ulimit -c 0; head -c 5000 /dev/zero >big"
  self:succeeds("workspace", line)
  local result = self:fails(153, '{ extends = "workspace", limits = { file_size = "1k" } }', line)
  lu.assertEquals({ result.limit, #self:read("big") }, { "file_size", 1024 })
end

function suite:test_open_files_is_limited_and_cannot_be_raised()
  local policy = "{ limits = { open_files = 32 } }"
  lu.assertEquals(self:succeeds(policy, "ulimit -n 64; ulimit -n"), "32\n")
end

return suite
