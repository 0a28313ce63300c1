-- Loading a policy, merging it with its parents, and holding it to its limits.
local lu = require "luaunit"
local lx = require "luaexec"
local scene = require "support.scene"

local suite = scene.suite()

function suite:plan(policy, request)
  request = request or {}
  request.command, request.workspace =
    not request.argv and (request.command or "true") or nil, self.workspace
  return lx.load(self:policy(policy)):check(request).plan
end

-- The message of a policy that has to be refused, with nothing run.
function suite:refusal(policy, ...)
  local result = self:run(policy, "echo ran")
  lu.assertEquals({ result.status, result.exit_status, result.stdout }, { "error", 125, "" })
  for _, words in ipairs({ ... }) do
    lu.assertStrContains(result.message, words)
  end
end

function suite:child_of(parent, fields)
  return ("{ extends = %q, %s }"):format(self:policy(parent), fields)
end

function suite:test_an_empty_policy_is_safe()
  local plan = self:plan("{}")
  lu.assertEquals({ plan.sandbox.write, plan.sandbox.network, plan.timeout }, { {}, false, 30 })
  lu.assertEquals(plan.argv, { "/bin/bash", "-c", "true" })
end

function suite:test_a_word_without_its_quotes_is_not_taken_for_nil()
  self:refusal("{ default = deny }", ":1: deny is not defined", '"deny"')
  self:refusal("{ extends = workspace }", "workspace is not defined")
  self:succeeds("{ before = function() count = (count or 0) + 1 end }", "true")
end

function suite:test_each_start_has_random_numbers_of_its_own()
  local policy = self:policy("{ after = function(result) result.data = math.random(0) end }")
  lu.assertNotEquals(self:run(policy, "true").data, self:run(policy, "true").data)
end

function suite:test_a_mistake_gets_advice_that_fits_it()
  self:refusal("{ network = true }", "did you mean sandbox.network?")
  self:refusal('{ stdin = function(request) return request.only("echo") end }', "with a colon")
  self:refusal("make", "not a shipped policy", "--help")
end

function suite:test_policies_work_as_people_save_them()
  local lines = '-- a comment\nreturn {\n  env = { set = { A = "é" } },\n}\n'
  for _, text in ipairs({
    "\xef\xbb\xbf" .. lines,
    (lines:gsub("\n", "\r\n")),
    "#!/usr/bin/env luaexec\n" .. lines,
    "\xef\xbb\xbf#!/usr/bin/env luaexec\r\n" .. lines:sub(1, -2),
  }) do
    lu.assertEquals(self:succeeds(self:write("p.lua", text), "echo $A"), "é\n")
  end
end

function suite:test_a_policy_can_be_a_program()
  self:write("confined", ("#!%s\nreturn {}\n"):format(scene.program))
  lu.assertEquals(self:sh("chmod +x confined; ./confined echo hello"), "hello\n")
end

function suite:test_sizes_and_times_have_many_spellings()
  for _, size in ipairs({ '"256M"', '"256MB"', '"256MiB"', '"256 mb"', '"0.25g"', "268435456" }) do
    lu.assertEquals(self:plan("{ capture = { limit = " .. size .. " } }").capture.limit, 256 << 20)
  end
  for time, seconds in pairs({ ['"250ms"'] = 0.25, ['"2m"'] = 120, ['"1.5h"'] = 5400, ["7"] = 7 }) do
    lu.assertEquals(self:plan("{ timeout = " .. time .. " }").timeout, seconds)
  end
end

function suite:test_a_file_that_is_no_policy_is_refused()
  self:refusal("./missing.lua", "missing.lua", "No such file")
  self:refusal("./", "Is a directory")
  self:refusal(self:write("a.lua", string.dump(load("return {}"))), "a.lua is a binary file")
  self:refusal(self:write("a.lua", "\xff\xfer\0"), "UTF-16")
  self:refusal(self:write("a.lua", "\27[31mreturn\27[0m {}"), "a.lua:1: an escape character")
  self:refusal(self:write("a.lua", "return " .. ("{"):rep(500)), "a.lua: C stack overflow")
  self:refusal(self:write("a.lua", ""), "a.lua returns nil")
  self:refusal("worksapce", "did you mean workspace")
