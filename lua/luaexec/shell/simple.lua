-- Simple commands. The readers of assignments and redirections are loaded when a line has one.
local lazy = require "luaexec.base.lazy"
local scanner = require "luaexec.shell.scanner"
local share = require("luaexec.base.loop").share
local word = require "luaexec.shell.word"

local assignment = lazy "luaexec.shell.assignment"
local read_redirection = lazy "luaexec.shell.redirection"

local byte, find, match = string.byte, string.find, string.match
local skip_blanks, read_word = scanner.skip_blanks, word.read

local simple = {}

---@class shell.Command
---@field argv string[]
---@field shapes (shell.Shape|false)[] false for each literal word
---@field written? string[] its assignments and then its words, as the line has them
---@field depth? integer how deeply it is nested
---@field assignments? string[]
---@field redirections? shell.Redirection[]

local TERMINATORS = scanner.byte_set("\n;&|()")
local REDIRECTION_STARTS = scanner.byte_set("<>&{0123456789")
local PAREN = byte("(")

---Reads the redirection at the cursor, if there is one.
---@param p shell.Parser
---@param command shell.Command
---@return boolean
local function redirect(p, command)
  return find(p.text, "^[%w_{}]*&?[<>]", p.pos) ~= nil and read_redirection(p, command)
end

---Reads the assignment at the cursor, if there is one.
---@param p shell.Parser
---@param command shell.Command
---@return boolean
local function assign(p, command)
  local name = match(p.text, "^([%a_][%w_]*)%+?[=[]", p.pos)
  if name then
    assignment.read(p, command, name)
  end
  return name ~= nil
end

---Reads a simple command, and lists it before those that are nested in its words.
---@param p shell.Parser
---@return shell.Command
function simple.read(p)
  local argv, shapes, written, count = {}, {}, {}, 0
  local command = { argv = argv, shapes = shapes, written = written, depth = p.depth }
  table.insert(p.script.commands, command)
  while true do
    share()
    local c, start = skip_blanks(p), p.pos
    if not (REDIRECTION_STARTS[c] and redirect(p, command)) then
      if c == PAREN and count > 1 and find(p.text, "^=", p.pos - 1) then
        assignment.append_array(p, command)
        start = start - #table.remove(written)
      elseif not c or TERMINATORS[c] then
        return command
      elseif count > 0 or not assign(p, command) then
        count = count + 1
        argv[count], shapes[count] = read_word(p)
      end
      written[#written + 1] = p.text:sub(start, p.pos - 1)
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
