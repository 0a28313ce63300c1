-- Carries a request for new OAuth tokens. The real refresh token goes out in its own parameter and
-- nowhere else, and what comes back reaches the client as stand-ins, once luaexec has kept it.
local body = require "luaexec.relay.body"
local core = require "luaexec.core"
local http = require "luaexec.relay.http"
local percent = require "luaexec.base.percent"
local tables = require "luaexec.base.tables"

---@class Tokens
---@field access_token string
---@field refresh_token? string
---@field id_token? string
---@field expires_in? number

---@class Renewal
---@field renews integer the loan
---@field is_tls? boolean
---@field tokens? Tokens once they have come

local renewal = {}

local LONGEST = 256 << 10

local NO_RENEWAL = {
  status = 403,
  reason = "under `luaexec wrap` a login can only be refreshed; log in outside it",
  hint = true,
}
local UNREADABLE =
  { status = 502, reason = "the answer with new tokens cannot be read", hint = true }

---@param link RelayLink
---@param request HttpRequest
---@return boolean
function renewal.is_wanted(link, request)
  for _, loan in ipairs(link.terms.loans) do
    if loan.renews_at == request.path:match("^[^?]*") then
      return true
    end
  end
  return false
end

---@param from Stream
---@param framing HttpFraming
---@return string?
local function read_body(from, framing)
  local whole = ""
  local function gather(bytes)
    whole = whole .. (bytes or "")
    return #whole <= LONGEST
  end
  return body.feed(from, framing, gather) and whole or nil
end

---@param text string?
---@return table?
local function decode_object(text)
  local is_json, value = pcall(core.json.decode, text)
  return is_json and type(value) == "table" and value or nil
end

---@param text string
---@return table<string, string>
local function decode_form(text)
  local fields = {}
  for name, value in text:gsub("%+", " "):gmatch("([^&=]+)=([^&]*)") do
    fields[percent.decode(name)] = percent.decode(value)
  end
  return fields
end

---@param fields table<string, string>
---@return string
local function encode_form(fields)
  local parts = {}
  for index, name in ipairs(tables.sorted_keys(fields)) do
    parts[index] = percent.encode(name) .. "=" .. percent.encode(fields[name])
  end
  return table.concat(parts, "&")
end

---A server might prefer a second token under another spelling, and its answer would replace the
---user's login with a stranger's. So only the known parameters pass.
---@param given table
---@param loan Loan
---@return table
local function parameters(given, loan)
  local kept = { grant_type = "refresh_token", refresh_token = loan.value }
  for _, name in ipairs({ "client_id", "client_secret", "scope", "resource" }) do
    kept[name] = type(given[name]) == "string" and given[name] or nil
  end
  return kept
end

---@param link RelayLink
---@param path string
---@param given table
---@return integer? the loan that the request shows
local function find_loan(link, path, given)
  for index, loan in ipairs(given.grant_type == "refresh_token" and link.terms.loans or {}) do
    if loan.renews_at == path and loan.stand_in == given.refresh_token then
      return index
    end
  end
end

---@param link RelayLink
---@param request HttpRequest
---@param contents string
---@return HttpResponse?
---@return string?
local function send(link, request, contents)
  request.body, request.is_last, request.is_upgrade = #contents, true, false
  request.fields = http.without(request.fields, tables.set("expect content-encoding"))
  http.set(request, "Accept-Encoding", "identity")
  local head = http.format_request(request, link.server.tls and "https" or "http")
  local response = link.server:write(head .. contents)
    and http.parse_response(link.server:read_through(http.END_OF_HEAD, http.MAX_HEAD) or "")
  local is_plain = response and not http.members(response.fields, "content-encoding")[1]
  return response or nil,
    response and is_plain and read_body(link.server, response.body or "closed") or nil
end

---@param link RelayLink
---@param index integer
---@param contents string
---@return string?
local function with_stand_ins(link, index, contents)
  local answer = decode_object(contents)
  if not answer or type(answer.access_token) ~= "string" then
    return answer and answer.error and contents or nil
  end
  local tokens = { expires_in = tonumber(answer.expires_in) }
  for _, name in ipairs({ "access_token", "refresh_token", "id_token" }) do
    tokens[name] = type(answer[name]) == "string" and answer[name] or nil
  end
  return core.json.encode(
    tables.overlay(answer, link:ask({ renewal = { renews = index, tokens = tokens } }).tokens)
  )
end

---Answers the client, for the last time on this connection. If the client leaves meanwhile, the
---tokens are still kept: the server has withdrawn the old ones.
---@param link RelayLink
---@param request HttpRequest
---@return Refusal?
function renewal.carry(link, request)
  request.path = request.path:match("^[^?]*")
  local sent = read_body(link.client, request.body or 0) or ""
  local object = decode_object(sent)
  local given = object or decode_form(sent)
  local index = find_loan(link, request.path, given)
  local asked = { renews = index, is_tls = link.server.tls ~= nil }
  if not index or not link:ask({ renewal = asked }).may_go then
    return NO_RENEWAL
  end
  local kept = parameters(given, link.terms.loans[index])
  http.set(
    request,
    "Content-Type",
    object and "application/json" or "application/x-www-form-urlencoded"
  )
  local response, contents = send(link, request, (object and core.json.encode or encode_form)(kept))
  if response and contents and response.status < 300 then
    contents = with_stand_ins(link, index, contents)
  end
  if not response or not contents then
    return UNREADABLE
  end
  response.body, response.is_last = #contents, true
  link.client:write(link.echoes:apply(http.format_response(response) .. contents))
end

return renewal
