-- The proxy that the host itself is behind, as luaexec's own variables name it.
local address = require "luaexec.net.address"
local pattern = require "luaexec.net.pattern"
local percent = require "luaexec.base.percent"
local target = require "luaexec.net.target"

---@class Upstream: Target
---@field is_tls boolean
---@field login? string user:password, as a URL has it

---@alias Variables fun(name: string): string?

local upstream = {}

local PORTS = { http = 80, https = 443 }
local NAMES = { "http_proxy", "https_proxy", "all_proxy" }

---@param getenv Variables
---@param name string in lower case, which comes first
---@return string?
local function variable(getenv, name)
  return (getenv(name) or ""):match("%S.*") or (getenv(name:upper()) or ""):match("%S.*")
end

---The problem never quotes the URL, which may hold a password.
---@param url string
---@return Upstream?
---@return string? problem
local function parse(url)
  local scheme, rest = url:match("^(%a[%w+.-]*)://(.*)$")
  scheme, rest = (scheme or "http"):lower(), rest or url
  local login, place = rest:match("^(.*)@(.*)$")
  local parsed = target.parse((place or rest):match("^[^/%s]*")) --[[@as Upstream?]]
  if not PORTS[scheme] then
    return nil, ("is a %s proxy, and luaexec can use only http and https ones"):format(scheme)
  elseif not parsed then
    return nil, "is not a URL such as http://proxy.example.com:3128"
  end
  parsed.port, parsed.is_tls = parsed.port or PORTS[scheme], scheme == "https"
  parsed.login = login and percent.encode(login:find(":") and login or login .. ":", "[^!-~]")
  return parsed
end

---@param entry string of no_proxy: a domain or an address, with an optional port, or a range
---@param wanted Target
---@return boolean
local function exempts(entry, wanted)
  local first, bits = entry:match("^(.*)/(%d+)$")
  if first then
    local range = address.parse(first)
    return range
        and wanted.address
        and address.within(wanted.address.bytes, range.bytes, tonumber(bits, 10))
      or false
  end
  local domain = pattern.parse((entry:gsub("^%*?%.", "")))
  if not domain or (domain.port or wanted.port) ~= wanted.port then
    return entry == "*"
  end
  return ("." .. wanted.host):sub(-#domain.host - 1) == "." .. domain.host
end

---@param getenv Variables
---@param scheme "http"|"https"
---@param wanted Target
---@return Upstream?
---@return string? problem
function upstream.find(getenv, scheme, wanted)
  local name = scheme .. "_proxy"
  local url, for_all = variable(getenv, name), variable(getenv, "all_proxy")
  if not url and for_all and not for_all:lower():find("^socks") then
    name, url = "all_proxy", for_all
  end
  for entry in (variable(getenv, "no_proxy") or ""):gmatch("[^,%s]+") do
    url = not exempts(entry, wanted) and url or nil
  end
  if url then
    local parsed, problem = parse(url)
    return parsed, problem and ("luaexec's own %s %s"):format(name, problem)
  end
end

---@param getenv Variables
---@param wanted Target|Aim
---@return boolean whether that is a proxy of the host's which takes plain HTTP
function upstream.is_at(getenv, wanted)
  for _, name in ipairs(NAMES) do
    local found = parse(variable(getenv, name) or "")
    if found and not found.is_tls and found.port == wanted.port then
      local are_local = address.is_loopback(found.host) and address.is_loopback(wanted.host)
      if are_local or found.host == wanted.host then
        return true
      end
    end
  end
  return false
end

---@param getenv Variables
---@return boolean whether a proxy may have to be spoken to with TLS
function upstream.has_tls(getenv)
  for _, name in ipairs(NAMES) do
    if (variable(getenv, name) or ""):lower():find("^https:") then
      return true
    end
  end
  return false
end

return upstream
