-- Looks a name up with getent(1), which gives the system's own answer: a static program cannot
-- load the C library's resolvers, and getaddrinfo() would block the loop.
local capture = require "luaexec.process.capture"
local core = require "luaexec.core"
local process = require "luaexec.process"

-- Never by PATH, which may lead into a workspace.
local PLACES = { "/usr/bin/getent", "/bin/getent", "/run/current-system/sw/bin/getent" }
local SECONDS = 15
local NOT_FOUND = 2

---@param name string
---@param output Capture
---@return Process?
---@return core.Failure?
local function start(name, output)
  local child, failure
  for _, program in ipairs(PLACES) do
    child, failure = process.spawn({
      argv = { program, "ahosts", "--", name },
      cwd = "/",
      env = {},
      stdout = output,
      limits = {},
      timeout = SECONDS,
      grace = 0,
    })
    if not failure or failure.errno ~= core.ENOENT then
      break
    end
  end
  return child, failure
end

---@type LookUp
return function(name, on_close)
  local output = capture.new({ limit = 64 << 10, keep = "head" })
  local child, failure = start(name, output)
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
