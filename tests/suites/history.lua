-- What the history keeps of a request, and what it says that it has not. Runs in every test bed.
local history = require "support.history"
local lu = require "luaunit"
local scene = require "support.scene"
local start_server = require "support.server"
local tables = require "luaexec.base.tables"

local suite = history.extend(scene.suite())

local POLICY, changes_of = history.policy(), history.changes_of
local TAG = "Signature: 8a477f597d28d172789f06886806bc55"

function suite:project()
  self:sh([[
    git init -q; mkdir -p src/deep; echo a >src/a; echo b >src/deep/b; echo .env >.gitignore
    git add -A; git commit -qm first; echo draft >draft; echo KEY=1 >.env; ln -s src/a link
  ]])
end

function suite:test_a_result_has_an_id_and_the_changes()
  self:project()
  local result = self:takes_back("echo 2 >>src/a; rm link; mkdir new; chmod +x draft; touch .env")
  lu.assertStrMatches(result.id, ("%x"):rep(16))
  lu.assertEquals(changes_of(result), "modified draft, deleted link, added new/, modified src/a")
  lu.assertEquals(
    result.changes[4],
    { path = "src/a", change = "modified", type = "file", size = 4 }
  )
  lu.assertEquals(self:run(POLICY, "cat draft; echo >/dev/null").changes, {})
  lu.assertNil(self:run("workspace", "rm draft").changes)
end

function suite:test_a_hook_reads_both_versions()
  self:write("a", "old")
  local policy = [[{ extends = "workspace", history = true,
    after = function(result) result.data = { result.changes[1]:old(), result.changes[1]:new() } end,
    success = function(result) return result.changes[1]:old() == "old" end }]]
  lu.assertEquals(select(2, self:succeeds(policy, "printf new >a")).data, { "old", "new" })
end

function suite:test_everything_comes_back_and_none_of_it_is_kept_in_the_workspace()
  self:project()
  self:takes_back("find . -mindepth 1 -delete")
  lu.assertEquals(self:sh("git fsck 2>&1; git status -s"), "?? draft\n?? link\n")
end

function suite:test_a_command_can_neither_read_nor_change_the_history()
  self:write("a", "earlier words")
  self:succeeds(POLICY, "rm a")
  local kept = self:sh("grep -rl 'earlier words' ~/.local/state/luaexec"):match("[^\n]*")
  self:fails(scene.UNREADABLE, POLICY, "touch b; cat " .. kept)
  self:fails(scene.UNREADABLE .. "|Read-only", POLICY, "touch b; echo >>" .. kept)
  self:fails(scene.UNREADABLE .. "|Read-only", POLICY, "touch b; rm " .. kept)
  lu.assertEquals(self:read(kept), "earlier words")
end

function suite:test_a_deleted_file_that_is_still_open_cannot_spoil_what_was_kept()
  self:write("a", "earlier")
  self:takes_back("exec 3<a; rm a; echo spoilt >/proc/self/fd/3")
end

function suite:test_a_command_that_fails_or_times_out_is_kept()
  self:project()
  lu.assertEquals(self:takes_back("rm -r src; exit 3").exit_code, 3)
  local before = self:tree()
  self:times_out(POLICY, "rm -rf src; echo ready >&2; sleep 60")
  self:undo()
  lu.assertEquals(self:tree(), before)
end

function suite:test_a_command_that_is_killed_with_luaexec_is_kept()
  self:sh("mkdir d; for i in $(seq 300); do echo $i >d/$i; done")
  local before, marker = self:tree(), scene.marker()
  local work =
    "sleep %s & for i in $(seq 300); do mv d/$i d/m$i; echo >>d/m$i; rm d/m$i; done; wait"
  for _, moment in ipairs({ 1, 40, 170 }) do
    local running = self:start({ self:policy(POLICY), "-c", work:format(marker) })
    scene.eventually("the command gets there", function()
      return not self:exists("d/" .. moment)
    end)
    running.process:signal(9)
    running.wait()
    scene.await_sleepers(marker, 0)
    self:undo()
    lu.assertEquals(self:tree(), before)
  end
