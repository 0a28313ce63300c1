-- Decides which of a command's credentials go into each request on one connection.
local address = require "luaexec.net.address"
local percent = require "luaexec.base.percent"
local target = require "luaexec.net.target"
local text = require "luaexec.base.text"

---@class Credential
---@field name string what hints and the audit record call it
---@field value string
---@field stand_in string as long as the value, if it may stand in a body
---@field goes_to fun(host: string, port: integer): boolean
---@field header? string
---@field path? string
---@field in_query? boolean
---@field in_body? boolean
---@field allow? fun(method: string, path: string): any
---@field is_bare? fun(host: string, port: integer): boolean the user has chosen plain HTTP for that
---@field owner? Author the one command of a wrapped agent's that has it
---@field renews_at? string it is a refresh token, and goes only to this path
---@field renew? fun(tokens: Tokens): Tokens keeps the new ones, and returns their stand-ins

---What the relay is told of one.
---@class Loan
---@field value string
---@field stand_in string
---@field header? string
---@field in_query? boolean
---@field in_body? boolean
---@field renews_at? string

---@class Lender
---@field credentials Credential[] those for this host
---@field wanted Target
---@field alias? string
---@field journal NetJournal
local Lender = {}
Lender.__index = Lender

local MAX_PROBLEM = 300

---@return Loan[]
function Lender:loans()
  local loans = {}
  for index, each in ipairs(self.credentials) do
    loans[index] = {
      value = each.value,
      stand_in = each.stand_in,
      header = each.header,
      in_query = each.in_query,
      in_body = each.in_body,
      renews_at = each.renews_at,
    }
  end
  return loans
end

---A name's owner could point it at the loopback, so it is the address that has to be listed.
---@param credential Credential
---@param reached Address
---@return boolean
function Lender:may_go_bare(credential, reached)
  return address.class(reached.bytes) == "loopback"
    and (
      (self.alias or self.wanted.host) == "localhost"
      or credential.goes_to(reached.text, self.wanted.port)
    )
end

---@param path string
---@param top string?
---@return boolean
local function is_below(path, top)
  top = (top or ""):gsub("/$", "")
  if top:find("^%*") then
    return path:sub(1 - #top) == top:sub(2)
  end
  return top == "" or (path .. "/"):sub(1, #top + 1) == top .. "/"
end

---A server may take such a path for another than the one that was judged.
---@param path string
---@return boolean
local function has_dot_segment(path)
  return (percent.decode(path) .. "/"):find("[/\\]%.%.?[/\\;]") ~= nil
end

---@param credential Credential
---@param method string
---@param path string
---@return string? objection
local function objection_to(credential, method, path)
  if (credential.allow or credential.path) and has_dot_segment(path) then
    return "its path has a . or .. in it"
  elseif not credential.allow then
    return nil
  end
  local answered, answer = pcall(credential.allow, method, path)
  if not answered then
    return "its `allow` failed: " .. text.printable(tostring(answer):sub(1, MAX_PROBLEM))
  end
  local is_match = type(answer) == "string" and answer ~= "" and path:find(answer, 1, true)
  if answer and answer ~= true and not is_match then
    return "its `allow` must return true or false, not a " .. type(answer)
  end
  return not answer and "its `allow` does not permit that" or nil
end

---@param credential Credential
---@return integer 0 unless its path names a folder
local function depth(credential)
  return #((credential.path or ""):match("^/.*") or "")
end

---@param asked RelayQuestion
---@param path string
---@return integer[] those that the request has the stand-in of, and one for each header
function Lender:candidates(asked, path)
  local chosen, for_header = {}, {}
  for index, each in ipairs(self.credentials) do
    local header = is_below(path, each.path) and each.header and each.header:lower()
    local rival = header and self.credentials[for_header[header]]
    if header and (not rival or depth(each) > depth(rival)) then
      for_header[header] = index
    end
  end
  for index, each in ipairs(self.credentials) do
    local is_shown = asked.shown[index] and not each.header and is_below(path, each.path)
    local is_set = each.header and for_header[each.header:lower()] == index
    chosen[#chosen + 1] = (is_shown or is_set) and index or nil
  end
  return chosen
end

---@param credential Credential
---@param method string
---@param path string
---@param is_allowed boolean
function Lender:note(credential, method, path, is_allowed)
  self.journal:add_use({
    name = credential.name,
    host = self.wanted.host,
    port = self.wanted.port,
    method = method,
    path = path,
    outcome = is_allowed and "used" or "refused",
    count = 1,
  })
end

---@param credential Credential
---@param methods string[] a header may name another than the request's own
---@param path string
---@return Refusal?
function Lender:refusal_for(credential, methods, path)
  for _, method in ipairs(methods) do
    local objection = objection_to(credential, method, path)
    if objection then
      self:note(credential, method, path, false)
      local place = target.format(self.wanted.host, self.wanted.port)
      local request = text.excerpt(("%s %s%s"):format(method, place, path))
      local reason = ("the credential %s was refused for %s: %s"):format(
        credential.name,
        request,
        objection
      )
      self.journal:hint(reason)
      return { status = 403, reason = reason }
    end
  end
end

---@param asked RelayQuestion
---@param reached Address the server's, or that of a proxy on the way
---@param is_direct boolean there is no such proxy
---@return { lent: integer[]?, refusal: Refusal? }
function Lender:judge(asked, reached, is_direct)
  local path, lent = percent.decode(asked.path, "[%w._~-]"), {}
  for _, index in ipairs(self:candidates(asked, path)) do
    local credential = self.credentials[index]
    local is_chosen = credential.is_bare
      and credential.is_bare(self.alias or self.wanted.host, self.wanted.port)
    if asked.is_tls or is_chosen or is_direct and self:may_go_bare(credential, reached) then
      lent[#lent + 1] = index
    else
      local reason = "the credential %s was not sent to %s, since the request did not use TLS"
      self.journal:hint(
        reason:format(credential.name, target.format(self.wanted.host, self.wanted.port))
      )
    end
  end
  for _, index in ipairs(lent) do
    local refusal = self:refusal_for(self.credentials[index], asked.methods, path)
    if refusal then
      return { refusal = refusal }
    end
  end
  for _, index in ipairs(lent) do
    self:note(self.credentials[index], asked.methods[1], path, true)
  end
  return { lent = lent }
end

---The relay asks first whether a refresh token may go out, and then brings what has come for it.
---@param asked Renewal
---@param reached Address
---@param is_direct boolean
---@return { may_go: boolean?, tokens: Tokens? }
function Lender:renew(asked, reached, is_direct)
  local credential = self.credentials[asked.renews]
  if asked.tokens then
    self:note(credential, "POST", credential.renews_at, true)
    return { tokens = credential.renew(asked.tokens) }
  end
  return { may_go = asked.is_tls or is_direct and self:may_go_bare(credential, reached) }
end

---@param credentials Credential[] all of the command's
---@param wanted Target
---@param alias string? another name for its host
---@param journal NetJournal
---@return Lender
return function(credentials, wanted, alias, journal)
  local self = { credentials = {}, wanted = wanted, alias = alias, journal = journal }
  for _, each in ipairs(credentials) do
    if each.goes_to(wanted.host, wanted.port) or alias and each.goes_to(alias, wanted.port) then
      self.credentials[#self.credentials + 1] = each
    end
  end
  return setmetatable(self, Lender)
end
