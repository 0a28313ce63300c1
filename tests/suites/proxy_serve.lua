-- The proxy without a sandbox, between clients and servers on this process's own loop.
local lu = require "luaunit"
local lx = require "luaexec"
local scene = require "support.scene"
local wire = require "support.wire"

local core = require "luaexec.core"
local loop = require "luaexec.base.loop"
local pattern = require "luaexec.net.pattern"
local proxy = require "luaexec.net"
local tables = require "luaexec.base.tables"

local suite = {}

local LOCAL = { "127.0.0.1" }
local NAMED = { "*.test", "127.0.0.1" }

function suite:setUp()
  self.entrance, self.server, self.asked, self.kept = wire.listen(), wire.listen(), {}, {}
  self.appeal, self.dialled, self.variables, self.credentials = nil, {}, {}, nil
  self.address = "127.0.0.1:" .. self.server.port
end

function suite:tearDown()
  self.proxy:close()
  self.entrance:close()
  self.server:close()
  for _, connection in ipairs(self.kept) do
    connection:close()
  end
  lu.assertNotStrContains(table.concat(self.proxy.hints), "the proxy dropped")
end

-- Every name is 127.0.0.1, unless `look_up` says otherwise.
function suite:serve(allow, limits, look_up)
  if self.proxy then
    self.proxy:close()
  end
  local function noted(name)
    table.insert(self.asked, name)
    if look_up then
      return look_up(name)
    end
    return LOCAL
  end
  local options =
    { limits = limits, look_up = noted, appeal = self.appeal, credentials = self.credentials }
  function options.getenv(name)
    return self.variables[name]
  end
  self.proxy = proxy.serve(self.entrance.fd, allow, options)
end

-- Open until the test ends, whatever the collector does.
function suite:keep(connection)
  table.insert(self.kept, connection)
  return connection
end

function suite:client()
  return self:keep(wire.connect(self.entrance.port))
end

function suite:connect(host, port, early)
  local line = ("CONNECT %s:%d HTTP/1.1\r\n\r\n"):format(host, port or self.server.port)
  return self:client():send(line .. (early or ""))
end

function suite:tunnel(host)
  local client = self:connect(host or "127.0.0.1")
  lu.assertEquals(client:status(), 200)
  return client, self:keep(self.server:accept())
end

function suite:post(fields, body)
  local head = ("POST http://%s/ HTTP/1.1\r\n%s\r\n"):format(self.address, fields)
  local client, server = self:client():send(head .. body), self:keep(self.server:accept())
  return client, server, server:head()
end

function suite:await_clients(count)
  scene.eventually(count .. " connections are left", function()
    return self.proxy.clients.size == count
  end)
end

local function open_descriptors()
  return #tables.sorted_keys(core.files.list(("/proc/%d/fd"):format(select(3, core.identity()))))
end

-- More than the sockets' buffers hold, and different at every place.
local function bulk(label)
  local parts = {}
  for index = 1, 3000 do
    parts[index] = ("%s%07d"):format(label, index):rep(512)
  end
  return table.concat(parts)
end

function suite:test_a_tunnel_carries_early_bytes_and_each_side_ends_alone()
  self:serve(LOCAL)
  local client = self:connect("127.0.0.1", nil, "early "):send("late"):finish()
  local server = self:keep(self.server:accept())
  lu.assertEquals({ server:read() }, { "early late" })
  server:send("answer"):finish()
  lu.assertEquals({ client:status(), client:read() }, { 200, "answer" })
  self:await_clients(0)
end

-- A connection on which the client believes that it has reached `host`.
function suite:aimed(host)
  local door = self:keep(wire.listen())
  local client = self:keep(wire.connect(door.port))
  local aim = { host = host, port = self.server.port, program = "psql" }
  function aim.on_dialled(is_connected)
    table.insert(self.dialled, is_connected)
  end
  self.proxy:admit(door:accept().fd, aim)
  return client
end

