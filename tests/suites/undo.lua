-- What an undo takes back, and where it refuses. Runs in every test bed.
local history = require "support.history"
local lu = require "luaunit"
local scene = require "support.scene"

local suite = history.extend(scene.suite())

local POLICY = history.policy()

function suite:repository()
  self:sh("git init -q; echo a >a; echo b >b; git add -A; git commit -qm first")
end

function suite:test_it_refuses_whole_and_names_the_later_work()
  self:repository()
  local id = self:run(POLICY, "echo 2 >>a; rm b; echo new >c").id
  self:write("a", "mine")
  self:refuses_undo("a", id)
  self:write("a", "a\n2\n")
  self:write("b", "mine")
  self:refuses_undo("b", id)
  self:sh("rm b; chmod +x c")
  self:refuses_undo("c", id)
  self:sh("chmod -x c")
  self:undo(id)
  lu.assertEquals(self:sh("git status -s"), "")
end

function suite:test_an_earlier_request_is_undone_around_later_ones()
  self:repository()
  local first = self:run(POLICY, "echo 2 >>a; mkdir d; touch d/first").id
  self:succeeds(POLICY, "echo 2 >>b; touch d/second a")
  self:undo(first)
  lu.assertEquals(self:sh("git status -su"), " M b\n?? d/second\n")
end

function suite:test_since_refuses_to_lose_an_edit_between_two_requests()
  self:repository()
  local first = self:run(POLICY, "echo 1 >>a").id
  self:sh("echo mine >>a")
  self:succeeds(POLICY, "echo 2 >>a")
  self:refuses_undo("a", "--since", first)
  self:undo()
  lu.assertEquals(self:read("a"), "a\n1\nmine\n")
end

local PLANT = [[printf '[core]\nfsmonitor = touch planted\n' >x/config]]
local SIGNS = "mkdir -p x/objects x/refs; echo 'ref: refs/heads/main' >x/HEAD"

function suite:test_an_undo_puts_no_config_into_what_has_become_a_repository()
  self:succeeds(POLICY, "mkdir x; " .. PLANT)
  local removal = self:run(POLICY, "rm x/config").id
  self:succeeds(POLICY, SIGNS)
  self:refuses_undo("git would then obey x/config", removal)
  self:undo("--since", removal)
  lu.assertEquals(self:sh("ls x"), "config\n")
end

function suite:test_an_undo_makes_no_repository_around_a_later_config()
  self:succeeds(POLICY, SIGNS)
  local removal = self:run(POLICY, "rm x/HEAD").id
  self:succeeds(POLICY, PLANT)
  self:refuses_undo("git would then obey x/config", removal)
  self:sh("rm x/config")
  self:undo(removal)
end

function suite:test_an_undo_completes_no_repository_around_an_earlier_config()
  self:succeeds(POLICY, SIGNS .. "; rmdir x/objects; " .. PLANT)
  local removal = self:run(POLICY, "rm x/HEAD").id
  self:succeeds(POLICY, "mkdir x/objects")
  self:refuses_undo("git would then obey x/objects", removal)
end

function suite:test_an_undo_brings_back_no_hooks_path_over_later_hooks()
  for _, trust in ipairs({ "git config core.hooksPath checks", "ln -s ../../checks/x .git/hooks" }) do
    self:sh("rm -rf a; git init -q a/b; cd a/b; " .. trust)
    local removal = self:run(POLICY, "rm -rf a/b/.git").id
    self:succeeds(POLICY, "mkdir a/b/checks; echo 'touch planted' >a/b/checks/x")
    self:refuses_undo("git would then obey a/b/checks/x", removal)
    self:undo("--since", removal)
  end
end

function suite:test_an_undo_puts_only_the_users_files_into_what_has_become_a_folder_of_hooks()
  self:repository()
  self:sh("mkdir checks; echo true >checks/pre-push")
  self:succeeds(POLICY, "echo 'touch planted' >checks/pre-commit")
  local planted = self:run(POLICY, "rm checks/pre-commit").id
  local mine = self:run(POLICY, "rm checks/pre-push").id
  self:sh("git config core.hooksPath checks")
  self:refuses_undo("git would then obey checks/pre-commit", planted)
  self:undo(mine)
end

function suite:test_the_users_repositories_come_back_with_their_hooks_after_later_requests()
  self:sh([[git init -q inner; mkdir inner/checks; echo true >inner/checks/pre-commit
    git -C inner config core.hooksPath checks; git init -q --bare x; echo true >x/hooks/update]])
  local before, removal = self:tree(), self:run(POLICY, "rm -rf inner x").id
  self:succeeds(POLICY, "touch later")
  self:undo(removal)
  self:sh("rm later")
  lu.assertEquals(self:tree(), before)
