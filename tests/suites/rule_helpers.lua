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
  })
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
  lu.assertFalse(network("terraform plan"))
  lu.assertFalse(network("terraform destroy", "--approve"))
end

function suite:test_a_policy_can_use_a_part_of_a_shipped_one()
  local policy = self:policy('{ rules = require "luaexec.policies.agent.online" }')
  lu.assertEquals(self:check(policy, "git fetch").decision, "ask")
  lu.assertEquals(self:check(policy, "git reset --hard").decision, "allow")
end

return suite
