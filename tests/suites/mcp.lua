-- `luaexec mcp` on the wire: versions, descriptions, and who can approve what.
local lu = require "luaunit"
local scene = require "support.scene"
local serve = require "support.server"

local json = require("luaexec.core").json
local tables = require "luaexec.base.tables"

local suite = scene.suite()

local ASKING = '{ sandbox = { write = { "." } }, rules = { { ask = "touch" } } }'
local FORMS = { elicitation = {} }
local ACCEPTED = { approval = { action = "accept", content = { allow = true } } }

local function start(self, policy, flags)
  return serve(self, policy, { frontend = "mcp", flags = flags })
end

local function initialized(self, policy, capabilities, flags)
  local server = start(self, policy, flags)
  server:call("initialize", { protocolVersion = "2025-11-25", capabilities = capabilities or {} })
  server:notify("notifications/initialized")
  return server
end

local function stateless(params, capabilities, version)
  return tables.overlay(params, {
    _meta = {
      ["io.modelcontextprotocol/protocolVersion"] = version or "2026-07-28",
      ["io.modelcontextprotocol/clientCapabilities"] = capabilities,
    },
  })
end

local function exec(cmd, more)
  return tables.overlay({ name = "exec_command", arguments = { cmd = cmd } }, more)
end

local function descriptions(self, policy)
  local by_name = {}
  for _, tool in ipairs(initialized(self, policy):call("tools/list").tools) do
    by_name[tool.name] = tool.description
  end
  return by_name
end

function suite:test_initialize_agrees_on_a_version()
  local server = start(self, "{}")
  for wanted, agreed in pairs({
    ["2024-11-05"] = "2024-11-05",
    ["2025-06-18"] = "2025-06-18",
    ["2026-07-28"] = "2025-11-25",
    ["1999"] = "2025-11-25",
  }) do
    local result = server:call("initialize", { protocolVersion = wanted })
    lu.assertEquals({ result.protocolVersion, result.capabilities }, { agreed, { tools = {} } })
  end
  lu.assertEquals(server:call("ping"), {})
  lu.assertNil(server:call("tools/list").resultType)
end

function suite:test_a_stateless_request_needs_no_handshake()
  local server = start(self, "{}")
  local found = server:call("server/discover", stateless({}, {}))
  lu.assertEquals({ found.supportedVersions, found.resultType }, { { "2026-07-28" }, "complete" })
  lu.assertEquals(found._meta["io.modelcontextprotocol/serverInfo"].name, "luaexec")
  local result = server:call("tools/call", stateless(exec("echo hi"), {}))
  lu.assertEquals({ result.resultType, result.structuredContent.output }, { "complete", "hi\n" })

  local refusal = server:refusal("tools/list", stateless({}, {}, "2099-01-01"))
  lu.assertEquals(
    { refusal.code, refusal.data },
    { -32022, { supported = { "2026-07-28" }, requested = "2099-01-01" } }
  )
  lu.assertEquals(server:refusal("tools/list", stateless({})).code, -32602)
end

function suite:test_only_the_tools_are_offered()
  local server = initialized(self, "{}")
  for _, method in ipairs({ "run", "tool", "reload", "resources/list" }) do
    lu.assertEquals(server:refusal(method, { command = "true" }).code, -32601)
  end
  lu.assertEquals(server:refusal("tools/call", {}).code, -32602)
  lu.assertEquals(
    server:refusal("tools/call", { name = "exec_command", arguments = "ls" }).code,
    -32602
  )
  lu.assertEquals(server:call("tools/call", { name = "shell" }), {
    isError = true,
    content = { { type = "text", text = "unknown workspace tool `shell`" } },
  })
end

function suite:test_schemas_name_what_is_required_and_no_way_to_approve()
  local tools = initialized(self, "{}"):call("tools/list").tools
  for index, required in ipairs({ "cmd", "session_id", "patch", "path" }) do
    local schema = tools[index].inputSchema
    lu.assertEquals({ schema.type, schema.required }, { "object", { required } })
    lu.assertIsString(schema.properties[required].description)
    lu.assertNil(schema.properties.approved)
  end
