-- Decides which addresses, if any, a request may be connected to.
local address = require "luaexec.net.address"
local target = require "luaexec.net.target"
local text = require "luaexec.base.text"

---@alias Allow fun(host: string, port: integer): any

local MAX_PROBLEM = 300

local UNLISTED = "is not allowed in this sandbox; sandbox.network.allow would allow it"
local INTERNAL = "resolves to the %s address %s; sandbox.network.allow would have to list that too"
local UNCLEAR = "it is given (host, port, request), and must return true or false, not a %s"

---@param wanted Target
---@param why string
---@return Refusal
local function forbidden(wanted, why)
  return {
    status = 403,
    reason = target.format(wanted.host, wanted.port) .. " " .. why,
    hint = true,
  }
end

---Mere truth will not do: mistaken for another setting's function, `allow` returns a list.
---@param allow Allow
---@param host string
---@param port integer
---@return boolean
local function consents(allow, host, port)
  local answer = allow(host, port) or false
  if type(answer) == "string" and answer ~= "" and host:find(answer, 1, true) then
    return true -- from host:match()
  elseif type(answer) ~= "boolean" then
    error(UNCLEAR:format(type(answer)), 0)
  end
  return answer
end

---@param allow Allow
---@param host string the target's, or one of its addresses
---@param wanted Target
---@return boolean allowed
---@return Refusal? if `allow` broke
local function ask(allow, host, wanted)
  local answered, answer = pcall(consents, allow, host, wanted.port)
  if answered then
    return answer
  end
  local problem = text.printable(tostring(answer):sub(1, MAX_PROBLEM))
  return false, forbidden(wanted, "was refused, as sandbox.network.allow failed: " .. problem)
end

---Whoever owns a name chooses its addresses, so those that are not public need their own consent.
---@param allow Allow
---@param addresses Address[]
---@param wanted Target
---@return Address[]?
---@return Refusal?
local function sift(allow, addresses, wanted)
  local kept = {}
  for _, candidate in ipairs(addresses) do
    local allowed, broken = address.class(candidate.bytes) == "public", nil
    if not allowed then
      allowed, broken = ask(allow, candidate.text, wanted)
    end
    if broken then
      return nil, broken
    end
    kept[#kept + 1] = allowed and candidate or nil
  end
  if kept[1] then
    return kept
  end
  local first = addresses[1]
  return nil, forbidden(wanted, INTERNAL:format(address.class(first.bytes), first.text))
end

---A name is judged before it is resolved, since a look-up is itself a message to the outside.
---@param allow Allow
---@param resolver Resolver
---@param wanted Target
---@return Address[]?
---@return Refusal?
return function(allow, resolver, wanted)
  local allowed, broken = ask(allow, wanted.host, wanted)
  if not allowed then
    return nil, broken or forbidden(wanted, UNLISTED)
  elseif wanted.address then
    return { wanted.address }
  end
  local addresses, problem = resolver:resolve(wanted.host)
  if not addresses then
    local reason = ("%s is allowed, but does not resolve: %s"):format(wanted.host, problem)
    return nil, { status = 502, reason = reason, hint = true }
  end
  return sift(allow, addresses, wanted)
end
