-- The workspace tools. Each call is a request, and goes through the policy like any other.
local arguments = require "luaexec.tools.arguments"
local fail = require "luaexec.base.fail"
local lazy = require "luaexec.base.lazy"
local replies = require "luaexec.tools.replies"
local tables = require "luaexec.base.tables"
local text = require "luaexec.base.text"
local unless = require "luaexec.base.unless"
local with_grants = require "luaexec.tools.with_grants"

---@class Tool
---@field parameters table<string, Parameter>
---@field call fun(arguments: table, host: ToolHost): ToolReply|Pause may raise

---What the host adds to a model's arguments.
---@class ToolHost
---@field policy Policy
---@field request table `workspace`, `cwd`, `env`, `meta`, `grants` and `approved`
---@field is_approved? boolean this very call, and not just every call
---@field ask? fun(question: Question): UserAnswer? about a call that has not started. With it, a question
---in mid-run pauses the call
---@field answer? UserAnswer as a Caller's
---@field scope Scope
---@field sessions Sessions
---@field longest_wait? number seconds, if the host gives up on a slow call
---@field largest_reply? integer bytes, if the host cannot take every size

---@class ToolReply
---@field ok boolean
---@field text string for the model
---@field data table

---A call whose command is held at a question.
---@class Pause
---@field question Question
---@field over Latch set once the question needs no answer any more
---@field resume fun(answer: UserAnswer?, scope: Scope): ToolReply|Pause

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
---@return ToolReply|Pause
local function call(name, given, host)
  local tool = tools.find(name)
    or fail("unknown workspace tool `%s`", text.printable(name:sub(1, 100)))
  local checked = arguments.check(name, tool.parameters, given)
  local request = with_grants(host.request, checked.grants, host.is_approved)
  return tool.call(checked, tables.overlay(host, { request = request }))
end

---Never raises: a failure is a reply too.
---@param name string
---@param given any the model's arguments
---@param host ToolHost
---@return ToolReply|Pause
function tools.call(name, given, host)
  local done, reply = pcall(call, name, given, host)
  return done and reply or replies.failure("error", tostring(reply))
end

---Puts each question of a call to `ask`, until the call has its reply.
---@param outcome ToolReply|Pause
---@param scope Scope
---@param ask fun(question: Question): UserAnswer?
---@return ToolReply
function tools.see_through(outcome, scope, ask)
  while outcome.resume do
    outcome =
      outcome.resume(unless({ outcome.over, scope.cancelled }, ask, outcome.question), scope)
  end
  return outcome --[[@as ToolReply]]
end

return tools
