local lu = require "luaunit"
local rules = require "luaexec.rules"
local verdicts = require "support.shell_verdicts"

local expect, judge, policy_of = verdicts.expect, verdicts.judge, verdicts.policy
local suite = {}

function suite.test_a_verdict_lists_every_command_with_its_rule()
  local policy = policy_of { { deny = "git stash", reason = "Commit it." }, { ask = "env" } }
  local file = "test.lua"
  lu.assertEquals(judge(policy, "ls $x; env git stash; $y"), {
    decision = "deny",
    reason = '`git stash` is denied under the rule { deny = "git stash" } in test.lua: Commit it. '
      .. 'Also, `env git stash` needs approval under the rule { ask = "env" } in test.lua. '
      .. "Also, `$y` needs approval because rules cannot tell what it runs: "
      .. "its program is an expansion",
    commands = {
      { argv = { "ls", "$x" }, decision = "allow" },
      {
        argv = { "env", "git", "stash" },
        decision = "ask",
        rule = { decision = "ask", pattern = "env", file = file },
      },
      {
        argv = { "git", "stash" },
        decision = "deny",
        rule = { decision = "deny", pattern = "git stash", file = file, reason = "Commit it." },
      },
      { argv = { "$y" }, decision = "ask", opaque = "its program is an expansion" },
    },
  })
  lu.assertNil(judge(policy, "ls").reason)
end

function suite.test_a_reason_is_given_once_however_many_commands_it_holds_for()
  local policy = policy_of { { ask = "a" } }
  local rule = ' approval under the rule { ask = "a" } in test.lua'
  lu.assertEquals(judge(policy, "a 1; a 2").reason, "`a 1` and `a 2` need" .. rule)
  lu.assertEquals(judge(policy, ("a;"):rep(900)).reason, "`a`, `a`, `a` and 897 more need" .. rule)
end

function suite.test_the_strictest_matching_rule_wins_in_any_order()
  local allow, ask, deny = { allow = "git" }, { ask = "g* push" }, { deny = "git push -f" }
  for _, list in ipairs { { allow, ask, deny }, { deny, ask, allow } } do
    local policy = policy_of(list, { default = "deny" })
    expect(policy, "allow", { "git log" })
    expect(policy, "ask", { "git push", "git log; git push" })
    expect(policy, "deny", { "git push -f", "ls", "" })
  end
end

function suite.test_the_nearest_layer_decides_but_an_inherited_deny_holds()
  local policy = policy_of { { allow = "git push|stash" }, { ask = "make" } }
  policy.layers[2] = {
    file = "parent",
    rules = { { ask = "git push|pull" }, { deny = "git stash" }, { allow = "make" } },
  }
  expect(policy, "allow", { "git push" })
  expect(policy, "ask", { "git pull", "make", "PATH=. git push" })
  lu.assertStrContains(judge(policy, "git stash").reason, '{ deny = "git stash" } in parent')
end

function suite.test_an_opaque_command_gets_the_stricter_of_opaque_and_default()
  expect(policy_of({}, { opaque = "allow" }), "allow", { "$x" })
  expect(policy_of({}, { opaque = "deny" }), "deny", { "$x" })
  expect(policy_of({ { allow = "*" } }, { opaque = "allow", default = "deny" }), "deny", { "$x" })
  expect(policy_of({ { deny = "eval" } }, { opaque = "allow" }), "deny", { "eval $x" })
end

function suite.test_when_is_asked_only_about_matching_commands()
  local seen = {}
  local function is_main(command)
    seen[#seen + 1] = command.argv[3]
    return command.argv[3] == "main" or not command.literal[3]
  end
  local policy = policy_of { { deny = "git push", when = is_main } }
  expect(policy, "allow", { "git log main; git push topic" })
  expect(policy, "deny", { "git push main", "git push $x" })
  lu.assertEquals(seen, { "topic", "main", "$x" })
end

function suite.test_an_argv_is_judged_without_a_shell()
  local function decide(...)
    local commands = rules.commands({ argv = { ... } }, {})
    return rules.verdict(commands, policy_of { { deny = "git stash" } }, verdicts.PLACE).decision
  end
  lu.assertEquals(decide("git", "-C", ".", "stash"), "deny")
  lu.assertEquals(decide("sh", "-c", "git stash"), "deny")
  lu.assertEquals(decide("git", "$(git stash)"), "allow")
end

function suite.test_text_for_another_language_is_opaque_and_matches_no_rule()
  local commands = rules.commands({ text = "git" }, {})
  local verdict = rules.verdict(commands, policy_of { { deny = "git" } }, verdicts.PLACE)
  lu.assertEquals(verdict.decision, "ask")
  lu.assertStrContains(verdict.reason, "no shell")
end

function suite.test_a_refusal_says_why_an_allow_rule_did_not_count()
  local policy = policy_of({ { allow = "make" } }, { default = "ask" })
  lu.assertStrContains(judge(policy, "PATH=. make").reason, "the line sets PATH")
  lu.assertStrContains(judge(policy, "make >/tmp/x").reason, "leave the workspace: /tmp/x")
  lu.assertStrContains(judge(policy, "ls").reason, "no rule allows it")
end

function suite.test_a_refusal_is_short_and_safe_to_print()
  local reason = judge(policy_of { { deny = "a" } }, "a '\27[2J\n' " .. ("é"):rep(999)).reason
  lu.assertStrContains(reason, "a \\x1b[2J\\n é")
  lu.assertTrue(utf8.len(reason) < 200)
end

function suite.test_a_malformed_pattern_is_explained()
  lu.assertNil(rules.problem("git status|diff --* *"))
  lu.assertStrContains(rules.problem(" "), "empty")
  lu.assertStrContains(rules.problem("a && b"), "one command")
  lu.assertStrContains(rules.problem(("a "):rep(33)), "32 words")
  for _, pattern in ipairs { "curl | sh", "a||b", "|a", "a b|", "a\t|b" } do
    lu.assertStrContains(rules.problem(pattern), "alternatives")
  end
end

return suite
