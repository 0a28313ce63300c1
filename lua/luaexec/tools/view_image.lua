-- Returns an image as a data URL. It neither decodes nor resizes.
local advise = require "luaexec.tools.advise"
local caller_for = require "luaexec.tools.caller"
local confine = require "luaexec.tools.files.confine"
local pipeline = require "luaexec.request"
local replies = require "luaexec.tools.replies"
local tables = require "luaexec.base.tables"
local toolkit = require "luaexec.toolkit"

local GRANTS = require("luaexec.tools.arguments").GRANTS

local tool = {}

---@type table<string, Parameter>
tool.parameters = {
  path = {
    type = "string",
    required = true,
    description = "The image file, relative to the workspace or absolute.",
  },
  detail = {
    type = "string",
    enum = { "high", "original" },
    description = "How closely to look. Default high.",
  },
  grants = GRANTS,
}

---@param arguments table
---@param host ToolHost
---@return ToolReply
function tool.call(arguments, host)
  local image, bytes
  local function action(context)
    local limit = math.min(context.eval.settings.tools.image_limit, host.largest_reply or math.huge)
    local path = confine.approved_paths(context, 1)[1]
    local order = { work = "image", path = path, shown = arguments.path, limit = limit }
    local result, answer, attached = confine.perform(context, order, limit)
    image, bytes = answer, attached and attached()
    advise(context, result, "read", { path })
    return result
  end
  local request = { kind = "image", paths = { confine.path(host.request, arguments.path) } }
  request = tables.overlay(host.request, request)
  local result = pipeline.run(host.policy, request, caller_for(host, { action = action }))
  if not image or not result.ok then
    local reply = replies.undone(result)
    reply.text = replies.with_hints(reply.text, result.hints)
    return reply
  end
  local url = "data:" .. image.type .. ";base64," .. toolkit.base64(bytes)
  local data = { image_url = url, detail = arguments.detail or "high" }
  return { ok = true, text = ("%s, %d bytes"):format(image.type, #bytes), data = data }
end

return tool
