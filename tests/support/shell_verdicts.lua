-- Shorthand for suites that judge lines.
local lu = require "luaunit"
local rules = require "luaexec.rules"

local verdicts = {}

verdicts.PLACE = { workspace = "/project", cwd = "/project/src" }

---A policy of one layer. `settings` may hold `default`, `opaque` and `wrappers`.
function verdicts.policy(list, settings)
  settings = settings or {}
  return {
    layers = { { file = "test.lua", rules = list } },
    default = settings.default or "allow",
    opaque = settings.opaque or "ask",
    wrappers = settings.wrappers,
    applies = function(rule, command)
      return not rule.when or rule.when(command)
    end,
  }
end

function verdicts.judge(policy, line, place)
  local commands = rules.commands({ line = line }, policy.wrappers or {})
  return rules.verdict(commands, policy, place or verdicts.PLACE)
end

---Asserts that each line gets a decision. "opaque" stands for `ask` with an opaque command.
function verdicts.expect(policy, expected, lines)
  for _, line in ipairs(lines) do
    local verdict = verdicts.judge(policy, line)
    local outcome = verdict.decision
    for _, command in ipairs(verdict.commands) do
      outcome = outcome == "ask" and command.opaque and "opaque" or outcome
    end
    lu.assertEquals(outcome, expected, ("%s (%s)"):format(line, verdict.reason))
  end
end

return verdicts
