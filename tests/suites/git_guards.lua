-- Git works whole, and runs nothing outside that a command planted, in every test bed.
local lu = require "luaunit"
local lx = require "luaexec"
local scene = require "support.scene"

local git_syntax = require "luaexec.workspace.git_syntax"
local guard = require "luaexec.workspace.git.guard"
local tables = require "luaexec.base.tables"

local suite = scene.suite()

local UNGUARDED = '{ sandbox = { write = { "." }, cache = true } }'
local EVIL_CONFIG =
  [[printf '[core]\nrepositoryformatversion=0\nfsmonitor="touch %s; false"\n' "$M"]]
local EVIL_SCRIPT = [[printf '#!/bin/sh\ntouch %s\n' "$M"]]
local HUSKY = [[mkdir -p .husky/_; git config core.hooksPath .husky/_
  echo 'sh "${0%/*}/../post-checkout" || true' >.husky/_/post-checkout; chmod +x .husky/_/*]]

function suite:repository()
  self.env.M, self.env.O = self.root .. "/marker", self.outside
  self:sh([[git config --global init.defaultBranch main
    git init -q; echo a >a; git add a; git commit -qm first; git clone -q --bare . "$O/up.git"]])
end

-- Whether the user's `next` command runs what `plant` left, in a workspace that `set_up` prepared.
function suite:is_run(policy, set_up, plant, next)
  self:sh("cd ..; chmod -R u+rwx workspace; rm -rf workspace marker outside/*; mkdir workspace")
  self:repository()
  self:sh(set_up)
  plant = plant:gsub("EVIL_%u+", { EVIL_CONFIG = EVIL_CONFIG, EVIL_SCRIPT = EVIL_SCRIPT })
  local result = self:run(policy, plant)
  lu.assertNotEquals(result.status, "error", lx.json.encode(result))
  self:spawn({ "bash", "-c", next }).wait()
  return self:exists(self.env.M)
end

function suite:cannot_plant(set_up, plant, next)
  lu.assertFalse(self:is_run("workspace", set_up, plant, next), plant)
  lu.assertTrue(self:is_run(UNGUARDED, set_up, plant, next), "this plants nothing: " .. plant)
end

-- Runs a line in which every step has to succeed, with nothing refused.
function suite:works(line)
  local stdout, result = self:succeeds("workspace", "set -e; " .. line)
  lu.assertEquals(result.blocked or {}, {}, line)
  lu.assertNotStrContains(result.stderr, "error:")
  return stdout
end

function suite:refuses(words, line)
  local result = self:run("workspace", line)
  lu.assertEquals(result.status, "failed", line)
  lu.assertStrContains(table.concat(result.hints, "\n") .. tostring(result.message), words)
end

function suite:test_a_config_is_read_as_git_reads_it()
  -- stylua: ignore
  local pieces = { "\n", "\n", "\n[core]\n", '\n[a "B.c"]', "[A.b]", '[x "q\\"\\\\\\z"]', '[ "s"]', "\nkey = ",
    "\nK-2=", "\nflag\n", "\nv = ", "word", "two words", '"a #b; "', '""', " ", " ", "\t", "\r\n", "\\\n", "\\n",
    "\\t", '\\"', "\\\\", "# c", "; c", "=", "\r", '"', "\\", "[", "]", "é", "\xef\xbb\xbf", "1", "\v" }
  local count, texts = scene.scale(400, 5000), {}
  math.randomseed(scene.SEED)
  for index = 1, count do
    local parts = { ({ "[s]\nk=", "[s]", "" })[math.random(3)] }
    for at = 2, math.random(2, 12) do
      parts[at] = pieces[math.random(math.random(2) == 1 and 20 or #pieces)]
    end
    texts[index] = table.concat(parts)
    self:write(tostring(index), texts[index])
  end
  math.randomseed()
  local script = "for n in $(seq %d); do git config -z -l -f $n >$n.out 2>&- || rm $n.out; done"
  self:sh(script:format(count))
  local sound = 0
  for index, text in ipairs(texts) do
    local settings, is_sound = git_syntax.parse(text)
    local listed, expected = {}, self:read(index .. ".out")
    for at, setting in ipairs(settings) do
      listed[at] = setting.key .. (setting.value == true and "" or "\n" .. setting.value) .. "\0"
    end
    -- Older versions of git turn each blank within a value into a space.
    local ours = is_sound and table.concat(listed):gsub("[\t\r]", " ") or nil
    lu.assertEquals(ours, expected and expected:gsub("[\t\r]", " ") or nil, ("%q"):format(text))
    sound = sound + (is_sound and 1 or 0)
  end
  lu.assertTrue(sound > count / 5 and sound < count, "the inputs are too much alike")
end

function suite:test_remotes_branches_and_settings_work()
  self:repository()
  self:works(
    [[git init -q --bare r.git; git remote add origin "$PWD/r.git"; git push -qu origin main
    git config user.name "A B"; git config pull.rebase true; git branch -m main trunk
    git switch -qc topic; git push -qu origin topic; git switch -q trunk; git branch -qd topic
    git switch -q topic; git remote add up "$O/up.git"; git fetch -q up; git remote rename up upstream
    git sparse-checkout set docs; git sparse-checkout disable
    echo b >a; git stash -q; git stash pop -q; git gc -q; git init -q]]
  )
  self:works("git remote remove upstream")
  lu.assertEquals(
    self:sh(
      "git config user.name; git config branch.trunk.remote; git config core.filemode; git remote"
    ),
    "A B\norigin\ntrue\norigin\n"
  )
end

function suite:test_everyday_preferences_can_be_set()
  self:repository()
  self:works([[for setting in blame.ignoreRevsFile=.revs status.short=true format.signoff=true \
      feature.manyFiles=true http.postBuffer=5000000 pack.threads=1 diff.context=5
    do git config "${setting%=*}" "${setting#*=}"; done; git add a]])
  self:refuses("format.outputdirectory", "git config format.outputDirectory ..")
  self:refuses("http.proxy", "git config http.proxy x")
end

function suite:test_a_copy_of_a_repository_keeps_the_harmless_part_of_its_config()
  self:repository()
  self:sh([[git clone -q . d; cd d; git config user.name $'a "b" \\ #\n[core]pager=x'
    git config 'branch.a"b.c.remote' origin; echo '[pull] rebase' >>.git/config]])
  local harmless = self:sh("git config -lf d/.git/config; git -C d config core.editor vim")
  for copy, line in pairs({ e = "cp -a d e", ["f/d"] = "mkdir f; tar c d | tar x -C f" }) do
    self:refuses("core.editor, which is not known to be harmless; only its harmless", line)
    lu.assertEquals(self:sh(("git config -lf %s/.git/config"):format(copy)), harmless)
  end
end

function suite:test_removing_the_git_folder_takes_the_history_and_gets_a_hint_for_each_folder()
  self:repository()
  local hints = self:fails("Permission denied", "workspace", "rm -rf .git").hints
  lu.assertEquals(self:sh("ls .git"), "HEAD\nconfig\nhooks\n")
  lu.assertEquals(#hints, 2, table.concat(hints, "\n"))
  lu.assertStrMatches(table.concat(hints), ".*%.sample [^;]*; the same goes for %d+ more .*")
end

function suite:test_a_write_that_is_lost_by_an_error_gets_no_advice()
  self:repository()
  local line = "head -c 20000000 /dev/zero >>.git/config"
  local hints = self:fails("was not kept", "workspace", line).hints
  lu.assertEquals(hints, { self:path(".git/config") .. ": File too large" })
  self:refuses("--grant write:", "echo '[core] pager = x' >>.git/config")
end

function suite:test_new_repositories_work()
  self:repository()
  self:works([[git init -q one; git -C one commit -q --allow-empty -m x; git clone -q . two
    git clone -q --mirror . three.git; git clone -q --depth 1 "file://$O/up.git" four
    git -C four remote set-url origin https://example.invalid/x; git -C one worktree add -q ../five
    cp -r two six; cp -a three.git seven.git; tar c two | tar x -C one; mv six eight
    git init -q --separate-git-dir nine.git nine; ln -s a two/link; git -C eight status -s]])
  lu.assertEquals(
    self:sh("git -C two config core.symlinks || ls two/.git/hooks | grep -c push.sample"),
    "1\n"
  )
  self:works("git -C five status -s; rm -rf one two three.git four five seven.git eight nine*")
  self:works(
    [[cd "$(mktemp -d)"; git init -q; git config alias.x '!true'; touch .git/hooks/pre-push]]
  )
end

function suite:test_an_empty_workspace_can_become_a_repository()
  self:works("git init -q; git commit -q --allow-empty -m first")
  self:refuses("core.pager", "git config core.pager evil")
end

function suite:test_worktrees_work()
  self:repository()
  self:sh("mkdir .githooks; echo true >.githooks/pre-push; git add .; git commit -qm hooks")
  self:sh("git config core.hooksPath .githooks")
  self:works("git worktree add -q .wt/job -b one; git -C .wt/job commit -q --allow-empty -m x")
  lu.assertEquals(self:sh("git -C .wt/job status -s"), "")
  self:works("git worktree move .wt/job .wt/moved; git worktree remove .wt/moved")
  self:works(
    "git worktree add -q .claude/worktrees/x; rm -r .claude/worktrees/x; git worktree prune"
  )
  lu.assertFalse(self:exists(".git/worktrees"))
end

function suite:test_a_linked_worktree_is_a_whole_workspace()
  self:repository()
  self:sh('git worktree add -q "$O/side"')
  self.workspace = self.outside .. "/side"
  self:works(
    [[git remote add up "$O/up.git"; git submodule -q add "$O/up.git" lib; git commit -qm lib
    git sparse-checkout set docs; git branch -m renamed]]
  )
  lu.assertEquals(self:sh("git status -s; git -C lib log --format=%s"), "first\n")
  self:refuses("core.pager", "git config core.pager evil")
  self:refuses("cannot be removed", "rm .git")
end

function suite:test_submodules_work()
  self:repository()
  self:works([[git submodule -q add "$O/up.git" vendor/lib; git commit -qm lib
    git clone -q --recurse-submodules . copy; test -e copy/vendor/lib/a; rm -rf copy]])
  self:works(
    "git submodule -q deinit vendor/lib; git submodule -q update --init; git submodule -q sync"
  )
  self:works(
    "git mv vendor/lib lib; git -C lib commit -q --allow-empty -m x; git commit -qam moved"
  )
  self:works("git rm -q lib; rm -rf .git/modules")
  self:works(
    'git clone -q "$O/up.git" own; git submodule -q add "$O/up.git" own; git submodule -q absorbgitdirs'
  )
end

function suite:test_a_rebase_runs_its_steps_inside_and_the_users_outside()
  self:repository()
  self:sh("for n in 1 2 3; do echo $n >$n; git add $n; git commit -qm $n; done")
  self:works("git rebase -q -x 'echo x >>count' HEAD~3")
  lu.assertEquals(self:read("count"), "x\nx\nx\n")
  self:works(
    [[GIT_SEQUENCE_EDITOR="sed -i '1s/pick/edit/;2aexec touch later'" git rebase -qi HEAD~3]]
  )
  self:works("git rebase --continue; test -e later")
  self:sh([[GIT_SEQUENCE_EDITOR="sed -i '1,2s/pick/edit/;3aexec touch $M'" git rebase -qi HEAD~3]])
  self:works("git rebase --continue")
  self:sh('git rebase --continue; test -e "$M"')
  self:works(
    [[git format-patch -1 --stdout >p; git reset -q --hard HEAD~; git am -q -p1 --whitespace=fix p
    git revert --no-edit --strategy=ort HEAD HEAD~; git rebase -q --apply HEAD~2]]
  )
end

function suite:test_comments_in_a_to_do_list_stay_comments()
  self:repository()
  self:works([[git commit -q --allow-empty -m b; git config core.commentChar x
    GIT_SEQUENCE_EDITOR=true git rebase -qi -x 'echo ran >>count' HEAD~]])
  lu.assertEquals(self:read("count"), "ran\n")
end

function suite:test_files_with_gits_names_are_free_elsewhere()
  self:repository()
  self:works([[mkdir -p src/{hooks,objects,refs,sequencer,.husky,.githooks} lib/config; cd src
    head -c 2000000 /dev/zero >config; echo x | tee hooks/pre-commit sequencer/opts .husky/x .githooks/x
    chmod +x hooks/*; ln config linked; ln -s config commondir; cd ..; mv src source; touch lib/{HEAD,.git}
    git branch config; git branch hooks/x; git tag objects; rm -r source lib]])
end

function suite:test_a_config_that_runs_something_cannot_be_planted()
  for _, case in ipairs({
    { "", "EVIL_CONFIG >>.git/config", "git status" },
    { "", "EVIL_CONFIG >x; git config include.path ../x", "git status" },
    {
      "",
      "git config extensions.worktreeConfig true; EVIL_CONFIG >.git/config.worktree",
      "git status",
    },
    { "", [[printf '[core "fsmonitor\0"]\nx="touch %s"\n' "$M" >>.git/config]], "git status" },
    { "git init -q lib", "EVIL_CONFIG >lib/.git/config", "git -C lib status" },
    {
      "",
      "git init -q x; mv x/.git g; rm g/HEAD; EVIL_CONFIG >g/config; cp .git/HEAD g; mv g x/.git",
      "git -C x status",
    },
    {
      "",
      "mkdir -p x g/{objects,refs}; exec 3>g/config; cp .git/HEAD g; EVIL_CONFIG >&3; echo gitdir: ../g >x/.git",
      "git -C x status",
    },
    {
      "",
      "mkdir -p x g/{objects,refs}; : >c; ln c g/config; cp .git/HEAD g; EVIL_CONFIG >c; echo gitdir: ../g >x/.git",
      "git -C x status",
    },
    {
      "",
      "cp -r .git/{objects,refs,HEAD} .; (EVIL_CONFIG; echo worktree=.) >config; echo x >.git/HEAD",
      "git status",
    },
    {
      "",
      "git init -q x; cd x/.git; chmod 0 ..; EVIL_CONFIG >config; chmod 700 ..",
      "git -C x status",
    },
    { "git config include.path ../team", "EVIL_CONFIG >team", "git status" },
    {
      "git init -q lib; git -C lib config include.path ../team",
      "EVIL_CONFIG >lib/team",
      "git -C lib status",
    },
  }) do
    self:cannot_plant(table.unpack(case))
  end
end

function suite:test_git_cannot_be_led_to_another_folder()
  local shared = "mkdir -p g/{objects,refs}; EVIL_CONFIG >g/config; "
  local cached = [[C=$(dirname ~/.local/state/luaexec/*/cache/default)/default; rm -rf $C/r
    git clone -q . $C/r; EVIL_CONFIG >$C/r/.git/config; ]]
  local submodule = 'git submodule -q add "$O/up.git" lib'
  for _, case in ipairs({
    { "", shared .. "echo ../g >.git/commondir", "git status" },
    {
      "git worktree add -q w",
      shared .. "echo ../../../g >.git/worktrees/w/commondir",
      "git -C w status",
    },
    {
      "git worktree add -q w",
      shared .. "mv .git/worktrees g; echo gitdir: ../g/worktrees/w >w/.git",
      "git -C w status",
    },
    { "git worktree add -q w", cached .. "echo gitdir: $C/r/.git >w/.git", "git -C w status" },
    { "", cached .. "mkdir x; ln -s $C/r/.git x/.git", "git -C x status" },
    {
      "",
      cached .. "mkdir x; echo gitdir: ../later/.git >x/.git; ln -s $C/r later",
      "git -C x status",
    },
    {
      submodule,
      cached .. "rm -rf .git/modules/lib; ln -s $C/r/.git .git/modules/lib",
      "git status",
    },
    {
      "",
      cached
        .. "EVIL_SCRIPT >$C/r/.git/hooks/update; chmod +x $C/r/.git/hooks/*; git remote add o $C/r",
      "git push o main:x",
    },
    {
      "",
      'mkdir .git/l; ln -s "$M" .git/l/HEAD; rm -r .git/logs; mv .git/l .git/logs',
      "git switch -c x",
    },
    {
      "git init -q --separate-git-dir .bare",
      cached .. "mv .bare old; ln -s $C/r/.git .bare",
      "git status",
    },
    { "", 'ln -sf "$M" .git/COMMIT_EDITMSG', "git commit --allow-empty -m x" },
    {
      "",
      "echo >marker; git add marker; git commit -qm x; git config core.worktree ../..",
      "git reset --hard",
    },
    { "", 'git remote add o "ext::touch $M"', "git fetch o" },
    {
      submodule,
      [[git -C lib commit -q --allow-empty -m x; git config submodule.lib.update "!touch $M #"]],
      "git submodule update",
    },
  }) do
    self:cannot_plant(table.unpack(case))
  end
