-- Puts the edits of an agent's own file tools into the history and the audit log.
local core = require "luaexec.core"
local disk = require "luaexec.base.disk"
local handover = require "luaexec.frontends.handover"
local lazy = require "luaexec.base.lazy"
local pipeline = require "luaexec.request"
local results = require "luaexec.request.result"
local state = require "luaexec.workspace.state"
local tables = require "luaexec.base.tables"

local advance = lazy "luaexec.workspace.history.advance"

local edits = {}

---Gemini CLI gives its calls no ID, but makes its edits one at a time.
---@param call HookCall
---@param real string[]
---@return string
local function id_of(call, real)
  local event = call.event
  return state.key(tostring(event.session_id) .. "\0" .. tostring(event.tool_use_id or real[1]))
end

---Keeps what the call is about to change.
---@param call HookCall
---@param real string[] its paths
---@param history any the policy's setting
function edits.prepare(call, real, history)
  local id, workspace = id_of(call, real), call.engine.defaults.workspace
  local folder = handover.path("edits", id .. ".kept")
  handover.write("edits", id, { workspace = workspace, history = history })
  disk.remove_tree(folder)
  if history then
    local _ <close> = state.hold(state.folder(state.roots()[1], workspace))
    advance.note(folder, workspace, history, real)
  end
end

---@param call HookCall
---@return string? what the agent found in the file that it has edited
local function text_before(call)
  local response, read = call.event.tool_response, call.agent.text_before
  local text = read and type(response) == "table" and read(response)
  return type(text) == "string" and text ~= "" and text or nil
end

---@param call HookCall
---@param real string[]
---@param request table
function edits.conclude(call, real, request)
  local id = id_of(call, real)
  local prepared, folder = handover.take("edits", id), handover.path("edits", id .. ".kept")
  if not prepared or prepared.workspace ~= request.workspace then
    return
  end
  local function action(context)
    if context.history and core.files.type(folder) then
      local reported = not real[2] and text_before(call)
      local is_revised, notes = pcall(function()
        return reported
          and advance.revise(folder, request.workspace, prepared.history, real[1], reported)
      end)
      context.history:attempt(
        advance.adopt,
        is_revised and notes or folder,
        context.history.current
      )
    end
    local has_failed = call.event.hook_event_name:find("Failure$")
    return has_failed and results.new("failed", "the agent's edit failed")
      or tables.overlay(results.new("ok"), { exit_code = 0 })
  end
  -- It has been judged, and is done.
  pipeline.run(
    call.engine.policy,
    tables.overlay(request, { approved = true }),
    { action = action }
  )
  disk.remove_tree(folder)
  if not call.event.tool_use_id then -- the next edit of this file may have been judged already
    edits.prepare(call, real, prepared.history)
  end
end

return edits
