-- Lists and pipelines. The parser builds no tree: it collects simple commands as it meets them.
local lazy = require "luaexec.base.lazy"
local scanner = require "luaexec.shell.scanner"
local simple = require "luaexec.shell.simple"

local compound = lazy "luaexec.shell.compound"

local byte, find, match = string.byte, string.find, string.match
local skip_blanks, skip_lines = scanner.skip_blanks, scanner.skip_lines

local grammar = {}

local NEWLINE, SEMICOLON, AMPERSAND, BAR, PAREN = byte("\n;&|(", 1, -1)

---What each reserved token does where a command could begin. "" is the end of the text.
---@type table<string, "opens"|"closes"|"prefixes">
local ROLES = { [""] = "closes", ["!"] = "prefixes", time = "prefixes" }
for token in ("( { [[ if while until for select case function coproc"):gmatch("%S+") do
  ROLES[token] = "opens"
end
for token in (") } ]] then elif else fi do done esac in ;; ;& ;;&"):gmatch("%S+") do
  ROLES[token] = "closes"
end

local LONGEST_KEYWORD = #"function"
local KEYWORD_LETTERS = "^([a-z!{}[%]]*)()"

---The reserved token at the cursor, if there is one. The cursor does not move.
---@param p shell.Parser
---@return string? token
---@return integer after
function grammar.keyword(p)
  local text = p.text
  local token, after = match(text, KEYWORD_LETTERS, p.pos)
  if token == "" then
    token = match(text, "^;;?&?", after) or text:sub(after, after)
    return ROLES[token] and token, after + #token
  end
  while #token <= LONGEST_KEYWORD and find(text, "^\\\n", after) do
    local more
    more, after = match(text, KEYWORD_LETTERS, after + 2)
    token = token .. more
  end
  return ROLES[token] and scanner.ends_token(text, after) and token or nil, after
end

---Reads the compound command at the cursor, if there is one.
---@param p shell.Parser
---@return boolean
function grammar.compound(p)
  local token, after = grammar.keyword(p)
  if not token or ROLES[token] ~= "opens" then
    return false
  end
  p.pos = after
  compound.read(p, token)
  return true
end

---Reads a simple command, or the definition of a function, which begins like one.
---@param p shell.Parser
local function simple_or_function(p)
  local start = p.pos
  local command = simple.read(p)
  if p.pos == start then
    scanner.unexpected(p)
  elseif byte(p.text, p.pos) == PAREN then
    compound.define(p, command)
  end
end

---Steps over `!` and `time`. With options of its own, `time` is left to be read as a program.
---@param p shell.Parser
---@param token string?
---@param after integer
---@return string? token the reserved token that follows them
local function skip_prefixes(p, token, after)
  while ROLES[token] == "prefixes" do
    local start = p.pos
    p.pos = after
    skip_blanks(p)
    if token == "time" then
      p.pos = match(p.text, "^%-p[ \t]+()", p.pos) or p.pos
      p.pos = match(p.text, "^%-%-[ \t]+()", p.pos) or p.pos
      local c = skip_blanks(p)
      if not c or find(p.text, "^[-\n;'\"\\]", p.pos) then
        p.pos = start
        return token
      end
    end
    token, after = grammar.keyword(p)
  end
  return token
end

