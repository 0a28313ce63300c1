-- What a rule can ask of a command, and what it says of its approval.
local lu = require "luaunit"
local scene = require "support.scene"

local suite = scene.suite()

function suite:denies(when, lines)
  local policy = self:policy(("{ rules = { { deny = 'tool', when = %s } } }"):format(when))
  for line, is_denied in pairs(lines) do
    lu.assertEquals(self:check(policy, line).decision, is_denied and "deny" or "allow", line)
  end
end

function suite:test_has_finds_an_option_however_it_is_spelt()
  self:denies('function(command) return command:has("-f", "--force") end', {
    ["tool -f"] = true,
    ["tool x -vfr"] = true,
    ["tool --forc"] = true,
    ["tool --force=yes"] = true,
    ["tool --force-with-lease"] = false,
    ["tool --fast force"] = false,
    ["tool -- -f"] = false,
    ["tool -bfix-1"] = false,
  })
  self:denies('function(command) return command:has("-yes") end', { ["tool -yes=true"] = true })
end

function suite:test_a_letter_in_a_value_lifts_no_question()
  self:sh("git init -q; echo a >a; git add a; git commit -qm a; git tag STABLE; echo b >a")
  lu.assertEquals(self:check("agent", "git restore -sSTABLE .").decision, "ask")
  lu.assertEquals(self:check("agent", "git restore -S .").decision, "allow")
end

function suite:test_what_is_no_option_is_refused()
  local policy = '{ rules = { { deny = "rm", when = function(c) return c:has("f") end } } }'
  lu.assertStrContains(self:run(policy, "rm -f x").message, "name each option")
end

function suite:test_init_prints_a_policy_with_its_parts()
  local printed = self:luaexec({ "init", "agent" }).stdout
  local mine = self:write(self.outside .. "/mine.lua", (printed:gsub('"git reset"', '"git gc"')))
  self:sh("git init -q; echo a >a; git add a")
  lu.assertEquals(self:check(mine, "git rm -f a").decision, "ask")
  lu.assertEquals(self:check(mine, "git reset --hard").decision, "allow")
  lu.assertNotStrContains(self:luaexec({ "init", "code" }).stdout, "luaexec.policies")
end

function suite:test_operands_are_the_words_that_are_no_options()
  self:denies('function(command) return table.concat(command:operands(), " ") == "a - -b" end', {
    ["tool -v a --long - -- -b"] = true,
    ["tool a - -b"] = false,
  })
end

function suite:test_an_approval_grants_what_the_rule_needs_and_only_for_that_rule()
  local policy = self:policy([[{ extends = "agent", rules = {
    { ask = "terraform plan", needs = "network" },
    { ask = "terraform destroy" },
  } }]])
  local function network(line, ...)
    return self:check(policy, line, { flags = { ... } }).plan.sandbox.network
  end
  lu.assertTrue(network("terraform plan", "--approve"))
  lu.assertEquals(network("terraform plan"), { publish = true })
  lu.assertEquals(network("terraform destroy", "--approve"), { publish = true })
end

function suite:test_a_policy_can_use_a_part_of_a_shipped_one()
  local policy = self:policy('{ rules = require "luaexec.policies.agent.online" }')
  lu.assertEquals(self:check(policy, "git fetch").decision, "ask")
  lu.assertEquals(self:check(policy, "git reset --hard").decision, "allow")
end

return suite
