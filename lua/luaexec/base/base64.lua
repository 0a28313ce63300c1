-- Base64, for short texts.
local base64 = {}

local DIGITS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"

---@param group string up to three bytes
---@return string
local function encode_group(group)
  local bits, digits = (">I3"):unpack(group .. "\0\0"), ""
  for shift = 18, 18 - 6 * #group, -6 do
    digits = digits .. string.char(DIGITS:byte((bits >> shift & 63) + 1))
  end
  return digits .. ("="):rep(3 - #group)
end

---@param group string up to four digits
---@return string
local function decode_group(group)
  local bits = 0
  for digit in (group .. "AAA"):sub(1, 4):gmatch(".") do
    bits = bits << 6 | DIGITS:find(digit, 1, true) - 1
  end
  return (">I3"):pack(bits):sub(1, #group - 1)
end

---@param bytes string
---@return string
function base64.encode(bytes)
  return (bytes:gsub("..?.?", encode_group))
end

---@param text string
---@return string?
function base64.decode(text)
  local digits = text:match("^([A-Za-z0-9+/]*)=?=?$")
  return digits and (digits:gsub("..?.?.?", decode_group))
end

---Only the digits that `bytes` alone decide, where `skipped` bytes of a group come before them.
---@param bytes string
---@param skipped 0|1|2
---@return string
function base64.within(bytes, skipped)
  local digits = base64.encode(("\0"):rep(skipped) .. bytes)
  return digits:sub(skipped == 0 and 1 or skipped + 2, (skipped + #bytes) * 8 // 6)
end

return base64
