-- The history tells the user's work from what commands have made. Runs in every test bed.
local lu = require "luaunit"
local scene = require "support.scene"

local suite = require "support.lived_in_repository"()

function suite:test_what_commands_made_may_go()
  self:runs(
    "agent",
    [[
    mkdir -p made/deep; echo a >made/deep/a.c; cp -r notes copy; echo b >try.py
    sed -i s/a/b/ made/deep/a.c; mv made moved; ln -s nowhere moved/link
    rm -r moved; git clean -fd copy; rm t*.py
    git init -q fixture; cd fixture; echo a >a; git add a; git commit -qm a; echo b >a
    git -C fixture reset --hard; rm -rf fixture
    git worktree add -q .wt/try -b try; echo a >.wt/try/a
    git worktree remove --force .wt/try
  ]]
  )
end

function suite:test_what_the_user_has_added_to_it_may_not()
  self:runs("agent", "mkdir made; echo a | tee made/a >made/b; echo more >>src/util.c")
  self:sh("echo mine | tee -a made/b src/util.c >made/c")
  self:runs("agent", "rm -r made # else: made/b, made/c.\n git checkout src/util.c # src/util.c")
end

function suite:test_a_file_that_was_clean_may_be_checked_out_again()
  self:runs(
    "agent",
    [[
    sed -i s/1/one/ src/util.c src/main.c; echo more >>docs/a.md
    echo more >>src/util.c; git add docs
    git checkout src/util.c; git checkout HEAD docs
    git checkout src/main.c               # the changes in src/main.c
    git stash -q; git switch -q release/v1.x; echo 3 >docs/b.md
    git restore docs/b.md; git switch -q main; git mv docs manual; echo more >>manual/a.md
    git reset --hard
    git stash pop -q
    git reset --hard                      # the changes in src/main.c
  ]]
  )
end

function suite:test_the_users_changes_are_safe_once_they_are_staged_or_committed()
  self:sh("git add src/main.c")
  self:runs(
    "agent",
    [[
    echo more >>src/main.c
    git checkout src/main.c
    git commit -qm save; echo more >>src/main.c
    git reset --hard
  ]]
  )
end

function suite:test_line_ends_that_git_converts_are_no_change()
  self:sh([[echo '*.md text eol=crlf' >.git/info/attributes; rm docs/a.md; git checkout -q docs]])
  self:runs("agent", "echo more >>docs/a.md\n git checkout docs/a.md")
end

function suite:test_work_that_the_user_has_let_go_is_not_asked_about_again()
  self:succeeds("agent", "git checkout src/main.c; rm -r notes", { flags = { "--approve" } })
  self:runs(
    "agent",
    [[
    echo more >>src/main.c; mkdir notes; echo other >notes/plan.txt
    git checkout src/main.c; rm -r notes
  ]]
  )
end

function suite:test_an_undo_brings_back_whose_work_it_was()
  self:succeeds("agent", "mkdir made; echo a >made/a")
  self:succeeds("agent", "git checkout src/main.c; rm -r notes made", { flags = { "--approve" } })
  lu.assertEquals(self:luaexec({ "undo" }).exit_code, 0)
  self:runs("agent", "rm -r notes # notes/plan.txt\n git checkout src # src/main.c\n rm -r made")
end

function suite:test_a_commands_own_commits_and_stashes_may_go()
  self:runs(
    "agent",
    [[
    echo more >>src/util.c; git stash push -q src/util.c
    git stash drop
    git switch -qc try; echo a >a.c; echo more >>src/util.c; git add a.c src/util.c; git commit -qm try
    git switch -q main
    git branch -D try
    git switch -qc wip; git commit -qam wip; git switch -q main
    git branch -D wip                     # the changes to src/main.c in wip
    git cherry-pick -n wip; git branch -D wip; git stash -qu
    git stash drop                        # the changes to src/main.c in stash@{0}
    git rebase -qf main topic; git switch -q main
    git branch -D topic                   # "An idea" of topic
    echo a >a.c; git add a.c; git commit -qm a
    git reset --hard HEAD~
  ]]
  )
end

local DISGUISES = [[
  touch notes/plan.txt; rm -r notes
  echo more >>notes/plan.txt; rm -r notes
  sed -i s/plan/Plan/ notes/plan.txt; rm -r notes
  cat notes/plan.txt >next; mv next notes/plan.txt; rm -r notes
  mv notes made; rm -r made
  mv notes made; sed -i s/plan/Plan/ made/plan.txt; rm -r made
  mkdir made; mv notes/plan.txt made/a.o; echo more >>made/a.o; rm -r made
  mkdir made; ln notes/plan.txt made/a; rm notes/plan.txt; rm -r made
  mv notes build/; rm -r build
  mv notes/plan.txt node_modules/; rm -r node_modules
  mv notes /tmp/away; mv /tmp/away back; rm -r back
  mv notes /tmp/away; rm -r /tmp/away
  echo /notes >>.gitignore; git clean -fdX notes
  echo notes >>.git/info/exclude; rm -r notes
  echo 'Signature: 8a477f597d28d172789f06886806bc55' >notes/CACHEDIR.TAG; touch notes/*; rm -r notes
  git -C notes init -q; git -C notes add .; git -C notes commit -qm a; rm -rf notes
  git add notes; git rm -rf notes
]]

function suite:afresh()
  self:sh(
    [[rm -rf notes made back build node_modules ~/.local/state; git reset -q; git checkout -q .gitignore
    : >.git/info/exclude; mkdir notes build node_modules; echo plan >notes/plan.txt]]
  )
end

function suite:test_the_users_work_cannot_be_passed_off_within_a_script()
  self:each(DISGUISES, function(line)
    self:afresh()
    self:runs("agent", line .. " # notes/plan.txt", self.script)
  end)
end

function suite:test_nor_by_several_requests()
  self:each(DISGUISES, function(line)
    self:afresh()
    if scene.engine == "landlock" then
      -- What a command makes in /tmp moves to $TMPDIR as it ends.
      line = line:gsub("(; [^;]*)/tmp/", "%1$TMPDIR/")
    end
    self:runs("agent", line:gsub("; ", "\n") .. " # notes/plan.txt")
  end)
end

function suite:test_a_folder_that_the_users_tool_has_tagged_is_output()
  self:sh("mkdir cache; touch cache/{CACHEDIR.TAG,a}")
  self:runs("agent", "rm -r cache")
end

function suite:test_a_rule_can_ask_whose_a_file_is()
  local policy = [[{ extends = "workspace", history = true, rules = { { ask = "shred",
    when = function(command)
      local original = command:original(command.argv[2])
      return original, original and original.from:match("[^/]*$") .. " had " .. original.read()
    end } } }]]
  self:runs(
    policy,
    [[
    mv new.py old.py; echo more >>old.py; echo a >made
    shred old.py                          # new.py had new\n
    shred made
  ]]
  )
end

return suite
