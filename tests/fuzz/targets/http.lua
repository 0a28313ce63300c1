-- The heads that the relay reads, and its swapping. Nothing here opens a socket.
local lu = require "luaunit"

local address = require "luaexec.net.address"
local format_refusal = require "luaexec.net.refusal"
local http = require "luaexec.relay.http"
local new_swaps = require "luaexec.relay.swap"
local target = require "luaexec.net.target"

-- stylua: ignore
local HOSTS = {
  "example.com", "A.Example.test.", "x_y.test:8080", "192.0.2.1:81", "0xc0.0.513",
  "[2001:db8::1]:443", "[::ffff:192.0.2.1]:80",
}
-- stylua: ignore
local FIELDS = {
  "Host: other.test", "Content-Length: 12", "content-length:0", "Transfer-Encoding: chunked",
  "Connection: close, X-Hop", "Connection: Content-Length", "X-Hop: 1", "Accept: */*", "Empty:",
  "Proxy-Authorization: secret", "Upgrade: h2c",
}
local TOKENS =
  { "\r", "\n", "\r\n", " ", "\t", ":", "@", "/", "#", "?", "[", "]", ".", "\0", "0", "%" }

local function head(random)
  local host = random:pick(HOSTS)
  local start = random:one_in(4) and "CONNECT " .. host or ("POST http://%s/a?b"):format(host)
  local lines = { start .. " HTTP/1.1", table.unpack(random:list(4, FIELDS)) }
  local ending = random:pick({ "\r\n", "\r\n", "\n" })
  local text = table.concat(lines, ending) .. ending .. ending
  return random:one_in(4) and text or random:mutate(text, TOKENS)
end

-- As the strictest of servers would read it. Each name has a list of values.
local function strict_fields(text)
  local rest, fields = assert(text:match("^[^%c ]+ /[^%c ]* HTTP/1%.[01]\r\n(.*)\r\n$"), text), {}
  rest = rest:gsub("([^%c :]+):[ \t]*([^\0\r\n]*)\r\n", function(name, value)
    fields[name:lower()] = { value, table.unpack(fields[name:lower()] or {}) }
    return ""
  end)
  lu.assertEquals(rest, "", text)
  return fields
end

local properties = {}

function properties.a_head_is_refused_or_forwarded_with_one_meaning(random)
  local text = head(random)
  local request, refusal = http.parse_request(text)
  if not request then
    return lu.assertStrMatches(format_refusal(refusal), "HTTP/1%.1 4%d%d .*")
  end
  lu.assertTrue(request.target.port >= 1 and request.target.port <= 65535, text)
  if request.method ~= "CONNECT" then
    local fields, port = strict_fields(http.format_request(request, "http")), request.target.port
    local lengths = fields["content-length"] or fields["transfer-encoding"] or { "0" }
    lu.assertEquals(fields.host, { target.format(request.target.host, port ~= 80 and port or nil) })
    lu.assertEquals(lengths, { tostring(request.body or 0) }, text)
    lu.assertNil(fields["content-length"] and fields["transfer-encoding"], text)
    lu.assertNil(fields["proxy-authorization"] or fields.upgrade, text)
  end
end

function properties.a_request_in_a_tunnel_goes_only_where_that_leads(random)
  local text = head(random):gsub("http://", random:pick({ "/", "https://", "http://" }))
  local request = http.parse_request(text, { host = "inside.test", port = 443 })
  if request then
    lu.assertEquals(
      strict_fields(http.format_request(request, "https")).host,
      { "inside.test" },
      text
    )
  end
end

function properties.an_answer_is_refused_or_forwarded_with_one_meaning(random)
  local lines =
    { random:pick({ "HTTP/1.1 200 OK", "HTTP/1.0 404" }), table.unpack(random:list(4, FIELDS)) }
  local text = table.concat(lines, "\r\n") .. "\r\n\r\n"
  local response = http.parse_response(random:one_in(3) and text or random:mutate(text, TOKENS))
  if response then
    local written = http.format_response(response)
    local fields = strict_fields((written:gsub("^[^\r\n]*", "GET / HTTP/1.1")))
    local lengths = fields["content-length"] or fields["transfer-encoding"] or { "closed" }
    lu.assertEquals(lengths, { tostring(response.body) }, written)
    lu.assertEquals(http.format_response(http.parse_response(written)), written)
  end
end

function properties.a_secret_is_swapped_wherever_the_pieces_end(random)
  local swaps, secret, passed = new_swaps(), "abab/abab+c", {}
  local forms = { secret, "abab%2Fabab%2Bc", "abab\\/abab+c", "YWJhYi9hYmFiK2" }
  swaps:add_echoes(secret, "xxxxxxxxxxx")
  local text = random:text(8, { "ab", "abab/", "\n", "YWJh", table.unpack(forms) })
  local sink, at =
    swaps:before(function(bytes)
      passed[#passed + 1] = bytes
      return true
    end), 1
  while at <= #text do
    local size = random:number(20)
    sink(text:sub(at, at + size - 1))
    at = at + size
  end
  sink(nil)
  lu.assertEquals({ table.concat(passed), #table.concat(passed) }, { swaps:apply(text), #text })
  for _, form in ipairs(forms) do
    lu.assertNotStrContains(table.concat(passed), form)
  end
end

function properties.a_target_has_one_spelling(random)
  local text = random:mutate(random:pick(HOSTS), TOKENS)
  local parsed = target.parse(text)
  if parsed then
    lu.assertStrMatches(parsed.host, "[a-z0-9_.:-]+", nil, nil, text)
    lu.assertEquals(target.parse(target.format(parsed.host, parsed.port)), parsed, text)
  end
end

function properties.an_address_is_the_same_however_it_is_written(random)
  local groups = {}
  for index = 1, 8 do
    groups[index] = random:pick({ 0, 0, 0, 1, random:number(0xfffe) })
  end
  local bytes = string.pack((">I2"):rep(8), table.unpack(groups))
  local parsed = address.parse(("%04X"):rep(8, ":"):format(table.unpack(groups)))
  lu.assertEquals({ parsed.bytes, address.parse(parsed.text).bytes }, { bytes, bytes })
  local number = random:number(1 << 32) - 1
  for _, form in ipairs({ "%d", "0x%x", "0%o" }) do
    lu.assertEquals(address.parse(form:format(number)).bytes, string.pack(">I4", number))
  end
end

return properties
