-- The question before git changes a protected file.
local lu = require "luaunit"
local scene = require "support.scene"
local serve = require "support.server"

local suite = scene.suite()

local APPROVE = { flags = { "--approve" } }

-- `f` changes two protected paths and other files; `plain` only others. main has gone on since.
local PROJECT = [[git init -qb main; mkdir -p .vscode .claude/commands src
  for f in .vscode/settings.json .vscode/extensions.json .claude/commands/a.md .gitignore src/{a,b}
  do echo 1 >$f; done
  git add -A; git commit -qm first; git switch -qc f
  echo 2 | tee .vscode/settings.json .claude/commands/{a,b}.md .gitignore; git rm -q src/b
  git add -A; git commit -qm f; git switch -qc plain main
  echo 2 | tee src/a .vscode/extensions.json; git commit -qam plain
  git switch -q main; echo m >m; git add m; git commit -qm m]]

local DIRTY = "echo mine >.vscode/settings.json; echo work >>src/a; echo new >new"
local CONFLICT = [[git switch -qc two main~; echo x >m; git add m; git commit -qm clash
  git cherry-pick f; git switch -q main]]

local STATE = [[git status -sb --ignored; git log --format=%s; git stash list; git diff HEAD
  git ls-files -st; ls .git | grep -E 'lock|rebase|MERGE_HEAD|CHERRY' || true]]

function suite:project()
  self:sh(PROJECT .. "; cp -a . ../fresh")
end

function suite:start_over(preparation)
  self:sh("find . -mindepth 1 -delete; cp -a ../fresh/. .; git status; " .. preparation)
end

-- What the command leaves behind with no sandbox.
function suite:outcome_of(command)
  local line = type(command) == "table" and table.concat(command, " ") or command
  local script =
    "rm -rf ../free; cp -a . ../free; cd ../free; git status >/dev/null; (%s) >/dev/null; %s"
  return self:sh(script:format(line, STATE))
end

function suite:asks_first(policy, preparation, command)
  self:start_over(preparation)
  local before, expected = self:sh(STATE), self:outcome_of(command)
  local result = self:run(policy, command)
  lu.assertEquals(result.status, "ask", command)
  lu.assertStrContains(result.message, "has not begun", false, command)
  lu.assertEquals(self:sh(STATE), before, command)
  self:succeeds(policy, command, APPROVE)
  lu.assertEquals(self:sh(STATE), expected, command)
  return result
end

function suite:test_one_question_names_every_path_and_a_yes_completes_the_command()
  self:project()
  local named = { self:path(".claude/commands"), self:path(".vscode/settings.json") }
  for _, engine in ipairs({ "auto", "landlock" }) do
    local policy = ('{ extends = "agent", sandbox = { engine = %q } }'):format(engine)
    local result = self:asks_first(self:policy(policy), "", "git switch f")
    lu.assertStrContains(result.message, table.concat(named, " "))
    lu.assertEquals({ result.blocked[1].target, result.blocked[2].target }, named)
    lu.assertEquals(result.hints, {})
    self:asks_first(self:policy(policy), "", { "git", "switch", "f" })
  end
end

function suite:test_each_verb_is_asked_about_before_it_changes_anything()
  self:project()
  for _, case in ipairs({
    { "", "cd src && git checkout -qb new f" },
    { "git switch -q f; git switch -q main", "git -c alias.co=checkout -C src co -" },
    { "git remote add o .; git fetch -q o; git branch -D f", "git checkout f" },
    { "", "git checkout f ." },
    { "", "git restore --source f ." },
    { "", "git reset --hard f" },
    { "", "git merge -m merged f" },
    { "", "git pull --no-rebase --no-edit . f" },
    { "", "git pull --rebase . f" },
    { "git switch -q f", "git rebase main" },
    { "", "git cherry-pick plain f" },
    { "git switch -q f", "git revert --no-edit HEAD" },
    { CONFLICT .. "; git rebase main two || git add m", "GIT_EDITOR=: git rebase --continue" },
    { CONFLICT .. "; git rebase main two || true", "git rebase --abort" },
    { CONFLICT .. "; git merge two || true", "git merge --abort" },
    { DIRTY, "git checkout -- ." },
    { DIRTY, "git switch -m plain" },
    { DIRTY, "git rebase --autostash plain" },
    { DIRTY, "git stash -u && git stash pop" },
    { "echo 1 | tee .mcp.json new; git stash -u", "git stash pop" },
    { "echo 1 | tee .mcp.json .a", "git clean -f" },
    { "", "git rm -r .claude .gitignore" },
    { "", "git mv .gitignore .vscode/settings.json src" },
    { "", "git sparse-checkout set src" },
    { "git sparse-checkout set src", "git sparse-checkout disable" },
  }) do
    self:asks_first("workspace", case[1], case[2])
  end
