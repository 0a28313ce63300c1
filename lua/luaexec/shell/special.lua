-- Words with special characters: removes their quotes, and works out what is certain about those
-- that expand.
local lazy = require "luaexec.base.lazy"
local scanner = require "luaexec.shell.scanner"

local escapes = lazy "luaexec.shell.escapes"
local expansion = lazy "luaexec.shell.expansion"

local byte, find, match, concat = string.byte, string.find, string.match, table.concat

local special = {}

---@class shell.Pieces a word while it is being read
---@field [integer] string
---@field expansions? table<integer, boolean> the pieces that are source text
---@field first? integer the first piece that is not literal
---@field last? integer the last such piece
---@field many? boolean
---@field splits? boolean
---@field pipe? boolean
---@field bracket? integer the piece that may open `[...]`
---@field brace? integer the piece that may open `{a,b}`
---@field choice? boolean whether that brace was followed by `,` or `..`
---@field assignment? boolean whether the word begins with `NAME=`
---@field continued? boolean whether a line continuation was removed

local PAREN = byte("(")

-- It needs this module in turn, and most words do not need it.
---Marks the pieces from `first` to the newest as not literal.
---@param pieces shell.Pieces
---@param first integer
local function blur(pieces, first)
  pieces.first = math.min(pieces.first or first, first)
  pieces.last = #pieces
end

