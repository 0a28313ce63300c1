-- Finds the deleted file that an added one was made from: one with the same contents, or else one that
-- shares most of its lines.
local loop = require "luaexec.base.loop"

local LARGEST, MOST_READ = 4 << 20, 64 << 20

---@class Likeness
---@field read fun(version: Version, limit: integer): string?
---@field room integer bytes that may still be read
---@field by_contents table<string, KeptChange[]>
---@field by_line table<string, KeptChange|false> false if several files have that line
local Likeness = {}
Likeness.__index = Likeness

---@param version Version?
---@return string? contents unless they say nothing, or are too much to look at
function Likeness:contents(version)
  local size = version and version.type == "file" and version.size or 0
  if size == 0 or size > math.min(LARGEST, self.room) then
    return nil
  end
  loop.share()
  self.room = self.room - size
  return self.read(assert(version), size)
end

---@param deleted KeptChange
function Likeness:add(deleted)
  local contents, by_line = self:contents(deleted.old), self.by_line
  if contents then
    self.by_contents[contents] = self.by_contents[contents] or {}
    table.insert(self.by_contents[contents], deleted)
    for line in contents:gmatch("[^\n]+") do
      by_line[line] = (by_line[line] == nil or by_line[line] == deleted) and deleted
    end
  end
end

---@param contents string
---@return KeptChange?
function Likeness:most_alike(contents)
  local shared, seen, best = {}, {}, nil
  for line in contents:gmatch("[^\n]+") do
    local owner = not seen[line] and self.by_line[line]
    if owner then
      seen[line], shared[owner] = true, (shared[owner] or 0) + #line + 1
      best = shared[owner] > (shared[best] or 0) and owner or best
    end
  end
  return best and 2 * shared[best] >= math.max(#contents, best.size) and best or nil
end

---@param added KeptChange
---@return KeptChange? origin
---@return boolean? is_edited
function Likeness:origin_of(added)
  local contents = self:contents(added.new)
  local equal = self.by_contents[contents]
  if equal and equal[1] then
    return table.remove(equal, 1), false
  end
  return contents and self:most_alike(contents), true
end

---@param deleted KeptChange[]
---@param read fun(version: Version, limit: integer): string?
---@return Likeness
return function(deleted, read)
  local self =
    setmetatable({ read = read, room = MOST_READ, by_contents = {}, by_line = {} }, Likeness)
  for _, change in ipairs(deleted) do
    self:add(change)
  end
  self.room = MOST_READ
  return self
end
