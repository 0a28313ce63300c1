-- Assignments: to a variable, to an element, and of a whole array.
local lazy = require "luaexec.base.lazy"
local scanner = require "luaexec.shell.scanner"
local word = require "luaexec.shell.word"

local expansion = lazy "luaexec.shell.expansion"

local assignment = {}

local PAREN, CLOSING_PAREN = ("()"):byte(1, 2)

---@param p shell.Parser
local function read_subscript(p)
  if scanner.accept(p, "[") then
    scanner.bash_only(p, "a[...]")
    expansion.expression(p, "]")
  end
end

---Reads the `(...)` of an array assignment.
---@param p shell.Parser
local function read_array(p)
  p.pos = p.pos + 1
  while scanner.skip_lines(p) ~= CLOSING_PAREN do
    local start = p.pos
    read_subscript(p)
    word.value(p, p.pos == start and word.expect or word.read)
  end
  p.pos = p.pos + 1
  if not scanner.ends_token(p.text, p.pos) then
    scanner.unexpected(p)
  end
end

---Reads the assignment to `name` at the cursor.
---@param p shell.Parser
---@param command shell.Command
---@param name string
function assignment.read(p, command, name)
  p.pos = p.pos + #name
  read_subscript(p)
  if not (scanner.accept(p, "=") or scanner.accept(p, "+=")) then
    scanner.syntax_error("a subscript is not followed by `=`")
  end
  if p.text:byte(p.pos) == PAREN then
    read_array(p)
  else
    word.value(p, word.read)
  end
  command.assignments = command.assignments or {}
  table.insert(command.assignments, name)
  scanner.assigns(p, name)
end

---Extends the last word, as in `local a=(1 2)`, by the array at the cursor.
---@param p shell.Parser
---@param command shell.Command
function assignment.append_array(p, command)
  local last, start = #command.argv, p.pos
  local name = command.argv[last]
  read_array(p)
  command.argv[last] = name .. scanner.since(p, start)
  command.shapes[last] = { prefix = name, suffix = "", fixed = name }
end

return assignment
