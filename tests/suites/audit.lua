-- The audit log. Runs in every test bed.
local lu = require "luaunit"
local lx = require "luaexec"
local probe = require "support.probe"
local scene = require "support.scene"
local tables = require "luaexec.base.tables"

local suite = scene.suite()

local AUDITED = [[{
  audit = "audit.jsonl",
  seed = true,
  sandbox = { write = { "." } },
  rules = { { deny = "sudo", reason = "No root." }, { ask = "printf" } },
}]]

-- Logs outlive releases. Never edit this line: a record must go on having these fields and types.
local VERSION_1 = '{"policy":"ci.lua","request":{"approved":true,"command":"printf a",'
  .. '"kind":"exec","meta":{},"required":false,"restart":false,"workspace":"/src/app"},'
  .. '"result":{"duration_ms":2,"exit_code":0,"redactions":0,"status":"ok","stderr_bytes":0,'
  .. '"stdout_bytes":1,"usage":{"cpu_ms":1,"max_rss_bytes":3145728}},'
  .. '"rule":{"decision":"ask","file":"ci.lua","pattern":"printf"},'
  .. '"sandbox":{"degraded":[],"engine":"namespaces"},"time":"2026-12-25T08:00:00.000Z","v":1,'
  .. '"verdict":{"decision":"ask","reason":"`printf a` needs approval"}}'

