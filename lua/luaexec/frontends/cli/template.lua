-- `luaexec init`: prints a shipped policy to start from.
local fail = require "luaexec.base.fail"
local output = require "luaexec.frontends.cli.output"
local source = require "luaexec.policy.source"

---@param parsed Options
---@return integer status
return function(parsed)
  local name = parsed.operands[1] or "workspace"
  if #parsed.operands > 1 or parsed.json or next(parsed.request) or name:find("[./]") then
    fail("usage: luaexec init [NAME] > FILE, where NAME is a shipped policy")
  end
  output.answer(source.shipped(name, "text"))
  return 0
end
