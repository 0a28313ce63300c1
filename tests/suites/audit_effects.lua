-- What the audit log says that a request had, did and typed. Runs in every test bed.
local lu = require "luaunit"
local lx = require "luaexec"
local scene = require "support.scene"
local start_server = require "support.server"

local suite = scene.suite()

local function audited(settings, sandbox)
  local form = '{ audit = "../outside/log", sandbox = { write = { "." }, %s }, %s }'
  return form:format(sandbox or "", settings or "")
end

function suite:last_record()
  return lx.json.decode(self:read("../outside/log"):match("([^\n]*)\n$"))
end

function suite:test_a_transaction_says_whether_its_changes_landed()
  self:needs_namespaces()
  local policy, paths = audited("", "transaction = true"), { { path = "a", change = "deleted" } }
  self:write("a", "")
  self:fails(1, policy, "rm a; false")
  lu.assertEquals(self:last_record().changes, { landed = false, paths = paths })
  self:succeeds(policy, "rm a", { flags = { "--dry-run" } })
  lu.assertEquals(self:last_record().changes, { landed = false, paths = paths })
  lu.assertTrue(self:last_record().request.dry_run)
  self:succeeds(policy, "rm a")
  lu.assertEquals(self:last_record().changes, { landed = true, paths = paths })
end

function suite:test_of_many_changes_it_names_the_nearest_and_counts_the_rest()
  self:needs_namespaces()
  self:succeeds(audited("", "transaction = true"), "mkdir a; touch a/{1..300} z")
  local changes = self:last_record().changes
  lu.assertEquals({ #changes.paths, changes.more, changes.paths[100].path }, { 100, 202, "z" })
end

function suite:test_a_patch_has_its_changes_and_a_tool_call_its_meta()
  self:write("old", "a\n")
  local server = start_server(self, audited(), { flags = { "--set", "host=h" } })
  local patch = "*** Begin Patch\n*** Update File: old\n*** Move to: new\n@@\n-a\n+b\n*** End Patch"
  local params = { name = "apply_patch", arguments = { patch = patch }, meta = { turn = 7 } }
  lu.assertTrue(server:call("tool", params).ok)
  local record, changes = self:last_record(), {}
  for _, change in ipairs(record.changes.paths) do
    changes[change.path] = change.change
  end
  lu.assertEquals({ changes, record.changes.landed }, { { old = "deleted", new = "added" }, true })
  lu.assertEquals(record.request.meta, { host = "h", turn = 7 })
  params.meta = "seven"
  lu.assertStrContains(server:refusal("tool", params).message, "meta")
end

function suite:test_it_has_the_network_the_grants_and_what_was_blocked()
  for setting, recorded in pairs({
    ["false"] = false,
    ["true"] = true,
    ['{ allow = { "example.test" } }'] = { allow = { "example.test" } },
    ["{ allow = function() end }"] = { allow = "(function)" },
  }) do
    self:succeeds(audited("", "network = " .. setting), "true")
    lu.assertEquals(self:last_record().network, recorded)
  end
  local flags = { "--approve", "--grant", "write:../outside/granted" }
  self:write("../outside/granted", "")
  self:run(audited("", 'protect = { "kept" }'), "touch kept", { flags = flags })
  local record = self:last_record()
  lu.assertEquals(record.granted, { "write:" .. self.outside .. "/granted" })
  lu.assertEquals(record.result.blocked[1].target, self:path("kept"))
end

-- Starts a session, and returns a function that types at its prompt and gives what was recorded.
function suite:shell(command, settings)
  local server = start_server(self, audited(settings), { env = { TERM = "dumb" } })
  local first = server:uses("exec_command", { cmd = command, tty = true, yield_time_ms = 250 })
  local seen = first.output
  return function(prompt, chars)
    local poll = { session_id = first.session_id, yield_time_ms = 20 }
    scene.eventually(prompt, function()
      seen = seen .. server:uses("write_stdin", poll).output
      return seen:find(prompt .. "$")
    end)
    poll.chars = chars
    seen = server:tool("write_stdin", poll).data.output or seen
    return self:last_record().request.chars
  end
end

function suite:test_it_has_what_was_typed_but_for_passwords()
  local type = self:shell("PS1='ready ' bash --norc")
  local long = "echo " .. ("long "):rep(40) .. "\n"
  lu.assertEquals(type("ready ", "pwd\n"), "pwd\n")
  lu.assertEquals(type("ready ", long), long)
  lu.assertEquals(type("ready ", "API_TOKEN=0123456789 true\n"), "API_TOKEN=[REDACTED] true\n")
  lu.assertEquals(type("ready ", "read -p 'name: '\n"), "read -p 'name: '\n")
  lu.assertEquals(type("name: ", "ada\n"), "ada\n")
  type("ready ", "read -s -p 'password: '\n")
  lu.assertEquals(type("password: ", "open sesame\n"), "[REDACTED]\n")
  type("ready ", "read -s -n 40 -p 'raw: '\n")
  lu.assertEquals(type("raw: ", "open sesame\n"), "[REDACTED]\n")
  lu.assertEquals(type("ready ", "read -s\nsesame\n"), "read -s\n[REDACTED]\n")
  lu.assertEquals(type("ready ", "\3"), "\3")
  lu.assertNotStrContains(self:read("../outside/log"), "sesame")
end

function suite:test_it_has_an_input_that_was_refused()
  local refuses =
    'decide = function(request) return (request.chars or ""):find("rm") and "deny" end'
  local type = self:shell("PS1='ready ' bash --norc", refuses)
  lu.assertEquals(type("ready ", "rm -r src\n"), "rm -r src\n")
  lu.assertEquals(self:last_record().result.status, "denied")
end

return suite
