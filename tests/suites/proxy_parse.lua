-- Addresses, patterns, HTTP heads and the gate, as pure functions: nothing here opens a socket.
local lu = require "luaunit"
require "luaexec"

local address = require "luaexec.net.address"
local gate = require "luaexec.net.gate"
local http = require "luaexec.relay.http"
local pattern = require "luaexec.net.pattern"
local target = require "luaexec.net.target"

local suite = {}

local CLASSES = {
  loopback = [[127.0.0.1 127.255.255.255 0.0.0.0 0 2130706433 0x7f.1 0X7F000001 0177.0.0.1 127.1
    ::1 :: 0:0:0:0:0:0:0:1 ::ffff:127.0.0.1 ::FFFF:7f00:1 64:ff9b::127.0.0.1 2002:7f00:1::]],
  private = [[10.0.0.0 10.255.255.255 172.16.0.0 172.31.255.255 192.168.1.1 100.64.0.0 012.1
    100.127.255.255 168.63.129.16 fc00:: fdff::1 fec0::1 ::ffff:10.0.0.1 64:ff9b::a00:1
    64:ff9b:1::808:808 2002:c0a8:101::1]],
  ["link-local"] = [[169.254.0.0 169.254.169.254 0xa9fea9fe fe80::1 febf::1 ::ffff:169.254.0.1
    64:ff9b::169.254.0.1]],
  multicast = "224.0.0.1 239.255.255.255 ff02::1",
  reserved = [[192.0.0.192 192.0.2.1 198.18.0.0 198.19.255.255 198.51.100.1 203.0.113.1 240.0.0.0
    255.255.255.255 ::2 ::127.0.0.1 ::ffff:0:127.0.0.1 100::1 2001::1 2001:db8::1 3fff::1 4000::]],
  public = [[1.0.0.0 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 126.255.255.255 128.0.0.0
    169.253.255.255 169.255.0.0 172.15.255.255 172.32.0.0 192.167.255.255 192.169.0.0 198.20.0.0
    223.255.255.255 2001:200::1 2600::1 ::ffff:11.0.0.1 64:ff9b::11.0.0.1 2002:b00:1::]],
}

function suite.test_every_spelling_of_an_address_has_its_class()
  for class, texts in pairs(CLASSES) do
    for text in texts:gmatch("%S+") do
      lu.assertEquals(address.class(assert(address.parse(text), text).bytes), class, text)
    end
  end
end

function suite.test_an_address_has_one_text()
  for text, expected in pairs({
    ["2130706433"] = "127.0.0.1",
    ["0x7f.1"] = "127.0.0.1",
    ["010.1.257"] = "8.1.1.1",
    ["::ffff:7f00:1"] = "127.0.0.1",
    ["0:0:0:0:0:0:0:0"] = "::",
    ["2001:0DB8:0:0:1:0:0:1"] = "2001:db8::1:0:0:1",
    ["1:0:0:2:0:0:0:3"] = "1:0:0:2::3",
    ["1::3:4:5:6:7:8"] = "1:0:3:4:5:6:7:8",
    ["10:0:0:0:0:0:0:0"] = "10::",
  }) do
    lu.assertEquals(address.parse(text).text, expected)
  end
end

function suite.test_what_only_resembles_an_address_is_none()
  local texts = [[. 1. .1 1..2 1.2.3.4.5 1.2.3.4. 256.1 1.2.3.256 1.2.65536 4294967296 08 0x 0xg -1
    18446744075840258049 0x1000000007f000001 1e3 : ::: 1::2::3 :1 1: 1:2:3:4:5:6:7 12345:: g::
    1:2:3:4:5:6:7:8:9 1::2:3:4:5:6:7:8 ::1.2.3 ::01.2.3.4 1.2.3.4:: fe80::1%lo]]
  for text in texts:gmatch("%S+") do
    lu.assertNil(address.parse(text), text)
  end
  lu.assertNil(address.parse(""))
end

local function allows(entry, authority)
  local wanted = assert(target.parse(authority), authority)
  return pattern.any({ entry })(wanted.host, wanted.port)
end

function suite.test_a_pattern_matches_its_hosts_and_no_others()
  for _, case in ipairs({
    { "example.com", "example.com:1 EXAMPLE.com.:443", "a.example.com:1 example.com.example:1" },
    { "Example.COM.:443", "example.com:443", "example.com:80" },
    { "*.example.com", "a.example.com:1 a.b.example.com.:2", "example.com:1 badexample.com:1" },
    { "*.example.com:443", "a.example.com:443", "a.example.com:444" },
    { "127.0.0.1:80", "0x7f.1:80 [::ffff:127.0.0.1]:80", "127.0.0.2:80 localhost:80 [::1]:80" },
    { "::1", "[0::0:1]:5", "127.0.0.1:5" },
    { "[::1]:5", "[::1]:5", "[::1]:6" },
  }) do
    for authority in case[2]:gmatch("%S+") do
      lu.assertTrue(allows(case[1], authority), authority)
    end
    for authority in case[3]:gmatch("%S+") do
      lu.assertFalse(allows(case[1], authority), authority)
    end
  end
end

