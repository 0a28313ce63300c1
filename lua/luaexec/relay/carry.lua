-- One connection: reads what the client asks for, and carries it once luaexec has allowed that.
local core = require "luaexec.core"
local exchange = require "luaexec.relay.exchange"
local hello = require "luaexec.relay.hello"
local hop = require "luaexec.relay.hop"
local http = require "luaexec.relay.http"
local loans = require "luaexec.relay.loans"
local loop = require "luaexec.base.loop"
local new_link = require "luaexec.relay.link"
local new_stream = require "luaexec.relay.stream"
local roots = require "luaexec.relay.roots"
local target = require "luaexec.net.target"
local tls = require "luaexec.relay.tls"

local HANDSHAKE_SECONDS = 30
local STARTS_HTTP = "^[\r\n]*%u+ /"

local DISTRUSTED = "%s has a credential, so luaexec opens its TLS, but the command's side failed: "
  .. "%s; a program has to trust the roots in $SSL_CERT_FILE, and cannot pin a certificate"

---The client's handshake is finished even if the server's fails, so that it can be told why.
---@param link RelayLink
local function open_tls(link)
  local host, deadline = link.terms.host, core.now() + HANDSHAKE_SECONDS
  local place = target.format(host, link.terms.port)
  roots.load()
  local is_genuine, doubt = link.server:start_tls(tls.to_server, host, deadline)
  local is_open, problem = link.client:start_tls(tls.to_client, host, deadline + HANDSHAKE_SECONDS)
  if not is_genuine then
    local reason = ("%s is allowed, but TLS with it failed: %s"):format(place, doubt)
    exchange.read_request(link.client, is_open and HANDSHAKE_SECONDS or 0)
    exchange.one(link, nil, { status = 502, reason = reason, hint = true })
  elseif not is_open then
    link:tell({ hint = DISTRUSTED:format(place, problem) })
  else
    exchange.all(link)
  end
end

---A host with a credential may serve other things too, such as ssh, and those pass untouched.
---@param link RelayLink
local function carry_tunnel(link)
  local terms = link.terms
  if not terms.loans[1] or not link:await_either() then
    return link:tunnel()
  end
  local said = hello.peek(link.client)
  local first = not said and link.client:peek() or ""
  local name = said and said.server_name or first:lower():match("\nhost: *([%w.-]+)")
  terms.host = name and name == terms.alias and name or terms.host
  if said and (not said.protocols or said.protocols["http/1.1"] or said.protocols["http/1.0"]) then
    open_tls(link)
  elseif first:find(STARTS_HTTP) then
    exchange.all(link)
  else
    link:tunnel()
  end
end

---@param link RelayLink
---@param request HttpRequest? unless the client believes that it is connected already
local function carry(link, request)
  local upstream = link.terms.upstream
  for _, loan in ipairs(link.terms.loans) do
    loans.conceal(link.echoes, loan.value, loan.stand_in)
  end
  link.client:expect_finish()
  if request and request.path then
    request.is_last = true -- the next could be for another host
    exchange.one(link, request)
  elseif upstream and not upstream.is_tunnel then
    exchange.all(link)
  elseif not request or link.client:say(http.TUNNEL_OPEN) then
    carry_tunnel(link)
  end
end

---@param link RelayLink
---@param seconds number
---@return HttpRequest?
local function report_request(link, seconds)
  local request, refusal = exchange.read_request(link.client, seconds)
  link:tell(request and {
    target = target.format(request.target.host, request.target.port),
    is_tunnel = not request.path,
  } or { refusal = refusal })
  return request
end

---@param link RelayLink
---@return boolean is_open
local function open(link)
  local terms = link.channel:receive() --[[@as RelayTerms]]
  local server = terms and link.channel:receive_descriptor()
  if not server then
    return false
  end
  link.terms, link.server = terms, new_stream(server)
  local refusal = link.terms.upstream and hop(link)
  link:tell({ refusal = refusal })
  return not refusal
end

---@param channel Channel
---@param call { head_seconds: number? } without them, the client sends no request
return function(channel, call)
  local link <close> = new_link(channel, new_stream(assert(channel:receive_descriptor())))
  local request = call.head_seconds and report_request(link, call.head_seconds)
  if call.head_seconds and not request or not open(link) then
    return
  end
  local over = loop.latch()
  for _, work in ipairs({ carry, link.listen }) do
    link.helpers:spawn(function()
      local is_done, problem = pcall(work, link, request)
      if not is_done then
        link:tell({ hint = "luaexec's relay dropped a connection: " .. tostring(problem) })
      end
      over:set()
    end)
  end
  over:wait()
end
