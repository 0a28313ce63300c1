-- Refuses a command that exec would refuse, before the rules have worked through it.
local fail = require "luaexec.base.fail"
local shell = require "luaexec.request.shell"

local limits = {}

-- The kernel's, with the NUL and the pointer of each word. It allows less in all on a small stack.
local LONGEST_WORD = (128 << 10) - 1
local LONGEST_ARGV, WORD_OVERHEAD = 6 << 20, 9

limits.TOO_LONG = "it is too long for exec, which takes 128 KiB in one argument or variable; "
  .. "put it in a file, or send it on stdin"

---@param eval Evaluation
---@return boolean
local function is_too_long(eval)
  local request, size = eval.request, 0
  for _, word in ipairs(request.argv or {}) do
    size = size + #word + WORD_OVERHEAD
    if #word > LONGEST_WORD or size > LONGEST_ARGV then
      return true
    end
  end
  return #(request.command or "") > LONGEST_WORD and shell.takes_argument(eval.settings.shell)
end

---A `run` hook may have another way to run it.
---@param eval Evaluation
function limits.enforce(eval)
  if is_too_long(eval) and not eval:hooks("run")[1] then
    fail("the command could not start: %s", limits.TOO_LONG)
  end
end

return limits
