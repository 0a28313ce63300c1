-- For `agent`: tells a "no" from a failure.
local QUESTIONS = "grep|egrep|fgrep|rg|diff|cmp|test|["

---Whether exit 1 is a "no" from the line's last program, rather than a failure on the way to it.
---@param result Result
---@param request Request
return function(result, request)
  local last, line = request.commands[#request.commands], request.command or ""
  local program = last and last.argv[1]:match("[^/]*$")
  if not program or not ("|" .. QUESTIONS .. "|"):find("|" .. program .. "|", 1, true) then
    return false
  elseif result.stderr:find("sh: line %d+: ") then -- a cd or a redirection failed
    return false
  end
  for _, way_out in ipairs({ "&&", "$(", "<(", "`", "set ", "exit", "-exec" }) do
    if line:find(way_out, 1, true) then
      return request:only(QUESTIONS, "cd|echo|cat")
    end
  end
  return true
end
