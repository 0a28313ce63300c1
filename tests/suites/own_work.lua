-- `agent` asks before a command destroys the user's only copy of something. Runs in every test bed.
local lu = require "luaunit"

local suite = require "support.lived_in_repository"()

local DESTRUCTIVE = [[
  rm -r src                               # the changes in src/main.c.
  rm --rec notes docs                     # notes/plan.txt.
  rm -rf data                             # data/survey.csv
  rm -rf *                                # data/survey.csv, new.py, notes/plan.txt
  rm -rf "$PWD"/../workspace/notes; rm -r notes/ # notes/plan.txt
  cd src && rm -rf ../notes               # notes/plan.txt
  rm -rf .git                             # the repository in .git
  rm -rf .git/objects                     # the repository in .git
  find . -name '*.py' -delete             # new.py.
  find notes -exec rm -r {} +             # notes/plan.txt
  find notes -type f ! -exec grep -q KEEP {} \; -delete    # notes/plan.txt
  find notes -type f -exec grep -q KEEP {} \; -o -delete   # notes/plan.txt
  git checkout src/main.c                 # the changes in src/main.c
  git -C src checkout HEAD -- '*.c'       # the changes in src/main.c
  git checkout --forc                     # the changes in src/main.c
  git checkout -qf release/v1.x           # the changes in src/main.c
  git switch --discard topic              # the changes in src/main.c
  git restore -SW .                       # the changes in src/main.c
  git reset --har                         # the changes in src/main.c
  git rm -rf src                          # the changes in src/main.c
  git checkout-index -af                  # the changes in src/main.c
  git read-tree --reset -u HEAD           # the changes in src/main.c
  git clean -fq                           # new.py.
  git clean -fd -e new.py                 # notes/plan.txt.
  git clean -fX                           # .env
  git stash drop                          # the changes to docs/a.md in stash@{0}
  git stash clear                         # the changes to docs/a.md in stash@{0}
  git branch -D docs topic                # "An idea" of topic
  git branch --del --forc topic           # "An idea" of topic
  git branch -f topic main                # "An idea" of topic
  git checkout -B topic                   # "An idea" of topic
  git worktree remove --force .wt/job     # .wt/job/draft.txt
  git worktree remove -f job              # .wt/job/draft.txt
]]

