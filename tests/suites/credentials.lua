-- Credentials with curl in a real sandbox, against servers on the loopback, in every test bed.
local lending = require "support.lending"
local login_server = require "support.login_server"
local lu = require "luaunit"
local lx = require "luaexec"
local scene = require "support.scene"

local base64 = require "luaexec.base.base64"
local stand_in_for = require "luaexec.secrets.stand_in"

local suite = lending.suite()

local SECRET = login_server.SECRET
local logins, policy = lending.logins, lending.policy

-- It goes by the proxy, which no_proxy would keep it from for these servers. Other clients dial.
local CURL = 'curl -sS --noproxy "" -H "Authorization: Bearer $TOKEN" '
local STATUS = CURL .. "-o /dev/null -w '%{http_code} ' "

local function at(server, path)
  return "'" .. server:url(path, "localhost") .. "' "
end

local function occurrences(text, part)
  return select(2, text:gsub(part:gsub("%W", "%%%0"), ""))
end

function suite:test_the_server_gets_the_real_value_and_the_command_a_stand_in()
  local server = self:server()
  local stdout = self:lends('echo "$TOKEN"; ' .. CURL .. at(server, "/page"))
  lu.assertStrMatches(stdout, "ghp_" .. ("%w"):rep(#SECRET - 4) .. "\nhello")
  lu.assertEquals(logins(server), { true })
end

function suite:test_the_search_finds_a_value_that_the_command_is_given()
  self:server()
  local kept = '{ env = { keep = { "TOKEN" } }, sandbox = { write = { "." } } }'
  local stderr =
    self:fails(1, kept, "echo $TOKEN | base64 > copy; " .. self:search() .. "; exit").stderr
  lu.assertStrMatches(stderr, ".*/environ.*/mem.*/copy")
end

function suite.test_a_stand_in_has_the_shape_of_its_secret_and_no_more_of_it()
  for secret, shape in pairs({
    ["github_pat_" .. ("Ab1"):rep(8)] = "github_pat_%w+",
    ["sk-ant-api03-" .. ("Ab1"):rep(8)] = "sk%-ant%-api03%-%w+",
    ["AKIA" .. ("AB12"):rep(4)] = "AKIA[%u%d]+",
    ["Bearer " .. ("0a1f"):rep(8)] = "Bearer %x+",
    ["eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2ln"] = "eyJ%w+%.%w+%.%w+",
    ["p@ss/w0rd!"] = "%w+",
  }) do
    local stand_in = stand_in_for(secret)
    lu.assertStrMatches(stand_in, shape)
    lu.assertEquals({ #stand_in, stand_in:sub(-10) == secret:sub(-10) }, { #secret, false })
  end
  lu.assertNotStrContains(stand_in_for("purple-monkey-dishwasher-1234"), "purple")
end

function suite:test_basic_auth_is_swapped_both_ways()
  local server = self:server()
  local stdout = self:lends(
    'printf me:$TOKEN | base64 -w0; echo; curl -sSi -u "me:$TOKEN" ' .. at(server, "/headers")
  )
  lu.assertEquals({ occurrences(stdout, stdout:match("%S+")), logins(server) }, { 3, { true } })
end

function suite:test_an_echo_shows_the_stand_in_however_it_is_sent()
  local server = self:server()
  for _, how in ipairs({
    "/headers'",
    "/headers?split'",
    "/headers?gzip' --compressed",
    "/headers?split' -0",
  }) do
    local stdout = self:lends(("echo $TOKEN; %s -i '%s"):format(CURL, server:url(how, "localhost")))
    lu.assertEquals(occurrences(stdout, stdout:match("%S+")), 4, how .. stdout)
  end
  lu.assertEquals(logins(server), { true, true, true, true })
end

function suite:test_a_client_that_takes_no_gzip_gets_packed_bytes_as_they_are_or_not_at_all()
  local server = self:server()
  lu.assertEquals(self:lends(CURL .. at(server, "/archive") .. "| gunzip"), "hellogh")
  local stdout, result = self:lends(CURL .. at(server, "/headers?gzip") .. "| wc -c")
  lu.assertEquals(stdout, "0\n")
  lu.assertStrContains(result.hints[1], "was cut off, since it held a credential")
end

function suite:test_an_answer_whose_tls_was_cut_does_not_pass_for_a_whole_one()
  local client = [[printf 'GET /unsized?%s HTTP/1.1\r\nHost: a\r\n\r\n' |
    openssl s_client -quiet -proxy ${https_proxy#*//} -connect localhost:%d 2>&1 |
    grep -o 'hello\|unexpected eof' | sort;]]
  local port = self:server().port
  local stdout = self:lends(client:format("closed", port) .. client:format("cut", port))
  lu.assertEquals(stdout, "hello\nhello\nunexpected eof\n")
end

function suite:test_a_login_that_is_base64_already_is_lent()
  local server = self:server()
  self.env.TOKEN = base64.encode("me:" .. SECRET)
  self:lends(CURL:gsub("Bearer", "Basic") .. at(server, "/headers"))
  lu.assertEquals(logins(server), { true })
end

function suite:test_a_token_is_hidden_in_either_half_of_a_login_and_a_word_in_neither()
  local server = self:server()
  local entry =
    'header = "Authorization", hosts = { "localhost" }, value = function() return %q end'
  for login, shown in pairs({
    [SECRET .. ":"] = "x+ artifactory",
    [SECRET .. ":x-oauth-basic"] = "x+ artifactory",
    ["artifactory:" .. SECRET] = "x+ artifactory",
    ["me:artifactory"] = ".* artifactory",
  }) do
    local page = at(server, "/headers?" .. SECRET .. "+artifactory")
    local lent = policy(entry:format("Basic " .. base64.encode(login)))
    local stdout = self:succeeds(lent, "curl -sS " .. page .. "| sed -n '1{s/.*?//; s/+/ /p}'")
    lu.assertStrMatches(stdout, shown .. "\n")
  end
end

function suite:test_roots_that_a_command_can_change_vouch_for_no_server()
  local server = self:server()
  self:sh("cp ../root.pem mine.pem; ln -s ../root.pem link.pem")
  for _, name in ipairs({ "mine.pem", "link.pem" }) do
    self.env.SSL_CERT_FILE = self.workspace .. "/" .. name
    local others = STATUS .. server:url("/page") -- whose TLS is not opened
    lu.assertEquals(self:lends(STATUS .. at(server, "/page") .. ";" .. others), "502 401 ")
  end
  local own = policy('env = "TOKEN", hosts = { "localhost" }, roots = "mine.pem"')
  lu.assertStrContains(self:run(own, "true").message, "since commands can change them")
  local protected = own:gsub("write =", 'protect = { "mine.pem" }, %0')
  lu.assertEquals(self:lends(STATUS .. at(server, "/page"), protected), "200 ")
end

function suite:test_an_answer_that_cannot_be_searched_is_withheld()
  local stdout, result = self:lends(STATUS .. at(self:server(), "/headers?br"))
  lu.assertEquals(stdout, "502 ")
  lu.assertStrContains(result.hints[1], "packed in a way that could hide a credential")
end

function suite:test_another_host_gets_the_stand_in_and_its_own_tls()
  local server, other = self:server(), self:server()
  local mine = policy(('env = "TOKEN", hosts = { "localhost:%d" }'):format(server.port))
  local follow = CURL
    .. "--location-trusted -o /dev/null "
    .. at(server, "/redirect?" .. other:url("/page", "localhost"))
  local false_host = STATUS
    .. ("-H 'Host: localhost:%d' "):format(server.port)
    .. at(other, "/page")
  local issuer = "curl -sv %s 2>&1 | grep -o 'issuer: .*'"
  local lines =
    { follow, false_host, issuer:format(at(server, "/")), issuer:format(at(other, "/")) }
  lu.assertEquals(
    self:lends(table.concat(lines, "\n"), mine),
    "401 issuer: CN=luaexec sandbox CA\nissuer: CN=root\n"
  )
  lu.assertEquals({ logins(server), logins(other) }, { { true, false }, { false, false, false } })
end

function suite:test_tls_for_another_protocol_than_http_is_not_opened()
  local command =
    "openssl s_client -proxy ${https_proxy#*//} -connect localhost:%d -alpn %s </dev/null 2>&1 | grep ^issuer"
  local port = self:server().port
  local stdout =
    self:lends(command:format(port, "h2") .. ";" .. command:format(port, "h2,http/1.1"))
  lu.assertStrMatches(stdout, "issuer=CN ?= ?root\nissuer=CN ?= ?luaexec sandbox CA\n")
end

function suite:test_a_request_names_the_host_that_was_connected_to()
  local server = self:server()
  self:lends(
    CURL .. "-H 'Host: example.com' --request-target https://example.com/page " .. at(server, "/")
  )
  local seen = server.seen()[1]
  lu.assertEquals({ seen.host, seen.path }, { "localhost:" .. server.port, "/page" })
end

function suite:test_a_server_whose_certificate_is_wrong_gets_nothing()
  local server = self:server()
  self.env.SSL_CERT_FILE = nil
  local command = "export SSL_CERT_FILE="
    .. self.root
    .. "/root.pem; "
    .. STATUS
    .. "-k "
    .. at(server, "/page")
  local stdout, result = self:lends(command)
  lu.assertStrContains(
    result.hints[1],
    "TLS with it failed: unable to get local issuer certificate"
  )
  lu.assertEquals({ stdout, server.seen() }, { "502 ", {} })
  local with_roots = policy('env = "TOKEN", hosts = { "localhost" }, roots = "../root.pem"')
  lu.assertEquals(self:lends(command, with_roots), "200 ")
  self.env.SSL_CERT_DIR = self.root .. "/roots"
  self:sh([[mkdir ../roots; sed '1s/^/\xef\xbb\xbf/; s/$/\r/' ../root.pem > ../roots/0123abcd.0]])
  lu.assertEquals(self:lends(command), "200 ")
end

function suite:test_a_certificate_for_another_name_is_refused()
  self:needs("openssl")
  login_server.identity(self)
  self:sh(
    [[openssl req -x509 -key server.key -subj /CN=server -CA root.pem -CAkey root.key \
    -addext subjectAltName=DNS:other.test -out server.pem]],
    { cwd = self.root }
  )
  local server = self:server()
  local both = policy('env = "TOKEN", hosts = { "localhost", "127.0.0.1" }')
  local _, result =
    self:lends(STATUS .. at(server, "/page") .. ";" .. STATUS .. server:url("/page"), both)
  lu.assertStrMatches(table.concat(result.hints), ".*hostname mismatch.*IP address mismatch")
  lu.assertEquals(server.seen(), {})
end

function suite:test_a_program_with_roots_of_its_own_gets_a_hint()
  local command = CURL
    .. "--capath /none --cacert ../root.pem "
    .. at(self:server(), "/page")
    .. "|| { sleep 0.2; exit 60; }"
  lu.assertStrContains(
    self:fails(60, policy(), command).hints[1],
    "has to trust the roots in $SSL_CERT_FILE"
  )
end

function suite:test_a_program_that_knows_only_the_systems_roots_trusts_the_relay()
  self:needs_namespaces()
  lu.skipIf(
    not self:exists("/etc/ssl/certs/ca-certificates.crt"),
    "the system's roots are elsewhere"
  )
  local command = CURL
    .. "--cacert /etc/ssl/certs/ca-certificates.crt "
    .. at(self:server(), "/page")
  lu.assertEquals(self:lends(command), "hello")
end

function suite:test_without_tls_a_listed_loopback_address_gets_it()
  local server = self:server({ is_plain = true })
  local listed = policy('env = "TOKEN", hosts = { "127.0.0.1" }')
  local commands = STATUS .. server:url("/page") .. ";" .. STATUS .. "-p " .. server:url("/page")
  lu.assertEquals(
    { self:lends(commands, listed), (self:lends(commands)) },
    { "200 200 ", "401 401 " }
  )
end

function suite:test_a_program_that_dials_by_itself_gets_it_too()
  local secure, plain = self:server(), self:server({ is_plain = true })
  local get = 'curl -sS --noproxy "*" -u "me:$TOKEN" '
  local command = get .. at(secure, "/page") .. at(plain, "/page") .. secure:url("/page")
  lu.assertEquals(self:lends(command), "hellohellohello")
  lu.assertEquals(plain.seen()[1].host, "localhost:" .. plain.port)
end

function suite:test_allow_judges_each_request_and_the_audit_record_has_each()
  local server = self:server()
  local judged = policy(
    [[env = "TOKEN", hosts = { "localhost" }, allow = function(method, path, request)
    return method == "GET" and path:match("^/page") and request.command ~= nil
  end]],
    ("audit = %q"):format(self.root .. "/log")
  )
  local lines = {
    STATUS .. at(server, "/p%61ge?x=1") .. "-o /dev/null " .. at(server, "/page"),
    STATUS .. "-X DELETE " .. at(server, "/page"),
    STATUS .. "-H 'X-HTTP-Method-Override: delete' " .. at(server, "/page"),
    STATUS .. "--path-as-is " .. at(server, "/page/%2e%2e/other"),
  }
  local stdout, result = self:lends(table.concat(lines, "\n"), judged)
  lu.assertEquals({ stdout, logins(server) }, { "200 200 403 403 403 ", { true, true } })
  lu.assertEquals(server.seen()[1].client, server.seen()[2].client)
  lu.assertStrMatches(
    result.hints[1],
    "the credential TOKEN was refused for DELETE localhost:%d+/page: .*"
  )
  local log, uses = self:read(self.root .. "/log"), {}
  for index, use in ipairs(lx.json.decode(log).credentials) do
    uses[index] =
      table.concat({ use.name, use.outcome, use.method, use.host, use.path, use.count }, " ")
  end
  lu.assertEquals(uses, {
    "TOKEN used GET localhost /page 2",
    "TOKEN refused DELETE localhost /page 2",
    "TOKEN refused GET localhost /page/../other 1",
  })
  lu.assertNotStrContains(log, SECRET)
end

function suite:test_an_allow_that_breaks_refuses_and_says_why()
  local server = self:server()
  for code, said in pairs({
    ['error("oops")'] = "oops",
    ['return "no"'] = "true or false, not a string",
  }) do
    local broken =
      policy(('env = "TOKEN", hosts = { "localhost" }, allow = function() %s end'):format(code))
    local stdout, result = self:lends(STATUS .. at(server, "/page"), broken)
    lu.assertEquals(stdout, "403 ")
    lu.assertStrContains(result.hints[1], said)
  end
  lu.assertEquals(server.seen(), {})
end

function suite:test_a_file_is_a_source_as_it_was_saved_and_is_hidden()
  local server = self:server()
  self.env.TOKEN = nil
  local from_file = policy('env = "TOKEN", file = "token", hosts = { "localhost" }')
  for _, saved in ipairs({ "%s", "%s\n", "\xef\xbb\xbf%s\r\n\r\n", " %s \n" }) do
    self:write("token", saved:format(SECRET))
    lu.assertEquals(self:lends(CURL .. at(server, "/page"), from_file), "hello")
  end
  lu.assertStrContains(self:succeeds("{ capture = { redact = false } }", "cat token"), SECRET)
end

function suite:test_a_function_gives_a_header_for_the_nearest_path()
  local server = self:server()
  local entry =
    'header = "Authorization", hosts = { "localhost" }, path = "%s", value = function() return %s end'
  local entries = entry:format("/", '"Bearer the-wrong-one"')
    .. " }, { "
    .. entry:format("/page", '"Bearer " .. os.getenv("TOKEN")')
  local command = STATUS
    .. at(server, "/page")
    .. "; curl -sS "
    .. at(server, "/pages")
    .. "; curl -sS "
    .. at(server, "/headers")
  lu.assertNotStrContains(self:lends(command, policy(entries)), "the-wrong-one")
  local seen = server.seen()
  lu.assertEquals({ seen[1].login, seen[2].login }, { SECRET, "the-wrong-one" })
end

function suite:test_a_query_and_a_body_get_the_value_only_if_the_policy_says_so()
  local server = self:server()
  local command = ('curl -sS -d "key=$TOKEN" "%s?key=$TOKEN"; echo " $TOKEN"'):format(
    server:url("/headers", "localhost")
  )
  self:lends(command)
  local stdout = self:lends(
    command,
    policy('env = "TOKEN", hosts = { "localhost" }, also_in = { "query", "body" }')
  )
  lu.assertEquals(occurrences(stdout, stdout:match("(%S+)\n$")), 3)
  local seen = server.seen()
  lu.assertEquals({ seen[1].body:find(SECRET), seen[1].path:find(SECRET) }, {})
  lu.assertEquals({ seen[2].body, seen[2].path }, { "key=" .. SECRET, "/headers?key=" .. SECRET })
end

function suite:test_a_header_that_servers_publish_keeps_the_stand_in()
  local server = self:server()
  self:lends(CURL .. '-H "Content-Type: $TOKEN" ' .. at(server, "/headers"))
  lu.assertStrMatches(server.seen()[1].type, "ghp_%w+")
  lu.assertEquals({ server.seen()[1].type == SECRET, logins(server) }, { false, { true } })
end

function suite:test_the_value_is_kept_from_other_variables_and_from_output()
  self:server()
  self.env.TOKEN, self.env.PLAIN, self.env.ADDRESS = nil, "7c1d9e4b20aa", "x=7c1d9e4b20aa"
  self:write("copy", "7c1d9e4b20aa")
  local stdout = self:succeeds(
    '{ credentials = { { env = "PLAIN", hosts = { "localhost" } } } }',
    'test "$ADDRESS" = "x=$PLAIN" && ! grep $PLAIN copy && cat copy'
  )
  lu.assertEquals({ stdout, (self:succeeds("{}", "cat copy")) }, { "[REDACTED]", "7c1d9e4b20aa" })
end

function suite:test_a_source_without_a_value_is_left_out()
  local absent = [[{ credentials = { { env = "NONE", hosts = { "localhost" } },
    { env = "ALSO", file = "missing", hosts = { "localhost" } } } }]]
  local roots = "cat /etc/ssl/certs/ca-certificates.crt | cksum"
  lu.assertEquals(self:succeeds(absent, "echo ${NONE-}${ALSO-}; " .. roots), "\n" .. self:sh(roots))
end

function suite:test_what_cannot_work_is_an_error_that_does_not_quote_the_value()
  local entry = '{ %s credentials = { { env = "TOKEN", hosts = { "localhost" }, %s } } }'
  self.env.TOKEN = SECRET
  self:write("two", SECRET .. "\n" .. SECRET)
  for said, text in pairs({
    ["one line"] = entry:format("", 'file = "two"'),
    ["shorter than 8 bytes"] = entry:format("", 'value = function() return "abc" end'),
    ["a string or nil, not a table"] = entry:format("", "value = function() return {} end"),
    ["has no sandbox"] = entry:format("sandbox = false,", ""),
  }) do
    local result = self:run(text, "touch ran")
    lu.assertEquals({ result.status, self:exists("ran") }, { "error", false })
    lu.assertStrContains(result.message, said)
    lu.assertNotStrContains(result.message, SECRET)
  end
end

function suite:test_the_whole_network_goes_through_the_proxy_and_no_network_stays_none()
  local server = self:server()
  local text =
    '{ sandbox = { network = %s }, credentials = { { env = "TOKEN", hosts = { "localhost" } } } }'
  self:fails(7, text:format("false"), CURL .. at(server, "/page"))
  lu.assertEquals(self:lends(CURL .. at(server, "/page"), text:format("true")), "hello")
end

function suite:test_events_arrive_as_they_are_sent()
  local server = self:server()
  local command = CURL
    .. "-N "
    .. at(server, "/events")
    .. "| { read first; curl -sS "
    .. at(server, "/next")
    .. '; echo "$first"; grep -c "data: $TOKEN"; }'
  lu.assertEquals(self:lends(command), "data: first\n1\n")
end

function suite:test_a_websocket_flows_and_its_frames_are_swapped()
  local server = self:server()
  self:write(
    "client.py",
    [[
import http.client, os, sys
from urllib.parse import urlsplit
link = http.client.HTTPSConnection(urlsplit(os.environ["https_proxy"]).netloc)
link.set_tunnel("localhost", int(sys.argv[1]))
link.request("GET", "/socket", headers={"Authorization": os.environ["TOKEN"], "Upgrade": "websocket",
    "Connection": "Upgrade", "Sec-WebSocket-Key": "a2V5"})
frames = link.sock.makefile("rb")
while frames.readline().strip():
    pass
def message():
    text, flags = b"", 0
    while flags & 0x88 != 0x80:
        flags, size = frames.read(2)
        text += frames.read(size)
    return text.decode()
print(message() == os.environ["TOKEN"])
link.sock.sendall(b"\x81\x82\0\0\0\0hi")
print(message())]]
  )
  lu.assertEquals(self:lends("/usr/bin/python3 client.py " .. server.port), "True\nhi\n")
  lu.assertEquals(logins(server), { true })
end

function suite:test_large_bodies_arrive_whole_in_both_directions()
  local post = CURL .. "--data-binary @big " .. at(self:server(), "/echo")
  self:sh("head -c 20000000 /dev/urandom > big")
  self:lends(
    post .. "| cmp - big\n" .. post .. "-H 'Transfer-Encoding: chunked' | cmp - big; rm big"
  )
end

function suite:test_nothing_is_left_in_the_state_folder()
  self:lends(CURL .. at(self:server(), "/page"))
  lu.assertEquals(self:sh("find ~/.local/state/luaexec -name 'once-*'"), "")
end

function suite:relay_of(running)
  local script =
    "for p in $(pgrep -x luaexec-relay); do grep -l 'PPid:.%s$' /proc/$p/status || true; done"
  return self:sh(script:format(running)):match("%d+")
end

function suite:test_a_relay_that_dies_ends_the_network_and_the_result_says_so()
  local get = CURL .. at(self:server(), "/page")
  local running = self:begin(policy(), "a", get, get)
  local relay = self:relay_of(
    self:sh("pgrep -f '^" .. scene.program .. " " .. self.root .. "' | head -1"):match("%d+")
  )
  lu.assertStrMatches(
    self:read("/proc/" .. relay .. "/status"),
    ".*CapPrm:\t0+\n.*NoNewPrivs:\t1\nSeccomp:\t2\n.*"
  )
  self:sh("kill -KILL " .. relay .. "; touch a.go")
  local outcome = running.wait()
  lu.assertEquals({ outcome.stdout, outcome.exit_code }, { "hello", 56 })
  lu.assertStrContains(
    outcome.stderr,
    "relay has ended, and with it the network: it got the signal KILL"
  )
end

return suite
