-- The public face of the shell parser: a line's simple commands, as plain data.
local grammar = require "luaexec.shell.grammar"
local scanner = require "luaexec.shell.scanner"

local shell = {}

---@class SimpleCommand
---@field argv string[] without quotes; an expansion stays as its source text
---@field literal boolean[] for each word, whether the program receives exactly that text
---@field assignments string[] the names that are assigned before the program
---@field redirections { op: string, target: string, literal: boolean }[]
---@field written? string[] the assignments and then the words, as the line has them

---@param command shell.Command
---@return SimpleCommand
local function publish(command)
  local literal, redirections = {}, {}
  for i, shape in ipairs(command.shapes) do
    literal[i] = not shape
  end
  for i, each in ipairs(command.redirections or {}) do
    redirections[i] = { op = each.fd .. each.op, target = each.target, literal = not each.shape }
  end
  return {
    argv = command.argv,
    literal = literal,
    assignments = command.assignments or {},
    redirections = redirections,
  }
end

---Every simple command of a bash or POSIX sh line, in the order in which they begin.
---@param line string
---@param with_written boolean?
---@return SimpleCommand[]? commands
---@return string? reason why the line cannot be read
function shell.parse(line, with_written)
  local script = grammar.read(line, "bash", scanner.budget(#line), 0)
  if script.failure then
    return nil, script.failure
  end
  local commands = {}
  for i, command in ipairs(script.commands) do
    commands[i] = publish(command)
    commands[i].written = with_written and command.written or nil
  end
  return commands
end

return shell
