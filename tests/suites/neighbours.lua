-- One request cannot hurt the others, or the machine. Runs in every test bed.
local core = require "luaexec.core"
local lu = require "luaunit"
local scene = require "support.scene"
local serve = require "support.server"

local suite = scene.suite()

-- Each is busy until the neighbour's command has run, or else until its budget is spent.
local BUSY = {
  "until_done()",
  "coroutine.wrap(until_done)()",
  'string.gsub("a", "a", until_done)',
}

function suite:test_a_busy_hook_lets_another_request_through()
  for index, call in ipairs(BUSY) do
    local server = serve(
      self,
      ([[local done
      local function until_done() while not done do end end
      return {
        before = function(request) if request.meta.busy then %s end end,
        after = function() done = true end,
      }]]):format(call)
    )
    local busy = server:send("run", { command = "true", meta = { busy = true } })
    lu.assertEquals(
      { server:run("true").status, server:result(busy).status },
      { "ok", "ok" },
      index
    )
  end
end

function suite:test_hooks_that_never_end_are_each_stopped_while_others_are_served()
  local server = serve(
    self,
    [[{ before = function(request)
    while request.meta.loop do end
    local _ = request.meta.match and ("a"):rep(40):find(("a*"):rep(40) .. "b")
  end }]]
  )
  local loops = server:send("run", { command = "true", meta = { loop = true } })
  local matches = server:send("run", { command = "true", meta = { match = true } })
  lu.assertEquals({ server:run("true").status, server.replies }, { "ok", {} })
  lu.assertStrContains(server:result(loops).message, "ran for more than 1 s")
  lu.assertStrContains(server:result(matches).message, "ran for more than 1 s")
end

function suite:test_a_line_that_cannot_be_executed_never_reaches_the_rules()
  local server = serve(self, '{ rules = { { ask = "*", when = function() error("asked") end } } }')
  local longest = "true " .. ("a"):rep((128 << 10) - 6)
  lu.assertStrContains(server:run(longest).message, "asked")
  lu.assertStrContains(server:run(longest .. "a").message, "too long for exec")
  lu.assertStrContains(server:call("run", { argv = { longest .. "a" } }).message, "too long")
  lu.assertEquals(serve(self, '{ shell = { "sh" } }'):run(longest:rep(3)).status, "ok")
end

function suite:test_a_message_of_too_many_values_is_refused_in_little_memory()
  local server = serve(self, "readonly")
  for id, item in ipairs({ "{},", "[],", "10," }) do
    local items = item:rep(1000000)
    server:write(('{"jsonrpc":"2.0","id":%d,"method":"run","params":[%s1]}\n'):format(-id, items))
    lu.assertStrContains(server:reply(-id).error.message, "200000 values at most")
  end
  local text = ('{[\\",'):rep(300000)
  lu.assertEquals(server:run("wc -c", { stdin = text }).stdout, #text .. "\n")
  lu.assertTrue(scene.sanitized or server:footprint().peak < 30 * 3000)
end

function suite:test_a_cancel_finds_a_request_that_is_still_being_decoded()
  local server = serve(self, "readonly")
  local long = server:send("run", { command = "sleep 20", stdin = ("x"):rep(9 << 20) })
  server:call("cancel", { id = long })
  lu.assertEquals(server:result(long).status, "cancelled")
end

function suite:test_room_that_was_made_for_a_long_line_does_no_harm_to_a_commit()
  local server = serve(self, "workspace")
  self:write("large", ("a line\n"):rep(1000000))
  server:send("run", { command = "sleep 20", stdin = ("\1"):rep(1700000) })
  server:uses(
    "apply_patch",
    { patch = "*** Begin Patch\n*** Update File: large\n+a\n*** End Patch" }
  )
end

function suite:test_requests_wait_for_descriptors()
  local server, ids = serve(self, "agent", { prelude = "ulimit -n 128" }), {}
  for index = 1, 60 do
    ids[index] = server:send("run", { command = "sleep 0.05", stdin = "" })
  end
  for _, id in ipairs(ids) do
    lu.assertNil(server:result(id).message)
  end
end

function suite:test_a_command_gets_the_limit_on_descriptors_that_the_server_was_given()
  local server = serve(self, "workspace", { prelude = "ulimit -Sn 200; ulimit -Hn 900" })
  lu.assertEquals(server:run("ulimit -Sn; ulimit -Hn").stdout, "200\n900\n")
  lu.assertStrMatches(self:read(("/proc/%d/limits"):format(server:pid())), ".*open files +900 .*")
end

function suite:test_a_confined_command_is_the_first_to_be_killed_for_memory()
  local line, server = "cat /proc/self/oom_score_adj", serve(self, "agent")
  local ids = { server:send("run", { command = line }), server:send("run", { command = line }) }
  lu.assertEquals(
    { server:result(ids[1]).stdout, server:result(ids[2]).stdout },
    { "1000\n", "1000\n" }
  )
  lu.assertEquals(self:succeeds("workspace", line), "1000\n")
  lu.assertEquals(self:succeeds("{ sandbox = false }", line), self:sh(line))
  lu.assertEquals(self:read(("/proc/%d/oom_score_adj"):format(server:pid())), self:sh(line))
end

-- Threads count as processes do, and are far cheaper.
local THREADS = [[import threading, time
threading.stack_size(65536)
for _ in range(%d): threading.Thread(target=time.sleep, args=(30,), daemon=True).start()
time.sleep(%s)]]

function suite:test_a_flood_of_processes_is_ended_and_a_large_build_is_not()
  lu.skipIf(tonumber(self:sh("nproc")) > 32, "the bound is too high to reach here")
  local result = self:fails("SIGKILL", "workspace", { "python3", "-c", THREADS:format(4300, 20) })
  lu.assertEquals({ result.limit, result.signal }, { "flood", core.SIGKILL })
  lu.assertStrContains(result.hints[1], "limits.pids would set another bound")
  self:succeeds("workspace", { "python3", "-c", THREADS:format(3000, 0.3) })
  local raised = '{ extends = "workspace", limits = { pids = 5000 } }'
  self:succeeds(raised, { "python3", "-c", THREADS:format(4300, 0.3) })
end

return suite
