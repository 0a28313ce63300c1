-- The network allow-list with real clients in a real sandbox, in every test bed.
local lu = require "luaunit"
local scene = require "support.scene"
local web_server = require "support.web_server"

local proxy = require "luaexec.net"

local suite = scene.suite()

local LISTED = '{ "localhost", "127.0.0.1" }'
local UNLISTED = '{ "example.com" }'

-- The servers are on the host's loopback, which no_proxy would keep a client from asking for.
local PROXIED = "unset no_proxy NO_PROXY; "

local function policy(allow, more)
  local text = '{ timeout = "2m", sandbox = { write = { "." }, network = { allow = %s }, %s } }'
  return text:format(allow, more or "")
end

-- Serves the outside folder. With TLS, the workspace gets the certificate as ca.pem.
function suite:web(tls)
  self:needs("/usr/bin/python3")
  self:needs("curl")
  local options = { folder = self.outside }
  if tls then
    self:needs("openssl")
    options.certificate, options.key = self:path("ca.pem"), self.root .. "/key.pem"
    self:sh([[openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 \
      -subj /CN=localhost -addext subjectAltName=DNS:localhost -out ca.pem -keyout ../key.pem]])
  end
  self:write(self.outside .. "/page", "hello")
  local server = web_server.start(options)
  self:defer(function()
    server:close()
  end)
  return server
end

-- The command is refused under one list, and its output under the other is returned.
function suite:only_if_listed(server, command)
  local hint = ("localhost:%d is not allowed in this sandbox; "):format(server.port)
    .. "sandbox.network.allow would allow it, as would --grant connect:localhost:"
    .. server.port
  lu.assertEquals(
    self:fails("403|No matching distribution", policy(UNLISTED), PROXIED .. command).hints[1],
    hint
  )
  lu.assertEquals(server:requests(), "")
  return (self:succeeds(policy(LISTED), PROXIED .. command))
end

function suite:test_curl_fetches_over_http()
  self:needs_namespaces()
  local server = self:web()
  local command = "curl -fsS -H 'Host: example.com' " .. server:url("/page", "localhost")
  lu.assertEquals(self:only_if_listed(server, command), "hello")
  lu.assertEquals(server:requests(), ("GET localhost:%d /page\n"):format(server.port))
end

function suite:test_a_refused_host_is_listed_with_its_program()
  self:needs_namespaces()
  local port = self:web().port
  local _, result = self:succeeds(policy(UNLISTED), PROXIED .. "curl -s localhost:" .. port)
  local refused = { kind = "connect", target = "localhost:" .. port, program = "curl" }
  lu.assertEquals(result.blocked, { refused })
end

function suite:test_curl_fetches_over_tls()
  self:needs_namespaces()
  local server = self:web(true)
  local command = "curl -fsS --cacert ca.pem " .. server:url("/page", "localhost")
  lu.assertEquals(self:only_if_listed(server, command), "hello")
end

function suite:test_large_bodies_arrive_whole_in_both_directions()
  self:needs_namespaces()
  local post = "curl -fsS --data-binary @big " .. self:web():url("/echo")
  self:sh("head -c 20000000 /dev/urandom > big")
  self:succeeds(policy(LISTED), PROXIED .. post .. " | cmp - big")
  self:succeeds(policy(LISTED), PROXIED .. post .. " -H 'Transfer-Encoding: chunked' | cmp - big")
end

function suite:test_the_download_of_the_benchmark_goes_through_the_proxy()
  self:needs_namespaces()
  local command = self:web():download(1 << 20)
  lu.assertNotNil(tonumber((self:succeeds(policy(LISTED), command))))
  lu.assertStrContains(self:fails("error: 403", policy(UNLISTED), command).stderr, "403")
end