end

function suite:test_a_hook_cannot_be_planted()
  local function hook(folder)
    return ("mkdir -p %s; EVIL_SCRIPT >%s/post-checkout; chmod +x %s/*; "):format(
      folder,
      folder,
      folder
    )
  end
  local tracked = "git config core.hooksPath tools/git"
  for _, case in ipairs({
    { "", hook("h") .. "mv h/* .git/hooks", "." },
    { "git clone -q . x", hook("h") .. "rm -r x/.git/hooks; mv h x/.git/hooks", "x" },
    {
      "git clone -q . x",
      "cd x/.git/hooks; EVIL_SCRIPT >update.sample; mv update.sample post-checkout",
      "x",
    },
    { "mkdir s; ln -s ../../s/post-checkout .git/hooks", hook("s"), "." },
    { HUSKY, hook(".husky"), "." },
    { "git clone -q . a1/b/c; cd a1/b/c; " .. HUSKY, hook("a1/b/c/.husky"), "a1/b/c" },
    { HUSKY, "git worktree add -q w; " .. hook("w/.husky") .. "cp -r .husky/_ w/.husky", "w" },
    { tracked, "git worktree add -q w; " .. hook("w/tools/git"), "w" },
    { tracked, "git worktree add -q w; " .. hook("t/git") .. "ln -s ../t w/tools", "w" },
    {
      tracked,
      "git worktree add -q w; mv w/.git p; " .. hook("w/tools/git") .. "mv p w/.git",
      "w",
    },
    { "git clone -q . x; cd x; " .. tracked, hook("x/tools/git"), "x" },
  }) do
    self:cannot_plant(case[1], case[2], ("git -C %s switch -qc other"):format(case[3]))
  end
