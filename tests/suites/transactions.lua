-- Writes that are held back until the policy agrees, in every test bed.
local lu = require "luaunit"
local lx = require "luaexec"
local scene = require "support.scene"
local serve = require "support.server"
local tables = require "luaexec.base.tables"
local trees = require "support.trees"

local suite = scene.suite()

local function policy(fields)
  return ('{ extends = "workspace", sandbox = { transaction = true }, %s }'):format(fields or "")
end

local function summary(changes)
  local lines = {}
  for index, change in ipairs(changes) do
    lines[index] = ("%s %s %s %d"):format(change.change, change.path, change.type, change.size)
  end
  return lines
end

function suite:project()
  self:needs_namespaces()
  self:sh(
    "mkdir -p src/deep; echo one >src/a; echo two >src/deep/b; echo keep >keep; " .. trees.AGE
  )
  return self:sh(trees.DESCRIBE)
end

-- Runs `meanwhile` outside, after `line` has run inside and before it ends.
function suite:overlapping(line, meanwhile)
  local waits = ("%s; echo up; until test -e %s/go; do sleep 0.01; done"):format(line, self.outside)
  local running = self:start({ self:policy(policy()), waits })
  scene.eventually("up", function()
    return running.stdout:text() == "up\n"
  end)
  local seen = self:sh(meanwhile)
  self:write(self.outside .. "/go", "")
  local outcome = running.wait()
  self:sh("rm " .. self.outside .. "/go")
  return outcome, seen
end

function suite:test_nothing_runs_in_a_transaction_once_it_is_being_judged()
  local before = self:project()
  local result = self:run(
    policy([[
    run = function(plan, request, run) request.state.run = run return run(plan) end,
    success = function(_, request)
      local late = request.state.run { argv = { "rm", "keep" } }
      return late.ok, late.message
    end]]),
    "echo more >>keep"
  )
  lu.assertStrContains(result.message, "listed already")
  lu.assertEquals(self:sh(trees.DESCRIBE), before)
end

function suite:test_a_dry_run_covers_whatever_a_run_hook_starts()
  local before = self:project()
  for start, words in pairs({
    ['spawn { argv = plan.argv, sandbox = { write = { "." } } }:wait()'] = "-keep",
    ['load("workspace"):run { argv = plan.argv }'] = "-keep",
    ["spawn { argv = plan.argv }:wait()"] = "needs a sandbox",
  }) do
    local hook = ('{ run = function(plan) return require("luaexec").%s end }'):format(start)
    local outcome = self:luaexec({ "--dry-run", self:policy(hook), "rm keep" })
    lu.assertStrContains(outcome.stdout .. outcome.stderr, words)
    lu.assertEquals(self:sh(trees.DESCRIBE), before)
  end
end

function suite:test_a_setting_may_start_a_helper_in_a_dry_run()
  self:project()
  local timeout =
    'function() return require("luaexec").spawn { argv = { "true" } }:wait() and 60 end'
  self:succeeds(policy("timeout = " .. timeout), "true", { flags = { "--dry-run" } })
end

function suite:test_an_error_after_the_landing_says_that_it_was_after()
  self:project()
  local result = self:run(policy("after = function() error('oops') end"), "rm keep")
  lu.assertStrMatches(result.message, "the changes have landed, but .*oops")
  lu.assertFalse(self:exists("keep"))
end

function suite:test_without_overlays_it_is_an_error_and_never_a_plain_run()
  local lenient =
    '{ sandbox = { write = { "." }, transaction = true, engine = "landlock", on_unavailable = "warn" } }'
  lu.assertStrContains(self:run(lenient, "touch made").message, "needs the namespaces engine")
  lu.assertStrContains(
    self:run("{ sandbox = false }", "touch made", { flags = { "--dry-run" } }).message,
    "needs a sandbox"
  )
  lu.assertEquals(self:luaexec({ "serve", "--dry-run", "workspace" }).exit_code, 125)
  lu.assertEquals(self:run(policy(), "touch other").ok, scene.engine == "namespaces")
  lu.assertFalse(self:exists("made"))
end

