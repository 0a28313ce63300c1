-- The container policy on luaexec's own sandbox, in every test bed.
local lu = require "luaunit"
local lx = require "luaexec"

local probe = require "support.probe"
local scene = require "support.scene"

local suite = scene.suite()

local function extended(settings)
  return ('{ extends = "container", %s }'):format(settings)
end

function suite:setUp()
  getmetatable(self).setUp(self)
  lu.skipIf(not lx.stat("/usr/bin/python3"), "the system has no python3")
end

function suite:test_source_comes_from_the_command_or_from_stdin()
  local output, result = self:succeeds("container", "print(6 * 7)")
  lu.assertEquals({ output, result.sandbox.engine }, { "42\n", scene.engine })
  lu.assertEquals(self:luaexec({ "container" }, { stdin = "print('é')" }).stdout, "é\n")
end

function suite:test_on_a_terminal_the_source_is_still_a_program()
  local outcome = self:luaexec({ "container", "6 * 7; print('only this')" }, { tty = true })
  lu.assertEquals({ outcome.exit_code, outcome.stdout }, { 0, "only this\r\n" })
end

function suite:test_an_exception_fails_with_its_traceback()
  lu.assertStrContains(
    self:fails("ZeroDivisionError", "container", "1 / 0").stderr,
    "ZeroDivisionError"
  )
end

function suite:test_another_language_is_another_template()
  lu.assertEquals(self:succeeds(extended('shell = { "sh" }'), "echo $((6 * 7))"), "42\n")
end

function suite:test_a_program_may_stop_reading_its_source()
  local source = "echo early; exit\n" .. ("# more\n"):rep(300000)
  local outcome = self:luaexec({ self:policy(extended('shell = { "sh" }')) }, { stdin = source })
  lu.assertEquals({ outcome.exit_code, outcome.stdout, outcome.stderr }, { 0, "early\n", "" })
end

function suite:test_output_before_a_timeout_is_kept()
  local source = "import os, time; print('clue'); os.write(2, b'ready'); time.sleep(99)"
  local result = scene.in_time(function(seconds)
    return self:run(extended("idle_timeout = " .. seconds), source)
  end)
  lu.assertEquals({ result.status, result.stdout }, { "timeout", "clue\n" })
end

function suite:test_the_workspace_and_the_home_are_out_of_sight()
  for _, place in ipairs({ ".", "~" }) do
    local source = ("print(open(%q).read())"):format(self:write(place .. "/note", "private"))
    lu.assertEquals(self:fails(scene.UNREADABLE, "container", source).stdout, "")
    local reading =
      "sandbox = { read = function(_, trees) table.insert(trees, %q) return trees end }"
    lu.assertEquals(self:succeeds(extended(reading:format(place)), source), "private\n")
  end
end

function suite:test_the_callers_variables_stay_outside()
  local source, options = "import os; print(os.getenv('PLAIN'))", { env = { PLAIN = "seen" } }
  lu.assertEquals(self:succeeds("container", source, options), "None\n")
  lu.assertEquals(self:succeeds(extended('env = { inherit = "all" }'), source, options), "seen\n")
end

function suite:test_nothing_outside_tmp_can_be_written()
  local source = ("open(%q, 'w')"):format(self.outside .. "/made")
  self:fails(scene.UNREADABLE, "container", source)
  lu.assertFalse(self:exists(self.outside .. "/made"))
  self:succeeds(extended(("sandbox = { write = { %q } }"):format(self.outside)), source)
  lu.assertTrue(self:exists(self.outside .. "/made"))
end

function suite:test_tmp_is_fresh_and_allows_execution()
  local source = [[
import os, shutil, subprocess
print(os.listdir("."))
subprocess.run([shutil.copy("/bin/echo", os.getcwd()), "ran"])]]
  for _ = 1, 2 do
    lu.assertEquals(self:succeeds("container", source), "[]\nran\n")
  end
end

function suite:test_tmp_is_capped_or_says_that_it_is_not()
  local source = "with open('big', 'wb') as file:\n  for _ in range(70): file.write(bytes(1 << 20))"
  local result = self:run("container", source)
  if scene.engine == "namespaces" then
    lu.assertStrContains(result.stderr, "No space left")
  else
    lu.assertTableContains(result.sandbox.degraded, "tmp_size")
  end
  self:succeeds(extended('sandbox = { tmp_size = "100m" }'), source)
end

function suite:test_there_is_no_network()
  local port = probe.listen(self, "AF_INET", '("127.0.0.1", 0)')
  local source = ("import socket; socket.create_connection(('127.0.0.1', %s))"):format(port)
  self:fails(scene.OFFLINE, "container", source)
  self:succeeds(extended("sandbox = { network = true }"), source)
end

function suite:test_it_is_nobody_with_no_privileges()
  local output, result = self:succeeds("container", "print(open('/proc/self/status').read())")
  lu.assertStrContains(output, "CapEff:\t0000000000000000")
  lu.assertStrContains(output, "NoNewPrivs:\t1")
  if scene.engine == "namespaces" then
    lu.assertStrContains(output, "Uid:\t65534\t65534")
    lu.assertStrContains(output, "Gid:\t65534\t65534")
  else
    lu.assertTableContains(result.sandbox.degraded, "user")
  end
end

function suite:test_memory_is_limited()
  local source = "import time; kept = b'x' * (300 << 20); time.sleep(%g)"
  lu.assertEquals(self:fails("SIGKILL", "container", source:format(20)).limit, "memory")
  self:succeeds(extended('limits = { memory = "512m" }'), source:format(0.1))
end

function suite:test_processes_are_limited()
  local source = [[
import os, time
for _ in range(150):
    os.posix_spawn("/bin/sleep", ["sleep", "99"], {})
time.sleep(%g)]]
  lu.assertEquals(
    self:fails("SIGKILL|Resource temporarily unavailable", "container", source:format(20)).limit,
    "pids"
  )
  self:succeeds(extended("limits = { pids = 200 }"), source:format(0.1))
end

function suite:test_the_plan_has_the_documented_limits()
  local plan = self:check("container", "pass").plan
  lu.assertEquals(plan.limits, { memory = 256 << 20, cpus = 1, pids = 128 })
  lu.assertEquals({ plan.timeout, plan.argv }, { 30, { "python3", "-" } })
end

return suite
