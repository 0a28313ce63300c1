-- Runs luaunit suites and ends with a count:  lua5.4 tests/main.lua [LUAUNIT OPTION...] SUITE...
-- A suite is a file that returns a table of test_* functions, with an optional setUp and tearDown.
local root = arg[0]:match("^(.*)/tests/main%.lua$") or "."
local build = os.getenv("LUAEXEC_BUILD") or root .. "/build"
package.path = root .. "/tests/?.lua;" .. package.path
package.cpath = build .. "/?.so"

local lu = require "luaunit"
require "luaexec" -- from here on, its modules are the ones that were built in

local suites, options = {}, {}
for _, word in ipairs(arg) do
  local name = word:match("([%w_]+)%.lua$")
  if name then
    suites[#suites + 1] = { name, dofile(word) }
  else
    options[#options + 1] = word
  end
end

local runner = lu.LuaUnit.new()
runner:initFromArguments("--output", "text", table.unpack(options))
runner:registerSuite()
runner:internalRunSuiteByInstances(suites) -- the public entry passes on one option only
runner:unregisterSuite()

local result = runner.result
for _, test in ipairs(result.allTests) do
  if test:isSkipped() then
    print(("skipped %s: %s"):format(test.testName, test.msg))
  end
end
local passed, failed = result.successCount, result.notSuccessCount
print(("%d passed, %d failed, %d skipped"):format(passed, failed, result.skippedCount))
os.exit(failed == 0 and passed + result.skippedCount > 0, true)
