-- Reads a regular file for a file tool, from inside the sandbox.
local bounds = require "luaexec.tools.files.bounds"
local core = require "luaexec.core"
local fail = require "luaexec.base.fail"

local read = {}

local KINDS = { directory = "a folder", link = "a loop of links" }

---@param limits Bounds?
---@param real string
---@param shown string
---@param errno integer?
---@return any never
local function refuse(limits, real, shown, errno)
  return fail("cannot read %s: %s", shown, bounds.explain(limits, real, "read", assert(errno)))
end

---Raises unless there is a regular file.
---@param limits Bounds?
---@param real string
---@param shown string as the model wrote it
---@return core.Stat
function read.status(limits, real, shown)
  bounds.check(limits, real, shown, "read")
  local status, _, errno = core.files.stat(real)
  status = status or refuse(limits, real, shown, errno)
  if status.type ~= "file" then
    fail("%s is %s, not a file", shown, KINDS[status.type] or ("a " .. status.type))
  end
  return status
end

---@param limits Bounds?
---@param real string
---@param shown string
---@param most integer bytes, in case the file grows meanwhile
---@return string
function read.contents(limits, real, shown, most)
  local file <close>, _, errno = core.files.open(real, "read")
  local pieces, size = {}, 0
  repeat
    local piece = core.read(file or refuse(limits, real, shown, errno))
      or fail("cannot read %s", shown)
    pieces[#pieces + 1], size = piece, size + #piece
    if size > most then
      fail("%s grew while it was read", shown)
    end
  until piece == ""
  return table.concat(pieces)
end

return read
