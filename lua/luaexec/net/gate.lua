-- Decides which addresses, if any, a request may be connected to.
local address = require "luaexec.net.address"
local target = require "luaexec.net.target"
local text = require "luaexec.base.text"

---@alias Allow fun(host: string, port: integer, owner: Author?): any

---A connection that is about to be refused.
---@class Plea
---@field host string
---@field port integer
---@field name? string the allowed one, if `host` is an internal address that it leads to
---@field program? string
---@field reason string
---@field socket? core.Descriptor the other end of the command's

---Returns true if it may be made after all, or else the reason to give. It may wait for a person.
---False refuses without a hint.
---@alias Appeal fun(plea: Plea): boolean|string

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

---@param appeal Appeal
---@param wanted Target
---@param why string
---@param internal Address?
---@return Refusal? unless the appeal succeeds
local function forbid(appeal, wanted, why, internal)
  local refusal = forbidden(wanted, why)
  local plea = { host = internal and internal.text or wanted.host, port = wanted.port }
  plea.name, plea.reason = internal and wanted.host, refusal.reason
  local ruling = appeal(plea)
  refusal.reason, refusal.hint = ruling ~= true and ruling or refusal.reason, ruling ~= false
  return ruling ~= true and refusal or nil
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
---@param appeal Appeal
---@param addresses Address[]
---@param wanted Target
---@return Address[]?
---@return Refusal?
local function sift(allow, appeal, addresses, wanted)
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
  local why = INTERNAL:format(address.class(first.bytes), first.text)
  local refusal = forbid(appeal, wanted, why, first)
  return not refusal and { first } or nil, refusal
end

---A name is judged before it is resolved, since a look-up is itself a message to the outside.
---@param allow Allow
---@param resolver Resolver
---@param wanted Target
---@param appeal Appeal
---@param patience number? seconds for the look-up, if not as many as it takes
---@return Address[]?
---@return Refusal?
return function(allow, resolver, wanted, appeal, patience)
  local allowed, broken = ask(allow, wanted.host, wanted)
  local refusal = not allowed and (broken or forbid(appeal, wanted, UNLISTED))
  if refusal then
    return nil, refusal
  elseif wanted.address then
    return { wanted.address }
  end
  local addresses, problem = resolver:resolve(wanted.host, patience)
  if not addresses then
    local reason = ("%s is allowed, but does not resolve: %s"):format(wanted.host, problem)
    return nil, { status = 502, reason = reason, hint = true, is_unresolved = true }
  end
  return sift(allow, appeal, addresses, wanted)
end