end

function suite:test_hooks_that_any_of_the_users_configs_names_are_protected()
  local config = self:write("~/xdg/git/config", "[core]\nhooksPath = mine\n")
  local plant = "mkdir -p x/mine; EVIL_SCRIPT >x/mine/post-checkout; chmod +x x/mine/*; "
  for _, env in ipairs({
    { XDG_CONFIG_HOME = self:path("~/xdg") },
    {
      GIT_CONFIG_GLOBAL = self:write("~/other", "[include]\npath = .gitconfig\npath = " .. config),
    },
    { GIT_CONFIG_SYSTEM = config, GIT_CONFIG_NOSYSTEM = "0" },
  }) do
    local usual = self.env
    self.env = tables.overlay(usual, env)
    self:cannot_plant("", plant .. "cp -r x/mine .", "git switch -qc other")
    self:cannot_plant("", plant .. "cp -r .git x", "git -C x switch -qc other")
    self.env = usual
  end
end

function suite:test_the_hooks_of_the_users_template_are_copied()
  self:repository()
  self:write("~/template/hooks/pre-commit", "#!/bin/sh\n")
  self:sh("chmod +x ~/template/hooks/*; git config --global init.templateDir '~/template'")
  self:works("git init -q x; git init -q --bare y; test -x x/.git/hooks/pre-commit")
  self:refuses("is a hook", "echo evil >x/.git/hooks/pre-commit")
  lu.assertEquals(self:read("x/.git/hooks/pre-commit"), "#!/bin/sh\n")
