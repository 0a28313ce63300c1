-- Hostile lines: the limits, the growth of the work, and input that is noise.
local lu = require "luaunit"
local generator = require "support.shell_generator"
local parse = require("luaexec.shell").parse
local verdicts = require "support.shell_verdicts"

local suite = {}

local POLICY = verdicts.policy(
  { { deny = "git stash drop" }, { ask = "rm -rf" }, { allow = "a *" } },
  { wrappers = { "uv run" } }
)

---The Lua instructions that an action takes, in hundreds.
local function work(action, ...)
  local count = 0
  debug.sethook(function()
    count = count + 1
  end, "", 100)
  action(...)
  debug.sethook()
  return count
end

local function nest(opener, closer, levels)
  return opener:rep(levels) .. "a" .. closer:rep(levels)
end

function suite.test_a_line_may_be_one_mebibyte_long()
  lu.assertEquals(#parse(("a"):rep(1 << 20)), 1)
  local line = ("a;"):rep(1 << 19) .. "a"
  lu.assertStrContains(verdicts.judge(POLICY, line).reason, "1 MiB")
  lu.assertTrue(work(parse, line) < 5)
end

function suite.test_a_line_may_nest_two_hundred_levels()
  local forms = { ["( "] = " )", ["{ "] = "; }", ["a $("] = ")", ['"${x:-'] = '}"', ["$(("] = "))" }
  for opener, closer in pairs(forms) do
    lu.assertNotNil(parse(nest(opener, closer, 200)), opener)
    lu.assertStrContains(select(2, parse(nest(opener, closer, 201))), "200 levels")
  end
end

function suite.test_wrappers_count_as_levels()
  for _, wrapper in ipairs { "env ", "eval " } do
    verdicts.expect(POLICY, "deny", { wrapper:rep(150) .. "git stash drop" })
    lu.assertStrContains(verdicts.judge(POLICY, wrapper:rep(201) .. "a").reason, "200 levels")
  end
end

function suite.test_ten_times_the_text_takes_ten_times_the_work()
  -- stylua: ignore
  for _, form in ipairs {
    { "", "a b; " }, { "", "a | ", "a" }, { "a ", "'b'\"$c\"" }, { "a ", "{[,*" }, { "a ", "`b` " },
    { "a ", "$((b) ) " }, { "git ", "-x stash " }, { "rm ", '"$x" -r ' }, { "", "A=1 ", "a b" },
    { "a <<E\n", "$b\\\n" }, { "", "a <<E\nE\n" }, { "find ", "-exec a {} + " }, { "a ", "\\\n" },
    { "", "sh -c 'eval a'; " }, { "", "cd b; a >c; " }, { "su ", "a -g b " }, { "", "! ", "a" },
  } do
    local function cost(times)
      return work(verdicts.judge, POLICY, form[1] .. form[2]:rep(times) .. (form[3] or ""))
    end
    cost(1) -- loads the modules
    lu.assertTrue(cost(1000) < 11 * (cost(100) + 1), form[2])
  end
end

function suite.test_text_that_would_be_read_over_and_over_is_opaque()
  for _, line in ipairs {
    nest("$((", ") )", 60),
    nest('eval "a $(', ')"', 60),
    ("eval "):rep(150) .. ("a" .. ("b"):rep(99) .. " "):rep(200),
    ("env "):rep(150) .. ("a" .. ("b"):rep(99) .. " "):rep(200),
  } do
    local reasons = {}
    for _, command in ipairs(verdicts.judge(POLICY, line).commands) do
      reasons[command.opaque or "none"] = true
    end
    lu.assertTrue(reasons["the line nests too much text too deeply"], line:sub(1, 20))
  end
end

function suite.test_a_line_cut_off_or_spliced_anywhere_still_gets_a_verdict()
  local next_line = generator.new(2)
  for round = 1, 1500 do
    local first, second = next_line(), next_line()
    local line = first:sub(1, round * 7 % #first) .. second:sub(round * 13 % #second + 1)
    local verdict = verdicts.judge(POLICY, line)
    lu.assertTrue(parse(line) ~= nil or verdict.decision ~= "allow", line)
  end
end

function suite.test_an_error_from_outside_is_not_taken_for_a_syntax_error()
  debug.sethook(function()
    debug.sethook()
    error("out of time")
  end, "", 2000)
  local ok, problem = pcall(parse, ("a;"):rep(1000))
  lu.assertFalse(ok)
  lu.assertStrContains(problem, "out of time")
end

function suite.test_rules_about_other_programs_cost_nothing()
  local function cost(count)
    local list = { { deny = "git stash" } }
    for i = 2, count do
      list[i] = { deny = "tool" .. i .. " run" }
    end
    local policy, line = verdicts.policy(list), ("git log; "):rep(20)
    verdicts.judge(policy, line) -- builds the index
    return work(verdicts.judge, policy, line)
  end
  lu.assertTrue(cost(1000) < 1.1 * cost(1))
end

return suite