function suite.test_a_doubtful_pattern_is_invalid()
  local texts = [[* *. *:443 *example.com a.*.com *.*.com .example.com a..com example.com.. -a.com
    example.com: example.com:0 example.com:65536 example.com:+1 example.com:http http://example.com
    example.com/a a@example.com 10.0.0.0/8 010.0.0.1 10.1 2130706433 *.0.0.1 *.[::1] [127.0.0.1]
    [::1 [::1]5 a.1 a.0x1 é.com]]
  for text in texts:gmatch("%S+") do
    lu.assertNil(pattern.parse(text), text)
  end
  for _, text in ipairs({ "", "a b", "a\0", "a\n", ("a"):rep(64), ("a."):rep(127) .. "a" }) do
    lu.assertNil(pattern.parse(text), text)
  end
end

local function head(...)
  return table.concat({ ... }, "\r\n") .. "\r\n\r\n"
end

function suite.test_a_request_is_written_anew_for_the_checked_host()
  local request = http.parse_request(
    head(
      "POST HTTP://Example.com.:81?q#part HTTP/1.1",
      "Host: other.example",
      "hOST: third.example",
      "Proxy-Authorization: x",
      "Connection: keep-alive, X-Mine, Content-Length",
      "X-Mine: 1",
      "Upgrade: h2c",
      "Content-Length:  007 ",
      "Accept: */*"
    )
  )
  lu.assertEquals(
    http.format_request(request, "http"),
    head("POST /?q HTTP/1.1", "Host: example.com:81", "Accept: */*", "Content-Length: 7")
  )
end

function suite.test_connect_takes_an_ipv6_address_and_bare_line_feeds()
  local wanted = http.parse_request("CONNECT [0::1]:443 HTTP/1.0\nA: b\n\n").target
  lu.assertEquals({ wanted.host, wanted.port }, { "::1", 443 })
end

function suite.test_a_request_with_two_readings_is_refused()
  local get = "GET http://example.com/ HTTP/1.1"
  lu.assertNotNil(http.parse_request(head(get, "Content-Length: 1")))
  for _, text in ipairs({
    head(get, "Content-Length: 1", "Content-Length: 1"),
    head(get, "Content-Length: 1", "Transfer-Encoding: chunked"),
    head(get, "Content-Length: +1"),
    head(get, "Content-Length: 18446744073709551617"),
    head(get, "Transfer-Encoding: gzip, chunked"),
    head(get, "Host : example.com"),
    head(get, "A: b", " folded"),
    head(get, "A: b\rHost: other.example"),
    head(get, "A: \0"),
    head("GET / HTTP/1.1", "Host: example.com"),
    head("GET https://example.com/ HTTP/1.1"),
    head("GET http://example.com@/ HTTP/1.1"),
    head("CONNECT a@example.com:443 HTTP/1.1"),
    head("GET http://example.com\\.other.example/ HTTP/1.1"),
    head("GET http://example.com/ a HTTP/1.1"),
    head("CONNECT example.com HTTP/1.1"),
    head("PRI * HTTP/2.0"),
    get .. "\r\n",
    "",
  }) do
    local request, refusal = http.parse_request(text)
    lu.assertEquals({ request, refusal and refusal.status }, { nil, 400 }, text)
  end
  lu.assertEquals(select(2, http.parse_request(head(get .. ("\r\nA: b"):rep(257)))).status, 431)
end

function suite.test_a_user_and_password_are_dropped_from_the_url()
  local request = http.parse_request(head("GET http://example.com:p@ss@other.example/@ HTTP/1.1"))
  lu.assertEquals(request.target.host, "other.example")
  lu.assertStrContains(
    http.format_request(request, "http"),
    "GET /@ HTTP/1.1\r\nHost: other.example\r\n"
  )
end

function suite.test_a_chunk_size_is_plain_hexadecimal()
  lu.assertEquals({ http.chunk_size("1F\r\n"), http.chunk_size("a ;b=c\r\n") }, { 31, 10 })
  for _, line in ipairs({ "", "\r\n", "-1\r\n", "0x1\r\n", "1 2\r\n", "10000000000000001\r\n" }) do
    lu.assertNil(http.chunk_size(line), line)
  end
end

-- What the gate says to example.com:443 if that has these addresses.
local function admitted(allow, texts)
  local resolver, found = {}, {}
  function resolver.resolve()
    for text in texts:gmatch("%S+") do
      found[#found + 1] = address.parse(text)
    end
    return found
  end
  local kept, refusal = gate(
    pattern.any(allow),
    resolver,
    target.parse("example.com:443"),
    function(plea)
      return plea.reason
    end
  )
  for index, each in ipairs(kept or {}) do
    kept[index] = each.text
  end
  return kept and table.concat(kept, " ") or refusal.status
end

function suite.test_a_name_leads_to_an_internal_address_only_if_that_is_listed()
  for class, texts in pairs(CLASSES) do
    for text in texts:gmatch("%S+") do
      local plain = address.parse(text).text
      lu.assertEquals(admitted({ "example.com" }, text), class == "public" and plain or 403, text)
      lu.assertEquals(admitted({ "example.com", plain }, text), plain, text)
    end
  end
  lu.assertEquals(admitted({ "example.com", "10.0.0.1:80" }, "10.0.0.1"), 403)
end

function suite.test_the_internal_addresses_of_a_name_are_left_out()
  lu.assertEquals(admitted({ "example.com" }, "10.0.0.1 11.0.0.1 ::1 2600::1"), "11.0.0.1 2600::1")
end

return suite
