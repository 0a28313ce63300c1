-- Edits JSON as text, so that its comments and layout stay. Each edit returns a new document.
local core = require "luaexec.core"
local fail = require "luaexec.base.fail"
local text = require "luaexec.base.text"

---@class JsonNode
---@field kind "object"|"list"|"scalar"
---@field first integer
---@field last integer
---@field value any
---@field key? string if it is a member
---@field start integer where it begins, with its key
---@field comma? integer where the one after it is
---@field [integer] JsonNode

---@class JsonDocument
---@field text string
---@field root JsonNode
---@field extensions table<"comments"|"trailing commas"|"a byte order mark", true> those that it uses
---@field at integer how far it has been read
local Document = {}
Document.__index = Document

local MAX_DEPTH = 100
local KINDS = { ["{"] = { "object", "}" }, ["["] = { "list", "]" } }

---@param problem string
---@return any never
function Document:refuse(problem)
  return fail("line %d: %s", select(2, self.text:sub(1, self.at - 1):gsub("\n", "")) + 1, problem)
end

---@return string the next character that is neither space nor in a comment
function Document:peek()
  while true do
    self.at = self.text:match("^[ \t\r\n]*()", self.at)
    local beyond = self.text:match("^//[^\r\n]*()", self.at)
      or self.text:match("^/%*.-%*/()", self.at)
    if not beyond then
      return self.text:sub(self.at, self.at)
    end
    self.at, self.extensions.comments = beyond, true
  end
end

---@return any
function Document:read_scalar()
  local last = self.text:match("^[%w.+-]+()", self.at)
  if self:peek() == '"' then
    last = self.at
    repeat
      last = self.text:find('["\\\n]', last + 1) or self:refuse("a string has no end")
      local is_escape = self.text:sub(last, last) == "\\"
      last = is_escape and last + 1 or last
    until not is_escape
  else
    last = (last or self:refuse("a value is missing")) - 1
  end
  local written = self.text:sub(self.at, last)
  local is_valid, value = pcall(core.json.decode_with_nulls, written)
  if not is_valid then
    self:refuse(("%s is not a JSON value"):format(text.excerpt(written)))
  end
  self.at = last + 1
  return value
end

---@return string
function Document:read_key()
  local key = self:peek() == '"' and self:read_scalar()
    or self:refuse("a name in quotes is missing")
  self.at = self:peek() == ":" and self.at + 1 or self:refuse("a colon is missing")
  return key
end

---@param node JsonNode
---@param closer string
---@param depth integer
function Document:read_items(node, closer, depth)
  node.value, self.at = node.kind == "list" and core.json.list() or {}, self.at + 1
  while self:peek() ~= closer do
    if node[1] and not node[#node].comma then
      self:refuse(("a comma or %s is missing"):format(closer))
    end
    local start, key = self.at, node.kind == "object" and self:read_key() or nil
    local item = self:read_value(depth + 1)
    item.start, item.key = start, key
    node[#node + 1], node.value[key or #node + 1] = item, item.value
    if self:peek() == "," then
      item.comma, self.at = self.at, self.at + 1
    end
  end
  if node[1] and node[#node].comma then
    self.extensions["trailing commas"] = true
  end
  self.at = self.at + 1
end

---@param depth integer
---@return JsonNode
function Document:read_value(depth)
  local kind = KINDS[self:peek()]
  local node = { kind = kind and kind[1] or "scalar", first = self.at, start = self.at }
  if depth > MAX_DEPTH then
    self:refuse("it is nested too deeply")
  elseif kind then
    self:read_items(node, kind[2], depth)
  else
    node.value = self:read_scalar()
  end
  node.last = self.at - 1
  return node
end

---Raises unless the text is one object.
---@param contents string
---@return JsonDocument
local function parse(contents)
  local self = setmetatable({ text = contents, extensions = {} }, Document)
  self.at = #contents - #text.without_bom(contents) + 1
  self.extensions["a byte order mark"] = self.at > 1 or nil
  if not utf8.len(contents) or contents:find("\0", 1, true) then
    fail("it is not UTF-8")
  elseif self:peek() ~= "{" then
    self:refuse("it is not a JSON object")
  end
  self.root = self:read_value(1)
  return self:peek() == "" and self or self:refuse("there is more after the object")
end

---@param ... string|integer names and places, from the root
---@return JsonNode? of two members with one name, the last
function Document:find(...)
  local node = self.root ---@type JsonNode?
  for _, step in ipairs({ ... }) do
    local found
    for index, item in ipairs(node or {}) do
      found = (item.key or index) == step and item or found
    end
    node = found
  end
  return node
end

---@param at integer
---@return string
function Document:indent_at(at)
  return self.text:sub(1, at):match("\n([ \t]*)[^\n]*$") or ""
end

---@param node JsonNode
---@param written string
---@return JsonDocument
function Document:replace(node, written)
  return parse(self.text:sub(1, node.first - 1) .. written .. self.text:sub(node.last + 1))
end

---Adds an item after the last, and after any comment on that.
---@param node JsonNode
---@param written string with its name, in an object
---@return JsonDocument
function Document:append(node, written)
  local all, last = self.text, node[#node]
  local newline, own = all:match("\r?\n") or "\n", self:indent_at(node.first)
  local head = all:sub(1, node.last - 1):match("^.*%S")
  local tail = all:sub(#head + 1)
  local lead = newline .. own .. (all:match('\n([ \t]+)"') or "  ")
  if not last then
    tail = tail:find("^[ \t\r]*\n") and tail or newline .. own .. all:sub(node.last)
  elseif all:sub(node.first, node.last):find("\n") then
    lead = newline .. self:indent_at(last.start)
  else
    lead = " "
  end
  local rest_of_line = tail:match("^([ \t]*)\r?\n") or ""
  head, tail = head .. rest_of_line, tail:sub(#rest_of_line + 1)
  if last and not last.comma then
    head = head:sub(1, last.last) .. "," .. head:sub(last.last + 1)
  end
  return parse(head .. lead .. written .. (last and last.comma and "," or "") .. tail)
end

---Undoes append().
---@param node JsonNode
---@param item JsonNode
---@return JsonDocument
function Document:remove(node, item)
  local all = self.text
  local head, tail = all:sub(1, item.start - 1), all:sub(item.last + 1)
  local comma = not item.comma and node[2] and node[#node - 1].comma
  if item.comma then
    tail = all:sub(item.last + 1, item.comma - 1) .. all:sub(item.comma + 1)
  elseif comma then
    head = head:sub(1, comma - 1) .. head:sub(comma + 1)
  end
  local before = head:match("^(.-)\r?\n[ \t]*$")
  local may_join = before and (tail:find("^[ \t\r]*\n") or not before:find("//[^\n]*$"))
  return parse((may_join and before or not before and head:match("^(.-) ?$") or head) .. tail)
end

---@param node JsonNode
---@return boolean whether it has neither items nor comments
function Document:is_empty(node)
  return self.text:sub(node.first, node.last):find("^[[{]%s*[]}]$") ~= nil
end

return parse
