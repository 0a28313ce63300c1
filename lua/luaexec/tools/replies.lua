-- What a model is told when a tool fails.
local replies = {}

local PREFACE = { denied = "denied by the policy: ", ask = "needs approval: " }

---@param status Status
---@param message string?
---@return ToolReply
function replies.failure(status, message)
  message = message or "the policy gave no reason"
  local data = { status = status, message = message }
  return { ok = false, text = (PREFACE[status] or "") .. message, data = data }
end

---@param text string
---@param hints string[]?
---@return string
function replies.with_hints(text, hints)
  for _, hint in ipairs(hints or {}) do
    text = ("%s%sluaexec: %s\n"):format(text, text:sub(-1) == "\n" and "" or "\n", hint)
  end
  return text
end

---For a request whose work was not done, or that the policy does not accept.
---@param result Result
---@return ToolReply
function replies.undone(result)
  if result.ok then -- a hook has answered in the tool's place
    return { ok = true, text = result.message or result.stdout, data = { status = "ok" } }
  end
  local output = result.stdout .. result.stderr
  return replies.failure(result.status, result.message or output ~= "" and output or nil)
end

return replies
