-- Reads what a TLS client says first, to tell whether and for which name to open its TLS.

---@class Hello
---@field server_name? string
---@field protocols? table<string, true> those that it offers, if it names any

local hello = {}

local RECORD, HANDSHAKE = ">c3I2", 22
local BEFORE_EXTENSIONS = ">c4 c2c32 s1 s2 s1" -- kind, version and random, session, ciphers, packings
local SERVER_NAME, PROTOCOLS = 0, 16

---@param list string
---@return table<string, true>
local function protocols_in(list)
  local found, at = {}, 3
  while at <= #list do
    local name
    name, at = ("s1"):unpack(list, at)
    found[name] = true
  end
  return found
end

---@param bytes string
---@return Hello
local function parse(bytes)
  local start = select(-1, BEFORE_EXTENSIONS:unpack(bytes, RECORD:packsize() + 1))
  local extensions, found, at = (">s2"):unpack(bytes, start), {}, 1
  while at <= #extensions do
    local kind, contents
    kind, contents, at = (">I2s2"):unpack(extensions, at)
    found.server_name = kind == SERVER_NAME and (">s2"):unpack(contents, 4) or found.server_name
    found.protocols = kind == PROTOCOLS and protocols_in(contents) or found.protocols
  end
  return found
end

---Takes nothing from the stream. Of a hello that makes no sense, OpenSSL is the judge.
---@param client Stream with something to read
---@return Hello? nil if it is no TLS
function hello.peek(client)
  local head = client:peek(1):byte() == HANDSHAKE and client:peek(RECORD:packsize())
  if not head or #head < RECORD:packsize() then
    return nil
  end
  local is_sound, found = pcall(parse, client:peek(#head + select(2, RECORD:unpack(head))))
  return is_sound and found or {}
end

return hello
