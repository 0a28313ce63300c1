-- The answer to a request that goes nowhere.

---@class Refusal
---@field status integer
---@field reason string
---@field hint? boolean the sandbox is the cause, so the result should say so
---@field is_unresolved? boolean the name is allowed, and a proxy further on may know it

local PHRASES = {
  [400] = "Bad Request",
  [403] = "Forbidden",
  [408] = "Request Timeout",
  [431] = "Request Header Fields Too Large",
  [502] = "Bad Gateway",
  [503] = "Service Unavailable",
}

---@param refusal Refusal
---@return string
return function(refusal)
  local body = "luaexec: " .. refusal.reason .. "\n"
  return table.concat({
    ("HTTP/1.1 %d %s"):format(refusal.status, PHRASES[refusal.status]),
    "Content-Type: text/plain; charset=utf-8",
    "Content-Length: " .. #body,
    "Connection: close",
    "",
    body,
  }, "\r\n")
end