---Moves the next `length` bytes into the word.
---@param p shell.Parser
---@param pieces shell.Pieces
---@param length integer
local function take(p, pieces, length)
  pieces[#pieces + 1] = p.text:sub(p.pos, p.pos + length - 1)
  p.pos = p.pos + length
end

---Adds the source text of the expansion that lies between `start` and the cursor.
---@param p shell.Parser
---@param pieces shell.Pieces
---@param start integer
local function add_expansion(p, pieces, start)
  pieces[#pieces + 1] = scanner.since(p, start)
  pieces.expansions = pieces.expansions or {}
  pieces.expansions[#pieces] = true
  blur(pieces, #pieces)
end

---Reads what begins with `$` or a backtick.
---@param p shell.Parser
---@param pieces shell.Pieces
---@param quoting? shell.Quoting
local function substitution(p, pieces, quoting)
  local start = p.pos
  local yield = expansion.read(p, quoting)
  if yield then
    add_expansion(p, pieces, start)
    pieces.splits = pieces.splits or yield == "list" or (yield == "text" and not quoting)
  else
    take(p, pieces, 1)
    -- Braces expand first, and `{$,}x` leaves a `$x` behind.
    pieces.splits = pieces.splits or (pieces.brace and not quoting)
  end
end

---Reads text in which only `\`, `$` and backticks are special: a string, or a heredoc's body.
---@param p shell.Parser
---@param pieces shell.Pieces
---@param quoting shell.Quoting
local function interpolate(p, pieces, quoting)
  local in_string = quoting == "string"
  local run = in_string and '^([^"\\$`]*)()(.?)' or "^([^\\$`]*)()(.?)"
  local escape = in_string and '^\\["\\$`\n]' or "^\\[\\$`\n]"
  while true do
    local stop
    pieces[#pieces + 1], p.pos, stop = match(p.text, run, p.pos)
    if stop == "" or stop == '"' then
      return
    elseif stop ~= "\\" then
      substitution(p, pieces, quoting)
    elseif not scanner.accept(p, "\\\n") then
      p.pos = p.pos + (find(p.text, escape, p.pos) and 1 or 0)
      take(p, pieces, 1)
    end
  end
end

---What each special character begins. A reader that returns true has found the end of the word.
---@type table<string, fun(p: shell.Parser, pieces: shell.Pieces): boolean?>
local readers = {}

readers["'"] = function(p, pieces)
  local start, close = p.pos, find(p.text, "'", p.pos + 1, true)
  if not close then
    return scanner.syntax_error("a single quote is not closed")
  end
  pieces[#pieces + 1] = p.text:sub(start + 1, close - 1)
  p.pos = close + 1
  scanner.note_quoted(p, start)
end

readers['"'] = function(p, pieces)
  p.pos = p.pos + 1
  interpolate(p, pieces, "string")
  if not scanner.accept(p, '"') then
    scanner.syntax_error("a double quote is not closed")
  end
end

readers["\\"] = function(p, pieces)
  if scanner.accept(p, "\\\n") then
    pieces.continued = true
  else
    p.pos = math.min(p.pos + 1, #p.text) -- the last byte of a line stands for itself
    take(p, pieces, 1)
  end
end

readers["`"] = substitution

readers["$"] = function(p, pieces)
  if find(p.text, "^%$'", p.pos) then
    pieces[#pieces + 1] = escapes.read(p)
  elseif find(p.text, '^%$"', p.pos) then
    p.pos = p.pos + 1
  else
    substitution(p, pieces)
  end
end

readers["<"] = function(p, pieces)
  local start = p.pos
  if byte(p.text, start + 1) ~= PAREN then
    return true
  end
  expansion.commands(p)
  add_expansion(p, pieces, start)
  pieces.pipe = #pieces == 1
end
readers[">"] = readers["<"]

-- An extended glob, such as `!(*.o)`.
readers["("] = function(p, pieces)
  local start = p.pos
  if #pieces == 0 or not find(p.text, "^[?*+@!]", start - 1) then
    return true
  end
  scanner.bash_only(p, "@(...)")
  expansion.pattern_list(p)
  add_expansion(p, pieces, start)
  blur(pieces, #pieces - 1)
  pieces.many = true
end

readers["*"] = function(p, pieces)
  take(p, pieces, 1)
  blur(pieces, #pieces)
  pieces.many = true
end
readers["?"] = readers["*"]

readers["["] = function(p, pieces)
  take(p, pieces, 1)
  pieces.bracket = pieces.bracket or #pieces
end

readers["]"] = function(p, pieces)
  take(p, pieces, 1)
  if pieces.bracket then
    blur(pieces, pieces.bracket)
    pieces.many = true
  end
end

readers["{"] = function(p, pieces)
  take(p, pieces, 1)
  pieces.brace = pieces.brace or #pieces
end

readers["}"] = function(p, pieces)
  take(p, pieces, 1)
  if pieces.choice or (pieces.brace and pieces.continued) then
    blur(pieces, pieces.brace)
    pieces.many = true
  end
end

-- A home folder: at the start of a word, and in the value of one that looks like an assignment.
readers["~"] = function(p, pieces)
  local start = p.pos
  if #pieces == 0 or (find(p.text, "^[=:]", start - 1) and pieces.assignment) then
    p.pos = match(p.text, "^~[%w_+-]*()", start)
    add_expansion(p, pieces, start)
  else
    take(p, pieces, 1)
  end
end

---@param pieces shell.Pieces
---@return shell.Shape
local function shape_of(pieces)
  local expansions, kept = pieces.expansions or {}, {}
  for i, piece in ipairs(pieces) do
    kept[i] = expansions[i] and "" or piece
  end
  local fixed = concat(kept)
  local prefix = concat(pieces, "", 1, pieces.first - 1)
  local whole = not (pieces.splits or pieces.choice or pieces.bracket)
  return {
    prefix = prefix,
    suffix = concat(pieces, "", pieces.last + 1),
    fixed = fixed,
    many = pieces.many or pieces.splits,
    splits = pieces.splits,
    path = pieces.pipe or (whole and find(fixed, "^[^-]*/") ~= nil),
    pipe = pieces.pipe and #pieces == 1,
  }
end

---@param pieces shell.Pieces
---@return string text
---@return shell.Shape|false
local function finish(pieces)
  return concat(pieces), pieces.first ~= nil and shape_of(pieces)
end

---The grammar looks for `NAME=` and `2>` in the raw text, where a continuation would hide them.
---@param p shell.Parser
---@param pieces shell.Pieces the word just read
local function check_continued(p, pieces)
  local text = concat(pieces)
  local descriptor = find(p.text, "^[<>]", p.pos) and find(text, "^[%d{]")
  if descriptor or (not pieces.assignment and find(text, "^[%a_][%w_]*%+?[=[]")) then
    scanner.doubt(p, "a line continuation splits an assignment or a redirection")
  end
end

---Reads the rest of a word.
---@param p shell.Parser
---@param run string its plain beginning
---@param c integer? the special character at the cursor
---@return string text
---@return shell.Shape|false shape false for a literal word
function special.read(p, run, c)
  ---@type shell.Pieces
  local pieces = { run ~= "" and run or nil }
  pieces.assignment = find(run, "^[%a_][%w_]*%+?=") ~= nil
  while c and not readers[string.char(c)](p, pieces) do
    run, c = scanner.plain(p)
    if run ~= "" then
      pieces[#pieces + 1] = run
      if pieces.brace and (find(run, ",", 1, true) or find(run, "..", 1, true)) then
        pieces.choice = true
      end
    end
  end
  if pieces.continued then
    check_continued(p, pieces)
  end
  return finish(pieces)
end

---Steps over the double-quoted string at the cursor, and finds the commands in it.
---@param p shell.Parser
function special.skip_string(p)
  readers['"'](p, {})
end

---Reads all of the parser's text as the body of an unquoted heredoc.
---@param p shell.Parser
---@return string text
---@return shell.Shape|false shape
function special.read_document(p)
  local pieces = {}
  interpolate(p, pieces, "other")
  return finish(pieces)
end

return special
