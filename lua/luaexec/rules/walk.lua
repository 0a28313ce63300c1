-- Lists every command that a request runs: those in its line, and those that they run in turn.
local basename = require("luaexec.rules.path").basename
local effects = require "luaexec.rules.effects"
local grammar = require "luaexec.shell.grammar"
local lazy = require "luaexec.base.lazy"
local loop = require "luaexec.base.loop"
local programs = require "luaexec.rules.programs"
local scanner = require "luaexec.shell.scanner"

local readers = lazy "luaexec.rules.readers"

---@class rules.Command: shell.Command
---@field literal? boolean[] for each word, whether the program receives exactly that text
---@field opaque? string why what it runs cannot be known
---@field effects? rules.Effects those of the whole line
---@field open? boolean it gets further arguments that are not in the line
---@field folder? string|false where it runs, from where the request does; false if that is unknown
---@field wraps? boolean it runs commands that are listed after it
---@field unread? boolean it is no command: `argv` holds text that could not be understood
---@field sourced? boolean it is opaque only because it reads the file that it names

---@class rules.Source one of `line`, `argv` and `text`
---@field line? string
---@field shell? string the name or path of the shell that reads `line` (bash)
---@field argv? string[]
---@field text? string

---@class rules.Walk
---@field list rules.Command[]
---@field effects rules.Effects
---@field budget shell.Budget
---@field wrappers string[] the policy's own
---@field dialect string the shell that runs the current command
---@field depth integer
---@field folder string|false that of the next command
local Walk = {}
Walk.__index = Walk

local LONGEST_PATH = 4096

---@param text string
---@param reason string
function Walk:unread(text, reason)
  self.list[#self.list + 1] = {
    argv = { text },
    shapes = { false },
    literal = { true },
    opaque = reason,
    unread = true,
    effects = self.effects,
  }
end

---@param folder string|false to which a command changes; false if it cannot be known
function Walk:move(folder)
  effects.moves(self.effects, folder)
  local path = folder
    and (folder:find("^/") and folder or self.folder and self.folder .. "/" .. folder)
  self.folder = path and #path < LONGEST_PATH and path
end

---Lets the readers of a program list what it runs.
---@param command rules.Command
---@return string? opaque
function Walk:look_inside(command)
  local program, shape = command.argv[1], command.shapes[1]
  if shape and (shape.many or not shape.suffix:find("/", 1, true)) then
    return "its program is an expansion"
  end
  local entry = programs[basename(program)]
  if not entry and #self.wrappers == 0 then
    return nil
  elseif self.depth >= scanner.MAX_DEPTH then
    return scanner.TOO_DEEP
  elseif self.budget.left < 0 then
    return scanner.TOO_INVOLVED
  end
  self.depth = self.depth + 1
  local opaque = readers.read(self, command, entry)
  self.depth = self.depth - 1
  return opaque
end

---Lists a command, and then whatever it runs.
---@param command rules.Command
function Walk:command(command)
  loop.share()
  local literal, shapes = {}, command.shapes
  for i = 1, #shapes do
    literal[i] = not shapes[i]
  end
  command.literal, command.effects, command.folder = literal, self.effects, self.folder
  local position = #self.list + 1
  self.list[position] = command
  command.opaque = self:look_inside(command)
  command.wraps = #self.list > position or nil
  if self.folder ~= command.folder and (command.wraps or command.depth ~= self.depth) then
    self.folder = false -- a change in a subshell, a branch or a loop may not last
  end
end

---Copies some of a command's words as a command of their own.
---@param command rules.Command
---@param first integer
---@param last? integer by default the words reach to the end, with any that are added there
---@return rules.Command
function Walk:slice(command, first, last)
  local argv, shapes, size = {}, {}, 0
  for i = first, last or #command.argv do
    argv[i - first + 1], shapes[i - first + 1] = command.argv[i], command.shapes[i]
    size = size + #command.argv[i] + 1
  end
  self.budget.left = self.budget.left - size
  local open = not last and command.open or nil
  return { argv = argv, shapes = shapes, open = open, redirections = command.redirections }
end

---Lists the commands of a command line.
---@param text string
---@param dialect string
function Walk:script(text, dialect)
  self.budget.left = self.budget.left - #text
  local script = grammar.read(text, dialect, self.budget, self.depth)
  local injection = effects.absorb(self.effects, script)
  local opaque = script.failure or script.doubt or injection
  if opaque then
    self:unread(text, opaque)
  end
  local outer = self.dialect
  self.dialect = dialect
  for _, command in ipairs(script.commands) do
    if command.argv[1] then
      self:command(command --[[@as rules.Command]])
    end
  end
  self.dialect = outer
end

---Lists the commands of a word that a shell is given to run.
---@param text string
---@param shape shell.Shape|false|nil
---@param dialect string
---@return string? opaque
function Walk:code(text, shape, dialect)
  -- Code with an expansion in it is opaque, but its literal parts may still be refused.
  if not shape or shape.fixed:find("%S") then
    self:script(text, dialect)
  end
  return shape and "the code that it runs holds an expansion" or nil
end

---Lists the commands of words that are joined by blanks and then run, as `eval` does.
---@param command rules.Command
---@param first integer
---@param dialect string
---@return string? opaque
function Walk:joined_code(command, first, dialect)
  local fixed, vague = {}, command.open
  for i = first, #command.argv do
    local shape = command.shapes[i]
    fixed[#fixed + 1], vague = shape and shape.fixed or command.argv[i], vague or shape ~= false
  end
  local shape = vague and { prefix = "", suffix = "", fixed = table.concat(fixed) }
  return self:code(table.concat(command.argv, " ", first), shape, dialect)
end

---@param argv string[]
---@return rules.Command
local function literal_command(argv)
  local command = { argv = table.move(argv, 1, #argv, 1, {}), shapes = {} }
  for i = 1, #argv do
    command.shapes[i] = false
  end
  return command
end

---Every command of a request, each before those that it runs.
---@param source rules.Source
---@param wrappers? string[] patterns for the policy's own wrappers
---@return rules.Command[]
local function commands(source, wrappers)
  local line, argv = source.line, source.argv
  local walk = setmetatable({
    list = {},
    effects = effects.new(),
    budget = scanner.budget(#(line or table.concat(argv or {}, " "))),
    wrappers = wrappers or {},
    dialect = "bash",
    depth = 0,
    folder = ".",
  }, Walk)
  if line then
    walk:script(line, basename(source.shell or "bash"))
  elseif not argv then
    walk:unread(source.text or "", "it is text for a program that is no shell")
  elseif argv[1] then
    walk:command(literal_command(argv))
  end
  return walk.list
end

return { commands = commands }