end

function suite:test_what_leaves_protected_files_alone_is_not_asked_about()
  self:project()
  for _, case in ipairs({
    { "", "git switch plain; git checkout -; git checkout -b x; git merge -m m plain" },
    {
      "",
      "git cherry-pick plain; git revert --no-edit HEAD; git reset --hard @~2; git rebase plain",
    },
    { "", "git checkout f -- src .gitignore; git reset f; git rm -r --cached .vscode" },
    { "git switch -q f", "git merge -m m main; git checkout main -- src" },
    { "git switch -q f", "git rebase main~; git branch base main~; git pull --rebase . base" },
    { DIRTY, "git checkout -f HEAD -- src; git switch plain; git restore --staged ." },
    { DIRTY, "git stash push -m x src; git stash pop; git stash list; git clean -fd" },
    { DIRTY, "git worktree add -q inner f; git -C inner switch -d plain; rm -rf inner" },
    { "mkdir .idea; echo 1 >.idea/x", "git clean -f; git clean -nd; git clean -fd -e .idea -e x2" },
    {
      "mkdir .idea; echo 1 >.idea/x; echo .idea >.git/info/exclude",
      "git clean -fd; git stash -u",
    },
    { "git sparse-checkout set src; git switch -q f", "git switch main; git reset --hard" },
    { "touch -d 2001-01-01 .vscode/settings.json; echo x >src/a", "git reset --hard" },
    { "touch -d 2001-01-01 .vscode/settings.json; echo x >src/a", "git checkout -- ." },
    { "touch -d 2001-01-01 .vscode/settings.json; echo x >src/a", "git stash; git stash pop" },
  }) do
    self:start_over(case[1])
    local expected = self:outcome_of(case[2])
    lu.assertEquals(self:run("workspace", "set -e; " .. case[2]).status, "ok", case[2])
    lu.assertEquals(self:sh(STATE), expected, case[2])
  end
end

function suite:test_a_glob_is_foreseen_too()
  self:project()
  local policy = self:policy('{ sandbox = { write = { "." }, protect = { "**/*.md" } } }')
  self:asks_first(policy, "", "git switch f")
end

function suite:test_a_no_leaves_the_tree_alone_and_no_answer_lasts()
  self:project()
  local server, before = serve(self, "workspace"), self:sh(STATE)
  local function answer(given)
    local id = server:send("run", { command = "git switch f", ask = true })
    local question = server:receive()
    lu.assertEquals({ question.params.kind, question.params.always }, { "write" })
    server:respond(question, { answer = given })
    return server:result(id).status
  end
  lu.assertEquals({ answer("no"), self:sh(STATE) }, { "denied", before })
  lu.assertEquals({ answer("always"), self:read(".vscode/settings.json") }, { "ok", "2\n" })
  lu.assertEquals(self:run("workspace", "git switch main").status, "ask")
end

function suite:test_a_yes_opens_only_what_was_named_and_a_grant_needs_none()
  self:project()
  local line = "git switch f; echo x >.vscode/settings.json"
  lu.assertEquals(self:run("workspace", line, APPROVE).status, "ask")
  self:fails(scene.PROTECTED, "workspace", line, APPROVE)
  lu.assertEquals(self:read(".vscode/settings.json"), "2\n")
  local flags = { "--approve", "--grant", "write:.vscode", "--grant", "write:.claude" }
  self:succeeds("workspace", "git switch main", { flags = flags })
end

function suite:test_what_is_not_foreseen_is_asked_about_at_the_write()
  self:project()
  self:sh("git diff main f .vscode >../patch; mv ../patch .")
  local result = self:run("workspace", "git apply patch")
  lu.assertEquals({ result.status, self:read(".vscode/settings.json") }, { "ask", "1\n" })
  lu.assertStrContains(result.message, "may have changed other files")
  self:succeeds("workspace", "git apply patch", APPROVE)
  lu.assertEquals(self:read(".vscode/settings.json"), "2\n")
end

function suite:test_a_write_that_is_no_checkout_just_fails()
  self:project()
  self:fails(scene.PROTECTED, "workspace", "exec -a git bash -c 'echo x >.mcp.json'")
  self:fails(scene.PROTECTED, "workspace", "git diff --output=.mcp.json f")
  lu.assertFalse(self:exists(".mcp.json"))
end

return suite
