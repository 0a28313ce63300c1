-- exec_command and write_stdin, in every test bed.
local lu = require "luaunit"
local scene = require "support.scene"
local serve = require "support.server"

local suite = scene.suite()

local UNTIL_GO = "until [ -e go ]; do sleep 0.01; done"

-- Starts a command that outlives the call. Returns its session's id and its first output.
local function start(server, cmd, tty)
  local data = server:uses("exec_command", { cmd = cmd, tty = tty, yield_time_ms = 0 })
  lu.assertNil(data.exit_code, data.output)
  return data.session_id, data.output
end

-- Polls until the output has `words` or, without them, the session ends.
local function read_until(server, id, words, output)
  local data
  output = output or ""
  scene.eventually(words or "the session's end", function()
    if not (words and output:find(words, 1, true)) then
      data = server:uses("write_stdin", { session_id = id, yield_time_ms = 20 })
      output = output .. data.output
    end
    return words and output:find(words, 1, true) or not words and data.exit_code
  end)
  return output, data
end

function suite:test_a_command_that_ends_gives_its_code_and_merged_output()
  local cmd = "for i in 1 2 3; do echo o$i; echo e$i >&2; done; cat; exit 3"
  local data, text = serve(self, "{}"):uses("exec_command", { cmd = cmd })
  lu.assertEquals({ data.exit_code, data.original_token_count, data.session_id }, { 3, 5 })
  lu.assertEquals(data.output, "o1\ne1\no2\ne2\no3\ne3\n")
  local expected = "Chunk ID: %s\nWall time: %.4f seconds\nProcess exited with code 3\n"
    .. "Original token count: 5\nOutput:\n%s"
  lu.assertEquals(text, expected:format(data.chunk_id, data.wall_time_seconds, data.output))
end

function suite:test_a_signal_shows_as_a_shell_would_show_it()
  local data, text = serve(self, "{}"):uses("exec_command", { cmd = "kill -9 $$" })
  lu.assertEquals(data.exit_code, 137)
  lu.assertStrContains(text, "SIGKILL")
end

function suite:test_a_session_outlives_its_call_and_each_call_has_only_new_output()
  local server = serve(self, "{ timeout = 0.05 }")
  local id, first = start(server, "echo one; " .. UNTIL_GO .. "; echo two; exit 7")
  lu.assertEquals(read_until(server, id, "one\n", first), "one\n")
  local _, text = server:uses("write_stdin", { session_id = id, yield_time_ms = 0 })
  lu.assertStrContains(text, "Process running with session ID " .. id .. "\n")
  self:write("go", "")
  local last = server:uses("write_stdin", { session_id = id, yield_time_ms = 300000 })
  lu.assertEquals({ last.output, last.exit_code, last.session_id }, { "two\n", 7 })
  server:refuses("write_stdin", { session_id = id }, "unknown session ID " .. id)
end

function suite:test_a_terminal_can_be_typed_into()
  local server = serve(self, "{}")
  local id, first = start(server, 'stty size; read name; echo "hello $name"; cat; exit 4', true)
  read_until(server, id, "24 80", first)
  local typed = server:uses("write_stdin", { session_id = id, chars = "wörld\n" })
  read_until(server, id, "hello wörld", typed.output)
  local last = server:uses("write_stdin", { session_id = id, chars = "\4", yield_time_ms = 60000 })
  lu.assertEquals(last.exit_code, 4)
end

function suite:test_a_terminal_that_is_not_read_does_not_hold_the_call()
  local server = serve(self, "{}")
  local id, first = start(server, "stty raw -echo; echo ready; sleep 99", true)
  read_until(server, id, "ready", first)
  server:refuses(
    "write_stdin",
    { session_id = id, chars = ("x"):rep(1 << 20) },
    "not reading its input"
  )
end

function suite:test_an_interrupt_works_with_and_without_a_terminal_and_nothing_else_without()
  local server = serve(self, "{}")
  for _, tty in ipairs({ false, true }) do
    local id, first = start(server, "echo ready; exec sleep 99", tty)
    read_until(server, id, "ready", first)
    if not tty then
      server:refuses("write_stdin", { session_id = id, chars = "hi\n" }, "tty=true")
    end
    local last =
      server:uses("write_stdin", { session_id = id, chars = "\3", yield_time_ms = 60000 })
    lu.assertEquals(last.exit_code, 130)
  end
