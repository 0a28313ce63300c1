-- A seeded source of choices, which is the same in every Lua and disturbs no other.
local Random = {}
Random.__index = Random

---@param most integer
---@return integer number from 1 to `most`
function Random:number(most)
  self.state = self.state * 6364136223846793005 + 1442695040888963407
  local mixed = (self.state ~ self.state >> 29) * 0x2545f4914f6cdd1d
  return (mixed >> 32) % most + 1
end

function Random:one_in(odds)
  return self:number(odds) == 1
end

function Random:pick(list)
  return list[self:number(#list)]
end

---A list of up to `most` things, each picked from a list or made by a function.
function Random:list(most, source)
  local list = {}
  for index = 1, self:number(most + 1) - 1 do
    list[index] = type(source) == "table" and self:pick(source) or source(self)
  end
  return list
end

function Random:text(most, source)
  return table.concat(self:list(most, source))
end

function Random:byte()
  return string.char(self:number(256) - 1)
end

---A few small changes: a stretch goes, is doubled, or gives way to a byte or one of the tokens.
---@param text string
---@param tokens string[]
function Random:mutate(text, tokens)
  for _ = 1, self:number(3) do
    local from = self:number(#text + 1)
    local after = from + self:pick({ 0, 0, 1, 1, 2, self:number(20) })
    local choices =
      { "", text:sub(from, after - 1):rep(2), self:byte(), self:pick(tokens), self:pick(tokens) }
    text = text:sub(1, from - 1) .. self:pick(choices) .. text:sub(after)
  end
  return text
end

---@param seed integer
return function(seed)
  return setmetatable({ state = seed }, Random)
end
