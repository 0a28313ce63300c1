-- Holds an agent's own file tools to what the sandbox would let a command do. They run outside it,
-- so this judges their paths beforehand.
local causes = require "luaexec.request.hint_causes"
local check = require "luaexec.request.check"
local check_guards = require "luaexec.tools.files.guards"
local confine = require "luaexec.tools.files.confine"
local core = require "luaexec.core"
local fail = require "luaexec.base.fail"
local find_agent = require "luaexec.frontends.agent_process"
local grants = require "luaexec.request.grants"
local lazy = require "luaexec.base.lazy"
local paths = require "luaexec.base.paths"
local pins = require "luaexec.workspace.pins"
local tables = require "luaexec.base.tables"
local text = require "luaexec.base.text"

local edits = lazy "luaexec.frontends.hooks.edits"
local pending = lazy "luaexec.frontends.pending"

local holder, within = paths.holder, paths.within

local LONGEST_PATH = 4096
local OF_THE_PROCESS = { "/proc", "/dev" }

local OTHER_TMP =
  "is in the host's /tmp, and commands have another; use the shell, or the workspace"
local HOLDS_CLOSED = "holds %s, which is closed to this sandbox; search with the shell, or "
  .. "in a narrower folder"
local HAS_SECRETS = "has secrets, which the shell shows redacted; use that"
local HOLDS_SECRETS = "holds %s, whose secrets this could show; search with the shell, which "
  .. "redacts them, or in files of one extension"

