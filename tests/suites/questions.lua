-- Questions in mid-run: at a terminal, over serve and MCP, and with nobody to ask. Runs in every
-- test bed.
local lu = require "luaunit"
local lx = require "luaexec"
local scene = require "support.scene"
local serve = require "support.server"

local loop = require "luaexec.base.loop"
local tables = require "luaexec.base.tables"

local suite = scene.suite()

local ASKING = [[{ seed = true, sandbox = { write = { "." } },
  rules = { { ask = "touch|mkdir", reason = "It makes files." } } }]]
local APPROVE = { flags = { "--approve" } }
local PROMPT = "[y/N] "

-- Writes the script ./job, which counts its runs. Returns a policy that cannot see into it.
function suite:job(script)
  self:write("job", "#!/bin/bash\necho run >> runs\n" .. script .. "\n")
  self:sh("chmod +x job")
  return self:policy(ASKING)
end

local function next_request(server, method)
  local message = server:receive()
  lu.assertEquals(message.method, method, lx.json.encode(message))
  return message
end

function suite:test_with_nobody_to_ask_the_command_is_ended_there()
  local policy = self:job("echo before; touch made; : > after")
  local result = self:run(policy, "./job")
  lu.assertEquals({ result.status, result.exit_status, result.stdout }, { "ask", 126, "before\n" })
  lu.assertStrMatches(result.message, ".*`touch made`.*It makes files.*ended there.*")
  lu.assertEquals(self:sh("ls"), "job\nruns\n")
  lu.assertStrContains(self:luaexec({ policy, "./job" }).stderr, "it runs with --approve")
  self:succeeds(policy, "./job", APPROVE)
  lu.assertTrue(self:exists("made"))
end

function suite:test_an_approval_covers_the_questions_that_led_to_it_and_no_other()
  local policy = self:job("touch one; touch two")
  lu.assertStrContains(self:run(policy, "./job").message, "touch one")
  lu.assertStrContains(self:run(policy, "./job", APPROVE).message, "touch two")
  lu.assertEquals({ self:exists("one"), self:exists("two") }, { true, false })
  self:succeeds(policy, "./job", APPROVE)
  lu.assertStrContains(self:run(policy, "./job").message, "touch one")
  self:job("touch other")
  lu.assertStrContains(self:run(policy, "./job", APPROVE).message, "touch other")
end

function suite:test_an_approval_of_the_line_does_not_cover_a_question_that_was_left()
  local policy, line = self:job("touch made"), "mkdir -p folder; ./job"
  for _ = 1, 2 do
    lu.assertStrContains(self:run(policy, line).message, "mkdir")
    lu.assertStrContains(self:run(policy, line, APPROVE).message, "touch made")
  end
  self:succeeds(policy, line, APPROVE)
end

function suite:test_an_approval_beforehand_covers_the_rules_but_not_a_seed()
  local policy = self:job("touch made")
  local seed = self:run(policy, "./job", { flags = { "--approve", "--kind", "seed" } })
  lu.assertEquals({ seed.ok, self:exists("made") }, { false, false })
  self:succeeds(policy, "./job", APPROVE)
end

function suite:test_a_hook_asks_when_the_command_comes_again()
  local policy = self:job("touch made")
  local event = { hook_event_name = "PreToolUse", tool_name = "Bash", cwd = self.workspace }
  local stdin = lx.json.encode(tables.overlay(event, { tool_input = { command = "./job" } }))
  local function through(host)
    local printed = self:luaexec({ "hook", host, policy }, { stdin = stdin }).stdout
    local answer = lx.json.decode(printed).hookSpecificOutput
    return answer, self:spawn({ "sh", "-c", answer.updatedInput.command }, { tty = true }).wait()
  end
  lu.assertStrContains(select(2, through("codex")).stdout, "run the same command again")
  local answer, outcome = through("claude")
  lu.assertEquals({ answer.permissionDecision, outcome.exit_code }, { "ask", 0 })
  lu.assertStrContains(answer.permissionDecisionReason, "touch made")
  answer, outcome = through("claude")
  lu.assertEquals({ answer.permissionDecision, outcome.exit_code }, { "allow", 126 })
  lu.assertStrContains(outcome.stdout, "to ask the user, run the same command again")
end

function suite:test_a_terminal_asks_and_gives_the_keyboard_back()
  local policy = self:job('touch made; echo ready; read -r a; echo "got $a"')
  local session =
    self:on_terminal(('stty -g; "$0" %s ./job; echo "exit $?"; stty -g'):format(policy))
  session.expect(PROMPT)
  lu.assertFalse(self:exists("made"))
  session.type("y\n")
  session.expect("ready")
  session.type("more\r")
  local shown = session.wait().stdout
  lu.assertStrMatches(shown, "(%S+)\r\n.*It makes files.*touch made.*got more.*exit 0\r\n%1\r\n")
  lu.assertEquals({ self:exists("made"), self:read("runs") }, { true, "run\n" })
