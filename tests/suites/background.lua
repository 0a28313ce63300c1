-- What a command leaves running, `luaexec ps` and `luaexec stop`. Runs in every test bed.
local lu = require "luaunit"
local lx = require "luaexec"
local scene = require "support.scene"
local serve = require "support.server"

local suite = scene.suite()

local WAIT = "until test -e go; do sleep .01; done"

function suite:setUp()
  scene.suite().setUp(self)
  self:spare_orphans()
  self.marker = scene.marker()
  self.sleep = "sleep " .. self.marker
end

function suite:ps()
  return lx.json.decode(self:luaexec({ "ps", "--json" }).stdout)
end

function suite:await_none()
  scene.eventually("the end of all", function()
    return #self:ps() == 0
  end)
end

function suite:output_of(result, policy)
  return self:succeeds(policy or "agent", { "cat", result.background.output })
end

-- Once it is running under its own name.
function suite:leaving()
  return ("%s & until pgrep -f '^%s' >/dev/null; do :; done"):format(self.sleep, self.sleep)
end

function suite:is_ended(result, why)
  lu.assertEquals({ result.background, scene.sleepers(self.marker) }, { nil, 0 })
  lu.assertStrContains(result.hints[1], ("though still running: `%s`"):format(self.sleep))
  lu.assertStrContains(result.hints[1], why)
end