function suite:test_a_connection_with_an_aim_carries_only_its_own_bytes()
  self:serve(NAMED)
  local client, server = self:aimed("a.test"), self:keep(self.server:accept())
  server:send("hello"):finish()
  lu.assertEquals(client:read(), "hello")
  lu.assertStrContains(select(2, self:aimed("a.example"):read()), "reset")
  self.proxy:close()
  lu.assertEquals(self.proxy.connections[1].program, "psql")
  lu.assertEquals(self.dialled, { true, false })
end

function suite:test_a_refusal_can_be_appealed_for_a_name_and_then_for_its_internal_address()
  local pleas = {}
  function self.appeal(plea)
    table.insert(pleas, { plea.host, plea.name, plea.program })
    return plea.host ~= "b.example" or plea.reason .. ", and so on"
  end
  self:serve({})
  local client, server = self:aimed("a.example"), self:keep(self.server:accept())
  server:send("hello"):finish()
  lu.assertEquals(client:read(), "hello")
  lu.assertEquals(pleas, { { "a.example", nil, "psql" }, { "127.0.0.1", "a.example", "psql" } })
  lu.assertEquals(self:connect("b.example"):status(), 403)
  lu.assertStrContains(self.proxy.hints[1], "would allow it, and so on")
  lu.assertEquals(self.asked, { "a.example" })
end

