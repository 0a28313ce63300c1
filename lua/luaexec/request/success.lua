-- Whether a run counts as `ok`: by the policy's `success` hooks, and by what no hook can overrule.
local lazy = require "luaexec.base.lazy"
local results = require "luaexec.request.result"
local tables = require "luaexec.base.tables"

local text = lazy "luaexec.base.text"
local new_whole_output = lazy "luaexec.request.whole_output"

local success = {}

---@param context Context
---@param result Result
---@param hook Hook
---@param whole WholeOutput
local function ask(context, result, hook, whole)
  local good, message = hook.call(whole:copy(), context.eval:shown())
  if good ~= nil then
    message = type(message) == "string" and message or nil
    local fallback = result.message or hook.where .. " does not accept the result"
    results.settle(result, good and "ok" or "failed", not good and (message or fallback) or nil)
    context:emit({ type = "answered", is_answer = good == "answer" })
  end
end

---@param context Context
---@param result Result
function success.consult(context, result)
  local eval, ended = context.eval, result.status == "ok" or result.status == "failed"
  local is_judged = ended and eval.request.kind ~= "input" and eval.request.kind ~= "undo"
  local hooks = is_judged and eval:hooks("success") or {}
  local whole = hooks[1] and new_whole_output(context, result)
  for _, hook in ipairs(hooks) do
    ask(context, result, hook, whole)
  end
  if whole and whole.unseen and result.ok then
    local message = "`success` could not be shown all of %s; a larger capture.limit would show it"
    results.settle(result, "failed", message:format(whole.unseen))
  end
end

---Every process of the request counts, so that a retry cannot hide what its first attempt did.
---@param context Context
---@param result Result
local function note_tampering(context, result)
  context.scope:end_processes()
  for _, event in ipairs(context:events_of("tampered")) do
    local tampering = assert(event.tampering)
    local message = results.describe_tampering(tampering)
    local has_ended = result.status == "ok" or result.status == "failed"
    result.tampered = tables.append(result.tampered or {}, tampering.paths)
    message = result.message and result.message .. "; " .. message or message
    results.settle(result, has_ended and "failed" or result.status, message)
  end
end

---A command believes in a write that was refused only after it had closed the file.
---@param context Context
---@param result Result
local function note_lost_writes(context, result)
  for _, event in ipairs(context:events_of("blocked")) do
    local refusal = assert(event.refusal)
    if refusal.is_late and result.ok then
      local message = ("what the command wrote to %s was not kept"):format(refusal.target)
      results.settle(result, "failed", text.printable(message))
    end
  end
end

---A diagnostic must never be taken for data.
---@param context Context
---@param result Result
local function withhold_seed_output(context, result)
  if result.ok and (result.exit_code or result.signal or 0) ~= 0 then
    results.settle(result, "failed", results.ending(result))
  end
  local output = not result.ok and result.stdout:match("^.*%S")
  if output then
    context:emit({ type = "withheld", text = result.message, status = result.status })
    result.message = ("%s; its output was:\n%s"):format(result.message, output)
  end
  result.stdout = result.ok and result.stdout or ""
end

---What holds whatever the policy's hooks have said.
---@param context Context
---@param result Result
function success.enforce(context, result)
  result.tampered = nil
  note_tampering(context, result)
  note_lost_writes(context, result)
  if context.eval.request.kind == "seed" then
    withhold_seed_output(context, result)
  end
end

return success
