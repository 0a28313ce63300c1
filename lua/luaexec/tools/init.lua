-- The workspace tools. Each call is a request, and goes through the policy like any other.
local arguments = require "luaexec.tools.arguments"
local fail = require "luaexec.base.fail"
local lazy = require "luaexec.base.lazy"
local replies = require "luaexec.tools.replies"
local text = require "luaexec.base.text"

---@class Tool
---@field parameters table<string, Parameter>
---@field call fun(arguments: table, host: ToolHost): ToolReply may raise

---What the host adds to a model's arguments.
---@class ToolHost
---@field policy Policy
---@field request table `workspace`, `cwd`, `env`, `meta` and `approved`
---@field scope Scope
---@field sessions Sessions
---@field longest_wait? number seconds, if the host gives up on a slow call
---@field largest_reply? integer bytes, if the host cannot take every size

---@class ToolReply
---@field ok boolean
---@field text string for the model
---@field data table

local tools = {}

local BY_NAME = {
  exec_command = lazy "luaexec.tools.exec_command",
  write_stdin = lazy "luaexec.tools.write_stdin",
  apply_patch = lazy "luaexec.tools.apply_patch",
  view_image = lazy "luaexec.tools.view_image",
}

tools.NAMES = { "exec_command", "write_stdin", "apply_patch", "view_image" }

---@param name string
---@return Tool?
function tools.find(name)
  return BY_NAME[name]
end

---@param name string
---@param given table
---@param host ToolHost
---@return ToolReply
local function call(name, given, host)
  local tool = tools.find(name)
    or fail("unknown workspace tool `%s`", text.printable(name:sub(1, 100)))
  return tool.call(arguments.check(name, tool.parameters, given), host)
end

---Never raises: a failure is a reply too.
---@param name string
---@param given any the model's arguments
---@param host ToolHost
---@return ToolReply
function tools.call(name, given, host)
  local done, reply = pcall(call, name, given, host)
  return done and reply or replies.failure("error", tostring(reply))
end

return tools