end

function suite:test_the_users_edit_long_after_a_kill_is_not_the_commands()
  self:write("a", "old\n")
  local marker = scene.marker()
  local running = self:start({ self:policy(POLICY), "-c", ("sleep %s >>a"):format(marker) })
  scene.await_sleepers(marker, 1)
  local journal = "~/.local/state/luaexec/*/history/open/*"
  self:sh("touch -d yesterday " .. journal)
  scene.eventually("the request shows that it lives", function()
    return self:sh(("find %s -mmin -60"):format(journal)) ~= ""
  end)
  running.process:signal(9)
  running.wait()
  scene.await_sleepers(marker, 0)
  scene.eventually("the supervisor has gone", function()
    return self:sh(("flock -n %s echo free || true"):format(journal)) ~= ""
  end)
  self:sh("echo mine >>a; touch -d yesterday " .. journal)
  self:refuses_undo("later work")
end

function suite:during(first, users, last)
  local script = "%s; touch ../outside/ready; until test -e ../outside/go; do sleep 0.01; done; %s"
  local policy = self:policy(history.policy(nil, 'write = { ".", "../outside" }'))
  local running = self:start({ "--json", policy, "-c", script:format(first, last or ":") })
  self:await("../outside/ready")
  -- The supervisor holds a file that was written until it has seen it closed.
  scene.eventually("the supervisor has let go", function()
    local held = ("ls -l /proc/*/fd 2>/dev/null | grep -c %s/ || true"):format(self.workspace)
    return self:sh(held) == "0\n"
  end)
  self:sh(users .. "; touch ../outside/go")
  return require("luaexec").json.decode(running.wait().stdout)
end

function suite:test_what_the_user_does_meanwhile_is_not_the_commands()
  self:project()
  local users = "echo mine >>draft; echo mine >made/mine; rm link"
  local result = self:during("echo 2 >>src/a; mkdir made; touch made/its", users)
  lu.assertEquals(changes_of(result), "added made/, added made/its, modified src/a")
  self:undo()
  lu.assertEquals(
    self:sh("cat src/a draft; ls made; ls"),
    "a\ndraft\nmine\nmine\ndraft\nmade\nsrc\n"
  )
end

function suite:test_the_users_edit_of_the_same_file_stops_an_undo()
  self:project()
  self:during("echo its >>src/a", "echo mine >>src/a")
  self:refuses_undo("src/a")
end

function suite:test_the_users_edit_between_two_of_the_commands_is_what_comes_back()
  self:project()
  self:during("echo its >src/a", "echo mine >src/a", "echo again >src/a")
  self:undo()
  lu.assertEquals(self:read("src/a"), "mine\n")
end

function suite:test_an_append_to_a_large_log_and_a_move_cost_no_copy()
  self:sh("mkdir data; head -c 4M /dev/urandom >log; head -c 4M /dev/urandom >data/big")
  local before = self:tree()
  self:succeeds(POLICY, "echo more >>log; chmod 600 data/big")
  self:succeeds(POLICY, "mv data moved; mv log moved/log")
  self:undo()
  lu.assertTrue(self:history_size() < 1024)
  self:undo("--since", self:sh("cat ~/.local/state/luaexec/*/history/log/*"):match('"id":"(%x+)'))
  lu.assertEquals(self:tree(), before)
end

function suite:test_a_large_log_is_kept_once_more_happens_to_it()
  self:needs("/usr/bin/python3")
  self:sh("head -c 2M /dev/urandom >log")
  self:takes_back("echo more >>log; rm log")
  self:takes_back("echo more >>log; echo less >log")
  self:takes_back([[/usr/bin/python3 -c 'open("log", "a").truncate(5)']])
  local rewrite =
    'f = open("log", "a"); fcntl.fcntl(f, fcntl.F_SETFL, 0); f.seek(0); f.write("xyz")'
  local result = self:run(POLICY, ("/usr/bin/python3 -c 'import fcntl; %s'"):format(rewrite))
  lu.assertEquals({ changes_of(result), result.undoable }, { "modified log (lost)", false })
