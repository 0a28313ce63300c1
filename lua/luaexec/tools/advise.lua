local consent = require "luaexec.request.consent"

---Where a file tool's message blames the sandbox for a path, adds a hint on how to ask for that.
---@param context Context
---@param result Result
---@param access "read"|"write"
---@param written string the path as the model wrote it, and as the message has it
---@param real string
return function(context, result, access, written, real)
  local message = result.status == "failed" and result.message or ""
  local is_blamed = (" " .. message:gsub(":", " ")):find(" " .. written .. " ", 1, true)
  local advice = is_blamed
    and message:find("sandbox%.%l")
    and consent.advice(context, access .. ":" .. real)
  result.hints[#result.hints + 1] = advice or nil
end
