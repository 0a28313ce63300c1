-- Look-ups, and the proxy that the host is behind, in a network namespace of the test's own.
local lending = require "support.lending"
local login_server = require "support.login_server"
local lu = require "luaunit"
local lx = require "luaexec"
local scene = require "support.scene"

local tables = require "luaexec.base.tables"
local target = require "luaexec.net.target"
local upstream = require "luaexec.net.upstream"

local suite = lending.suite()

local SECRET = login_server.SECRET
local PROXY = "http://me%40corp:" .. SECRET .. "@127.0.0.1:3128"

local POLICY =
  [[{ timeout = "1m", capture = { redact = false }, audit = "../log", env = { secrets = "keep" },
  credentials = { { env = "TOKEN", hosts = { "api.example.test" } } },
  sandbox = { network = { allow = { "*.example.test", %s }, publish = { 3128 } } } }]]

local SQUID = [[
http_port 127.0.0.1:3128
hosts_file @/hosts
auth_param basic program /bin/sh @/check
acl known proxy_auth REQUIRED
acl banned dstdomain banned.example.test
http_access deny !known
http_access deny banned
http_access allow all
cache deny all
cache_mem 0
pinger_enable off
pid_filename none
cache_log @/cache.log
access_log stdio:@/access.log
]]

-- Only near.example.test has an address for luaexec; Squid knows the others too.
local NETWORK = [[
await() { until grep -qs "$1" "$2"; do test $SECONDS -lt 30; sleep 0.02; done; }
/usr/bin/python3 -I "$SUPPORT/name_server.py" near.example.test > names &
PORT=443 SECRET=none /usr/bin/python3 -I "$SUPPORT/login_server.py" outside $PWD/server.{pem,key} > secure &
PORT=80 SECRET=none /usr/bin/python3 -I "$SUPPORT/login_server.py" outside > plain &
await ready names; await 443 secure; await 80 plain
]]
local WITH_SQUID = 'squid -N -n "t$RANDOM$RANDOM" -f squid.conf & await Accepting cache.log\n'

-- Runs a command there. `variables` are luaexec's, separated by blanks.
function suite:on_island(setup, variables, command, more_hosts)
  self:needs_namespaces()
  for _, program in ipairs({ "bwrap", "curl", "/usr/bin/python3" }) do
    self:needs(program)
  end
  login_server.identity(self)
  local resolver = self:write(self.root .. "/resolv.conf", "nameserver 127.0.0.1\n")
  local script = "set -e; cd ..; rm -f names secure plain *.log\n%s%s cd workspace\n"
    .. 'export $VARIABLES; unset VARIABLES; setpriv --inh-caps=-all --ambient-caps=-all "$@"'
  -- stylua: ignore
  self.launcher = {
    "bwrap", "--dev-bind", "/", "/", "--tmpfs", "/dev/shm", "--ro-bind", resolver, lx.stat("/etc/resolv.conf").path,
    "--unshare-user", "--uid", "1000", "--unshare-net", "--cap-add", "CAP_NET_BIND_SERVICE",
    table.unpack(self.binds or {}),
  }
  tables.append(self.launcher, { "bash", "-c", script:format(NETWORK, setup), "island" })
  local env = { SUPPORT = scene.source .. "/tests/support", VARIABLES = variables .. " LC_ALL" }
  return self:succeeds(POLICY:format(more_hosts or ""), command, { env = env })
end

-- Nothing in the scene's files holds the password, which is the secret that is searched for.
function suite:behind_squid(variables, command, setup)
  self:needs("squid")
  self:write(self.root .. "/squid.conf", (SQUID:gsub("@", self.root)))
  self:write(
    self.root .. "/hosts",
    "127.0.0.1 api.example.test far.example.test near.example.test\n"
  )
  local check = [[while read -r user word; do
    test "$user $(echo $word | rev)" = "me@corp %s" && echo OK || echo ERR; done]]
  self:write(self.root .. "/check", check:format(SECRET:reverse()))
  return self:on_island((setup or "") .. WITH_SQUID, variables, command)
end

function suite:connections()
  local found, log = {}, self:read(self.root .. "/log"):match("[^\n]*\n$")
  for index, each in ipairs(lx.json.decode(log).connections) do
    found[index] = table.concat({ each.host, each.port, each.outcome, each.via }, " ")
  end
  table.sort(found)
  return found
end

local STATUS = "curl -sS -o /dev/null -w '%{http_code} ' "

