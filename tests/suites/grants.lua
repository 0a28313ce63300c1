-- Grants, the answer "always", and `luaexec grants`. Runs in every test bed.
local lu = require "luaunit"
local lx = require "luaexec"
local probe = require "support.probe"
local scene = require "support.scene"
local serve = require "support.server"

local state = require "luaexec.workspace.state"
local tables = require "luaexec.base.tables"

local suite = scene.suite()

local NOTE = "echo made > ../outside/note"
local OUTSIDE = "write:../outside"

local function asking(...)
  local flags = {}
  for _, grant in ipairs({ ... }) do
    tables.append(flags, { "--grant", grant })
  end
  return { flags = flags }
end

local function approved(...)
  return { flags = tables.append(asking(...).flags, { "--approve" }) }
end

function suite:denies(words, policy, grant)
  local result = self:run(policy, "touch ran", approved(grant))
  lu.assertEquals({ result.status, self:exists("ran") }, { "denied", false }, grant)
  lu.assertStrContains(result.message, words)
end

-- Has a request asked about, and answers. Returns the question and the result.
function suite:answer(answer, policy, command, grants)
  local server = serve(self, policy)
  local id = server:send("run", { command = command, grants = grants, ask = true })
  local question = server:receive()
  lu.assertEquals(question.method, "ask", lx.json.encode(question))
  server:respond(question, { answer = answer })
  return question.params, server:result(id)
end

function suite:stored(...)
  local outcome = self:luaexec({ "grants", ... })
  lu.assertEquals({ outcome.exit_code, outcome.stderr }, { 0, "" })
  return outcome.stdout
end

function suite:test_a_grant_needs_approval_and_lasts_for_one_request()
  local refused = self:fails(scene.UNWRITABLE, "workspace", NOTE)
  local asked = self:run("workspace", NOTE, asking(OUTSIDE))
  lu.assertEquals({ asked.status, self:exists("../outside/note") }, { "ask", false })
  lu.assertEquals(asked.message, ("the grant write:%s needs approval"):format(self.outside))
  self:succeeds("workspace", NOTE, approved(OUTSIDE))
  lu.assertEquals(self:read("../outside/note"), "made\n")
  lu.assertEquals(self:run("workspace", NOTE, approved()).status, refused.status)
end

function suite:test_a_grant_opens_its_own_path_for_its_own_use()
  self:write("~/notes/one", "first\n")
  self:write("~/notes/two", "second\n")
  self:fails(scene.UNREADABLE, "workspace", "cat ~/notes/one")
  local read, write = approved("read:~/notes/one"), approved("write:~/notes/one")
  lu.assertEquals(self:succeeds("workspace", "cat ~/notes/one", read), "first\n")
  self:fails(scene.UNREADABLE, "workspace", "cat ~/notes/two", read)
  self:fails(scene.UNWRITABLE, "workspace", "echo more >> ~/notes/one", read)
  self:succeeds("workspace", "echo more >> ~/notes/one", write)
  self:run("workspace", "echo more >> ~/notes/two", write)
  lu.assertEquals(self:sh("cat ~/notes/*"), "first\nmore\nsecond\n")
end

function suite:test_a_hint_names_the_grant_in_its_callers_words()
  local grant = ("write:%s/note"):format(self.outside)
  lu.assertStrContains(self:run("workspace", NOTE).hints[1], "--grant " .. grant)
  local server, field = serve(self, "workspace"), ('grants: ["%s"]'):format(grant)
  lu.assertStrContains(server:run(NOTE).hints[1], field)
  local data, text = server:uses("exec_command", { cmd = NOTE })
  lu.assertStrContains(text, "call again with " .. field)
  lu.assertEquals(data.blocked[1].target, self.outside .. "/note")
  local hooked = self:run("workspace", NOTE, { flags = { "--ask-by", "hook" } })
  lu.assertStrContains(hooked.hints[1], "# luaexec grant " .. grant)
  local forbidden = self:run('{ extends = "workspace", grants = false }', NOTE)
  lu.assertNotStrContains(forbidden.hints[1], "grant ")
  self:succeeds("workspace", NOTE, approved(grant))
end