end

function suite:test_a_policy_without_stdin_lets_nothing_be_typed()
  local server = serve(self, "{ stdin = false }")
  local id = start(server, "sleep 99", true)
  server:refuses("write_stdin", { session_id = id, chars = "hi\n" }, "by the policy")
end

function suite:test_the_policy_sees_what_is_typed()
  local server = serve(
    self,
    [[{ decide = function(request)
    if request.kind == "input" and request.session and request.chars:find("risky") then
      return "ask", "That is risky."
    end
  end }]]
  )
  local id = start(server, 'read line; echo "got $line"', true)
  local call = { session_id = id, chars = "risky one\n", yield_time_ms = 60000 }
  lu.assertEquals(server:refuses("write_stdin", call, "That is risky.").status, "ask")
  call.chars = "risky two\n"
  lu.assertEquals(server:uses("write_stdin", call, true).output, "risky two\r\ngot risky two\r\n")
end

function suite:test_only_the_host_can_approve()
  local server =
    serve(self, '{ rules = { { ask = "echo" }, { deny = "rm", reason = "Keep it." } } }')
  lu.assertEquals(server:refuses("exec_command", { cmd = "rm x" }, "Keep it.").status, "denied")
  lu.assertEquals(
    server:refuses("exec_command", { cmd = "echo hi" }, "needs approval").status,
    "ask"
  )
  server:refuses("exec_command", { cmd = "echo hi", approved = true }, "approved is not a field")
  server:refuses(
    "exec_command",
    { cmd = "echo hi", sandbox_permissions = "require_escalated" },
    "needs approval"
  )
  lu.assertEquals(server:uses("exec_command", { cmd = "echo hi" }, true).output, "hi\n")
end

function suite:test_bad_calls_are_tool_errors()
  local server = serve(self, "{}")
  lu.assertEquals(server:tool("shell", {}).text, "unknown workspace tool `shell`")
  server:refuses("session", {}, "unknown workspace tool `session`")
  server:refuses("exec_command", nil, "cmd is missing")
  server:refuses("exec_command", "ls", "must be an object")
  server:refuses("exec_command", { cmd = { "ls" } }, "cmd must be a string")
  server:refuses("exec_command", { cmd = "a\0b" }, "NUL")
  server:refuses("exec_command", { cmd = "ls", yield_time_ms = -1 }, "whole number")
  server:refuses("exec_command", { cmd = "ls", workdir = "missing" }, "does not exist")
  server:refuses("write_stdin", { session_id = 1 }, "unknown session")
  local blanks = { cmd = "pwd", workdir = "", shell = "", max_output_tokens = math.maxinteger }
  lu.assertEquals(server:uses("exec_command", blanks).output, self.workspace .. "\n")
end

function suite:test_workdir_shell_and_login_reach_the_policy()
  self:write("sub/file", "")
  local call = { cmd = "ls; echo $0", workdir = "sub", shell = "/bin/sh", login = true }
  lu.assertStrMatches(serve(self, "{}"):uses("exec_command", call).output, "file\n.*bash\n")
  local granting = "{ shell = function(request) return request.login and request.shell or nil end }"
  lu.assertEquals(serve(self, granting):uses("exec_command", call).output, "file\n/bin/sh\n")
end

function suite:test_output_over_budget_keeps_both_ends_and_whole_characters()
  local cmd = "printf a; for i in $(seq 1000); do printf €; done; printf z"
  local data = serve(self, "{}"):uses("exec_command", { cmd = cmd, max_output_tokens = 3 })
  lu.assertEquals(data.output, "a€\n[... 2994 bytes omitted ...]\n€z")
  lu.assertEquals(data.original_token_count, 751)
end