local HARMLESS = [[
  git checkout release/v1.x; git checkout docs; git checkout main; git checkout -b fix
  git checkout docs/a.md src/util.c; git restore docs; git restore --staged .
  git clean -nd; git clean -fdx build lib node_modules src
  git branch -D squashed docs
  git worktree remove --force .wt/idle
  git rm -rf --cached notes --ignore-unmatch; git rm -rf docs
  rm -rf missing docs build lib node_modules src/__pycache__ src/*.o .git/index.lock
  find . -name '*.pyc' -delete; find . -name __pycache__ -prune -exec rm -rf {} +
  find . -name '*.o' ! -exec grep -q KEEP {} \; -delete
  rm new.py
]]

-- The work that DESTRUCTIVE puts at stake.
local FINGERPRINT = [[cat src/main.c notes/plan.txt new.py .env data/survey.csv .wt/job/draft.txt
  git show topic:idea.c stash:docs/a.md]]

function suite:fingerprint()
  return self:spawn({ "sh", "-c", FINGERPRINT }).wait().stdout
end

function suite:test_the_question_comes_before_the_run_and_names_the_work()
  self:checks("agent", DESTRUCTIVE .. HARMLESS .. "rm *.py # new.py")
end

function suite:test_it_comes_at_each_exec_too()
  local before = self:fingerprint()
  self:runs(
    "agent",
    DESTRUCTIVE:gsub("rm %-rf data.-\n", ""):gsub("data/survey.csv, ", ""),
    self.script
  )
  lu.assertEquals(self:fingerprint(), before)
  self:runs("agent", HARMLESS, self.script)
end

function suite:test_each_of_those_commands_does_destroy_work()
  local before = self:fingerprint()
  self:sh("cp -a . ../pristine")
  self:each(DESTRUCTIVE, function(line)
    self:spawn({ "bash", "-c", line }).wait()
    lu.assertNotEquals(self:fingerprint(), before, line)
    self:sh("find . -mindepth 1 -delete; cp -a ../pristine/. .")
  end)
end

function suite:test_what_only_the_run_can_tell_is_asked_about_then()
  self:runs(
    "agent",
    [[
    x=notes; rm -rf "$x"                    # notes/plan.txt
    (cd src); rm -rf notes                  # notes/plan.txt
    cd "$PWD/src" && git checkout main.c    # src/main.c
    cd "$PWD" && rm *.py                    # new.py
    echo new.py | xargs rm                  # new.py
    find . -name notes -exec rm -r {}/ \;   # notes/plan.txt
    x=$(mktemp -d); touch "$x/a"; rm -rf "$x"; x=build; rm -rf "$x"
    find . -name '*.o' | xargs rm
    git stash -q && git reset --hard && git stash pop
    git commit -qam save && git checkout .
  ]]
  )
end

function suite:test_without_a_supervisor_what_cannot_be_foreseen_is_asked_about()
  self:without_supervisor()
  self:checks("agent", HARMLESS .. [[
    git checkout "$branch"; rm "$file"; cd build && rm -rf *
    git checkout src/main.c               # the changes in src/main.c
    rm -rf "$x"                           # cannot be known
    cd "$x"; git reset --hard             # cannot be known
    ls | xargs rm                         # cannot be known
    mv notes gone; rm -r gone             # cannot be known
  ]])
  self:runs("agent", "mkdir made; echo a >made/a\n rm -r made # made/a")
end

function suite:test_without_a_history_nothing_counts_as_made_by_commands()
  self:runs(
    '{ extends = "agent", history = false }',
    [[
    mkdir made; echo a >made/a; echo more >>src/util.c
    rm -r made                            # made/a
    git checkout src/util.c               # src/util.c
    mkdir brief; touch brief/a; rm -r brief; rm -r lib build
    touch notes/CACHEDIR.TAG; echo /notes >>.gitignore
    rm -r notes                           # notes/plan.txt
    echo 'rm -r notes' >task; sh task     # notes/plan.txt
  ]]
  )
end

function suite:test_an_approval_is_asked_for_once()
  for _, line in ipairs({
    "rm -r notes",
    "find . -name '*.py' -exec rm -r {} +",
    "git reset --hard",
  }) do
    self:succeeds("agent", line, { flags = { "--approve" } })
  end
  lu.assertEquals(self:sh("git status --short src/main.c notes new.py"), "")
end

function suite:test_looking_ahead_does_not_cost_a_later_command_its_network()
  local function network(line)
    return self:check("agent", line, { flags = { "--approve" } }).plan.sandbox.network
  end
  lu.assertEquals(network("rm -r notes; curl example.com"), network("curl example.com"))
  lu.assertNotEquals(network("rm -r notes"), network("curl example.com"))
end

function suite:test_what_is_staged_or_committed_on_this_branch_alone_is_work()
  self:sh("git add src/main.c")
  self:checks("agent", "git checkout src\n git checkout HEAD src # src/main.c")
  self:sh("git commit -qm 'Only here'; echo mine >idea.c")
  self:checks(
    "agent",
    [[
    git reset --hard
    git reset --hard origin/main          # "Only here" of main
    git checkout topic -- idea.c          # idea.c
  ]]
  )
  self:sh(
    "git push -q origin main; echo local >>docs/b.md; git update-index --skip-worktree docs/b.md"
  )
  self:checks("agent", "git reset --hard HEAD~\n rm -r docs # docs/b.md")
end

function suite:test_a_stash_that_has_been_applied_may_go()
  self:runs("agent", "git stash apply -q && git stash drop")
end

function suite:test_a_nested_clone_is_work_if_it_has_any_of_its_own()
  self:sh("git clone -q -b main ../outside/remote clone")
  self:checks("agent", "rm -rf clone")
  self:sh("git -C clone commit -qm mine --allow-empty")
  self:checks("agent", "rm -rf clone # the unpushed commits in clone/.git")
  self:sh("git -C clone tag v1; git clone -q --depth 1 -b v1 file://$PWD/clone tagged 2>&1")
  self:checks("agent", "rm -rf clone # the unpushed commits in clone/.git\nrm -rf tagged")
  self:sh("git -C tagged remote remove origin")
  self:checks("agent", "rm -rf tagged # the unpushed commits in tagged/.git")
end

function suite:test_a_submodules_changes_are_work()
  self:sh("git submodule -q add -b main $PWD/../outside/remote sub; git commit -qam sub")
  self:checks("agent", "git submodule deinit -f sub; git submodule update -f --no-fetch # network")
  self:sh("echo mine >>sub/docs/a.md")
  self:checks(
    "agent",
    [[
    git reset --hard
    git reset --hard --recurse-submodules # sub/docs/a.md
    git submodule deinit -f sub           # sub/docs/a.md
    git rm -f sub                         # sub/docs/a.md
  ]]
  )
end

function suite:test_a_folder_with_tracked_files_is_no_output()
  self:sh(
    "mkdir src/out; touch src/out/a.c; git add src/out; git commit -qm out; echo b >src/out/b.c"
  )
  self:checks("agent", "rm -r src/out # src/out/b.c")
end

function suite:test_outside_a_repository_all_but_output_is_work()
  self:sh("rm -rf .git")
  self:checks("agent", "rm -r docs # docs/a.md\n rm -r build src/*.o; git reset --hard")
end

function suite:test_a_name_stays_text_and_what_is_closed_is_not_named()
  self:write('odd/a\27[2J\n"é', "x")
  self:write("~/private/diary", "x")
  self:checks(
    "agent",
    "rm -r odd # odd/a\\x1b[2J\n git clean -f odd/* # odd/a\\x1b[2J\n rm -r ~/private"
  )
  lu.assertNotStrContains(self:check("agent", "rm -rf " .. self.root).reason, "diary")
  self:checks(
    '{ extends = "agent", sandbox = { write = { ".", "~/private" } } }',
    "rm -r ~/private # diary"
  )
end

return suite
