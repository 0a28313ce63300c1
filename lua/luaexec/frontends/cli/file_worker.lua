-- `luaexec file-worker`, which is not for people: a file tool's other half, in the sandbox.
local core = require "luaexec.core"
local lazy = require "luaexec.base.lazy"

local WORK = { patch = lazy "luaexec.tools.files.patch", image = lazy "luaexec.tools.files.image" }

---@return table answer
---@return string? bytes
local function work()
  local order = core.json.decode(io.stdin:read("a"))
  return WORK[order.work](order)
end

---@return integer status
return function()
  local done, answer, bytes = pcall(work)
  answer = done and answer or { problem = tostring(answer) }
  answer.size = #(bytes or "")
  assert(io.stdout:write(core.json.encode(answer), "\n", bytes or ""))
  return 0
end
