-- The HTTP that the proxy reads and writes, as pure functions. A request is written anew from what
-- was understood of it, so that the server cannot read it differently.
local tables = require "luaexec.base.tables"
local target = require "luaexec.net.target"

---@class Refusal
---@field status integer
---@field reason string
---@field hint? boolean the sandbox is the cause, so the result should say so

---@class HttpField
---@field name string in lower case
---@field value string
---@field line string

---@class HttpRequest
---@field method string
---@field target Target with a port
---@field version string
---@field is_direct? boolean the client has sent none, and expects no answer
---@field path? string absent for CONNECT, as are the rest
---@field fields? HttpField[]
---@field body? integer|"chunked" its length

local http = {}

http.MAX_HEAD = 64 << 10
http.TUNNEL_OPEN = "HTTP/1.1 200 Connection established\r\n\r\n"

local MAX_FIELDS = 256
local TOKEN = "[A-Za-z0-9!#$%%&'*+.^_`|~-]+"

local PHRASES = {
  [400] = "Bad Request",
  [403] = "Forbidden",
  [408] = "Request Timeout",
  [431] = "Request Header Fields Too Large",
  [502] = "Bad Gateway",
  [503] = "Service Unavailable",
}

local ABOUT_THE_CONNECTION = tables.set("connection keep-alive proxy-connection")
local NOT_PASSED_ON = tables.overlay(
  ABOUT_THE_CONNECTION,
  tables.set("content-length host proxy-authorization te trailer transfer-encoding upgrade")
)

---@param reason string
---@return nil
---@return Refusal
local function malformed(reason)
  return nil, { status = 400, reason = reason }
end

---@param line string
---@return HttpField?
local function parse_field(line)
  local name, rest = line:match("^(" .. TOKEN .. "):(.*)$")
  if name and not rest:find("[\0\1-\8\10-\31\127]") then
    local value = rest:match("^.*[^ \t]", rest:find("[^ \t]") or #rest + 1) or ""
    return { name = name:lower(), value = value, line = line }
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

---@param field HttpField one of the two that frame a body
---@return integer|"chunked"|nil
local function stated_length(field)
  if field.name == "transfer-encoding" then
    return field.value:lower() == "chunked" and "chunked" or nil
  end
  return #field.value <= 18 and field.value:find("^%d+$") and tonumber(field.value, 10) or nil
end

---@param fields HttpField[]
---@return integer|"chunked"|nil length nil unless there is just one way to read it
local function body_length(fields)
  local length
  for _, field in ipairs(fields) do
    if field.name == "content-length" or field.name == "transfer-encoding" then
      local stated = stated_length(field)
      if length or not stated then
        return nil
      end
      length = stated
    end
  end
  return length or 0
end

---@param request table its method and version
---@param authority string
---@return HttpRequest?
---@return Refusal?
local function aim_tunnel(request, authority)
  local parsed = target.parse(authority)
  if not parsed or not parsed.port then
    return malformed("CONNECT needs a valid host:port")
  end
  request.target = parsed
  return request
end

---@param request table its method and version
---@param url string
---@param fields HttpField[]
---@return HttpRequest?
---@return Refusal?
local function aim_request(request, url, fields)
  local authority, path = url:match("^[Hh][Tt][Tt][Pp]://([^/?#]*)([^#]*)")
  local parsed = authority and target.parse((authority:gsub("^.*@", ""))) -- wget sends user:pw@
  if not parsed then
    return malformed("this proxy takes a whole http:// URL with a valid host, or CONNECT")
  end
  parsed.port = parsed.port or 80
  request.target, request.path = parsed, path:find("^/") and path or "/" .. path
  request.fields, request.body = fields, body_length(fields)
  if not request.body then
    return malformed("the length of the body is unclear")
  end
  return request
end

---Never raises, and takes time in proportion to its input.
---@param head string up to and with the empty line
---@return HttpRequest?
---@return Refusal?
function http.parse_request(head)
  local lines = lines_of(head)
  local request_line = "^(" .. TOKEN .. ") ([!-~\x80-\xff]+) HTTP/(1%.[01])$"
  local method, url, version = (lines() or ""):match(request_line)
  if not method then
    return malformed("this is not an HTTP/1 request")
  end
  local fields, refusal = parse_fields(lines)
  if not fields then
    return nil, refusal
  end
  local aim = method == "CONNECT" and aim_tunnel or aim_request
  return aim({ method = method, version = version }, url, fields)
end

---@param fields HttpField[]
---@return table<string, true> the names of those that are meant for the proxy alone
local function private_names(fields)
  local names = tables.copy(NOT_PASSED_ON)
  for _, field in ipairs(fields) do
    for name in (field.name == "connection" and field.value:lower() or ""):gmatch(TOKEN) do
      names[name] = true
    end
  end
  return names
end

---The head for the server, which names the host that was checked, whatever the client's named.
---@param request HttpRequest
---@return string
function http.forwarded_request(request)
  local host, port = request.target.host, request.target.port
  local lines = {
    ("%s %s HTTP/%s"):format(request.method, request.path, request.version),
    "Host: " .. target.format(host, port ~= 80 and port or nil),
  }
  local private = private_names(request.fields)
  for _, field in ipairs(request.fields) do
    if field.name == "content-length" then
      lines[#lines + 1] = "Content-Length: " .. request.body
    elseif field.name == "transfer-encoding" then
      lines[#lines + 1] = "Transfer-Encoding: chunked"
    elseif not private[field.name] then
      lines[#lines + 1] = field.line
    end
  end
  return table.concat(lines, "\r\n") .. "\r\nConnection: close\r\n\r\n"
end

---The head for the client, which tells it not to use this connection again.
---@param head string the server's
---@return string? nil if it is no HTTP
---@return boolean? final no other head follows
function http.forwarded_response(head)
  local status = head:match("^HTTP/1%.%d (%d%d%d)")
  if not status or status:find("^1") then
    return status and head, false
  end
  local lines = {}
  for line in lines_of(head) do
    if line ~= "" and not ABOUT_THE_CONNECTION[line:match("^[^:]*"):lower()] then
      lines[#lines + 1] = line
    end
  end
  return table.concat(lines, "\r\n") .. "\r\nConnection: close\r\n\r\n", true
end

---@param line string that starts a chunk, with its ending
---@return integer?
function http.chunk_size(line)
  local digits = line:match("^(%x+)[ \t]*[;\r\n]")
  return digits and #digits <= 15 and tonumber(digits, 16) or nil
end

---@param refusal Refusal
---@return string
function http.refusal(refusal)
  local body = "luaexec: " .. refusal.reason .. "\n"
  return table.concat({
    ("HTTP/1.1 %d %s"):format(refusal.status, PHRASES[refusal.status]),
    "Content-Type: text/plain; charset=utf-8",
    "Content-Length: " .. #body,
    "Connection: close",
    "",
    body,
  }, "\r\n")
end

return http
