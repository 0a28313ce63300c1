-- Rules for the programs that a command starts. Runs in every test bed.
local lu = require "luaunit"
local lx = require "luaexec"
local scene = require "support.scene"

local suite = scene.suite()

local APPROVED = { flags = { "--approve" } }

local function with_rules(rules, more)
  return ('{ extends = "workspace", rules = { %s }, %s }'):format(rules, more or "")
end

local DENY, ASK =
  with_rules('{ deny = "touch", reason = "Hands off." }'), with_rules('{ ask = "touch" }')

function suite:script(text, name)
  self:write(name or "task", "#!/bin/sh -e\n" .. text .. "\n")
  self:sh("chmod +x " .. (name or "task"))
  return "./" .. (name or "task")
end

-- The line is let through, and is ended where it starts `program`.
function suite:stops_at(program, policy, line, options)
  local result = self:run(policy, line, options)
  lu.assertEquals(result.status, "ask", lx.json.encode(result))
  lu.assertStrContains(result.message, program)
  lu.assertStrContains(result.message, "was ended")
end

function suite:holds_through(line, reset)
  local result = self:run(DENY, line)
  lu.assertEquals({ result.status, self:exists("made") }, { "failed", false }, line)
  lu.assertEquals({ result.blocked[1].kind, result.blocked[1].target }, { "exec", "touch made" })
  lu.assertStrContains(table.concat(result.hints), "Hands off.")
  self:sh(reset or "")
  self:stops_at("touch made", ASK, line)
  lu.assertFalse(self:exists("made"))
  self:sh(reset or "")
  self:succeeds("workspace", line)
  lu.assertTrue(self:exists("made"))
end

function suite:test_rules_hold_in_a_script()
  self:holds_through(self:script("touch made"))
end

function suite:test_rules_hold_through_make()
  self:needs("make")
  self:write("Makefile", "all:\n\ttouch made\n")
  self:holds_through("make")
end

function suite:test_rules_hold_through_python()
  self:needs("python3")
  self:holds_through([[python3 -c 'import subprocess; subprocess.run(["touch", "made"])']])
end

function suite:test_rules_hold_through_a_rebase()
  self:sh("git init -q; git commit -qm a --allow-empty; git commit -qm b --allow-empty")
  self:holds_through("git rebase -x 'touch made' HEAD~", "git rebase --abort")
end

function suite:test_rules_hold_through_uv()
  self:needs("uv")
  self:holds_through("uv run --offline --no-project touch made")
end

function suite:test_a_program_is_known_by_its_file_as_well_as_its_name()
  self:fails("Permission denied", DENY, self:script("bash -c 'exec -a other touch made'"))
  self:fails("Permission denied", with_rules('{ deny = "to*" }'), self:script("/bin/touch made"))
  lu.assertFalse(self:exists("made"))
end

function suite:test_default_opaque_and_a_rule_that_opts_out_judge_only_the_line()
  local line = self:script("echo 'touch made' | sh")
  local strict = with_rules(
    '{ allow = "./task" }, { deny = "touch -c" }, { deny = "touch", at_exec = false }',
    'default = "deny", opaque = "deny"'
  )
  lu.assertEquals(self:run(strict, "touch made").status, "denied")
  self:succeeds(strict, line)
  lu.assertTrue(self:exists("made"))
end

function suite:test_a_childs_allow_lifts_a_question_but_no_denial()
  local function child(parent, more)
    local form = '{ extends = %q, rules = { { allow = "touch a", %s } } }'
    return form:format(self:policy(parent), more or "")
  end
  self:succeeds(child(ASK), self:script("touch a; $(command -v touch) a"))
  self:fails("Permission denied", child(DENY), "./task")
  self:stops_at("touch a", child(ASK, "at_exec = false"), "./task")
  self:succeeds(child(ASK, "at_exec = false"), 'x=b; touch a "$x"; true')
  self:stops_at("touch b", child(ASK), self:script("touch b"))
end

