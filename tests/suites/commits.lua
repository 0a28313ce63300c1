-- The writer under patches and transactions, stopped at each of its steps, in every test bed.
local lu = require "luaunit"
local scene = require "support.scene"
local state = require "luaexec.workspace.state"
local stepper = require "support.stepper"
local trees = require "support.trees"

local suite = scene.suite()

local RESET = [[chmod -R u+w .; find . -mindepth 1 -delete; rm -rf $STATE/luaexec/*/displaced
  mkdir -p src/deep; echo one >src/a; echo two >src/deep/b; echo keep >keep; echo last >z; ]]

local LINE = [[echo new >>src/a; rm -r src/deep keep; mkdir keep; echo x >keep/f; echo y >src/deep
  echo added >added; echo new >>z; chmod 550 src keep]]

local PATCH = [[*** Begin Patch
*** Update File: src/a
+new
*** Update File: src/deep/b
*** Move to: moved/b
*** Delete File: keep
*** Update File: z
+new
*** End Patch]]

local MOVES = "renameat2 fsync"

-- The tree before and after each work.
local outcomes = {}

-- Calls `test` for a patch and for a transaction, with the state on each of two file systems.
function suite:for_each_kind(test)
  local far = self:temporary_folder("/dev/shm")
  for _, work in ipairs({ PATCH, scene.engine == "namespaces" and LINE or nil }) do
    for _, folder in ipairs({ self.outside, far }) do
      self.env.XDG_STATE_HOME, self.env.STATE, self.is_far = folder, folder, folder == far
      if not outcomes[work] then
        self:reset()
        local before = self:tree()
        lu.assertTrue(stepper.start(self, work, "fsync", "error=EIO", 999):result().ok)
        outcomes[work] = { before, self:tree() }
      end
      self.before, self.after = table.unpack(outcomes[work])
      test(work)
    end
  end
end

function suite:tearDown()
  getmetatable(self).tearDown(self)
  local stops = self.stops
  self.stops = nil
  lu.assertNotEquals(stops, 0)
end

function suite:reset()
  self:sh(RESET .. trees.AGE)
end

function suite:tree()
  return self:sh(trees.DESCRIBE)
end

function suite:at_each_step(work, calls, visit)
  local stops = stepper.at_each_step(self, work, calls, function()
    self:reset()
  end, visit)
  self.stops = (self.stops or 0) + stops
end

function suite:next_hints(policy)
  return table.concat(select(2, self:succeeds(policy or "workspace", "true")).hints, "\n")
end

-- Whether the text is in the workspace, or in a place that the hints name.
function suite:holds(text, hints)
  local places = table.concat(hints, "\n"):match("is in ([^\n]*)") or ""
  local search = ("grep -rqs %s . %s"):format(text, (places:gsub(" and in ", " ")))
  return self:spawn({ "sh", "-c", search }).wait().exit_code == 0
end

function suite:test_a_commit_that_is_killed_at_any_step_is_whole_or_undone()
  local endings = {}
  self:for_each_kind(function(work)
    self:at_each_step(work, MOVES .. " renameat unlinkat", function(run, step)
      run:kill()
      local hints, now = self:next_hints(), self:tree()
      local ending = hints:match("finished")
        or hints:match("undone")
        or now == self.after and "finished"
      lu.assertEquals(now, ending == "finished" and self.after or self.before, step)
      endings[ending or "none"] = true
    end)
  end)
  lu.assertTrue(endings.finished and endings.undone)
end

function suite:test_a_commit_needs_no_next_request_if_only_luaexec_is_killed()
  self:for_each_kind(function(work)
    self:at_each_step(work, "renameat2", function(run, step)
      run:orphan()
      local now, hints = self:tree(), self:next_hints("readonly")
      lu.assertEquals(now, hints:find("finished") and self.after or self.before, step)
      lu.assertStrMatches(hints, "an interrupted commit was %a+")
    end)
  end)
end

function suite:test_a_result_is_true_if_only_the_worker_is_killed()
  self:for_each_kind(function(work)
    self:at_each_step(work, MOVES, function(run, step)
      run:signal("KILL", run.stopped)
      local result = run:resume()
      lu.assertEquals(self:tree(), result.ok and self.after or self.before, step)
    end)
  end)
end

function suite:test_a_cancel_undoes_a_commit_that_is_not_over()
  self:for_each_kind(function(work)
    self:reset()
    local run = stepper.start(self, work, "renameat2", "signal=STOP", 2)
    run:await_stop()
    run.server:notify("cancel", { id = run.id })
    local later = run.server:send("check", { command = "true" })
    scene.eventually("the cancel", function()
      return run.server.replies[later]
    end)
    lu.assertEquals({ run:resume().status, self:tree() }, { "cancelled", self.before })
  end)
end

function suite:test_a_commit_that_finds_the_disk_full_changes_nothing()
  local failures = 0
  self:for_each_kind(function(work)
    for call in ("renameat2 fsync sendfile"):gmatch("%S+") do
      for nth in stepper.uses() do
        self:reset()
        local run = stepper.start(self, work, call, "error=ENOSPC", nth)
        local result = run:result()
        if not run:traced("INJECTED") then
          break
        end
        self:next_hints()
        lu.assertEquals(self:tree(), result.ok and self.after or self.before, call .. nth)
        failures = failures + ((result.message or result.text or ""):find("No space") and 1 or 0)
      end
    end
  end)
  lu.assertTrue(failures > 0)
end

function suite:test_a_really_full_disk_changes_nothing()
  self:needs_namespaces()
  self:needs("unshare")
  local script = [[mount -t tmpfs -o size=256k small "$PWD"; cd "$PWD"; echo old >a; echo old >b
    "$0" "$1" 'echo new >a; head -c 1M /dev/zero >b'; echo $?; ls -A; cat a b]]
  local policy = self:policy(stepper.POLICY)
  local outcome =
    self:spawn({ "unshare", "-Urm", "bash", "-c", script, scene.program, policy }).wait()
  lu.assertEquals(outcome.stdout, "125\na\nb\nold\nold\n")
  lu.assertStrContains(outcome.stderr, "nothing landed: cannot write b: No space left on device")
end

function suite:test_a_save_at_any_step_is_never_lost_and_no_file_is_ever_missing()
  self:for_each_kind(function(work)
    for _, save in ipairs({ "echo SAVED >>z", "echo SAVED >../outside/new; mv ../outside/new z" }) do
      self:at_each_step(work, MOVES, function(run, step)
        self:sh("test -f src/a -a -f z; " .. save)
        local result = run:resume()
        lu.assertStrContains(self:read("z"), "SAVED", false, step)
        lu.assertEquals(self:read("src/a"), result.ok and "one\nnew\n" or "one\n", step)
      end)
    end
  end)
end

function suite:test_a_write_to_a_file_that_was_open_all_along_is_kept()
  self:for_each_kind(function(work)
    self:reset()
    local file <close> = assert(io.open(self:path("z"), "a"))
    local result = stepper.start(self, work, "fsync", "error=EIO", 999):result()
    assert(file:write("LATE\n")):flush()
    lu.assertStrContains(result.hints[1], "another version of z is in")
    lu.assertTrue(result.ok and self:holds("LATE", result.hints))
  end)
end

function suite:test_a_folder_that_gains_a_file_meanwhile_keeps_it_and_its_time()
  self:needs_namespaces()
  self.env.STATE = self.outside
  self:at_each_step("echo new >>z; rm -r src", MOVES, function(run, step)
    local adds = self:exists("src")
    self:sh("echo mine >mine; ! test -d src || echo ADDED >src/deep/new")
    lu.assertEquals(run:resume().ok, not adds, step)
    lu.assertEquals(self:exists("src/deep/new"), adds, step)
    lu.assertEquals(self:sh("find . -maxdepth 0 -newermt @2000"), ".\n", step)
  end)
end

function suite:test_git_clean_during_or_after_a_commit_loses_no_file()
  self:needs_namespaces()
  self:needs("git")
  local reset = [[find . -mindepth 1 -delete; git init -q; mkdir a b; touch a/.keep b/.keep
    git add .; for n in 1 2 3; do echo work-$n >a/$n; done; git add a/1 a/2 a/3]]
  for _, folder in ipairs({ self.outside, self:temporary_folder("/dev/shm") }) do
    self.env.XDG_STATE_HOME = folder
    for _, is_killed in ipairs({ false, true }) do
      stepper.at_each_step(self, "mv a/* b/", "renameat2", function()
        self:sh(reset)
      end, function(run, step)
        if is_killed then
          run:kill()
        end
        self:sh(is_killed and "git checkout -q . && git clean -fdqx" or "git clean -fdq")
        lu.assertFalse(not is_killed and run:resume().ok, step)
        self:next_hints()
        lu.assertEquals(
          self:sh("ls -A . b | xargs; cat a/*"),
          ".: .git a b b: .keep\nwork-1\nwork-2\nwork-3\n",
          step
        )
      end)
    end
  end
end

function suite:test_recovery_removes_no_file_whose_old_version_is_gone()
  self:needs_namespaces()
  self.env.XDG_STATE_HOME = self:temporary_folder("/dev/shm")
  self:sh("echo only >a; echo other >b")
  local run = stepper.start(self, "mv a c; mv b d", "renameat2", "signal=STOP", 3)
  run:await_stop()
  run:kill()
  self:sh("rm -r .luaexec-stage-*")
  lu.assertStrContains(self:next_hints(), "undone in part")
  lu.assertEquals(self:sh("ls -A | xargs; cat c"), "b c d\nonly\n")
end

function suite:test_only_a_request_that_may_write_recovers_and_it_leaves_later_work_alone()
  self.env.STATE = self.outside
  self:reset()
  local run = stepper.start(self, PATCH, "renameat2", "signal=STOP", 2)
  run:await_stop()
  run:kill()
  self:sh("echo later >>src/a")
  local half = self:tree()
  for _, policy in ipairs({ "readonly", '{ sandbox = { write = { "src" } } }' }) do
    lu.assertStrContains(self:next_hints(policy), "may hold part of an interrupted commit")
  end
  local below = self:run("workspace", "true", { flags = { "-C", "src" } })
  lu.assertStrContains(below.hints[1], "may hold part of an interrupted commit")
  self:run("workspace", "true", { flags = { "--dry-run" } })
  lu.assertEquals(self:tree(), half)
  local hints = self:next_hints()
  lu.assertEquals({ self:read("src/a"), self:exists("moved") }, { "one\nnew\nlater\n", false })
  lu.assertEquals(self:read(hints:match("of src/a is in (.*)") .. self:path("src/a")), "one\n")
end

function suite:test_a_commit_that_is_stopped_holds_up_a_command_only_for_a_while()
  self.env.STATE = self.outside
  self:reset()
  local run = stepper.start(self, PATCH, "renameat2", "signal=STOP", 1)
  run:await_stop()
  lu.assertStrContains(self:next_hints("readonly"), "in the middle of a commit")
  lu.assertTrue(run:resume().ok)
end

function suite:test_a_file_system_without_exchange_works_too()
  self:for_each_kind(function(work)
    self:reset()
    lu.assertTrue(stepper.start(self, work, "renameat2", "error=EINVAL", "1+"):result().ok)
    lu.assertEquals(self:tree(), self.after)
  end)
end

function suite:test_a_file_that_is_written_in_place_is_put_back_too()
  self:sh("echo old | tee first second")
  lu.skipIf(
    self:spawn({ "chgrp", "1234", "first" }).wait().exit_code ~= 0,
    "no other group is ours"
  )
  local patch =
    "*** Begin Patch\n*** Update File: first\n+new\n*** Update File: second\n+new\n*** End Patch"
  local run = stepper.start(self, patch, "ftruncate", "signal=STOP", 1)
  run:await_stop()
  run:kill()
  lu.assertEquals(self:read("first"), "old\nnew\n")
  lu.assertEquals(self:next_hints(), "an interrupted commit was undone")
  lu.assertEquals(self:sh("cat first second; stat -c %g first"), "old\nold\n1234\n")
end

local IN_PLACE = "*** Begin Patch\n*** Add File: a\n+a\n*** Update File: z\n+new\n*** End Patch"

function suite:file_of_another_group()
  self:sh("echo old >z")
  lu.skipIf(self:spawn({ "chgrp", "1234", "z" }).wait().exit_code ~= 0, "no other group is ours")
end

function suite:test_a_save_waits_for_a_file_that_is_written_in_place()
  self:file_of_another_group()
  local run = stepper.start(self, IN_PLACE, "fcntl", "signal=STOP", "1+")
  local saving
  local result = run:visit_stops(function()
    if not saving and run:traced("F_SETLEASE, F_WRLCK%) += 0") then
      saving = self:spawn({ "sh", "-c", "echo SAVED >>z" })
      scene.eventually("the wait", function()
        return self:read("/proc/locks"):find("BREAKER")
      end)
    end
  end)
  saving.wait()
  lu.assertEquals({ result.ok, self:read("z") }, { true, "old\nnew\nSAVED\n" })
end

function suite:test_recovery_leaves_later_work_in_a_file_that_was_to_be_written_in_place()
  self:file_of_another_group()
  local run = stepper.start(self, IN_PLACE, "renameat2", "signal=STOP", 1)
  run:await_stop()
  run:kill()
  self:write("z", "days of work\n")
  lu.assertStrContains(self:next_hints(), "undone")
  lu.assertEquals({ self:read("z"), self:exists("a") }, { "days of work\n", false })
end

function suite:test_a_signal_during_a_commit_still_gives_a_true_result()
  self:needs_namespaces()
  for _, signal in ipairs({ 15, 2 }) do
    self:sh("find . -mindepth 1 -delete")
    local running = self:start({ "--json", self:policy(stepper.POLICY), "seq 3000 | xargs touch" })
    self:await("1")
    running.process:signal(signal)
    local result = require("luaexec").json.decode(running.wait().stdout)
    lu.assertEquals(self:sh("ls -A | wc -l"), result.ok and "3000\n" or "0\n")
    lu.assertTrue(result.ok or result.status == "cancelled")
  end
end

function suite:journal_path()
  return self:path("~/.local/state/luaexec/" .. state.key(self.workspace) .. "/journal")
end

-- The fixture is what the first release left when it was killed, with "@" for the workspace.
function suite:leave_first_journal()
  local fixture = scene.source .. "/tests/fixtures/journal-1"
  self:sh(("cp -r %s/workspace/. ."):format(fixture))
  self:write(self:journal_path(), (self:read(fixture .. "/journal"):gsub("@", self.workspace)))
end

function suite:test_a_version_1_journal_is_finished_without_losing_later_work()
  self:leave_first_journal()
  self:write("second", "edited since\n")
  lu.assertStrContains(self:next_hints("readonly"), "may hold part")
  local hints = self:next_hints()
  lu.assertStrContains(hints, "was finished")
  lu.assertEquals(
    self:sh("ls -A | xargs; cat first second new/file"),
    "first new second\n" .. ("new\n"):rep(3)
  )
  lu.assertEquals(self:read(hints:match("is in (.*)") .. self:path("second")), "edited since\n")
end

function suite:test_a_version_1_journal_whose_stage_is_gone_removes_nothing()
  self:leave_first_journal()
  self:sh("rm -r .luaexec-landing-*")
  lu.assertStrContains(self:next_hints(), "was left as it is")
  lu.assertEquals({ self:sh("ls -A | xargs"), self:next_hints() }, { "first second\n", "" })
end

function suite:test_a_journal_that_cannot_be_followed_stops_requests_and_says_why()
  for journal, words in pairs({
    ["return { version = 3 }"] = "is from a newer luaexec",
    ["return { version = 2 }"] = "is damaged",
    ["return { vers"] = "is damaged",
    ["\0\0\0"] = "is damaged",
    [""] = "is damaged",
  }) do
    local path = self:write(self:journal_path(), journal)
    lu.assertStrContains(self:run("readonly", "true").message, path .. " " .. words)
    os.remove(path)
    self:succeeds("readonly", "true")
  end
end

return suite
