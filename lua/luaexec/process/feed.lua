-- A file's contents through a pipe, for a command that must not hold the file itself.
local core = require "luaexec.core"
local loop = require "luaexec.base.loop"

local BLOCK = 4096

---@class Feed
---@field file core.Descriptor shares its position with the caller's
---@field ours core.Descriptor
---@field theirs core.Descriptor
---@field first integer that position, at the start
---@field sent integer
---@field task Task?
---@field problem string? why the command did not get all of the file
local Feed = {}
Feed.__index = Feed

---Reads from the start of a block, as O_DIRECT demands. Leaves the file's position alone, since
---others may be reading there.
---@return string|false|nil text what follows that which has been sent
---@return string? problem
function Feed:read()
  local position = self.first + self.sent
  local text, problem = core.read(self.file, nil, position - position % BLOCK)
  return text and text:sub(position % BLOCK + 1), problem
end

function Feed:pump()
  local text, problem = self:read()
  while text and text ~= "" do
    self.sent = self.sent + (core.write(self.ours, text) or 0)
    loop.wait({ fd = self.ours, write = true })
    text, problem = self:read()
  end
  self.problem = problem
  self.ours:close()
end

function Feed:start()
  self.task = loop.spawn(self.pump, self)
end

---Leaves what the command has not read to the file's next reader, such as a `while read` loop.
function Feed:close()
  if self.task then
    self.task:stop()
  end
  self.file:advance(math.max(self.sent - self.theirs:unread(), 0))
  for _, fd in ipairs({ self.file, self.ours, self.theirs }) do
    fd:close()
  end
end

---@param file core.Readable
---@return Feed
return function(file)
  local self = setmetatable({ file = assert(core.duplicate(file)), sent = 0 }, Feed)
  self.first = assert(self.file:advance(0))
  self.ours, self.theirs = assert(core.pipe("write"))
  return self
end