function suite:test_the_workspace_is_untouched_until_the_end()
  local before = self:project()
  local outcome, seen =
    self:overlapping("echo new >src/a; rm keep; grep -q new src/a || exit", trees.DESCRIBE)
  lu.assertEquals(seen, before)
  lu.assertEquals(
    { outcome.exit_code, self:read("src/a"), self:exists("keep") },
    { 0, "new\n", false }
  )
end

function suite:test_failure_a_timeout_and_a_cancel_discard()
  local before = self:project()
  local failed = self:fails(1, policy(), "rm keep; false")
  lu.assertEquals(summary(failed.changes), { "deleted keep file 5" })
  lu.assertEquals(failed.hints, { "1 change was discarded with the transaction" })
  lu.assertEquals(self:run(policy('timeout = "500ms"'), "rm keep; sleep 99").status, "timeout")
  local running =
    self:start({ self:policy(policy()), "trap 'exit 0' TERM; rm keep; echo up; sleep 99 & wait" })
  scene.eventually("up", function()
    return running.stdout:text() == "up\n"
  end)
  running.process:signal(15)
  lu.assertEquals(running.wait().exit_code, 130)
  lu.assertEquals(self:sh(trees.DESCRIBE), before)
  lu.assertEquals(self:sh("find ~/.local/state/luaexec -path '*/held/*'"), "")
end

function suite:test_changes_are_listed_in_order_down_to_each_file()
  self:project()
  local _, result = self:succeeds(
    policy(),
    ": >>keep; touch keep; rm -r src/deep; echo 1 >src/a; mkdir new; ln -s a new/l"
  )
  lu.assertEquals(summary(result.changes), {
    "added new directory 0",
    "added new/l link 1",
    "modified src/a file 2",
    "deleted src/deep directory 0",
    "deleted src/deep/b file 4",
  })
  lu.assertStrContains(
    self:luaexec({ "--json", self:policy(policy()), "true" }).stdout,
    '"changes":[]'
  )
end

function suite:test_a_policy_judges_by_the_changes_and_their_contents()
  local before = self:project()
  local judging = policy([[success = function(result)
    for _, change in ipairs(result.changes) do
      if change.change == "deleted" or #change:new() < #change:old() then
        return false, change.path .. " lost " .. change:old()
      end
    end
  end, after = function(result) result.data = result.changes[1]:new() end]])
  lu.assertEquals(self:fails("src/a lost one", judging, "rm src/a").message, "src/a lost one\n")
  lu.assertEquals(self:fails("src/a lost one", judging, "echo >src/a").data, "\n")
  lu.assertEquals(self:sh(trees.DESCRIBE), before)
  lu.assertEquals(select(2, self:succeeds(judging, "echo more >>src/a")).data, "one\nmore\n")
end

function suite:test_several_runs_share_one_transaction()
  local before = self:project()
  local twice = policy(
    'run = function(plan, _, run) run(plan) return run { argv = { "grep", "-q", "good", "made" } } end'
  )
  self:fails(1, twice, "echo bad >made")
  lu.assertEquals(self:sh(trees.DESCRIBE), before)
  self:succeeds(twice, "echo good >made")
  lu.assertEquals(self:read("made"), "good\n")
end

function suite:test_only_what_the_policy_may_write_is_held_and_lands()
  self:project()
  local narrow = '{ sandbox = { write = { "src" }, transaction = true } }'
  self:fails("Read-only file system", narrow, "touch top")
  lu.assertEquals(
    summary(select(2, self:succeeds(narrow, "touch src/new")).changes),
    { "added src/new file 0" }
  )
  local wide = ("{ sandbox = { write = { %q }, transaction = true } }"):format(self.root)
  self:fails(1, wide, "touch held ../outside/plain; false")
  lu.assertEquals(
    { self:exists("src/new"), self:exists("held"), self:exists(self.outside .. "/plain") },
    { true, false, true }
  )
end

