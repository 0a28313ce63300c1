-- All of a stream, for a reader that may want more than a capture keeps. A long one goes to a file
-- that has no name.
local LIMIT = 32 << 20
local IN_MEMORY = 256 << 10

---@class Spool
---@field pieces string[] that are not in the file yet
---@field size integer
---@field file? file*
---@field problem? string why it does not have everything
local Spool = {}
Spool.__index = Spool

function Spool:close()
  if self.file then
    self.file:close()
  end
  self.file, self.pieces = nil, {}
end

function Spool:write_out()
  self.file = self.file or assert(io.tmpfile())
  assert(self.file:write(table.concat(self.pieces)))
  assert(self.file:flush())
  self.pieces = {}
end

---@param text string
function Spool:add(text)
  if self.problem then
    return
  end
  self.size, self.pieces[#self.pieces + 1] = self.size + #text, text
  if self.size > LIMIT then
    self.problem = ("it is longer than %d MiB"):format(LIMIT >> 20)
  elseif self.size > IN_MEMORY then
    local written, problem = pcall(self.write_out, self)
    self.problem = not written and "it could not be stored: " .. tostring(problem) or nil
  end
  if self.problem then
    self:close()
  end
end

---@param skip integer
---@param size integer
---@return string
function Spool:read(skip, size)
  if not self.file then
    return table.concat(self.pieces):sub(skip + 1, skip + size)
  end
  assert(self.file:seek("set", skip))
  return assert(self.file:read(size))
end

---@return Spool
return function()
  return setmetatable({ pieces = {}, size = 0 }, Spool)
end
