-- What the other commands of a world have to do with a result.
local lazy = require "luaexec.base.lazy"
local requests = require "luaexec.request.fields"
local text = require "luaexec.base.text"

local names_of = lazy "luaexec.routes.names"
local running = lazy "luaexec.workspace.running"

local MOST_NAMED = 3

local UNSEEN = "%s; with %s running, find the process with `pgrep -af` and end it with `kill`"
local UNSEEN_PORT = "lsof and fuser cannot see the ports of other commands"
local OTHER_PID = "a pid that the agent has reported is not the one that commands see"
local KILLED_ITSELF = "`pkill -f` probably matched this command's own line; a pattern such as "
  .. "'[n]ode app' does not"
local NO_MORE_NAMES = "so many hosts have been looked up in this sandbox that no new name "
  .. "resolves; it starts afresh 30 s after its last command or job has ended"

---@param context Context
---@param line string
---@param result Result
---@return string?
local function missed_process(context, line, result)
  local cause = (line:find("%f[%w]lsof ") or line:find("%f[%w]fuser ")) and UNSEEN_PORT
    or context.caller.asks_by == "hook"
      and result.stderr:find("kill: [^\n]*No such process")
      and OTHER_PID
  local others = {}
  for _, command in ipairs(cause and running.list(context.eval.request.workspace) or {}) do
    if command.command and command.id ~= context.id and #others < MOST_NAMED then
      others[#others + 1] = ("`%s`"):format(text.excerpt(command.command))
    end
  end
  return others[1] and UNSEEN:format(cause, table.concat(others, ", "))
end

---@param context Context
---@param box Sandbox
---@param result Result
---@return string[]
return function(context, box, result)
  local line, is_shared =
    requests.line(context.eval.request), box.view.settings.loopback == "shared"
  local hints = { is_shared and missed_process(context, line, result) or nil }
  local has_shot_itself = result.signal
    and result.status == "failed"
    and line:find("pkill [^;&|]*%-%w*f")
  hints[#hints + 1] = has_shot_itself and KILLED_ITSELF or nil
  local lacks_names = not result.ok and box.loopback and names_of(box.loopback):is_full()
  hints[#hints + 1] = lacks_names and NO_MORE_NAMES or nil
  return hints
end
