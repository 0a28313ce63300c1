-- `luaexec wrap [OPTIONS] AGENT [ARG...]`, where an agent is a policy that has `wrap.program`.
local fail = require "luaexec.base.fail"
local is_confined = require "luaexec.frontends.is_confined"
local line = require "luaexec.frontends.hooks.line"
local new_guest = require "luaexec.frontends.wrap"
local options = require "luaexec.frontends.cli.options"
local pipeline = require "luaexec.request"
local run = require "luaexec.frontends.cli.run"
local tables = require "luaexec.base.tables"

local USAGE = "usage: luaexec wrap [OPTIONS] claude|codex|gemini|opencode|POLICY [ARG...]"

---@param parsed Options
---@return string
local function program_of(parsed)
  local policy, fields =
    options.policy(parsed), tables.overlay(parsed.request, { argv = { "true" } })
  return pipeline.inspect(policy, fields, nil, function(context)
    local settings = context.eval.settings
    return settings.wrap.program
      or fail("%s is no agent's policy, since it has no wrap.program; %s", policy.name, USAGE)
  end)
end

---@param parsed Options
---@return integer status
return function(parsed)
  local name = parsed.operands[1]
  if not name or parsed.json or parsed.request.kind then
    fail(USAGE)
  elseif is_confined() then
    fail("wrap cannot work inside a sandbox; the user has to run it")
  end
  local words = { name, "--", program_of(parsed), table.unpack(parsed.operands, 2) }
  parsed.operands, parsed.guest = words, new_guest(line.program(), parsed.request.approved)
  return run(parsed)
end
