-- Carries HTTP requests to the one server of a link, and their answers back.
local body = require "luaexec.relay.body"
local core = require "luaexec.core"
local http = require "luaexec.relay.http"
local loans = require "luaexec.relay.loans"
local loop = require "luaexec.base.loop"
local pass_frames = require "luaexec.relay.websocket"
local renewal = require "luaexec.relay.renewal"
local tables = require "luaexec.base.tables"
local target = require "luaexec.net.target"
local task_group = require "luaexec.base.task_group"

---What an answer leaves of the connection. Nil is a broken one.
---@alias Aftermath "reusable"|"ended"|"upgraded"|nil

local exchange = {}

local PACKINGS = tables.set("gzip x-gzip deflate")

local PACKED_ECHO = "a packed answer from %s was cut off, since it held a credential"

---@type table<string, Refusal>
local UNREADABLE = {
  late = { status = 408, reason = "the request's headers did not come in time" },
  long = { status = 431, reason = "the request's headers are too long" },
  ended = { status = 400, reason = "the request ended within its headers" },
}

---@param client Stream
---@param seconds number
---@param inside Target? where the tunnel leads that it comes on
---@return HttpRequest?
---@return Refusal?
function exchange.read_request(client, seconds, inside)
  local deadline = core.now() + seconds
  local head, problem
  repeat -- empty lines may come first
    head, problem = client:read_through(http.END_OF_HEAD, http.MAX_HEAD, deadline)
  until not head or head:find("[^\r\n]") or core.now() > deadline
  if not head then
    return nil, UNREADABLE[problem]
  end
  return http.parse_request(head, inside)
end

---@param request HttpRequest
---@return boolean
local function takes_gzip(request)
  return tables.contains(http.members(request.fields, "accept-encoding"), "gzip")
end

---Asks for an answer that can be searched. A range of packed bytes could not be unpacked.
---@param request HttpRequest
local function ask_for_readable(request)
  local is_whole = not http.members(request.fields, "range")[1]
  http.set(request, "Accept-Encoding", takes_gzip(request) and is_whole and "gzip" or "identity")
  http.set(request, "Sec-WebSocket-Extensions", nil)
end

---A login may have been renewed since the last request, here or outside.
---@param link RelayLink
local function update_loans(link)
  link.terms.loans = link:ask({ wants_loans = true }).loans
  for _, loan in ipairs(link.terms.loans) do
    loans.conceal(link.echoes, loan.value, loan.stand_in)
  end
end

