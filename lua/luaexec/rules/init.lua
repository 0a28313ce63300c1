-- The rules engine: which commands a request holds, and what a policy's rules say about them.
local pattern = require "luaexec.rules.pattern"
local verdict = require "luaexec.rules.verdict"
local walk = require "luaexec.rules.walk"

return {
  commands = walk.commands,
  judge = verdict.judge,
  only = verdict.only,
  problem = pattern.problem,
}
