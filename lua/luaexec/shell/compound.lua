-- Compound commands and function definitions.
local grammar = require "luaexec.shell.grammar"
local lazy = require "luaexec.base.lazy"
local scanner = require "luaexec.shell.scanner"
local simple = require "luaexec.shell.simple"
local word = require "luaexec.shell.word"

local expansion = lazy "luaexec.shell.expansion"

local accept, skip_blanks, skip_lines = scanner.accept, scanner.skip_blanks, scanner.skip_lines

local compound = {}

---Steps over `keyword` if it comes next, on this line or a later one.
---@param p shell.Parser
---@param keyword string
---@return boolean
local function accept_keyword(p, keyword)
  skip_lines(p)
  local token, after = grammar.keyword(p)
  if token == keyword then
    p.pos = after
  end
  return token == keyword
end

---Reads one or more commands, and one of the tokens that may close them.
---@param p shell.Parser
---@param ... string
---@return string closer
local function block(p, ...)
  local closer, empty = grammar.list(p)
  for _, expected in ipairs { ... } do
    if closer == expected and not empty then
      return closer
    end
  end
  scanner.unexpected(p, closer)
  return closer
end

---Reads `((...))` if it begins at `start`. It counts the level itself.
---@param p shell.Parser
---@param start integer
---@return boolean
local function arithmetic(p, start)
  scanner.ascend(p)
  local found = expansion.arithmetic(p, start)
  scanner.descend(p)
  if found then
    scanner.bash_only(p, "((...))")
  end
  return found
end

---Reads what follows a function's name: `()`, which `function` makes optional, and the body.
---@param p shell.Parser
---@param name string
local function function_body(p, name)
  table.insert(p.script.functions, name)
  skip_blanks(p)
  p.pos = p.text:match("^%([ \t]*%)()", p.pos) or p.pos
  skip_lines(p)
  if not grammar.compound(p) then
    scanner.unexpected(p)
  end
end

---What follows each opening token.
---@type table<string, fun(p: shell.Parser)>
local readers = {}

readers["("] = function(p)
  if not arithmetic(p, p.pos - 1) then
    block(p, ")")
  end
end

readers["{"] = function(p)
  block(p, "}")
end

readers["if"] = function(p)
  local closer
  repeat
    block(p, "then")
    closer = block(p, "elif", "else", "fi")
  until closer ~= "elif"
  if closer == "else" then
    block(p, "fi")
  end
end

readers["while"] = function(p)
  block(p, "do")
  block(p, "done")
end
readers["until"] = readers["while"]

readers["for"] = function(p)
  skip_blanks(p)
  if not arithmetic(p, p.pos) then
    scanner.assigns(p, (word.expect(p)))
    if accept_keyword(p, "in") then
      while skip_blanks(p) and not p.text:find("^[;\n]", p.pos) do
        word.value(p, word.expect)
      end
    end
  end
  skip_blanks(p)
  accept(p, ";")
  if accept_keyword(p, "do") then
    block(p, "done")
  elseif accept_keyword(p, "{") then
    block(p, "}")
  else
    scanner.unexpected(p)
  end
end
readers.select = readers["for"]

---Reads `a|b)`, which begins an arm of `case`.
---@param p shell.Parser
local function case_patterns(p)
  accept(p, "(")
  repeat
    word.expect(p)
    skip_blanks(p)
  until not accept(p, "|")
  if not accept(p, ")") then
    scanner.unexpected(p)
  end
end

readers.case = function(p)
  word.expect(p)
  if not accept_keyword(p, "in") then
    scanner.unexpected(p)
  end
  while not accept_keyword(p, "esac") do
    case_patterns(p)
    local closer = grammar.list(p)
    if closer == "esac" then
      return
    elseif not closer:find("^;") then
      scanner.unexpected(p, closer)
    end
  end
end

-- Only the words of a test can run anything, so its operators are skipped unchecked.
readers["[["] = function(p)
  scanner.bash_only(p, "[[...]]")
  while true do
    p.pos = p.text:match("^[ \t]*()", p.pos)
    if p.text:find("^#", p.pos) then
      scanner.doubt(p, "a `#` in [[...]] may begin a comment or a regular expression")
    end
    if accept_keyword(p, "]]") then
      return
    elseif p.text:find("^[()&|<>]", p.pos) and not p.text:find("^[<>]%(", p.pos) then
      p.pos = p.pos + 1
    else
      word.value(p, word.expect)
    end
  end
end

readers["function"] = function(p)
  scanner.bash_only(p, "function")
  function_body(p, (word.expect(p)))
end

readers.coproc = function(p)
  skip_blanks(p)
  if grammar.compound(p) then
    return
  end
  local start = p.pos
  local name, after = p.text:match("^([%w_]*)()", start)
  p.pos = after
  if scanner.ends_token(p.text, after) and skip_blanks(p) and grammar.compound(p) then
    return scanner.assigns(p, name)
  end
  p.pos = start
  simple.read(p)
end

---Reads the rest of the compound command that `opener` begins, with its redirections.
---@param p shell.Parser
---@param opener string
function compound.read(p, opener)
  scanner.descend(p)
  readers[opener](p)
  scanner.ascend(p)
  simple.read_redirections(p)
end

---Reads the rest of `name() ...`, whose name has been taken for a command.
---@param p shell.Parser
---@param command shell.Command
function compound.define(p, command)
  local is_name = #command.argv == 1 and not (command.assignments or command.redirections)
  if not is_name or command.shapes[1] or not p.text:find("^%([ \t]*%)", p.pos) then
    scanner.unexpected(p)
  end
  table.remove(p.script.commands)
  function_body(p, command.argv[1])
end

return compound