function suite:test_an_approved_line_is_not_asked_about_again()
  self:script('exec /bin/touch "$@"', "bin/touch")
  for _, line in ipairs({
    "touch a; true",
    'x="b c"; touch "$x" $x; true',
    "echo d e | xargs touch",
    "find . -name a -exec touch {}.f \\; | cat",
    "x=g; timeout 9 sh -c 'touch \"$0\"; true' $x",
    "x='touch h'; $x; true",
    'x=i; bin/touch "$x"; true',
    { "bin/touch", "j" },
    'x=k; touch "$x"; : ' .. ("long"):rep(4000),
  }) do
    self:succeeds(with_rules('{ ask = "touch" }', "pipe_hints = true"), line, APPROVED)
  end
  lu.assertEquals(self:sh("echo ?*"), "a a.f b b c bin c d e g h i j k\n")
end

function suite:test_an_approval_covers_nothing_else()
  self:script("touch other")
  for _, line in ipairs({
    "touch a; ./task",
    'x=a; touch "$x"; ./task',
    "echo a | xargs touch; ./task",
    "x=./task; $x",
    "cat task | sh",
  }) do
    self:stops_at("touch other", ASK, line, APPROVED)
  end
  self:fails("Permission denied", DENY, "x=touch; $x other", APPROVED)
  lu.assertFalse(self:exists("other"))
end

function suite:test_what_decide_lets_through_is_not_refused_later()
  local policy = with_rules('{ deny = "touch" }', 'decide = function() return "allow" end')
  self:succeeds(policy, 'touch a; x=b; touch "$x"; true')
  self:fails("Permission denied", policy, self:script("touch c"))
end

function suite:test_gits_own_steps_are_not_judged_but_what_it_runs_for_the_user_is()
  self:dirty_repository()
  local policy = with_rules('{ deny = "git reset --hard" }, { ask = "git pull|fetch" }')
  self:succeeds(policy, "git stash -q && git stash pop -q")
  self:succeeds(policy, "git pull -q --rebase --autostash . main", APPROVED)
  self:sh("git config alias.wipe 'reset --hard'")
  self:fails("Permission denied|cannot exec", policy, "git wipe")
  lu.assertEquals(self:read("src/main.c"), "work\n")
end

function suite:test_when_is_told_of_the_exec_and_its_error_denies()
  local policy = with_rules([[{ deny = "touch", when = function(command)
    local old, new = command:stat("../old"), command:stat("new")
    local seen = { command.cwd:match("[^/]*$"), command.parent[3], old.type, old.is_old, new.is_old,
      command:stat("none") or false, command:probe({ "cat", "old" }, ".."),
      command:probe({ "touch", "probed" }) or false }
    error(require("luaexec").json.encode(seen), 0)
  end }]])
  self:write("old", "text")
  local result = self:fails(
    "Permission denied",
    policy,
    self:script("sleep 0.02; mkdir sub; cd sub; : >new; touch a")
  )
  lu.assertStrContains(
    table.concat(result.hints),
    '["sub","./task","file",true,false,false,"text",false]'
  )
  lu.assertEquals(self:sh("ls sub"), "new\n")
end

function suite:test_a_rule_is_not_lost_among_many_arguments()
  local line = self:script("touch $(yes aaaaaaaaaaaaaaaaaaaaaaaa | head -n 20000) -m")
  lu.assertNotEquals(self:run(with_rules('{ deny = "touch -m" }'), line).status, "ok")
  lu.assertEquals(self:sh("ls"), "task\n")
  self:succeeds("workspace", line)
end

-- The rest is about `agent`.

function suite:dirty_repository()
  self:sh(
    [[git init -qb main; mkdir src docs; echo old | tee src/main.c >docs/a.md
    printf '/task\n/ignored\n' >.gitignore; git add -A; git commit -qm first; git branch topic
    echo saved >src/main.c; git stash -q; echo work >src/main.c; mkdir fresh; echo new >fresh/new.c]]
  )
end