---Reads a command, and says where it stands in the text.
---@param p shell.Parser
---@param token string? the reserved token at the cursor
---@return shell.Stage
local function stage(p, token)
  local first, listed = p.pos, #p.script.commands
  if ROLES[token] == "closes" then
    scanner.unexpected(p, token)
  end
  local is_compound = token and grammar.compound(p)
  if not is_compound then
    simple_or_function(p)
  end
  skip_blanks(p)
  local command =
    p.script.commands[is_compound and math.max(#p.script.commands, listed + 1) or listed + 1]
  return {
    first = first,
    last = (p.comment_end == p.pos and p.comment or p.pos) - 1,
    command = command,
  }
end

---Reads commands joined by `|` and `|&`.
---@param p shell.Parser
---@param token string? the reserved token at the cursor
---@param after integer
local function pipeline(p, token, after)
  local stages = { stage(p, skip_prefixes(p, token, after)) }
  while byte(p.text, p.pos) == BAR and byte(p.text, p.pos + 1) ~= BAR do
    p.pos = p.pos + (byte(p.text, p.pos + 1) == AMPERSAND and 2 or 1)
    skip_lines(p)
    token = grammar.keyword(p)
    if token == "!" then
      scanner.unexpected(p)
    end
    stages[#stages + 1] = stage(p, token)
  end
  if stages[2] and p.pipelines and not p.substitution then
    table.insert(p.pipelines, stages)
  end
end

---Reads pipelines joined by `&&` and `||`.
---@param p shell.Parser
---@param token string? the reserved token at the cursor
---@param after integer
local function chain(p, token, after)
  pipeline(p, token, after)
  while scanner.accept(p, "&&") or scanner.accept(p, "||") do
    skip_lines(p)
    pipeline(p, grammar.keyword(p))
  end
end

---Steps over the `;` or `&` after a chain. Without one, a newline or a closing token must follow.
---@param p shell.Parser
local function terminate(p)
  local c = byte(p.text, p.pos)
  if not c or c == NEWLINE or ROLES[grammar.keyword(p)] == "closes" then
    return
  elseif c ~= SEMICOLON and c ~= AMPERSAND then
    scanner.unexpected(p)
  end
  p.pos = p.pos + 1
end

---Reads commands up to and including the token that closes them.
---@param p shell.Parser
---@return string closer
---@return boolean empty
function grammar.list(p)
  local empty = true
  while skip_lines(p) do
    local token, after = grammar.keyword(p)
    if token and ROLES[token] == "closes" then
      p.pos = after
      return token, empty
    elseif not empty and p.substitution and p.substitution.has_heredoc then
      -- Bash 5.2 prints a substitution and parses it again, and loses a separator on the way.
      scanner.doubt(p, "bash may join the commands that follow a heredoc in a substitution")
    end
    local awaited = p.pipelines and #p.pipelines
    chain(p, token, after)
    while awaited and byte(p.text, p.pos) == AMPERSAND and #p.pipelines > awaited do
      table.remove(p.pipelines)
    end
    terminate(p)
    empty = false
  end
  return "", empty
end

-- Line continuations in the middle of operators whose halves also mean something alone.
local SPLIT_OPERATORS = {
  "%$()\\\n",
  "%$[%w_]+()\\\n[%w_\\]",
  "&()\\\n[>\\]",
  "%(()\\\n[(\\]",
  "%)()\\\n[)\\]",
  "<()\\\n[\\-]",
}

---@param p shell.Parser that has read its text
local function check_continuations(p)
  for _, split in ipairs(SPLIT_OPERATORS) do
    for at in p.text:gmatch(split) do
      if not p.quoted_breaks[at] then
        return scanner.doubt(p, "a line continuation splits an operator")
      end
    end
  end
end

---Reads all of the parser's text.
---@param p shell.Parser
function grammar.program(p)
  p.quoted_breaks = find(p.text, "\\\n", 1, true) and {}
  local closer = grammar.list(p)
  if closer ~= "" then
    scanner.unexpected(p, closer)
  elseif p.quoted_breaks then
    check_continuations(p)
  end
end

---Reads a script. If it fails, the commands met so far are kept: a shell may run them too.
---@param text string
---@param dialect string "bash", or the name of another shell
---@param budget shell.Budget
---@param depth integer how deeply the text itself is nested
---@return shell.Script
function grammar.read(text, dialect, budget, depth)
  ---@type shell.Script
  local script = { commands = {}, variables = {}, functions = {}, pipelines = {} }
  if #text > scanner.MAX_SIZE then
    script.failure = scanner.TOO_LONG
  elseif find(text, "\0", 1, true) then
    script.failure = "the line holds a NUL byte"
  else
    local p =
      { text = text, pos = 1, depth = depth, dialect = dialect, budget = budget, script = script }
    p.pipelines = script.pipelines
    local ok, problem = pcall(grammar.program, p)
    if not ok then
      ---@cast problem any
      script.failure = type(problem) == "table" and problem.shell_failure or error(problem, 0)
    end
  end
  return script
end

return grammar
