-- `luaexec wrap` with a shell script for an agent, in every test bed. agents_wrapped.lua has real ones.
local lu = require "luaunit"
local provider = require "support.provider"
local scene = require "support.scene"
local start_sshd = require "support.sshd"
local web_server = require "support.web_server"

local lx = require "luaexec"
local sequences = require "luaexec.frontends.wrap.sequences"

local suite = scene.suite()

local ACCESS, REFRESH = provider.token("access", 0), provider.token("refresh", 0)

-- The script is the agent, and each `bash -c` in it a command of the model's.
local POLICY = [[{
  extends = "wrapped",
  env = { set = { OWN = "{{cache}}/own" } },
  rules = { { deny = "uname", reason = "Not that." }, { ask = "install", reason = "Precious." } },
  wrap = {
    program = "sh",
    line = require("luaexec.policies.wrapped.helpers").script,
    folders = { own = { from = "~/.own", copy = { "settings.json", "config.toml", "login.json" },
      read = { "hooks" }, share = { "notes" } } },
    %s
  },
}]]

local SEARCH = [[
{ env; cat /proc/*/environ; grep -Rhs '' "$OWN/" "$HOME/.own"; } 2>&1 | grep -ac 'Real9[x]' || :]]

function suite:words(script, more)
  self:needs_loopback()
  self:write(self.outside .. "/agent", script)
  return {
    "wrap",
    self:write(self.root .. "/agent.lua", "return " .. POLICY:format(more or "")),
    self.outside .. "/agent",
  }
end

function suite:wrap(script, more)
  local outcome = self:luaexec(self:words(script, more))
  lu.assertEquals(outcome.exit_code, 0, outcome.stderr)
  return outcome.stdout, outcome.stderr
end

-- In a shell with job control.
function suite:wrap_on_terminal(script, afterwards)
  local line = 'set -m; "$0" ' .. table.concat(self:words(script), " ")
  return self:on_terminal(line .. "\n" .. (afterwards or ""))
end

-- Oldest first, and without the run's own.
function suite:log()
  local lines, ids = {}, {}
  for index, entry in ipairs(lx.json.decode(self:luaexec({ "log", "--json" }).stdout)) do
    local changed = {}
    for at, change in ipairs(entry.changes) do
      changed[at] = change.path
    end
    if index > 1 then
      table.insert(
        lines,
        1,
        ("%s: %s [%s]"):format(entry.status, entry.command, table.concat(changed, " "))
      )
      ids[entry.command] = entry.id
    end
  end
  return lines, ids
end

function suite:test_each_command_and_the_edits_between_have_an_entry_of_their_own()
  self:wrap("echo 1 >a; bash -c 'echo 2 >a; touch b'; echo 3 >c; bash -c 'touch d'; bash -c ls")
  local lines, ids = self:log()
  lu.assertEquals(lines, {
    "ok: a [a]",
    "ok: echo 2 >a; touch b [a b]",
    "ok: c [c]",
    "ok: touch d [d]",
    "ok: ls []",
  })
  self:luaexec({ "undo", ids["echo 2 >a; touch b"] })
  lu.assertEquals({ self:read("a"), self:exists("b"), self:exists("d") }, { "1\n", false, true })
end

function suite:test_an_edit_is_not_put_down_to_a_command_in_the_background()
  local server = 'touch up; until test -e "$OWN/go"; do sleep 0.01; done; touch late'
  self:wrap(([[
    bash -c '%s' &
    until test -e up; do sleep 0.01; done
    echo a >edited; : >"$OWN/go"; wait]]):format(server))
  lu.assertItemsEquals(
    (self:log()),
    { "ok: " .. server .. " [up]", "ok: edited [edited]", "ok: " .. server .. " [late]" }
  )
end

function suite:test_a_refusal_tells_the_model_why_and_the_agent_goes_on()
  self:write("script", "uname; echo after")
  local said = self:wrap([[
    bash -c 'touch a; uname' 2>&1; echo "status $?"
    bash -c 'sh script' 2>&1]])
  lu.assertStrMatches(said, "luaexec: .* Not that.\nstatus 126\nluaexec: .* Not that.\n.*after\n")
  lu.assertFalse(self:exists("a"))
end

function suite:test_without_a_terminal_a_question_waits_for_approve()
  self:write("script", "install -d b")
  for name, line in pairs({ a = "install -d a", b = "sh script" }) do
    local script = ("bash -c '%s' 2>&1; echo on"):format(line)
    self:approve((self:wrap(script):match("luaexec approve (%x+).*on\n")))
    lu.assertFalse(self:exists(name))
    self:wrap(script)
    lu.assertTrue(self:exists(name))
    lu.assertStrContains(self:wrap(script), "luaexec approve")
  end
end

function suite:test_an_approval_opens_its_hosts_while_its_command_runs()
  self:needs("curl")
  self:write(self.outside .. "/page", "hello\n")
  local server <close> = web_server.start({ folder = self.outside })
  local fetch = "curl -s " .. server:url("/page")
  local rule = '{ ask = "curl", needs = "network", hosts = { "127.0.0.1:%d" }, at_exec = false }'
  local words = self:words(("%s; bash -c '%s'; %s; echo end"):format(fetch, fetch, fetch))
  words[2] =
    self:policy(("{ extends = %q, rules = { %s } }"):format(words[2], rule:format(server.port)))
  lu.assertEquals(self:luaexec(words).stdout, "end\n")
  table.insert(words, 2, "--approve")
  lu.assertEquals(self:luaexec(words).stdout, "hello\nend\n")
end

function suite:test_an_approvals_token_takes_the_place_of_the_variable_while_its_command_runs()
  self:needs("curl")
  local url = provider.start(self)
  local call = ('curl -s -o /dev/null -w "%%{http_code} " -H "Authorization: $T" %s'):format(url)
  local words = self:words(("bash -c '%s'; %s"):format(call, call))
  self.env.REAL_TOKEN = ACCESS
  words[2] =
    self:policy(([[{ extends = %q, env = { set = { T = "placeholder" } }, wrap = { hosts = { %q } },
    credentials = function(request)
      local function value() return os.getenv("REAL_TOKEN") end
      return request:only("curl") and { { env = "T", value = value, hosts = { "127.0.0.1" } } } or nil
    end }]]):format(words[2], url))
  lu.assertEquals(self:luaexec(words).stdout, "200 401 ")
end

function suite:test_an_approval_is_of_no_use_to_the_commands_neighbours()
  self:needs("curl")
  local url = provider.start(self)
  local call = ('curl -s -o /dev/null -w "%%{http_code} " -H "Authorization: $T" %s'):format(url)
  local words = self:words(([[
    bash -c 'touch up; until test -e go; do sleep 0.01; done; %s' &
    until test -e up; do sleep 0.01; done
    %s; bash -c '%s'; touch go; wait]]):format(call, call, call))
  self.env.REAL_TOKEN = ACCESS
  local policy = [[{ extends = %q, env = { set = { T = "placeholder" } }, wrap = { hosts = { %s } },
    sandbox = { network = function(request)
      return { allow = (request.command or ""):find("^touch up") and { %q } or {} }
    end },
    credentials = function(request)
      local function value() return os.getenv("REAL_TOKEN") end
      return (request.command or ""):find("^touch up") and { { env = "T", value = value, hosts = { "127.0.0.1" } } } or nil
    end }]]
  local base, place = words[2], url:match("//(.*)")
  for hosts, expected in pairs({ [""] = "000 000 200 ", [("%q"):format(url)] = "401 401 200 " }) do
    words[2] = self:policy(policy:format(base, hosts, place))
    self:sh("rm -f up go")
    local outcome = self:luaexec(words)
    lu.assertEquals(outcome.stdout, expected, outcome.stderr)
  end
end

function suite:test_a_program_that_poses_as_a_shell_is_judged_as_itself()
  self:write("pose", 'exec -a sh install -d -c "$1"')
  self:write("script", "touch ran")
  self:sh("cp /bin/sh sh")
  local said = self:wrap("bash pose made 2>&1; ./sh -c 'touch a'; bash script -c 'touch b'; :")
  lu.assertStrContains(said, "Precious.")
  lu.assertFalse(self:exists("made"))
  lu.assertEquals(self:log(), {
    "ask: /usr/bin/install -d -c made []",
    ("ok: %s/sh -c 'touch a' [a]"):format(self.workspace),
    "ok: ran [ran]",
  })
end

function suite:test_a_status_that_was_missed_is_not_called_ok()
  lu.skipIf(not scene.scale(false, true), "it takes more commands than the supervisor follows")
  self:wrap("mkfifo f; : >up; for i in $(seq 256); do bash -c 'echo >>up; : <f' & done\n\z
    until test $(wc -l <up) = 256; do sleep 0.1; done; bash -c 'exit 3'; :")
  lu.assertStrContains(self:luaexec({ "log", "--json", "-n", "1000" }).stdout, '"unknown"')
end

function suite:test_conversations_outlast_the_rest_of_an_idle_workspaces_state()
  self:wrap('echo talk >"$OWN/conversation"; echo a >"$OWN/../download"')
  self:sh("touch -d '31 days ago' ~/.local/state/luaexec/*")
  self:succeeds("workspace", "true", { flags = { "-C", self.outside } })
  lu.assertEquals(self:wrap('cat "$OWN/conversation"; test ! -e "$OWN/../download"'), "talk\n")
end

function suite:test_a_key_cannot_be_read_in_the_script_that_prints_it()
  self:write("~/.own/hooks/key", "echo " .. ACCESS)
  self:write("~/.own/hooks/start", "a")
  local key = 'keys = { { env = "KEY", command = { "sh", %q }, hosts = { "example.com" } } }'
  local said =
    self:wrap('cat "$OWN/hooks/start"; ' .. SEARCH, key:format(self:path("~/.own/hooks/key")))
  lu.assertEquals(said, "a0\n")
end

function suite:test_an_approved_push_has_the_users_login()
  start_sshd(self)
  self:write("~/.ssh/config", self:read(self.outside .. "/ssh_config"))
  self.env.GIT_SSH_COMMAND = "ssh -F " .. self:path("~/.ssh/config")
  self:sh(("git init -q --bare ../outside/far; git init -q; git commit -q --allow-empty -m a\n\z
    git remote add origin box:%s/far"):format(self.outside))
  local words = self:words("git push origin HEAD:early; bash -c 'git push origin HEAD:approved'")
  table.insert(words, 2, "--approve")
  local outcome = self:luaexec(words)
  lu.assertEquals(self:sh("git -C ../outside/far branch"), "  approved\n", outcome.stderr)
end

function suite:test_what_the_agent_stores_never_reaches_the_users_settings()
  self:write("~/.own/settings.json", '{ "theme": "dark" }')
  self:write("~/.own/hooks/start", "a")
  local show = 'cat "$OWN/settings.json" "$OWN/hooks/start"'
  self:wrap('for f in settings.json hooks/start; do echo b >"$OWN/$f"; echo b >~/.own/$f; done; :')
  lu.assertEquals(self:sh("cat ~/.own/settings.json ~/.own/hooks/start"), '{ "theme": "dark" }a')
  lu.assertEquals(
    self:wrap(show .. '; ln -sf ../../../../../../../../outside/b "$OWN/settings.json"'),
    "b\na"
  )
  self:write("~/.own/settings.json", "{}")
  lu.assertEquals({ self:wrap(show), self:exists("../outside/b") }, { "{}a", false })
end

function suite:test_a_setting_that_leads_into_the_workspace_is_protected()
  self:write("dotfiles/settings.json", "{}")
  self:write("dotfiles/guard", "")
  self:sh("mkdir -p ~/.own/hooks; ln -s $PWD/dotfiles/settings.json ~/.own/")
  self:sh("ln -s $PWD/dotfiles/guard ~/.own/hooks")
  self:wrap("echo a >dotfiles/settings.json; echo a >dotfiles/guard; :")
  lu.assertEquals(self:sh("cat dotfiles/*"), "{}")
end

function suite:test_a_hook_that_is_a_link_to_dotfiles_runs()
  self:write("~/dotfiles/guard", "echo guarded")
  self:write("~/.ssh/id_rsa", "key")
  self:sh("mkdir -p ~/.own/hooks; ln -s ~/dotfiles/guard ~/.ssh/id_rsa $PWD ~/.own/hooks")
  lu.assertEquals(self:wrap('sh "$OWN/hooks/guard"; cat "$OWN/hooks/id_rsa"; touch a'), "guarded\n")
end

function suite:test_ps_lists_the_agent_and_stop_ends_it()
  local running = self:start(self:words("sleep 600"))
  scene.eventually("it is listed", function()
    return self:luaexec({ "ps" }).stdout:find("foreground")
  end)
  lu.assertEquals(self:luaexec({ "stop" }).exit_code, 0)
  lu.assertEquals(running.wait().exit_code, 130)
end

function suite:test_an_agents_folder_in_the_workspace_gets_nothing_new()
  self:write("own/settings.json", "{}")
  self:sh("ln -s $PWD/own ~/.own")
  self:wrap("mkdir own/hooks; touch own/.env a; :")
  lu.assertEquals({ self:sh("ls -A own"), self:exists("a") }, { "settings.json\n", true })
end

function suite:test_only_plain_files_are_shared_and_none_of_the_users_is_lost()
  self:write("~/.own/notes/old", "old")
  self:write("~/.own/notes/kept", "kept")
  self:wrap(
    'cd "$OWN/notes"; mkdir sub; cp old sub/new; echo er >>old; rm kept; ln -s ~/.bashrc link'
  )
  lu.assertEquals(self:sh("cd ~/.own/notes; ls; cat old sub/new"), "kept\nold\nsub\nolder\nold")
end

function suite:test_a_secret_in_the_settings_goes_only_to_its_own_server()
  self:needs("curl")
  local url = provider.start(self)
  self:write(
    "~/.own/settings.json",
    ('{ "mcpServers": { "a": { "url": "%s", // a comment\n "headers": { "Authorization": "Bearer %s" } } } }'):format(
      url,
      ACCESS
    )
  )
  self:write(
    "~/.own/config.toml",
    ('[mcp_servers.b]\nenv = { API_TOKEN = "%s" }\nenv_key = "SOME_API_KEY"'):format(REFRESH)
  )
  local said, notes = self:wrap(([[
    curl -s -o /dev/null -w '%%{http_code}\n' -H "Authorization: $(grep -o 'Bearer [^"]*' "$OWN/settings.json")" %s
    grep -c SOME_API_KEY "$OWN/config.toml"
    %s]]):format(url, SEARCH))
  lu.assertEquals(said, "200\n1\n0\n")
  lu.assertStrContains(notes, "mcp_servers.b.env.API_TOKEN")
end

local LOGIN = [[logins = { { file = "~/.own/login.json", url = "%s/token", hosts = { "%s" },
  access_token = "a.access", refresh_token = "a.refresh", expires_at = "a.expires" } }]]

local CLIENT = [[
field() { grep -o "\"$1[_token]*\": *\"[^\"]*" | sed 's/.*"//'; }
call() { curl -s -o /dev/null -w '%{http_code} ' -H "Authorization: Bearer $1" "$URL"; }
access=$(field access <"$OWN/login.json") refresh=$(field refresh <"$OWN/login.json")
]]

function suite:with_login(script)
  self:needs("curl")
  self.env.URL, self.provider_log = provider.start(self)
  local login = '{ "other": 1,\n "a": { "access": "%s", "refresh": "%s", "expires": 0 } }'
  self:sh("chmod 600 " .. self:write("~/.own/login.json", login:format(ACCESS, REFRESH)))
  return self:words(CLIENT .. script, LOGIN:format(self.env.URL, self.env.URL))
end

function suite:test_a_login_refreshes_itself_and_the_user_gets_the_new_tokens()
  local outcome = self:luaexec(self:with_login([[
    call "$access"
    curl -s -d "grant_type=refresh_token&refresh_token=$refresh" "$URL/token" >"$OWN/first"
    call "$(field access <"$OWN/first")"
    json='{"grant_type":"refresh_token","refresh_token":"'$(field refresh <"$OWN/first")'"}'
    curl -s -d "$json" "$URL/token" >"$OWN/second"
    call "$(field access <"$OWN/second")"; call "$access"; call "$refresh"
  ]] .. SEARCH))
  lu.assertEquals(outcome.stdout, "200 200 200 200 401 0\n", outcome.stderr)
  local saved = lx.json.decode(self:read("~/.own/login.json"))
  lu.assertEquals(
    { saved.other, saved.a.access, saved.a.refresh },
    { 1, provider.token("access", 2), provider.token("refresh", 2) }
  )
  lu.assertTrue(saved.a.expires > os.time() * 1000)
  lu.assertEquals(self:sh("stat -c %a ~/.own/login.json"), "600\n")
end

function suite:test_a_refresh_is_saved_though_the_agent_ends_before_the_answer()
  local running = self:start(self:with_login([[
    curl -s -d "grant_type=refresh_token&refresh_token=$refresh&scope=slow" "$URL/token" &
    until test -e go; do sleep 0.01; done]]))
  scene.eventually("the old token is withdrawn", function()
    return self.provider_log():find("refreshed")
  end)
  self:write("go", "")
  running.wait()
  lu.assertStrContains(self:read("~/.own/login.json"), provider.token("refresh", 1))
end

function suite:test_a_refresh_outside_counts_at_once()
  local running =
    self:start(self:with_login('touch up; until test -e go; do sleep 0.01; done; call "$access"'))
  self:await("up")
  self:sh(("curl -s -d refresh_token=%s $URL/token"):format(REFRESH))
  self:write(
    "~/.own/login.json",
    ('{ "a": { "access": "%s" } }'):format(provider.token("access", 1))
  )
  self:write("go", "")
  lu.assertEquals(running.wait().stdout, "200 ")
end

function suite:test_no_other_login_can_take_the_users_place()
  local words = self:with_login([[
    for body in "grant_type=authorization_code&code=$refresh" \
      "grant_type=refresh_token&refresh_token=strangers&scope=$refresh"; do
      curl -s -o /dev/null -w '%{http_code} ' -d "$body" "$URL/token"
    done]])
  local before, outcome = self:read("~/.own/login.json"), self:luaexec(words)
  lu.assertEquals({ outcome.stdout, self:read("~/.own/login.json") }, { "403 403 ", before })
  lu.assertStrContains(outcome.stderr, "log in outside")
end

function suite:test_a_question_has_a_screen_of_its_own_and_gives_the_modes_back()
  local session = self:wrap_on_terminal(
    [[
    printf '\033[?2004h\033[?25lmain'; bash -c 'install -d a'
    printf '\033[?1049h\033Ptmux;\033\033]11;?\007\033\\\033[cdrawn'; bash -c 'install -d b' 2>/dev/null; echo end]]
  )
  session.expect("install -d a")
  session.expect("[y/N]")
  session.type("y\n")
  session.expect("luaexec:   install -d b")
  session.type("\n")
  local shown = session.wait().stdout:gsub("\27", "^")
  lu.assertStrMatches(
    shown,
    ".*main.*^%[%?2004l^%[%?1049h.*Precious.*^%[%?1049l^%[%?2004h^%[%?25l.*"
  )
  lu.assertStrMatches(shown, ".*^%[cdrawn.*Precious.*^%[2Jdrawn^%[%?2004h.*end.*")
  lu.assertEquals({ self:exists("a"), self:exists("b") }, { true, false })
end

function suite:test_ctrl_c_at_a_question_is_a_no_and_a_screen_that_was_too_long_is_drawn_anew()
  local session = self:wrap_on_terminal([[
    trap 'touch drawn' WINCH
    printf '\033[?1049h'; head -c 1100000 /dev/zero; bash -c 'install -d a'
    until test -e drawn; do sleep 0.01; done; echo end]])
  session.expect("[y/N]")
  session.type("\3")
  lu.assertStrMatches(session.wait().stdout:sub(-500), ".*The user declined.*end.*")
  lu.assertFalse(self:exists("a"))
end

function suite:test_the_terminal_gets_only_sequences_that_draw_wherever_they_are_cut()
  local kept = "é\27[1mä\27(B\27]0;title\7\27]8;;http://a\27\\\27]11;?\7\27]52;c;YQ==\7\27P+q4d\27\\"
    .. "\27Ptmux;\27\27]11;?\7\27\\\27_Ga=q;AA\27\\\0277£"
  local shown_of = {
    [kept] = kept,
    ["a\27]52;c;?\7b\27]1337;File=x\7c\27]10;#000\7"] = "abc",
    ['a\27P@kitty-cmd{"cmd":"launch"}\27\\b\27P1000p\27\\c\27_Gt=f;YQ\27\\'] = "abc",
    ["a\27Ptmux;\27\27]52;c;?\7\27\\b"] = "ab",
    ["\27\1]52;c;?\7\xc2\xc2\x9d\x9d52"] = "\1]52;c;?\7\x9d52",
    ["\27]0;a\27]52;c;?\7b"] = "b",
  }
  for written, shown in pairs(shown_of) do
    for cut = 0, #written do
      local first, rest = sequences.sift(written:sub(1, cut))
      lu.assertEquals({ first .. sequences.sift(rest .. written:sub(cut + 1)) }, { shown }, cut)
    end
  end
  local session = self:wrap_on_terminal([[printf 'a\033]52;c;?\007b']])
  lu.assertStrContains(session.wait().stdout, "ab")
end

function suite:test_ctrl_z_gives_the_shell_back_with_the_history_complete()
  local session = self:wrap_on_terminal(
    'echo a >a; echo ready; read -r line; echo "got $line, $(stty size)"',
    '"$0" undo --no-pager; stty rows 30 cols 100; echo stopped; fg'
  )
  session.expect("ready")
  session.type("\26")
  session.expect("stopped")
  lu.assertFalse(self:exists("a"))
  session.type("pasted\n")
  lu.assertStrContains(session.wait().stdout, "got pasted, 30 100")
end

function suite:test_the_hooks_of_setup_stand_back_only_under_wrap()
  local event = '{"hook_event_name":"PreToolUse","tool_name":"Bash","tool_input":{"command":"ls"},'
    .. ('"cwd":"%s"}'):format(self.workspace)
  local line = ("echo '%s' | %s hook claude agent"):format(event, scene.program)
  lu.assertEquals(self:wrap(line), "")
  lu.assertStrContains(self:sh(line), "hook run")
end

function suite:test_without_a_supervisor_it_confines_and_says_what_is_missing()
  self:needs_namespaces()
  self:without_supervisor()
  local _, notes = self:wrap("bash -c 'touch a ../outside/b'; :")
  lu.assertStrContains(notes, "no rule applies")
  lu.assertEquals({ self:exists("a"), self:exists("../outside/b") }, { true, false })
end

function suite:test_bad_input_is_named()
  local function error_of(words, status)
    local outcome = self:luaexec(words)
    lu.assertEquals(outcome.exit_code, status or 125)
    return outcome.stderr
  end
  lu.assertStrContains(error_of({ "wrap" }), "usage: luaexec wrap")
  lu.assertStrContains(error_of({ "wrap", "claud" }), "did you mean claude")
  lu.assertStrContains(error_of({ "wrap", "agent" }), "no wrap.program")
  local words = self:words("")
  local missing = self:policy('{ extends = "wrapped", wrap = { program = "./missing" } }')
  lu.assertStrContains(error_of({ "wrap", missing }, 127), "missing: not found")
  self:write("~/.own/settings.json", '{ "token": ')
  lu.assertStrContains(error_of(words), ".own/settings.json: line 1")
end

return suite
