-- Refuses a command that exec would refuse, before the rules have worked through it.
local fail = require "luaexec.base.fail"
local shell = require "luaexec.pipeline.shell"

local limits = {}

-- The kernel's, with the NUL and the pointer of each word. It allows less in all on a small stack.
local LONGEST_WORD = (128 << 10) - 1
local LONGEST_ARGV, WORD_OVERHEAD = 6 << 20, 9

limits.TOO_LONG = "it is too long for exec, which takes 128 KiB in one argument or variable; "
  .. "put it in a file, or send it on stdin"

---@param case Case
---@return boolean
local function is_too_long(case)
  local request, size = case.request, 0
  for _, word in ipairs(request.argv or {}) do
    size = size + #word + WORD_OVERHEAD
    if #word > LONGEST_WORD or size > LONGEST_ARGV then
      return true
    end
  end
  return #(request.command or "") > LONGEST_WORD and shell.takes_argument(case.settings.shell)
end

---A `run` hook may have another way to run it.
---@param case Case
function limits.enforce(case)
  if is_too_long(case) and not case:hooks("run")[1] then
    fail("the command could not start: %s", limits.TOO_LONG)
  end
end

return limits