function suite:test_a_missing_path_can_be_made_and_none_beside_it()
  local line = "cd ../outside; touch other; mkdir -p new/deep && echo made > new/deep/file"
  self:succeeds("workspace", line, approved(OUTSIDE .. "/new/deep"))
  lu.assertEquals(self:sh("cd ../outside; ls; cat new/deep/file"), "new\nmade\n")
end

function suite:test_a_missing_path_in_a_closed_folder_is_made_once_it_is_approved()
  local line, wanted =
    "echo 1 > ~/file; mkdir -p ~/a/b; echo 2 > ~/a/b/c", { "write:~/file", "write:~/a" }
  self:run("workspace", line, asking(table.unpack(wanted)))
  lu.assertEquals(self:sh("ls ~"), "")
  self:succeeds("workspace", line, approved(table.unpack(wanted)))
  lu.assertEquals(self:sh("cat ~/file ~/a/b/c"), "1\n2\n")
end

function suite:test_what_was_made_for_a_grant_stays_only_if_it_is_used()
  self:fails("lock", "workspace", "git config --global a.b c", approved("write:~/.gitconfig.lock"))
  self:sh("git config --global a.b c; touch ~/mine")
  local wanted = {}
  for name in ("idle idle.d/ deep/er/file touched emptied made mine"):gmatch("%S+") do
    wanted[#wanted + 1] = "write:~/" .. name
  end
  local line = "cat ~/idle && touch ~/touched && : >~/emptied && mkdir -p ~/made"
  self:succeeds("workspace", line, approved(table.unpack(wanted)))
  lu.assertEquals(self:sh("ls ~"), "emptied\nmade\nmine\ntouched\n")
end

function suite:test_it_stays_while_another_request_has_it()
  self:spare_orphans() -- the first one's world has to outlast it
  local function begin(name, last)
    local line = ("touch %s.up; until test -e %s.go; do sleep 0.01; done; "):format(name, name)
    local running = self:start({ "--approve", "--grant", "write:~/x", "workspace", line .. last })
    self:await(name .. ".up")
    return function()
      self:write(name .. ".go", "")
      lu.assertEquals(running.wait().exit_code, 0)
    end
  end
  for _, case in ipairs({ { "true" }, { "echo late >~/x", "late\n" } }) do
    local finish_first, finish_second = begin("a", "true"), begin("b", case[1])
    finish_first()
    finish_second()
    lu.assertEquals(self:read("~/x"), case[2])
    self:sh("rm ?.up ?.go")
  end
end

function suite:test_a_stored_grant_of_a_missing_path_can_be_used_later()
  self:answer("always", "workspace", "true", { "write:~/x" })
  local hint = self:fails(scene.UNWRITABLE, "workspace", "echo 1 >~/x").hints[1]
  self:succeeds("workspace", "echo 1 >~/x", asking(hint:match("%-%-grant (%S+)")))
  lu.assertEquals(self:read("~/x"), "1\n")
end

function suite:test_following_the_hints_leads_to_success()
  self:sh("git init -q; git commit -qm a --allow-empty")
  for line in
    ([[
    mkdir -p ~/.foo/bar && echo x >~/.foo/bar/y
    git worktree add ~/tree
    echo x >>~/.bashrc
    chmod 600 ~/.bashrc
    cp f ~/docs/
    mv f ~/docs/
    echo x >~/docs/new
    rm ~/docs/a
    sed -i s/a/b/ ~/docs/a
    ln -s a ~/docs/link
    git config -f ~/docs/config a.b c
    rm ../outside/a
    mv f ../outside/a
    mv f ../outside/new
    sed -i s/a/b/ ../outside/a
  ]]):gmatch("%S[^\n]*")
  do
    self:sh("mkdir -p ~/docs; echo a | tee f ~/.bashrc ~/docs/a ../outside/a")
    self:write("task", line)
    local given, result = {}, self:run("workspace", "sh task")
    lu.assertEquals(result.status, "failed", line)
    while result.status ~= "ok" do
      local said = line .. ": " .. lx.json.encode(result)
      lu.assertTrue(#result.hints == 1 and #given < 2, said)
      -- Only a first hint may be about reading, since a closed path can look missing.
      local grant = result.hints[1]:match("would allow it, as would %-%-grant (write:%S+)$")
        or not given[1] and result.hints[1]:match("for reading only, as would %-%-grant (%S+)$")
      lu.assertTrue(grant and (not given[1] or given[1]:find("^read:")) and true, said)
      given[#given + 1] = grant
      result = self:run("workspace", "sh task", approved(table.unpack(given)))
    end
  end
end

function suite:test_no_grant_is_suggested_for_replacing_a_file_in_the_home_folder()
  self:write("~/.bashrc", "a\n")
  for _, line in ipairs({ "git config --global a.b c", "sed -i s/a/b/ ~/.bashrc", "rm ~/.bashrc" }) do
    local given = approved("write:~/.bashrc", "write:~/.gitconfig")
    local hints = self:fails(scene.UNWRITABLE, "workspace", line, given).hints
    lu.assertEquals(#hints, 1, line)
    lu.assertStrContains(hints[1], "in place")
    lu.assertNotStrContains(hints[1], "--grant")
  end
  local named = self:fails(scene.UNWRITABLE, "workspace", "touch ~/my.lock").hints[1]
  lu.assertStrContains(named, "--grant write:" .. self:path("~/my.lock"))
end

function suite:test_a_server_of_the_hosts_gets_one_hint()
  self:needs_loopback()
  self:needs("curl")
  local port = probe.listen(self, "AF_INET", '("127.0.0.1", 0)')
  local resolve = ("--resolve 'here:%d:127.0.0.1,[::1]'"):format(port)
  local hints = self:fails(7, "workspace", ("curl -sS %s here:%d"):format(resolve, port)).hints
  lu.assertEquals(#hints, 1, table.concat(hints, "\n"))
  lu.assertStrContains(hints[1], port .. " is a server of the host's")
end

function suite:test_a_dry_run_keeps_nothing_that_a_grant_let_it_write()
  self:needs_namespaces()
  for _, grant in ipairs({ OUTSIDE, OUTSIDE .. "/note" }) do
    local options = { flags = tables.append(approved(grant).flags, { "--dry-run" }) }
    lu.assertIsNumber(self:run("workspace", NOTE, options).exit_code)
    lu.assertFalse(self:exists("../outside/note"), grant)
  end
end

function suite:test_a_grant_lifts_protection_from_its_own_path()
  self:sh("git init -q")
  local policy = '{ extends = "workspace", sandbox = { protect = { "*.lock" } } }'
  local line = "echo a > a.lock; echo b > b.lock; git config core.pager less; true"
  self:run(policy, line)
  lu.assertEquals(self:sh("ls; git config core.pager || true"), "")
  local asked = self:run(policy, line, asking("write:."))
  lu.assertStrContains(asked.message, "would open all that is protected there")
  self:succeeds(policy, line, approved("write:a.lock", "write:.git/config"))
  lu.assertEquals(self:sh("ls; git config core.pager"), "a.lock\nless\n")
end

function suite:test_a_grant_of_the_workspace_leaves_the_policy_in_it_protected()
  local text = 'return { extends = "workspace", audit = "log" }'
  local policy = self:write("rules/policy.lua", text)
  local line = "echo x >> rules/policy.lua; echo x >> log; mv rules moved; rm log; touch made"
  self:succeeds(policy, line, approved("write:."))
  lu.assertEquals({ self:read(policy), self:sh("ls") }, { text, "log\nmade\nrules\n" })
  lu.assertStrMatches(self:read("log"), "{[^\n]*}\n")
end

function suite:test_a_login_needs_a_grant_of_its_own()
  self:write("~/.ssh/id_ed25519", "key\n")
  self:write("~/diary", "dear\n")
  lu.assertEquals(self:succeeds("workspace", "cat ~/diary", approved("read:~")), "dear\n")
  local line = "cat ~/.ssh/id_ed25519"
  self:fails(scene.UNREADABLE, "workspace", line, approved("read:~"))
  lu.assertEquals(self:succeeds("workspace", line, approved("read:~/.ssh/id_ed25519")), "key\n")
end

function suite:test_neither_decide_nor_a_seed_spares_a_grant_its_approval()
  local policy = '{ seed = true, decide = function() return "allow" end }'
  lu.assertEquals(self:run(policy, NOTE, asking(OUTSIDE)).status, "ask")
  local as_seed = { flags = tables.append(approved(OUTSIDE).flags, { "--kind", "seed" }) }
  lu.assertEquals(self:run(policy, NOTE, as_seed).status, "skipped")
  lu.assertFalse(self:exists("../outside/note"))
end

function suite:test_no_grant_lifts_a_deny_or_a_hide()
  self:denies("deny", '{ extends = "workspace", rules = { { deny = "touch" } } }', OUTSIDE)
  self:write("../outside/secret", "hidden\n")
  local hiding = '{ extends = "workspace", sandbox = { hide = { "../outside/secret" } } }'
  self:denies("hidden by sandbox.hide", hiding, "read:../outside/secret")
  self:fails(scene.UNREADABLE, hiding, "cat ../outside/secret", approved("read:../outside"))
  self:denies("/proc", "workspace", "read:/proc/1")
end

function suite:test_no_grant_opens_the_policy_the_log_or_the_state()
  local text = 'return { extends = "workspace", audit = "~/own/log" }'
  local policy = self:write("~/own/policy.lua", text)
  self:succeeds(policy, "true")
  self:sh("ln -s own ~/alias; echo other > ~/own/other; echo kept > ~/.local/state/luaexec/kept")
  for _, access in ipairs({ "read:", "write:" }) do
    self:denies("policy's files", policy, access .. "~/own/policy.lua")
    self:denies("policy's files", policy, access .. "~/alias/../own/policy.lua")
    self:denies("audit log", policy, access .. "~/alias/log")
    self:denies("state folder", policy, access .. "~/.local/state/luaexec/any/answers")
  end
  local line = "cat ~/own/* ~/.local/state/luaexec/kept 2>/dev/null; true"
  lu.assertEquals(self:succeeds(policy, line, approved("read:~")), "other\n")
  line =
    "cd ~/own; cat *; echo x >> policy.lua; echo x >> log; echo x >> ../.local/state/luaexec/kept"
  local result =
    self:run(policy, line .. "; echo x >> other", approved("write:~/own", "write:~/.local"))
  lu.assertEquals(result.stdout, "other\n", lx.json.encode(result))
  lu.assertEquals(self:sh("cat ~/own/other ~/.local/state/luaexec/kept"), "other\nx\nkept\n")
  lu.assertEquals(self:read(policy), text)
  lu.assertNotStrContains(self:read("~/own/log"), "\nx\n")
end

function suite:test_a_link_that_a_command_could_have_made_names_no_grant()
  self:sh("ln -s ../outside inner; ln -s ../outside ~/own")
  self:denies("through the link " .. self.workspace .. "/inner", "workspace", "write:inner")
  lu.assertEquals(
    self:check("workspace", NOTE, asking("write:~/own")).grants,
    { "write:" .. self.outside }
  )
end

function suite:test_a_policy_limits_or_forbids_grants()
  local limited = '{ extends = "workspace", grants = { write = { "../outside" }, read = {} } }'
  self:succeeds(limited, NOTE, approved(OUTSIDE))
  self:denies("outside the policy's grants.write", limited, "write:../outside/..")
  self:denies("outside the policy's grants.read", limited, "read:~")
  self:denies("grants = false", '{ extends = "workspace", grants = false }', OUTSIDE)
end

function suite:test_a_malformed_grant_is_an_error_that_says_why()
  for grant, words in pairs({
    ["/etc"] = "write:PATH",
    ["write:"] = "write:PATH",
    ["exec:ls"] = "write:PATH",
    ["read:$HOME/x"] = "variable",
  }) do
    lu.assertStrContains(self:run("workspace", "true", approved(grant)).message, words)
    local result = serve(self, "workspace"):run("true", { grants = { grant } })
    lu.assertEquals(result.status, "error")
    lu.assertStrContains(result.message, words)
  end
end

function suite:test_check_and_the_audit_log_show_what_is_granted()
  local policy, real = '{ extends = "workspace", audit = "~/log" }', "write:" .. self.outside
  lu.assertNil(self:check(policy, NOTE, asking(OUTSIDE)).plan.sandbox.granted)
  lu.assertEquals(
    self:check(policy, NOTE, approved(OUTSIDE)).plan.sandbox.granted,
    { self.outside }
  )
  self:answer("yes", policy, NOTE, { OUTSIDE })
  local record = lx.json.decode(self:read("~/log"))
  lu.assertEquals({ record.request.grants, record.granted }, { { OUTSIDE }, { real } })
  lu.assertEquals(record.answers, { { subject = "request", answer = "yes", by = "user" } })
end

function suite:test_a_servers_approve_does_not_cover_a_models_grant()
  local server = serve(self, "workspace", { flags = { "--approve" } })
  local arguments = { cmd = NOTE, grants = { OUTSIDE } }
  lu.assertEquals(server:refuses("exec_command", arguments, "needs approval").status, "ask")
  lu.assertFalse(self:exists("../outside/note"))
  lu.assertEquals(server:uses("exec_command", arguments, true).exit_code, 0)
  lu.assertTrue(self:exists("../outside/note"))
end

function suite:test_a_patch_takes_grants()
  local server = serve(self, "workspace")
  local patch = "*** Begin Patch\n*** Add File: ../outside/new\n+patched\n*** End Patch"
  local grants = { ("write:%s/new"):format(self.outside) }
  server:refuses("apply_patch", { patch = patch }, grants[1])
  server:uses("apply_patch", { patch = patch, grants = grants }, true)
  lu.assertEquals(self:read("../outside/new"), "patched\n")
end

function suite:test_the_file_tools_say_how_to_ask()
  local server = serve(self, '{ extends = "workspace", sandbox = { protect = { "kept" } } }')
  local patch = "*** Begin Patch\n*** Add File: k\n+a\n*** Add File: kept\n+b\n*** End Patch"
  local write, read =
    "write:" .. self:path("kept"), "read:" .. self:write("~/a.gif", "GIF89a......")
  local hints = server:refuses("apply_patch", { patch = patch }, "sandbox.protect").hints
  lu.assertEquals(
    hints,
    { ('to ask the user for it, call again with grants: ["%s"]'):format(write) }
  )
  server:uses("apply_patch", { patch = patch, grants = { write } }, true)
  server:refuses("view_image", { path = "~/a.gif" }, read)
  server:uses("view_image", { path = "~/a.gif", grants = { read } }, true)
end

function suite:test_a_grant_of_the_home_folder_lets_no_answer_be_planted()
  self:answer("always", "workspace", "true", { "read:~/notes" })
  local folder = state.folder(self.home .. "/.local/state/luaexec", self.workspace) .. "/answers"
  local line = "mkdir -p %s; echo > %s/always-0; rm %s/*; mv ~/.local ~/moved; touch ~/made"
  local before = self:sh("ls " .. folder)
  self:succeeds("workspace", line:format(folder, folder, folder), approved("write:~"))
  lu.assertEquals({ self:sh("ls " .. folder), self:exists("~/made") }, { before, true })
end

function suite:test_a_model_asks_through_a_hook_with_a_comment()
  local input = { command = ("# luaexec grant %s\n%s"):format(OUTSIDE, NOTE) }
  local event = { hook_event_name = "PreToolUse", tool_name = "Bash", cwd = self.workspace }
  local function hook(host)
    local stdin = lx.json.encode(tables.overlay(event, { tool_input = input }))
    local printed = self:luaexec({ "hook", host, "--approve", "agent" }, { stdin = stdin }).stdout
    return lx.json.decode(printed).hookSpecificOutput
  end
  lu.assertEquals(hook("codex").permissionDecision, "deny")
  local answer = hook("claude")
  lu.assertEquals(answer.permissionDecision, "ask")
  lu.assertStrContains(answer.permissionDecisionReason, "write:" .. self.outside)
  self:sh(answer.updatedInput.command)
  lu.assertTrue(self:exists("../outside/note"))
end

function suite:test_always_gives_a_grant_to_later_requests_under_that_policy()
  local question = self:answer("always", "workspace", "true", { OUTSIDE })
  lu.assertEquals(question.always, { "write:" .. self.outside })
  self:succeeds("workspace", NOTE)
  self:succeeds("workspace", NOTE, asking(OUTSIDE))
  self:fails(scene.UNWRITABLE, "readonly", NOTE)
  lu.assertEquals(self:run("workspace", "true", asking("write:..")).status, "ask")
end

function suite:test_always_approves_exactly_that_line_and_no_new_grant()
  local policy = self:policy([[{ rules = { { ask = "touch" } },
    sandbox = { write = function(request) return { request.approved and "." or nil } end } }]])
  self:answer("always", policy, "touch a")
  self:succeeds(policy, "touch a")
  lu.assertEquals(self:run(policy, "touch a b").status, "ask")
  lu.assertEquals(self:run(policy, "touch a", asking(OUTSIDE)).status, "ask")
  self:write(policy, 'return { rules = { { deny = "touch" } } }')
  lu.assertEquals(self:run(policy, "touch a").status, "denied")
end

function suite:test_always_is_not_offered_for_what_should_not_last()
  for command, policy in pairs({
    ["$(echo true)"] = '{ rules = { { ask = "touch" } } }',
    ["API_TOKEN=Zx81kqPw93hd echo"] = '{ default = "ask" }',
    ["echo"] = '{ default = "ask", grants = { always = false } }',
  }) do
    local question, result = self:answer("always", policy, command)
    lu.assertEquals({ question.always, result.status }, { nil, "ok" })
  end
  lu.assertEquals(self:stored(), "")
end

function suite:test_a_stored_grant_yields_to_the_policy_and_to_a_link()
  local policy = self:policy('{ extends = "workspace" }')
  self:answer("always", policy, "true", { OUTSIDE })
  for _, setting in ipairs({ "false", "{ always = false }", "{ write = {} }" }) do
    self:write(policy, ('return { extends = "workspace", grants = %s }'):format(setting))
    self:fails(scene.UNWRITABLE, policy, NOTE)
  end
  self:write(policy, 'return { extends = "workspace" }')
  self:succeeds(policy, NOTE)
  self:sh("mv ../outside ../elsewhere; ln -s elsewhere ../outside")
  self:fails(scene.UNWRITABLE, policy, NOTE)
end

function suite:test_an_answer_counts_only_for_its_own_workspace_and_version()
  self:answer("always", "workspace", "true", { OUTSIDE })
  local other, root = self.root .. "/other", self.home .. "/.local/state/luaexec"
  local ours, theirs = state.folder(root, self.workspace), state.folder(root, other)
  self:sh(("mkdir %s; cp -a %s %s"):format(other, ours, theirs)) -- as if their keys were the same
  self:fails(scene.UNWRITABLE, "workspace", NOTE, { cwd = other })
  lu.assertEquals(self:stored("-C", other), "")
  self:succeeds("workspace", NOTE)
  self:sh(("sed -i 's/answer 1/answer 2/' %s/answers/*"):format(ours))
  self:fails(scene.UNWRITABLE, "workspace", NOTE)
end

function suite:test_answers_are_listed_and_removed()
  self:answer("always", "agent", "git push \27", { OUTSIDE, "read:~/x" })
  local lines = "exec:git push \\x1b\tagent\nread:%s/x\tagent\nwrite:%s\tagent\n"
  lu.assertEquals(self:stored(), lines:format(self.home, self.outside))
  local failed = self:luaexec({ "grants", "remove", OUTSIDE, "read:/nothing" })
  lu.assertEquals({ failed.exit_code, #lx.json.decode(self:stored("--json")) }, { 125, 3 })
  lu.assertStrContains(failed.stderr, "read:/nothing is not stored")
  self:stored("remove", OUTSIDE, "exec:git push \\x1b")
  local left = { { grant = "read:" .. self.home .. "/x", policy = "agent" } }
  lu.assertEquals(lx.json.decode(self:stored("--json")), left)
  self:fails(scene.UNWRITABLE, "agent", NOTE)
  self:stored("remove", "all")
  lu.assertEquals(self:stored("--json"), "[]\n")
  lu.assertStrContains(self:luaexec({ "grants", "forget" }).stderr, "usage: luaexec grants")
end

function suite:test_the_printed_policy_does_what_the_answers_did()
  local asks, line = self:policy('{ rules = { { ask = "echo" } } }'), 'echo "\\\27é"\n' .. NOTE
  self:answer("always", asks, line, { OUTSIDE })
  self:answer("always", "readonly", "true", { "read:~" })
  lu.assertStrContains(self:luaexec({ "grants", "lua" }).stderr, "several policies")
  local printed = self:stored("lua", asks)
  lu.assertNotStrContains(printed, "\27")
  self:stored("remove", "all")
  self:sh("rm ../outside/note")
  self:succeeds(self:write("~/kept.lua", printed), line)
  lu.assertTrue(self:exists("../outside/note"))
end

return suite
