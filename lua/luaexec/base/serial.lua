-- Plain data as Lua source: JSON cannot hold every file name.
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

---@param value any
---@return string
function serial.encode(value)
  return "return " .. source_of(value) .. "\n"
end

---@param text string
---@param name string? where it is from
---@return any
function serial.decode(text, name)
  return assert(load(text, "=" .. (name or "data"), "t", {}))()
end

---Replaces the file in one step.
---@param path string
---@param value any
function serial.write(path, value)
  disk.write(path, serial.encode(value))
end

---@param path string
---@return any
function serial.read(path)
  return serial.decode(assert(disk.read(path)), path)
end

return serial
