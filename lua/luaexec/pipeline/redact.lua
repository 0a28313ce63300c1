-- Takes the secrets out of plain data that is going to be shown or stored.
local capture = require "luaexec.process.capture"
local secrets = require "luaexec.pipeline.secrets"

local redact = {}

---A copy in which no string holds a known secret, and nothing named like a secret has a value.
---@param value any
---@param known core.Secrets?
---@param depth integer?
---@return any
function redact.data(value, known, depth)
  depth = depth or 0
  if type(value) == "string" then
    return known and capture.redact(value, known) or value
  elseif type(value) == "function" or depth > 100 then
    return "(" .. type(value) .. ")"
  elseif type(value) ~= "table" then
    return value
  end
  local copy = {}
  for key, item in next, value do
    local secret = type(key) == "string" and type(item) == "string" and secrets.of(key, item)
    copy[key] = secret and "[REDACTED]" or redact.data(item, known, depth + 1)
  end
  return setmetatable(copy, getmetatable(value))
end

return redact
