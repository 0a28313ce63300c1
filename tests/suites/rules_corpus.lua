-- Real command lines, from the JSON Lines file that LUAEXEC_CORPUS names. They are never run.
-- Each record has a `command`, and the `programs` that another parser found in it, or null.
local lu = require "luaunit"
local verdicts = require "support.shell_verdicts"

local suite = {}

local POLICY = verdicts.policy { { deny = "git stash" } }

local function examine(record)
  local verdict, listed, opaque = verdicts.judge(POLICY, record.command), {}, false
  for _, command in ipairs(verdict.commands) do
    listed[command.argv[1]] = true
    opaque = opaque or command.opaque ~= nil
  end
  local labelled, missed = type(record.programs) == "table", false
  for _, program in ipairs(labelled and record.programs or {}) do
    missed = missed or not listed[program]
  end
  lu.assertFalse(missed and verdict.decision == "allow", "a program is missed: " .. record.command)
  return labelled, missed, opaque
end

function suite.test_programs_are_found_and_few_lines_are_opaque()
  local path = os.getenv("LUAEXEC_CORPUS")
  if not path then
    lu.skip("LUAEXEC_CORPUS does not name a corpus")
  end
  local decode = require("luaexec").json.decode
  local lines, parsing, found, unknown = 0, 0, 0, 0
  for line in io.lines(path) do
    local labelled, missed, opaque = examine(decode(line))
    lines = lines + 1
    parsing = parsing + (labelled and 1 or 0)
    found = found + (labelled and not missed and 1 or 0)
    unknown = unknown + (opaque and 1 or 0)
  end
  local figures = "corpus: every program found in %d of %d lines, %d of %d opaque"
  print(figures:format(found, parsing, unknown, lines))
  lu.assertTrue(found / parsing >= 0.995, "programs are missed")
  lu.assertTrue(unknown / lines < 0.05, "too many lines are opaque")
end

return suite
