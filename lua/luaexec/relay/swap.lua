-- Replaces texts with others of the same length, so that no length that a message states changes.
local base64 = require "luaexec.base.base64"
local core = require "luaexec.core"
local percent = require "luaexec.base.percent"

---Takes bytes, and at last nil. It returns whether they could be passed on.
---@alias Sink fun(bytes: string?): boolean?

---@class Swaps
---@field order string[] what to look for, the longest first
---@field replacements table<string, string>
local Swaps = {}
Swaps.__index = Swaps

local SHORTEST = 8 -- ordinary traffic would hold anything shorter by chance

---@param from string
---@param to string which is cut or padded to fit
function Swaps:add(from, to)
  self:add_whole(from, (to .. ("x"):rep(#from - #to)):sub(1, #from))
end

---Only for a text whose length nothing states, such as a header.
---@param from string
---@param to string
function Swaps:add_whole(from, to)
  if #from >= SHORTEST and not self.replacements[from] then
    self.replacements[from] = to
    local place = 1
    while #(self.order[place] or "") >= #from do
      place = place + 1
    end
    table.insert(self.order, place, from)
  end
end

---Adds a text as it is, and as URLs and JSON have it.
---@param from string
---@param to string
function Swaps:add_escaped(from, to)
  self:add(from, to)
  for _, which in ipairs({ "[^%w._~-]", "[^%w._~/-]" }) do
    local escaped = percent.encode(from, which)
    self:add(escaped, percent.encode(to, which))
    self:add(escaped:gsub("%%%x%x", string.lower), percent.encode(to, which))
  end
  self:add(from:gsub('["\\]', "\\%0"), to)
  self:add(from:gsub('["\\/]', "\\%0"), to)
end

---Adds the forms in which a server is likely to repeat a text.
---@param from string
---@param to string
function Swaps:add_echoes(from, to)
  self:add_escaped(from, to)
  for skipped = 0, #from >= SHORTEST and 2 or -1 do
    self:add(base64.within(from, skipped), base64.within(to, skipped))
  end
end

---@param text string
---@param from string
---@param to string
---@return string
local function replace(text, from, to)
  local first = core.contains(text, from) and text:find(from, 1, true)
  if not first then
    return text
  end
  local parts, done = {}, 0
  while first do
    parts[#parts + 1], done = text:sub(done + 1, first - 1), first + #from - 1
    first = text:find(from, done + 1, true)
  end
  parts[#parts + 1] = text:sub(done + 1)
  return table.concat(parts, to)
end

---@param text string
---@return string
function Swaps:apply(text)
  for _, from in ipairs(self.order) do
    text = replace(text, from, self.replacements[from])
  end
  return text
end

---@param text string
---@return integer bytes at its end that may be the start of something to replace
function Swaps:unfinished(text)
  local longest = 0
  for _, from in ipairs(self.order) do
    local initial = from:sub(1, 1)
    local at = text:find(initial, math.max(1, #text - #from + 2), true)
    while at and text:sub(at) ~= from:sub(1, #text - at + 1) do
      at = text:find(initial, at + 1, true)
    end
    longest = math.max(longest, at and #text - at + 1 or 0)
  end
  return longest
end

---Holds back only what it has to, so that a stream's events arrive as they are sent.
---@param sink Sink
---@return Sink
function Swaps:before(sink)
  local held = ""
  return function(bytes)
    if not bytes then
      return sink(held) and sink(nil)
    end
    local text = self:apply(held == "" and bytes or held .. bytes)
    local ready = #text - self:unfinished(text)
    held = text:sub(ready + 1)
    return sink(held == "" and text or text:sub(1, ready))
  end
end

---@return Swaps
return function()
  return setmetatable({ order = {}, replacements = {} }, Swaps)
end
