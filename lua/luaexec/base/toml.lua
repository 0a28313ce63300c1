-- Finds the tables and keys of a TOML file, so that one table can be changed and all else left as it
-- is, and reads its values.
local fail = require "luaexec.base.fail"
local text = require "luaexec.base.text"

local toml = {}

---A table's header, or a key with its value, to the end of its line.
---@class TomlStatement
---@field path string[] from the root
---@field value? string as it is written; a header has none
---@field first integer
---@field last integer
---@field name { first: integer, last: integer } where its own key is

---@class TomlReader
---@field text string
---@field at integer
local Reader = {}
Reader.__index = Reader

local ESCAPES = { b = "\b", t = "\t", n = "\n", f = "\f", r = "\r", e = "\27" }
local CLOSERS = { ["["] = "]", ["{"] = "}" }

---@param tree table
---@param path any[]
---@param value any
local function place(tree, path, value)
  for index = 1, #path - 1 do
    tree[path[index]] = type(tree[path[index]]) == "table" and tree[path[index]] or {}
    tree = tree[path[index]]
  end
  local last = path[#path] -- the tables of an array have the same keys, and none may be lost
  tree[tree[last] == nil and last or #tree + 1] = value
end

---@param problem string
---@return any never
function Reader:refuse(problem)
  return fail("line %d: %s", select(2, self.text:sub(1, self.at - 1):gsub("\n", "")) + 1, problem)
end

---@param pattern string
---@return string?
function Reader:take(pattern)
  local found = self.text:match("^" .. pattern, self.at)
  self.at = self.at + #(found or "")
  return found
end

---@param inside string
---@return string
local function unescape(inside)
  return (
    inside:gsub("\\(.)(%x?%x?%x?%x?)", function(letter, digits)
      return letter == "u" and #digits == 4 and utf8.char(tonumber(digits, 16))
        or (ESCAPES[letter] or letter) .. digits
    end)
  )
end

---@return string? nil if no string stands here
function Reader:string()
  local quote = self:take('"""') or self:take("'''") or self:take("[\"']")
  local first = self.at
  while quote and not self:take(quote) do
    local _ = quote:find('"') and self:take("\\.")
      or self:take(#quote == 1 and "[^\n]" or ".")
      or self:refuse("a string has no end")
  end
  if not quote then
    return nil
  end
  local inside = self.text:sub(first, self.at - #quote - 1)
  local _ = #quote == 3 and self:take(quote:sub(1, 1) .. "*") -- it may end in quotes of its own
  return quote:find('"') and unescape(inside) or inside
end

---@param path string[] gets the parts of a dotted key
---@return { first: integer, last: integer }
function Reader:key(path)
  local name = { first = self.at }
  repeat
    self:take("[ \t]*")
    path[#path + 1] = self:string() or self:take("[%w_-]+") or self:refuse("a key is missing")
    name.last = self.at - 1
    self:take("[ \t]*")
  until not self:take("%.")
  return name
end

---For a value that value() has accepted. Numbers, dates and truth values stay text.
---@return any
function Reader:decoded()
  local opener, items = self:take("[[{]"), {}
  if not opener then
    return self:string()
      or self:take("[^,%]}#\n]*"):match(".*%S")
      or self:refuse("a value is missing")
  end
  while not self:take("%" .. CLOSERS[opener]) do
    if not (self:take("[%s,]+") or self:take("#[^\n]*")) then
      local path = {}
      local _ = opener == "{" and self:key(path) and self:take("=[ \t]*")
      place(items, path[1] and path or { #items + 1 }, self:decoded())
    end
  end
  return items
end

---@return string as it is written
function Reader:value()
  local first, open = self.at, {}
  repeat
    local opener = self:take("[[{]")
    if opener then
      open[#open + 1] = CLOSERS[opener]
    elseif open[1] and self:take("%" .. open[#open]) then
      open[#open] = nil
    else
      local _ = self:string()
        or self:take("%d+%-%d+%-%d+ %d[%w:.+-]*")
        or self:take("[%w_:.+-]+")
        or open[1] and (self:take("[%s,=]+") or self:take("#[^\n]*"))
        or self:refuse("a value is missing, or has no end")
    end
  until not open[1]
  return self.text:sub(first, self.at - 1)
end

---@param table_path string[] that of the last header
---@return TomlStatement
function Reader:statement(table_path)
  local statement = { first = self.at }
  local brackets = self:take("[ \t]*") and self:take("%[%[?")
  statement.path = brackets and {} or { table.unpack(table_path) }
  statement.name = self:key(statement.path)
  if not self:take(brackets and ("%]"):rep(#brackets) or "=[ \t]*") then
    self:refuse(brackets and "a ] is missing" or "an = is missing")
  end
  statement.value = not brackets and self:value() or nil
  self:take("[ \t]*")
  self:take("#[^\n]*")
  if not self:take("\r?\n") and self.at <= #self.text then
    self:refuse("there is more on the line")
  end
  statement.last = self.at - 1
  return statement
end

---Raises if the text is not TOML.
---@param contents string
---@return TomlStatement[]
function toml.statements(contents)
  local at = #contents - #text.without_bom(contents) + 1
  local reader, statements, table_path = setmetatable({ text = contents, at = at }, Reader), {}, {}
  if not utf8.len(contents) or contents:find("\0", 1, true) then
    fail("it is not UTF-8")
  elseif contents:find("\r[^\n]") then
    fail("a line ends in a carriage return alone")
  end
  while reader.at <= #contents do
    if not (reader:take("[ \t\r]*\n") or reader:take("[ \t]*#[^\n]*") or reader:take("%s+$")) then
      local statement = reader:statement(table_path)
      statements[#statements + 1], table_path =
        statement, statement.value and table_path or statement.path
    end
  end
  return statements
end

---Raises if the text is not TOML.
---@param contents string
---@return table
function toml.decode(contents)
  local tree = {}
  for _, statement in ipairs(toml.statements(contents)) do
    if statement.value then
      place(
        tree,
        statement.path,
        setmetatable({ text = statement.value, at = 1 }, Reader):decoded()
      )
    end
  end
  return tree
end

---Raises if the text is not TOML.
---@param contents string
---@return table<string, string> by dotted path, however it is written; none of those in arrays
function toml.strings(contents)
  local found = {}
  local function gather(tree, prefix)
    for key, value in pairs(tree) do
      if type(key) == "string" and type(value) == "table" then
        gather(value, prefix .. key .. ".")
      elseif type(key) == "string" then
        found[prefix .. key] = value
      end
    end
  end
  gather(toml.decode(contents), "")
  return found
end

return toml