function suite:test_a_dry_run_prints_a_diff_that_patch_applies_and_discards()
  local before = self:project()
  local line = "echo changed >src/a; rm keep; echo $DEMO_TOKEN >'new file'"
  local words = { "--dry-run", "--env", "DEMO_TOKEN=0123456789", "workspace", line }
  local outcome = self:luaexec(words)
  lu.assertEquals(
    { outcome.exit_code, outcome.stderr },
    { 0, "luaexec: dry run: 3 changes discarded\n" }
  )
  lu.assertStrContains(outcome.stdout, "deleted  keep\nadded    new file\nmodified src/a\n")
  lu.assertEquals(self:sh(trees.DESCRIBE), before)
  self:sh("git apply", { stdin = outcome.stdout })
  lu.assertEquals(
    { self:read("src/a"), self:read("new file"), self:exists("keep") },
    { "changed\n", "[REDACTED]\n", false }
  )
end

function suite:test_a_change_to_a_protected_path_lands_nothing()
  self:without_supervisor()
  self:project()
  self:sh("git init -q; mkdir ../outside/conf")
  local before = self:sh(trees.DESCRIBE)
  local guarded =
    '{ extends = "workspace", sandbox = { transaction = true, protect = { "conf/x" }, hide = { ".env" } } }'
  for path, line in pairs({
    [".git/commondir"] = "echo x >.git/commondir",
    [".env"] = "mkdir .env",
    ["conf"] = "ln -s ../outside/conf conf",
  }) do
    local result = self:fails("protected paths changed", guarded, "rm keep; " .. line)
    lu.assertEquals(result.tampered, { path })
    lu.assertStrContains(result.message, path)
  end
  self:fails("Read-only file system", guarded, "echo x >.git/hooks/pre-commit")
  lu.assertEquals(self:sh(trees.DESCRIBE), before)
  self:succeeds(guarded, "mkdir conf; touch conf/y; git add -A; git commit -qm held")
  lu.assertEquals(self:sh("git status --porcelain; git log --format=%s"), "held\n")
end

function suite:test_what_somebody_else_changed_meanwhile_lands_nothing()
  self:project()
  self:sh("mkdir swap other; echo one >swap/a; echo other >other/a")
  for _, race in ipairs({
    { "echo ours >src/a", "echo theirs >src/a", "src/a" },
    { "rm -r src", "echo theirs >src/deep/new", "src/deep/new" },
    { "echo ours >both", "echo theirs >both", "both" },
    { "echo same >>both", "echo same >>both", "both" },
    { "rm both", "rm both", "both" },
    { "echo ours >>keep", "rm keep", "keep" },
    { "echo ours >>swap/a", "mv swap swapped; mv other swap", "swap/a" },
    { "echo ours >src/deep/c", "mv src/deep moved; ln -s ../../outside src/deep", "src/deep" },
  }) do
    local outcome, theirs =
      self:overlapping("touch bystander; " .. race[1], race[2] .. "\n" .. trees.DESCRIBE)
    lu.assertEquals({ outcome.exit_code, self:sh(trees.DESCRIBE) }, { 1, theirs })
    lu.assertStrMatches(outcome.stderr, ".*somebody else: .*" .. race[3] .. ".*")
  end
  lu.assertEquals(self:overlapping("echo ours >src/ours", "echo theirs >src/theirs").exit_code, 0)
end

function suite:test_a_git_folder_outside_is_read_only()
  self:needs_namespaces()
  self:sh("git init -q; git commit -q --allow-empty -m first; git worktree add -q ../tree")
  local there, commit = { flags = { "-C", "../tree" } }, "git commit -q --allow-empty -m second"
  self:fails("Read-only file system", policy(), commit, there)
  self:succeeds("workspace", commit, there)
end

function suite:test_where_an_overlay_differs_there_is_a_hint()
  self:project()
  self:needs("python3")
  lu.assertStrContains(
    self:fails(
      "Invalid cross-device link",
      policy(),
      [[python3 -c 'import os; os.rename("src", "lib")']]
    ).hints[1],
    "renamed"
  )
  self:sh("ln keep twin")
  lu.assertStrContains(
    select(2, self:succeeds(policy(), "echo more >>keep")).hints[1],
    "hard links"
  )
end

