-- The HTTP that the relay reads and writes, as pure functions. A head is written anew from what
-- was understood of it, so that the other side cannot read it differently.
local tables = require "luaexec.base.tables"
local target = require "luaexec.net.target"

---@class HttpField
---@field key string its name in lower case
---@field name string
---@field value string

---How a body ends: after so many bytes, after its last chunk, or with the connection.
---@alias HttpFraming integer|"chunked"|"closed"

---@class HttpMessage
---@field version "1.0"|"1.1"
---@field fields HttpField[] without those that are about the connection or the framing
---@field body? HttpFraming absent if nothing is said of one
---@field is_last boolean on its connection
---@field is_upgrade? boolean to a WebSocket

---@class HttpRequest: HttpMessage
---@field method string
---@field target Target with a port
---@field path? string with the query; absent for CONNECT

---@class HttpResponse: HttpMessage
---@field status integer
---@field phrase string

local http = {}

http.MAX_HEAD = 64 << 10
http.END_OF_HEAD = "\n\r?\n"
http.TUNNEL_OPEN = "HTTP/1.1 200 Connection established\r\n\r\n"

local MAX_FIELDS = 256
local TOKEN = "[A-Za-z0-9!#$%%&'*+.^_`|~-]+"
local CONTROL = "[\0\1-\8\10-\31\127]"

local FOR_ONE_HOP = tables.set([[
  connection content-length host keep-alive proxy-authenticate proxy-authorization proxy-connection
  te trailer transfer-encoding upgrade
]])

---@param reason string
---@return nil
---@return Refusal
local function malformed(reason)
  return nil, { status = 400, reason = reason }
end

---@param name string
---@param value string
---@return HttpField
local function new_field(name, value)
  return { key = name:lower(), name = name, value = value }
end