end

function suite:test_descriptions_say_what_this_policy_allows()
  local agent = descriptions(self, "agent")
  for _, words in ipairs({
    "Refused: `sudo|",
    "`git push|pull|fetch|clone|ls-remote`",
    "may be asked about: `git push`, `git reset`",
    "no network",
    "Of the home folder, only",
    "after 1h",
  }) do
    lu.assertStrContains(agent.exec_command, words)
  end
  lu.assertTrue(#agent.exec_command < 2000)
  lu.assertStrContains(agent.apply_patch, "Writable, besides a temporary folder: `.`")

  local strict = descriptions(
    self,
    '{ default = "deny", rules = { { allow = "make" } }, sandbox = { network = true } }'
  )
  lu.assertStrContains(strict.exec_command, "Allowed: `make`.\nAny other command is refused.")
  lu.assertStrContains(strict.exec_command, "The network can be reached.")
  lu.assertStrContains(strict.apply_patch, "The workspace is read-only.")
  lu.assertStrContains(
    descriptions(self, "{ sandbox = error }").exec_command,
    "Runs a shell command"
  )
end

function suite:test_descriptions_follow_what_before_has_noted()
  local policy = [[{ before = function(request) request.state.trees = { "sub" } end,
    sandbox = { write = function(request) return request.state.trees end } }]]
  lu.assertStrContains(descriptions(self, policy).apply_patch, "temporary folder: `sub`")
end

function suite:test_a_rule_with_a_condition_is_not_described_as_absolute()
  local described = descriptions(
    self,
    [[{ default = "ask", rules = {
      { deny = "sudo" }, { deny = "rm", when = next }, { ask = "git", when = next },
      { allow = "make", when = next },
    } }]]
  )
  lu.assertStrContains(
    described.exec_command,
    "Refused: `sudo`.\nRefused in some cases: `rm`.\nThe user may be asked about: `git`.\n"
      .. "Allowed in some cases: `make`.\n"
  )
end

function suite:test_nothing_in_a_call_approves_it_but_the_hosts_option_does()
  local server = initialized(self, ASKING)
  for _, params in ipairs({
    exec("touch made", { approved = true }),
    exec("touch made", { _meta = { approved = true } }),
    exec("touch made", { inputResponses = ACCEPTED, requestState = "0" }),
    stateless(exec("touch made", { inputResponses = ACCEPTED }), {}),
    { name = "exec_command", arguments = { cmd = "touch made", approved = true } },
  }) do
    lu.assertTrue(server:call("tools/call", params).isError)
  end
  lu.assertFalse(self:exists("made"))
  initialized(self, ASKING, {}, { "--approve" }):call("tools/call", exec("touch made"))
  lu.assertTrue(self:exists("made"))
end

function suite:test_a_question_shows_the_call_with_nothing_hidden_and_an_error_is_a_no()
  local server = initialized(self, ASKING, FORMS)
  local id = server:send("tools/call", exec("touch made #\27[2K\r\nworkdir:"))
  local question = server:receive()
  lu.assertEquals(question.method, "elicitation/create")
  lu.assertStrContains(
    question.params.message,
    "\ncmd:\n    touch made #\\x1b[2K\\x0d\n    workdir:"
  )
  server:write(
    json.encode({ jsonrpc = "2.0", id = question.id, error = { code = -1, message = "no" } })
      .. "\n"
  )
  lu.assertStrContains(server:result(id).content[1].text, "did not approve")
  lu.assertFalse(self:exists("made"))
end

function suite:test_a_form_that_nobody_has_filled_in_is_no_approval()
  local server = initialized(self, ASKING, FORMS)
  local id = server:send("tools/call", exec("touch made"))
  local question = server:receive()
  lu.assertEquals(question.params.requestedSchema.required, { "allow" })
  server:respond(question, { action = "accept", content = {} })
  lu.assertStrMatches(server:result(id).content[1].text, ".*did not approve.*luaexec approve %x+.*")
  lu.assertFalse(self:exists("made"))
end

function suite:test_the_structured_content_has_what_a_policy_answers()
  local policy = '{ before = function() return { status = "ok", message = "in its place" } end }'
  local result = initialized(self, policy):call("tools/call", exec("true"))
  lu.assertEquals(result.structuredContent.message, "in its place")
end

function suite:test_a_batch_is_answered_in_one_list()
  local server = self:start({ "mcp", "readonly" }, {
    stdin = table.concat({
      '[{"jsonrpc":"2.0","method":"notifications/initialized"}]',
      '[{"jsonrpc":"2.0","id":1,"method":"ping"},5,{"jsonrpc":"2.0","method":"ping"}]',
      "[]\n",
    }, "\n"),
  })
  local seen = {}
  for line in server.wait().stdout:gmatch("[^\n]+") do
    local reply = json.decode(line)
    seen[reply.error and "alone" or "list"] = reply
  end
  lu.assertEquals({ #seen.list, seen.list[1].error.code, seen.list[2].id }, { 2, -32600, 1 })
  lu.assertEquals(seen.alone.error.code, -32600)
end

function suite:test_a_client_without_forms_is_not_asked()
  local server = initialized(self, ASKING, { elicitation = { url = {} } })
  lu.assertStrContains(server:call("tools/call", exec("touch made")).content[1].text, "cannot ask")
  lu.assertEquals(server.notifications, {})
end

function suite:test_a_cancelled_call_withdraws_its_question_and_gets_no_reply()
  local server = initialized(self, ASKING, FORMS)
  local id = server:send("tools/call", exec("touch made"))
  local question = server:receive()
  server:notify("notifications/cancelled", { requestId = id })
  lu.assertEquals(server:receive().params, { requestId = question.id })
  server:write(
    json.encode({ jsonrpc = "2.0", id = question.id, result = ACCEPTED.approval }) .. "\n"
  )
  server:call("tools/call", exec("true"))
  lu.assertEquals({ server.replies, self:exists("made") }, { {}, false })
end

function suite:test_an_open_question_does_not_keep_the_server_from_ending()
  local server = initialized(self, ASKING, FORMS)
  server:send("tools/call", exec("touch made"))
  lu.assertEquals(server:receive().method, "elicitation/create")
  lu.assertEquals({ server:finish().exit_code, self:exists("made") }, { 0, false })
end

function suite:test_a_stateless_approval_counts_once_and_for_its_own_call()
  local server = start(self, ASKING)
  local function call(cmd, state)
    local answer = state and { requestState = state, inputResponses = ACCEPTED }
    return server:call("tools/call", stateless(exec(cmd, answer), FORMS))
  end
  local state = call("touch made").requestState
  lu.assertEquals(call("touch other", state).resultType, "input_required")
  lu.assertEquals(call("touch made", "forged").resultType, "input_required")
  lu.assertEquals(self:sh("ls"), "")
  lu.assertEquals(call("touch made", state).resultType, "complete")
  lu.assertEquals(self:sh("ls"), "made\n")
  lu.assertEquals(call("touch made", state).resultType, "input_required")
end

function suite:test_options_that_mean_nothing_here_are_refused()
  for _, flag in ipairs({ "--timeout=5", "--kind=seed" }) do
    local outcome = self:luaexec({ "mcp", flag, "readonly" })
    lu.assertEquals(outcome.exit_code, 125)
    lu.assertStrContains(outcome.stderr, "does not apply")
  end
end

function suite:test_a_reply_stays_within_what_the_official_client_takes()
  local arguments = { cmd = "head -c 3M /dev/zero", max_output_tokens = 1e6, yield_time_ms = 30000 }
  local reply = initialized(self, "{}"):call("tools/call", exec("", { arguments = arguments }))
  lu.assertTrue(#json.encode(reply) > 1 << 20 and #json.encode(reply) < 10 << 20)
end

return suite
