-- Sizes and durations, as people write them.
local units = {}

local BYTES = { [""] = 1, k = 1 << 10, m = 1 << 20, g = 1 << 30, t = 1 << 40 }
local SECONDS = { [""] = 1, ms = 0.001, s = 1, m = 60, min = 60, h = 3600, d = 86400 }

---@param value any
---@return number? amount
---@return string unit in lower case
local function split(value)
  if type(value) == "number" then
    return value, ""
  elseif type(value) ~= "string" or #value > 40 then
    return nil, ""
  end
  local amount, unit = value:lower():match("^%s*([%d.]+)%s*(%a*)%s*$")
  return tonumber(amount or ""), unit or ""
end

---Every spelling of a unit is binary: 1k, 1KB and 1KiB are 1024 bytes.
---@param value any
---@return integer? bytes
function units.size(value)
  local amount, unit = split(value)
  local scale = BYTES[unit:match("^([kmgt])ib?$") or unit:match("^(.?)b$") or unit]
  local bytes = amount and scale and (amount + 0.0) * scale
  return bytes and bytes >= 0 and bytes < 2 ^ 62 and math.floor(bytes) or nil
end

---@param value any
---@return number? seconds
function units.duration(value)
  local amount, unit = split(value)
  local seconds = amount and SECONDS[unit] and (amount + 0.0) * SECONDS[unit]
  return seconds and seconds >= 0 and seconds < 2 ^ 53 and (math.tointeger(seconds) or seconds)
    or nil
end

---@param seconds number
---@return string
function units.format_duration(seconds)
  if seconds < 1 then
    return ("%gms"):format(seconds * 1000)
  elseif seconds % 3600 == 0 then
    return ("%gh"):format(seconds / 3600)
  elseif seconds >= 120 and seconds % 60 == 0 then
    return ("%gm"):format(seconds / 60)
  end
  return ("%gs"):format(seconds)
end

---@param nanoseconds integer
---@return string in UTC, as RFC 3339 has it
function units.timestamp(nanoseconds)
  local time = nanoseconds // 1000000
  return ("%s.%03dZ"):format(os.date("!%Y-%m-%dT%H:%M:%S", time // 1000), time % 1000)
end

return units
