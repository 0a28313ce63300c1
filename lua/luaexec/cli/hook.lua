-- `luaexec hook HOST`. An agent runs the command after any failure but one with the status 2, so
-- nothing is loaded or read out here, where an error would have another.
local BLOCK = 2

---@param words string[] after `hook`
---@return integer status
local function respond(words)
  local fail = require "luaexec.base.fail"
  local hook = require "luaexec.hosts.hook"
  local host = hook.HOSTS[words[1]]
  local parsed = require("luaexec.cli.options").parse({ table.unpack(words, host and 2 or 1) })
  if parsed.help or parsed.version then
    return require("luaexec.cli.help")(parsed)
  elseif not host or #parsed.operands ~= 1 then
    fail("usage: luaexec hook claude|codex|gemini [OPTIONS] POLICY; see --help")
  elseif parsed.request.kind then
    fail("--kind does not apply to a hook")
  end
  local answer = hook.answer(host, assert(io.stdin:read("a")), parsed.operands[1], parsed.request)
  if answer then
    local line = require("luaexec.core").json.encode(answer) .. "\n"
    local output = require "luaexec.cli.output"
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
