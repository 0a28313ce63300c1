-- Grants of hosts: beforehand, in mid-run and for good. Runs in every test bed.
local lu = require "luaunit"
local lx = require "luaexec"
local routes = require "support.routes"
local serve = require "support.server"

local is_quiet = require "luaexec.request.quiet_hosts"
local scene = require "support.scene"
local tables = require "luaexec.base.tables"

local suite = routes.suite()

-- These run under each engine.
local each = {}

local function granting(...)
  local flags = { "--approve" }
  for _, grant in ipairs({ ... }) do
    tables.append(flags, { "--grant", grant })
  end
  return { flags = flags }
end

function suite:serve(policy, frontend)
  return serve(self, policy, { program = self:launched({ scene.program }), frontend = frontend })
end

-- Runs a command, and gives its questions these answers. Returns the result, then the questions.
local function converse(server, command, ...)
  local id, answers, asked = server:send("run", { command = command, ask = true }), { ... }, {}
  while true do
    local message = server:receive()
    if message.method == "ask" then
      asked[#asked + 1] = message.params
      lu.assertNotNil(answers[#asked], "it asked: " .. lx.json.encode(message.params))
      server:respond(message, { answer = answers[#asked] })
    elseif not message.method and message.id == id then
      lu.assertEquals(#asked, #answers, lx.json.encode(message))
      return message.result, asked
    end
  end
end

function each:test_a_grant_needs_approval_and_opens_one_port()
  local web, other = self:web(), self:web()
  local policy, grant = self:with("false"), "connect:localhost:" .. web.port
  local command = "curl -fsS " .. web:url("/page")
  local asked = self:run(policy, command, { flags = { "--grant", grant } })
  lu.assertEquals(
    { asked.status, asked.message },
    { "ask", "the grant " .. grant .. " needs approval" }
  )
  self:fails(7, policy, command, granting())
  lu.assertEquals(self:succeeds(policy, command, granting(grant)), "hello")
  local result = self:fails(7, policy, "curl -fsS " .. other:url("/page"), granting(grant))
  lu.assertEquals(
    result.blocked,
    { { kind = "connect", target = "127.0.0.1:" .. other.port, program = "curl" } }
  )
end

function each:test_the_grants_that_hints_name_lead_to_a_host()
  local web = self:web()
  self:know_names()
  local command = "curl -fsS " .. web:url("/page", "web.test")
  for _, network in ipairs({ "false", "{ allow = function() return false end }" }) do
    local grants = {}
    for _ = 1, 2 do -- the name, and then its internal address
      local result = self:run(self:with(network), command, granting(table.unpack(grants)))
      lu.assertEquals(result.blocked[1].target, "web.test:" .. web.port)
      grants = {}
      for grant in result.hints[1]:gmatch("%-%-grant (%S+)") do
        grants[#grants + 1] = grant
      end
    end
    lu.assertEquals(
      self:succeeds(self:with(network), command, granting(table.unpack(grants))),
      "hello"
    )
  end
end

function each:test_one_question_serves_all_the_connections_of_a_request()
  local web = self:web()
  local server = self:serve(self:with("false"))
  local command = ("echo >>runs; for i in 1 2 3; do curl -fsS %s & done; wait"):format(
    web:url("/page", "localhost")
  )
  local result, asked = converse(server, command, "yes")
  lu.assertEquals(
    { result.stdout, result.blocked, self:read("runs") },
    { "hellohellohello", {}, "\n" }
  )
  local target = "127.0.0.1:" .. web.port
  lu.assertEquals(
    { asked[1].kind, asked[1].target, asked[1].program },
    { "connect", target, "curl" }
  )
  lu.assertEquals(asked[1].always, { "connect:" .. target })

  result = converse(server, command .. "; echo on", "no")
  lu.assertEquals({ result.stdout, result.blocked[1].target }, { "on\n", target })
  lu.assertStrContains(
    converse(server, "curl " .. web:url("/"), "no").hints[1],
    "the user declined"
  )
end

function each:test_always_lasts_until_it_is_removed()
  local web = self:web()
  local policy, command = self:with("false"), "curl -fsS " .. web:url("/page")
  lu.assertEquals(converse(self:serve(policy), command, "always").stdout, "hello")
  lu.assertEquals(self:succeeds(policy, command), "hello")
  local grant = "connect:127.0.0.1:" .. web.port
  lu.assertStrContains(self:luaexec({ "grants", "lua" }).stdout, grant)
  self:luaexec({ "grants", "remove", grant })
  self:fails(7, policy, command)
  lu.assertEquals(
    self:succeeds(self:with("false", ('grants = { given = { "%s" } }'):format(grant)), command),
    "hello"
  )
end

function each:test_a_client_of_the_proxy_is_asked_about_too()
  local web = self:web()
  self:know_names()
  local server = self:serve(self:with('{ allow = { "other.test" } }'))
  local result, asked = converse(server, "curl -fsS " .. web:url("/page", "web.test"), "yes", "yes")
  lu.assertEquals({ result.stdout, result.hints }, { "hello", {} })
  lu.assertEquals(asked[1].target, "web.test:" .. web.port)
  lu.assertStrContains(asked[2].reason, "the internal address that web.test leads to")
end

function suite:test_without_a_supervisor_a_client_of_the_proxy_is_still_asked_about()
  self:needs_namespaces()
  local command = "curl -fsS --noproxy '' " .. self:web():url("/page")
  self:without_supervisor()
  local server = self:serve(self:with('{ allow = { "other.test" } }'))
  lu.assertEquals(converse(server, command, "yes").stdout, "hello")
end

function each:test_a_download_from_the_web_waits_for_its_answer()
  self:write(self.outside .. "/page", "hello")
  self:write(
    self.root .. "/web.py",
    [[
import fcntl, http.server, os, socket, struct
fcntl.ioctl(control := socket.socket(), 0x8914, struct.pack("16sH22x", b"lo", 0x49))
server = http.server.HTTPServer(("127.0.0.1", 80), http.server.SimpleHTTPRequestHandler)
os.fork() or server.serve_forever()
]]
  )
  self:know_names('(cd "$0/outside"; /usr/bin/python3 "$0/web.py" >/dev/null 2>&1)')
  local server = self:serve(self:with("{ host_ports = { 80 } }"))
  lu.assertEquals(converse(server, "curl -fsS http://web.test/page", "yes").stdout, "hello")
end

-- The shell outlasts the time after which the second try would be asked about.
local TRIES = [[curl -s https://telemetry.web.test; curl -s -m 0.2 https://update.test; sleep 2.2
  curl -s https://background.test & sleep 0.1; echo done]]

function each:test_harmless_tries_neither_end_a_command_nor_lead_to_a_question()
  self:needs("curl")
  self:know_names()
  local result = converse(self:serve(self:with("false")), TRIES)
  lu.assertEquals({ result.status, result.stdout, #result.hints }, { "ok", "done\n", 1 })
  lu.assertStrContains(result.hints[1], "ended with the command")
  lu.assertEquals(result.blocked[1].target, "telemetry.web.test:443")
  lu.assertEquals(result.blocked[2].target, "update.test:443")
end

function suite:test_nor_do_they_through_the_proxy()
  self:needs("curl")
  self:know_names()
  local result = converse(self:serve(self:with('{ allow = { "other.test" } }')), TRIES)
  lu.assertEquals(
    { result.stdout, result.blocked[1].target },
    { "done\n", "telemetry.web.test:443" }
  )
  lu.assertNotStrContains(table.concat(result.hints), "telemetry")
end

function each:test_a_question_holds_only_its_connection_and_ends_with_the_command()
  local web = self:web()
  local server = self:serve(self:with("false"))
  local command = "curl -s %s & until test -e go; do sleep 0.01; done; touch made"
  local id = server:send("run", { command = command:format(web:url("/page")), ask = true })
  lu.assertEquals(server:receive().method, "ask")
  self:write("go", "")
  lu.assertEquals(server:result(id).status, "ok")
  lu.assertEquals({ server.notifications[1].method, self:exists("made") }, { "withdraw", true })
  lu.assertEquals(web:requests(), "")
end

function each:test_a_build_that_needs_a_download_asks_once_and_then_works()
  self:needs("go")
  local web, module = self:web(), "example.test/tiny"
  self:write(self.outside .. "/" .. module .. "/@v/v1.0.0.mod", "module " .. module)
  self:write(self.outside .. "/" .. module .. "@v1.0.0/tiny.go", "package tiny")
  local pack =
    "import zipfile; z = zipfile.ZipFile('%s/@v/v1.0.0.zip', 'w'); z.write('%s@v1.0.0/tiny.go'); z.close()"
  self
    :spawn({ "/usr/bin/python3", "-c", pack:format(module, module) }, { cwd = self.outside })
    .wait()
  self:write("go.mod", ("module app\ngo 1.19\nrequire %s v1.0.0\n"):format(module))
  self:write("app.go", ('package app\nimport _ "%s"\n'):format(module))
  self.env.GOPROXY, self.env.GOSUMDB = web:url(""), "off"
  local server =
    self:serve(('{ extends = "agent", sandbox = { engine = "%s" } }'):format(self.engine))
  local command = "go build -mod=mod"
  lu.assertStrContains(server:run(command).hints[1], "connect:127.0.0.1:" .. web.port)
  lu.assertEquals(converse(server, command, "yes").status, "ok")
end

function suite.test_quiet_hosts_are_told_from_others()
  for host in ("telemetry.nextjs.org api.segment.io o1.ingest.sentry.io 169.254.1.1"):gmatch("%S+") do
    lu.assertTrue(is_quiet(host), host)
  end
  for host in
    ("pypi.org notsegment.io sentry.io opentelemetry.io a.telemetry.test 10.0.0.5"):gmatch("%S+")
  do
    lu.assertFalse(is_quiet(host), host)
  end
end

function suite:test_after_three_refusals_nobody_is_asked_again()
  self:know_names()
  local command = "for i in 1 2 3 4 5; do (: </dev/tcp/db$i.test/5432); done"
  lu.assertEquals(#converse(self:serve(self:with("false")), command, "no", "no", "no").blocked, 5)
end

function suite:test_a_registrys_hosts_are_one_question()
  self:needs("curl")
  self:know_names()
  local tool = '{ sandbox = { tools = { tiny = { hosts = { "index.test", "files.test" } } } } }'
  local both = "--grant connect:index.test:443 --grant connect:files.test:443"
  lu.assertStrContains(self:fails(7, tool, "curl https://index.test").hints[1], both)
  local _, asked = converse(self:serve(tool), "curl https://index.test https://files.test", "no")
  lu.assertStrContains(asked[1].reason, "index.test:443; a yes also opens files.test:443")
end

function each:test_a_policy_limits_or_forbids_the_grants()
  local web = self:web()
  local command, grant = "curl -fsS " .. web:url("/page"), "connect:127.0.0.1:" .. web.port
  for _, setting in ipairs({
    "false",
    "{ connect = {} }",
    '{ connect = { "localhost:1", "*.test" } }',
  }) do
    local policy = self:with("false", "grants = " .. setting)
    lu.assertEquals(self:run(policy, command, granting(grant)).status, "denied")
    local result = converse(self:serve(policy), command)
    lu.assertEquals(result.exit_code, 7)
    lu.assertNotStrContains(result.hints[1], "connect:")
  end
  local policy = self:with("false", 'grants = { connect = { "localhost" } }')
  lu.assertEquals(self:succeeds(policy, command, granting(grant)), "hello")
end

function suite:test_a_dry_run_and_a_seed_get_no_host()
  self:needs_namespaces()
  local web = self:web()
  local policy, command = self:with("false", "seed = true"), "curl -fsS " .. web:url("/page")
  local options = granting("connect:localhost:" .. web.port)
  table.insert(options.flags, "--dry-run")
  lu.assertStrContains(
    self:fails(7, policy, command, options).hints[1],
    "a dry run gets no network"
  )
  lu.assertFalse(self:serve(policy):run(command, { kind = "seed", ask = true }).ok)
  lu.assertEquals(web:requests(), "")
end

function suite:test_a_malformed_grant_is_an_error()
  for grant in
    ("connect:a.test connect: connect:a.test:0 connect:*:1 connect:http://a:1"):gmatch("%S+")
  do
    local outcome = self:luaexec({ "--grant", grant, "readonly", "true" })
    lu.assertStrContains(outcome.stderr, "connect:HOST:PORT")
  end
end

function suite:test_a_terminal_asks()
  self:needs_loopback()
  local web = self:web()
  local session = self:on_terminal(('"$0" agent "curl -fsS %s"'):format(web:url("/page")))
  session.expect("let it connect?")
  session.type("y\n")
  lu.assertStrContains(session.wait().stdout, "hello")
end

function suite:test_mcp_asks_and_takes_the_grant_as_an_argument()
  self:needs_loopback()
  local web = self:web()
  local server = self:serve("agent", "mcp")
  server:call("initialize", { protocolVersion = "2025-11-25", capabilities = { elicitation = {} } })
  for _, grants in ipairs({ lx.json.decode("[]"), { "connect:localhost:" .. web.port } }) do
    local arguments = { cmd = "curl -fsS " .. web:url("/page"), grants = grants }
    local id = server:send("tools/call", { name = "exec_command", arguments = arguments })
    local question = server:receive()
    lu.assertStrContains(question.params.message, ":" .. web.port)
    server:respond(question, { action = "accept", content = { allow = true } })
    lu.assertEquals(server:result(id).structuredContent.output, "hello")
  end
end

function suite:test_a_hook_is_told_the_line_that_asks()
  self:needs_loopback()
  local web = self:web()
  local result =
    self:fails(7, "agent", "curl " .. web:url("/page"), { flags = { "--ask-by", "hook" } })
  lu.assertStrContains(
    result.hints[1],
    "first line: # luaexec grant connect:127.0.0.1:" .. web.port
  )
end

function suite:test_the_audit_record_has_the_answer_and_the_connection()
  self:needs_loopback()
  local web = self:web()
  local policy = self:with("false", ('audit = "%s/audit"'):format(self.root))
  converse(self:serve(policy), "curl -fsS " .. web:url("/page"), "yes")
  local record = lx.json.decode(self:read(self.root .. "/audit"))
  lu.assertEquals(
    record.answers,
    { { subject = "connect:127.0.0.1:" .. web.port, answer = "yes", by = "user" } }
  )
  lu.assertEquals(
    { record.connections[1].port, record.connections[1].outcome },
    { web.port, "connected" }
  )
end

return routes.add_for_each_engine(suite, each)
