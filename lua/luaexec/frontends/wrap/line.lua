-- Finds the model's command line in a program that a wrapped agent starts. Any process in the
-- sandbox can pose as the agent, so the line has to be what will really run.
local tables = require "luaexec.base.tables"
local text = require "luaexec.base.text"

local SHELLS = tables.set("sh ash bash busybox dash fish ksh mksh yash zsh")

---@param file string real
---@param view View
---@return boolean
local function is_true_shell(file, view)
  local name = file:match("/(%a+)[%d.-]*$")
  return SHELLS[name] and not view:writable(file) and not view:behind_tmp(file) or false
end

---Another program under a shell's name is judged as itself, with all of its arguments.
---@param exec HeldExec
---@param eval Evaluation
---@param view View
---@return string? line
---@return boolean? is_script a shell runs the last argument, which can be replaced
return function(exec, eval, view)
  local find, argv = eval.settings.wrap.line, exec.argv
  local line = find and argv[1] and eval:call_afresh("wrap.line", find, tables.copy(argv))
  if type(line) ~= "string" then
    return nil
  elseif not is_true_shell(exec.file, view) then
    return text.command_line({ exec.file, table.unpack(argv, 2) })
  end
  return line, not exec.is_cut and (argv[#argv - 1] or ""):find("^%-%a*[cl]$") ~= nil
end
