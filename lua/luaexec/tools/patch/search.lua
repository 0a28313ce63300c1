-- Finds a patch's lines in a file, forgiving more in each pass of what a model gets wrong.
local restore = require "luaexec.secrets.restore"
local trim = require "luaexec.tools.patch.trim"

---@class Search
---@field lines string[]
---@field forms table<function, string[]> the lines as each pass sees them, made on first use
local Search = {}
Search.__index = Search

---@type table<string, string>
local ASCII = {}
for plain, typeset in pairs({
  ["-"] = "\u{2010}\u{2011}\u{2012}\u{2013}\u{2014}\u{2015}\u{2212}",
  ["'"] = "\u{2018}\u{2019}\u{201a}\u{201b}",
  ['"'] = "\u{201c}\u{201d}\u{201e}\u{201f}",
  [" "] = "\u{a0}\u{2000}\u{2001}\u{2002}\u{2003}\u{2004}\u{2005}\u{2006}\u{2007}\u{2008}\u{2009}"
    .. "\u{200a}\u{202f}\u{205f}\u{3000}",
}) do
  for character in typeset:gmatch(utf8.charpattern) do
    ASCII[character] = plain
  end
end

---@param line string
---@return string
local function exact(line)
  return line
end

---@param line string
---@return string
local function without_trailing_space(line)
  return line:match("^.*%S") or ""
end

---@param line string
---@return string
local function folded(line)
  return trim((line:gsub("[\xc2-\xe3][\x80-\xbf]+", ASCII)))
end

---For the last pass, in which a marker stands for the secret that the model was not shown.
---@param line string
---@return string
local function as_shown(line)
  return trim(line)
end

local PASSES = { exact, without_trailing_space, trim, folded, as_shown }

---A marker alone on its line could be any line, and is taken for a line of a key.
---@param shown string
---@param real string?
---@return boolean
local function could_be(shown, real)
  real = real or ""
  local hidden = shown:find("[REDACTED]", 1, true) and restore.hidden_in(shown, real)
  return hidden and (hidden[1] ~= real or real:find("^[%w+/=_-]+$") and #real >= 16) or false
end

---@param lines string[]
---@param pass fun(line: string): string
---@return string[]
local function seen_by(lines, pass)
  local form = {}
  for index, line in ipairs(lines) do
    form[index] = pass(line)
  end
  return form
end

---The first of the longest matches that start between `from` and `to`.
---@param pass function
---@param wanted string[]
---@param from integer
---@param to integer
---@return integer? start
---@return integer length
function Search:longest(pass, wanted, from, to)
  self.forms[pass] = self.forms[pass] or seen_by(self.lines, pass)
  local lines, best, most = self.forms[pass], nil, 0
  wanted = seen_by(wanted, pass)
  for start = from, to do
    local length = 0
    while length < #wanted do
      local line, other = wanted[length + 1], lines[start + length]
      if line ~= other and not (pass == as_shown and could_be(line, other)) then
        break
      end
      length = length + 1
    end
    if length == #wanted then
      return start, length
    elseif length > most then
      best, most = start, length
    end
  end
  return best, most
end

---@param wanted string[]
---@param from integer
---@param at_end boolean? they must be the file's last lines
---@return integer? start
function Search:find(wanted, from, at_end)
  local last = #self.lines - #wanted + 1
  for _, pass in ipairs(PASSES) do
    local start, length = self:longest(pass, wanted, at_end and math.max(from, last) or from, last)
    if length == #wanted then
      return start
    end
  end
end

---Where most of the first lines match, anywhere in the file.
---@param wanted string[]
---@return integer? start
---@return integer length
function Search:closest(wanted)
  return self:longest(folded, wanted, 1, #self.lines)
end

---@param lines string[]
---@return Search
return function(lines)
  return setmetatable({ lines = lines, forms = {} }, Search)
end