end

function suite:test_a_terminals_no_fails_the_call_and_always_lasts()
  local policy = self:job("touch made || touch made || echo refused")
  for _, case in ipairs({ { "n\n", false }, { "a\n", true } }) do
    local session = self:on_terminal(('"$0" %s ./job </dev/null | cat'):format(policy))
    session.expect(PROMPT)
    session.type(case[1])
    lu.assertEquals(session.wait().stdout:find("refused") == nil, case[2])
    lu.assertEquals(self:exists("made"), case[2])
  end
  self:succeeds(policy, "./job")
  lu.assertStrContains(self:luaexec({ "grants" }).stdout, "exec:touch made\t")
end

function suite:test_neither_keys_typed_ahead_nor_output_get_into_a_question()
  local policy = self:job([[(until test -e asked; do sleep 0.01; done; echo noise; : > said) &
    echo ready; until test -e typed; do sleep 0.01; done; touch made; wait]])
  local session = self:on_terminal(('"$0" %s ./job </dev/null'):format(policy))
  session.expect("ready")
  session.type("y\n")
  session.expect("y\r\n")
  self:write("typed", "")
  session.expect(PROMPT)
  self:write("asked", "")
  loop.sleep(0.1)
  session.type("n\n")
  lu.assertStrMatches(session.wait().stdout, ".*%[y/N%] n\r\n.*noise.*")
  lu.assertFalse(self:exists("made"))
end

function suite:test_ctrl_c_at_a_question_ends_the_command_and_restores_the_terminal()
  local policy = self:job("touch made; : > after")
  local session =
    self:on_terminal(('trap : INT; stty -g; "$0" %s ./job; echo "exit $?"; stty -g'):format(policy))
  session.expect(PROMPT)
  session.type("\3")
  lu.assertStrMatches(session.wait().stdout, "(%S+)\r\n.*exit 130\r\n%1\r\n")
  lu.assertEquals(self:sh("ls"), "job\nruns\n")
end

function suite:test_serve_holds_the_call_for_a_client_that_opts_in()
  local server = serve(self, self:job("touch one; touch two"))
  lu.assertEquals({ server:run("./job").status, server.notifications }, { "ask", {} })
  local id = server:send("run", { command = "./job", ask = true })
  local question = next_request(server, "ask")
  local params = question.params
  lu.assertEquals({ params.id, params.kind, params.target }, { id, "exec", "touch one" })
  lu.assertEquals(server:run("ls").stdout, "job\nruns\n")
  server:respond(question, { answer = "yes" })
  server:respond(next_request(server, "ask"), { answer = "no" })
  local result = server:result(id)
  lu.assertEquals({ result.status, self:sh("ls") }, { "failed", "job\none\nruns\n" })
  lu.assertEquals({ result.blocked[1].kind, result.blocked[1].target }, { "exec", "touch two" })
end

function suite:test_the_clock_stands_still_during_a_question()
  local server = serve(self, self:job("echo ready >&2; touch made"))
  local result = scene.in_time(function(seconds)
    local id = server:send("run", { command = "./job", ask = true, timeout = seconds })
    local message = server:receive()
    if not message.method then -- a slow machine did not come as far
      return { stderr = "" }
    end
    loop.sleep(seconds + 0.2)
    server:respond(message, { answer = "yes" })
    return server:result(id)
  end)
  lu.assertEquals(result.status, "ok")
end

function suite:test_a_question_is_withdrawn_and_a_strange_answer_is_none()
  local server = serve(self, self:job("touch made"))
  local id = server:send("run", { command = "./job", ask = true })
  local question = next_request(server, "ask")
  server:call("cancel", { id = id })
  lu.assertEquals(server:result(id).status, "cancelled")
  lu.assertEquals(server.notifications[1].params, { id = id, question = question.id })
  server:respond(question, { answer = "always" })
  id = server:send("run", { command = "./job", ask = true })
  server:respond(next_request(server, "ask"), { answer = true })
  lu.assertEquals(server:result(id).status, "ask")
  server:send("run", { command = "./job", ask = true })
  next_request(server, "ask")
  lu.assertEquals({ server:finish().exit_code, self:exists("made") }, { 0, false })
end