---@param link RelayLink
---@param request HttpRequest which is changed
---@return Swaps? for its body
---@return Refusal?
local function prepare(link, request)
  local all, lent = link.terms.loans, {}
  local question = all[1] and loans.question(request, all, link.server.tls ~= nil)
  local answer = question and link:ask({ question = question }) or {}
  for _, index in ipairs(answer.lent or {}) do
    lent[#lent + 1] = all[index]
  end
  local swaps = lent[1] and loans.fill(request, lent, link.echoes)
  if link.echoes.order[1] then
    ask_for_readable(request)
  end
  http.set(request, "Proxy-Authorization", link.proxy_login)
  return swaps, answer.refusal
end

---@param link RelayLink
---@param request HttpRequest
---@param swaps Swaps?
---@return boolean? complete
local function pass_request(link, request, swaps)
  local upstream, framing = link.terms.upstream, request.body or 0
  local way = upstream and not upstream.is_tunnel and "proxy"
    or link.server.tls and "https"
    or "http"
  return link.server:write(http.format_request(request, way))
    and body.pass(link.client, framing, link.server, framing, swaps and function(sink)
      return swaps:before(sink)
    end)
end

---@param link RelayLink
---@param problem string
---@return Aftermath
local function bad_gateway(link, problem)
  local reason = ("%s is allowed, but %s"):format(
    target.format(link.terms.host, link.terms.port),
    problem
  )
  link:refuse({ status = 502, reason = reason, hint = true })
  return "ended"
end

---@param link RelayLink
---@param response HttpResponse
---@return boolean?
local function pass_head(link, response)
  return link.client:write(link.echoes:apply(http.format_response(response)))
end

---Passes on the interim answers.
---@param link RelayLink
---@param request HttpRequest
---@return HttpResponse?
local function read_final_head(link, request)
  while true do
    local response =
      http.parse_response(link.server:read_through(http.END_OF_HEAD, http.MAX_HEAD) or "")
    if not response or response.status >= 200 or response.status == 101 then
      return response
    end
    response.body, response.is_last, response.is_upgrade = nil, false, false
    if request.version == "1.1" and not pass_head(link, response) then
      return nil
    end
  end
end

---A client that has not asked for gzip may want the packed bytes, as those of a .tar.gz.
---@param link RelayLink
---@param request HttpRequest
---@param response HttpResponse loses its packing, if the client would undo that anyway
---@return (fun(sink: Sink): Sink)|false|nil filter false if the body cannot be searched
local function filter_for(link, request, response)
  if not link.echoes.order[1] then
    return nil
  end
  local packing = table.concat(http.members(response.fields, "content-encoding"), ",")
  local is_packed = PACKINGS[packing] and response.status ~= 206
  if is_packed and not takes_gzip(request) then
    return function(sink)
      return body.screening(sink, link.echoes, function()
        link:tell({ hint = PACKED_ECHO:format(target.format(link.terms.host, link.terms.port)) })
      end)
    end
  elseif is_packed then
    http.set(response, "Content-Encoding", nil)
    response.body = response.version == "1.1" and "chunked" or "closed"
  end
  return (is_packed or packing == "" or packing == "identity")
    and function(sink)
      return is_packed and body.unpacking(link.echoes:before(sink)) or link.echoes:before(sink)
    end
end

---@param link RelayLink
---@param request HttpRequest
---@param response HttpResponse
---@return Aftermath
local function pass_final(link, request, response)
  local has_body = request.method ~= "HEAD" and response.status ~= 204 and response.status ~= 304
  local arriving, filter = has_body and response.body or 0, nil
  if arriving ~= 0 then
    filter = filter_for(link, request, response)
  end
  if filter == false then
    return bad_gateway(link, "its answer is packed in a way that could hide a credential")
  end
  response.body = response.body == "chunked" and request.version == "1.0" and "closed"
    or response.body
  local leaving = has_body and response.body or 0
  response.is_last = response.is_last
    or request.is_last
    or arriving == "closed"
    or leaving == "closed"
  response.is_upgrade = false
  if
    pass_head(link, response) and body.pass(link.server, arriving, link.client, leaving, filter)
  then
    link.client.ends_abruptly = leaving == "closed" and link.server:was_cut()
    return response.is_last and "ended" or "reusable"
  end
end

---@param link RelayLink
---@param request HttpRequest
---@return Aftermath
local function pass_response(link, request)
  if link.is_reused and not link.server:await() then
    return nil -- the server has dropped an idle connection, and clients try again on seeing that
  end
  local response = read_final_head(link, request)
  if
    not response or response.status == 101 and not (request.is_upgrade and response.is_upgrade)
  then
    return bad_gateway(link, "its answer is missing, or is not HTTP")
  elseif response.status == 407 and link.terms.upstream then
    return bad_gateway(link, "the host's proxy does not accept the login in http_proxy")
  elseif response.status == 101 then
    response.body = nil
    return pass_head(link, response) and "upgraded" or nil
  end
  return pass_final(link, request, response)
end

---The two flow at once: a server may answer before it has the whole request.
---@param link RelayLink
---@param request HttpRequest
---@param swaps Swaps?
---@return Aftermath
local function pass_both(link, request, swaps)
  local directions <close>, either, sent = task_group(), loop.latch(), loop.latch()
  local is_whole, aftermath
  directions:spawn(function()
    is_whole = pass_request(link, request, swaps)
    sent:set()
    if not is_whole then
      link.server:finish()
    elseif (request.is_upgrade or not request.is_last) and link.client:await() then
      return -- with what has to wait for the answer
    end
    link.client:discard()
    link.server:finish()
    either:set()
  end)
  local down = directions:spawn(function()
    aftermath = pass_response(link, request)
    either:set()
  end)
  link:await_answer(either, down)
  if aftermath == "ended" then
    link.client:finish()
  end
  if aftermath then
    link:await_while_moving(sent, link.server)
  end
  return aftermath and not is_whole and "ended" or aftermath
end

---@param link RelayLink
---@param request HttpRequest?
---@param refusal Refusal? why there is none
---@return boolean whether another may follow
function exchange.one(link, request, refusal)
  local swaps, aftermath = nil, "ended" ---@type Swaps?, Aftermath
  if request and link.terms.loans_change then
    update_loans(link)
  end
  local is_renewal = request and renewal.is_wanted(link, request)
  if is_renewal then
    refusal = renewal.carry(link, assert(request))
  elseif request then
    swaps, refusal = prepare(link, request)
  end
  if refusal then
    link:refuse(refusal)
  elseif not is_renewal then
    aftermath = pass_both(link, assert(request), swaps)
  end
  if aftermath == "upgraded" then
    link:tunnel(link.echoes.order[1] and function(from, to)
      return pass_frames(from, to, link.echoes)
    end)
  elseif aftermath == "ended" then
    link.client:finish()
    link:linger()
  end
  return aftermath == "reusable"
end

---For a tunnel that has been opened. It ends when either side does between two requests.
---@param link RelayLink
function exchange.all(link)
  local inside = { host = link.terms.host, port = link.terms.port }
  while link:await_either() do
    if not exchange.one(link, exchange.read_request(link.client, link.terms.patience, inside)) then
      return
    end
    link.is_reused = true
  end
  link.client:finish()
end

return exchange