function suite:test_a_client_that_keeps_its_connection_is_checked_for_each_host()
  self:needs_namespaces()
  local listed, other = self:web(), self:web()
  local command = ("curl -sS %s %s"):format(listed:url("/page"), other:url("/page"))
  local allow = ('{ "127.0.0.1:%d" }'):format(listed.port)
  lu.assertStrMatches(
    self:succeeds(policy(allow), PROXIED .. command),
    "helloluaexec: .*allow it, .*\n"
  )
  lu.assertEquals(other:requests(), "")
  lu.assertEquals(self:succeeds(policy(LISTED), PROXIED .. command), "hellohello")
end

function suite:clone_and_push(server)
  self:needs("git")
  self:sh("git init -q --bare -b main ../outside/repo")
  local command = [[export GIT_SSL_CAINFO=$PWD/ca.pem; git clone -q %s copy && cd copy &&
    head -c 3000000 /dev/urandom > big && git add big && git commit -qm pushed &&
    git push -q origin HEAD:main && git clone -q "$(git remote get-url origin)" again &&
    cmp big again/big]]
  self:only_if_listed(server, command:format(server:url("/git/repo", "localhost")))
  lu.assertEquals(self:sh("git -C ../outside/repo log --format=%s"), "pushed\n")
end

function suite:test_git_clones_and_pushes_over_http()
  self:needs_namespaces()
  self:clone_and_push(self:web())
end

function suite:test_git_clones_and_pushes_over_tls()
  self:needs_namespaces()
  self:clone_and_push(self:web(true))
end

function suite:test_npm_installs_over_tls()
  self:needs_namespaces()
  self:needs("npm")
  local server = self:web(true)
  local manifest = '"name": "tiny", "version": "1.0.0"'
  self:write("package.json", "{}")
  self:write(self.outside .. "/package/package.json", "{" .. manifest .. "}")
  self:sh("tar czf tiny.tgz package", { cwd = self.outside })
  local index = [[{ "name": "tiny", "dist-tags": { "latest": "1.0.0" },
    "versions": { "1.0.0": { %s, "dist": { "tarball": "%s" } } } }]]
  self:write(self.outside .. "/tiny", index:format(manifest, server:url("/tiny.tgz", "localhost")))
  local command = "npm install tiny --cafile ca.pem --cache /tmp/npm --fetch-retries 0 --no-audit "
    .. "--no-update-notifier --registry "
  self:only_if_listed(server, command .. server:url("/", "localhost"))
  lu.assertStrContains(self:read("node_modules/tiny/package.json"), manifest)
end

function suite:test_pip_downloads_over_tls()
  self:needs_namespaces()
  local server, pip = self:web(true), "/usr/bin/python3 -m pip "
  lu.skipIf(self:spawn({ "sh", "-c", pip .. "-V" }).wait().exit_code ~= 0, "pip is not installed")
  local info, wheel = self.outside .. "/tiny-1.dist-info", "tiny-1-py3-none-any.whl"
  self:write(info .. "/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1\n")
  self:write(info .. "/WHEEL", "Wheel-Version: 1.0\n")
  local pack = "mkdir tiny; /usr/bin/python3 -m zipfile -c tiny/%s tiny-1.dist-info"
  self:sh(pack:format(wheel), { cwd = self.outside })
  local command = "PIP_CONFIG_FILE=/dev/null "
    .. pip
    .. "download tiny --cert ca.pem --retries 0 --no-cache-dir --disable-pip-version-check -i "
  self:only_if_listed(server, command .. server:url("/", "localhost"))
  lu.assertTrue(self:exists(wheel))
end

