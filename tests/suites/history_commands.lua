-- `luaexec log`, `diff` and `undo`. Runs in every test bed.
local lu = require "luaunit"
local lx = require "luaexec"
local scene = require "support.scene"

local suite = scene.suite()

local KEEPS = '{ history = true, sandbox = { write = { "." } } }'

-- Runs a command that has to succeed, and returns its id as the log shows it.
function suite:does(line, policy)
  return select(2, self:succeeds(policy or KEEPS, line)).id:sub(1, 8)
end

-- Returns stdout, then stderr.
function suite:exits(status, words, options)
  local outcome = self:luaexec(words, options)
  lu.assertEquals(outcome.exit_code, status, outcome.stdout .. outcome.stderr)
  return outcome.stdout, outcome.stderr
end

function suite:logged(...)
  local ids = {}
  for index, entry in ipairs(lx.json.decode((self:exits(0, { "log", "--json", ... })))) do
    ids[index] = entry.id:sub(1, 8)
  end
  return ids
end

local function without_times(shown)
  return (shown:gsub("%d%d%d%d%-%d%d%-%d%d %d%d:%d%d:%d%d %b()", "TIME"))
end

function suite:test_the_log_has_each_request_newest_first_from_any_folder()
  self:sh("mkdir -p src/deep sub; touch src/a src/deep/b run")
  local first = self:does("mv src lib; chmod +x run; git init -q")
  local second = self:run(KEEPS, "rm -r lib\nexit 3").id:sub(1, 8)
  local third = self:does("true")
  local shown = without_times(self:exits(0, { "log" }, { cwd = self:path("sub") }))
  local expected = [[
%s  TIME  ok
    $ true

%s  TIME  failed (exit 3)
    $ rm -r lib
    > exit 3
    deleted  lib/ (2 files)

%s  TIME  ok
    $ mv src lib; chmod +x run; git init -q
    renamed  src/ => lib/ (2 files)
    modified run (mode 755, was 644)
    added    .git/ (N files)
]]
  lu.assertEquals(shown:gsub("%(%d%d files", "(N files"), expected:format(third, second, first))
  lu.assertEquals(self:logged("-n", "2"), { third, second })
  lu.assertEquals(self:logged("-C", "sub", "../src/a"), { first })
  lu.assertEquals(self:logged("lib/"), { second, first })
  lu.assertEquals(self:logged("--", "."), { second, first })
  lu.assertEquals(self:exits(1, { "log", "--json", "li" }), "[]\n")
end