end

function suite:test_a_file_changes_under_every_name_even_if_its_size_and_time_stay()
  self:sh("echo 1 >a; ln a b; echo 2 >c; touch -r a c")
  local before = self:tree()
  for _, command in ipairs({ "chmod 700 a", "chmod 700 a; rm a", "cp -p c a" }) do
    lu.assertEquals(#self:run(POLICY, command).changes, 2, command)
    self:undo()
    lu.assertEquals(self:tree(), before)
  end
end

function suite:test_a_moved_file_gets_its_contents_back_though_its_size_and_time_stayed()
  self:sh("echo 1 >a; echo 2 >c; touch -r a c")
  local before, first = self:tree(), self:run(POLICY, "mv a b").id
  self:run(POLICY, "cp -p c b")
  self:undo("--since", first)
  lu.assertEquals(self:tree(), before)
end

function suite:test_a_file_changes_under_a_name_that_has_moved_with_its_folder()
  self:sh("mkdir d; echo 1 >a; ln a d/b")
  self:takes_back("mv d e; echo 2 >>a")
end

function suite:test_the_search_for_a_files_other_names_goes_no_further_than_it_must()
  self:write("node_modules/p/package.json", "{}")
  self:sh("mkdir -p d far/deep; echo 1 | tee d/a >d/shared; ln d/a d/b; ln d/shared ../outside")
  local files, listed = require("luaexec.core").files, {}
  local list, find_names = files.list, require "luaexec.workspace.history.names"
  local function search(name)
    local inodes = { [files.stat(self.workspace .. name).inode] = true }
    listed = {}
    files.list = function(folder, ...)
      listed[folder:sub(#self.workspace + 2)] = true
      return list(folder, ...)
    end
    local _, found = pcall(find_names, self.workspace, inodes, { ["d/"] = true })
    files.list = list
    return table.concat(tables.sorted_keys(found), " ")
  end
  lu.assertEquals({ search("/d/a"), listed }, { "d/a d/b", { ["d/"] = true } })
  lu.assertEquals(search("/d/shared"), "d/shared")
  lu.assertEquals({ listed["far/deep/"], listed["node_modules/p/"] }, { true })
end

function suite:test_a_sparse_file_stays_sparse()
  self:sh("truncate -s 40M disk; echo data >>disk")
  self:takes_back("echo x | dd of=disk conv=notrunc status=none", history.policy('{ size = "1M" }'))
  lu.assertTrue(tonumber(self:sh("du -k disk | cut -f1")) < 1024)
end

function suite:test_what_tools_make_again_is_summed_up()
  self:project()
  self:write("node_modules/a/package.json", "1")
  self:write("target/CACHEDIR.TAG", TAG)
  self:write("target/debug/a", "1")
  local result = self:run(POLICY, "rm -r node_modules draft; echo 2 >target/debug/a")
  lu.assertEquals(
    changes_of(result),
    "deleted draft, deleted node_modules/ (summed), modified target/ (summed)"
  )
  lu.assertFalse(result.undoable)
  lu.assertStrContains(result.hints[1], "cannot bring back node_modules:")
  lu.assertStrContains(self:undo(), "this stays as it is: node_modules, target")
  lu.assertEquals({ self:read("draft"), self:exists("node_modules") }, { "draft\n", false })
  result = self:takes_back("mkdir -p node_modules/b; touch node_modules/b/{1..9}")
  lu.assertEquals(changes_of(result), "added node_modules/ (summed)")
end

-- The workspace and the state share a disk of 4 MiB, which goes with the script.
local SMALL_DISK = [[
mkdir ../disk; mount -t tmpfs -o size=4m none ../disk; mkdir ../disk/work; cd ../disk/work
export XDG_STATE_HOME=${PWD%/*}/state
run() { "$LUAEXEC" --json "$POLICY" "$1" | grep -o '"undoable":[a-z]*'; }
undo() { "$LUAEXEC" undo "$@" >/dev/null 2>&1 && echo undone || echo "undo: $?"; }
seq 20000 >a; seq 30000 >b; echo 1 >c; run 'echo 2 >c'
]]

function suite:on_a_small_disk(script)
  self:needs_namespaces()
  local env =
    { LUAEXEC = scene.program, POLICY = self:policy(POLICY), SCRIPT = SMALL_DISK .. script }
  local said = self:sh('unshare --map-root-user --mount bash -c "$SCRIPT"', { env = env })
  return (said:gsub("%s+", " "))
end

function suite:test_a_command_that_fills_the_disk_loses_only_what_needs_a_copy()
  local said = self:on_a_small_disk([[
    run 'rm a; cat /dev/zero >fill; echo >b'
    rm fill; undo; seq 20000 | cmp - a && "$LUAEXEC" log | grep -ow 'killed\|b (not kept)']])
  lu.assertEquals(said, '"undoable":true "undoable":false undo: 3 b (not kept) ')
end

function suite:test_on_a_full_disk_nothing_is_said_to_be_kept()
  local said = self:on_a_small_disk([[
    cat /dev/zero >../fill; run 'rm a'; rm ../fill; undo; cat c]])
  lu.assertEquals(said, '"undoable":true "undoable":false undo: 3 2 ')
end

function suite:test_an_undo_that_finds_no_room_changes_nothing()
  local said = self:on_a_small_disk([[
    run 'echo >a; echo >b'; cat /dev/zero >../fill; undo; cat a b | wc -c
    rm ../fill; undo; cat a b | wc -l]])
  lu.assertEquals(said, '"undoable":true "undoable":true undo: 125 2 undone 50000 ')
end

function suite:test_a_tracked_file_is_never_summed_up()
  self:project()
  self:write("node_modules/a/package.json", "1")
  self:write("web/node_modules/own/package.json", "1")
  self:write("web/node_modules/own/index.js", "1")
  self:sh("git add node_modules; git -C web/node_modules/own init -q")
  self:takes_back("rm -r node_modules")
  self:sh("git update-index --index-version 4")
  self:takes_back("rm -r node_modules")
  self:succeeds(POLICY, "rm -rf web")
  self:try_undo()
  lu.assertEquals(self:read("web/node_modules/own/index.js"), "1")
end

function suite:test_nor_is_one_that_was_tracked_when_the_request_began()
  self:write("test/node_modules/a/package.json", "1")
  self:project()
  self:write("test/node_modules/a/package.json", "edited")
  self:takes_back("rm -rf .git test")
  self:takes_back("mv .git old; rm -rf test")
  self:takes_back("rm .git/index; rm -rf test")
  self:takes_back("git rm -qrf --cached test; rm -rf test")
  self:write("web/node_modules/a/package.json", "1")
  local result = self:run(POLICY, "git add draft; rm -r web")
  lu.assertStrContains(changes_of(result), "deleted web/node_modules/ (summed)")
end

function suite:test_a_folder_that_was_only_named_like_a_cache_is_kept()
  self:write("notes/deep/a", "mine")
  self:succeeds(POLICY, "mv notes node_modules")
  self:takes_back("rm -r node_modules")
end

function suite:test_a_summed_folder_that_is_moved_leaves_its_name_free_and_is_not_undone_away()
  for _, moved in ipairs({ "app/target", "app" }) do
    self:sh("rm -rf app old")
    self:write("app/target/CACHEDIR.TAG", TAG)
    local script = "touch app/target/x; mv %s old; mkdir -p app/target; echo x >app/target/f"
    lu.assertStrContains(changes_of(self:run(POLICY, script:format(moved))), "added app/target/f")
    self:try_undo()
    lu.assertEquals(self:sh("find . -name x -o -name f | grep -o '.$'"), "x\n")
  end
end

function suite:test_a_command_cannot_pass_work_off_as_a_cache()
  self:project()
  self:write("notes/a", "mine")
  self:takes_back(("echo '%s' >notes/CACHEDIR.TAG; rm -r notes"):format(TAG))
  self:takes_back("mv notes node_modules; rm -r node_modules")
  self:takes_back("mkdir node_modules; mv notes node_modules; rm -r node_modules")
  self:takes_back(
    "mkdir node_modules; ln notes/a node_modules; echo >node_modules/a; rm -r node_modules"
  )
end

function suite:test_what_is_too_large_is_said_to_be_lost_and_what_remains_of_it_stays()
  self:sh("head -c 300k /dev/urandom >big; echo small >small")
  local result = self:run(history.policy('{ size = "200k" }'), "gzip big; rm small")
  lu.assertEquals(changes_of(result), "deleted big (lost), added big.gz, deleted small")
  lu.assertFalse(result.undoable)
  lu.assertStrContains(result.hints[1], "cannot bring back big")
  lu.assertStrContains(select(2, self:try_undo()), "big cannot be brought back")
  lu.assertEquals(self:sh("ls"), "big.gz\nsmall\n")
end

function suite:test_the_oldest_requests_make_way()
  local policy, ids = history.policy('{ size = "1M" }'), {}
  for number = 1, 6 do
    self:sh("head -c 300k /dev/urandom >" .. number)
    ids[number] = self:run(policy, "rm " .. number).id
    lu.assertTrue(self:history_size() <= 1024 + 64)
  end
  self:refuses_undo("none of it can be brought back", ids[1])
  self:undo(ids[6])
  lu.assertEquals(self:sh("ls"), "6\n")
  for _ = 1, 12 do
    self:succeeds(history.policy('{ size = "64k" }'), "echo >>log")
  end
  self:refuses_undo("no longer has", ids[1])
end

local FILL = "mkdir -p %s; for i in $(seq %d); do head -c 20k /dev/urandom >%s/$i; done"

function suite:test_output_does_not_crowd_out_the_sources()
  self:sh(FILL:format("build", 80, "build") .. "; mkdir src; seq 20000 | tee src/a >notes")
  local result = self:run(history.policy('{ size = "1M" }'), "rm -r build notes src")
  lu.assertFalse(result.undoable)
  lu.assertTrue(self:history_size() <= 1024)
  self:try_undo()
  self:sh("seq 20000 | cmp - src/a && cmp src/a notes")
end

function suite:test_a_request_that_fills_its_room_outlasts_the_next_ones()
  local policy = history.policy('{ size = "1M" }')
  self:sh(FILL:format("work", 60, "work") .. "; echo mine >work/0")
  local id = self:run(policy, "rm -r work").id
  for number = 1, 8 do
    self:succeeds(policy, "mkdir " .. number)
  end
  self:try_undo(id)
  lu.assertEquals(self:read("work/0"), "mine\n")
  lu.assertTrue(tonumber(self:sh("ls work | wc -l")) > 30)
end

function suite:test_large_requests_do_not_evict_older_small_ones()
  local policy = history.policy('{ size = "8M" }')
  self:sh("echo 1 >a; echo 2 >b; head -c 4500k /dev/urandom | tee big1 >big2")
  local ids = {}
  for index, command in ipairs({ "rm a", "rm big1 b", "rm big2" }) do
    ids[index] = self:run(policy, command).id
  end
  lu.assertTrue(self:history_size() < 5000)
  lu.assertStrContains(self:luaexec({ "log" }).stdout, "big1 (not kept)")
  self:try_undo("--since", ids[1])
  lu.assertEquals(self:sh("ls"), "a\nb\nbig2\n")
end

function suite:test_an_undo_says_beforehand_that_it_cannot_keep_what_it_removes()
  self:succeeds(history.policy('{ size = "200k" }'), "head -c 300k /dev/urandom >big")
  lu.assertStrContains(select(2, self:try_undo("--dry-run")), "more than the history can keep")
  lu.assertStrContains(start_server(self, POLICY):call("undo", {}).message, "too large to undo")
  lu.assertStrContains(self:undo(), "cannot be wholly undone")
end

function suite:test_what_a_shell_has_lost_is_told_with_the_next_input()
  self:sh("head -c 300k /dev/urandom >big")
  local server = start_server(self, history.policy('{ size = "200k" }'))
  local arguments = { cmd = "rm big; touch done; exec sh", tty = true, yield_time_ms = 250 }
  local session = server:uses("exec_command", arguments).session_id
  self:await("done")
  scene.eventually("an input has the hint", function()
    local reply =
      server:uses("write_stdin", { session_id = session, chars = "\n", yield_time_ms = 1 })
    return table.concat(reply.hints or {}):find("cannot bring back big")
  end)
end

function suite:test_old_requests_expire()
  self:write("a", "1")
  local id = self:run(POLICY, "rm a").id
  self:sh("cd ~/.local/state/luaexec/*/history/log; mv * 2001-01-01")
  self:succeeds(POLICY, "true")
  self:refuses_undo("no request here", id)
  lu.assertEquals(self:sh("ls ~/.local/state/luaexec/*/history/kept"), "")
end

function suite:test_a_state_folder_on_another_file_system_gets_copies()
  self:project()
  self.env.XDG_STATE_HOME = self:temporary_folder("/dev/shm")
  self:takes_back("rm -rf src .git; echo >>draft")
end

function suite:test_a_history_that_cannot_be_used_is_left_alone_and_the_result_says_so()
  self:write("a", "1")
  self:succeeds(POLICY, "true")
  self:sh("sed -i 's/history 1/history 2/' ~/.local/state/luaexec/*/history/format")
  local before, _, result = self:history_size(), self:succeeds(POLICY, "rm a")
  lu.assertFalse(result.undoable)
  lu.assertStrContains(result.hints[1], "cannot be undone")
  lu.assertStrContains(result.hints[1], "later format")
  lu.assertEquals(self:history_size(), before)
  self:refuses_undo("later format")
end

function suite:test_without_a_supervisor_nothing_is_claimed()
  self:write("a", "1")
  self:without_supervisor()
  local _, result = self:succeeds(POLICY, "rm a", { flags = { "--approve" } })
  lu.assertEquals({ result.undoable, result.changes }, { false })
  lu.assertTableContains(result.sandbox.degraded, "history")
  lu.assertStrContains(result.hints[1], "cannot be undone")
  lu.assertStrContains(select(2, self:try_undo(result.id)), "more than was recorded")
end

function suite:test_a_transaction_is_kept_if_it_lands()
  self:needs_namespaces()
  self:project()
  local policy = history.policy(nil, "transaction = true")
  self:takes_back("rm -r src; echo >>draft; mkdir -p new/deep; touch new/deep/a", policy)
  local discarded = self:fails(1, policy, "rm draft; false")
  lu.assertStrContains(select(2, self:try_undo(discarded.id)), "changed nothing")
end

function suite:test_a_patch_is_kept()
  self:project()
  local before, server = self:tree(), start_server(self, POLICY)
  server:uses("apply_patch", {
    patch = "*** Begin Patch\n*** Update File: src/a\n*** Move to: new/a\n@@\n-a\n+b\n"
      .. "*** Delete File: draft\n*** End Patch",
  })
  lu.assertNotEquals(self:tree(), before)
  self:undo()
  lu.assertEquals(self:tree(), before)
end

function suite:test_each_input_to_a_shell_is_undone_by_itself_while_the_shell_lives()
  local server = start_server(self, POLICY)
  local arguments = { cmd = "echo 1 >a; touch done0; exec sh", tty = true, yield_time_ms = 250 }
  local session, trees = server:uses("exec_command", arguments).session_id, {}
  self:await("done0")
  for number, line in ipairs({ "echo 2 >>a; echo 1 >b", "rm a b" }) do
    trees[number] = self:tree()
    local chars = ("%s; mkdir done%d\n"):format(line, number)
    server:uses("write_stdin", { session_id = session, chars = chars, yield_time_ms = 1 })
    self:await("done" .. number)
  end
  self:undo()
  lu.assertEquals(self:tree(), trees[2])
  server:uses("write_stdin", { session_id = session, chars = "rm a; mkdir done3; exit\n" })
  self:await("done3")
  server:finish()
  self:undo()
  lu.assertEquals(self:tree(), trees[2])
end

return suite
