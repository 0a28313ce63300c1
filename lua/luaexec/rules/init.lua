-- The rules engine: which commands a request holds, and what a policy's rules say about them.
local decide = require "luaexec.rules.decide"
local walk = require "luaexec.rules.walk"

local find = string.find

local rules = { commands = walk.commands, verdict = decide.verdict, only = decide.only }

local MAX_WORDS = 32

---What is wrong with a pattern, if anything. Each start asks, and plain searches are the fast ones.
---@param source string
---@return string?
function rules.problem(source)
  if not find(source, "%S") then
    return 'the pattern is empty; "*" matches every command'
  end
  local line = " " .. (find(source, "^%C*$") and source or source:gsub("%s", " ")) .. " "
  if find(line, " && ", 1, true) then
    return "a pattern matches one command, so it cannot hold `&&`"
  elseif find(line, " |", 1, true) or find(line, "| ", 1, true) or find(line, "||", 1, true) then
    return "`|` stands between the alternatives of one word, as in `git push|pull`"
  elseif #source > 2 * MAX_WORDS and select(2, source:gsub("%S+", "")) > MAX_WORDS then
    return ("a pattern has at most %d words"):format(MAX_WORDS)
  end
end

return rules