---@param fields HttpField[]
---@param key string
---@return string[] the members of every field of that name, in lower case
function http.members(fields, key)
  local members = {}
  for _, field in ipairs(fields) do
    for member in (field.key == key and field.value:lower() or ""):gmatch("[^, \t]+") do
      members[#members + 1] = member
    end
  end
  return members
end

---@param fields HttpField[]
---@param keys table<string, true>
---@return HttpField[]
function http.without(fields, keys)
  local kept = {}
  for _, field in ipairs(fields) do
    kept[#kept + 1] = not keys[field.key] and field or nil
  end
  return kept
end

---@param message HttpMessage
---@param name string
---@param value string? nil only removes it
function http.set(message, name, value)
  message.fields = http.without(message.fields, { [name:lower()] = true })
  message.fields[#message.fields + 1] = value and new_field(name, value)
end

---@param line string
---@return HttpField?
local function parse_field(line)
  local name, rest = line:match("^(" .. TOKEN .. "):(.*)$")
  if name and not rest:find(CONTROL) then
    return new_field(name, rest:match("^.*[^ \t]", rest:find("[^ \t]") or #rest + 1) or "")
  end
end

---@param lines fun(): string?
---@return HttpField[]?
---@return Refusal?
local function parse_fields(lines)
  local fields = {}
  for line in lines do
    if line == "" then
      return fields
    elseif #fields == MAX_FIELDS then
      return nil, { status = 431, reason = "the request has too many headers" }
    end
    local field = parse_field(line)
    if not field then
      return malformed("a header is malformed")
    end
    fields[#fields + 1] = field
  end
  return malformed("the headers do not end")
end

---@param head string
---@return fun(): string?
local function lines_of(head)
  local lines = head:gsub("\r\n", "\n"):gmatch("([^\n]*)(\n?)")
  return function()
    local line, ending = lines()
    return ending == "\n" and line or nil
  end
end

---@param text string
---@return integer|false
local function parse_length(text)
  return #text <= 18 and text:find("^%d+$") and tonumber(text, 10) or false
end

---@param fields HttpField[]
---@param version string in 1.0 there are no chunks
---@return HttpFraming|false|nil framing false unless there is just one way to read it
local function request_framing(fields, version)
  local framing
  for _, field in ipairs(fields) do
    if field.key == "content-length" then
      framing = framing == nil and parse_length(field.value)
    elseif field.key == "transfer-encoding" then
      framing = framing == nil
        and version == "1.1"
        and field.value:lower() == "chunked"
        and "chunked"
    end
  end
  return framing
end

---A server may repeat a length, and chunks overrule one.
---@param fields HttpField[]
---@param version string
---@return HttpFraming|false
local function response_framing(fields, version)
  local codings, lengths =
    http.members(fields, "transfer-encoding"), http.members(fields, "content-length")
  if codings[1] then
    return version == "1.1" and table.concat(codings, ",") == "chunked" and "chunked"
  end
  for _, length in ipairs(lengths) do
    if length ~= lengths[1] then
      return false
    end
  end
  return not lengths[1] and "closed" or parse_length(lengths[1])
end

---Takes in what the fields say of the connection, and keeps the others.
---@generic T: HttpMessage
---@param message T with its version
---@param fields HttpField[]
---@return T
local function with_fields(message, fields)
  ---@cast message HttpMessage
  local options = tables.set(table.concat(http.members(fields, "connection"), " "))
  message.is_last = options.close or message.version == "1.0"
  message.is_upgrade = options.upgrade
    and message.version == "1.1"
    and http.members(fields, "upgrade")[1] == "websocket"
  message.fields = http.without(fields, tables.overlay(FOR_ONE_HOP, options))
  return message
end

---@param url string
---@param inside Target? the tunnel's
---@return Target?
---@return string? path
local function locate(url, inside)
  if inside and (url:find("^/") or url == "*") then
    return inside, url:match("^[^#]*")
  end
  local scheme, authority, path = url:match("^(%a+)://([^/?#]*)([^#]*)")
  if scheme and (inside or scheme:lower() == "http") then
    local parsed = inside or target.parse((authority:gsub("^.*@", ""))) -- wget sends user:pw@
    return parsed and tables.overlay({ port = 80 }, parsed), path:find("^/") and path or "/" .. path
  end
end

---Never raises, and takes time in proportion to its input.
---@param head string up to and with the empty line
---@param inside Target? where the tunnel leads that it came on, whatever it says itself
---@return HttpRequest?
---@return Refusal?
function http.parse_request(head, inside)
  local lines = lines_of(head:match("^[\r\n]*(.*)$"))
  local request_line = "^(" .. TOKEN .. ") ([!-~\x80-\xff]+) HTTP/(1%.[01])$"
  local method, url, version = (lines() or ""):match(request_line)
  if not method then
    return malformed("this is not an HTTP/1 request")
  end
  local fields, refusal = parse_fields(lines)
  if not fields then
    return nil, refusal
  end
  local request = with_fields({ method = method, version = version }, fields)
  if method == "CONNECT" then
    request.target = not inside and target.parse(url) or {}
    if not request.target.port then
      return malformed("CONNECT needs a valid host:port, and no tunnel around it")
    end
    return request
  end
  request.target, request.path = locate(url, inside)
  request.body = request_framing(fields, version)
  if not request.target then
    return malformed("this proxy takes a whole http:// URL with a valid host, or CONNECT")
  elseif request.body == false then
    return malformed("the length of the body is unclear")
  end
  return request
end

---Folded lines, and blanks before a colon, are mended as a proxy has to.
---@param head string
---@return HttpResponse?
function http.parse_response(head)
  local mended = head:gsub("\r?\n[ \t]+", " "):gsub("(\n" .. TOKEN .. ")[ \t]+:", "%1:")
  local lines = lines_of(mended:match("^[\r\n]*(.*)$"))
  local minor, status, phrase = (lines() or ""):match("^HTTP/1%.(%d) ([1-9]%d%d)%f[%D] ?(.*)$")
  local fields = status and not phrase:find(CONTROL) and parse_fields(lines)
  if not fields then
    return nil
  end
  local response =
    { version = minor == "0" and "1.0" or "1.1", status = tonumber(status), phrase = phrase }
  response.body = response_framing(fields, response.version)
  return response.body and with_fields(response, fields) or nil
end

---@param lines string[] those that come first
---@param message HttpMessage
---@return string
local function format_head(lines, message)
  for _, field in ipairs(message.fields) do
    lines[#lines + 1] = field.name .. ": " .. field.value
  end
  lines[#lines + 1] = message.body == "chunked" and "Transfer-Encoding: chunked"
    or math.type(message.body) and "Content-Length: " .. message.body
    or nil
  lines[#lines + 1] = message.is_upgrade and "Upgrade: websocket\r\nConnection: Upgrade"
    or message.is_last and "Connection: close"
    or nil
  return table.concat(lines, "\r\n") .. "\r\n\r\n"
end

---It names the host that was checked, whatever the client's named.
---@param request HttpRequest
---@param way "http"|"https"|"proxy" how it gets there
---@return string
function http.format_request(request, way)
  local host, port = request.target.host, request.target.port
  local authority = target.format(host, port ~= (way == "https" and 443 or 80) and port or nil)
  local url = way == "proxy" and "http://" .. authority .. request.path:match("^%*?(.*)")
    or request.path
  local first = ("%s %s HTTP/%s"):format(request.method, url, request.version)
  return format_head({ first, "Host: " .. authority }, request)
end

---@param response HttpResponse
---@return string
function http.format_response(response)
  local first = ("HTTP/%s %d %s"):format(response.version, response.status, response.phrase)
  return format_head({ first }, response)
end

---@param line string that starts a chunk, with its ending
---@return integer?
function http.chunk_size(line)
  local digits = line:match("^(%x+)[ \t]*[;\r\n]")
  return digits and #digits <= 15 and tonumber(digits, 16) or nil
end

return http