end

function suite:test_a_broken_policy_is_refused_with_its_file_and_line()
  self:write("a.lua", "#!/usr/bin/env luaexec\r\nreturn {\r\n  timeout = = 1 }")
  self:refusal("a.lua", "a.lua:3:")
  self:write("a.lua", "\nlocal x = nil + 1")
  self:refusal("a.lua", "a.lua:2:")
  self:write("a.lua", "return { timeout = function(request)\n\nreturn request.meta.a.b end }")
  self:refusal("a.lua", "a.lua:3:")
end

function suite:test_a_wrong_field_or_type_names_the_file_and_the_nearest_name()
  self:write("ci.lua", "return { sandbox = { wirte = {} } }")
  self:refusal("ci.lua", "ci.lua: sandbox.wirte is not a field; did you mean sandbox.write?")
  self:refusal("{ timout = 1 }", "did you mean timeout?")
  self:refusal('{ sandbox = { write = "." } }', "sandbox.write must be a list")
  self:refusal("{ sandbox = { write = { a = 1 } } }", "sandbox.write must be a list")
  self:refusal('{ sandbox = { hide = { "a", nil, "b" } } }', "nil at position 2")
  self:refusal("{ sandbox = { hide = { 1 } } }", "sandbox.hide[1] must be a path")
  self:refusal('{ sandbox = { hide = { "~root/.ssh" } } }', "not expanded")
  self:refusal('{ sandbox = { tmp = "privat" } }', 'did you mean "private"?')
  lu.assertStrMatches(self:run('{ default = "block" }', "true").message, '.*, not "block"')
  self:refusal('{ sandbox = { syscalls = { deny = { "no_such_call" } } } }', "a system call")
  self:refusal('{ timeout = "soon" }', "timeout must be a time")
  self:refusal("{ timeout = 0 }", "above 0")
  self:refusal("{ timeout = 0/0 }", "timeout must be")
  self:refusal('{ success = "yes" }', "success must be a function")
  self:refusal('{ env = { set = { A = "{{cache}}" } } }', "sandbox.cache")
  self:refusal("{ sandbox = function() return { wirte = {} } end }", "did you mean sandbox.write?")
end

function suite:test_a_bad_request_is_refused()
  local policy = lx.load("readonly")
  for words, request in pairs({
    ["argv[2] holds a NUL"] = { argv = { "echo", "a\0b" } },
    ["command holds a NUL"] = { command = "a\0b" },
    ["env.A holds a NUL"] = { command = "true", env = { A = "\0" } },
    ["a variable's name"] = { command = "true", env = { ["A=B"] = "" } },
    ["argv is empty"] = { argv = {} },
    ["not both"] = { command = "true", argv = { "true" } },
    ["no command"] = {},
    ["did you mean command?"] = { comand = "true" },
    ["/no/such does not exist"] = { command = "true", workspace = "/no/such" },
    ["is not a folder"] = { command = "true", workspace = "/etc/passwd" },
    ["folder gone does not exist"] = { command = "true", cwd = "gone" },
  }) do
    local result = policy:run(request)
    lu.assertEquals(result.status, "error")
    lu.assertStrContains(result.message, words)
  end
end

function suite:test_maps_merge_restrictions_append_and_the_rest_replaces()
  local parent = [[{ timeout = 5, env = { remove = { "A" }, set = { X = "1", Y = "1" } },
    sandbox = { write = { "a" }, hide = { "a" }, network = true, syscalls = { deny = { "uname" }, allow = { "bpf" } } } }]]
  local plan = self:plan(
    self:child_of(
      parent,
      [[env = { set = { Y = "2" } },
    sandbox = { write = { "b" }, hide = { "b" }, syscalls = { deny = { "sync" }, allow = {} } }]]
    )
  )
  lu.assertEquals(
    { plan.timeout, plan.env.X, plan.env.Y, plan.sandbox.network },
    { 5, "1", "2", true }
  )
  lu.assertEquals({ plan.sandbox.write, plan.sandbox.hide }, { { "b" }, { "a", "b" } })
  lu.assertEquals(plan.sandbox.syscalls, { deny = { "uname", "sync" }, allow = {} })
