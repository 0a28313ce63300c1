-- Asks the user about the connections that one command's policy does not allow.
local address = require "luaexec.net.address"
local core = require "luaexec.core"
local inlet = require "luaexec.inlet"
local is_web = require "luaexec.routes.is_web"
local loop = require "luaexec.base.loop"
local pattern = require "luaexec.net.pattern"
local target = require "luaexec.net.target"

-- In seconds. Telemetry and update checks give up, or their command ends, before a question is due.
local GRACE = 2

---@class ConnectQuestions
---@field box Sandbox
---@field internal? string[] the patterns of `network.internal`
---@field tasks TaskGroup which end with the command
---@field due table<string, number> when the question about a target may be put
---@field asking table<string, Task> by target
local Questions = {}
Questions.__index = Questions

---Only a request's own command has one, and only while it runs.
---@return Authority?
function Questions:authority()
  return not self.tasks.closed and self.box.process and self.box.process.spec.authority or nil
end

---@param plea Plea|Aim
---@return Question|boolean or the answer, if no question is needed or possible
function Questions:question_for(plea)
  local authority = self:authority()
  return authority and authority.judge_connection(plea) or false
end

---The answer to an earlier question may have settled this one.
---@param plea Plea|Aim
function Questions:ask(plea)
  local process = assert(self.box.process)
  local _ <close> = process:take_turn()
  local question = self:question_for(plea)
  if type(question) == "table" then
    process:ask(question)
  end
end

---Asks the user, if that can be done. A question stays open when its connection has given up, for
---the sake of the next try.
---@param plea Plea|HeldConnection
---@return boolean
function Questions:is_granted(plea)
  local name, question = target.format(plea.host, plea.port), self:question_for(plea)
  if type(question) == "boolean" then
    return question
  elseif is_web(plea) and not plea.name then
    self.due[name] = self.due[name] or core.now() + GRACE
    loop.wait({ deadline = self.due[name] })
    if plea.socket and not inlet.is_established(plea.socket) then
      return self:question_for(plea) == true
    end
  end
  self.asking[name] = self.asking[name] or self.tasks:spawn(self.ask, self, plea)
  self.asking[name]:join()
  return self:question_for(plea) == true
end

---@param plea Plea
---@return boolean whether its name may lead to that address, by `network.internal`
function Questions:expects(plea)
  local class = plea.name and address.class(assert(address.parse(plea.host)).bytes)
  return (class == "private" or class == "loopback")
    and pattern.any(self.internal or {})(plea.name, plea.port)
end

---@param plea Plea
---@return boolean|string
function Questions:appeal(plea)
  local authority = self:authority()
  if self:expects(plea) then
    return true
  elseif not authority then
    return plea.reason
  end
  return self:is_granted(plea) or authority.explain_refusal(plea) or false
end

---@param box Sandbox
---@param internal string[]?
---@param tasks TaskGroup
---@return ConnectQuestions
return function(box, internal, tasks)
  local self = { box = box, internal = internal, tasks = tasks, due = {}, asking = {} }
  return setmetatable(self, Questions)
end
