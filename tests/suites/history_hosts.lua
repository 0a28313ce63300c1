-- The history through `luaexec serve`, the tools and Lua. Runs in every test bed.
local lu = require "luaunit"
local lx = require "luaexec"
local scene = require "support.scene"
local start_server = require "support.server"

local suite = scene.suite()

local function keeping(sandbox, settings)
  local form = '{ history = true, audit = "../outside/log", sandbox = { write = { "." }, %s }, %s }'
  return form:format(sandbox or "", settings or "")
end

function suite:last_record()
  return lx.json.decode(self:read("../outside/log"):match("([^\n]*)\n$"))
end

-- Sends an undo that may ask, and returns its id and the question.
local function begin_undo(server, params)
  params.ask = true
  local id = server:send("undo", params)
  return id, server:receive()
end

function suite:test_a_result_the_log_the_diff_and_the_audit_record_have_one_id()
  local server = start_server(self, keeping())
  local first, second = server:run("echo 1 >a"), server:run("echo 2 >a; false")
  local record = self:last_record()
  lu.assertEquals(record.id, second.id)
  local paths = { { path = "a", change = "modified" } }
  lu.assertEquals(record.changes, { landed = true, undoable = true, paths = paths })
  local page = server:call("log", { limit = 1 })
  lu.assertEquals(
    { page.entries[1].id, page.entries[1].status, page.more },
    { second.id, "failed", true }
  )
  page = server:call("log", { before = second.id, path = "a" })
  lu.assertEquals({ #page.entries, page.entries[1].id, page.more }, { 1, first.id, false })
  lu.assertStrContains(server:call("diff", {}).diff, "-1\n+2\n")
  lu.assertStrContains(server:call("diff", { id = first.id }).diff, "new file mode")
  lu.assertEquals(server:refusal("diff", { id = "zz" }).code, -32000)
  lu.assertEquals(server:refusal("log", { limt = 1 }).code, -32602)
  lu.assertEquals(server:refusal("undo", { id = "a", since = "b" }).code, -32602)
end

function suite:test_each_tool_gives_the_id_that_the_history_has()
  local server = start_server(self, keeping())
  local function changed_by(data)
    return server:call("diff", { id = data.id }).changes[1].path
  end
  lu.assertEquals(changed_by(server:uses("exec_command", { cmd = "touch a" })), "a")
  local patch = "*** Begin Patch\n*** Add File: b\n+b\n*** End Patch"
  lu.assertEquals(changed_by(server:uses("apply_patch", { patch = patch })), "b")
  local shell =
    server:uses("exec_command", { cmd = "touch c; exec sh", tty = true, yield_time_ms = 250 })
  self:await("c")
  local typed = server:uses("write_stdin", { session_id = shell.session_id, chars = "touch d\n" })
  self:await("d")
  lu.assertEquals({ changed_by(shell), changed_by(typed) }, { "c", "d" })
  lu.assertEquals(server:call("log", {}).entries[1].command, "touch d\n")
end

function suite:test_hidden_paths_are_left_out_and_secrets_redacted_even_once_they_are_gone()
  self:write(".env", "API_TOKEN=first-0123456789\n")
  self:write("private/notes", "diary\n")
  self:write("deep/id.pem", "key\n")
  self:write("other.pem", "moved\n")
  local id = select(2, self:succeeds(keeping(), "rm -r .env pri* deep/*; mv oth* open")).id
  lu.assertStrContains(self:luaexec({ "diff" }).stdout, "-diary")
  local server = start_server(self, keeping('hide = { "private", "**/*.pem" }'))
  local diff = server:call("diff", { id = id })
  local all =
    lx.json.encode({ diff, server:call("log", {}), server:call("undo", { dry_run = true }) })
  lu.assertStrContains(diff.diff, "-API_TOKEN=[REDACTED]\n")
  for _, word in ipairs({ "0123456789", "private", "diary", "pem", "moved" }) do
    lu.assertNotStrContains(all, word)
  end
  lu.assertEquals(server:call("log", { path = "private" }).entries, {})
  lu.assertEquals(server:call("undo", { approved = true }).status, "denied")
  lu.assertFalse(self:exists(".env"))
end

function suite:test_a_secret_that_was_replaced_since_is_redacted_too()
  self:write(".env", "API_TOKEN=first-0123456789\n")
  local server = start_server(self, keeping())
  local id = server:run("cut -d= -f2 .env >copy").id
  server:run("echo API_TOKEN=second-9876543210 >.env")
  lu.assertStrContains(server:call("diff", { id = id }).diff, "+[REDACTED]\n")
end

function suite:test_a_workspace_does_not_get_the_history_of_the_folder_above()
  self:sh("mkdir sub; touch a")
  self:succeeds(keeping(), "rm a")
  local server =
    start_server(self, '{ sandbox = { write = { "." } } }', { flags = { "-C", "sub" } })
  lu.assertEquals(server:call("log", {}).entries, {})
  lu.assertEquals(server:call("undo", { approved = true }).status, "skipped")
  lu.assertEquals(#server:call("log", { workspace = self.workspace }).entries, 1)
end

function suite:test_an_undo_needs_an_approval_of_its_own_and_is_audited()
  self:write("a", "work\n")
  local allows = 'decide = function() return "allow" end'
  local server = start_server(self, keeping("", allows), { flags = { "--approve" } })
  local id = server:run("rm a").id
  lu.assertStrContains(server:call("undo", { dry_run = true }).diff, "+work\n")
  local refused = server:call("undo", {})
  lu.assertEquals({ refused.status, refused.undone, self:exists("a") }, { "ask", { id }, false })
  lu.assertEquals(refused.message, "undoing `rm a` would change 1 path: a")
  lu.assertEquals(self:last_record().result.status, "ask")
  lu.assertEquals(server:call("run", { kind = "undo", approved = true }).status, "error")
  server:refuses("undo", { approved = true }, "unknown workspace tool")
  local done = server:call("undo", { id = id, approved = true, meta = { by = "ada" } })
  lu.assertEquals({ done.status, self:read("a") }, { "ok", "work\n" })
  local record, entries = self:last_record(), server:call("log", {}).entries
  lu.assertEquals({ record.id, entries[1].id, entries[1].undoes }, { done.id, done.id, { id } })
  lu.assertEquals(
    { record.request.kind, record.request.argv[3], record.request.meta.by },
    { "undo", id, "ada" }
  )
  lu.assertEquals({ record.changes.landed, record.changes.paths[1].path }, { true, "a" })
end

function suite:test_a_person_is_asked_each_time_and_approves_only_what_was_named()
  local server = start_server(self, keeping("", "grants = { always = true }"))
  local first = server:run("touch a").id
  local call, question = begin_undo(server, {})
  lu.assertEquals({ question.params.target, question.params.always }, { "luaexec undo " .. first })
  server:respond(question, { answer = "no" })
  lu.assertEquals({ server:result(call).status, self:exists("a") }, { "ask", true })
  call, question = begin_undo(server, {})
  local second = server:run("touch b").id
  server:respond(question, { answer = "always" })
  lu.assertEquals(
    { server:result(call).status, self:exists("a"), self:exists("b") },
    { "ok", false, true }
  )
  call, question = begin_undo(server, { since = second })
  server:run("touch c")
  server:respond(question, { answer = "yes" })
  lu.assertStrContains(server:result(call).message, "nothing was undone")
  lu.assertTrue(self:exists("b") and self:exists("c"))
end

function suite:test_a_policy_can_refuse_and_one_that_cannot_write_does()
  self:succeeds(keeping(), "touch a")
  local refuses = 'decide = function(request) return request.kind == "undo" and "deny" or nil end'
  for _, policy in ipairs({ keeping("", refuses), "readonly" }) do
    lu.assertEquals(start_server(self, policy):call("undo", { approved = true }).status, "denied")
  end
  local closed = 'before = function() return { status = "denied", message = "closed" } end'
  lu.assertEquals(start_server(self, keeping("", closed)):refusal("log", {}).message, "closed")
  lu.assertTrue(self:exists("a"))
end

function suite:test_a_conflict_is_a_result_and_nobody_is_asked()
  local server = start_server(self, keeping())
  server:run("echo 1 >a")
  self:write("a", "mine\n")
  local result = server:call("undo", { ask = true })
  lu.assertEquals(
    { result.status, result.conflicts, self:read("a") },
    { "failed", { "a" }, "mine\n" }
  )
  lu.assertEquals(server:call("undo", { id = "zz", approved = true }).status, "error")
  lu.assertEquals(self:last_record().request.argv, { "luaexec", "undo", "zz" })
end

function suite:test_lua_has_the_same_three()
  local script = [[local policy = require("luaexec").load(arg[1])
    local id = policy:run({ command = "echo x >a" }).id
    print(policy:log().entries[1].id == id, policy:diff({ id = id }).diff:find("+x") ~= nil)
    print(policy:undo().status, policy:undo({ approved = true }).status, pcall(policy.log, policy, { x = 1 }))]]
  local env = { LUA_CPATH = scene.build .. "/?.so", LD_PRELOAD = os.getenv("LD_PRELOAD") }
  local said =
    self:sh("lua5.4 - " .. lx.quote(self:policy(keeping())), { stdin = script, env = env })
  lu.assertStrContains(said, "true\ttrue\nask\tok\tfalse\tpolicy:log: x is not a field")
  lu.assertFalse(self:exists("a"))
end

return suite
