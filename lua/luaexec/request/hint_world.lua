-- What the other commands of a world have to do with a result.
local lazy = require "luaexec.base.lazy"
local requests = require "luaexec.request.fields"
local text = require "luaexec.base.text"

local names_of = lazy "luaexec.routes.names"
local running = lazy "luaexec.workspace.running"

local MOST_NAMED = 3

local UNSEEN = "lsof and fuser cannot see the ports of other commands, such as %s; find the "
  .. "process with `pgrep -af`, and end it with `kill` or `pkill -f`"
local NO_MORE_NAMES = "so many hosts have been looked up in this sandbox that no new name "
  .. "resolves; it starts afresh 30 s after its last command or job has ended"

---@param context Context
---@return string?
local function unseen_servers(context)
  local request, others = context.eval.request, {}
  local line = requests.line(request)
  local has_looked = line:find("%f[%w]lsof ") or line:find("%f[%w]fuser ")
  for _, command in ipairs(has_looked and running.list(request.workspace) or {}) do
    if command.command and command.id ~= context.id and #others < MOST_NAMED then
      others[#others + 1] = ("`%s`"):format(text.excerpt(command.command))
    end
  end
  return others[1] and UNSEEN:format(table.concat(others, ", "))
end

---@param context Context
---@param box Sandbox
---@param result Result
---@return string[]
return function(context, box, result)
  local hints = { box.view.settings.loopback == "shared" and unseen_servers(context) or nil }
  local lacks_names = not result.ok and box.loopback and names_of(box.loopback):is_full()
  hints[#hints + 1] = lacks_names and NO_MORE_NAMES or nil
  return hints
end