function suite:test_tunnels_keep_their_bytes_apart_while_one_is_stalled()
  self:serve(LOCAL)
  local slow_client, slow_server = self:tunnel()
  local client, server = self:tunnel()
  local a, b, c = bulk("a"), bulk("b"), bulk("c")
  local stalled = loop.spawn(slow_server.send, slow_server, a)
  loop.spawn(server.send, server, b)
  loop.spawn(client.send, client, c)
  lu.assertTrue(client:read(#b) == b and server:read(#c) == c)
  lu.assertTrue(slow_client:read(#a) == a)
  stalled:join()
end

function suite:test_what_a_vanished_client_missed_reaches_nobody_else()
  self:serve(LOCAL)
  local gone, its_server = self:tunnel()
  local client, server = self:tunnel()
  gone:reset()
  lu.assertNil(loop.write(its_server.fd, bulk("a"):rep(4)))
  server:send("mine"):finish()
  lu.assertEquals(client:read(), "mine")
end

function suite:test_a_server_that_fails_does_not_seem_to_have_finished()
  self:serve(LOCAL)
  local client, server = self:tunnel()
  server:reset()
  lu.assertStrContains(select(2, client:read()), "reset")
end

function suite:test_a_silent_server_is_dropped_once_its_client_has_left()
  self:serve(LOCAL, { half_closed_seconds = 0.01 })
  local client, server = self:tunnel()
  lu.assertEquals(self.proxy.clients.size, 1)
  client:close()
  self:await_clients(0)
  lu.assertEquals(server:read(), "")
end

function suite:test_a_second_request_on_a_connection_goes_nowhere()
  self:serve(LOCAL)
  local second = "GET http://other.test/ HTTP/1.1\r\nHost: other.test\r\n\r\n"
  local client, server, head =
    self:post("Host: other.test\r\nContent-Length: 2\r\n", "hi" .. second)
  lu.assertStrContains(head, "\r\nHost: " .. self.address .. "\r\n")
  lu.assertNotStrContains(head, "other")
  server:send("HTTP/1.1 204 Fine\r\nConnection: keep-alive\r\nKeep-Alive: max=9\r\n\r\n")
  lu.assertEquals(client:head(), "HTTP/1.1 204 Fine\r\nConnection: close\r\n\r\n")
  client:send(second):finish()
  lu.assertEquals(server:read(), "hi")
end

function suite:test_a_chunked_body_is_framed_anew_and_ends_the_request()
  self:serve(LOCAL)
  local body = "2;x=y\r\nhi\r\n00A\n0123456789\n0\r\nHost: other.test\r\n\r\nGET / HTTP/1.1\r\n\r\n"
  local client, server = self:post("Transfer-Encoding: chunked\r\n", body)
  client:finish()
  lu.assertEquals(server:read(), "2\r\nhi\r\na\r\n0123456789\r\n0\r\n\r\n")
end

function suite:test_a_broken_chunk_cuts_the_request_short()
  self:serve(LOCAL)
  local _, server = self:post("Transfer-Encoding: chunked\r\n", "2\r\nhi there\r\n0\r\n\r\n")
  lu.assertEquals(server:read(), "2\r\nhi\r\n")
end

function suite:test_an_interim_answer_comes_before_the_body()
  self:serve(LOCAL)
  local client, server = self:post("Expect: 100-continue\r\nContent-Length: 2\r\n", "")
  server:send("HTTP/1.1 100 Continue\r\n\r\n")
  lu.assertEquals(client:head(), "HTTP/1.1 100 Continue\r\n\r\n")
  client:send("hi")
  server:send("HTTP/1.0 200 OK\r\n\r\n" .. server:read(2)):finish()
  lu.assertEquals(client:read(), "HTTP/1.0 200 OK\r\nConnection: close\r\n\r\nhi")
end

function suite:test_empty_lines_before_a_request_are_skipped()
  self:serve(LOCAL)
  for _, empty in ipairs({ "\r\n", "\r\n\r\n\n" }) do
    lu.assertEquals(
      self:client():send(empty .. ("CONNECT %s HTTP/1.1\r\n\r\n"):format(self.address)):status(),
      200
    )
  end
end

function suite:test_an_answer_is_written_anew_without_the_fields_for_one_hop()
  self:serve(LOCAL)
  local client, server = self:post("", "")
  server:send(
    "HTTP/1.1 200 OK\r\nConnection: X-Hop\r\nX-Hop: 1\r\nA : b\r\n c\r\nContent-Length: 9\r\n"
  )
  server:send("Transfer-Encoding: chunked\r\n\r\n2;x\r\nhi\r\n0\r\nB: c\r\n\r\n")
  local head =
    "HTTP/1.1 200 OK\r\nA: b c\r\nTransfer-Encoding: chunked\r\nConnection: close\r\n\r\n"
  lu.assertEquals({ client:read() }, { head .. "2\r\nhi\r\n0\r\n\r\n" })
end

function suite:test_http_1_0_has_no_chunks_and_no_interim_answers()
  self:serve(LOCAL)
  local start = ("POST http://%s/ HTTP/1.0\r\n"):format(self.address)
  lu.assertEquals(
    self:client():send(start .. "Transfer-Encoding: chunked\r\n\r\n0\r\n\r\n"):status(),
    400
  )
  local client, server = self:client():send(start .. "\r\n"), self:keep(self.server:accept())
  server:send(
    "HTTP/1.1 103 Early\r\n\r\nHTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\n\r\n"
  )
  lu.assertEquals({ client:read() }, { "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\nhi" })
end

function suite:test_an_answer_that_is_cut_short_does_not_seem_whole()
  self:serve(LOCAL)
  local client, server = self:post("", "")
  server:send("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhi"):finish()
  lu.assertStrContains(select(2, client:read()), "reset")
end

function suite:test_the_hosts_proxy_gets_its_password_and_the_client_never_does()
  self.variables.http_proxy = ("me:p%%2Fssword+1@%s"):format(self.address)
  self:serve({ "a.test" }, nil, function()
    return {}
  end)
  local client =
    self:client():send("GET http://a.test/x HTTP/1.1\r\nProxy-Authorization: mine\r\n\r\n")
  local server, digits = self:keep(self.server:accept()), "bWU6cC9zc3dvcmQrMQ=="
  local head = server:head()
  lu.assertStrMatches(
    head,
    "GET http://a.test/x HTTP/1.1\r\n.*Proxy%-Authorization: Basic " .. digits .. "\r\n.*"
  )
  server
    :send("HTTP/1.1 403 No\r\n\r\n" .. digits .. " " .. digits:gsub("=", "%%3D") .. " p/ssword+1")
    :finish()
  lu.assertStrMatches(client:read(), "HTTP/1.1 403 No.*\r\n\r\nx+ x+ x+")
end

-- A tunnel in which plain requests get a credential.
function suite:opened()
  self.credentials =
    { { name = "A", value = "real-value", stand_in = "mere-guise", goes_to = pattern.any(LOCAL) } }
  self:serve(LOCAL)
  return self:tunnel()
end

function suite:test_each_of_several_requests_in_a_row_is_swapped_and_answered()
  local client, server = self:opened()
  client:send("HEAD /1 HTTP/1.1\r\nA: mere-guise\r\n\r\nGET /2 HTTP/1.1\r\nB: x mere-guise\r\n\r\n")
  local answer = "HTTP/1.1 200 OK\r\nContent-Length: 10\r\n\r\n"
  lu.assertStrContains(server:head(), "A: real-value")
  lu.assertStrContains(server:send(answer):head(), "B: x real-value")
  server:send(answer .. "real-value")
  lu.assertEquals(client:read(2 * #answer + 10), answer .. answer .. "mere-guise")
  client:send("GET /3 HTTP/1.1\r\n\r\n")
  server:head()
  server:close() -- as if it had been idle for too long, which must not look like an answer
  lu.assertStrMatches(table.concat({ client:read() }), "cannot read.*reset.*")
end

function suite:test_a_host_with_a_credential_can_speak_first_and_in_another_protocol()
  local client, server = self:opened()
  lu.assertEquals(
    { server:send("SSH-2.0") and client:read(7), client:send("mere-guise") and server:read(10) },
    { "SSH-2.0", "mere-guise" }
  )
  client, server = self:tunnel()
  lu.assertEquals(client:send("GET mere-guise") and server:read(14), "GET mere-guise")
end

function suite:test_a_relay_that_dies_resets_its_connections_and_takes_no_more()
  self:serve(LOCAL)
  local client = self:tunnel()
  local info <close> = assert(io.open("/proc/self/fdinfo/" .. self.proxy.relay.process:number()))
  assert(os.execute("kill -KILL " .. info:read("a"):match("Pid:%s*(%d+)")))
  lu.assertStrContains(select(2, client:read()), "reset")
  lu.assertStrMatches(self:connect("127.0.0.1"):read(), "HTTP/1.1 502.*relay has ended.*KILL\n")
  lu.assertEquals(#self.proxy.hints, 1)
end

function suite:test_an_answer_that_is_not_http_is_a_502()
  self:serve(LOCAL)
  local client, server = self:post("", "")
  server:send("hello\r\n\r\n")
  lu.assertEquals(client:status(), 502)
  self.proxy:close()
  lu.assertStrContains(self.proxy.hints[1], self.address .. " is allowed, but its answer is")
  lu.assertEquals(self.proxy.connections[1].received, 0)
end

function suite:test_an_unlisted_name_is_refused_without_a_look_up()
  self:serve({ "listed.test", "127.0.0.1" })
  local client = self:connect("Other.test.")
  local reason = ("other.test:%d is not allowed in this sandbox; "):format(self.server.port)
    .. "sandbox.network.allow would allow it"
  lu.assertEquals({ client:status(), client:read() }, { 403, "luaexec: " .. reason .. "\n" })
  lu.assertEquals({ self.proxy.hints, self.asked }, { { reason }, {} })
  lu.assertFalse(self.server:was_called())
  self:tunnel("Listed.test.")
  lu.assertEquals(self.asked, { "listed.test" })
end

function suite:test_a_name_for_the_loopback_needs_the_address_listed()
  self:serve({ "*.test" })
  lu.assertEquals(self:connect("a.test"):status(), 403)
  lu.assertStrContains(self.proxy.hints[1], "resolves to the loopback address 127.0.0.1")
  lu.assertFalse(self.server:was_called())
  self:serve(NAMED)
  self:tunnel("a.test")
end

function suite:test_a_function_is_asked_about_the_name_and_its_internal_address()
  local questions = {}
  self:serve(function(host, port)
    table.insert(questions, { host, port })
    return host:match("^%d.*") or host == "a.test"
  end)
  self:tunnel("A.test")
  lu.assertEquals(questions, { { "a.test", self.server.port }, { "127.0.0.1", self.server.port } })
  lu.assertEquals(self:connect("b.test"):status(), 403)
end

function suite:test_a_function_that_raises_refuses_and_says_why()
  self:serve(function(host)
    return host == "127.0.0.1" or error("out of \27order", 0)
  end)
  lu.assertStrMatches(self:connect("a.test"):read(), "HTTP/1.1 403.*failed: out of \\x1border\n")
  lu.assertStrContains(self.proxy.hints[1], "out of \\x1border")
  self:tunnel()
end

function suite:test_a_function_that_gives_no_clear_answer_refuses_and_says_why()
  for _, answer in ipairs({ { "a.test" }, self.server.port, "deny", "" }) do
    self:serve(function()
      return answer
    end)
    lu.assertEquals(self:connect("127.0.0.1"):status(), 403)
    lu.assertStrContains(self.proxy.hints[1], "must return true or false, not a " .. type(answer))
  end
  lu.assertFalse(self.server:was_called())
end

function suite:test_a_name_without_an_address_and_a_closed_port_are_a_502()
  self:serve(NAMED, nil, function()
    return {}
  end)
  lu.assertStrMatches(self:connect("a.test"):read(), "HTTP/1.1 502.*does not resolve.*")
  self.server:close()
  lu.assertStrMatches(self:connect("127.0.0.1"):read(), "HTTP/1.1 502.*Connection refused\n")
end

function suite:test_the_next_address_is_tried_when_one_fails()
  self:serve({ "a.test", "127.0.0.1", "127.0.0.2" }, nil, function()
    return { "127.0.0.2", "127.0.0.1" }
  end)
  self:tunnel("a.test")
  self.proxy:close()
  lu.assertEquals(self.proxy.connections[1].address, "127.0.0.1")
end

function suite:test_an_address_that_never_answers_does_not_hold_up_the_next()
  lu.skipIf(not lx.stat("/usr/bin/python3"), "python3 is not installed")
  local script = [[
import signal, socket
place = ("127.0.0.2", %d)
full = socket.create_server(place, backlog=0), socket.create_connection(place)
print("full", flush=True)
signal.pause()]]
  local argv = { "/usr/bin/python3", "-c", script:format(self.server.port) }
  local output = lx.capture({ limit = "1k" })
  local _ <close> = assert(lx.spawn({ argv = argv, stdout = output }))
  scene.eventually("the server's queue is full", function()
    return output:text() == "full\n"
  end)
  self:serve({ "a.test", "127.0.0.1", "127.0.0.2" }, nil, function()
    return { "127.0.0.2", "127.0.0.1" }
  end)
  self:tunnel("a.test")
end

function suite:test_a_server_is_reached_over_ipv6()
  self:serve({ "::1" })
  self.server = wire.listen("::1") or lu.skip("this machine has no ::1")
  local client, server = self:tunnel("[::1]")
  server:send("hi")
  lu.assertEquals(client:read(2), "hi")
end

function suite:test_look_ups_are_shared_remembered_and_few_at_a_time()
  local answer, clients = loop.latch(), {}
  self:serve(NAMED, nil, function()
    answer:wait()
    return LOCAL
  end)
  for index = 1, 12 do
    clients[index] = self:connect(("n%d.test"):format(index % 6))
  end
  self:tunnel() -- which a slow look-up does not hold up
  lu.assertEquals(#self.asked, 4)
  answer:set()
  for _, client in ipairs(clients) do
    lu.assertEquals(client:status(), 200)
  end
  lu.assertEquals({ self:connect("n1.test"):status(), #self.asked }, { 200, 6 })
end

function suite:test_a_name_is_looked_up_by_the_relay()
  self.proxy = proxy.serve(self.entrance.fd, { "localhost", "127.0.0.1" })
  self:tunnel("localhost")
end

function suite:test_an_oversized_head_is_refused()
  self:serve(LOCAL)
  local start = ("CONNECT %s HTTP/1.1\r\nA: "):format(self.address)
  lu.assertEquals(self:client():send(start .. ("a"):rep(70000)):status(), 431)
  lu.assertEquals(self:client():send(start .. ("a"):rep(60000) .. "\r\n\r\n"):status(), 200)
end

function suite:test_a_stalled_head_is_refused()
  local start = ("CONNECT %s HTTP/1.1\r\n\r"):format(self.address)
  self:serve(LOCAL, { head_seconds = 0.01 })
  lu.assertEquals(self:client():send(start):status(), 408)
  self:serve(LOCAL)
  local client = self:client():send(start)
  loop.sleep(0.05)
  lu.assertEquals(client:send("\n"):status(), 200)
end

function suite:test_one_connection_too_many_is_refused_until_another_ends()
  self:serve(LOCAL, { connections = 2, queue_seconds = 0 })
  local client, server = self:tunnel()
  self:tunnel()
  for _ = 1, 40 do
    local refused = self:connect("127.0.0.1")
    lu.assertEquals(refused:status(), 503)
    refused:close()
  end
  lu.assertEquals(self.proxy.hints, { "the sandbox's proxy takes only 2 connections at once" })
  lu.assertEquals(
    self.proxy.connections,
    { { outcome = "failed", count = 40, sent = 0, received = 0 } }
  )
  client:close()
  server:close()
  self:await_clients(1)
  self:tunnel()
end

function suite:test_a_full_proxy_drops_the_connection_that_was_left_first()
  self:serve(LOCAL, { connections = 2 })
  local clients, servers = {}, {}
  for index = 1, 4 do
    clients[index], servers[index] = self:tunnel()
    clients[index]:finish()
    lu.assertEquals(servers[index]:read(), "")
    scene.eventually("the proxy knows", function()
      return next(self.proxy.unclaimed, index > 1 and next(self.proxy.unclaimed) or nil)
    end)
  end
  self:await_clients(2)
  lu.assertStrContains(select(2, clients[2]:read()), "reset")
  servers[3]:send("late"):finish()
  lu.assertEquals(clients[3]:read(), "late")
end

function suite:test_connections_are_recorded_with_counts_and_bytes()
  self:serve(NAMED)
  local port = self.server.port
  for index = 1, 2 do
    local refused = self:connect("a.example")
    lu.assertEquals(refused:status(), 403)
    refused:close()
    self:await_clients(index - 1)
    local client, server = self:tunnel("a.test")
    server:send("abc")
    client:send(client:read(3) .. "de")
    lu.assertEquals(server:read(5), "abcde")
  end
  self.proxy:close()
  local common = { port = port, count = 2, sent = 0, received = 0 }
  lu.assertEquals(self.proxy.connections, {
    tables.overlay(
      common,
      { host = "a.example", outcome = "refused", reason = self.proxy.hints[1] }
    ),
    tables.overlay(
      common,
      { host = "a.test", outcome = "connected", address = "127.0.0.1", sent = 10, received = 6 }
    ),
  })
end

function suite:test_many_refusals_are_capped_and_hide_no_connection()
  self:serve(LOCAL)
  for index = 1, 105 do
    local client = self:connect(("n%d.test"):format(index))
    lu.assertEquals(client:status(), 403)
    client:close()
  end
  self:await_clients(0)
  self:tunnel()
  self.proxy:close()
  local records = self.proxy.connections
  lu.assertEquals({ #self.proxy.hints, #records }, { 11, 102 })
  lu.assertEquals(records[101], { outcome = "refused", count = 5, sent = 0, received = 0 })
  lu.assertEquals(records[102].outcome, "connected")
end

function suite:test_close_ends_everything_but_the_listener_without_waiting()
  local stopped = loop.latch()
  self:serve(NAMED, nil, function()
    local _ <close> = setmetatable({}, {
      __close = function()
        stopped:set()
      end,
    })
    loop.latch():wait()
  end)
  collectgarbage()
  collectgarbage("stop")
  local before = open_descriptors()
  local ends = { self:client(), self:connect("slow.test"), self:tunnel() }
  ends[3]:send("hi")
  lu.assertEquals(ends[4]:read(2), "hi")
  local closing = loop.spawn(self.proxy.close, self.proxy)
  local left = open_descriptors()
  collectgarbage("restart")
  lu.assertEquals({ closing.done.is_set, stopped.is_set, left }, { true, true, before + #ends })
  lu.assertEquals(#self.proxy.connections, 2)
  for _, each in ipairs(ends) do
    lu.assertEquals(each:read(), "")
  end
  self:serve(LOCAL)
  self:tunnel()
end

return suite
