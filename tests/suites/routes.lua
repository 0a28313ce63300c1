-- Connections out of a sandbox and into it, with real clients. Runs in every test bed.
local lu = require "luaunit"
local routes = require "support.routes"
local scene = require "support.scene"
local serve = require "support.server"
local start_postgres = require "support.postgres"
local start_sshd = require "support.sshd"

local names_of = require "luaexec.routes.names"

local suite = routes.suite()

-- These run under each engine.
local each = {}

local NO_VARIABLES = "unset {http,https,all,no}_proxy {HTTP,HTTPS,ALL,NO}_PROXY; "
local SERVER = "/usr/bin/python3 -u -m http.server -b %s %d 2>/dev/null"

local function listing(host, port)
  return ('{ allow = { "%s:%d", "127.0.0.1:%d" } }'):format(host, port, port)
end

-- The command works where the host is listed, and is otherwise blocked by its name and port.
function suite:only_if_listed(host, port, command)
  local refused = self:run(self:with('{ allow = { "other.test" } }'), command)
  lu.assertEquals(refused.status, "failed")
  lu.assertEquals(refused.blocked[1].target, host .. ":" .. port)
  lu.assertStrContains(refused.hints[1], ("--grant connect:%s:%d"):format(host, port))
  local stdout, result = self:succeeds(self:with(listing(host, port)), command)
  lu.assertEquals({ result.blocked, result.hints }, { {}, {} })
  return stdout
end

function suite:fetches(command)
  local server = self:web()
  self:know_names()
  local line = command:format(server:url("/page", "web.test"))
  lu.assertEquals(self:only_if_listed("web.test", server.port, line), "hello")
  lu.assertEquals(server:requests(), ("GET web.test:%d /page\n"):format(server.port))
end

function each:test_curl_fetches_by_the_proxy()
  self:fetches("curl -fsS %s")
end

function each:test_curl_fetches_without_the_variables()
  self:fetches(NO_VARIABLES .. "curl -fsS %s")
end

function each:test_node_fetches()
  self:needs("node")
  self:fetches([[node -e 'fetch("%s").then(r => r.text()).then(t => process.stdout.write(t))']])
end

function each:test_java_fetches()
  self:needs("javac")
  self:write(
    "Get.java",
    [[class Get { public static void main(String[] words) throws Exception {
      java.net.URI.create(words[0]).toURL().openStream().transferTo(System.out);
    } }]]
  )
  self:sh("javac Get.java")
  self:fetches("java -XX:-UsePerfData -cp . Get %s")
end

-- These two have resolvers of their own, which ask by UDP.
function suite:test_a_static_musl_program_connects_by_name()
  self:needs("musl-gcc")
  local server = self:web()
  self:write(
    "get.c",
    [[#include <netdb.h>
    #include <unistd.h>
    int main(int count, char **words) {
      struct addrinfo *to, wanted = {.ai_socktype = SOCK_STREAM};
      char text[999];
      if (getaddrinfo(words[1], words[2], &wanted, &to)) return 2;
      int fd = socket(to->ai_family, SOCK_STREAM, 0);
      if (connect(fd, to->ai_addr, to->ai_addrlen)) return 3;
      write(fd, "GET /page\r\n\r\n", 13);
      return write(1, text, read(fd, text, sizeof text)) < 0;
    }]]
  )
  self:sh("musl-gcc -static -o get get.c")
  self:know_names()
  lu.assertEquals(
    self:only_if_listed("web.test", server.port, "./get web.test " .. server.port),
    "hello"
  )
end

function suite:test_a_go_program_connects_by_name()
  self:needs("go")
  local server = self:web()
  self:write(
    "get.go",
    [[package main
    import ("io"; "net"; "os")
    func main() {
      connection, problem := net.Dial("tcp", os.Args[1])
      if problem != nil { panic(problem) }
      io.WriteString(connection, "GET /page\r\n\r\n")
      io.Copy(os.Stdout, connection)
    }]]
  )
  self:sh("CGO_ENABLED=0 go build -o get get.go")
  self:know_names()
  lu.assertEquals(
    self:only_if_listed("web.test", server.port, "./get web.test:" .. server.port),
    "hello"
  )
end

