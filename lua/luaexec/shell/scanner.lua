-- What every part of the parser shares: the cursor, the limits and the ways to give up.
local lazy = require "luaexec.base.lazy"

local heredoc = lazy "luaexec.shell.heredoc"

local byte, find, match = string.byte, string.find, string.match

local scanner = {}

---@class shell.Script what a text holds, as far as it could be read
---@field commands shell.Command[]
---@field variables string[] every name that the syntax assigns to
---@field functions string[] the names of the functions that it defines
---@field pipelines shell.Stage[][] with a `|`, in the foreground and outside substitutions
---@field failure? string why reading stopped early
---@field doubt? string why a shell may run more than `commands`

---@class shell.Stage one command of a pipeline
---@field first integer its place in the text
---@field last integer
---@field command? shell.Command the last in it, if it is compound

---@class shell.Budget
---@field left integer bytes that may still be copied or read again

---@class shell.Parser
---@field text string
---@field pos integer
---@field depth integer
---@field dialect string "bash", or the name of a shell that may lack bash's extensions
---@field budget shell.Budget
---@field script shell.Script
---@field pipelines? shell.Stage[][] the script's, if `text` is the whole of it
---@field comment? integer where the latest one begins
---@field comment_end? integer
---@field heredocs? shell.Heredoc[] those whose bodies begin after the next newline
---@field quoted_breaks? table<integer, true> where a backslash and a newline continue no line
---@field substitution? { has_heredoc?: boolean } the `$(...)` that the cursor is in

scanner.MAX_SIZE = 1 << 20
scanner.MAX_DEPTH = 200
scanner.TOO_LONG = "the line is longer than 1 MiB"
scanner.TOO_DEEP = "the line has more than 200 levels of nesting"
scanner.TOO_INVOLVED = "the line nests too much text too deeply"

local TAB, NEWLINE, SPACE, HASH, BACKSLASH = byte("\t\n #\\", 1, -1)

---@param characters string
---@return table<integer, boolean>
function scanner.byte_set(characters)
  local set = {}
  for i = 1, #characters do
    set[byte(characters, i)] = true
  end
  return set
end

local DELIMITERS = scanner.byte_set(" \t\n;&|()<>")

---Whether a token that reaches up to `pos` ends there.
---@param text string
---@param pos integer
---@return boolean
function scanner.ends_token(text, pos)
  local c = byte(text, pos)
  return not c or DELIMITERS[c] or false
end

---Nested text is handled once for each level around it. The budget keeps the sum linear.
---@param size integer the length of the line
---@return shell.Budget
function scanner.budget(size)
  return { left = 6 * size + (128 << 10) }
end

---Abandons the parse. The error is a table, which tells it from a fault or an exhausted limit.
---@param reason string
function scanner.fail(reason)
  error({ shell_failure = reason })
end

---@param problem string
function scanner.syntax_error(problem)
  scanner.fail("the line does not parse: " .. problem)
end

---@param p shell.Parser
---@param token? string by default, what is at the cursor
function scanner.unexpected(p, token)
  token = token or p.text:match("^[!-~]+", p.pos) or p.text:sub(p.pos, p.pos)
  if token == "" then
    scanner.syntax_error("it ends too early")
  end
  local what = find(token, "^[!-~]") and "`" .. token:sub(1, 20) .. "`" or "character"
  scanner.syntax_error("unexpected " .. what)
end

---Notes that the commands found may not be all. Reading goes on.
---@param p shell.Parser
---@param reason string
function scanner.doubt(p, reason)
  p.script.doubt = p.script.doubt or reason
end

---Notes syntax that a shell other than bash splits into different commands.
---@param p shell.Parser
---@param syntax string
function scanner.bash_only(p, syntax)
  if p.dialect ~= "bash" then
    scanner.doubt(p, ("%s may not read `%s` as bash does"):format(p.dialect, syntax))
  end
end

---@param p shell.Parser
---@param name string
function scanner.assigns(p, name)
  table.insert(p.script.variables, name)
end

---@param p shell.Parser
---@param size integer
function scanner.spend(p, size)
  p.budget.left = p.budget.left - size
  if p.budget.left < 0 then
    scanner.fail(scanner.TOO_INVOLVED)
  end
end

---The text from `start` up to the cursor. Copying it costs less than reading it again.
---@param p shell.Parser
---@param start integer
---@return string
function scanner.since(p, start)
  scanner.spend(p, (p.pos - start) // 4)
  return p.text:sub(start, p.pos - 1)
end

---Notes that the text from `start` up to the cursor stands for itself, backslashes and all.
---@param p shell.Parser
---@param start integer
function scanner.note_quoted(p, start)
  if p.quoted_breaks then
    for at in p.text:sub(start, p.pos - 1):gmatch("()\\\n") do
      p.quoted_breaks[start + at - 1] = true
    end
  end
end

---@param p shell.Parser
function scanner.descend(p)
  p.depth = p.depth + 1
  if p.depth > scanner.MAX_DEPTH then
    scanner.fail(scanner.TOO_DEEP)
  end
end

---@param p shell.Parser
function scanner.ascend(p)
  p.depth = p.depth - 1
end

---A parser for text that had to be cut out of the line. Its findings join the line's.
---@param p shell.Parser
---@param text string
---@return shell.Parser
function scanner.inner(p, text)
  scanner.spend(p, #text)
  return {
    text = text,
    pos = 1,
    depth = p.depth,
    dialect = p.dialect,
    budget = p.budget,
    script = p.script,
  }
end

---Steps over `token` if it is at the cursor.
---@param p shell.Parser
---@param token string
---@return boolean
function scanner.accept(p, token)
  local after = p.pos + #token
  if p.text:sub(p.pos, after - 1) ~= token then
    return false
  end
  p.pos = after
  return true
end

local PLAIN = "^([^ \t\n;&|()<>'\"\\$`*?[%]{}~]*)()"
local WORD_ENDINGS = scanner.byte_set(" \t\n;&|)")

---Steps over the characters of a word that stand for themselves.
---@param p shell.Parser
---@return string run
---@return integer? special the byte at the cursor, unless the word surely ends there
function scanner.plain(p)
  local run, pos = match(p.text, PLAIN, p.pos)
  local c = byte(p.text, pos)
  p.pos = pos
  return run, not WORD_ENDINGS[c] and c or nil
end

---Steps over blanks, line continuations and a comment.
---@param p shell.Parser
---@return integer? next the byte at the cursor
function scanner.skip_blanks(p)
  local text, pos = p.text, p.pos
  while true do
    local c = byte(text, pos)
    if c == SPACE or c == TAB then
      pos = pos + 1
    elseif c == BACKSLASH and byte(text, pos + 1) == NEWLINE then
      pos = pos + 2
    elseif c == HASH then
      p.comment, p.comment_end = pos, find(text, "\n", pos, true) or #text + 1
      pos = p.comment_end
    else
      p.pos = pos
      return c
    end
  end
end

---Like `skip_blanks`, but also steps over newlines and the heredocs that follow them.
---@param p shell.Parser
---@return integer? next the byte at the cursor
function scanner.skip_lines(p)
  local c = scanner.skip_blanks(p)
  while c == NEWLINE do
    p.pos = p.pos + 1
    if p.heredocs then
      heredoc.read_bodies(p)
    end
    c = scanner.skip_blanks(p)
  end
  return c
end

return scanner
