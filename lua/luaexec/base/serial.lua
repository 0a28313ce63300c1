-- Plain data in a file, as Lua source: JSON cannot hold every file name.
local disk = require "luaexec.base.disk"

local serial = {}

---@param value any
---@return string
local function source_of(value)
  if type(value) ~= "table" then
    return ("%q"):format(value)
  end
  local fields = {}
  for key, field in pairs(value) do
    fields[#fields + 1] = ("[%q]=%s"):format(key, source_of(field))
  end
  return "{" .. table.concat(fields, ",") .. "}"
end

---Replaces the file in one step.
---@param path string
---@param value any
function serial.write(path, value)
  disk.write(path, "return " .. source_of(value) .. "\n")
end

---@param path string
---@return any
function serial.read(path)
  return assert(load(assert(disk.read(path)), "=" .. path, "t", {}))()
end

return serial