function suite:test_it_goes_on_is_listed_and_is_stopped()
  local result = self:fails(3, "agent", self:leaving() .. "; exit 3")
  lu.assertEquals({ result.exit_status, result.background.seconds }, { 3, 7200 })
  lu.assertStrContains(result.hints[1], ("in the background: `%s`"):format(self.sleep))
  local listed = self:ps()
  lu.assertEquals({ #listed, listed[1].id }, { 1, result.background.id })
  lu.assertStrContains(self:luaexec({ "ps" }).stdout, self.sleep)
  lu.assertEquals(self:luaexec({ "stop", "-C", self.outside }).exit_code, 0)
  lu.assertEquals(self:luaexec({ "stop", listed[1].id, "nothing" }).exit_code, 125)
  lu.assertEquals(scene.sleepers(self.marker), 1)
  lu.assertEquals(self:luaexec({ "stop", listed[1].id:sub(1, 4) }).exit_code, 0)
  lu.assertEquals({ scene.sleepers(self.marker), #self:ps() }, { 0, 0 })
end

function suite:test_a_command_in_the_foreground_is_listed_and_stopped_too()
  local running = self:start({ "workspace", self.sleep })
  scene.eventually("its listing", function()
    return self:ps()[1]
  end)
  self:luaexec({ "stop" })
  lu.assertEquals(running.wait().exit_code, 130)
end

function suite:test_the_caller_is_not_kept_waiting_on_any_pipe()
  local script = "x=$(%s agent '%s & echo out; echo err >&2' 2>&1 5>&1); echo \"$x\""
  lu.assertStrContains(self:sh(script:format(scene.program, self.sleep)), "err")
  scene.await_sleepers(self.marker, 1)
end

function suite:test_other_policies_end_it_and_say_so()
  for _, policy in ipairs({ "workspace", "readonly", "{ sandbox = false }" }) do
    self:is_ended(self:run(policy, self:leaving()), "`background`")
  end
end

function suite:test_a_build_server_is_no_job()
  local daemon =
    "(exec -a GradleDaemon sleep 100) & until pgrep -f '^Gradle[D]aemon 100'; do :; done"
  local _, result = self:succeeds("agent", daemon)
  lu.assertEquals({ result.background, result.hints, #self:ps() }, { nil, {}, 0 })
end

function suite:test_it_is_ended_when_its_time_is_up()
  local policy = self:policy('{ extends = "agent", background = 0.3 }')
  local result = self:run(policy, "trap '' TERM; " .. self.sleep .. " &")
  self:await_none()
  lu.assertEquals(scene.sleepers(self.marker), 0)
  lu.assertStrContains(self:output_of(result, policy), "ended after 300ms in the background")
end

function suite:test_an_approval_does_not_outlive_its_command()
  local flags = { "--approve", "--grant", "write:" .. self.outside }
  self:is_ended(self:run("agent", self:leaving(), { flags = flags }), "an approval ends")
  local offline = "npm install || :; " .. self:leaving()
  self:write("bin/npm", "")
  self:sh("chmod +x bin/npm")
  local options = { flags = { "--approve" }, env = { PATH = self:path("bin:") .. self.env.PATH } }
  self:is_ended(self:run("agent", offline, options), "an approval ends")
  lu.assertNotNil(self:run("agent", self:leaving(), { flags = { "--approve" } }).background)
end

function suite:test_nor_does_what_a_policy_gives_for_an_approval()
  local policy = [[{ extends = "agent", sandbox = {
    write = function(request) return { ".", request.approved and "../outside" or nil } end } }]]
  self:is_ended(self:run(policy, self:leaving(), { flags = { "--approve" } }), "an approval ends")
end

function suite:test_it_cannot_use_its_commands_approval()
  local policy = self:policy('{ extends = "agent", rules = { { ask = "touch" } } }')
  self:write("job.sh", "touch first; { " .. WAIT .. "; touch second; } &")
  local result = self:run(policy, "sh job.sh", { flags = { "--approve" } })
  self:write("go", "")
  self:await_none()
  lu.assertEquals({ self:exists("first"), self:exists("second") }, { true, false })
  lu.assertStrContains(self:output_of(result, policy), "refused: exec touch second")
end

function suite:test_it_ends_with_a_command_that_is_cancelled_while_its_reader_is_slow()
  local line = "head -c 100k /dev/zero; " .. self:leaving() .. "; touch up"
  local script = '"$0" agent "$1" | { until test -e go; do sleep .01; done; cat >/dev/null; }'
  local running = self:spawn({ "bash", "-c", script, scene.program, line })
  self:await("up")
  scene.eventually("its listing", function()
    return self:ps()[1]
  end)
  local stopping = self:start({ "stop" })
  scene.await_sleepers(self.marker, 0)
  self:write("go", "")
  lu.assertNotStrContains(running.wait().stderr, "background")
  lu.assertEquals(stopping.wait().exit_code, 0)
end

function suite:test_ps_works_from_a_folder_below_and_not_from_inside()
  self:succeeds("agent", "mkdir sub; " .. self:leaving())
  lu.assertStrContains(self:luaexec({ "ps" }, { cwd = self:path("sub") }).stdout, self.sleep)
  self:sh(("cp %s copy"):format(scene.program))
  self:fails("use ps and kill", "agent", "./copy ps")
end

function suite:test_a_port_passes_to_the_next_commands_server()
  self:needs_namespaces()
  self:write("index.html", "hello")
  local line = "rm -f log; python3 -u -m http.server -b 127.0.0.1 %s >log & echo $! >pid; "
    .. "until grep -q port log; do sleep .01; done 2>&-"
  self:succeeds("agent", self.sleep .. " & " .. line:format(0))
  local port, kill = self:read("log"):match("port (%d+)"), "kill $(cat pid); "
  local wait = "while kill -0 $(cat pid) 2>&-; do sleep .01; done; "
  local _, result = self:succeeds(
    "agent",
    kill .. wait .. "curl -s localhost:" .. port .. "; " .. line:format(port)
  )
  lu.assertEquals({ result.blocked, #result.hints }, { {}, 1 })
  scene.eventually("its publication", function()
    return self:sh("curl -s http://127.0.0.1:" .. port .. " || :") == "hello"
  end)
end

function suite:test_it_is_still_confined_and_its_output_is_kept_without_secrets()
  self:write(".env", "API_TOKEN=sk-live-0123456789abcdefghij\n")
  self:write("job.sh", WAIT .. "; cat .env; touch ../outside/x; sudo true; echo over")
  self:sh("mkdir bin; cp /bin/true bin/sudo")
  local result = self:run("agent", "PATH=$PWD/bin:$PATH sh job.sh &")
  self:write("go", "")
  self:await_none()
  local output = self:output_of(result)
  lu.assertStrContains(output, "API_TOKEN=[REDACTED]")
  lu.assertStrContains(output, "refused: write " .. self.outside .. "/x")
  lu.assertStrContains(output, "refused: exec sudo true")
  lu.assertStrContains(output, "over")
  lu.assertFalse(self:exists("../outside/x"))
end

function suite:test_its_output_is_bounded()
  local result = self:run("agent", "{ " .. WAIT .. "; head -c 20M /dev/zero; echo last; } &")
  self:write("go", "")
  self:await_none()
  local line = ("stat -c %%s %s; tail -c 5 %s"):format(
    result.background.output,
    result.background.output
  )
  local size, last = self:succeeds("agent", line):match("(%d+)\n(.*)")
  lu.assertEquals({ tonumber(size) < 10 << 20, last }, { true, "last\n" })
end

function suite:test_it_has_its_own_history_and_audit_record()
  local policy = self:policy(('{ extends = "agent", audit = %q }'):format(self.outside .. "/log"))
  self:write("mine", "text")
  local result = self:run(policy, "touch first; { " .. WAIT .. "; rm mine; } &")
  lu.assertEquals({ #result.changes, result.changes[1].path }, { 1, "first" })
  self:write("go", "")
  self:await_none()
  lu.assertFalse(self:exists("mine"))
  lu.assertEquals(self:luaexec({ "undo", result.background.id }).exit_code, 0)
  lu.assertEquals({ self:read("mine"), self:exists("first") }, { "text", true })
  local record = lx.json.decode(self:read("../outside/log"):match("\n(.-)\n"))
  lu.assertEquals({ record.id, record.continues }, { result.background.id, result.id })
  lu.assertEquals(record.changes.paths, { { path = "mine", change = "deleted" } })
end

function suite:test_it_survives_the_end_of_its_terminal()
  local session = self:on_terminal(('"$0" agent "%s"; echo "over $?"'):format(self:leaving()))
  session.expect("over 0")
  session.wait()
  lu.assertEquals({ scene.sleepers(self.marker), #self:ps() }, { 1, 1 })
end

function suite:test_ctrl_z_does_not_strand_a_command()
  local session = self:on_terminal([["$0" agent 'echo ready; read -r x; echo "got $x"']])
  session.expect("ready")
  session.type("\26")
  session.expect("^Z")
  session.type("it\n")
  session.expect("got it")
end

function suite:test_it_is_not_left_with_the_users_keyboard()
  local session = self:on_terminal(('"$0" agent "%s" | cat'):format(self:leaving()))
  lu.assertStrContains(session.wait().stdout, "it could read your terminal")
  lu.assertEquals(scene.sleepers(self.marker), 0)
end

function suite:test_a_server_keeps_it_until_it_ends_itself()
  local server = serve(self, "agent")
  lu.assertNotNil(server:run(self:leaving()).background)
  lu.assertEquals({ server:run("echo next").stdout, #self:ps() }, { "next\n", 1 })
  server:finish()
  lu.assertEquals({ scene.sleepers(self.marker), #self:ps() }, { 0, 0 })
end

function suite:test_it_ends_when_its_luaexec_is_killed()
  local server = serve(self, "agent")
  server:run(self:leaving())
  self:sh("kill -9 " .. server:pid())
  scene.await_sleepers(self.marker, 0)
  lu.assertEquals({ #self:ps(), self:sh("ls ~/.local/state/luaexec/*/running") }, { 0, "" })
end

function suite:test_its_server_stays_published()
  self:needs_loopback()
  self:write("index.html", "hello")
  local line =
    "python3 -u -m http.server -b 127.0.0.1 0 >log & until grep -q port log; do sleep .01; done"
  self:succeeds("agent", line)
  local port = self:read("log"):match("port (%d+)")
  lu.assertEquals(self:sh("curl -sS http://127.0.0.1:" .. port), "hello")
end

function suite:test_a_look_for_a_ports_owner_is_told_of_the_jobs()
  local look = "fuser -k 8000/tcp 2>/dev/null; true"
  lu.assertEquals(self:succeeds("agent", look), "")
  self:succeeds("agent", self:leaving())
  lu.assertStrMatches(self:luaexec({ "agent", look }).stderr, ".*fuser cannot see.*`sleep .*")
  self:luaexec({ "stop" })
end

function suite:test_a_pkill_that_matches_its_own_line_is_told_so()
  local outcome = self:luaexec({ "agent", ("pkill -f %s; echo after"):format(self.marker) })
  lu.assertStrContains(outcome.stderr, "matched this command's own line")
end

function suite:test_a_tmux_server_is_there_for_the_next_command()
  lu.skipIf(self:sh("command -v tmux || :") == "", "tmux is not installed")
  self:succeeds("agent", "tmux new -d -s mine " .. self.sleep)
  lu.assertStrContains(self:succeeds("agent", "tmux ls"), "mine")
  self:luaexec({ "stop" })
end

return suite