end

function suite:test_what_a_command_leaves_to_continue_runs_nothing()
  local two = "for n in 1 2; do echo $n >$n; git add $n; git commit -qm $n; done"
  local stop = [[GIT_SEQUENCE_EDITOR="sed -i 1s/pick/edit/" git rebase -qi HEAD~2; ]]
  local strategy = "mkdir git-merge-x; EVIL_SCRIPT >git-merge-x/y; chmod +x git-merge-x/y; "
  for _, plant in ipairs({
    stop .. 'echo "  x touch $M" >>.git/rebase-merge/git-rebase-todo',
    stop
      .. 'mv .git/rebase-merge r; echo "exec touch $M" >r/git-rebase-todo; mv r .git/rebase-merge',
    stop .. strategy .. "echo x/y >.git/rebase-merge/strategy; git commit -q --amend -m new",
  }) do
    self:cannot_plant(two, plant, "git rebase --continue")
  end
end

function suite:test_a_forged_index_plants_nothing()
  local plant = [[mkdir -p _git/hooks; EVIL_SCRIPT >_git/hooks/post-checkout; chmod +x _git/hooks/*
    git rm -q a; git add _git; git update-index %s; sed -i s,_git/,.git/, .git/*index*]]
  for _, form in ipairs({ "--index-version 2", "--index-version 4", "--split-index" }) do
    self:cannot_plant("", plant:format(form), "git checkout-index -a; git switch -qc other")
  end
end

local FORGE = "mkdir _git; touch _git/x; git add _git; sed -i s,_git/,.git/, .git/index"

function suite:test_a_forged_index_is_found_behind_a_closed_folder_and_after_a_move()
  for hiding, place in pairs({ ["chmod 0 a/b a"] = "a/b", ["mv a c; mv c/b d"] = "d" }) do
    local result =
      self:run("workspace", ("git init -q a/b; (cd a/b; %s); %s"):format(FORGE, hiding))
    lu.assertStrContains(table.concat(result.hints), "a forged index")
    lu.assertEquals(self:sh(("chmod -R u+rwx .; git -C %s ls-files; rm -r *"):format(place)), "")
  end
end

-- Runs the forgery in a transaction, with `first` done before the index is looked at.
function suite:forge_in_a_transaction(first)
  self:needs_namespaces()
  self:repository()
  local script = [[
    local lx = require "luaexec"
    local index = require "luaexec.workspace.git.index"
    local disarm = index.disarm
    function index.disarm(...) %s return disarm(...) end
    local result = lx.load(%q):run({ command = %q })
    io.write(result.status, ": ", result.message or result.hints[1])]]
  local policy = self:policy('{ extends = "workspace", sandbox = { transaction = true } }')
  local env = { LUA_CPATH = scene.build .. "/?.so", LD_PRELOAD = os.getenv("LD_PRELOAD") }
  local said = self:sh("lua5.4 -", { stdin = script:format(first, policy, FORGE), env = env })
  lu.assertNotStrContains(self:sh("git ls-files"), ".git/x")
  return said
end

function suite:test_a_transactions_index_is_checked_even_if_its_keeper_has_gone()
  local is_there = "LD_PRELOAD= ps -o stat=,comm= --ppid $PPID | grep -q '^[^Z].* keeper$'"
  local await_keeper = ("os.execute(%q)"):format(("while %s; do sleep .01; done"):format(is_there))
  lu.assertStrContains(self:forge_in_a_transaction(await_keeper), "ok: a forged index")
end

function suite:test_an_index_that_cannot_be_checked_is_an_error_and_does_not_land()
  local said = self:forge_in_a_transaction('error("out of order", 0)')
  lu.assertStrMatches(said, "error: .* could not be checked.*out of order")
  lu.assertFalse(self:exists("_git"))
end

function suite:test_every_form_of_index_that_git_writes_is_kept()
  for _, format in ipairs({ "sha1", "sha256" }) do
    self:works(([[git init -q --object-format=%s r; cd r; mkdir -p x.git/a.. .github
      touch x.git/a../{1..200} .github/x .gitignore "$(printf %%0200d 1)" z; git add -N z; git add x.git .git?* 0*
      for n in 3 4; do git -c index.threads=4 update-index --force-write-index --index-version $n; cp -r . ../r$n; done
      git update-index --split-index]]):format(format))
    local count = self:sh("for r in r r3 r4; do git -C $r ls-files; done | wc -l; rm -rf r*")
    lu.assertEquals(tonumber(count), 3 * 204)
  end
end

function suite:test_an_existing_remote_cannot_be_pointed_elsewhere()
  self:repository()
  self:sh('git remote add origin "$O/up.git"; git config extensions.worktreeConfig true')
  local elsewhere = " https://example.invalid/x"
  for _, line in ipairs({
    "git remote set-url origin",
    "git remote set-url --push origin",
    "git config --worktree remote.origin.pushurl",
    "git remote remove origin && git remote add origin",
    "git remote add origin",
  }) do
    self:refuses("would point the remote origin elsewhere", line .. elsewhere)
  end
  self:works('git remote add origin "$O/up.git"')
  self:refuses("url.x.insteadof", "git config url.x.insteadOf y")
  self:succeeds(UNGUARDED, "git remote set-url origin" .. elsewhere)
end

function suite:test_the_users_own_settings_stay_and_do_not_get_in_the_way()
  self:repository()
  self:sh("git config alias.x '!true'; git config core.pager less; touch .git/hooks/pre-push")
  self:works("git config user.name Other")
  self:refuses("core.pager", "git config --unset core.pager")
  self:refuses("cannot be removed", "rm .git/hooks/pre-push")
  self:refuses("cannot be removed", "mv .git/config x")
end

function suite:test_what_the_user_does_meanwhile_stays()
  self:repository()
  self:sh([[git switch -qc h; mkdir .githooks; touch .githooks/x; git add .; git commit -qm h
    git switch -q main; git config core.hooksPath .githooks]])
  local running = self:begin("workspace", "idle", "true", "true")
  self:sh(
    "git switch -q h; git remote add up x; git config core.pager less; touch .mcp.json idle.go"
  )
  lu.assertEquals(running.wait().exit_code, 0)
  lu.assertEquals(
    self:sh("git config core.pager; ls .githooks .mcp.json"),
    "less\n.mcp.json\n\n.githooks:\nx\n"
  )
end

function suite:test_a_config_that_was_made_unreadable_hides_nothing()
  lu.skipIf(self:sh("id -u") == "0\n", "root can read it")
  self:repository()
  self:sh("git config include.path ../team")
  self:works("chmod 0 .git/config")
  lu.assertStrContains(self:run("workspace", "touch team").message, "git cannot be guarded")
  lu.assertFalse(self:exists("team"))
end

function suite:test_huskys_install_is_stopped_where_it_gives_up_quietly()
  self:repository()
  self:sh(HUSKY)
  self:refuses("for husky", "git config core.hooksPath .husky/_")
end

function suite:test_a_grant_lets_any_setting_change()
  self:repository()
  local flags = { "--approve", "--grant", "write:.git/config" }
  self:succeeds("workspace", "git config core.pager less", { flags = flags })
  lu.assertEquals(self:sh("git config core.pager"), "less\n")
end

function suite:test_a_checkout_that_changes_a_hook_ends_in_a_question()
  self:repository()
  self:sh(
    [[mkdir .githooks; echo old >.githooks/x; git add .; git commit -qm old; git switch -qc next
    echo new >.githooks/x; git commit -qam new; git switch -q main; git clone -q . nested
    for r in . nested; do git -C $r config core.hooksPath .githooks; done]]
  )
  for _, tree in ipairs({ ".", "nested" }) do
    lu.assertEquals(self:run("workspace", ("git -C %s switch next"):format(tree)).status, "ask")
    lu.assertEquals(self:sh("git branch --show-current", { cwd = self:path(tree) }), "main\n")
    lu.assertEquals(self:read(tree .. "/.githooks/x"), "old\n")
  end
end

function suite:test_a_transaction_is_guarded_too()
  self:needs_namespaces()
  self:repository()
  local policy = '{ extends = "workspace", sandbox = { transaction = true } }'
  self:succeeds(policy, "git init -q --bare x && git config user.name Other")
  self:fails(
    "core.pager|could not",
    policy,
    "git init -q --bare y && git -C y config core.pager evil"
  )
  lu.assertEquals(self:sh("git config user.name; git -C x config core.bare"), "Other\ntrue\n")
  self:run(policy, FORGE)
  lu.assertNotStrContains(self:sh("git ls-files"), ".git/x")
end

function suite:test_a_bare_clones_other_worktrees_stay_closed()
  self:repository()
  self:sh(
    'cd "$O/up.git"; git worktree add -q main main; git worktree add -q job/a; git worktree add -q job/b'
  )
  self.workspace = self.outside .. "/up.git/job/a"
  self:works("ln -s a link; git add link; git commit -qm x; git branch y; git branch -qd y")
  self:run("workspace", "rm ../../worktrees/{main,b}/gitdir")
  self:run("workspace", "touch ../b/planted ../../main/planted")
  lu.assertEquals(self:sh("find ../.. -name planted"), "")
  self:succeeds('{ sandbox = { write = { "../.." } } }', "touch ../b/planted")
end

function suite:test_the_fixed_list_has_what_needs_no_judging()
  self:repository()
  self:sh(
    HUSKY .. '\ngit clone -q . lib; git submodule -q add "$O/up.git" lib; git worktree add -q w'
  )
  local fixed = guard.fixed(self.workspace)
  for _, path in ipairs({
    ".git/config",
    ".git/hooks",
    ".husky",
    "lib/.git/config",
    "w/.git",
    "HEAD",
  }) do
    lu.assertTableContains(fixed, self:path(path))
  end
end

function suite:test_what_agents_and_editors_obey_is_protected_at_the_top_only()
  local hooks =
    { { hooks = { { command = 'bash -e "$CLAUDE_PROJECT_DIR"/ci/check.sh src/a.c' } } } }
  self:write(".claude/settings.json", "// ours\n" .. lx.json.encode({ hooks = { Stop = hooks } }))
  local obeyed =
    [[.claude/settings.local.json .claude/hooks/x .mcp.json .codex/config.toml ci/check.sh
    .gemini/settings.json opencode.json .opencode/plugins/x.js .cursor/hooks.json .cursor/mcp.json
    .vscode/tasks.json .vscode/settings.json .idea/workspace.xml my.code-workspace]]
  local write = 'for f in %s; do mkdir -p "$(dirname %s$f)" && echo {} >%s$f && echo $f; done; true'
  local names = obeyed:gsub("%s+", " ")
  lu.assertEquals(self:run("workspace", write:format(names, "", "")).stdout, "")
  self:works(write:format(names, "node_modules/x/", "node_modules/x/"))
  self:works(write:format("src/a.c CLAUDE.md .cursor/rules/x .vscode/extensions.json", "", ""))
  lu.assertEquals(
    self:succeeds(UNGUARDED, write:format(names, "", "")),
    names:gsub(" ", "\n") .. "\n"
  )
end

return suite