function suite:test_the_loopback_of_the_sandbox_stays_direct()
  self:needs_namespaces()
  self:needs("curl")
  self:needs("/usr/bin/python3")
  self:write("page", "inside")
  local command = [[read -r port < <(/usr/bin/python3 -I %s . | { head -1; cat >/dev/null; })
    curl -fsS localhost:$port/page 127.0.0.1:$port/page]]
  local script = self:write("server.py", self:read(scene.source .. "/tests/support/web_server.py"))
  local stdout, result = self:succeeds(policy(UNLISTED), command:format(script))
  lu.assertEquals({ stdout, #result.hints }, { "insideinside", 1 })
  lu.assertStrContains(result.hints[1], "ended with the command")
end

function suite:test_inherited_proxy_variables_are_overridden()
  self:needs_namespaces()
  local inherited = { env = { https_proxy = "http://example.com:1", NO_PROXY = "*" } }
  local command, url =
    'echo "$https_proxy $HTTP_PROXY $NO_PROXY"', "http://127.0.0.1:" .. proxy.PORT
  lu.assertEquals(
    self:succeeds(policy(LISTED), command, inherited),
    ("%s %s localhost,127.0.0.1,::1\n"):format(url, url)
  )
  lu.assertEquals(self:succeeds("{}", command, inherited), "http://example.com:1  *\n")
end

function suite:test_a_listed_name_for_the_loopback_is_not_enough()
  self:needs_namespaces()
  local command = PROXIED .. "curl -fsS " .. self:web():url("/page", "localhost")
  lu.assertStrContains(
    self:fails("error: 403", policy('{ "localhost" }'), command).hints[1],
    "loopback address"
  )
  lu.assertEquals(self:succeeds(policy(LISTED), command), "hello")
end

function suite:test_a_function_sees_the_request_and_refuses_if_it_breaks()
  self:needs_namespaces()
  local command = PROXIED .. "curl -fsS " .. self:web():url("/page")
  local asking = policy([[function(host, port, request)
    while request.meta.mode == "loop" do end
    return host == "127.0.0.1" and port > 0 and assert(request.meta.mode == "fine", "bad mode")
  end]])
  local function mode(name)
    return { flags = { "--set", "mode=" .. name } }
  end
  lu.assertEquals(self:succeeds(asking, command, mode("fine")), "hello")
  lu.assertStrContains(
    self:fails("error: 403", asking, command, mode("other")).hints[1],
    "bad mode"
  )
  lu.assertStrContains(self:run(asking, command, mode("loop")).hints[1], "was stopped")
end

function suite:test_a_function_from_a_hook_is_treated_alike()
  self:needs_namespaces()
  local command = PROXIED .. "curl -sS " .. self:web():url("/page")
  local template = [[{ run = function(plan, _, run)
    plan.sandbox.network = { allow = function(_, _, request)
      while request.meta.loop do end
      return true
    end }
    %s
  end }]]
  local spawning = [[local lx = require "luaexec"
    local out = lx.capture()
    lx.spawn({ argv = plan.argv, env = plan.env, sandbox = plan.sandbox, stdout = out }):wait()
    return { status = "ok", stdout = out:text() }]]
  for _, ending in ipairs({ "return run(plan)", spawning }) do
    local hooked = template:format(ending)
    lu.assertEquals(self:succeeds(hooked, command), "hello")
    local result = self:run(hooked, command, { flags = { "--set", "loop=1" } })
    lu.assertStrContains(result.message, "was stopped")
  end
end

function suite:test_urgent_data_does_not_jam_a_tunnel()
  self:needs_namespaces()
  local script = [[
import socket
tunnel = socket.create_connection(("127.0.0.1", %d))
tunnel.sendall(b"CONNECT 127.0.0.1:%d HTTP/1.1\r\n\r\n")
tunnel.recv(100)
tunnel.send(b"!", socket.MSG_OOB)
tunnel.sendall(b"GET /page HTTP/1.0\r\n\r\n")
print(tunnel.makefile().read())]]
  local argv = { "/usr/bin/python3", "-c", script:format(proxy.PORT, self:web().port) }
  lu.assertStrContains(self:succeeds(policy(LISTED), argv), "hello")
end

function suite:test_a_bad_pattern_is_an_error_in_the_policy()
  local result = self:run(policy('{ "https://example.com" }'), "true")
  lu.assertEquals(result.status, "error")
  lu.assertStrContains(result.message, "sandbox.network.allow")
end

return suite
