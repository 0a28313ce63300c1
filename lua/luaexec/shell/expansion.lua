-- Parameter, arithmetic and command substitution: finds where each ends and the commands inside.
local grammar = require "luaexec.shell.grammar"
local lazy = require "luaexec.base.lazy"
local scanner = require "luaexec.shell.scanner"
local special = require "luaexec.shell.special"

local escapes = lazy "luaexec.shell.escapes"

local find, match = string.find, string.match

local expansion = {}

---Inside double quotes, or in another place that expands like them: a heredoc, arithmetic.
---@alias shell.Quoting "string"|"other"

---A list is many words even in quotes, and a number is one word even without.
---@alias shell.Yield "text"|"list"|"number"

---@param p shell.Parser
---@param quoting? shell.Quoting
local function backticks(p, quoting)
  local text, start = p.text, p.pos + 1
  local close = find(text, "[`\\]", start)
  while close and text:sub(close, close) == "\\" do
    close = find(text, "[`\\]", close + 2)
  end
  if not close then
    return scanner.syntax_error("a backtick is not closed")
  end
  local body = text:sub(start, close - 1)
  if quoting == "other" and find(body, '\\"', 1, true) then
    scanner.doubt(p, 'shells disagree about \\" between these backticks')
  end
  local unescaped = { ["$"] = "$", ["`"] = "`", ["\\"] = "\\", ["\n"] = "" }
  unescaped['"'] = quoting == "string" and '"' or nil
  local inner = scanner.inner(p, (body:gsub("\\(.)", unescaped)))
  scanner.descend(inner)
  grammar.program(inner)
  p.pos = close + 1
end

---Reads `$(...)`, `<(...)` or `>(...)`.
---@param p shell.Parser
function expansion.commands(p)
  local heredocs, substitution = p.heredocs, p.substitution
  p.pos, p.heredocs, p.substitution = p.pos + 2, nil, {}
  scanner.descend(p)
  local closer = grammar.list(p)
  if closer ~= ")" then
    scanner.unexpected(p, closer)
  elseif p.heredocs then
    scanner.syntax_error("a heredoc has no body inside its substitution")
  end
  scanner.ascend(p)
  p.heredocs, p.substitution = heredocs, substitution
end

---Between brackets, single quotes always group but do not always stop an expansion.
---@param p shell.Parser
---@param quoting? shell.Quoting
local function skip_single_quotes(p, quoting)
  local body, after = match(p.text, "^'([^']*)'()", p.pos)
  if body then
    p.pos = after
  elseif find(p.text, "^%$", p.pos) then
    body = escapes.read(p)
  else
    return scanner.syntax_error("a single quote is not closed")
  end
  if find(body, "$(", 1, true) or find(body, quoting and '[`}"]' or "`") then
    scanner.doubt(p, "single quotes inside this expansion may not protect their text")
  end
end

---Steps over the quote, escape or expansion at the cursor, or else over one byte.
---@param p shell.Parser
---@param quoting? shell.Quoting
local function skip_nested(p, quoting)
  local text, pos = p.text, p.pos
  if find(text, "^%$?'", pos) then
    skip_single_quotes(p, quoting)
  elseif find(text, '^"', pos) then
    if quoting and find(text, '^"[^"`]*`', pos) then
      scanner.doubt(p, "shells disagree about backticks in these nested quotes")
    end
    special.skip_string(p)
  elseif find(text, "^\\", pos) then
    p.pos = pos + 2
  elseif not quoting and find(text, "^[<>]%(", pos) then
    expansion.commands(p)
  elseif not (find(text, "^[$`]", pos) and expansion.read(p, quoting)) then
    p.pos = pos + 1
  end
end

-- For each closing bracket: the opening one, if it nests, and the bytes worth stopping at.
local BRACKETS = {
  [")"] = { opener = "(", stops = "()([()'\"\\$`<>])" },
  ["]"] = { opener = "[", stops = "()([%]['\"\\$`])" },
  ["}"] = { stops = "()([}'\"\\$`<>])" },
}