function each:test_git_pushes_over_ssh()
  self:needs("git")
  self:know_names()
  local launcher = self.launcher
  self.launcher = nil
  local config = start_sshd(self)[3]
  self.launcher = launcher
  local port = math.tointeger(self:read(config):match("Port (%d+)"))
  self:sh(
    "git init -q --bare -b main ../outside/repo; git init -q; git commit -q --allow-empty -m a"
  )
  local ssh = ("ssh -F %s -o HostName=db.test -l %s"):format(config, self:sh("id -un"):match("%S+"))
  local push = "GIT_SSH_COMMAND='%s' git push -q box:%s/repo HEAD:main"
  self:only_if_listed("db.test", port, push:format(ssh, self.outside))
  lu.assertEquals(self:sh("git -C ../outside/repo log --format=%s"), "a\n")
end

function each:test_psql_reaches_postgres_by_host_ports_and_by_name()
  local port = self:free_port()
  start_postgres(self, port)
  local query = "psql -XAt -U dev -d postgres -c 'select 6 * 7' -p " .. port .. " -h "
  local refused = self:fails("Connection refused", self:with("false"), query .. "localhost")
  lu.assertEquals(refused.blocked[1].target, "127.0.0.1:" .. port)
  lu.assertStrContains(refused.hints[1], "sandbox.network.host_ports would allow it")
  local policy = self:with(("{ host_ports = { %d } }"):format(port))
  local stdout, result = self:succeeds(policy, query .. "localhost")
  lu.assertEquals({ stdout, result.hints }, { "42\n", {} })
  if scene.engine == "namespaces" then
    self:know_names()
    lu.assertEquals(self:only_if_listed("db.test", port, query .. "db.test"), "42\n")
  end
end

function each:test_a_listed_name_does_not_lead_to_an_unlisted_internal_address()
  local server = self:web()
  self:know_names()
  local command = NO_VARIABLES .. "curl -fsS " .. server:url("/page", "web.test")
  local result = self:fails(7, self:with('{ allow = { "web.test" } }'), command)
  lu.assertStrContains(result.hints[1], "resolves to the loopback address 127.0.0.1")
  lu.assertStrContains(result.hints[1], "--grant connect:127.0.0.1:" .. server.port)
  lu.assertEquals(server:requests(), "")
end

function each:test_only_an_allowed_name_is_looked_up_outside()
  self:needs("/usr/bin/python3")
  self:write(
    self.root .. "/dns.py",
    [[
import fcntl, os, socket, struct, sys
server = socket.socket(type=socket.SOCK_DGRAM)
fcntl.ioctl(server, 0x8914, struct.pack("16sH22x", b"lo", 0x49))
server.bind(("127.0.53.1", 53))
while not os.fork():
    while True:
        query, sender = server.recvfrom(512)
        with open(sys.argv[1], "ab") as log:
            log.write(query)
        server.sendto(query[:2] + b"\x81\x83" + query[4:], sender)
]]
  )
  self:know_names('/usr/bin/python3 "$0/dns.py" "$0/asked"')
  local command = NO_VARIABLES
    .. "getent hosts looked.test; : </dev/tcp/other.test/1; : </dev/tcp/listed.test/1"
  local result = self:fails(1, self:with('{ allow = { "listed.test" } }'), command)
  lu.assertStrContains(table.concat(result.hints), "listed.test is allowed, but does not resolve")
  local asked = self:read(self.root .. "/asked")
  lu.assertStrContains(asked, "listed")
  lu.assertNil(asked:find("other") or asked:find("looked"))
end

function suite:test_names_still_resolve_when_the_host_replaces_its_resolv_conf()
  self:needs_namespaces()
  local real = self:write(self.outside .. "/resolv.conf", "nameserver 127.0.53.1\n")
  local script =
    'mkdir "$0/etc"; ln -s "$1" "$0/etc/resolv.conf"; mount --bind "$0/etc" /etc; shift; exec "$@"'
  self.launcher = { "unshare", "-Urm", "sh", "-ec", script, self.root, real }
  local waits = "until grep -q 127.0.0.1 /etc/resolv.conf; do sleep 0.01; done; getent hosts a.test"
  local running = self:begin(self:with("false"), "it", "true", waits)
  self:sh("echo nameserver 127.0.53.2 > new; mv new resolv.conf", { cwd = self.outside })
  self:write("it.go", "")
  lu.assertStrContains(running.wait().stdout, "198.18.0.1")
end

