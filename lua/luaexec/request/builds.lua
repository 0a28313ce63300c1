-- Tells the lines that run without a question, but download what they find missing.
local tables = require "luaexec.base.tables"

local PROGRAMS = tables.set("bunx cargo go mvn mvnw npx uv uvx")

---@param eval Evaluation
---@return boolean
return function(eval)
  for _, command in ipairs(eval:commands()) do
    if PROGRAMS[command.argv[1]:match("[^/]*$")] then
      return true
    end
  end
  return false
end
