-- view_image's work, inside the sandbox.
local bounds = require "luaexec.tools.files.bounds"
local fail = require "luaexec.base.fail"
local read = require "luaexec.tools.files.read"

---@class ImageOrder: Order
---@field path string absolute
---@field shown string
---@field limit integer of the whole reply

-- Room for all of the reply that is not the image.
local ENVELOPE = 512

local SIGNATURES = {
  ["^\x89PNG\r\n\x1a\n"] = "image/png",
  ["^\xff\xd8\xff"] = "image/jpeg",
  ["^GIF8[79]a"] = "image/gif",
  ["^RIFF....WEBP"] = "image/webp",
}

---@param order ImageOrder
---@return table answer
---@return string? bytes
return function(order)
  local real, shown = bounds.locate(order.path), order.shown
  local size = read.status(order.bounds, real, shown).size
  local largest = math.max(order.limit - ENVELOPE, 0) // 4 * 3
  if size > largest then
    local problem = "%s is too large: it has %d bytes, and a reply of %d (tools.image_limit) has"
    fail(problem .. " room for %d; scale it down first", shown, size, order.limit, largest)
  end
  local bytes = read.contents(order.bounds, real, shown, largest)
  for signature, type in pairs(SIGNATURES) do
    if bytes:find(signature) then
      return { type = type }, bytes
    end
  end
  return fail("%s is not a PNG, JPEG, GIF or WebP image", shown)
end
