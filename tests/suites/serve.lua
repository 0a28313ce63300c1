-- `luaexec serve`: its methods, its framing, and how it ends.
local lu = require "luaunit"
local scene = require "support.scene"
local serve = require "support.server"

local core = require "luaexec.core"

local suite = scene.suite()

local function streamed(server, id, stream)
  local texts = {}
  for _, message in ipairs(server.notifications) do
    lu.assertEquals(message.method, "output")
    local wanted = message.params.id == id and message.params.stream == stream
    texts[#texts + 1] = wanted and message.params.text or nil
  end
  return table.concat(texts)
end

function suite:test_run_returns_a_result()
  local result = serve(self, "{}"):run("echo out; echo err >&2; exit 3")
  lu.assertEquals({ result.status, result.exit_code }, { "failed", 3 })
  lu.assertEquals({ result.stdout, result.stderr }, { "out\n", "err\n" })
end

function suite:test_a_command_cannot_read_the_servers_input()
  local server = serve(self, "{}")
  local result = server:run("cat")
  lu.assertEquals({ result.status, result.stdout }, { "ok", "" })
  lu.assertEquals(server:run("cat", { stdin = "given" }).stdout, "given")
end

function suite:test_ten_megabytes_of_stdin_that_nobody_reads()
  local server, stdin = serve(self, "{}"), ("x"):rep(10 << 20)
  lu.assertEquals(server:run("true", { stdin = stdin }).status, "ok")
  lu.assertEquals(server:run("sleep 99", { stdin = stdin, timeout = 0.2 }).status, "timeout")
end

function suite:test_a_host_that_ignores_sigpipe_does_not_pass_that_on()
  local result = serve(self, "{}", { prelude = "trap '' PIPE" }):run("yes | head -1")
  lu.assertEquals({ result.stdout, result.stderr }, { "y\n", "" })
end

function suite:test_any_bytes_make_valid_json()
  local result = serve(self, "{}"):run([[printf 'a\0b\377\n']])
  lu.assertEquals(result.stdout, "a\0b\u{fffd}\n")
end

function suite:test_a_refusal_is_a_result()
  local server = serve(self, '{ rules = { { deny = "rm" }, { ask = "echo" } } }')
  lu.assertEquals(server:run("rm x").status, "denied")
  lu.assertEquals(server:run("echo hi").status, "ask")
  lu.assertEquals(server:run("echo hi", { approved = true }).stdout, "hi\n")
  lu.assertStrContains(server:call("run", { comand = "true" }).message, "did you mean command?")
end

function suite:test_only_the_policy_writes_a_requests_state()
  local server = serve(self, "{ before = function(r) r.command = r.state.line or r.command end }")
  local result = server:run("echo asked", { state = { line = "echo planted" } })
  lu.assertEquals({ result.status, result.stdout }, { "error", "" })
  lu.assertStrContains(result.message, "state")
end

function suite:test_check_runs_nothing()
  local server = serve(self, '{ sandbox = { write = { "." } }, rules = { { deny = "rm" } } }')
  local check = server:call("check", { command = "touch made" })
  lu.assertEquals({ check.decision, check.plan.cwd }, { "allow", self.workspace })
  lu.assertFalse(self:exists("made"))
  lu.assertEquals(server:call("check", { command = "rm x" }).decision, "deny")
  lu.assertStrContains(server:refusal("check", {}).message, "no command")
end

function suite:test_options_are_defaults_for_every_request()
  self:write("sub/file", "")
  local policy = [[{ seed = true,
    after = function(result, request)
      result.data, request.meta.a = request.meta.a .. request.meta.b, "spoilt"
    end }]]
  local flags = { "--cwd", "sub", "--env", "A=1", "--env", "B=2", "--set", "a=x", "--set", "b=y" }
  local server = serve(self, policy, { flags = flags })
  local result = server:run("echo $A$B; ls")
  lu.assertEquals({ result.stdout, result.data }, { "12\nfile\n", "xy" })
  result = server:run("echo $A$B; ls", { cwd = ".", env = { B = "3" }, meta = { b = "z" } })
  lu.assertEquals({ result.stdout, result.data }, { "13\nsub\n", "xz" })
  lu.assertEquals(server:run("true", { kind = "seed" }).status, "ok")
  server = serve(self, "{ seed = true }", { flags = { "--no-seed-commands" } })
  lu.assertEquals(server:run("true", { kind = "seed" }).status, "skipped")
end

function suite:test_output_streams_while_the_command_runs()
  local server = serve(self, "{}")
  local command = "echo early; until [ -e go ]; do sleep 0.01; done; echo late >&2"
  local id = server:send("run", { command = command, stream = true })
  lu.assertEquals(server:receive().params, { id = id, stream = "stdout", text = "early\n" })
  self:write("go", "")
  lu.assertEquals(server:result(id).stdout, "early\n")
  lu.assertEquals(streamed(server, id, "stderr"), "late\n")
  server.notifications = {}
  server:run("echo quiet")
  lu.assertEquals(server.notifications, {})
end

function suite:test_a_stream_splits_no_character_and_no_secret()
  local server = serve(self, '{ env = { set = { A_TOKEN = "hunter2-hunter2" } } }')
  local command =
    [[printf '\342\202'; sleep 0.1; printf '\254hunter2-'; sleep 0.1; printf 'hunter2\342']]
  local id = server:send("run", { command = command, stream = true })
  server:result(id)
  lu.assertEquals(streamed(server, id, "stdout"), "€[REDACTED]\u{fffd}")
end

function suite:test_cancel_ends_one_request_and_answers_when_it_is_gone()
  local server, marker, other = serve(self, "{}"), scene.marker(), scene.marker()
  local doomed =
    server:send("run", { command = ("setsid sleep %s & sleep %s"):format(marker, marker) })
  local spared = server:send("run", { command = "sleep " .. other })
  scene.await_sleepers(marker, 2)
  scene.await_sleepers(other, 1)
  lu.assertEquals(server:call("cancel", { id = doomed }), {})
  lu.assertEquals({ scene.sleepers(marker), scene.sleepers(other) }, { 0, 1 })
  lu.assertEquals(server.replies[doomed].result.status, "cancelled")
  lu.assertEquals(server:call("cancel", { id = "unknown" }), {})
  lu.assertEquals(scene.sleepers(other), 1)
  server:call("cancel")
  lu.assertEquals({ scene.sleepers(other), server:result(spared).status }, { 0, "cancelled" })
end

function suite:test_a_misspelt_cancel_ends_nothing()
  local server, marker = serve(self, "{}"), scene.marker()
  local id = server:send("run", { command = "sleep " .. marker })
  scene.await_sleepers(marker, 1)
  lu.assertEquals(server:refusal("cancel", { requestId = id + 1 }).code, -32602)
  lu.assertEquals(scene.sleepers(marker), 1)
end

function suite:test_reload_takes_a_sound_policy_and_keeps_the_old_one_otherwise()
  local path = self:policy('{ env = { set = { V = "1" } } }')
  local server = serve(self, path)
  lu.assertEquals(server:run("echo $V").stdout, "1\n")
  self:write(path, 'return { env = { set = { V = "2" } } }')
  lu.assertEquals(server:run("echo $V").stdout, "1\n")
  lu.assertEquals(server:call("reload"), {})
  lu.assertEquals(server:run("echo $V").stdout, "2\n")
  self:write(path, "return { sandbx = {} }")
  lu.assertStrContains(server:refusal("reload").message, "did you mean sandbox?")
  lu.assertEquals(server:run("echo $V").stdout, "2\n")
end

function suite:test_reload_reads_the_same_path_after_the_current_folder_has_moved()
  self:write("own.lua", "return {}")
  local server = serve(self, "own.lua")
  server:run("true") -- it has found the policy by now
  self:sh("cd ..; mv workspace old; mkdir workspace")
  self:write("own.lua", 'return { env = { set = { V = "new" } } }')
  server:call("reload")
  lu.assertEquals(server:run("echo $V").stdout, "new\n")
end

function suite:test_what_appears_between_two_requests_is_masked()
  self:needs("git")
  local server = serve(self, '{ extends = "workspace", sandbox = { home = "all" } }')
  self:write("~/notes/key", "plain")
  lu.assertEquals(server:run("cat ~/notes/key").stdout, "plain")
  self:write("~/.ssh/key", "private")
  self:sh("git init -q")
  lu.assertEquals(server:run("cat ~/.ssh/key").stdout, "")
  lu.assertEquals(server:run("echo x >.git/hooks/pre-commit").status, "failed")
  lu.assertFalse(self:exists(".git/hooks/pre-commit"))
end

function suite:test_bad_messages_get_an_error_and_the_server_goes_on()
  local server = serve(self, "{}")
  local start = '{"jsonrpc":"2.0","id":7,"method":"run","params":'
  for _, case in ipairs({
    { "not json", -32700 },
    { start, -32700 },
    { "\0\xff\xfe", -32700 },
    { ("["):rep(100000), -32700 },
    { start .. '{"command":"\\ud800"}}', -32700, 7 },
    { start .. '{"meta":' .. ("["):rep(300) .. ("]"):rep(300) .. "}}", -32700, 7 },
    { start .. ('{"a":'):rep(100000) .. "1" .. ("}"):rep(100001), -32700, 7 },
    { "42", -32600 },
    { "[]", -32600 },
    { "{}", -32600 },
    { '{"jsonrpc":"2.0","id":{},"method":"run"}', -32600 },
    { '{"id":"a","method":"run"}', -32600, "a" },
    { '{"jsonrpc":"2.0","id":7,"method":5}', -32600, 7 },
    { start .. '"ls"}', -32600, 7 },
    { start .. '["ls"]}', -32602, 7 },
    { start .. '{"command":"ls","stream":"yes"}}', -32602, 7 },
    { '{"jsonrpc":"2.0","id":7,"method":"tool","params":{}}', -32602, 7 },
    { '{"jsonrpc":"2.0","id":7.5,"method":"__index"}', -32601, 7.5 },
  }) do
    server:write(case[1] .. "\n")
    local reply = server:receive()
    lu.assertEquals({ reply.error.code, reply.id }, { case[2], case[3] }, case[1]:sub(1, 80))
  end
  lu.assertEquals(server:run("echo alive").stdout, "alive\n")
end

function suite:test_a_null_in_a_list_is_named()
  local server = serve(self, "{}")
  server:write('{"jsonrpc":"2.0","id":7,"method":"run","params":{"argv":["echo",null]}}\n')
  lu.assertStrMatches(server:receive().result.message, ".*argv%[2%] must be .*, not null")
end

function suite:test_a_message_may_be_64_mib_and_no_more()
  local server = serve(self, "{}")
  local function send_padded(head, tail, size)
    server:write(head .. (" "):rep(size - #head - #tail) .. tail .. "\n")
    return server:receive()
  end
  local head = '{"jsonrpc":"2.0","id":7,"method":"reload"'
  local reply = send_padded(head, "}", 200 << 20)
  lu.assertEquals({ reply.error.code, reply.id }, { -32600, 7 })
  lu.assertStrContains(reply.error.message, "64 MiB")
  lu.assertEquals(
    send_padded('{"method":"reload",', '"jsonrpc":"2.0","id":8}', (64 << 20) + 1).id,
    8
  )
  lu.assertEquals(send_padded(head, "}", 64 << 20).result, {})
end

function suite:test_blank_lines_crlf_and_pieces_are_fine_and_notifications_get_no_reply()
  local server = serve(self, "{}")
  server:notify("reload")
  server:notify("unknown")
  server:write('\r\n\n{"jsonrpc":"2.0","id":99,"result":{}}\n')
  for byte in ('{"jsonrpc":"2.0","id":"é","method":"reload"}\r\n'):gmatch(".") do
    server:write(byte)
  end
  lu.assertEquals(server:receive(), { jsonrpc = "2.0", id = "é", result = {} })
end

local function with_sleepers(self)
  local server, marker = serve(self, "{}"), scene.marker()
  server:uses("exec_command", { cmd = "sleep " .. marker, yield_time_ms = 0 })
  local id =
    server:send("run", { command = ("trap '' TERM; setsid sleep %s & wait"):format(marker) })
  scene.await_sleepers(marker, 2)
  return server, marker, id
end

function suite:test_the_end_of_stdin_ends_everything()
  local server, marker, id = with_sleepers(self)
  server.input:close()
  lu.assertEquals(server:result(id).status, "cancelled")
  lu.assertEquals({ server:receive(), scene.sleepers(marker) }, { nil, 0 })
  lu.assertEquals(server.process:wait().exit_code, 0)
end

function suite:test_sigterm_ends_everything()
  local server, marker, id = with_sleepers(self)
  server.process:signal(core.SIGTERM)
  lu.assertEquals(server:result(id).status, "cancelled")
  lu.assertEquals({ server.process:wait().exit_code, scene.sleepers(marker) }, { 143, 0 })
end

function suite:test_a_reader_that_has_gone_ends_everything()
  local server, marker = with_sleepers(self)
  server.output:close()
  server:send("reload")
  lu.assertEquals({ server.process:wait().exit_code, scene.sleepers(marker) }, { 0, 0 })
end

function suite:test_a_server_that_cannot_start_says_why()
  for words, problem in pairs({
    [{ "serve" }] = "usage",
    [{ "serve", "readonly", "ls" }] = "usage",
    [{ "serve", self:policy("{ timeout = true }") }] = "timeout",
    [{ "serve", "-C", "missing", "readonly" }] = "does not exist",
  }) do
    local outcome = self:luaexec(words)
    lu.assertEquals({ outcome.exit_code, outcome.stdout }, { 125, "" })
    lu.assertStrContains(outcome.stderr, problem)
  end
end

function suite:test_a_cancel_whose_id_is_null_cancels_nothing()
  local server = serve(self, '{ sandbox = { write = { "." } } }')
  local id = server:send("run", { command = "until test -e go; do sleep 0.01; done" })
  local refusal = server:refusal("cancel", { id = require("luaexec").json.null })
  lu.assertEquals(refusal.code, -32602)
  lu.assertStrContains(refusal.message, "leave it out to cancel everything")
  self:write("go", "")
  lu.assertEquals(server:result(id).status, "ok")
end

function suite:test_a_relative_workspace_starts_at_the_servers()
  self:sh("mkdir -p a/b b")
  local server = serve(self, "readonly", { flags = { "-C", "a" } })
  lu.assertEquals(server:run("pwd", { workspace = "b" }).stdout, self:path("a/b\n"))
end

return suite
