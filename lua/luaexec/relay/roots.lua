-- The caller's roots: what servers are checked against, and what the command goes on trusting.
local base64 = require "luaexec.base.base64"
local core = require "luaexec.core"
local disk = require "luaexec.base.disk"
local paths = require "luaexec.base.paths"
local tls = require "luaexec.relay.tls"

---@class Root
---@field der string
---@field digits string its PEM, without the first and the last line

local roots = {}

local LARGEST_FILE = 16 << 20
local PEM = "-----BEGIN CERTIFICATE-----\n%s\n-----END CERTIFICATE-----\n"

-- Java's own format, which it reads without a password. The seal is for one that is given the usual.
local JAVA_HEAD, JAVA_ENTRY = ">I4I4I4", ">I4s2I8s2s4"
local JAVA_MAGIC, JAVA_VERSION, JAVA_TRUSTED = 0xfeedfeed, 2, 2
local JAVA_SEAL = ("changeit"):gsub(".", "\0%0") .. "Mighty Aphrodite"

---@type Root[]
local known = {}

---Those that OpenSSL has yet to be given.
---@type Root[]
local untried = {}

---@param path string real
---@param seen table<string, true> files, and certificates
local function read_file(path, seen)
  local text = not seen[path] and disk.read(path, LARGEST_FILE) or ""
  seen[path] = true
  for digits in text:gmatch("BEGIN CERTIFICATE%-+%s+([^-]*[^-%s])") do
    local der = tls.decode_pem(digits)
    if der and not seen[der] then
      known[#known + 1], seen[der] = { der = der, digits = digits }, true
    end
  end
end

---@param places string[] files, and folders as `openssl rehash` leaves them
---@param seen table<string, true>
local function read_all(places, seen)
  for _, written in ipairs(places) do
    local path, type = paths.resolve(written)
    for name in pairs(type == "directory" and core.files.list(path) or {}) do
      if name:find("^%x+%.%d+$") then
        read_file((paths.resolve(paths.join(path, name))), seen)
      end
    end
    read_file(path, seen)
  end
end

---For before the relay is confined.
---@param places RootPlaces?
function roots.read(places)
  if places then
    local seen = {}
    read_all(places.trusted, seen)
    table.move(known, 1, #known, 1, untried)
    read_all(places.doubtful, seen)
    tls.prepare()
  end
end

---For before a server is checked.
function roots.load()
  while untried[1] do
    tls.trust(table.remove(untried).der)
  end
end

---@param list Root[]
---@return string
local function bundle_of(list)
  local blocks = {}
  for index, root in ipairs(list) do
    blocks[index] = PEM:format(root.digits)
  end
  return table.concat(blocks)
end

---@param list Root[]
---@return string
local function java_store_of(list)
  local parts = { JAVA_HEAD:pack(JAVA_MAGIC, JAVA_VERSION, #list) }
  for index, root in ipairs(list) do
    parts[index + 1] = JAVA_ENTRY:pack(JAVA_TRUSTED, "root" .. index, 0, "X.509", root.der)
  end
  local store = table.concat(parts)
  return store .. tls.sha1(JAVA_SEAL .. store)
end

---Founds the authority, and writes it and the roots to the two files that come with the call.
---@param channel Channel
function roots.publish(channel)
  local bundle <close> = assert(channel:receive_descriptor())
  local store <close> = assert(channel:receive_descriptor())
  local der = tls.found_authority()
  local digits = base64.encode(der):gsub(("."):rep(64), "%0\n"):gsub("\n$", "")
  local list = table.move(known, 1, #known, 2, { { der = der, digits = digits } })
  disk.write_all(bundle, bundle_of(list))
  disk.write_all(store, java_store_of(list))
  channel:send({ count = #list })
end

return roots
