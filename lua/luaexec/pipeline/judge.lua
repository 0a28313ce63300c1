-- What a policy makes of a run: `success`, the rule for seeds, and `after`.
local core = require "luaexec.core"
local fail = require "luaexec.base.fail"
local new_whole_output = require "luaexec.pipeline.whole_output"
local results = require "luaexec.pipeline.result"
local tables = require "luaexec.base.tables"

local judge = {}

---Every process of the request counts, so that a retry cannot hide what its first attempt did.
---@param case Case
---@param result Result
local function note_tampering(case, result)
  case.job:end_processes()
  for _, process in ipairs(case.job.processes) do
    local tampering = process.tampering
    if tampering then
      local message = results.describe_tampering(tampering)
      local judged = result.status == "ok" or result.status == "failed"
      result.tampered = tables.append(result.tampered or {}, tampering.paths)
      message = result.message and result.message .. "; " .. message or message
      results.settle(result, judged and "failed" or result.status, message)
    end
  end
end

---@param case Case
---@param result Result
---@param hook Hook
---@param whole WholeOutput
local function consult(case, result, hook, whole)
  local good, message = hook.call(whole:copy(), case:shown())
  if good ~= nil then
    message = type(message) == "string" and message or nil
    local fallback = result.message or hook.where .. " does not accept the result"
    results.settle(result, good and "ok" or "failed", not good and (message or fallback) or nil)
    case.job.is_answer = good == "answer"
  end
end

---@param case Case
---@param result Result
function judge.success(case, result)
  local ended = result.status == "ok" or result.status == "failed"
  local hooks = ended and case.request.kind ~= "input" and case:hooks("success") or {}
  local whole = hooks[1] and new_whole_output(case, result)
  for _, hook in ipairs(hooks) do
    consult(case, result, hook, whole)
  end
  if whole and whole.unseen and result.ok then
    local message = "`success` could not be shown all of %s; a larger capture.limit would show it"
    results.settle(result, "failed", message:format(whole.unseen))
  end
end

---A diagnostic must never be taken for data.
---@param result Result
local function withhold_seed_output(result)
  if result.ok and (result.exit_code or result.signal or 0) ~= 0 then
    results.settle(result, "failed", results.ending(result))
  end
  if not result.ok then
    local output = result.stdout:match("^.*%S")
    result.message = output and ("%s; its output was:\n%s"):format(result.message, output)
      or result.message
    result.stdout = ""
  end
end

---What holds whatever the policy's hooks have said.
---@param case Case
---@param result Result
function judge.enforce(case, result)
  result.tampered = nil
  note_tampering(case, result)
  if case.request.kind == "seed" then
    withhold_seed_output(result)
  end
end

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

---@param case Case
---@param result Result
function judge.after(case, result)
  for _, hook in ipairs(case:hooks("after")) do
    local draft = results.copy(result)
    hook.call(draft, case:shown())
    check_changes(draft, hook.where)
    result.stdout, result.stderr, result.message = draft.stdout, draft.stderr, draft.message
    result.data = draft.data
    if draft.status ~= result.status or draft.ok ~= result.ok then
      table.insert(result.hints, hook.where .. " cannot change the status; `success` can")
    end
  end
  if result.data ~= nil then
    check_data(result, case.policy.name)
  end
end

return judge
