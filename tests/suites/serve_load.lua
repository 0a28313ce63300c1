-- `luaexec serve` under load: many requests at once, many in a row, and a reader that is slow.
local lu = require "luaunit"
local scene = require "support.scene"
local serve = require "support.server"

local core = require "luaexec.core"
local loop = require "luaexec.base.loop"

local suite = scene.suite()

local WRITABLE = '{ sandbox = { write = { "." } }, timeout = "5m" }'

-- AddressSanitizer keeps what is freed, so that sizes say nothing about the server.
local function assert_memory_below(kibibytes, limit)
  lu.skipIf(scene.sanitized, "memory cannot be measured under the sanitizer")
  lu.assertTrue(kibibytes < limit, ("%d KiB is not below %d"):format(kibibytes, limit))
end

function suite:test_200_requests_run_at_once_and_each_gets_its_own_output()
  local server, ids, marker = serve(self, WRITABLE), {}, scene.marker()
  self:sh("mkfifo gate")
  local holder = self:spawn({ "bash", "-c", "exec sleep " .. marker .. " 3<>gate" })
  for index = 1, 200 do
    local command = "exec 3<gate; echo out$N; : >here$N; read <&3; cat; echo err$N >&2; exit $N"
    ids[index] = server:send(
      "run",
      { command = command, env = { N = index }, stdin = "in" .. index, stream = index % 2 == 0 }
    )
  end
  for index = 1, 200 do -- none can end before the gate closes, so all of them run at once
    self:await("here" .. index)
  end
  holder.process:close()
  for index, id in ipairs(ids) do
    local result = server:result(id)
    lu.assertEquals(
      { result.stdout, result.stderr, result.exit_code },
      { ("out%d\nin%d"):format(index, index), ("err%d\n"):format(index), index }
    )
  end
  lu.assertTrue(#server.notifications >= 200)
  for _, message in ipairs(server.notifications) do
    for number in message.params.text:gmatch("%d+") do
      lu.assertEquals(ids[tonumber(number)], message.params.id)
    end
  end
end

local MIXTURE = {
  { "run", { argv = { "true" } }, "ok" },
  { "run", { argv = { "echo", "hi" }, stream = true }, "ok" },
  { "run", { argv = { "cat" }, stdin = "text" }, "ok" },
  { "run", { argv = { "false" }, tty = true }, "failed" },
  { "run", { argv = { "no-such-program" } }, "error" },
  { "run", { argv = { "sleep", "99" }, timeout = 0.001 }, "timeout" },
  { "run", { command = "rm x" }, "denied" },
  { "check", { command = "ls | wc" } },
  { "tool", { name = "exec_command", arguments = { cmd = "echo hi" } } },
  { "tool", { name = "view_image", arguments = { path = "missing.png" } } },
}

local function send_mixture(server, count)
  for _ = 1, count // #MIXTURE do
    local ids = {}
    for index, request in ipairs(MIXTURE) do
      ids[index] = server:send(request[1], request[2])
    end
    for index, id in ipairs(ids) do
      local result = server:result(id)
      lu.assertEquals(result.status, MIXTURE[index][3], result.message)
    end
    server.notifications = {}
  end
end

function suite:test_many_requests_leave_nothing_behind()
  local server = serve(self, '{ rules = { { deny = "rm" } } }')
  local count = scene.sanitized and 200 or scene.scale(1000, 10000) -- forking a sanitized server is slow
  send_mixture(server, count // 10)
  local before = server:at_rest()
  send_mixture(server, count)
  server:returns_to(before)
  local after = server:footprint()
  lu.assertEquals(after.mounts, before.mounts)
  assert_memory_below(after.memory, before.memory + 2048)
end

function suite:test_large_messages_leave_no_memory_behind()
  local server = serve(self, "{}")
  local before = server:at_rest()
  self:write("a.gif", "GIF89a" .. ("x"):rep(14 << 20))
  for _ = 1, 2 do
    server:run("true", { stdin = ("x"):rep(20 << 20) })
    server:uses("view_image", { path = "a.gif" })
  end
  local limit, deadline = before.memory + 8192, core.now() + 30
  local memory
  repeat -- it collects while it is idle, which takes a while on a busy machine
    memory = server:at_rest().memory
  until memory < limit or scene.sanitized or core.now() > deadline
  assert_memory_below(memory, limit)
end

function suite:test_hundreds_of_terminal_sessions_leave_no_descriptor_behind()
  local server, marker = serve(self, "{ tools = { max_sessions = 100 } }"), scene.marker()
  local call = { name = "exec_command" }
  call.arguments = { cmd = "exec sleep " .. marker, tty = true, yield_time_ms = 0 }
  server:run("true")
  local before = server:at_rest()
  for _ = 1, scene.scale(2, 6) do
    local ids = {}
    for index = 1, 100 do
      ids[index] = server:send("tool", call)
    end
    for _, id in ipairs(ids) do
      lu.assertIsNumber(server:result(id).data.session_id)
    end
    lu.assertTrue(server:footprint().descriptors >= before.descriptors + 100)
    server:call("cancel")
    lu.assertEquals(scene.sleepers(marker), 0)
  end
  server:returns_to(before)
end

function suite:test_a_slow_reader_slows_a_stream_and_loses_none_of_it()
  local server = serve(self, WRITABLE)
  local id = server:send("run", { command = "seq 3000000; : >done", stream = true })
  lu.assertEquals(server:run("sleep 0.01").status, "ok")
  loop.sleep(0.5)
  lu.assertFalse(self:exists("done"))
  lu.assertEquals(server:result(id).status, "ok")
  local texts = {}
  for index, message in ipairs(server.notifications) do
    texts[index] = message.params.text
  end
  lu.assertTrue(table.concat(texts) == self:sh("seq 3000000"))
end

function suite:test_a_reader_that_stops_misses_no_deadline_and_can_still_cancel()
  local server, timed, cancelled = serve(self, "{}"), scene.marker(), scene.marker()
  local second = server:send("run", { command = "sleep " .. cancelled })
  local first =
    server:send("run", { command = "yes & sleep " .. timed, stream = true, timeout = 2 })
  scene.await_sleepers(timed, 1)
  scene.await_sleepers(timed, 0)
  server:send("cancel", { id = second })
  scene.await_sleepers(cancelled, 0)
  local peak = server:footprint().peak
  lu.assertEquals(
    { server:result(first).status, server:result(second).status },
    { "timeout", "cancelled" }
  )
  assert_memory_below(peak, 32 << 10)
end

function suite:test_requests_from_a_host_that_never_reads_are_held_back()
  local server, sent = serve(self, "{}"), 0
  server:send("run", { command = "yes", stream = true })
  local stdin = ("x"):rep(1 << 20)
  local flood <close> = loop.spawn(function()
    while sent < 1000 do
      server:send("run", { command = "sleep 99", stdin = stdin })
      sent = sent + 1
    end
  end)
  repeat
    local so_far = sent
  until flood.done:wait(core.now() + 1) or sent == so_far
  lu.assertTrue(sent < 100, sent .. " requests were taken")
  assert_memory_below(server:footprint().peak, 320 << 10)
end

function suite:test_a_server_whose_replies_nobody_takes_still_ends()
  local server, marker = serve(self, "{}"), scene.marker()
  server:send("run", { command = "head -c 1M /dev/zero & sleep " .. marker, stream = true })
  lu.assertEquals(server:receive().method, "output")
  lu.assertEquals({ server:finish().exit_code, scene.sleepers(marker) }, { 0, 0 })
end

function suite:test_requests_past_the_limit_wait_their_turn_and_can_be_cancelled()
  self:needs_namespaces() -- without them, ending this many trees at once takes a minute
  local server, marker = serve(self, WRITABLE, { prelude = "ulimit -Sn hard" }), scene.marker()
  for _ = 1, 512 do
    server:send("run", { argv = { "sleep", marker } })
  end
  local dropped = server:send("run", { command = ": >dropped" })
  local waiting = server:send("run", { command = ": >waited" })
  server:call("cancel", { id = dropped })
  lu.assertEquals(server:result(dropped).status, "cancelled")
  lu.assertFalse(self:exists("waited"))
  server:call("cancel", { id = 1 })
  lu.assertEquals(server:result(waiting).status, "ok")
  lu.assertEquals({ self:exists("dropped"), self:exists("waited") }, { false, true })
end

return suite