function suite:test_the_relay_asks_the_name_server_about_allowed_names_only()
  local command = STATUS
    .. "http://near.example.test/next -o /dev/null http://far.example.test/ "
    .. "-o /dev/null http://example.org/"
  local stdout, result = self:on_island("", "", command, '"127.0.0.1"')
  lu.assertEquals(stdout, "200 502 403 ")
  lu.assertEquals(
    result.hints[1],
    "far.example.test is allowed, but does not resolve: it has no address"
  )
  lu.assertNotStrContains(self:read(self.root .. "/names"), "example.org")
end

-- The static program could load no module of the machine's, and must not need one.
function suite:test_names_resolve_whatever_nsswitch_conf_says()
  for _, sources in ipairs({
    "hosts: mdns4_minimal [NOTFOUND=return] absent [UNAVAIL=return]\n",
    "",
  }) do
    self.binds =
      { "--ro-bind", self:write(self.root .. "/nsswitch.conf", sources), "/etc/nsswitch.conf" }
    local stdout = self:on_island("", "", STATUS .. "http://near.example.test/next", '"127.0.0.1"')
    self.binds = nil
    lu.assertEquals(stdout, "200 ")
  end
end

function suite:test_a_commands_server_cannot_pass_for_the_hosts_proxy()
  local command = [[log=$(mktemp); /usr/bin/python3 -u -m http.server -b 127.0.0.1 3128 >$log 2>&1 &
    until test -s $log; do sleep 0.01; done; curl -sS http://far.example.test/; kill $!; cat $log]]
  local stdout = self:on_island("", "http_proxy=" .. PROXY, command)
  lu.assertStrContains(stdout, "since a command's server has its port")
  lu.assertNotStrContains(stdout, "GET")
end

function suite:test_squid_carries_tunnels_requests_and_credentials_and_its_password_is_nowhere()
  local lines = {
    "set -e; curl -fsS https://far.example.test/next http://far.example.test/next",
    'curl -fsS -H "Authorization: $TOKEN" https://api.example.test/next',
    "curl -sS http://banned.example.test/",
    self:search(),
  }
  local variables = ("TOKEN=a-lent-token https_proxy=%s HTTP_PROXY=%s"):format(PROXY, PROXY)
  local stdout = self:behind_squid(variables, table.concat(lines, "\n"))
  lu.assertStrContains(stdout, "Access Denied")
  lu.assertStrContains(self:read(self.root .. "/secure"), '"login": "a-lent-token"')
  lu.assertEquals(self:connections(), {
    "api.example.test 443 connected 127.0.0.1:3128",
    "banned.example.test 80 connected 127.0.0.1:3128",
    "far.example.test 443 connected 127.0.0.1:3128",
    "far.example.test 80 connected 127.0.0.1:3128",
  })
end

function suite:test_a_program_whose_settings_name_squid_gets_the_sandboxs_proxy()
  local command = STATUS
    .. "-x localhost:3128 http://far.example.test/next -o /dev/null http://example.org/"
  lu.assertEquals(self:behind_squid("all_proxy=" .. PROXY, command), "200 403 ")
  lu.assertNotStrContains(self:read(self.root .. "/access.log"), "example.org")
end

function suite:test_a_program_that_dials_by_itself_goes_through_squid_too()
  local command =
    [[curl -fsS --noproxy '*' -H "Authorization: $TOKEN" https://api.example.test/next \
    http://far.example.test/next http://far.example.test/next]]
  self:behind_squid("TOKEN=a-lent-token all_proxy=" .. PROXY, command)
  lu.assertStrContains(self:read(self.root .. "/secure"), '"login": "a-lent-token"')
  lu.assertEquals(self:connections(), {
    "api.example.test 443 connected 127.0.0.1:3128",
    "far.example.test 80 connected 127.0.0.1:3128",
  })
end

function suite:test_what_squid_refuses_is_a_502_and_an_internal_name_never_reaches_it()
  local command = STATUS
    .. "http://far.example.test/; curl -s https://banned.example.test/; "
    .. STATUS
    .. "http://near.example.test/"
  local stdout, result =
    self:behind_squid("http_proxy=me:wrong@127.0.0.1:3128 https_proxy=" .. PROXY, command)
  lu.assertEquals(stdout, "502 403 ")
  lu.assertStrContains(result.hints[1], "the host's proxy does not accept the login in http_proxy")
  lu.assertStrContains(
    result.hints[2],
    "banned.example.test:443 is allowed, but the host's proxy answered with 403"
  )
  lu.assertNotStrContains(self:read(self.root .. "/access.log"), "near")
end

function suite:test_a_credential_is_not_sent_through_a_proxy_without_tls()
  local command = 'curl -fsS -H "Authorization: $TOKEN" http://api.example.test/next'
  local _, result = self:behind_squid("TOKEN=a-lent-token http_proxy=" .. PROXY, command)
  lu.assertEquals(result.hints, {
    "the credential TOKEN was not sent to api.example.test:80, since the request did not use TLS",
  })
  lu.assertStrMatches(self:read(self.root .. "/plain"), '.*"path": "/next".*')
  lu.assertNotStrContains(self:read(self.root .. "/plain"), "a-lent-token")
end

function suite:test_a_proxy_is_spoken_to_with_tls_if_its_url_says_so()
  local front =
    "socat OPENSSL-LISTEN:3129,bind=127.0.0.1,fork,verify=0,cert=server.pem,key=server.key TCP:127.0.0.1:3128 &"
  self:needs("socat")
  local variables = "TOKEN=a-lent-token all_proxy="
    .. PROXY:gsub("^http", "https"):gsub("3128", "3129")
  local command =
    'curl -fsS -H "Authorization: $TOKEN" https://api.example.test/next http://far.example.test/next'
  self:behind_squid(variables, command, front)
  lu.assertStrContains(self:read(self.root .. "/secure"), '"login": "a-lent-token"')
  lu.assertEquals(self:connections()[2], "far.example.test 80 connected 127.0.0.1:3129")
end

function suite:test_the_loopback_is_reached_directly_and_a_dead_proxy_is_named()
  local command = STATUS .. "http://near.example.test/next -o /dev/null http://far.example.test/"
  local stdout, result = self:on_island("", "http_proxy=" .. PROXY, command, '"127.0.0.1"')
  lu.assertEquals(stdout, "200 502 ")
  lu.assertStrContains(result.hints[1], "the host's proxy 127.0.0.1:3128 is out of reach")
end

local function find(variables, authority)
  return upstream.find(function(name)
    return variables[name]
  end, "https", target.parse(authority))
end

function suite.test_no_proxy_exempts_domains_addresses_and_ranges()
  for entries, hosts in pairs({
    ["Example.com"] = { "example.com:1 a.example.com:2", "badexample.com:1" },
    [" .a.test, *.b.test ,"] = { "a.test:1 x.a.test:1 x.b.test:1", "c.test:1" },
    ["a.test:443 [::2]:443 ::3"] = { "a.test:443 [::2]:443 [::3]:1", "a.test:80 [::2]:80" },
    ["10.0.0.0/8,fd00::/8,11.0.0.1"] = {
      "10.9.9.9:1 [fd00::1]:1 11.0.0.1:1",
      "11.0.0.2:1 a.test:1",
    },
    ["<local>,10.0.0.0/99,a/8"] = { "", "10.0.0.0:1 a.test:1" },
    ["*"] = { "a.test:1 10.0.0.1:1", "" },
  }) do
    for index, authorities in ipairs(hosts) do
      for authority in authorities:gmatch("%S+") do
        lu.assertEquals(
          find({ HTTPS_PROXY = "p:1", NO_PROXY = entries }, authority) ~= nil,
          index == 2,
          authority
        )
      end
    end
  end
end

function suite.test_a_proxys_url_is_read_as_people_write_it_and_never_quoted()
  for url, expected in pairs({
    ["proxy:3128"] = { host = "proxy", port = 3128, is_tls = false },
    ["HTTPS://Proxy/ \r"] = { host = "proxy", port = 443, is_tls = true },
    ["http://a:p@s/s@proxy/"] = { host = "proxy", port = 80, is_tls = false, login = "a:p@s/s" },
  }) do
    lu.assertEquals(find({ https_proxy = url, HTTPS_PROXY = "other" }, "a.test:1"), expected)
  end
  lu.assertEquals({ find({ https_proxy = "", all_proxy = "socks5://p" }, "a.test:1") }, {})
  for _, url in ipairs({ "socks5://a:hunter2@p", "http://a:hunter2@p:x", "http://a:hunter2" }) do
    local found, problem = find({ https_proxy = url }, "a.test:1")
    lu.assertEquals(
      { found, problem:match("^luaexec's own https_proxy is "), problem:find("hunter2") },
      { nil, "luaexec's own https_proxy is " }
    )
  end
end

return suite
