-- before, decide, run, success and after.
local lu = require "luaunit"
local scene = require "support.scene"

local suite = scene.suite()

function suite:test_before_can_change_the_request()
  local policy =
    '{ before = function(request) request.command = request.command .. " " .. request.meta.word end }'
  lu.assertEquals(self:succeeds(policy, "echo", { flags = { "--set", "word=a=b" } }), "a=b\n")
  lu.assertStrContains(
    self:run("{ before = function(r) r.timeout = {} end }", "true").message,
    "before: request"
  )
end

function suite:test_before_can_end_the_request()
  local policy = [[{ sandbox = false,
    before = function() return { status = "skipped", message = "not today", data = { n = 1 } } end }]]
  local result = self:run(policy, "touch ran")
  lu.assertEquals(
    { result.status, result.message, result.data, result.exit_status },
    { "skipped", "not today", { n = 1 }, 0 }
  )
  lu.assertFalse(self:exists("ran"))
  lu.assertStrContains(
    self:run('{ before = function() return { status = "deny" } end }', "true").message,
    '"denied"?'
  )
end

function suite:test_approval_is_suggested_only_until_it_is_given()
  local policy = self:policy('{ before = function() return { status = "ask" } end }')
  lu.assertStrContains(self:luaexec({ policy, "true" }).stderr, "--approve")
  lu.assertNotStrContains(self:luaexec({ "--approve", policy, "true" }).stderr, "--approve")
end

function suite:test_decide_has_the_last_word_and_nil_keeps_the_parents()
  local parent = self:policy('{ decide = function() return "deny", "no" end }')
  local result = self:run(("{ extends = %q, decide = function() end }"):format(parent), "true")
  lu.assertEquals({ result.status, result.message, result.exit_status }, { "denied", "no", 126 })
  self:succeeds(("{ extends = %q, decide = function() return 'allow' end }"):format(parent), "true")
  lu.assertEquals(self:run("{ decide = function() return true end }", "true").status, "error")
end

function suite:test_what_before_changes_in_place_counts_and_is_checked()
  local function run(change)
    local policy = ("{ before = function(r) %s end }"):format(change)
    return self:run(policy, { "printenv", "A" }, { flags = { "--env", "A=a", "--env", "B=b" } })
  end
  lu.assertEquals(run('r.argv[2] = "B"').stdout, "b\n")
  lu.assertEquals(run('r.env.A = "c"').stdout, "c\n")
  lu.assertEquals(run("r.state.itself = r.state").stdout, "a\n")
  lu.assertStrContains(run("r.argv[2] = {}").message, "argv[2]")
  lu.assertStrContains(run('r.env.A = "\\0"').message, "env.A")
end

function suite:test_the_commands_and_the_workspace_follow_what_before_has_changed()
  self:write("sub/note", "found")
  local policy = [[{ before = function(r)
    local first = r.commands[1].argv[1]
    r.command, r.workspace, r.timeout = "cat note", "sub", "9s"
    r.state.seen = first .. " " .. r.commands[1].argv[1]
  end, after = function(result, r) result.data = { r.state.seen, r.timeout } end }]]
  local options = { flags = { "-C", self.workspace }, cwd = self.outside }
  local output, result = self:succeeds(policy, "ls", options)
  lu.assertEquals({ output, result.data }, { "found", { "ls cat", 9 } })
end

function suite:test_however_before_ends_the_request_is_answered_and_logged()
  local endings = {
    ['r.env = { N = 3 } return { status = "denied", message = "not here" }'] = "not here",
    ['r.env = { N = 3 } error("my own")'] = "my own",
    ['return false, "no"'] = "to refuse, return",
    ["r.env = { CI = true }"] = "env.CI",
    ['r.env = "x"'] = "request: env",
    ['r.command = { "ls" }'] = "request: command",
  }
  for body, words in pairs(endings) do
    local policy = ('{ audit = "log", before = function(r) %s end }'):format(body)
    self:write("log", "")
    lu.assertStrContains(self:run(policy, "true").message, words)
    lu.assertStrContains(self:read("log"), words)
  end
end

