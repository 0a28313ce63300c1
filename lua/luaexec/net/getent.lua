-- Looks a name up with getent(1), which gives the system's own answer: a static program cannot
-- load the C library's resolvers, and getaddrinfo() would block the loop.
local capture = require "luaexec.process.capture"
local process = require "luaexec.process"

-- Never by the caller's PATH, which may lead into a workspace.
local PLACES = { PATH = "/usr/bin:/bin:/run/current-system/sw/bin" }
local SECONDS = 15
local NOT_FOUND = 2

---@type LookUp
return function(name, on_close)
  local output = capture.new({ limit = 64 << 10, keep = "head" })
  local spec = { argv = { "getent", "ahosts", "--", name }, cwd = "/", env = PLACES }
  spec.stdout, spec.limits, spec.timeout, spec.grace = output, {}, SECONDS, 0
  local child, failure = process.spawn(spec)
  if not child then
    return nil, "getent did not start: " .. assert(failure).message
  end
  on_close(function()
    child:order("kill")
  end)
  local outcome = child:wait()
  if outcome.timed_out then
    return nil, "the look-up timed out"
  elseif outcome.exit_code ~= 0 and outcome.exit_code ~= NOT_FOUND then
    return nil, "getent failed"
  end
  local found = {}
  for text in output:text():gmatch("(%S+) +STREAM") do
    found[#found + 1] = text
  end
  output.buffer:clear()
  return found
end
