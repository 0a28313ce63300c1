-- Runs luaunit suites and ends with a count:  lua5.4 tests/main.lua [LUAUNIT OPTION...] SUITE...
-- A suite is a file that returns a table of test_* functions, with an optional setUp and tearDown.
local root = arg[0]:match("^(.*)/tests/main%.lua$") or "."
local build = os.getenv("LUAEXEC_BUILD") or root .. "/build"
package.path = root .. "/tests/?.lua;" .. package.path
package.cpath = build .. "/?.so"

local lu = require "luaunit"
require "luaexec" -- from here on, its modules are the ones that were built in

-- LUAEXEC_PART=2/3 leaves the second of every three tests.
local function own_part(suite)
  local part, parts = (os.getenv("LUAEXEC_PART") or "1/1"):match("(%d+)/(%d+)")
  local count = 0
  for _, name in ipairs(require("luaexec.base.tables").sorted_keys(suite)) do
    if name:find("^test") then
      suite[name], count = count % parts == part - 1 and suite[name] or nil, count + 1
    end
  end
  return suite
end

local suites, options = {}, {}
for _, word in ipairs(arg) do
  local name = word:match("([%w_]+)%.lua$")
  if name then
    suites[#suites + 1] = { name, own_part(dofile(word)) }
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