function suite:test_the_json_log_has_every_change()
  local id = select(2, self:succeeds(KEEPS, "touch f{1..300}")).id
  local entry = lx.json.decode((self:exits(0, { "log", "--json" })))[1]
  lu.assertEquals(
    { entry.id, entry.status, entry.counts.added, #entry.changes },
    { id, "ok", 300, 300 }
  )
  lu.assertEquals(entry.changes[1], { path = "f1", change = "added", type = "file", size = 0 })
  lu.assertStrContains(self:exits(0, { "log" }), "and 288 more, which `luaexec diff")
end

function suite:test_a_result_does_not_list_them_all()
  local _, result = self:succeeds(KEEPS, "mkdir a; touch a/{1..300} z")
  lu.assertEquals(
    { #result.changes, result.more_changes, result.changes[200].path },
    { 200, 102, "z" }
  )
end

function suite:test_a_diff_applies_even_after_later_edits()
  self:sh(
    "git init -q; seq 9 >a; seq 3 >b; echo c >c; git add .; git commit -qm first; cp -a . ../outside"
  )
  local id =
    self:does("sed -i s/5/five/ a; git mv b moved; echo 4 >>moved; rm c; git commit -qam second")
  self:sh("cp -a . ../after; echo later >>a")
  self:does("git status")
  local diff = self:exits(0, { "diff" })
  lu.assertEquals(without_times(diff), without_times(self:exits(0, { "diff", id })))
  lu.assertStrContains(diff, "rename from b\nrename to moved\n")
  lu.assertStrContains(diff, "modified .git/ (git's own records: ")
  self:sh("cd ../outside; git apply; diff -r -x .git . ../after", { stdin = diff })
  lu.assertStrContains(lx.json.decode((self:exits(0, { "diff", "--json" }))).diff, "+five\n")
end

function suite:test_a_file_that_was_moved_and_saved_anew_is_still_a_rename()
  self:sh(
    "mkdir src; seq 50 >src/a; seq 60 70 >src/b; seq 100 150 >c; echo unlike >d; cp -a . ../outside"
  )
  self:does("mv src lib; sed -i 1d lib/a; sed 1d c >e; rm c d; echo other >f")
  local rows = "renamed  src/ => lib/ (1 file)\n%srenamed  src/a => lib/a (and modified)\n"
  lu.assertStrContains(self:exits(0, { "log" }), rows:format("    "))
  local diff = self:exits(0, { "diff" })
  lu.assertStrContains(
    diff,
    "deleted  d\nrenamed  c => e (and modified)\nadded    f\n" .. rows:format("")
  )
  self:sh("cd ../outside; patch -p1; diff -r . ../workspace", { stdin = diff })
  lu.assertStrContains(self:exits(0, { "undo", "--dry-run" }), "renamed  lib/ => src/")
end

function suite:test_undo_says_what_it_did_and_how_to_take_that_back()
  self:write("src/a", "work\n")
  local id = self:does("rm -r src")
  local planned = self:exits(0, { "undo", id, "--dry-run" })
  lu.assertStrContains(planned, "Would undo 1 request:\n" .. id)
  lu.assertStrContains(planned, "+work\n")
  lu.assertFalse(self:exists("src"))
  local said = self:exits(0, { "undo" })
  lu.assertStrContains(said, "    $ rm -r src\n\n    added    src/ (1 file)\n")
  lu.assertEquals(self:read("src/a"), "work\n")
  local own = said:match("To take this back: luaexec undo (%x+)\n$")
  lu.assertStrContains(self:exits(0, { "log" }), "undone by " .. own)
  self:exits(0, { "undo", own })
  lu.assertFalse(self:exists("src"))
  lu.assertNotStrContains(self:exits(0, { "log" }), "undone by " .. own)
end

function suite:test_undo_since_takes_back_all_later_requests()
  self:does("echo 1 >a")
  local id = self:does("echo 2 >a")
  self:does("echo 3 >a; touch b")
  local undone = lx.json.decode((self:exits(0, { "undo", "--json", "--since=" .. id })))
  lu.assertEquals({ undone.status, #undone.undone, #undone.changes }, { "ok", 2, 2 })
  lu.assertEquals({ self:read("a"), self:exists("b") }, { "1\n", false })
end

function suite:test_undo_names_the_later_work_that_is_in_its_way()
  self:does("echo 1 >a; echo 1 >b")
  self:write("a", "mine\n")
  for _, words in ipairs({ { "undo", "--dry-run" }, { "undo" } }) do
    lu.assertStrContains(select(2, self:exits(2, words)), "later work in:\n    a\n")
  end
  lu.assertEquals({ self:read("a"), self:read("b") }, { "mine\n", "1\n" })
end

function suite:test_what_was_not_kept_is_said_plainly()
  self:sh("head -c 3M /dev/zero | tr '\\0' x >large; echo a >small")
  local small = '{ history = { size = "1M" }, sandbox = { write = { "." } } }'
  self:does("echo gone >large; rm small", small)
  lu.assertStrContains(self:exits(0, { "log" }), "modified large (not kept)\n")
  lu.assertStrContains(self:exits(3, { "diff" }), "Not kept: what large held before\n")
  lu.assertStrContains(select(2, self:exits(3, { "undo" })), "not kept:\n    large\n")
  lu.assertEquals(self:read("small"), "a\n")
end

function suite:test_nothing_to_do_and_bad_words_have_their_own_statuses()
  for _, command in ipairs({ "log", "diff", "undo" }) do
    lu.assertStrContains(select(2, self:exits(1, { command })), "there is no history")
    lu.assertStrContains(self:exits(0, { command, "--help" }), "luaexec " .. command)
  end
  local id = self:does("true")
  for _, words in ipairs({ { "diff" }, { "diff", id }, { "undo" }, { "undo", id } }) do
    lu.assertStrContains(select(2, self:exits(1, words)), "change")
  end
  for line, words in pairs({
    ["diff zzz"] = "no request here has the id zzz",
    ["undo --since"] = "--since takes an id",
    ["undo a --since b"] = "usage: luaexec undo",
    ["undo ''"] = "usage: luaexec undo",
    ["log --dry-run"] = "--dry-run is not an option",
    ["log -n many"] = "-n takes a count",
    ["log --color=red"] = "--color takes always, never or auto",
    ["log /"] = "/ is outside",
    ["diff -C missing"] = "the folder missing does not exist",
  }) do
    local outcome = self:spawn({ "sh", "-c", '"$0" ' .. line, scene.program }).wait()
    lu.assertEquals(outcome.exit_code, 125)
    lu.assertStrContains(outcome.stderr, words)
  end
end

function suite:test_a_command_in_the_sandbox_can_neither_read_the_history_nor_undo()
  self:write("a", "secret plan\n")
  self:does("rm a")
  for _, command in ipairs({ "diff", "undo" }) do
    local result = self:run(KEEPS, { scene.program, command }, { flags = { "--approve" } })
    lu.assertEquals({ result.status, result.stdout, self:exists("a") }, { "failed", "", false })
    lu.assertStrContains(result.stderr, "there is no history")
  end
  self:exits(0, { "undo" })
  lu.assertTrue(self:exists("a"))
end

function suite:test_no_text_of_a_request_drives_the_terminal()
  self:does(
    "printf '\\e]0;title\\a\\n' >$'a\\e[2J\\xc2\\x9b'; ln -s $'\\e[5m' link # \27[8m\226\128\174\r"
  )
  self.env.TERM, self.env.PAGER, self.env.NO_COLOR = "xterm", "cat", "1"
  local script =
    'for c in log "log --json" diff "diff --json" "undo --dry-run" undo; do "$0" $c; done'
  local shown = self:on_terminal(script).wait().stdout
  lu.assertNil(shown:gsub("\r\n", ""):find("[%c\x80-\xff]"), shown)
  lu.assertStrContains(shown, "+\\x1b]0;title\\x07")
  lu.assertStrContains(shown, "To take this back")
end

function suite:test_a_terminal_gets_colour_and_the_pager_as_from_git()
  local id = self:does("seq 20000 >a")
  self.env.TERM = "xterm"
  local function paged(line)
    self:on_terminal([[export PAGER='echo "$LESS" >../seen; head -n 1 >>../seen'; ]] .. line).wait()
    local seen = self:read("../seen")
    os.remove(self:path("../seen"))
    return seen
  end
  lu.assertStrContains(paged('"$0" diff'), "FRX\n\27[33m" .. id .. "\27[m")
  lu.assertStrContains(paged('LESS=S NO_COLOR=1 "$0" log'), "S\n" .. id)
  lu.assertNil(paged('"$0" log --no-pager; "$0" log | cat; PAGER= "$0" log'))
  local missing = self:on_terminal('PAGER=no-such-pager "$0" log; echo "status $?"').wait().stdout
  lu.assertStrContains(missing, "status 125")
  lu.assertEquals(self:sh(("set -o pipefail; %s diff | head -c 8"):format(scene.program)), id)
end

function suite:test_less_keeps_the_terminal_through_a_ctrl_c()
  self:needs("less")
  self:does("seq 20000 >a")
  self.env.TERM = "xterm"
  local terminal = self:on_terminal('trap : INT; "$0" diff; echo "status $?"')
  terminal.expect("+10")
  terminal.type("\3")
  terminal.type("G")
  scene.eventually("the end", function()
    terminal.type("G")
    return terminal.has("+20000")
  end)
  terminal.type("q")
  terminal.expect("status 0")
end

return suite
