-- The entries of sandbox.network.allow.
local target = require "luaexec.net.target"

---@class HostPattern: Target
---@field below? boolean it stands for the names under `host`, and not for `host`

local pattern = {}

---@param text string `host` or `*.host`, with an optional port, or an IP address
---@return HostPattern?
function pattern.parse(text)
  local parent = text:match("^%*%.(.*)")
  local parsed = target.parse(parent or text) or target.parse("[" .. text .. "]")
  ---@cast parsed HostPattern?
  if not parsed or parent and parsed.address then
    return nil
  end
  -- Whoever writes 010.0.0.1 or 10.1 in a policy hardly means what a resolver makes of it.
  local numbers = parsed.address and text:match("^([^:[]+):?%d*$")
  if numbers and numbers ~= parsed.host then
    return nil
  end
  parsed.below = parent and true
  return parsed
end

---@param entry HostPattern
---@param host string as a Target has it
---@param port integer
---@return boolean
local function matches(entry, host, port)
  if entry.port and entry.port ~= port then
    return false
  elseif entry.below then
    return host:sub(-#entry.host - 1) == "." .. entry.host
  end
  return host == entry.host
end

---A list of patterns as the function that a policy could have written in its place.
---@param texts string[]
---@return fun(host: string, port: integer): boolean
function pattern.any(texts)
  local entries = {}
  for index, text in ipairs(texts) do
    entries[index] = assert(pattern.parse(text), "not a host pattern")
  end
  return function(host, port)
    for _, entry in ipairs(entries) do
      if matches(entry, host, port) then
        return true
      end
    end
    return false
  end
end

return pattern
