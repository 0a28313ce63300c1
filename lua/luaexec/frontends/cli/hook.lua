-- `luaexec hook HOST`. An agent runs the command after any failure but one with the status 2, so
-- nothing is loaded or read before respond(), where an error would have another.
local core = require "luaexec.core"
local fail = require "luaexec.base.fail"
local lazy = require "luaexec.base.lazy"
local options = require "luaexec.frontends.cli.options"
local output = require "luaexec.frontends.cli.output"

local agents = lazy "luaexec.frontends.hooks.agents"
local help = lazy "luaexec.frontends.cli.help"
local hook = lazy "luaexec.frontends.hooks"
local job = lazy "luaexec.frontends.wrap.job"

local BLOCK = 2

-- An agent gives up on a hook after 60 s or more, and then lets the call through.
local PATIENCE = 20
local TOO_SLOW = "luaexec: the call was refused, since it could not be judged in %d s\n"

---@param words string[] after `hook`
---@return integer status
local function respond(words)
  local host = words[1] and agents[words[1]] and words[1]
  local parsed = options.parse({ table.unpack(words, host and 2 or 1) })
  if parsed.help or parsed.version then
    return help(parsed)
  elseif not host or #parsed.operands ~= 1 then
    fail("usage: luaexec hook claude|codex|gemini|opencode [OPTIONS] POLICY; see --help")
  elseif parsed.request.kind then
    fail("--kind does not apply to a hook")
  end
  core.exit_after(PATIENCE, BLOCK, TOO_SLOW:format(PATIENCE))
  local event = assert(io.stdin:read("a"))
  local answer = not job.is_above() and hook(host, event, parsed.operands[1], parsed.request)
  if answer then
    local line = core.json.encode(answer) .. "\n"
    assert(output.write("stdout", line), "the hook's answer could not be written")
  end
  return 0
end

---@param words string[] after `hook`
---@return integer status
return function(words)
  local done, status = pcall(respond, words)
  if done then
    return status
  end
  io.stderr:write("luaexec: ", tostring(status), "\n")
  return BLOCK
end