-- Gives the scene to another user, whose luaexec then runs the line. `prepare` runs as root.
function suite:as_nobody(prepare, line)
  lu.skipIf(require("luaexec.core").identity() ~= 0, "only root can make another owner's files")
  self:needs("setpriv")
  local program, held = self.outside .. "/luaexec", self:policy(policy())
  self:sh(
    ("cp %s %s; chown -R 65534:65534 ..; %s"):format(lx.quote(scene.program), program, prepare)
  )
  local become = { "setpriv", "--reuid=65534", "--regid=65534", "--clear-groups" }
  local outcome = self:spawn(tables.append(become, { program, "--json", held, line })).wait()
  return lx.json.decode(outcome.stdout)
end

function suite:test_a_file_of_another_owner_gets_a_hint()
  self:project()
  local result = self:as_nobody("chown 0 keep; chmod 666 keep", "echo more >>keep")
  lu.assertEquals({ result.status, self:read("keep") }, { "failed", "keep\n" })
  lu.assertStrContains(result.hints[1], "another owner")
  lu.assertEquals(self:as_nobody(":", "echo more >>keep").hints, {})
end

function suite:test_an_empty_folder_of_another_owner_can_be_removed()
  self:needs_namespaces()
  local result = self:as_nobody("mkdir open; mkdir -m 555 locked", "rmdir open locked")
  lu.assertEquals({ result.status, self:sh("ls -A") }, { "ok", "" }, result.message)
end

function suite:test_a_time_before_1970_lands()
  self:project()
  self:succeeds(policy(), "touch -d @-1.25 keep new src")
  lu.assertEquals(self:sh("stat -c %.2Y keep new src"), ("-1.25\n"):rep(3))
end

function suite:test_locked_files_and_hard_links_land_from_any_file_system()
  self:project()
  local elsewhere = self:sh("mktemp -d -p /dev/shm"):sub(1, -2)
  self:defer(function()
    self:sh("chmod -R u+rwx " .. elsewhere .. "; rm -rf " .. elsewhere)
  end)
  local line =
    [[mkdir -p $D/in; echo x >$D/in/f; ln $D/in/f $D/twin; mkfifo $D/pipe; ln -s f $D/link
    chmod 0 $D/in/f; chmod 500 $D/in; chmod u+w src; touch src/$D; chmod 555 src]]
  for name, state in pairs({ near = self.outside, far = elsewhere }) do
    self:succeeds(policy(), line, { env = { XDG_STATE_HOME = state, D = name } })
    local modes = self:sh(
      ("cd %s; stat -c '%%a %%h %%F' in/f twin pipe; stat -c %%a in ../src; readlink link"):format(
        name
      )
    )
    lu.assertEquals(modes, "0 2 regular file\n0 2 regular file\n644 1 fifo\n500\n555\nf\n")
  end
end

function suite:test_random_operations_land_as_a_plain_run_leaves_them()
  self:needs_namespaces()
  local held = self:policy(policy())
  for seed = scene.SEED, scene.SEED + scene.scale(8, 40) do
    local described = {}
    for _, name in ipairs({ "plain", "held" }) do
      local there = { cwd = self.workspace .. "/" .. name .. seed }
      self:sh("mkdir -p " .. there.cwd .. "/d/e")
      self:spawn({ "bash", "-c", trees.script(-seed, 25) .. "\n" .. trees.AGE }, there).wait()
      self:succeeds(name == "held" and held or "workspace", trees.script(seed, 15), there)
      described[name] = self:sh(trees.DESCRIBE, there)
    end
    lu.assertEquals(described.held, described.plain, "seed " .. seed)
  end
end

function suite:test_a_patch_is_held_and_judged_like_a_command()
  self:project()
  local patch = "*** Begin Patch\n*** Delete File: keep\n*** End Patch"
  for _, verdict in ipairs({ false, true }) do
    local judging =
      policy(("success = function(r) return #r.changes == 1 and %s end"):format(verdict))
    local reply = serve(self, judging):tool("apply_patch", { patch = patch })
    lu.assertEquals({ reply.ok, self:exists("keep") }, { verdict, not verdict })
  end
end

function suite:test_the_primitives_cannot_start_one()
  self:needs_namespaces()
  lu.assertStrContains(
    select(2, lx.spawn({ argv = { "true" }, sandbox = { transaction = true } })),
    "needs a policy"
  )
end

return suite