end

function suite:test_a_sandbox_after_none_starts_from_the_safe_defaults()
  local sandbox =
    self:plan(self:child_of("{ sandbox = false }", 'sandbox = { write = { "." } }')).sandbox
  lu.assertEquals({ sandbox.read, sandbox.network }, { { "/" }, false })
end

function suite:test_a_sandbox_after_none_keeps_the_restrictions_from_before()
  self:write(
    "base.lua",
    [[return { sandbox = {
    hide = { "secret" }, protect = { "fixed" }, syscalls = { deny = { "mkdir" } }, network = true,
  } }]]
  )
  for _, none in ipairs({ "false", "function() return false end" }) do
    self:write("none.lua", ('return { extends = "base.lua", sandbox = %s }'):format(none))
    local child =
      self:write("child.lua", 'return { extends = "none.lua", sandbox = { hide = { "more" } } }')
    local sandbox = self:plan(child).sandbox
    lu.assertEquals(
      { sandbox.hide, sandbox.protect[1], sandbox.syscalls.deny, sandbox.network },
      { { "secret", "more" }, "fixed", { "mkdir" }, false }
    )
  end
end

function suite:test_a_parent_is_found_beside_its_child_and_a_circle_is_refused()
  self:write("team/base.lua", "return { timeout = 9 }")
  lu.assertEquals(
    self:plan(self:write("team/ci.lua", 'return { extends = "base.lua" }')).timeout,
    9
  )
  self:write("team/base.lua", 'return { extends = "ci.lua" }')
  self:refusal("team/ci.lua", "circle")
  self:refusal('{ extends = "gone.lua" }', "extends", "gone.lua")
end

function suite:test_any_setting_at_any_depth_may_be_a_function()
  local policy = self:child_of(
    '{ timeout = 5, grace = 3, sandbox = { write = { "a" }, hide = { "a" } } }',
    [[
    timeout = function(_, inherited) return inherited * 2 end,
    grace = function() end,
    env = function() return { set = { WHO = function(request) return request.meta.who end } } end,
    sandbox = {
      write = function(_, inherited) table.insert(inherited, "b") return inherited end,
      hide = { function() end, function() return "c" end },
    }]]
  )
  local loaded = lx.load(self:policy(policy))
  for _, who in ipairs({ "first", "second" }) do
    local plan = loaded:check({ command = "true", meta = { who = who } }).plan
    lu.assertEquals({ plan.timeout, plan.grace, plan.env.WHO }, { 10, 3, who })
    lu.assertEquals({ plan.sandbox.write, plan.sandbox.hide }, { { "a", "b" }, { "a", "c" } })
  end
end

function suite:test_a_request_cannot_name_more_time_than_the_most()
  lu.assertEquals(self:plan("{}", { timeout = 10 }).timeout, 10)
  lu.assertEquals(self:plan("{}", { timeout = "1h" }).timeout, 30)
  lu.assertEquals(self:plan("{ max_timeout = 60 }", { timeout = false }).timeout, 60)
  lu.assertEquals(self:plan("workspace", { timeout = false }).timeout, false)
  local result = self:run('{ timeout = "100ms" }', "sleep 99", { flags = { "--timeout", "1h" } })
  lu.assertStrContains(result.message, "asked for 1h, which was cut to max_timeout")
end

function suite:test_the_shell_is_the_policys_choice()
  local env = { env = { SHELL = "/bin/false" } }
  lu.assertEquals(
    self:succeeds("{}", "shopt -q login_shell || echo ${BASH_VERSION:+bash}", env),
    "bash\n"
  )
  lu.assertEquals(self:plan("{}", { shell = "zsh", login = true }).argv[1], "/bin/bash")
  lu.assertEquals(
    self:plan('{ shell = "dash" }', { command = "-x" }).argv,
    { "dash", "-c", "--", "-x" }
  )
  local granting =
    '{ shell = function(r) return { r.shell, r.login and "-lc" or "-c", "{{code}}" } end }'
  lu.assertEquals(self:plan(granting, { shell = "sh", login = true }).argv, { "sh", "-lc", "true" })
  self:refusal("{ shell = false }", "has no shell")
  self:succeeds("{ shell = false }", { "true" })
