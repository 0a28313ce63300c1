-- Policies that can call luaexec in turn, and the handles through which Lua code uses one.
local api = require "luaexec.api"
local lazy = require "luaexec.base.lazy"
local load_policy = require "luaexec.policy"
local new_scope = require "luaexec.process.scope"
local pipeline = require "luaexec.request"
local shape = require "luaexec.base.shape"
local tables = require "luaexec.base.tables"
local with_context = require "luaexec.api.with_context"

local handles = lazy "luaexec.api.handles"
local history = lazy "luaexec.api.history"
local preview = lazy "luaexec.request.preview"

local policies = {}

---@param name string
---@return Policy
function policies.load(name)
  return load_policy(name, api)
end

---A request that a hook makes ends with the hook's own, and is part of its dry run.
---@param parent Context?
---@return Caller
local function caller_within(parent)
  local caller = { scope = new_scope(parent and parent.scope) }
  if parent then
    caller.dry_run = parent.is_running and parent.caller.dry_run
    function caller.on_event(event)
      local is_shared = event.type == "tampered" or event.type == "connect"
      if is_shared then
        parent:emit(event)
      elseif event.type == "reviewed" and caller.dry_run and parent.caller.on_event then
        parent.caller.on_event(event)
      end
    end
  end
  return caller
end

---`dry_run` is the caller's word, which no hook can take back.
---@param policy Policy
---@param request any
---@param caller Caller
---@return Result
local function run(policy, request, caller)
  if type(request) ~= "table" or type(request.dry_run) ~= "boolean" then
    return pipeline.run(policy, request, caller)
  end
  local fields = tables.copy(request)
  fields.dry_run = nil
  return (request.dry_run and preview or pipeline).run(policy, fields, caller)
end

---@param name "log"|"diff"|"undo"
---@param defaults table? fields of the policy's requests
---@return fun(policy: Policy, params: any, caller: Caller): table
local function of_history(name, defaults)
  return function(policy, params, caller)
    params = shape.check(history.PARAMS[name], params or {}, "", { source = "policy:" .. name })
    params.workspace = params.workspace or defaults and defaults.workspace
    params.dry_run = params.dry_run or caller.dry_run
    return history[name](policy, params, caller)
  end
end

---@param policy Policy
---@param defaults table? fields of its requests
---@return table handle
function policies.handle(policy, defaults)
  local function method(work, fields)
    return with_context(function(parent, _, request)
      request = fields and type(request) == "table" and tables.overlay(fields, request) or request
      return work(policy, request, caller_within(parent))
    end)
  end
  local methods = { run = method(run, defaults), check = method(pipeline.check, defaults) }
  for _, name in ipairs({ "log", "diff", "undo" }) do
    methods[name] = method(of_history(name, defaults))
  end
  return handles.policy(methods)
end

return policies
