-- Words. One that is more than plain characters is left to special.lua.
local lazy = require "luaexec.base.lazy"
local scanner = require "luaexec.shell.scanner"

local special = lazy "luaexec.shell.special"

local find, plain = string.find, scanner.plain

local word = {}

---@class shell.Shape what is known of a word that is not literal
---@field prefix string the text before its first expansion
---@field suffix string the text after its last expansion
---@field fixed string all of its text that is no expansion
---@field many? boolean it may become any number of words, each with the prefix and the suffix
---@field splits? boolean it may become any words at all
---@field path? boolean it names a file, and so is no option
---@field pipe? boolean it is a process substitution

---Reads the word at the cursor. At a delimiter, that is an empty one.
---@param p shell.Parser
---@return string text
---@return shell.Shape|false shape false for a literal word
function word.read(p)
  local run, c = plain(p)
  if c then
    return special.read(p, run, c)
  end
  return run, false
end

---Reads a word where the grammar demands one.
---@param p shell.Parser
---@return string text
---@return shell.Shape|false shape
function word.expect(p)
  scanner.skip_blanks(p)
  local start = p.pos
  local text, shape = word.read(p)
  if p.pos == start then
    scanner.unexpected(p)
  end
  return text, shape
end

---Bash runs the quoted substitution in `'a[$(...)]'` once the text is used as a number or a name.
---@param text string
---@param shape? shell.Shape|false
---@return string? reason
function word.concealed(text, shape)
  text = shape and shape.fixed or text
  local opening = find(text, "[%w_]%[") or find(text, "=(", 1, true)
  if opening and (find(text, "$(", opening, true) or find(text, "`", opening, true)) then
    return "a quoted substitution may be run as part of an array subscript"
  end
end

---Reads a word that bash may go on to evaluate.
---@param p shell.Parser
---@param read fun(p: shell.Parser): string, shell.Shape|false `word.read` or `word.expect`
---@return string text
function word.value(p, read)
  local text, shape = read(p)
  p.script.doubt = p.script.doubt or word.concealed(text, shape)
  return text
end

return word
