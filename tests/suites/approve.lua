-- `luaexec approve`, in every test bed: what an approval covers, and who cannot give one.
local lu = require "luaunit"
local scene = require "support.scene"
local serve = require "support.server"

local lx = require "luaexec"

local suite = scene.suite()

local POLICY = '{ sandbox = { write = { "." } }, rules = { { ask = "touch" } } }'

-- Makes a call as Codex does, and returns what the model would read.
local function codex(self, policy, command, cwd)
  local event = { hook_event_name = "PreToolUse", tool_name = "Bash", cwd = cwd or self.workspace }
  event.tool_input = { command = command }
  local printed =
    self:luaexec({ "hook", "codex", policy }, { stdin = lx.json.encode(event) }).stdout
  local answer = lx.json.decode(printed).hookSpecificOutput
  if not answer.updatedInput then
    return answer.permissionDecisionReason
  end
  local outcome = self:spawn({ "sh", "-c", answer.updatedInput.command }, { cwd = cwd }).wait()
  return outcome.stdout .. outcome.stderr
end

local function id_in(said)
  return said:match("`luaexec approve (%x+)`") or lu.fail("there is no ID in: " .. said)
end

function suite:test_an_approval_covers_that_call_once()
  local policy = self:policy(POLICY)
  self:write("sub/file", "")
  local id = id_in(codex(self, policy, "touch made"))
  lu.assertStrContains(self:luaexec({ "approve" }).stdout, id)
  lu.assertStrMatches(self:approve(id), ".*touch made.*approved, for one call.*")
  id_in(codex(self, policy, "touch other"))
  id_in(codex(self, policy, "touch made", self:path("sub")))
  id_in(codex(self, self:policy(POLICY), "touch made"))
  lu.assertEquals(self:sh("find . -type f"), "./sub/file\n")
  lu.assertEquals(codex(self, policy, "touch made"), "")
  lu.assertTrue(self:exists("made"))
  id_in(codex(self, policy, "touch made"))
end

function suite:test_no_closes_the_question()
  local policy = self:policy(POLICY)
  local id = id_in(codex(self, policy, "touch made"))
  lu.assertStrContains(self:approve(id, "n"), "not approved")
  lu.assertStrContains(self:luaexec({ "approve", id }).stderr, "no open question")
  id_in(codex(self, policy, "touch made"))
end

function suite:test_a_grant_and_a_question_in_mid_run_can_be_approved()
  local policy = self:policy(POLICY)
  self:write("job", "touch made")
  lu.assertStrContains(codex(self, policy, "sh job"), "run the same command again")
  self:approve(id_in(codex(self, policy, "sh job")))
  codex(self, policy, "sh job")
  local granted = ("# luaexec grant write:%s\necho a >../outside/a"):format(self.outside)
  self:approve(id_in(codex(self, policy, granted)))
  codex(self, policy, granted)
  lu.assertEquals({ self:exists("made"), self:read("../outside/a") }, { true, "a\n" })
end

function suite:test_the_models_text_cannot_drive_the_terminal()
  local id = id_in(codex(self, self:policy(POLICY), "touch '\27[2J\rls'"))
  lu.assertStrContains(self:approve(id), "\\x1b[2J\\x0dls")
end

function suite:test_it_fails_in_a_sandbox_and_without_a_terminal()
  local policy = self:policy(POLICY)
  local id = id_in(codex(self, policy, "touch made"))
  local line = ("echo y | script -qec '%s approve %s' /dev/null"):format(scene.program, id)
  lu.assertStrContains(codex(self, policy, line), "inside a sandbox")
  lu.assertStrContains(self:luaexec({ "approve", id }, { stdin = "y\n" }).stderr, "no terminal")
  id_in(codex(self, policy, "touch made"))
  lu.assertStrContains(self:sh(line), "approved, for one call")
end

function suite:test_it_fails_in_a_shell_of_the_agent_that_asked()
  local event = { hook_event_name = "PreToolUse", tool_name = "Bash", cwd = self.workspace }
  event.tool_input = { command = "touch made" }
  self:write("event", lx.json.encode(event))
  local agent = ('"$0" approve $("$0" hook codex %s <event | grep -o "approve [0-9a-f]*" | cut -c9-)'):format(
    self:policy(POLICY)
  )
  self:write("agent", agent:gsub("%$0", scene.program))
  local session = self:on_terminal("timeout --foreground 60 sh agent") -- timeout is the agent
  lu.assertStrContains(session.wait().stdout, "a shell of the agent that asked")
end

function suite:test_an_mcp_client_that_cannot_ask_is_served_too()
  local server = serve(self, POLICY, { frontend = "mcp" })
  local function call(name, arguments)
    return server:call("tools/call", { name = name, arguments = arguments })
  end
  self:approve(id_in(call("exec_command", { cmd = "touch made" }).content[1].text))
  lu.assertFalse(call("exec_command", { cmd = "touch made" }).isError)

  self:write("job", "until test -e go; do sleep 0.01; done; touch later")
  local job = { cmd = "sh job", yield_time_ms = 250 }
  local session = call("exec_command", job).structuredContent.session_id
  self:write("go", "")
  self:approve(id_in(call("write_stdin", { session_id = session }).content[1].text))
  call("exec_command", job)
  self:await("later")
  lu.assertTrue(self:exists("made"))
end

return suite
