-- The escapes of URLs.
local percent = {}

---@param text string
---@param which string? a pattern for the bytes to escape; by default, all but the unreserved
---@return string
function percent.encode(text, which)
  return (
    text:gsub(which or "[^%w._~-]", function(byte)
      return ("%%%02X"):format(byte:byte())
    end)
  )
end

---@param text string
---@param which string? a pattern for the bytes to give back; by default, all
---@return string
function percent.decode(text, which)
  return (
    text:gsub("%%(%x%x)", function(digits)
      return string.char(tonumber(digits, 16)):match(which or ".")
    end)
  )
end

return percent