function suite:test_only_before_may_change_the_request()
  local change = 'r.command = "touch made"'
  for name, code in pairs({
    decide = "function(r) %s end",
    timeout = "function(r) %s end",
    run = "function(plan, r, run) %s return run(plan) end",
  }) do
    local fields = ("%s = %s, after = function() end"):format(name, code:format(change))
    local result = self:run(("{ sandbox = false, %s }"):format(fields), "touch ran")
    lu.assertStrContains(result.message, name .. " changes the request")
    lu.assertFalse(self:exists("made") or self:exists("ran"))
  end
end

function suite:test_what_a_policy_does_to_its_commands_does_not_reach_the_rules()
  for _, fields in ipairs({
    'rules = { { ask = "touch", when = function(c) table.remove(c.argv, 1) end }, %s }',
    "default = function(r) table.remove(r.commands[1].argv, 1) end, rules = { %s }",
  }) do
    local policy = ("{ %s }"):format(fields:format('{ deny = "touch" }'))
    lu.assertEquals(self:run(policy, "touch made").status, "denied")
  end
end

function suite:test_hooks_chain_parent_first_and_a_childs_run_wraps()
  local hooks = [[{ %s
    before = function(request) request.state.log = (request.state.log or "") .. "before-@ " end,
    run = function(plan, request, run)
      request.state.log = request.state.log .. "run-@ "
      return run(plan)
    end,
    after = function(result, request) result.data = (result.data or request.state.log) .. "after-@ " end }]]
  local parent = self:policy((hooks:format(""):gsub("@", "parent")))
  local child = hooks:format(("extends = %q,"):format(parent)):gsub("@", "child")
  local log = "before-parent before-child run-child run-parent after-parent after-child "
  lu.assertEquals(self:run(child, "true").data, log)
end

function suite:test_an_error_names_its_place_once()
  local policy = self:policy("{ run = function(plan, _, run) plan.cwd = 1 return run(plan) end }")
  lu.assertEquals(select(2, self:run(policy, "true").message:gsub(": run:", "")), 1)
end

function suite:test_run_can_retry_with_another_plan()
  local policy = [[{ run = function(plan, _, run)
    local result = run(plan)
    plan.env.AGAIN = "yes"
    return result.ok and result or run(plan)
  end }]]
  lu.assertEquals(self:succeeds(policy, 'test "$AGAIN" && echo second'), "second\n")
end

function suite:test_run_can_change_the_status_or_clear_ok()
  local function status(change, command)
    local policy = "{ run = function(plan, _, run) local r = run(plan) %s return r end }"
    return self:run(policy:format(change), command).status
  end
  lu.assertEquals(status("r.ok = false", "true"), "failed")
  lu.assertEquals(status("r = { exit_code = 0, ok = false }", "true"), "failed")
  lu.assertEquals(status('r.status = "failed"', "true"), "failed")
  lu.assertEquals(status('r.status = "ok"', "false"), "ok")
  lu.assertEquals(status("r.ok = true", "false"), "failed")
  local forgiving =
    "{ run = function(plan, _, run) local r = run(plan) r.status = 'ok' return r end }"
  lu.assertNil(self:run(forgiving, "false").message)
end

function suite:test_a_plan_that_leaves_out_the_sandbox_keeps_it()
  self:fails(
    "Read-only file system",
    '{ run = function(_, _, run) return run { argv = { "touch", "made" } } end }',
    "true"
  )
  lu.assertStrContains(
    self:run("{ run = function(_, _, run) return run { arv = {} } end }", "true").message,
    "plan.argv?"
  )
  lu.assertStrContains(self:run("{ run = function() end }", "true").message, "must return a result")
end

function suite:test_what_a_plan_leaves_out_of_its_sandbox_and_limits_stays_too()
  self:write("~/secret", "kept")
  local policy =
    [[{ sandbox = { home = "all", hide = { "~/secret" } }, limits = { open_files = 50 },
    run = function(_, _, run)
      return run { sandbox = { write = { "." }%s }, limits = { file_size = "1m"%s } }
    end }]]
  local line = "touch made && ulimit -n; cat ~/secret"
  lu.assertEquals(self:fails("Permission denied", policy:format("", ""), line).stdout, "50\n")
  lu.assertEquals(
    self:succeeds(policy:format(", hide = {}", ", open_files = 60"), line),
    "60\nkept"
  )
end

