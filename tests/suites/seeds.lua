-- Seed commands, under every policy and under `seed`. Runs in every test bed.
local lu = require "luaunit"
local scene = require "support.scene"

local suite = scene.suite()

local function as_seed(...)
  return { flags = { "--kind", "seed", ... } }
end

local function policy(fields)
  return ('{ sandbox = { write = { "." } }, %s }'):format(fields)
end

-- The result of a seed that must not run.
function suite:refused(fields, ...)
  local result = self:run(policy(fields), "touch ran", as_seed(...))
  lu.assertFalse(self:exists("ran"))
  lu.assertEquals(result.stdout, "")
  return result
end

function suite:plan(name, ...)
  return self:check(name, "true", { flags = { ... } }).plan
end

function suite:test_a_seed_runs_only_if_the_policy_allows_seeds()
  local result = self:refused("")
  lu.assertEquals({ result.status, result.exit_status }, { "skipped", 0 })
  lu.assertStrContains(result.message, "disabled by the policy")
  self:succeeds(policy("seed = true"), "touch ran", as_seed())
  lu.assertTrue(self:exists("ran"))
end

function suite:test_the_seed_setting_is_asked_after_before()
  local fields = [[
    before = function(request) request.state.trusted = request.meta.owner == "me" end,
    seed = function(request) return request.state.trusted end,
  ]]
  lu.assertEquals(self:refused(fields, "--set", "owner=you").status, "skipped")
  self:succeeds(policy(fields), "true", as_seed("--set", "owner=me"))
end

function suite:test_the_flag_disables_seeds_and_nothing_else()
  local result = self:refused("seed = true", "--no-seed-commands")
  lu.assertEquals(result.status, "skipped")
  lu.assertStrContains(result.message, "disabled by --no-seed-commands")
  self:succeeds(policy("seed = true"), "true", { flags = { "--no-seed-commands" } })
end

function suite:test_a_required_seed_that_may_not_run_is_denied()
  local result = self:refused("", "--required")
  lu.assertEquals({ result.status, result.exit_status }, { "denied", 126 })
  lu.assertEquals(self:refused("seed = true", "--required", "--no-seed-commands").status, "denied")
end

function suite:test_a_restart_skips_even_a_required_seed()
  for _, fields in ipairs({ "seed = true", "", 'seed = true, default = "deny"' }) do
    local result = self:refused(fields, "--restart", "--required")
    lu.assertEquals(result.status, "skipped")
    lu.assertStrContains(result.message, "restart")
  end
end

function suite:test_neither_decide_nor_approval_opens_the_gate()
  local decide = 'decide = function() return "allow" end'
  lu.assertEquals(self:refused(decide, "--approve").status, "skipped")
  for _, flag in ipairs({ "--no-seed-commands", "--restart" }) do
    lu.assertEquals(self:refused("seed = true, " .. decide, "--approve", flag).status, "skipped")
  end
end

function suite:test_a_seed_needs_the_verdict_allow()
  for _, decision in ipairs({ "ask", "deny" }) do
    local fields = ('seed = true, rules = { { %s = "touch" } }'):format(decision)
    lu.assertEquals(self:refused(fields, "--approve").status, "skipped")
    lu.assertStrContains(self:refused(fields).message, "`touch ran`")
    lu.assertEquals(self:refused(fields, "--required").status, "denied")
  end
  local overruled = 'seed = true, default = "deny", decide = function() return "allow" end'
  self:succeeds(policy(overruled), "true", as_seed())
end

function suite:test_a_seed_gets_the_same_shell_and_sandbox()
  local name = self:policy('{ extends = "workspace", seed = true, shell = "sh" }')
  local ordinary, seed = self:plan(name), self:plan(name, "--kind", "seed")
  lu.assertEquals(seed.argv, { "sh", "-c", "true" })
  lu.assertEquals({ seed.sandbox, seed.env }, { ordinary.sandbox, ordinary.env })
end

function suite:test_only_a_named_time_is_held_to_max_timeout()
  local name = self:policy("{ seed = true, timeout = 5, max_timeout = 10 }")
  lu.assertEquals(self:plan(name, "--kind", "seed").timeout, 60)
  lu.assertEquals(self:plan(name, "--kind", "seed", "--timeout", "7").timeout, 7)
  lu.assertEquals(self:plan(name, "--kind", "seed", "--timeout", "99").timeout, 10)
  lu.assertEquals(self:plan("seed").timeout, 60)
  lu.assertEquals(self:plan("seed", "--timeout", "2m").timeout, 120)