---Moves the cursor from just inside a bracket to just after its partner.
---@param p shell.Parser
---@param closer string
---@param quoting? shell.Quoting
local function skip_to(p, closer, quoting)
  local bracket, outside = BRACKETS[closer], p.depth
  scanner.descend(p)
  while p.depth > outside do
    local pos, stop = match(p.text, bracket.stops, p.pos)
    if not pos then
      return scanner.syntax_error("`" .. closer .. "` is missing")
    end
    p.pos = pos + 1
    if stop == closer then
      scanner.ascend(p)
    elseif stop == bracket.opener then
      scanner.descend(p)
    else
      p.pos = pos
      skip_nested(p, quoting)
    end
  end
end

---Bash pairs the parentheses of arithmetic without parsing the commands in it, and may run all of
---it as a command if a heredoc, a comment or a `case` holds a lone one.
---@param source string
---@return boolean
local function may_be_unbalanced(source)
  local has_commands = find(source, "$(", 1, true) or find(source, "`", 1, true)
  local has_strays = find(source, "\n") or find(source, "case") or find(source, "[^%w${]#")
  return has_commands ~= nil and has_strays ~= nil
end

---Reads an arithmetic expression, up to and including `closer`.
---@param p shell.Parser
---@param closer string
---@return string source
function expansion.expression(p, closer)
  local start = p.pos
  skip_to(p, closer, "other")
  scanner.spend(p, p.pos - start)
  local source = p.text:sub(start, p.pos - 1)
  for name in source:gmatch("%f[%w_]([%a_][%w_]*)%s*=[^=]") do
    scanner.assigns(p, name)
  end
  return source
end

---Reads `((...))` if that is what begins at `start`. `((a); b)` begins alike but is a subshell.
---@param p shell.Parser
---@param start integer
---@return boolean
function expansion.arithmetic(p, start)
  if not find(p.text, "^%(%(", start) then
    return false
  end
  local commands, resume = p.script.commands, p.pos
  local known = #commands
  p.pos = start + 2
  local source = expansion.expression(p, ")")
  if scanner.accept(p, ")") then
    if may_be_unbalanced(source) then
      scanner.doubt(p, "bash may take this arithmetic for a command")
    end
    return true
  end
  for i = #commands, known + 1, -1 do
    commands[i] = nil
  end
  p.pos = resume
  return false
end

---Reads the parentheses of an extended glob.
---@param p shell.Parser
function expansion.pattern_list(p)
  p.pos = p.pos + 1
  skip_to(p, ")")
end

---Reads `${...}`.
---@param p shell.Parser
---@param quoting? shell.Quoting
---@return shell.Yield
local function parameter(p, quoting)
  local start = p.pos + 2
  p.pos = start
  skip_to(p, "}", quoting and "other")
  local body = scanner.since(p, start):sub(1, -2)
  if find(body, "^[%s|(]") or body:sub(-2) == "@P" then
    scanner.doubt(p, "this form of ${...} runs code")
  end
  local assigned = match(body, "^([%a_][%w_]*):?=") or match(body, "^([%a_][%w_]*)%b[]:?=")
  if assigned then
    scanner.assigns(p, assigned)
  end
  if find(body, "^#") then
    return "number"
  end
  return (find(body, "^!") or find(body, "@", 1, true)) and "list" or "text"
end

---@type table<string, shell.Yield>
local SPECIAL_PARAMETERS =
  { ["@"] = "list", ["#"] = "number", ["?"] = "number", ["$"] = "number", ["!"] = "text" }

---Reads the expansion that begins with the `$` or backtick at the cursor.
---@param p shell.Parser
---@param quoting? shell.Quoting
---@return shell.Yield? yield nil, with the cursor unmoved, for a `$` that stands for itself
function expansion.read(p, quoting)
  local text, pos = p.text, p.pos
  local after = match(text, "^%$[%a_][%w_]*()", pos) or match(text, "^%$[%d*-]()", pos)
  local second = text:sub(pos + 1, pos + 1)
  if after then
    p.pos = after
  elseif find(text, "^`", pos) then
    backticks(p, quoting)
  elseif second == "(" then
    if expansion.arithmetic(p, pos + 1) then
      return "number"
    end
    expansion.commands(p)
  elseif second == "{" then
    return parameter(p, quoting)
  elseif second == "[" then
    scanner.bash_only(p, "$[...]")
    p.pos = pos + 2
    expansion.expression(p, "]")
    return "number"
  else
    p.pos = SPECIAL_PARAMETERS[second] and pos + 2 or pos
    return SPECIAL_PARAMETERS[second]
  end
  return "text"
end

return expansion