function suite:test_a_plan_cannot_leave_the_policy_or_the_audit_log_unprotected()
  local text = [[return { audit = "log", run = function(plan, _, run)
    plan.sandbox = require("luaexec").sandbox { write = { "." } }
    return run(plan)
  end }]]
  local policy = self:write("own.lua", text)
  self:succeeds(policy, "touch made")
  self:fails("Read-only file system", policy, "echo >>own.lua")
  lu.assertEquals(self:read("own.lua"), text)
  if scene.engine == "namespaces" then -- `landlock` cannot tell who appended
    self:fails("Read-only file system", policy, "echo forged >>log")
  end
end

function suite:test_run_can_use_the_primitives_and_its_output_is_redacted()
  local policy = [[local lx = require "luaexec"
    return { run = function(plan)
      local output = lx.capture()
      local result = lx.spawn { argv = plan.argv, sandbox = plan.sandbox, stdout = output }:wait()
      result.stdout = output:text()
      return result
    end }]]
  local result =
    self:fails(4, policy, "echo $DEMO_TOKEN; exit 4", { env = { DEMO_TOKEN = "0123456789" } })
  lu.assertEquals(
    { result.stdout, result.exit_status, result.sandbox.engine },
    { "[REDACTED]\n", 4, scene.engine }
  )
end

function suite:test_run_can_return_the_result_of_another_policys_transaction()
  self:needs_namespaces()
  local inner = self:policy('{ sandbox = { write = { "." }, transaction = true } }')
  local policy = [[{ run = function(_, request)
    return require("luaexec").load(%q):run { command = request.command }
  end }]]
  local _, result = self:succeeds(policy:format(inner), "touch made")
  lu.assertEquals({ result.changes[1].path, self:exists("made") }, { "made", true })
end

function suite:test_a_process_that_a_hook_leaves_ends_with_the_request()
  local marker = scene.marker()
  local policy = ([[{ before = function() assert(require("luaexec").spawn { argv = { "sleep", %q } }) end }]]):format(
    marker
  )
  lu.assertTrue(require("luaexec").load(self:policy(policy)):run({ argv = { "true" } }).ok)
  lu.assertEquals(scene.sleepers(marker), 0)
end

function suite:test_a_retry_does_not_hide_tampering()
  self:without_supervisor()
  local policy = [[{ sandbox = { write = { "." }, protect = { "absent" } },
    run = function(plan, _, run) run(plan) return run { argv = { "true" } } end }]]
  lu.assertEquals(
    self:fails("protected paths changed", policy, "touch absent").tampered,
    { "absent" }
  )
end

function suite:test_success_decides_either_way_and_the_exit_code_stays()
  local policy =
    '{ success = function(result) return not result.stderr:find("FATAL"), "it said FATAL" end }'
  local result = self:fails("it said FATAL", policy, "echo FATAL >&2")
  lu.assertEquals(
    { result.exit_code, result.exit_status, result.message },
    { 0, 1, "it said FATAL" }
  )
  result = self:run(policy, "exit 3")
  lu.assertEquals({ result.status, result.exit_code, result.exit_status }, { "ok", 3, 0 })
  lu.assertNil(result.message)
end

function suite:test_success_is_not_asked_after_a_timeout()
  lu.assertEquals(
    self:run('{ timeout = "50ms", success = function() return true end }', "sleep 99").status,
    "timeout"
  )
end

function suite:test_after_sees_every_status_and_cannot_change_it()
  local after =
    'after = function(r) r.data, r.stdout, r.status, r.ok = r.status, "new", "ok", true end'
  for status, fields in pairs({
    failed = "",
    denied = 'default = "deny",',
    error = 'shell = "/none",',
  }) do
    local result = self:run(("{ %s %s }"):format(fields, after), "false")
    lu.assertEquals(
      { result.status, result.ok, result.data, result.stdout },
      { status, false, status, "new" }
    )
    lu.assertStrContains(result.hints[1], "cannot change the status")
  end
end

function suite:test_a_hook_that_fails_is_an_error_and_the_output_is_not_lost()
  for _, hook in ipairs({
    "run = function(plan, _, run) run(plan).stdout = nil error('oops') end",
    "success = function() error('oops') end",
    "after = function(r) r.data = print end",
  }) do
    local result = self:run("{ " .. hook .. " }", "echo kept")
    lu.assertEquals({ result.status, result.stdout, result.exit_code }, { "error", "kept\n", 0 })
  end
end

return suite