function suite:test_a_secret_is_neither_shown_nor_stored()
  local policy = self:job('touch "$API_TOKEN"')
  local server = serve(self, policy, { flags = { "--env", "API_TOKEN=Zx81kqPw93hd" } })
  local id = server:send("run", { command = "./job", ask = true })
  local question = next_request(server, "ask")
  lu.assertEquals({ question.params.target, question.params.always }, { "touch [REDACTED]" })
  server:respond(question, {})
  lu.assertNotStrContains(lx.json.encode({ question, server:result(id) }), "Zx81")
  self:sh("! grep -r Zx81 ~/.local")
  lu.assertEquals(server:run("./job", { approved = true }).status, "ok")
end

function suite:test_the_audit_log_has_the_answers_and_what_was_blocked()
  local policy = ('{ extends = %q, audit = "~/log" }'):format(self:job("touch made"))
  local server = serve(self, policy)
  local id = server:send("run", { command = "./job", ask = true })
  server:respond(next_request(server, "ask"), { answer = "no" })
  local result, record = server:result(id), lx.json.decode(self:read("~/log"))
  lu.assertEquals(record.answers, { { subject = "exec:touch made", answer = "no", by = "user" } })
  lu.assertEquals({ #result.blocked, record.result.blocked }, { 1, result.blocked })
end

local function exec(more)
  return { name = "exec_command", arguments = tables.overlay({ cmd = "./job" }, more) }
end

function suite:mcp(policy, capabilities)
  local server = serve(self, policy, { frontend = "mcp" })
  server:call("initialize", { protocolVersion = "2025-11-25", capabilities = capabilities })
  return server
end

function suite:test_mcp_asks_within_the_call_and_offers_always()
  local policy = self:job("touch made; echo done")
  local server = self:mcp(policy, { elicitation = {} })
  local id = server:send("tools/call", exec())
  local question = next_request(server, "elicitation/create")
  lu.assertStrContains(question.params.message, "\nexec:\n    touch made\ncmd:\n    ./job")
  lu.assertEquals(question.params.requestedSchema.properties.always.type, "boolean")
  server:respond(question, { action = "accept", content = { allow = true, always = true } })
  lu.assertEquals(server:result(id).structuredContent.output, "done\n")
  lu.assertEquals(self:read("runs"), "run\n")
  self:succeeds(policy, "./job")
end

function suite:test_a_sessions_question_waits_for_the_next_call()
  local policy = self:job("until test -e go; do sleep 0.01; done; : > asking; touch made")
  local server = self:mcp(policy, { elicitation = {} })
  local session =
    server:call("tools/call", exec({ yield_time_ms = 0 })).structuredContent.session_id
  self:write("go", "")
  self:await("asking")
  server:call("ping")
  lu.assertEquals(server.notifications, {})
  local poll = { name = "write_stdin", arguments = { session_id = session, yield_time_ms = 50000 } }
  local id = server:send("tools/call", poll)
  next_request(server, "elicitation/create")
  server:notify("notifications/cancelled", { requestId = id })
  next_request(server, "notifications/cancelled")
  id = server:send("tools/call", poll)
  server:respond(next_request(server, "elicitation/create"), { action = "decline" })
  lu.assertEquals(server:result(id).structuredContent.blocked[1].target, "touch made")
  lu.assertFalse(self:exists("made"))
end

function suite:test_mcp_without_forms_ends_the_command()
  local reply = self:mcp(self:job("touch made"), {}):call("tools/call", exec())
  lu.assertStrMatches(reply.content[1].text, ".*touch made.*ended there.*cannot ask.*")
  lu.assertEquals({ reply.isError, self:exists("made") }, { true, false })
end

function suite:test_a_stateless_client_resumes_the_held_command()
  local server = serve(self, self:job("touch one; touch two"), { frontend = "mcp" })
  local function call(state)
    local params = exec()
    params.requestState, params.inputResponses =
      state, { approval = { action = "accept", content = { allow = true } } }
    params._meta = {
      ["io.modelcontextprotocol/protocolVersion"] = "2026-07-28",
      ["io.modelcontextprotocol/clientCapabilities"] = { elicitation = {} },
    }
    return server:call("tools/call", params)
  end
  local second = call(call().requestState)
  lu.assertStrContains(second.inputRequests.approval.params.message, "touch two")
  lu.assertEquals(call(second.requestState).structuredContent.exit_code, 0)
  lu.assertEquals({ self:sh("ls"), self:read("runs") }, { "job\none\nruns\ntwo\n", "run\n" })
  lu.assertEquals(call(second.requestState).resultType, "input_required")
  lu.assertEquals(server:finish().exit_code, 0)
end

return suite
