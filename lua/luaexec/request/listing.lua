-- Shows a request in `luaexec ps`, and lets `luaexec stop` cancel it.
local redact = require "luaexec.request.redact"
local requests = require "luaexec.request.fields"
local running = require "luaexec.workspace.running"
local tables = require "luaexec.base.tables"

local LONGEST_COMMAND = 1000

---For a task, which is stopped when the command has ended.
---@param context Context
---@param more table? fields of a RunningCommand
return function(context, more)
  local request = context.eval.request
  local line = redact.data(requests.line(request), redact.secrets_of(context))
  local command = { id = context.id, policy = context.eval.policy.name }
  command.command, command.started = line:sub(1, LONGEST_COMMAND), context.came // 1000000000
  running.offer(request.workspace, tables.overlay(command, more), function()
    context.scope:cancel()
  end)
end
