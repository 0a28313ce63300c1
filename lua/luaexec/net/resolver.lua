-- One proxy's look-ups: a few at a time, each shared by all who ask, and remembered for a while.
local address = require "luaexec.net.address"
local core = require "luaexec.core"
local loop = require "luaexec.base.loop"
local task_group = require "luaexec.base.task_group"

---Returns addresses as text, or nil and why not.
---@alias LookUp fun(name: string): string[]?, string?

---@class Answer
---@field known Latch
---@field expires number
---@field addresses? Address[] at least one
---@field problem? string

---@class Resolver
---@field look_up LookUp
---@field answers table<string, Answer>
---@field pending TaskGroup
---@field vacancy Latch set, and replaced, when a look-up ends
local Resolver = {}
Resolver.__index = Resolver

local MAX_PENDING = 4
local MAX_ANSWERS = 512
local KEEP_FOUND, KEEP_FAILED = 60, 2 -- seconds
local LATE = "the look-up timed out"

---@param map table
---@return integer
local function size(map)
  local count = 0
  for _ in pairs(map) do
    count = count + 1
  end
  return count
end

---@param texts string[]
---@return Address[]?
local function parse_all(texts)
  local addresses = {}
  for _, text in ipairs(texts) do
    addresses[#addresses + 1] = address.parse(text)
  end
  return addresses[1] and addresses
end

---@param name string
---@param answer Answer
function Resolver:find(name, answer)
  local ran, found, problem = pcall(self.look_up, name)
  answer.addresses = ran and found and parse_all(found) or nil
  answer.problem = not ran and tostring(found) or problem or "it has no address"
  answer.expires = core.now() + (answer.addresses and KEEP_FOUND or KEEP_FAILED)
  answer.known:set()
  self.vacancy:set()
  self.vacancy = loop.latch()
end

---@param name string
---@return Answer
function Resolver:begin(name)
  local answer = { known = loop.latch(), expires = math.huge }
  self.answers = size(self.answers) < MAX_ANSWERS and self.answers or {}
  self.answers[name] = answer
  self.pending:spawn(self.find, self, name, answer)
  return answer
end

---@param name string
---@return Answer?
function Resolver:recall(name)
  local answer = self.answers[name]
  return answer and core.now() < answer.expires and answer or nil
end

---@param name string
---@param patience number? seconds, if not as many as it takes
---@return Address[]?
---@return string? problem
function Resolver:resolve(name, patience)
  local deadline = patience and core.now() + patience
  while not self:recall(name) and self.pending.size >= MAX_PENDING do
    if not self.vacancy:wait(deadline) then
      return nil, LATE
    end
  end
  local answer = self:recall(name) or self:begin(name)
  answer.known:wait(deadline)
  return answer.addresses, answer.problem or LATE
end

function Resolver:close()
  self.pending:close()
end

---@param look_up LookUp
---@return Resolver
return function(look_up)
  local self = { look_up = look_up, answers = {}, pending = task_group(), vacancy = loop.latch() }
  return setmetatable(self, Resolver)
end
