-- Adds, changes, moves and deletes files: all that a patch asks for, or nothing.
local advise = require "luaexec.tools.advise"
local apply = require "luaexec.tools.files.apply"
local caller_for = require "luaexec.tools.caller"
local confine = require "luaexec.tools.files.confine"
local core = require "luaexec.core"
local fail = require "luaexec.base.fail"
local loop = require "luaexec.base.loop"
local new_turns = require "luaexec.base.turns"
local parse = require "luaexec.tools.patch.parse"
local pipeline = require "luaexec.request"
local replies = require "luaexec.tools.replies"
local results = require "luaexec.request.result"
local tables = require "luaexec.base.tables"

local GRANTS = require("luaexec.tools.arguments").GRANTS

local tool = {}

---@type table<string, Parameter>
tool.parameters = {
  patch = { type = "string", required = true, description = "The whole text of the patch." },
  grants = GRANTS,
}

local GROUPS =
  { { "add", "added", "A" }, { "update", "modified", "M" }, { "delete", "deleted", "D" } }

local APPLIED = "the patch was applied, but %s"
local UNSEEN = "session %d runs in a transaction, and may not see this edit until it is restarted"

-- A long patch is read bit by bit, and a later one may build on it.
local reading = new_turns()

---Paths are resolved before any edit is made, so this one would land where the link used to lead.
---@param request table
---@param written string
---@param removed table<string, boolean>
local function check_way(request, written, removed)
  for _, link in ipairs(next(removed) and confine.links_before(request, written) or {}) do
    if removed[link] then
      fail("%s leads through the link %s, which the patch removes; use two patches", written, link)
    end
  end
end

---Lists the paths for the policy, and notes in each edit where its own are. A link stands for what
---it leads to, until the patch removes it.
---@param edits Edit[]
---@param request table
---@return string[]
local function list_paths(edits, request)
  local listed, places, removed = {}, {}, {}
  local function place(written, removes)
    local entry = confine.path(request, written, true)
    check_way(request, written, removed)
    removed[entry] = removed[entry] or removes or nil
    local path = removed[entry] and entry or confine.path(request, written)
    places[path] = places[path] or #listed + 1
    listed[places[path]] = path
    return places[path]
  end
  for _, edit in ipairs(edits) do
    loop.share()
    edit.source = place(edit.path, edit.kind == "delete" or edit.move_to ~= nil)
    edit.target = edit.move_to and place(edit.move_to)
  end
  return listed
end

---@param edits Edit[]
---@return string text
---@return table data
local function summarise(edits)
  local lines, data = { "Success. Updated the following files:" }, {}
  for _, group in ipairs(GROUPS) do
    local kind, field, letter = table.unpack(group)
    data[field] = core.json.list()
    for _, edit in ipairs(edits) do
      loop.share()
      if edit.kind == kind then
        table.insert(data[field], edit.move_to or edit.path)
        lines[#lines + 1] = letter .. " " .. (edit.move_to or edit.path)
      end
    end
  end
  return table.concat(lines, "\n") .. "\n", data
end

---@param patch string
---@param request table
---@return Edit[]
---@return string[] paths
local function read(patch, request)
  local _ <close> = reading:take()
  local edits = parse(patch)
  return edits, list_paths(edits, request)
end

---@param reply ToolReply
---@param hints string[] which may say where a version of a file has been kept
---@return ToolReply
local function with_hints(reply, hints)
  reply.data.hints = hints[1] and hints
  reply.text = replies.with_hints(reply.text, hints)
  return reply
end

---@param arguments table
---@param host ToolHost
---@return ToolReply
function tool.call(arguments, host)
  local edits, listed = read(arguments.patch, host.request)
  local data, review
  local function on_event(event)
    review = event.review or review
  end
  local function action(context)
    local order =
      { work = "patch", edits = edits, paths = confine.approved_paths(context, #listed) }
    local result = apply(context, order)
    if result.ok then
      result.stdout, data = summarise(edits)
      result.stdout_bytes = #result.stdout
    end
    advise(context, result, "write", order.paths)
    return result
  end
  local request = tables.overlay(host.request, { kind = "patch", paths = listed })
  local caller = caller_for(host, { action = action, input = arguments.patch, on_event = on_event })
  local result = pipeline.run(host.policy, request, caller)
  local has_landed = data and (not review or review:has_landed())
  local reply = data and result.ok and { ok = true, text = result.stdout, data = data }
    or has_landed and replies.failure(result.status, APPLIED:format(result.message))
    or replies.undone(result)
  reply.data.id = has_landed and result.id or nil
  for _, id in ipairs(has_landed and host.sessions:held_back() or {}) do
    table.insert(result.hints, UNSEEN:format(id))
  end
  result.hints[#result.hints + 1] = result.redactions > 0 and results.REDACTED or nil
  return with_hints(reply, result.hints)
end

return tool