function suite:test_a_mebibyte_is_kept_between_calls()
  local server = serve(self, "{}")
  local id = start(server, UNTIL_GO .. "; echo first; head -c 8M /dev/zero | tr '\\0' x; echo last")
  self:write("go", "")
  local call = { session_id = id, yield_time_ms = 60000, max_output_tokens = 1e9 }
  local data = server:uses("write_stdin", call)
  local head, omitted, tail =
    data.output:match("^(first\nx+)\n%[%.%.%. (%d+) bytes omitted %.%.%.%]\n(x+last\n)$")
  lu.assertEquals({ #head, tonumber(omitted), #tail }, { 1 << 19, (7 << 20) + 11, 1 << 19 })
end

function suite:test_neither_a_character_nor_a_secret_is_split_between_calls()
  local server =
    serve(self, '{ env = { set = { PLAIN = "visible", API_TOKEN = "hunter2-hunter2" } } }')
  for cmd, whole in pairs({
    [ [[printf 'visible \342\202'; WAIT; printf '\254']] ] = "visible €",
    [ [[printf "$PLAIN ${API_TOKEN:0:10}"; WAIT; printf ${API_TOKEN:10}]] ] = "visible [REDACTED]",
  }) do
    os.remove(self:path("go"))
    local id, first = start(server, (cmd:gsub("WAIT", UNTIL_GO)))
    first = read_until(server, id, "visible", first)
    lu.assertEquals(first, "visible ")
    self:write("go", "")
    lu.assertEquals(read_until(server, id, nil, first), whole)
  end
end

function suite:test_the_session_timeout_ends_a_session()
  local server = serve(self, "{ tools = { session_timeout = 0.2 } }")
  local data = server:refuses("exec_command", { cmd = "sleep 99" }, "timed out after 200ms")
  lu.assertEquals(data.status, "timeout")
end

function suite:test_the_least_recently_used_session_makes_room()
  local server, ids, markers = serve(self, "{ tools = { max_sessions = 2 } }"), {}, {}
  for index = 1, 3 do
    markers[index] = scene.marker()
    ids[index] = start(server, "sleep " .. markers[index])
    server:uses("write_stdin", { session_id = ids[1], yield_time_ms = 0 })
    server:uses("exec_command", { cmd = "true" })
  end
  server:refuses("write_stdin", { session_id = ids[2] }, "unknown session")
  lu.assertEquals(scene.sleepers(markers[2]), 0)
  scene.eventually("the other two run", function()
    return scene.sleepers(markers[1]) + scene.sleepers(markers[3]) == 2
  end)
end

function suite:test_cancel_ends_every_session_with_its_descendants()
  local server, marker = serve(self, "{}"), scene.marker()
  local cmd = ("trap '' TERM HUP; (setsid sleep %s &); sleep %s"):format(marker, marker)
  local ids = { start(server, cmd), (start(server, cmd, true)) }
  scene.await_sleepers(marker, 4)
  server:call("cancel")
  lu.assertEquals(scene.sleepers(marker), 0)
  for _, id in ipairs(ids) do
    server:refuses("write_stdin", { session_id = id }, "unknown session")
  end
end

function suite:test_cancelling_a_start_ends_the_command_but_cancelling_a_poll_does_not()
  local server, marker = serve(self, "{}"), scene.marker()
  local arguments = { cmd = "sleep " .. marker, yield_time_ms = 30000 }
  local call = server:send("tool", { name = "exec_command", arguments = arguments })
  scene.await_sleepers(marker, 1)
  server:call("cancel", { id = call })
  lu.assertEquals({ server:result(call).data.status, scene.sleepers(marker) }, { "cancelled", 0 })

  local id = start(server, UNTIL_GO .. "; echo kept; sleep 99")
  call = server:send(
    "tool",
    { name = "write_stdin", arguments = { session_id = id, yield_time_ms = 300000 } }
  )
  self:write("go", "")
  server:run("sleep 0.1")
  server:call("cancel", { id = call })
  lu.assertEquals(server:result(call).data.status, "cancelled")
  lu.assertEquals(read_until(server, id, "kept\n"), "kept\n")
end

function suite:test_hints_and_the_policys_judgement_follow_the_output()
  local _, text = serve(self, "{}"):uses("exec_command", { cmd = "touch " .. self.outside .. "/x" })
  lu.assertStrMatches(text, ".*Output:\n.*\nluaexec: .*sandbox%.write.*")
  local server = serve(
    self,
    [[{
    success = function(result) return not result.stdout:find("FATAL"), "It says FATAL." end,
    after = function(result) result.stdout = result.stdout:upper() end,
  }]]
  )
  lu.assertEquals(server:uses("exec_command", { cmd = "echo fine" }).output, "FINE\n")
  server:refuses("exec_command", { cmd = "echo FATAL >&2" }, "FATAL\nluaexec: It says FATAL.")
end

function suite:test_a_session_outlasts_hooks_that_are_written_for_commands()
  local server = serve(
    self,
    [[{
    before = function(request) request.state.room = 3 end,
    tools = { max_sessions = function(request) return request.state.room end },
    success = function(result) return result.stdout:find("PASS") ~= nil end,
    after = function(_, request) assert(request.chars ~= "go\n", "no keys") end,
  }]]
  )
  local id = start(server, "read word; echo PASS $word", true)
  server:refuses("write_stdin", { session_id = id, chars = "go\n" }, "the input was sent, but")
  lu.assertStrContains(read_until(server, id), "PASS go")
end

function suite:test_output_that_has_passed_a_hook_is_counted_whole()
  local arguments = { cmd = "seq 100000", max_output_tokens = 20 }
  local plain = serve(self, "{}"):uses("exec_command", arguments)
  local hooked = serve(self, "{ after = function() end }"):uses("exec_command", arguments)
  lu.assertEquals({ hooked.output, hooked.original_token_count }, { plain.output, 147224 })
end

function suite:test_a_hooks_own_failure_reaches_the_model()
  local policy = '{ run = function() return { status = "failed", stdout = "lint says no" } end }'
  serve(self, policy):refuses("exec_command", { cmd = "true" }, "lint says no")
end

function suite:test_output_that_is_not_streamed_comes_at_the_end()
  local server = serve(self, "{ capture = { stream = false } }")
  local id, first = start(server, "echo one; " .. UNTIL_GO)
  lu.assertEquals(first, "")
  self:write("go", "")
  lu.assertEquals(read_until(server, id), "one\n")
end

function suite:test_a_line_that_the_terminal_would_cut_is_refused()
  local server, longest = serve(self, "{}"), ("x"):rep(4095) .. "\n"
  local line = "stty -echo; echo cooked; head -n 1 | wc -c; stty raw; echo raw; head -n 1 | wc -c"
  local id, output = start(server, line, true)
  read_until(server, id, "cooked", output)
  server:refuses("write_stdin", { session_id = id, chars = "x" .. longest }, "one of 4096")
  output = server:uses("write_stdin", { session_id = id, chars = longest }).output
  lu.assertStrContains(read_until(server, id, "raw", output), "4096")
  output = server:uses(
    "write_stdin",
    { session_id = id, chars = "x" .. longest, yield_time_ms = 9000 }
  ).output
  lu.assertStrContains(output, "4097")
  local result = server:call("run", { command = "wc -c", tty = true, stdin = "x" .. longest })
  lu.assertStrContains(result.message, "one of 4096")
end

function suite:test_a_shell_goes_on_when_its_workspace_is_renamed()
  self:sh("mkdir old; echo here >old/f")
  local server = serve(self, "workspace", { flags = { "-C", "old" } })
  local started = { cmd = "read; cat f", tty = true, yield_time_ms = 250 }
  local id = server:uses("exec_command", started).session_id
  self:sh("mv old new")
  local typed = { session_id = id, chars = "\n", yield_time_ms = 20000 }
  lu.assertStrContains(server:uses("write_stdin", typed).output, "here")
end

function suite:test_a_session_in_a_transaction_says_that_it_may_miss_edits()
  self:needs_namespaces()
  local server = serve(self, '{ extends = "workspace", sandbox = { transaction = true } }')
  local data, text = server:uses("exec_command", { cmd = "sleep 60", yield_time_ms = 250 })
  lu.assertStrContains(text, "may never see later edits")
  text = select(
    2,
    server:uses("apply_patch", { patch = "*** Begin Patch\n*** Add File: a\n+a\n*** End Patch" })
  )
  lu.assertStrContains(text, ("session %d runs in a transaction"):format(data.session_id))
end

return suite