end

function suite:test_a_template_takes_the_text_as_it_is()
  local text = "100% %1 {{code}} '$x'"
  lu.assertEquals(
    self:succeeds('{ shell = { "printf", "%s", "<{{code}}>" } }', text),
    "<" .. text .. ">"
  )
  lu.assertEquals(self:succeeds('{ shell = { "cat" } }', text), text)
  lu.assertEquals(
    self:luaexec({ self:policy('{ shell = { "tac" } }') }, { stdin = "a\nb\n" }).stdout,
    "b\na\n"
  )
end

function suite:test_a_policy_cannot_reach_the_dangerous_functions()
  self:succeeds(
    [[
    for _, missing in ipairs { "os.execute", "io.popen", "os.exit", "debug", "package", "dofile", "loadfile" } do
      assert(load("return " .. missing)() == nil, missing)
    end
    assert(not load("\27Lua", "bytecode", "b"))
    for _, name in ipairs { "os", "debug", "luaexec.core" } do assert(not pcall(require, name), name) end
    return {}]],
    "true"
  )
end

function suite:test_a_module_that_is_missing_is_named_with_its_line()
  local message = self:run('local os = require "os" return {}', "true").message
  lu.assertStrContains(message, ':1: cannot require "os": there is no ')
end

function suite:test_files_are_required_only_while_the_policy_loads()
  self:write("lib/times.lua", "return { short = 4 }")
  self:write("late.lua", "return 1")
  lu.assertEquals(
    self:plan(self:write("a.lua", 'return { timeout = require("lib.times").short }')).timeout,
    4
  )
  self:refusal(
    self:write("a.lua", 'return { timeout = function() return require "late" end }'),
    "while the policy loads"
  )
end

function suite:test_print_goes_to_stderr()
  local outcome = self:luaexec({ self:policy('print("a", 1) io.write("b") return {}'), "true" })
  lu.assertEquals({ outcome.stdout, outcome.stderr }, { "", "a\t1\nb" })
end

function suite:test_a_policy_that_never_ends_is_stopped()
  for _, code in ipairs({
    "while true do pcall(function() while true do end end) end",
    "while true do xpcall(function() while true do end end, function() while true do end end) end",
    "coroutine.wrap(load('while true do end', '=x'))()",
    '("a"):rep(5000):find(".-.-.-.-b")',
    "table.move({}, 1, math.maxinteger - 1, 1)",
  }) do
    self:refusal(
      ("{ before = function() local _ = 1; %s end }"):format(code),
      "before ran for more than 1 s"
    )
  end
  self:refusal("while true do end", "policy6.lua ran for more than 1 s")
  self:refusal("setmetatable({}, { __gc = function() while true do end end })", "__gc")
end

function suite:test_a_policy_can_yield_only_in_its_own_coroutines()
  self:refusal("{ before = function() coroutine.yield() end }", ".lua:1: attempt to yield")
  local policy =
    "{ timeout = function() return coroutine.wrap(function() coroutine.yield(7) end)() end }"
  lu.assertEquals(self:plan(policy).timeout, 7)
end

function suite:test_a_policy_that_hoards_is_stopped()
  self:refusal('local t = {} while true do t[#t + 1] = ("x"):rep(256):rep(256) .. #t end', "64 MiB")
  self:refusal('pcall(string.rep, "x", 1 << 30) return {}', "64 MiB")
  local litter = 'local big = ("x"):rep(1024):rep(1024) for i = 1, 80 do local _ = big .. i end '
  self:succeeds(litter .. "return {}", "true")
end

function suite:test_waiting_and_ordinary_matching_cost_a_policy_nothing()
  self:succeeds(
    [[{ run = function(plan, _, run) return run(plan) end, success = function(result)
    local at, lines = 1, 0
    while at do
      at, lines = result.stdout:match(".-\n()", at), lines + 1
    end
    return lines > 1000
  end }]],
    "sleep 1.1; seq 40000"
  )
end

return suite
