-- Gets a link through the proxy that the host is behind.
local base64 = require "luaexec.base.base64"
local core = require "luaexec.core"
local http = require "luaexec.relay.http"
local loans = require "luaexec.relay.loans"
local new_stream = require "luaexec.relay.stream"
local percent = require "luaexec.base.percent"
local roots = require "luaexec.relay.roots"
local socket = require "luaexec.socket"
local target = require "luaexec.net.target"
local tls = require "luaexec.relay.tls"

local SECONDS = 30

---Leaves a plain socket in the place of the proxy's TLS, so that more TLS can go inside.
---@param link RelayLink
---@param host string
---@return string? problem
local function secure(link, host)
  roots.load()
  local is_done, problem = link.server:start_tls(tls.to_server, host, core.now() + SECONDS)
  if not is_done then
    return "failed at TLS: " .. problem
  end
  local ours, theirs = assert(socket.pair())
  local outer, inner = link.server, new_stream(theirs --[[@as core.Descriptor]])
  link.server = new_stream(ours)
  link.helpers:spawn(function()
    local _ <close> = outer
    local _ <close> = inner
    local up <close> = link.helpers:spawn(function()
      inner:pass(outer)
      outer:finish()
    end)
    outer:pass(inner)
    inner:finish()
    up.done:wait()
  end)
end

---What the proxy says beyond its status stays here: it may repeat the password.
---@param link RelayLink
---@param login string?
---@return string? problem
local function open_tunnel(link, login)
  local place = target.format(link.terms.host, link.terms.port)
  local field = login and "Proxy-Authorization: " .. login .. "\r\n" or ""
  link.server:say(("CONNECT %s HTTP/1.1\r\nHost: %s\r\n%s\r\n"):format(place, place, field))
  local deadline, status = core.now() + SECONDS, 100 ---@type number, number?
  while status and status < 200 do
    local head = link.server:read_through(http.END_OF_HEAD, http.MAX_HEAD, deadline)
    status = tonumber((head or ""):match("^%s*HTTP/1%.%d (%d%d%d)"))
  end
  return not status and "gave no answer in HTTP"
    or status == 407 and "does not accept the login in https_proxy"
    or status >= 300 and "answered with " .. status
    or nil
end

---@param link RelayLink
---@return Refusal?
return function(link)
  local upstream = assert(link.terms.upstream)
  local login = upstream.login and "Basic " .. base64.encode(percent.decode(upstream.login))
  local problem = upstream.is_tls and secure(link, upstream.host) or nil
  if upstream.is_tunnel then
    problem = problem or open_tunnel(link, login)
  elseif login then
    link.proxy_login = login
    loans.conceal(link.echoes, login, "Basic ")
  end
  local reason = "%s is allowed, but the host's proxy %s"
  local place = target.format(link.terms.host, link.terms.port)
  return problem and { status = 502, reason = reason:format(place, problem), hint = true }
end