end

function suite:test_output_is_merged_in_order()
  local stdout, result = self:succeeds("seed", "echo a; echo b >&2; echo c")
  lu.assertEquals({ stdout, result.stderr }, { "a\nb\nc\n", "" })
end

function suite:test_output_is_cut_after_900000_bytes()
  local stdout, result = self:succeeds("seed", "yes | head -c 900000")
  lu.assertEquals({ #stdout, result.truncated }, { 900000, false })
  stdout, result = self:succeeds("seed", "yes | head -c 900010")
  lu.assertTrue(result.truncated)
  lu.assertStrContains(stdout, "10 bytes omitted")
end

function suite:test_a_failure_yields_no_data_and_quotes_the_output()
  local result = self:fails(3, "seed", "echo half; echo broken >&2; exit 3")
  lu.assertEquals({ result.stdout, result.exit_status }, { "", 3 })
  lu.assertStrContains(result.message, "exited with 3")
  lu.assertStrContains(result.message, "half\nbroken")
end

function suite:test_output_is_never_streamed()
  local line = "echo half; exit 3"
  lu.assertEquals(self:luaexec({ "readonly", line }).stdout, "half\n")
  local outcome = self:luaexec({ "seed", line })
  lu.assertEquals(outcome.stdout, "")
  lu.assertStrContains(outcome.stderr, "luaexec: the command exited with 3")
  lu.assertEquals(self:luaexec({ "seed", "echo whole" }).stdout, "whole\n")
end

function suite:test_data_needs_both_exit_0_and_success()
  local strict = policy('seed = true, success = function() return false, "not JSON" end')
  local result = self:fails("not JSON", strict, "echo oops", as_seed())
  lu.assertEquals(result.stdout, "")
  lu.assertStrMatches(result.message, "not JSON.*oops")
  local lenient = policy("seed = true, success = function() return true end")
  lu.assertEquals(self:succeeds(lenient, "echo oops; exit 1"), "oops\n")
  lu.assertEquals(self:fails(1, lenient, "echo oops; exit 1", as_seed()).stdout, "")
end

function suite:test_a_timeout_and_a_failure_to_start_have_their_own_messages()
  local late = self:run("seed", "echo half; sleep 99", { flags = { "--timeout", "300ms" } })
  lu.assertEquals({ late.status, late.stdout }, { "timeout", "" })
  lu.assertStrContains(late.message, "timed out after 300")
  local missing = self:run("seed", { "no-such-program" })
  lu.assertEquals(missing.status, "error")
  lu.assertStrContains(missing.message, "could not start: no-such-program: not found")
end

function suite:test_git_ls_files_gives_data_only_in_a_repository()
  local result = self:fails(128, "seed", "git ls-files")
  lu.assertEquals(result.stdout, "")
  lu.assertStrContains(result.message, "not a git repository")
  self:sh("git init -q; touch a; git add a")
  lu.assertEquals(self:succeeds("seed", "git ls-files"), "a\n")
end

function suite:test_the_seed_policy_is_read_only_and_takes_every_command_for_a_seed()
  self:write("~/.ssh/key", "private")
  for line, how in pairs({
    ["touch made"] = scene.UNWRITABLE,
    ["cat ~/.ssh/key"] = scene.UNREADABLE,
  }) do
    self:fails(how, "seed", line)
    self:sh(line)
  end
  lu.assertEquals(self:run("seed", "true", { flags = { "--restart" } }).status, "skipped")
end

function suite:test_of_the_general_policies_only_agent_allows_seeds()
  lu.assertEquals(self:succeeds("agent", "echo a", as_seed()), "a\n")
  lu.assertEquals(self:run("workspace", "echo a", as_seed()).status, "skipped")
  lu.assertEquals(self:run("readonly", "echo a", as_seed()).status, "skipped")
end

function suite:test_a_seed_gets_no_terminal()
  local line, tty = "test -t 1 && echo terminal || echo pipe", { tty = true }
  lu.assertStrContains(self:luaexec({ "readonly", line }, tty).stdout, "terminal")
  lu.assertStrContains(self:luaexec({ "seed", line }, tty).stdout, "pipe")
  lu.assertStrContains(self:luaexec({ "--kind", "seed", "agent", line }, tty).stdout, "pipe")
end

return suite