---Removes `..` by the spelling alone, as Node does before it opens a path.
---@param path string absolute
---@return string
local function tidied(path)
  local names = {}
  for name in path:gmatch("[^/]+") do
    if name == ".." then
      names[#names] = nil
    elseif name ~= "." then
      names[#names + 1] = name
    end
  end
  return "/" .. table.concat(names, "/")
end

---Agents differ in what they make of `..`, `~`, `@` and spaces, so every reading is judged.
---@param call HookCall
---@return string[] absolute paths
local function readings_of(call)
  local found, cwd = {}, call.event.cwd
  for _, written in ipairs(call.tool.paths(call.input)) do
    if type(written) ~= "string" or not written:find("^[^\0]+$") or #written > LONGEST_PATH then
      fail("the hook's input has no valid path for %s", call.event.tool_name)
    end
    local bare = (written:match("%S.*") or "."):match("^.*%S"):gsub("^@/*", ""):gsub("^file://", "")
    local plain = written:find("^/") and written or paths.join(cwd, written)
    found[plain], found[tidied(plain)], found[tidied(paths.absolute(bare, cwd))] = true, true, true
  end
  return tables.sorted_keys(found)
end

---@param readings string[]
---@return string[] real paths
local function resolve_all(readings)
  local found = {}
  for _, path in ipairs(readings) do
    local real, _, links = paths.resolve(path)
    for _, link in ipairs(links or {}) do -- such as /proc/self, which would be the hook
      real = holder(link.path, OF_THE_PROCESS) and link.path or real
    end
    found[real] = true
  end
  return tables.sorted_keys(found)
end

---@param call HookCall
---@param path string
---@return boolean whether it is among the agent's own plans, notes and saved output
local function is_agents_own(call, path)
  for _, own in ipairs(call.agent.own_files(call.event, call.engine.defaults.workspace)) do
    local folder = paths.resolve(own.folder)
    local patterns =
      tables.append(tables.copy(own.write), call.tool.access ~= "write" and own.read or nil)
    for _, pattern in ipairs(within(path, folder) and patterns or {}) do
      if (paths.relative(path, folder) .. "/"):find(pattern) then
        return true
      end
    end
  end
  return false
end

---@param view View
---@param path string
---@return string? cause
local function against_reading(view, path)
  if view:behind_tmp(path) then
    return "is " .. causes.OTHERS.behind_tmp
  elseif not view:granted(path) then
    return "is "
      .. causes.OTHERS[causes.of_closing(view, path) or view:barrier(path) and "home" or "outside"]
  end
end

---@param view View
---@param path string
---@return string? cause
local function against_writing(view, path)
  if holder(path, view.settings.granted or {}) and not holder(path, view.settings.own) then
    return nil
  elseif not view:writable(path) then
    return "is " .. causes.READ_ONLY[holder(path, view.frozen) and "protected" or "unlisted"]
  end
  local passes, problem = pcall(check_guards, view, { path = path, shown = "it", contents = "" })
  return not passes and "is guarded: " .. tostring(problem) or nil
end

---@param view View
---@param folder string
---@return string? path one below it that cannot be read
local function closed_below(view, folder)
  local closed = tables.sorted_keys(view.home and view.home.access.closed or {})
  for _, path in ipairs(tables.append(tables.append(closed, view.hidden), OF_THE_PROCESS)) do
    if within(path, folder) and core.files.type(path) then
      return path
    end
  end
end

---@param call HookCall
---@param context Context
---@param folder string
---@return string? path a file below it with secrets that the call could show
local function secrets_below(call, context, folder)
  local files = call.tool.may_show
      and context.eval.settings.capture.redact
      and context:project().files
    or {}
  for _, path in ipairs(tables.sorted_keys(files)) do
    if within(path, folder) and call.tool.may_show(call.input, path, files[path]) then
      return path
    end
  end
end

---What no approval can lift.
---@param call HookCall
---@param context Context
---@param view View
---@param path string
---@return string? cause
local function obstacle(call, context, view, path)
  local access = call.tool.access
  local closed = access == "search" and view:granted(path) and closed_below(view, path)
  local secrets = secrets_below(call, context, path)
  if holder(path, OF_THE_PROCESS) then
    return "would be the agent's own, and not the sandbox's; use the shell"
  elseif closed then
    return HOLDS_CLOSED:format(closed)
  elseif view:behind_tmp(path) and (access == "write" or not core.files.type(path)) then
    return OTHER_TMP
  elseif context.eval.settings.capture.redact and context:project().files[path] then
    return HAS_SECRETS
  elseif secrets then
    return HOLDS_SECRETS:format(paths.relative(secrets, path))
  elseif access == "write" and view.settings.transaction then
    return "may change only in a transaction, by sandbox.transaction; use the shell"
  end
end

---@param call HookCall
---@param context Context
---@param path string
---@return Decision
---@return string? cause
local function judge(call, context, path)
  local view, use = context:view(), call.tool.access == "write" and "write" or "read"
  if not view or holder(path, { view.state .. "/tmp", view.cache }) then
    return "allow"
  end
  local is_hidden = holder(path, view.hidden)
  if not is_hidden and is_agents_own(call, path) then
    return "allow"
  end
  local cause = not is_hidden and obstacle(call, context, view, path)
  if cause then
    return "deny", cause
  elseif is_hidden then
    cause = "is " .. causes.OTHERS[causes.of_closing(view, path) or "hidden"]
  else
    cause = (use == "write" and against_writing or against_reading)(view, path)
  end
  -- The grant of a folder leaves the logins in it closed, and nothing would keep a search from them.
  local may_ask = cause
    and not (call.tool.access == "search" and closed_below(view, path))
    and grants.askable(context, use .. ":" .. path)
  return may_ask and "ask" or cause and "deny" or "allow", cause
end

---@param call HookCall
---@param context Context
---@param real string[]
---@return Verdict
local function verdict_on(call, context, real)
  local verdict = check(context)
  local reasons = { verdict.decision == "ask" and verdict.reason or nil }
  for _, path in ipairs(verdict.decision ~= "deny" and real or {}) do
    local decision, cause = judge(call, context, path)
    local reason = cause and text.printable(path .. " " .. cause)
    if decision == "deny" then
      return { decision = "deny", reason = reason, commands = {} }
    end
    verdict.decision = decision == "ask" and "ask" or verdict.decision
    reasons[#reasons + 1] = reason
  end
  verdict.reason = reasons[1] and table.concat(reasons, "; ") or verdict.reason
  return verdict
end

---@param call HookCall
---@param real string[]
---@param request table
---@return HookAnswer?
local function answer_before(call, real, request)
  local settings
  local verdict = call:inspect(request, function(context)
    local found = verdict_on(call, context, real)
    settings = { history = context.eval.settings.history, audit = context.eval.settings.audit }
    return found
  end)
  local arguments = tables.overlay(call.input, { ["real paths"] = table.concat(real, "\n") })
  local answer = verdict.decision == "deny" and call:deny(request, verdict.reason) or nil
  if verdict.decision == "ask" and not pending.redeem(call:approval(arguments)) then
    answer = call:ask(request, arguments, verdict.reason)
  end
  local may_edit = call.tool.access == "write" and not (answer and answer.decision == "deny")
  if may_edit and (settings.history or settings.audit) then
    edits.prepare(call, real, settings.history)
  end
  return answer
end

---@param call HookCall
---@param real string[]
---@return table
local function request_for(call, real)
  local request = call.engine:request({ kind = call.tool.access == "write" and "patch" or "image" })
  request.paths = {}
  for index, path in ipairs(real) do
    request.paths[index] = confine.path(request, path, true)
  end
  return request
end

---@param call HookCall
---@param pin Pin
---@return HookAnswer?
local function before(call, pin)
  local agent = find_agent()
  pins.add(pin, agent and agent.identity)
  local real = resolve_all(pin.paths)
  local is_judged, answer = pcall(answer_before, call, real, request_for(call, real))
  if not is_judged or answer and answer.decision == "deny" then
    pins.remove(pin)
  end
  return not is_judged and error(answer, 0) or answer
end

---@param call HookCall
---@return HookAnswer? nil leaves the call to the agent's own rules
return function(call)
  local pin = { workspace = call.engine.defaults.workspace, paths = readings_of(call) }
  pin.call = ("%s %s"):format(call.event.tool_name, call.event.tool_use_id)
  pin.session, pin.is_tree = call.session, call.tool.access == "search"
  if call.event.hook_event_name == call.agent.before then
    return before(call, pin)
  end
  local real = call.tool.access == "write" and resolve_all(pin.paths)
  pins.remove(pin)
  if real then
    edits.conclude(call, real, request_for(call, real))
  end
end
