-- `luaexec test`: checks a policy's examples, and runs luaunit files against it.
local api = require "luaexec.api"
local fail = require "luaexec.base.fail"
local options = require "luaexec.frontends.cli.options"
local output = require "luaexec.frontends.cli.output"
local pipeline = require "luaexec.request"
local policies = require "luaexec.api.policies"
local tables = require "luaexec.base.tables"
local text = require "luaexec.base.text"

---@class Tally
---@field passed integer
---@field failed integer

---@param policy Policy
---@param request table
---@param expected Decision
---@return string? problem
local function check_example(policy, request, expected)
  local checked, check = pcall(pipeline.check, policy, request)
  if checked and check.decision == expected then
    return nil
  end
  local reason = checked and check.reason and " (" .. check.reason .. ")" or ""
  return ("expected %s, got %s%s"):format(expected, checked and check.decision or check, reason)
end

---@param policy Policy
---@param base table the request's other fields
---@param tally Tally
local function check_examples(policy, base, tally)
  local request = tables.overlay(base, { command = "" })
  local examples = pipeline.inspect(policy, request, nil, function(context)
    return context.eval.settings.examples
  end)
  for _, expected in ipairs({ "allow", "ask", "deny" }) do
    for _, line in ipairs(examples[expected] or {}) do
      local problem = check_example(policy, tables.overlay(base, { command = line }), expected)
      if problem then
        output.answer(("FAIL %s\n     %s\n"):format(text.printable(line), text.printable(problem)))
      end
      local count = problem and "failed" or "passed"
      tally[count] = tally[count] + 1
    end
  end
end

---@return table
local function load_luaunit()
  local installed = package.path:gsub("%./[^;]*", "") -- never the current folder's
  local path = package.searchpath("luaunit", installed)
    or fail("test files need luaunit; install it (lua-unit on Debian), or set LUA_PATH")
  package.loaded.luaunit, package.loaded.luaexec = dofile(path), api
  return package.loaded.luaunit
end

---A file may end, as luaunit's manual has it, in os.exit(lu.LuaUnit.run()); luaexec does that part.
---@param file string
---@param policy table a handle
---@return table globals
---@return any returned
local function load_tests(file, policy)
  local function nothing() end
  local luaunit = package.loaded.luaunit.LuaUnit
  local run = luaunit.run
  local provided = { policy = policy, os = tables.overlay(os, { exit = nothing }) }
  local globals = setmetatable({}, { __index = setmetatable(provided, { __index = _G }) })
  local chunk, problem = loadfile(file, "t", globals)
  luaunit.run = nothing
  local returned = (chunk or fail(problem or file))()
  luaunit.run = run
  return globals, returned
end

---@param name any
---@return boolean
local function is_test_name(name)
  return type(name) == "string" and name:find("^[Tt]est") ~= nil
end

---@param class any
---@return boolean
local function has_tests(class)
  for name, method in pairs(type(class) == "table" and class or {}) do
    if is_test_name(name) and type(method) == "function" then
      return true
    end
  end
  return false
end

---A file's global test functions and classes, and the class or the classes that it returns.
---@param file string
---@param policy table a handle
---@return { [1]: string, [2]: function|table }[]
local function tests_in(file, policy)
  local tests, returned = load_tests(file, policy)
  local instances = {}
  if has_tests(returned) then
    instances[1] = { file:gsub("%.lua$", ""):gsub("%.", "_"), returned }
  elseif type(returned) == "table" then
    tests = tables.overlay(tests, returned)
  end
  for _, name in ipairs(tables.sorted_keys(tests)) do
    local test = tests[name]
    if
      is_test_name(name)
      and test ~= returned
      and (type(test) == "function" or has_tests(test))
    then
      instances[#instances + 1] = { name, test }
    end
  end
  return instances[1] and instances
    or fail("%s has no tests: their names start with test or Test", file)
end

---@param files string[]
---@param policy table a handle
---@param tally Tally
local function run_files(files, policy, tally)
  local luaunit, instances = load_luaunit().LuaUnit, {}
  for _, file in ipairs(files) do
    tables.append(instances, tests_in(file, policy))
  end
  local runner = luaunit.new()
  runner:runSuiteByInstances(instances, "--verbose")
  io.stdout:flush()
  tally.passed = tally.passed + runner.result.successCount
  tally.failed = tally.failed + runner.result.notSuccessCount
end

---@param parsed Options
---@return integer status
return function(parsed)
  if not parsed.operands[1] then
    fail("usage: luaexec test [OPTIONS] POLICY [FILE...]")
  elseif parsed.json then
    fail("--json does not apply to test")
  end
  local policy, tally = options.policy(parsed), { passed = 0, failed = 0 }
  check_examples(policy, parsed.request, tally)
  if parsed.operands[2] then
    run_files({ table.unpack(parsed.operands, 2) }, policies.handle(policy, parsed.request), tally)
  elseif tally.passed + tally.failed == 0 then
    fail("%s has no examples, and no test file is named", policy.name)
  end
  output.answer(("%d passed, %d failed\n"):format(tally.passed, tally.failed))
  return tally.failed == 0 and 0 or 1
end
