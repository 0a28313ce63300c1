-- Asks the person at the terminal. The command's stdin is never read for the answer.
local console = require "luaexec.console"
local core = require "luaexec.core"
local loop = require "luaexec.base.loop"
local text = require "luaexec.base.text"

---@param terminal core.Descriptor
---@param scope Scope
---@return string
local function read_answer(terminal, scope)
  local wait = { fd = terminal }
  local _ <close> = loop.spawn(function()
    scope.cancelled:wait()
    loop.wake(wait)
  end)
  loop.wait(wait)
  return not scope.cancelled.is_set and core.read(terminal) or ""
end

---@param scope Scope
---@param verdict Verdict
---@param request Request
---@return boolean approved
return function(scope, verdict, request)
  local terminal <close> = core.files.open("/dev/tty", "append")
  if not terminal or not console.in_foreground(terminal) then
    return false
  end
  local command = request.command or text.command_line(request.argv)
  local question = "luaexec: %s\nluaexec:   %s\nluaexec: run it? [y/N] "
  local reason = text.printable(verdict.reason or "")
  loop.write(terminal, question:format(reason, text.printable(command)))
  local typed = read_answer(terminal, scope)
  if not typed:find("\n$") then -- Ctrl-C or Ctrl-D
    loop.write(terminal, "\n")
  end
  local answer = typed:lower():match("^%s*(%a*)%s*$")
  return answer == "y" or answer == "yes"
end
