-- `luaexec approve [ID]`: the user's answer to a question that an agent could not put itself.
local ancestors = require "luaexec.base.ancestors"
local core = require "luaexec.core"
local fail = require "luaexec.base.fail"
local handover = require "luaexec.frontends.handover"
local is_confined = require "luaexec.frontends.is_confined"
local output = require "luaexec.frontends.cli.output"
local prompt = require "luaexec.frontends.cli.prompt"
local tables = require "luaexec.base.tables"
local text = require "luaexec.base.text"

local NOT_HERE = "only the user can approve, in a terminal of their own, and this is %s"

---@param id string
---@param question PendingQuestion
---@return string
local function describe(id, question)
  local call = question.call
  local heading = ("%s  %s, in %s, under %s"):format(id, call.tool, call.workspace, call.policy)
  local lines = { text.printable(heading) }
  for _, name in ipairs(tables.sorted_keys(call.arguments)) do
    local value = call.arguments[name]
    value = type(value) == "string" and value or core.json.encode(value)
    lines[#lines + 1] = ("  %s:"):format(text.printable(name))
    for line in value:gmatch("([^\n]*)\n?") do
      lines[#lines + 1] = "    " .. text.printable(line)
    end
  end
  return table.concat(lines, "\n") .. "\n"
end

---@param question PendingQuestion
local function refuse_the_agent(question)
  for _, process in ipairs(ancestors.list()) do
    if process.identity == question.agent then
      fail(NOT_HERE, "a shell of the agent that asked")
    end
  end
end

local function list()
  local questions = handover.list("questions")
  for _, id in ipairs(tables.sorted_keys(questions)) do
    output.answer(describe(id, questions[id]))
  end
  if not next(questions) then
    output.say("no question is open")
  end
end

---A model has told the user the ID, and may have lied about what it stands for.
---@param id string
---@return boolean
local function approve(id)
  local question = handover.read("questions", id)
    or fail("there is no open question %s; `luaexec approve` lists them", text.printable(id))
  refuse_the_agent(question)
  output.answer(describe(id, question))
  local asked = { kind = "request", reason = question.reason, target = "the call above" }
  local answer = prompt(asked, {}) or fail(NOT_HERE, "no terminal")
  if handover.take("questions", id) and answer ~= "no" then
    handover.write("approvals", id, question)
    output.say("approved, for one call within the hour; tell the agent to try again")
    return true
  end
  output.say("not approved")
  return false
end

---@param parsed Options
---@return integer status
return function(parsed)
  if parsed.operands[2] or next(parsed.request) or parsed.json then
    fail("usage: luaexec approve [ID]")
  elseif is_confined() then
    fail(NOT_HERE, "inside a sandbox")
  elseif parsed.operands[1] then
    return approve(parsed.operands[1]) and 0 or 1
  end
  list()
  return 0
end