end

function suite:test_a_cache_that_stays_spoils_no_undo()
  self:sh("mkdir -p node_modules/@scope; echo 1 >node_modules/a")
  self:succeeds(POLICY, "echo 2 >node_modules/a; echo new >b")
  lu.assertStrContains(self:undo(), "this stays as it is: node_modules")
  local outcome = self:luaexec({ "undo", self:run(POLICY, "rm -r node_modules").id })
  lu.assertEquals(outcome.exit_code, 3)
  lu.assertStrContains(outcome.stderr, "none of it can be brought back: node_modules")
end

function suite:test_a_dry_run_changes_nothing()
  self:repository()
  self:succeeds(POLICY, "rm a")
  local before = self:tree()
  self:undo("--dry-run")
  lu.assertEquals(self:tree(), before)
  self:undo()
  lu.assertEquals(self:read("a"), "a\n")
end

function suite:test_a_refreshed_index_is_no_work()
  self:repository()
  self:sh("echo staged >>a; git add a; echo unstaged >>a")
  self:succeeds(POLICY, "git reset -q --hard")
  self:sh("touch -d @1000 b")
  local refreshed = self:run(POLICY, "git status")
  lu.assertEquals(history.changes_of(refreshed), "modified .git/index")
  self:sh("touch -d @2000 b; git status")
  self:undo()
  lu.assertEquals(self:sh("git status -s; git show :a"), "MM a\na\nstaged\n")
end

function suite:test_what_is_staged_later_is_work()
  self:repository()
  self:succeeds(POLICY, "echo 2 >>a; git add a")
  self:sh("echo 2 >>b; git add b")
  self:refuses_undo(".git/index")
end

function suite:test_objects_stay_for_a_branch_that_was_made_later()
  self:repository()
  self:succeeds(POLICY, "echo 2 >>a; git commit -qam second")
  self:sh("sleep 0.02; git branch keep")
  self:undo()
  lu.assertEquals(self:sh("git fsck 2>&1; git log --format=%s; git show keep:a"), "first\na\n2\n")
end

function suite:test_a_linked_worktree_gets_its_branch_and_its_index_back()
  self:repository()
  self:sh(
    "git worktree add -q ../linked; git clone -q --bare . ../bare; git -C ../bare worktree add -q in"
  )
  for _, tree in ipairs({ "/linked", "/bare/in" }) do
    self.workspace = self.root .. tree
    self:sh("echo staged >>a; git add a")
    local result = self:takes_back("echo 2 >>b; git commit -qam second")
    lu.assertStrContains(history.changes_of(result), "modified ../")
    lu.assertEquals(
      self:sh("git fsck --no-dangling 2>&1; git log --format=%s; git status -s"),
      "first\nM  a\n"
    )
    self:undo()
    lu.assertEquals(self:sh("git log --format=%s; git status -s"), "second\nfirst\n")
  end
end

function suite:test_make_builds_again_from_a_source_that_comes_back()
  self:needs("make")
  self:write("Makefile", "out: in\n\tcp in out\n")
  self:sh("echo old >in; touch -d @1000 in")
  self:succeeds(POLICY, "echo new >in")
  self:sh("make; touch -d '1 second ago' out")
  self:undo()
  lu.assertEquals(self:sh("make -s; cat out"), "old\n")
end

function suite:test_a_deleted_file_comes_back_with_its_time()
  self:sh("echo a >a; touch -d @1000 a")
  self:takes_back("rm a")
  lu.assertEquals(self:sh("stat -c %Y a"), "1000\n")
end

function suite:test_closed_folders_and_files_come_back()
  self:sh("mkdir -p d/e read-only; echo 1 >d/e/f; echo 1 >read-only/f; chmod 555 read-only")
  self:takes_back("echo 2 >>d/e/f; find d -depth -exec chmod 0 {} +")
  self:takes_back("chmod -R u+w read-only; rm -r read-only")
  self:sh("chmod 0 d/e/f")
  self:takes_back("rm -rf d")
end

function suite:test_it_follows_no_link_that_has_taken_a_folders_place()
  self:write("d/a", "1")
  local id = self:run(POLICY, "rm d/a").id
  self:succeeds(POLICY, "rmdir d; ln -s ../outside d")
  self:refuses_undo("d", id)
  lu.assertFalse(self:exists("../outside/a"))
end

function suite:test_a_file_comes_back_into_a_folder_that_is_gone()
  self:write("d/e/a", "1")
  self:succeeds(POLICY, "rm d/e/a")
  self:sh("rm -r d")
  self:undo()
  lu.assertEquals(self:read("d/e/a"), "1")
end

return suite