function suite:test_agent_asks_before_a_script_destroys_the_users_work()
  self:dirty_repository()
  for line in
    ([[
    git reset --hard
    cd docs; git reset -q --hard HEAD
    mkdir -p no/repository; cd no/repository; git reset --hard
    here=$PWD; cd /; git -C "$here" reset --hard
    here=$PWD; cd /; git --git-dir "$here/.git" --work-tree="$here" reset --hard
    git checkout .
    git checkout HEAD -- src
    git switch -f topic
    git restore src/main.c
    git clean -fd
    git stash drop
    git push . main:topic
    rm -rf src
    rm -r docs/../fresh/
    rm -rf src/*
    rm -rf docs/a.md src/main.c
    rm -r fresh/*
    rm -rf .git
    rm -rf .git/*
    rm -rf "$PWD"
  ]]):gmatch("%S[^\n]*")
  do
    self:stops_at(line:match("^rm") or "git ", "agent", self:script(line))
    lu.assertEquals(
      { self:read("src/main.c"), self:read("fresh/new.c") },
      { "work\n", "new\n" },
      line
    )
  end
  self:succeeds("workspace", self:script("git reset --hard"))
  lu.assertEquals(self:read("src/main.c"), "old\n")
end

function suite:test_agent_runs_the_script_once_its_question_is_approved()
  self:dirty_repository()
  self:stops_at("git reset --hard", "agent", self:script("git reset --hard; git clean -fd"))
  self:stops_at("git clean -fd", "agent", "./task", APPROVED)
  lu.assertEquals({ self:read("src/main.c"), self:read("fresh/new.c") }, { "old\n", "new\n" })
end

function suite:test_agent_does_not_ask_where_no_work_would_be_lost()
  self:dirty_repository()
  self:succeeds(
    "agent",
    self:script([[git checkout -q topic; git checkout -q main; git checkout -qb src
    git restore docs; git checkout -- docs; git clean -fn; git clean -fX; git clean -f docs
    rm -rf docs/*; git restore docs; touch new.c; rm -rf new.c task
    rm -rf docs; git restore docs; git stash -qu; git reset --hard; git stash pop -q
    mkdir made; touch made/a.c; git clean -fd made; mkdir made; touch made/a.c; rm -r made]])
  )
  lu.assertEquals({ self:read("src/main.c"), self:read("fresh/new.c") }, { "work\n", "new\n" })
end

local TEST_SUITE = [[git init -q "$1"; cd "$1"; echo a >a; git add a; git commit -qm a --allow-empty
  echo b >a; git reset --hard; echo b >a; git checkout a; touch b; git clean -f
  git branch b; git branch -D b; git clone -q --bare . remote; git push -f remote HEAD:b
  git -C remote branch -D b; git clone -q remote copy; rm -rf copy remote; echo c >a]]

function suite:test_agent_lets_a_test_suite_do_as_it_likes_with_its_own_repository()
  self:dirty_repository()
  self:script(TEST_SUITE)
  self:succeeds("agent", "./task $(mktemp -d) && ./task fixture && ./task build/fixture")
  self:succeeds("agent", "./task build/fixture")
  self:sh("echo mine >fixture/a")
  self:stops_at("git reset", "agent", self:script("git -C fixture reset --hard"))
end

function suite:test_agent_takes_no_repository_that_is_ignored_for_the_users()
  self:dirty_repository()
  self:script(TEST_SUITE)
  self:script('rm -rf "$1"; ./task "$1"; ./task "$1"/inner', "again")
  self:succeeds("agent", "./again ignored && ./again fixture")
  self:sh("echo mine | tee ignored/mine >fixture/mine")
  self:succeeds("agent", "./task ignored/inner && ./task ignored && ./again ignored")
  self:stops_at("rm -rf fixture", "agent", "./again fixture")
  self:sh("rm -rf ignored; git worktree add -q ignored")
  self:stops_at("stash drop", "agent", self:script("git -C ignored stash drop"))
end

function suite:test_agent_does_not_heed_a_repository_that_ignores_the_whole_workspace()
  self:sh("git init -q ..; echo '*' >../.gitignore; git init -q a; touch a/b; git -C a add b")
  self:stops_at("git -C a reset", "agent", self:script("git -C a reset --hard"))
end

function suite:test_agent_tells_generated_sources_from_work()
  self:needs("make")
  self:dirty_repository()
  local recipes = "plain:\n\trm -rf $(D)\nshell:\n\trm -rf $(D) *.o; true\n"
  self:write("Makefile", recipes)
  self:sh(
    "for d in one two gen docs/_build; do mkdir $d; touch $d/a.{c,md}; done; touch a.c docs/b.md"
  )
  self:succeeds("agent", "make plain D='one a.c' && make shell D=two")
  self:succeeds("agent", self:script("rm -rf gen docs/_build"))
  lu.assertEquals(self:sh("echo * docs/*"), "Makefile docs fresh src task docs/a.md docs/b.md\n")
  for _, line in ipairs({ "make plain D=src", "make plain D=docs", "make shell D='docs/*'" }) do
    self:stops_at("rm -rf", "agent", line)
  end
  self:stops_at("rm -rf", "agent", self:script("sh -c 'rm -rf fresh; true'"))
end

function suite:test_agent_tells_the_two_apart_in_a_transaction()
  self:needs_namespaces()
  self:dirty_repository()
  local policy = '{ extends = "agent", sandbox = { transaction = true } }'
  self:succeeds(policy, self:script(TEST_SUITE) .. " fixture")
  self:stops_at("git reset", policy, self:script("git add fresh; git reset --hard"))
end

function suite:test_agent_tells_the_two_apart_when_the_workspace_is_in_tmp()
  self.workspace = self:temporary_folder()
  self:dirty_repository()
  self:succeeds("agent", self:script(TEST_SUITE) .. " $(mktemp -d)")
  self:stops_at("git reset", "agent", self:script("git reset --hard"))
end

function suite:test_agent_lets_make_clean_remove_output_with_or_without_a_repository()
  self:needs("make")
  self:write("Makefile", "clean:\n\trm -rf build obj ignored *.o\n")
  local build = "mkdir build obj ignored; touch build/a.c obj/a.o ignored/a.c a.o"
  for _ = 1, 2 do
    self:sh(build)
    self:succeeds("agent", "make clean")
    lu.assertFalse(self:exists("obj"))
    self:sh("rm -rf .git src docs fresh")
    self:dirty_repository()
  end
end

function suite:test_agent_lets_an_npm_script_remove_output()
  self:needs("npm")
  self:write("package.json", '{ "scripts": { "clean": "rm -rf dist lib" } }')
  self:dirty_repository()
  self:sh("mkdir dist lib; touch dist/a.js lib/a.js")
  self:succeeds("agent", "npm run clean")
  lu.assertFalse(self:exists("lib"))
end

function suite:test_agent_lets_cmake_fetch_and_update_a_dependency()
  self:needs("cmake")
  self:sh("cd ../outside; git init -qb main; echo a >a; git add a; git commit -qm a")
  local project = [[cmake_minimum_required(VERSION 3.14)
    project(app NONE)
    include(FetchContent)
    FetchContent_Declare(dep GIT_REPOSITORY %s GIT_TAG main PATCH_COMMAND sh -c "echo b >a")
    FetchContent_MakeAvailable(dep)]]
  self:write("CMakeLists.txt", project:format(self.outside))
  self:dirty_repository()
  self:succeeds("agent", "cmake -B debug")
  self:sh("cd ../outside; git commit -qm b --allow-empty")
  self:succeeds("agent", "cmake -B debug")
end

function suite:test_agent_lets_a_hook_runner_put_changes_aside()
  self:needs("python3")
  self:dirty_repository()
  local code = "import subprocess\nsubprocess.run('git checkout -- .'.split())\n"
  self:write("other.py", code)
  self:write("pre_commit.py", code)
  self:stops_at("git checkout", "agent", "python3 -m other")
  self:write("pre_commit_cleanup.py", code)
  self:stops_at("git checkout", "agent", "python3 pre_commit_cleanup.py")
  self:write("Makefile", "pre-commit: ; git checkout .\n")
  self:stops_at("git checkout", "agent", "make pre-commit")
  self:succeeds("agent", "python3 -m pre_commit")
end

function suite:test_agent_looks_at_a_repository_only_from_a_sandbox()
  self:dirty_repository()
  local filter = ("echo ran >%s/ran; echo ran >ran; cat"):format(self.outside)
  self:sh(("git config filter.x.clean '%s'; echo '* filter=x' >.gitattributes"):format(filter))
  self:sh("touch -d yesterday docs/a.md")
  self:stops_at("git reset", "agent", self:script("git reset --hard"))
  lu.assertFalse(self:exists("ran") or self:exists("../outside/ran"))
  self:sh("git status")
  lu.assertTrue(self:exists("../outside/ran"))
end

function suite:test_agent_denies_a_scripts_sudo()
  self:script("touch made", "bin/sudo")
  self:fails("Permission denied", "agent", self:script("bin/sudo id"))
  self:succeeds("workspace", "./task")
end

return suite