function each:test_connect_returns_what_became_of_the_dial()
  local open, closed = self:web().port, self:free_port()
  self:write(
    "try.py",
    [[
import socket, sys
for family, host in (socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::ffff:127.0.0.1"):
    for timeout in None, 30:
        client = socket.socket(family)
        client.settimeout(timeout)
        print(client.connect_ex((host, int(sys.argv[1]))), end=" ")
]]
  )
  local policy = self:with(("{ host_ports = { %d, %d } }"):format(open, closed))
  lu.assertEquals(self:succeeds(policy, "/usr/bin/python3 try.py " .. open), ("0 "):rep(4))
  lu.assertEquals(self:succeeds(policy, "/usr/bin/python3 try.py " .. closed), ("111 "):rep(4))
end

function each:test_many_connections_at_once_and_large_bodies_arrive_whole()
  local server = self:web()
  local policy = self:with(("{ host_ports = { %d } }"):format(server.port))
  self:sh("head -c 5000000 /dev/urandom > big")
  self:succeeds(policy, ("curl -fsS --data-binary @big %s | cmp - big"):format(server:url("/echo")))
  local many = "curl -fsS -Z --parallel-immediate -H 'Connection: close' '%s'"
  lu.assertEquals(
    self:succeeds(policy, many:format(server:url("/page?[1-300]"))),
    ("hello"):rep(300)
  )
end

function each:test_a_thread_that_rewrites_the_address_reaches_no_other_port()
  self:needs("cc")
  local listed, other = self:web(), self:web()
  self:sh(("cc -pthread -o rewriter %s/tests/support/rewriter.c"):format(scene.source))
  local command = ("./rewriter %d %d"):format(listed.port, other.port)
  self:succeeds(self:with(("{ host_ports = { %d } }"):format(listed.port)), command)
  lu.assertEquals({ listed:requests() ~= "", other:requests() }, { true, "" })
  self:succeeds(self:with("true"), command)
  lu.assertNotEquals(other:requests(), "")
end

function each:test_a_neighbour_has_only_its_own_hosts()
  local web = self:web()
  local network =
    'function(request) return request.meta.listed and { allow = { "127.0.0.1" } } or {} end'
  local server = serve(self, self:with(network))
  local fetches = "curl -fsS %s; curl -fsS --noproxy '' -x 127.0.0.1:61928 %s; "
  fetches = fetches:format(web:url("/page"), web:url("/page"))
  local waits = "touch up; until test -e go; do sleep 0.01; done; "
  local listed =
    server:send("run", { command = fetches .. waits .. fetches, meta = { listed = "1" } })
  self:await("up")
  local neighbour = server:run(fetches)
  lu.assertEquals(
    { neighbour.stdout, neighbour.blocked[1].target },
    { "", "127.0.0.1:" .. web.port }
  )
  self:write("go", "")
  lu.assertEquals(server:result(listed).stdout, ("hello"):rep(4))
end

function suite:test_a_neighbour_shares_the_loopback_but_cannot_pass_for_the_proxy()
  self:needs_namespaces()
  local web = self:web()
  self:write("page", "inside")
  local server = serve(self, self:with('{ allow = { "127.0.0.1" } }'))
  local own = self:free_port()
  for _, port in ipairs({ own, 61928 }) do
    server:send("run", { command = SERVER:format("127.0.0.1", port) .. " >up" .. port })
    scene.eventually("it listens", function()
      return (self:read("up" .. port) or "") ~= ""
    end)
  end
  local result = server:run(
    ("curl -fsS localhost:%d/page; curl -fsS --noproxy '' %s"):format(own, web:url("/page"))
  )
  lu.assertEquals({ result.stdout, result.sandbox.degraded }, { "insidehello", {} })
end

function suite:test_the_commands_own_server_comes_before_the_hosts()
  self:needs_namespaces()
  local web = self:web()
  self:write("page", "inside")
  local command = "read -r < <(%s); curl -fsS localhost:%d/page"
  local policy = self:with(("{ host_ports = { %d } }"):format(web.port))
  for _, address in ipairs({ "127.0.0.1", "::1" }) do
    lu.assertEquals(
      self:succeeds(policy, command:format(SERVER:format(address, web.port), web.port)),
      "inside"
    )
  end
end

-- Starts a server in a sandbox. It stops at the file `stop`, and the command ends at `end`.
function suite:begin_server(policy, address, port)
  self:needs("curl")
  self:write("page", "inside")
  local script = [[rm -f stop end; %s >log & until test -s log; do sleep 0.01; done; touch up
    until test -e stop; do sleep 0.01; done; kill $!; wait; touch down
    until test -e end; do sleep 0.01; done; rm up down log]]
  local running = self:start({ "--json", policy, script:format(SERVER:format(address, port)) })
  self:await("up")
  return function()
    self:sh("touch stop end")
    return require("luaexec").json.decode(running.wait().stdout)
  end
end

function suite:browse(address, port)
  return self:sh(("curl -sg --noproxy '*' %s:%d/page || echo -n $?"):format(address, port))
end

function suite:test_a_server_is_published_if_its_port_is_listed_and_while_it_listens()
  self:needs_namespaces()
  local port = self:free_port()
  for _, network in ipairs({ "false", ("{ publish = { %d } }"):format(port + 1) }) do
    local finish = self:begin_server(self:with(network), "127.0.0.1", port)
    lu.assertEquals(self:browse("127.0.0.1", port), "7")
    finish()
  end
  local finish =
    self:begin_server(self:with(("{ publish = { %d } }"):format(port)), "0.0.0.0", port)
  lu.assertEquals(self:browse("127.0.0.1", port), "inside")
  lu.assertEquals(self:browse("127.0.0.2", port), "7") -- as a listener on all addresses would take
  self:sh("head -c 5000000 /dev/urandom > big")
  self:sh(("curl -fsS 127.0.0.1:%d/big | cmp - big"):format(port))
  self:write("stop", "")
  self:await("down")
  scene.eventually("the port is free", function()
    local listener <close> = require("luaexec.inlet").listen(4, port)
    return listener
  end)
  lu.assertEquals(finish().hints, {})
end

function each:test_agent_publishes_every_server()
  local port = self:free_port()
  local policy =
    self:policy(('{ extends = "agent", sandbox = { engine = "%s" } }'):format(self.engine))
  local finish =
    self:begin_server(policy, self.engine == "namespaces" and "::1" or "127.0.0.1", port)
  lu.assertEquals(self:browse("127.0.0.1", port), "inside")
  lu.assertEquals(finish().status, "ok")
  lu.assertEquals(self:browse("127.0.0.1", port), "7")
end

function each:test_a_commands_server_gets_no_credential_that_is_meant_for_one_of_the_hosts()
  local port = self:free_port()
  self.env.TOKEN = "made-up-7f3a9c1e5b2d4680"
  local lent = 'credentials = { { env = "TOKEN", hosts = { "localhost" }, also_in = { "query" } } }'
  local client = self:with(("{ host_ports = { %d } }, loopback = 'private'"):format(port), lent)
  local server = "/usr/bin/python3 -u -m http.server -b 127.0.0.1 %d >log 2>&1 &"
    .. " until test -s log; do sleep 0.01; done"
  local running = self:begin(self:with("{ publish = true }"), "a", server:format(port), "kill $!")
  local get = 'curl -fsS --noproxy "" -x 127.0.0.1:61928 "localhost:%d/log?$TOKEN"'
  local _, result = self:succeeds(client, get:format(port))
  self:write("a.go", "")
  running.wait()
  lu.assertStrContains(self:read("log"), "GET /log?")
  lu.assertNotStrContains(self:read("log"), self.env.TOKEN)
  lu.assertStrContains(result.hints[1], "a command's server has that port")
  lu.assertEquals(self:sh("find ~/.local/state/luaexec -name 'once-*'"), "")
end

function each:test_more_connections_than_the_proxy_takes_wait_their_turn()
  local port = self:web().port
  local script = [[
import socket
links = [socket.create_connection(("127.0.0.1", %d)) for _ in range(140)]
for link in links:
    with link:
        link.sendall(b"GET /page HTTP/1.0\r\n\r\n")
        assert link.makefile().read().endswith("hello")]]
  self:write("many.py", script:format(port))
  self:succeeds(self:with(("{ host_ports = { %d } }"):format(port)), "/usr/bin/python3 many.py")
end

function suite:test_a_port_that_the_host_has_taken_stays_the_hosts_and_a_session_is_told_at_once()
  self:needs_namespaces()
  local port = self:web().port
  self:write("page", "inside")
  local server = serve(self, self:with(("{ publish = { %d } }"):format(port)))
  local said = ""
  local data =
    server:uses("exec_command", { cmd = SERVER:format("127.0.0.1", port), yield_time_ms = 250 })
  scene.eventually("it listens", function()
    said = said .. data.output .. table.concat(data.hints or {})
    data = not said:find("Serving") and server:uses("write_stdin", { session_id = data.session_id })
    return not data
  end)
  lu.assertStrContains(said, ("port %d is not published"):format(port))
  lu.assertEquals(self:browse("127.0.0.1", port), "hello")
  lu.assertEquals(server:run(("curl -fsS localhost:%d/page"):format(port)).stdout, "inside")
end

function suite:test_a_server_that_has_stopped_is_not_taken_for_one_of_the_hosts()
  self:needs_namespaces()
  self:needs("curl")
  local port = self:free_port()
  local command = "read -r < <(exec %s); kill $!; wait $!; curl -s localhost:%d"
  local result = self:fails(7, "agent", command:format(SERVER:format("127.0.0.1", port), port))
  lu.assertEquals({ result.blocked, result.hints }, { {}, {} })
end

function suite:test_without_a_supervisor_the_proxy_still_serves_and_ports_are_degraded()
  self:needs_namespaces()
  local web = self:web()
  for _, filter in ipairs({ "listener", "docker" }) do
    self:below_filter(filter)
    local policy = self:with(listing("127.0.0.1", web.port))
    lu.assertEquals(self:succeeds(policy, "curl -fsS --noproxy '' " .. web:url("/page")), "hello")
    local direct = self:fails(7, policy, "curl -fsS " .. web:url("/page"))
    lu.assertStrContains(direct.hints[1], "probably connected directly")
    local ports = self:with(("{ host_ports = { %d } }"):format(web.port))
    lu.assertTableContains(
      self:fails(7, ports, "curl " .. web:url("/page")).sandbox.degraded,
      "ports"
    )
  end
end

function suite:test_where_hosts_cannot_be_held_a_table_with_none_is_no_network()
  self.engine = "landlock"
  local command = "curl -fsS " .. self:web():url("/page")
  self:below_filter("docker")
  self:fails(7, self:with("{ allow = {}, publish = true }"), command)
  local result = self:run(self:with('{ allow = { "a.test" } }'), command)
  lu.assertEquals(result.status, "error")
  lu.assertStrContains(result.message, "a network allow-list needs")
  result = self:run(self:with('{ allow = { "a.test" }, on_unavailable = "warn" }'), command)
  lu.assertEquals(result.stdout, "hello")
  lu.assertTableContains(result.sandbox.degraded, "network")
end

function each:test_the_proxy_variables_are_set_only_where_they_are_needed()
  local command, inherited =
    'echo -n "$https_proxy"', { env = { https_proxy = "http://proxy.test:1" } }
  lu.assertEquals(self:succeeds(self:with("{ publish = true }"), command), "")
  lu.assertEquals(
    self:succeeds(self:with("{ publish = true }"), command, inherited),
    "http://127.0.0.1:61928"
  )
end

function suite:test_a_bad_port_is_an_error_in_the_policy()
  for network, words in pairs({
    ["{ host_ports = { 0 } }"] = "sandbox.network.host_ports",
    ['{ host_ports = { "5432" } }'] = "a port, from 1 to 65535",
    ["{ publish = 5173 }"] = "sandbox.network.publish",
    ["{ host_port = { 1 } }"] = "did you mean",
  }) do
    lu.assertStrContains(self:run(self:with(network), "true").message, words)
  end
end

local function query(name, type)
  local labels = (name .. "."):gsub("([^.]*)%.", function(label)
    return string.pack("s1", label)
  end)
  return string.pack(">I2I2I2I2I2I2", 7, 0x100, 1, 0, 0, 0)
    .. labels
    .. string.pack(">xI2I2", type, 1)
end

function suite.test_the_name_server_gives_each_name_one_stand_in()
  local names = names_of({})
  local function ask(name, type)
    local reply = names:answer(query(name, type or 1))
    return {
      reply:byte(4) & 15,
      reply:byte(8) == 1 and table.concat({ reply:byte(-4, -1) }, ".") or nil,
    }
  end
  lu.assertEquals(
    { ask("a.test"), ask("b.test"), ask("A.Test") },
    { { 0, "198.18.0.1" }, { 0, "198.18.0.2" }, { 0, "198.18.0.1" } }
  )
  lu.assertEquals(names:behind("198.18.0.2"), "b.test")
  lu.assertEquals({ ask("a.test", 28), ask("app.localhost") }, { { 0 }, { 0, "127.0.0.1" } })
  for _, name in ipairs({ "a.invalid", "1.0.18.198.in-addr.arpa", "a b.test", "a.test:80", "127.1" }) do
    lu.assertEquals(ask(name), { 3 }, name)
  end
  local whole = query("c.test", 1)
  for size = 0, #whole - 1 do
    local reply = names:answer(whole:sub(1, size))
    lu.assertEquals(reply and reply:byte(4) & 15, size >= 12 and 1 or nil)
  end
end

return routes.add_for_each_engine(suite, each)
