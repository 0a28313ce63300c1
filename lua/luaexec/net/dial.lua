-- Connects to whichever of a host's addresses answers first. Each gets a head start on the next,
-- so that a dead route, as IPv6 often has, costs a moment rather than a timeout.
local core = require "luaexec.core"
local loop = require "luaexec.base.loop"
local socket = require "luaexec.socket"
local task_group = require "luaexec.base.task_group"

local HEAD_START = 0.25
local SECONDS = 30
local MAX_A_FAMILY = 2

---@class Race
---@field port integer
---@field opened core.Descriptor[]
---@field winner? core.Descriptor
---@field address? Address the winner's
---@field kept? core.Descriptor the winner, once the caller has it
---@field problem? string the latest
---@field news Wait
local Race = {}
Race.__index = Race

---@param address Address
function Race:attempt(address)
  local fd, problem = socket.connect(address.bytes, self.port)
  if fd then
    self.opened[#self.opened + 1] = fd
    loop.wait({ fd = fd, write = true })
    problem = select(2, socket.connected(fd))
  end
  if not problem and not self.winner then
    self.winner, self.address = fd, address
  end
  self.problem = problem
  loop.wake(self.news)
end

---Waits until an attempt wins, all have failed, or the time is up.
---@param attempts TaskGroup
---@param seconds number
function Race:watch(attempts, seconds)
  local deadline = core.now() + seconds
  while not self.winner and attempts.size > 0 and core.now() < deadline do
    self.news = { deadline = deadline }
    loop.wait(self.news)
  end
end

function Race:__close()
  for _, fd in ipairs(self.opened) do
    if fd ~= self.kept then
      fd:close()
    end
  end
end

---@param addresses Address[]
---@param port integer
---@return core.Descriptor?
---@return Address|string reached or why none was
return function(addresses, port)
  local race <close> = setmetatable({ port = port, opened = {}, news = {} }, Race)
  local attempts <close> = task_group()
  local tried = { [4] = 0, [16] = 0 }
  for _, address in ipairs(addresses) do
    local family = #address.bytes
    tried[family] = tried[family] + 1
    if not race.winner and tried[family] <= MAX_A_FAMILY then
      attempts:spawn(race.attempt, race, address)
      race:watch(attempts, HEAD_START)
    end
  end
  race:watch(attempts, SECONDS)
  race.kept = race.winner
  return race.kept,
    race.address or attempts.size == 0 and race.problem or "it did not answer in time"
end
