-- Heredocs: the delimiter comes with the redirection, and the body after the next newline.
local scanner = require "luaexec.shell.scanner"
local special = require "luaexec.shell.special"
local word = require "luaexec.shell.word"

local heredoc = {}

---@class shell.Heredoc
---@field redirection shell.Redirection gets the body as its target
---@field delimiter string
---@field quoted boolean whether the body is taken as it stands

---Reads the delimiter after `<<` or `<<-`.
---@param p shell.Parser
---@param redirection shell.Redirection
function heredoc.announce(p, redirection)
  scanner.skip_blanks(p)
  local start = p.pos
  local delimiter, shape = word.expect(p)
  local source = p.text:sub(start, p.pos - 1):gsub("\\\n", "")
  if (shape and shape.fixed ~= delimiter) or source:find("%$['\"]") then
    scanner.doubt(p, "a heredoc's delimiter looks like an expansion")
  end
  if p.substitution then
    p.substitution.has_heredoc = true
  end
  p.heredocs = p.heredocs or {}
  table.insert(p.heredocs, {
    redirection = redirection,
    delimiter = delimiter,
    quoted = source:find("['\"\\]") ~= nil,
  })
end

---@param line string
---@return boolean
local function is_continued(line)
  local last = #line
  while last > 0 and line:sub(last, last) == "\\" do
    last = last - 1
  end
  return (#line - last) % 2 == 1
end

---Reads a line of a body. Continuations are removed before the delimiter is looked for.
---@param p shell.Parser
---@param quoted boolean
---@return string line
---@return boolean joined
local function read_line(p, quoted)
  local parts = {}
  repeat
    local line, after = p.text:match("^([^\n]*)\n?()", p.pos)
    local continued = not quoted and after <= #p.text and is_continued(line)
    parts[#parts + 1] = continued and line:sub(1, -2) or line
    p.pos = after
  until not continued
  return table.concat(parts), #parts > 1
end

---Inside `$(...)`, bash also ends a body at a line such as `EOF)`, and reads on from the `)`.
---@param p shell.Parser
---@param line string
---@param delimiter string
---@return string? rest what follows the delimiter
local function closes_substitution(p, line, delimiter)
  if p.substitution and line:find(")", #delimiter + 1, true) then
    return line:sub(1, #delimiter) == delimiter and line:sub(#delimiter + 1) or nil
  end
end

---@param p shell.Parser
---@param document shell.Heredoc
---@return string
local function read_body(p, document)
  local lines, delimiter = {}, document.delimiter
  while p.pos <= #p.text do
    local raw, joined = read_line(p, document.quoted)
    local line = document.redirection.op == "<<-" and raw:match("^\t*(.*)") or raw
    local rest = closes_substitution(p, line, delimiter)
    if rest then
      scanner.bash_only(p, "EOF)")
      scanner.spend(p, #rest)
      if joined or not rest:find("^[ \t]*%)") then
        scanner.doubt(p, "shells disagree about where this heredoc ends")
      end
      p.pos = p.pos - #rest - (p.text:sub(p.pos - 1, p.pos - 1) == "\n" and 1 or 0)
      break
    elseif line == delimiter or raw == delimiter then
      if joined then
        scanner.bash_only(p, "a delimiter on two lines")
      end
      break
    end
    lines[#lines + 1] = line .. "\n"
  end
  return table.concat(lines)
end

---Reads the bodies of the heredocs that the last line announced.
---@param p shell.Parser
function heredoc.read_bodies(p)
  local documents = p.heredocs or {}
  p.heredocs = nil
  for _, document in ipairs(documents) do
    local start = p.pos
    local body, redirection = read_body(p, document), document.redirection
    if document.quoted then
      scanner.note_quoted(p, start)
      redirection.target = body
    else
      redirection.target, redirection.shape = special.read_document(scanner.inner(p, body))
    end
  end
end

return heredoc