function suite:records()
  local records = {}
  for line in self:read("audit.jsonl"):gmatch("([^\n]*)\n") do
    records[#records + 1] = lx.json.decode(line)
  end
  return records
end

local function assert_has_shape(record, sample, path)
  lu.assertEquals(type(record), type(sample), path)
  for key, value in pairs(type(sample) == "table" and sample or {}) do
    assert_has_shape(record[key], value, path .. "." .. key)
  end
end

function suite:test_a_record_keeps_the_format_of_version_1()
  self:write("audit.jsonl", VERSION_1 .. "\n")
  self:succeeds(AUDITED, "printf a", { flags = { "--approve" } })
  local old, new = table.unpack(self:records())
  assert_has_shape(new, old, "record")
  lu.assertEquals(
    { new.v, new.request.command, new.sandbox.engine },
    { 1, "printf a", scene.engine }
  )
  lu.assertStrMatches(new.time, "%d%d%d%d%-%d%d%-%d%dT%d%d:%d%d:%d%d%.%d%d%dZ")
end

function suite:test_every_request_is_recorded_whatever_comes_of_it()
  self:run(AUDITED, "ls; sudo id")
  self:run(AUDITED, "printf a")
  self:run(AUDITED, "exit 3")
  self:run(AUDITED, { "no-such-program" })
  self:run(AUDITED, "sleep 99", { flags = { "--timeout", "50ms" } })
  self:run(AUDITED, "ls", { flags = { "--kind", "seed", "--restart" } })
  self:run('{ audit = "audit.jsonl", before = function() error("oops") end }', "ls")
  self:run('{ audit = "audit.jsonl", before = function() return { status = "denied" } end }', "ls")
  local records, statuses = self:records(), {}
  for index, record in ipairs(records) do
    statuses[index] = record.result.status
  end
  lu.assertEquals(
    table.concat(statuses, " "),
    "denied ask failed error timeout skipped error denied"
  )
  lu.assertEquals({ records[1].rule.pattern, records[1].rule.reason }, { "sudo", "No root." })
  lu.assertNil(records[1].sandbox)
  lu.assertEquals(records[4].request.argv, { "no-such-program" })
  lu.assertEquals(self:sh("stat -c %a audit.jsonl"), "600\n")
end

function suite:test_a_malformed_request_is_recorded_with_its_valid_fields()
  local policy = lx.load(self:policy(("{ audit = %q }"):format(self:path("audit.jsonl"))))
  policy:run({ workspace = self.workspace, command = "pwd", timeout = -1 })
  policy:run({ workspace = self:path("absent"), command = "pwd" })
  policy:run({ workspace = self.workspace, command = 5, meta = { who = "me" } })
  local late, lost, empty = table.unpack(self:records())
  lu.assertEquals({ late.request.command, late.request.timeout }, { "pwd" })
  lu.assertStrContains(late.result.message, "timeout")
  lu.assertEquals({ lost.request.workspace, lost.result.status }, { self:path("absent"), "error" })
  lu.assertEquals({ empty.request.meta.who, empty.request.command }, { "me" })
end

function suite:test_a_secret_that_the_policy_sets_is_redacted_in_a_refusal_too()
  local policy =
    '{ audit = "audit.jsonl", env = { set = { A_TOKEN = "0123456789", B = false } }, %s }'
  for _, refusal in ipairs({
    'default = "deny"',
    'before = function(r) return { status = "denied", message = r.command } end',
  }) do
    local result = self:run(policy:format(refusal), "echo 0123456789")
    lu.assertStrContains(result.message, "echo [REDACTED]")
    lu.assertStrContains(self:check(policy:format(refusal), "echo 0123456789").reason, "[REDACTED]")
  end
  lu.assertEquals(#self:records(), 2)
  lu.assertNotStrContains(self:read("audit.jsonl"), "0123456789")
end

function suite:test_what_json_cannot_hold_costs_no_record()
  local meta = "{ nan = 0 / 0, file = io.stderr, [true] = false, n = math.mininteger }"
  self:succeeds(
    ('{ audit = "audit.jsonl", before = function(r) r.meta = %s end }'):format(meta),
    "true"
  )
  lu.assertEquals(
    self:records()[1].request.meta,
    { nan = "(number)", file = "(userdata)", ["true"] = false, n = math.mininteger }
  )
end

function suite:test_what_went_to_the_proxy_is_recorded()
  self:needs_namespaces()
  local port = tonumber(probe.listen(self, "AF_INET", '("127.0.0.1", 0)'))
  local policy = [[{ audit = "audit.jsonl", sandbox = { network = { allow = { "127.0.0.1" } } },
    run = function(plan, _, run) return run(plan) and run(plan) end }]]
  local line = [[for host in 127.0.0.1 unlisted.test unlisted.test; do
    exec 3<>/dev/tcp/127.0.0.1/${http_proxy##*:}
    printf 'CONNECT %%s:%d HTTP/1.1\r\n\r\n' $host >&3; read -r <&3
  done]]
  local _, result = self:succeeds(policy, line:format(port))
  self:succeeds(policy, "true")
  local used, unused = table.unpack(self:records())
  table.sort(used.connections, function(a, b)
    return a.outcome < b.outcome
  end)
  local function entry(fields)
    return tables.overlay({ port = port, sent = 0, received = 0 }, fields)
  end
  lu.assertEquals(used.connections, {
    entry({ host = "127.0.0.1", outcome = "connected", address = "127.0.0.1", count = 2 }),
    entry({
      host = "unlisted.test",
      outcome = "refused",
      reason = result.hints[1],
      count = 4,
      program = "bash",
    }),
  })
  lu.assertNil(unused.connections)
end

function suite:test_a_record_is_one_line_whatever_the_command_holds()
  self:run(AUDITED, ": 'a\n{\"v\":1}\n\xff'")
  lu.assertEquals(#self:records(), 1)
  lu.assertEquals(self:records()[1].request.command, ": 'a\n{\"v\":1}\n\u{fffd}'")
end

function suite:test_neither_input_nor_output_is_recorded()
  self:write("notes", "confidential")
  lu.assertEquals(self:succeeds(AUDITED, "cat", { stdin = "confidential" }), "confidential")
  local seed = self:fails(1, AUDITED, "cat notes; false", { flags = { "--kind", "seed" } })
  lu.assertStrContains(seed.message, "confidential")
  lu.assertNotStrContains(self:read("audit.jsonl"), "confidential")
end

function suite:test_known_secrets_are_redacted_everywhere()
  local options = {
    env = { DEMO_TOKEN = "hunter2-inherited" },
    flags = { "--env", "MY_TOKEN=hunter2-own-value", "--set", "password=hunter2" },
  }
  self:run(AUDITED, "sudo hunter2-inherited hunter2-own-value", options)
  self:run(AUDITED, { "echo", "hunter2-inherited" }, options)
  self:run(AUDITED, "sudo " .. ("x"):rep(104) .. " hunter2-inherited", options) -- where a reason is cut
  lu.assertNotStrContains(self:read("audit.jsonl"), "hunter2")
  lu.assertEquals(self:records()[1].request.command, "sudo [REDACTED] [REDACTED]")
end

function suite:test_secrets_spelled_out_in_a_command_are_redacted_and_the_rest_is_kept()
  for spelled, expected in pairs({
    ["API_TOKEN=hunter2-one make"] = "API_TOKEN=[REDACTED] make",
    ["env PGPASSWORD='hunter2 two' psql"] = "env PGPASSWORD='[REDACTED]' psql",
    ["tool --password hunter2-three go"] = "tool --password [REDACTED] go",
    ["tool -H 'Auth: Bearer hunter2-four' go"] = "tool -H 'Auth: Bearer [REDACTED]' go",
    ["tool db://me:hunter2-five@host/a"] = "tool db://me:[REDACTED]@host/a",
    ["tool db://me:hunter2@host/a go"] = "tool [REDACTED] go",
    ["tool ghp_hunter2hunter2hunter2 go"] = "tool [REDACTED] go",
    ["tool ghp_Hunter2hunter2hunter2 go"] = "tool [REDACTED] go",
    ["tool a:AKIAHUNTER2HUNTER2HU,sk-Hunter2hunter2hunt|b"] = "tool a:[REDACTED],[REDACTED]|b",
    [": PRIVATE KEY BLOCK----- hunter2hunter2+/; go"] = ": PRIVATE KEY BLOCK----- [REDACTED]; go",
    ['tool --password  "hunter2 ; two" go'] = 'tool --password  "[REDACTED]" go',
    ["A_TOKEN='$2b$hunter2' B_TOKEN=-hunter2- go"] = "A_TOKEN='[REDACTED]' B_TOKEN=[REDACTED] go",
    ["tool --no-password database"] = "tool --no-password database",
    ["tool --password-stdin registry"] = "tool --password-stdin registry",
    ["TOKEN=$OTHER_TOKEN MODE=optimised"] = "TOKEN=$OTHER_TOKEN MODE=optimised",
  }) do
    self:run(AUDITED, "sudo " .. spelled)
    lu.assertEquals(table.remove(self:records()).request.command, "sudo " .. expected)
  end
  self:run(
    AUDITED,
    { "sudo", "PGPASSWORD=hunter2-six hunter2", "-H", "Authorization: Bearer hunter2-seven" }
  )
  lu.assertNotStrContains(self:read("audit.jsonl"), "hunter2")
end

function suite:test_the_word_after_a_password_option_is_redacted_in_an_argv()
  self:run(AUDITED, { "sudo", "--password", "hunter2 & more", "--token", "--verbose" })
  local argv = self:records()[1].request.argv
  lu.assertEquals(argv, { "sudo", "--password", "[REDACTED]", "--token", "--verbose" })
end

function suite:test_a_command_cannot_blank_the_time_or_the_place_of_its_record()
  self:run(AUDITED, "true")
  local plain = self:records()[1]
  local claims =
    { plain.time:sub(1, 10), plain.request.workspace, plain.sandbox.engine, plain.policy }
  self:run(plain.policy, "true # KEY=" .. table.concat(claims, " KEY="))
  local record = self:records()[2]
  lu.assertNotStrContains(record.time .. record.policy .. record.sandbox.engine, "REDACTED")
  lu.assertEquals(record.request.workspace, plain.request.workspace)
end

function suite:test_long_and_numerous_secrets_in_a_command_are_redacted_whole()
  local numbers, tokens = {}, {}
  for index = 1, 2000 do
    numbers[index], tokens[index] = index, "ghp_Hunter2hunter2hunter" .. index
  end
  for _, size in ipairs({ 255, 256, 257, 511, 512, 5000 }) do
    self:run(AUDITED, ("sudo A_KEY=%s go"):format(table.concat(numbers):sub(1, size)))
    lu.assertEquals(table.remove(self:records()).request.command, "sudo A_KEY=[REDACTED] go")
  end
  self:run(AUDITED, "sudo " .. table.concat(tokens, " "))
  lu.assertEquals(table.remove(self:records()).request.command, "sudo" .. (" [REDACTED]"):rep(2000))
end

function suite:test_concurrent_processes_never_interleave()
  local policy, running = self:policy(AUDITED), {}
  for index = 1, 16 do
    running[index] = self:start({ policy, (": %d %s"):format(index, ("x"):rep(100000)) })
  end
  for _, each in ipairs(running) do
    local outcome = each.wait()
    lu.assertEquals(outcome.exit_code, 0, outcome.stderr)
  end
  local seen = {}
  for _, record in ipairs(self:records()) do
    seen[#seen + 1] = tonumber(record.request.command:match("%d+"))
  end
  table.sort(seen)
  lu.assertEquals(table.concat(seen, " "), "1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16")
end

function suite:test_a_torn_last_line_spoils_no_later_one()
  self:write("audit.jsonl", '{"v":1,"ti')
  self:succeeds(AUDITED, "true")
  local torn, whole = self:read("audit.jsonl"):match("^([^\n]*)\n([^\n]*)\n$")
  lu.assertEquals({ torn, lx.json.decode(whole).request.command }, { '{"v":1,"ti', "true" })
end

function suite:test_a_log_that_cannot_be_opened_runs_nothing()
  local policy = '{ audit = %q, sandbox = { write = { "." } } }'
  self:sh("mkdir folder; mkfifo pipe; ln -s ../outside/target link")
  for _, path in ipairs({ "pipe/log", "folder", "pipe", "link" }) do
    local result = self:run(policy:format(path), "touch ran")
    lu.assertEquals({ result.status, result.exit_status }, { "error", 125 })
    lu.assertStrMatches(result.message, "audit: .*" .. path:match("%a+") .. ".*")
    lu.assertFalse(self:exists("ran") or self:exists(self.outside .. "/target"))
  end
  self:succeeds(policy:format("folder/log"), "touch ran")
end

function suite:test_a_log_gets_its_folder()
  self:succeeds('{ extends = "agent", audit = "~/.local/state/agent-audit.jsonl" }', "true")
  lu.assertStrContains(self:read("~/.local/state/agent-audit.jsonl"), '"status":"ok"')
end

function suite:test_a_request_that_is_killed_gets_one_record_from_the_next()
  local alive = self:begin(AUDITED, "alive", "true", "true")
  local killed = self:begin(AUDITED, "killed", "API_TOKEN=0123456789", "true")
  killed.process:signal(9)
  killed.wait()
  self:succeeds(AUDITED, "true")
  self:write("alive.go", "")
  alive.wait()
  self:succeeds(AUDITED, "true")
  local records = self:records()
  lu.assertEquals({ #records, records[1].verdict.decision }, { 4, "allow" })
  lu.assertStrMatches(records[1].request.command, "API_TOKEN=%[REDACTED%]; touch killed.*")
  lu.assertEquals(records[1].result.message, "luaexec was killed while the request ran")
  lu.assertStrContains(records[3].request.command, "alive")
  lu.assertEquals(records[3].result.status, "ok")
end

function suite:test_a_request_that_is_killed_as_it_ends_gets_no_second_record()
  self:needs("strace")
  lu.skipIf(scene.sanitized, "a sanitized program cannot be traced")
  local kill = { "strace", "-o", "/dev/null", "-e", "inject=unlinkat:error=EIO:signal=KILL" }
  local argv = tables.append(
    kill,
    { scene.program, self:policy('{ audit = "audit.jsonl", sandbox = false }'), "true" }
  )
  lu.assertEquals({ self:spawn(argv).wait().signal, #self:records() }, { 9, 1 })
  lu.assertStrMatches(self:sh("ls ~/.local/state/luaexec/audit"), "%x+%-%x+\n")
  self:succeeds(AUDITED, "true")
  lu.assertEquals({ #self:records(), self:sh("ls ~/.local/state/luaexec/audit") }, { 2, "" })
end

function suite:test_nothing_runs_while_the_disk_of_the_log_is_full()
  self:needs_namespaces()
  self:needs("unshare")
  local script = [[mkdir disk; mount -t tmpfs -o size=64k small disk
    "$0" "$1" 'cat /dev/zero >disk/hog'; "$0" "$1" 'cat /dev/zero >>disk/hog'
    for _ in {1..30}; do "$0" "$1" 'echo >>ran' || break; done
    rm disk/hog; "$0" "$1" true; cp disk/log audit.jsonl]]
  local policy = self:policy('{ audit = "disk/log", sandbox = { write = { "." } } }')
  local outcome =
    self:spawn({ "unshare", "-Urm", "bash", "-c", script, scene.program, policy }).wait()
  lu.assertStrMatches(outcome.stderr, ".*nothing runs that cannot be recorded.*No space left.*")
  local statuses = ""
  for _, record in ipairs(self:records()) do
    statuses = statuses .. record.result.status .. " "
  end
  lu.assertEquals(
    statuses,
    "failed failed " .. ("ok "):rep(#(self:read("ran") or "")) .. "error ok "
  )
end

function suite:test_the_command_cannot_change_the_log_unnoticed()
  self:without_supervisor()
  for _, line in ipairs({
    ": >audit.jsonl",
    "rm audit.jsonl",
    "cp audit.jsonl copy && mv copy audit.jsonl",
  }) do
    self:sh("rm -f audit.jsonl")
    self:succeeds(AUDITED, "true")
    local result = self:fails(scene.PROTECTED, AUDITED, line)
    if scene.engine == "namespaces" then
      lu.assertEquals(#self:records(), 2, line)
    else
      lu.assertEquals(result.tampered, { "audit.jsonl" }, line)
      lu.assertStrContains(result.message, "no copy of the audit log")
      lu.assertStrContains(self:read("audit.jsonl") or "", '"tampered":["audit.jsonl"]')
    end
    self:succeeds('{ sandbox = { write = { "." } } }', line)
  end
end

function suite:test_the_command_cannot_forge_a_record()
  self:fails("Read-only file system", AUDITED, "echo forged >>audit.jsonl")
  lu.assertEquals(#self:records(), 1)
  self:succeeds('{ sandbox = { write = { "." } } }', "echo forged >>audit.jsonl")
end

function suite:test_a_log_outside_the_writable_trees_cannot_be_touched()
  local policy = '{ audit = "../outside/log", sandbox = { write = { "." } } }'
  lu.assertNil(self:fails(scene.UNWRITABLE, policy, "echo forged >>../outside/log").tampered)
  lu.assertEquals(lx.json.decode(self:read("../outside/log")).result.status, "failed")
  self:succeeds("{ sandbox = false }", "echo forged >>../outside/log")
end

function suite:test_a_record_follows_a_rotation()
  self:succeeds('{ audit = "audit.jsonl", sandbox = false }', "mv audit.jsonl audit.1")
  lu.assertEquals({ self:read("audit.1"), #self:records() }, { "", 1 })
end

function suite:test_what_others_record_during_a_command_is_never_rolled_back()
  local policy = self:policy(AUDITED)
  local slow = self:start({ policy, "touch started; until test -e go; do sleep 0.01; done" })
  self:await("started")
  self:succeeds(policy, "touch go")
  lu.assertEquals(slow.wait().exit_code, 0)
  lu.assertEquals(#self:records(), 2)
end

return suite
