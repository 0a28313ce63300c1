-- Simple commands: assignments, words and redirections.
local scanner = require "luaexec.shell.scanner"
local word = require "luaexec.shell.word"

local byte, find, match = string.byte, string.find, string.match
local skip_blanks, read_word = scanner.skip_blanks, word.read

local simple = {}

---@class shell.Redirection
---@field fd string as written before the operator, often ""
---@field op string
---@field target string for a heredoc, its body
---@field shape shell.Shape|false

---@class shell.Command
---@field argv string[]
---@field shapes (shell.Shape|false)[] false for each literal word
---@field assignments? string[]
---@field redirections? shell.Redirection[]

local TERMINATORS = scanner.byte_set("\n;&|()")
local REDIRECTION_STARTS = scanner.byte_set("<>&{0123456789")
local PAREN, CLOSING_PAREN = byte("()", 1, 2)

-- stylua: ignore
local OPERATORS = {
  ["<"] = true, ["<&"] = true, ["<>"] = true, ["<<"] = true, ["<<-"] = true, ["<<<"] = true,
  [">"] = true, [">&"] = true, [">|"] = true, [">>"] = true, ["&>"] = true, ["&>>"] = true,
}

---Steps over the redirection operator at the cursor, if there is one.
---@param p shell.Parser
---@return string? fd
---@return string? op
local function read_operator(p)
  local text = p.text
  local fd = match(text, "^{[%a_][%w_]*}", p.pos) or match(text, "^%d*", p.pos)
  local start = p.pos + #fd
  local op = match(text, "^[<>&][<>&|]?[<>-]?", start) or ""
  while op ~= "" and not OPERATORS[op] do
    op = op:sub(1, -2)
  end
  local is_substitution = #op == 1 and byte(text, start + 1) == PAREN
  if op == "" or is_substitution or (fd ~= "" and find(op, "^&")) then
    return nil
  end
  p.pos = start + #op
  return fd, op
end

---@param p shell.Parser
---@param redirection shell.Redirection
local function read_target(p, redirection)
  local op = redirection.op
  local duplicates = op == ">&" or op == "<&"
  skip_blanks(p)
  if op == "<<" or op == "<<-" then
    require("luaexec.shell.heredoc").announce(p, redirection)
  elseif duplicates and scanner.accept(p, "-") then -- a token of its own: `>&-x` passes x
    redirection.target = "-"
  else
    local target, shape = word.expect(p)
    redirection.target, redirection.shape = target, shape
    if duplicates and find(shape and shape.fixed or target, "[$`(]") then
      scanner.doubt(p, "bash expands the target of `>&` twice")
    end
  end
end

---Reads the redirection at the cursor, if there is one.
---@param p shell.Parser
---@param command shell.Command
---@return boolean
local function redirect(p, command)
  local fd, op = read_operator(p)
  if not (fd and op) then
    return false
  end
  local redirection = { fd = fd, op = op, target = "", shape = false }
  read_target(p, redirection)
  command.redirections = command.redirections or {}
  table.insert(command.redirections, redirection)
  if find(fd, "^{") then
    scanner.assigns(p, fd:sub(2, -2))
  end
  -- To sh, `10>` is a word and a `>`, and `&>` ends one command and begins the next.
  if #fd > 1 or (find(op, "^&") and not TERMINATORS[skip_blanks(p) or PAREN]) then
    scanner.bash_only(p, fd .. op)
  end
  return true
end

---@param p shell.Parser
local function read_subscript(p)
  if scanner.accept(p, "[") then
    scanner.bash_only(p, "a[...]")
    require("luaexec.shell.expansion").expression(p, "]")
  end
end

---Reads the `(...)` of an array assignment.
---@param p shell.Parser
local function read_array(p)
  p.pos = p.pos + 1
  while scanner.skip_lines(p) ~= CLOSING_PAREN do
    local start = p.pos
    read_subscript(p)
    word.value(p, p.pos == start and word.expect or read_word)
  end
  p.pos = p.pos + 1
  if not scanner.ends_token(p.text, p.pos) then
    scanner.unexpected(p)
  end
end

---Reads the assignment at the cursor, if there is one.
---@param p shell.Parser
---@param command shell.Command
---@return boolean
local function assign(p, command)
  local name, after = match(p.text, "^([%a_][%w_]*)()", p.pos)
  if not (name and find(p.text, "^%+?[=[]", after)) then
    return false
  end
  p.pos = after
  read_subscript(p)
  if not (scanner.accept(p, "=") or scanner.accept(p, "+=")) then
    scanner.syntax_error("a subscript is not followed by `=`")
  end
  if byte(p.text, p.pos) == PAREN then
    read_array(p)
  else
    word.value(p, read_word)
  end
  command.assignments = command.assignments or {}
  table.insert(command.assignments, name)
  scanner.assigns(p, name)
  return true
end

---Extends the last word, as in `local a=(1 2)`, by the array at the cursor.
---@param p shell.Parser
---@param command shell.Command
local function append_array(p, command)
  local last, start = #command.argv, p.pos
  local name = command.argv[last]
  read_array(p)
  command.argv[last] = name .. scanner.since(p, start)
  command.shapes[last] = { prefix = name, suffix = "", fixed = name }
end

---Reads a simple command, and lists it before those that are nested in its words.
---@param p shell.Parser
---@return shell.Command
function simple.read(p)
  local argv, shapes, count = {}, {}, 0
  local command, commands = { argv = argv, shapes = shapes }, p.script.commands
  commands[#commands + 1] = command
  while true do
    local c = skip_blanks(p)
    if not (REDIRECTION_STARTS[c] and redirect(p, command)) then
      if c == PAREN and count > 1 and find(p.text, "^=", p.pos - 1) then
        append_array(p, command)
      elseif not c or TERMINATORS[c] then
        return command
      elseif count > 0 or not assign(p, command) then
        count = count + 1
        argv[count], shapes[count] = read_word(p)
      end
    end
  end
end

---Reads the redirections after a compound command. They are listed as a command without words.
---@param p shell.Parser
function simple.read_redirections(p)
  local command = { argv = {}, shapes = {} }
  while REDIRECTION_STARTS[skip_blanks(p)] and redirect(p, command) do
    if #command.redirections == 1 then
      table.insert(p.script.commands, command)
    end
  end
end

return simple
