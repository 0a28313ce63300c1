-- Lets a policy's `after` hooks change what a result says, but not its status.
local core = require "luaexec.core"
local fail = require "luaexec.base.fail"
local results = require "luaexec.request.result"

---@param draft Result what the hook has changed
---@param where string
local function check_changes(draft, where)
  for field, optional in pairs({ stdout = false, stderr = false, message = true }) do
    if type(draft[field]) ~= "string" and not (optional and draft[field] == nil) then
      fail("%s: result.%s must be a string, not %s", where, field, type(draft[field]))
    end
  end
end

---@param result Result
---@param where string
local function check_data(result, where)
  local encodable, problem = pcall(core.json.encode, result.data)
  if not encodable then
    result.data = nil
    fail("%s: result.data must be plain data: %s", where, problem)
  end
end

---@param eval Evaluation
---@param result Result
return function(eval, result)
  for _, hook in ipairs(eval:hooks("after")) do
    local draft = results.copy(result)
    hook.call(draft, eval:shown())
    check_changes(draft, hook.where)
    result.stdout, result.stderr, result.message = draft.stdout, draft.stderr, draft.message
    result.data = draft.data
    if draft.status ~= result.status or draft.ok ~= result.ok then
      table.insert(result.hints, hook.where .. " cannot change the status; `success` can")
    end
  end
  if result.data ~= nil then
    check_data(result, eval.policy.name)
  end
end
