-- Diffs, as a dry run shows them to a person and to a host.
local lu = require "luaunit"
local lx = require "luaexec"
local scene = require "support.scene"
local start_server = require "support.server"

local show_hunks = require "luaexec.diff.hunks"

local suite = scene.suite()

local WRITES = '{ sandbox = { write = { "." } } }'
local TREE =
  [[find . -mindepth 1 -not -type d -printf '%p %y %m %l\n' -type f -exec md5sum {} + | sort]]

function suite:preview(line, policy)
  self:needs_namespaces()
  return start_server(self, policy or WRITES):run(line, { dry_run = true })
end

local function random_text(count, kinds)
  local lines = {}
  for index = 1, count do
    lines[index] = "line " .. math.random(kinds)
  end
  return table.concat(lines, "\n") .. (math.random(4) > 1 and "\n" or "")
end

local function hunks_of(before, after)
  local lines, edits = {}, 0
  show_hunks(before, after, function(style, line)
    lines[#lines + 1] = line .. "\n"
    edits = edits + ((style == "old" or style == "new") and 1 or 0)
  end)
  return table.concat(lines), edits
end

function suite:test_hunks_apply_and_are_as_short_as_they_can_be()
  math.randomseed(scene.SEED)
  local patch, edits = {}, 0
  for round = 1, 200 do
    local most, kinds = round % 100 == 0 and 4000 or 40, math.random(2, 30)
    local before, after =
      random_text(math.random(0, most), kinds), random_text(math.random(0, most), kinds)
    after = round % 3 == 0 and before:gsub("line 1\n", "other\n") or after
    local hunks, count = hunks_of(before, after)
    local name = (most > 40 and "long" or "short") .. round
    self:write("old/" .. name, before)
    self:write("new/" .. name, after)
    patch[#patch + 1] = hunks ~= "" and ("--- a/%s\n+++ b/%s\n"):format(name, name) .. hunks or nil
    edits = edits + (most > 40 and 0 or count)
  end
  math.randomseed()
  lu.assertEquals(self:sh("diff -r --minimal -x 'long*' old new | grep -c '^[<>]'"), edits .. "\n")
  self:sh("cd old; git apply; diff -r . ../new", { stdin = table.concat(patch) })
end

function suite:test_a_diff_has_what_git_apply_and_patch_need_for_every_kind_of_change()
  self:sh([[mkdir -p tree/{old/deep,gone}; cd tree; seq 20 >edited; seq 3 >old/deep/a; seq 4 >old/b
    echo x >gone/x; : >empty; echo run >script; ln -s edited link; echo f >was-file; printf 'a\r\nb\r\n' >dos
    printf '\0\1' >picture; cp -a ../tree ../by-git; cp -a ../tree ../by-patch]])
  local line = [[cd tree; sed -i 's/^9$/nine/' edited; mv old new; rm -r gone empty; chmod +x script
    ln -sfn script link; rm was-file; ln -s dos was-file; printf 'no end' >'a b'; : >new-empty
    printf 'a\r\nc\r\n' >dos; echo 1 >$'odd\n"\\\e\xff'; echo 2 >é; mv picture moved; git init -q]]
  local result = self:preview(line)
  for _, words in ipairs({
    "renamed  tree/old/ => tree/new/ (2 files)\n",
    "deleted  tree/gone/ (1 file)\n",
    "modified tree/script (mode 755, was 644)\n",
    "modified tree/was-file -> dos (was a file)\n",
    "renamed  tree/picture => tree/moved\n",
    "added    tree/.git/ (",
    "@@ -6,7 +6,7 @@\n 6\n 7\n 8\n-9\n+nine\n",
  }) do
    lu.assertStrContains(result.diff, words)
  end
  local patch = result.diff:gsub("([ab]/)tree/", "%1"):gsub("(\nrename %l+ )tree/", "%1")
  self:sh(line .. "; rm -r .git")
  self:sh("cd by-git; git apply", { stdin = patch })
  self:sh("cd by-patch; patch -p1 --binary --batch", { stdin = patch })
  lu.assertEquals(self:sh("cd by-git; " .. TREE), self:sh("cd tree; " .. TREE))
  lu.assertEquals(self:sh("cd by-patch; " .. TREE), self:sh("cd tree; " .. TREE))
end

function suite:test_what_cannot_be_applied_does_not_spoil_the_rest()
  self:sh("git init -q; echo a >a; printf '\\0' >b; git add .; git commit -qm first")
  local line =
    "echo more >>a; printf '\\1' >>b; chmod +x b; truncate -s 40M large; git commit -qam second"
  local diff = self:preview(line).diff
  lu.assertStrContains(diff, "Binary files a/b and b/b differ (2 bytes, was 1)\n")
  lu.assertStrContains(diff, "Large files /dev/null and b/large differ")
  lu.assertStrContains(diff, "In .git/COMMIT_EDITMSG:\n| -first\n| +second\n")
  self:sh("git apply; test -x b", { stdin = diff })
  lu.assertEquals(self:read("a"), "a\nmore\n")
end

function suite:test_a_preview_changes_nothing_and_hides_old_and_new_secrets()
  self:write(".env", "API_TOKEN=first-0123456789\nMODE=a\n")
  self:write("b.env", "DB_PASSWORD=third-0123456789\n")
  local line = [[printf 'API_TOKEN=second-%s\nMODE=b\n' 0123456789 >.env; cp .env copy
    sed -i s/third/fourth/ b.env]]
  local result = self:preview(line)
  lu.assertStrContains(result.diff, " API_TOKEN=[REDACTED]\n-MODE=a\n+MODE=b\n")
  lu.assertStrContains(result.diff, "Only secrets differ in b.env\n")
  lu.assertNotStrContains(result.diff, "0123456789")
  lu.assertEquals(
    { #result.changes, result.diff_truncated, self:exists("copy") },
    { 3, false, false }
  )
end

function suite:test_a_long_preview_ends_between_two_files()
  local result = self:preview("seq 3 >a; seq 300000 >b")
  lu.assertTrue(result.diff_truncated)
  lu.assertStrContains(result.diff, "added    b\n")
  self:sh("git apply; test ! -e b", { stdin = result.diff })
  lu.assertEquals(self:read("a"), "1\n2\n3\n")
end

function suite:test_lua_previews_too_and_no_hook_makes_that_real()
  self:needs_namespaces()
  local policy = self:policy([[{ sandbox = { write = { "." } },
    before = function(request) request.meta.saw, request.dry_run = request.dry_run, nil end }]])
  local script = [[local policy = require("luaexec").load(arg[1])
    io.write(policy:run({ command = "echo x >a", dry_run = true }).diff)
    print(policy:run({ command = "echo x >b", dry_run = false }).diff)]]
  local env = { LUA_CPATH = scene.build .. "/?.so", LD_PRELOAD = os.getenv("LD_PRELOAD") }
  local shown = self:sh("lua5.4 - " .. lx.quote(policy), { stdin = script, env = env })
  lu.assertStrContains(shown, "+++ b/a\n@@ -0,0 +1 @@\n+x\nnil\n")
  lu.assertEquals({ self:exists("a"), self:exists("b") }, { false, true })
end

function suite:test_a_dry_run_that_is_no_boolean_runs_nothing()
  local refusal =
    start_server(self, WRITES):refusal("run", { command = "touch a", dry_run = "yes" })
  lu.assertEquals({ refusal.message, self:exists("a") }, { "dry_run must be true or false", false })
end

function suite:test_on_a_terminal_it_has_colour_and_a_file_cannot_drive_it()
  self:needs_namespaces()
  self:write("make", [[printf '\tred\e[41m \302\233 \342\200\256\r\n' >$'na\e[2Jme']])
  self.env.TERM = "xterm"
  local shown = self:on_terminal('"$0" --dry-run workspace bash make').wait().stdout
  lu.assertStrContains(shown, "\27[32m+\tred\\x1b[41m \\xc2\\x9b \\xe2\\x80\\xae\\x0d\27[m")
  lu.assertStrContains(shown, "added    na\\x1b[2Jme")
end

return suite
