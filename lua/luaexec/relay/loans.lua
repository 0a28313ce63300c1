-- Puts real values into a request in the place of their stand-ins, and notes what to take out of
-- the answers.
local base64 = require "luaexec.base.base64"
local http = require "luaexec.relay.http"
local new_swaps = require "luaexec.relay.swap"
local percent = require "luaexec.base.percent"

---What the relay asks before each request that may need a credential.
---@class RelayQuestion
---@field methods string[] in upper case
---@field path string without the query
---@field is_tls boolean
---@field shown boolean[] for each loan, whether its stand-in may be in the request

local loans = {}

local METHOD_OVERRIDES = { "x-http-method-override", "x-http-method", "x-method-override" }
local MOST_ECHOES, LONGEST_WORD = 256, 15

-- Servers log these, or store them with an upload and serve them to anybody.
local PUBLIC_FIELDS =
  { "^accept", "^content%-", "%-meta%-", "^origin$", "^referer$", "^user%-agent$" }

---@param request HttpRequest
---@return HttpField[] those in which a stand-in counts
local function private_fields(request)
  local found = {}
  for _, field in ipairs(request.fields) do
    local is_public = false
    for _, pattern in ipairs(PUBLIC_FIELDS) do
      is_public = is_public or field.key:find(pattern) ~= nil
    end
    found[#found + 1] = not is_public and field or nil
  end
  return found
end

---@param value string a header's
---@return string? user:password
local function basic_login(value)
  local digits = value:match("^[Bb][Aa][Ss][Ii][Cc] +(%S+)$")
  return digits and base64.decode(digits)
end

---Honest answers hold a user's name, and a password such as "artifactory", so those have to stay.
---@param echoes Swaps
---@param value string a header's
local function conceal_login(echoes, value)
  local user, password = (basic_login(value) or ""):match("^([^:]*):?(.*)")
  if user:find(("%w"):rep(LONGEST_WORD + 1)) and not user:find("@") then
    echoes:add_echoes(user, "")
  end
  if #password > LONGEST_WORD or not password:find("^%a[%l._-]*$") then
    echoes:add_echoes(password, "")
  else
    echoes:add_escaped(user .. ":" .. password, "")
  end
end

---@param echoes Swaps
---@param value string a secret, or a header's value that holds one
---@param stand_in string
function loans.conceal(echoes, value, stand_in)
  local start = value:match("^%a+ ()") or 1
  echoes:add_echoes(value:sub(start), stand_in:sub(start))
  echoes:add(value, stand_in)
  conceal_login(echoes, value)
end

---@param request HttpRequest
---@param loan Loan
---@return boolean
local function shows(request, loan)
  local places = { loan.in_query and percent.decode(request.path:match("%?.*") or "") or "" }
  for index, field in ipairs(private_fields(request)) do
    places[index + 1] = field.value .. "\n" .. (basic_login(field.value) or "")
  end
  return table.concat(places, "\n"):find(loan.stand_in, 1, true) ~= nil
    or loan.in_body == true and (request.body or 0) ~= 0
end

---@param request HttpRequest
---@param all Loan[]
---@param is_tls boolean
---@return RelayQuestion? nil if the request needs none of them
function loans.question(request, all, is_tls)
  local shown, is_needed, methods = {}, false, { request.method:upper() }
  for index, loan in ipairs(all) do
    shown[index] = not loan.renews_at and shows(request, loan)
    is_needed = is_needed or shown[index] or loan.header ~= nil
  end
  for _, key in ipairs(METHOD_OVERRIDES) do
    for _, method in ipairs(http.members(request.fields, key)) do
      methods[#methods + 1] = percent.encode(method:upper())
    end
  end
  local path = percent.encode(request.path:match("^[^?]*"), "[\x80-\xff]")
  return is_needed and { methods = methods, path = path, is_tls = is_tls, shown = shown } or nil
end

---@param field HttpField
---@param swaps Swaps
---@param echoes Swaps
local function fill_field(field, swaps, echoes)
  local login = basic_login(field.value)
  local real = login and swaps:apply(login)
  if real == login then
    local shown = field.value
    field.value = swaps:apply(shown)
    if field.value ~= shown and #echoes.order < MOST_ECHOES then
      conceal_login(echoes, field.value) -- the secret may be a login's digits, as npm's _auth is
    end
    return
  end
  local digits = base64.encode(assert(real))
  if #echoes.order < MOST_ECHOES then -- beyond that, the secret's own digits are still found
    echoes:add_escaped(digits, base64.encode(assert(login)))
  end
  field.value = "Basic " .. digits
end

---@param url string
---@param loan Loan
---@return string
local function filled_url(url, loan)
  local path, query = url:match("^([^?]*)(.*)$")
  for _, form in ipairs({ loan.stand_in, percent.encode(loan.stand_in) }) do
    query = query:gsub(form:gsub("%W", "%%%0"), { [form] = percent.encode(loan.value) })
  end
  return path .. query
end

---@param request HttpRequest which is changed
---@param lent Loan[]
---@param echoes Swaps
---@return Swaps? for the body
function loans.fill(request, lent, echoes)
  local in_fields, in_body = new_swaps(), new_swaps()
  for _, loan in ipairs(lent) do
    in_fields:add_whole(loan.stand_in, loan.value)
    in_body:add(loan.in_body and loan.stand_in or "", loan.value)
    request.path = loan.in_query and filled_url(request.path, loan) or request.path
  end
  for _, field in ipairs(private_fields(request)) do
    fill_field(field, in_fields, echoes)
  end
  for _, loan in ipairs(lent) do
    if loan.header then
      http.set(request, loan.header, loan.value)
    end
  end
  return in_body.order[1] and in_body or nil
end

return loans
