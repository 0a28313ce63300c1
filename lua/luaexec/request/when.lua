-- Calls a rule's `when` with a command that has ways to find out what it puts at stake.
local command_view = require "luaexec.rules.command"
local fail = require "luaexec.base.fail"
local lazy = require "luaexec.base.lazy"
local meter = require "luaexec.base.meter"
local paths = require "luaexec.base.paths"
local tables = require "luaexec.base.tables"

local lookout = lazy "luaexec.request.lookout"

local when = {}

local METHODS = { "expand", "is_watched", "original", "originals", "probe", "stat" }

---@param post Post
---@return luaexec.Command
local function view_of(post)
  local view = command_view(post.command) --[[@as luaexec.Command]]
  local exec = post.exec
  view.cwd, view.is_cut, view.is_in_line = post.cwd, post.command.open, not exec or exec.is_in_line
  if exec then
    view.is_exec, view.parent = true, tables.copy(exec.parent)
  end
  for _, name in ipairs(METHODS) do
    view[name] = meter.free(function(self, ...)
      if self ~= view then
        fail("write command:%s(...), with a colon", name)
      end
      return lookout[name](post, ...)
    end)
  end
  return view
end

---@param rule rules.Rule
---@param post Post
---@return boolean holds
---@return any reason
local function call(rule, post)
  local context, eval = post.context, post.context.eval
  local pattern = rule.allow or rule.ask or rule.deny
  local where = ('%s: the rule "%s": when'):format(eval.policy.name, pattern)
  local holds, reason = eval:call_on(post.account, where, rule.when, view_of(post), eval:shown())
  context.is_discarding = context.is_discarding or holds and reason and post.originals and true
  return holds and true or false, reason
end

---@param context Context
---@param rule rules.Rule
---@param command rules.Command of the line, which has yet to run
---@return boolean holds
---@return any reason
function when.ahead(context, rule, command)
  ---@type string, FileType?
  local cwd, type = context.eval:cwd(), "directory"
  if command.folder and command.folder ~= "." then
    cwd, type = paths.resolve(paths.absolute(command.folder, cwd))
  end
  local post = { context = context, account = context.eval.account, command = command }
  post.cwd = command.folder and type == "directory" and cwd or nil
  return call(rule, post)
end

---A build may start any number of programs, so each call has a budget of its own.
---@param context Context
---@param rule rules.Rule
---@param command rules.Command
---@param exec HeldExec
---@return boolean holds
---@return any reason
function when.at_exec(context, rule, command, exec)
  local account = meter.account(context.eval.policy.world.string, context)
  return call(
    rule,
    { context = context, account = account, command = command, cwd = exec.cwd, exec = exec }
  )
end

return when
