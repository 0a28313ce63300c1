-- Readers for commands that evaluate text, set variables or redefine other commands.
local effects = require "luaexec.rules.effects"
local usage = require "luaexec.rules.usage"
local word = require "luaexec.shell.word"

---@type table<string, rules.Reader>
local builtins = {}

local REDEFINES = "it can redefine commands"

function builtins.eval(walk, command)
  return walk:joined_code(command, command.argv[2] == "--" and 3 or 2, walk.dialect)
end

function builtins.trap(walk, command, known)
  local options = {}
  local i = usage.read(known, command, 2, options)
  local has_action = command.argv[i + 1] or command.shapes[i]
  if has_action and #options == 0 and command.argv[i - 1] ~= "-" then
    return walk:code(command.argv[i], command.shapes[i], walk.dialect)
  end
end

function builtins.source(_, command)
  local file = command.argv[2]
  command.sourced = file and effects.names_script(file, command.shapes[2]) or nil
  return "it runs a file's commands in this shell, and they can redefine others"
end

function builtins.redefiner(_, command)
  return command.argv[2] and REDEFINES or nil
end

function builtins.alias(_, command)
  for i = 2, #command.argv do
    if command.shapes[i] or command.argv[i]:find("=", 1, true) then
      return REDEFINES
    end
  end
end

-- `set -k` makes assignments of arguments, and `set -H` runs text from the history.
function builtins.set(_, command)
  for i = 2, #command.argv do
    local text = command.argv[i]
    if text == "--" then
      return nil
    elseif text == "keyword" or text == "histexpand" or text:find("^%-%a*[kH]") then
      return "it changes how the shell reads commands"
    end
  end
end

function builtins.git(_, command)
  local argv = command.argv
  for i = 2, #argv do
    local is_setting = argv[i - 1] == "-c" or argv[i - 1] == "--config-env"
    local setting = is_setting and argv[i] or argv[i]:match("^%-%-config%-env=(.*)")
    if setting and setting:sub(1, 6):lower() == "alias." then
      return "it defines a git alias"
    end
  end
end

function builtins.cd(walk, command, known)
  local i, unsure = usage.read(known, command, 2, {})
  local folder = not (unsure or command.shapes[i]) and command.argv[i]
  walk:move(folder or false)
end

---@param walk rules.Walk
---@param command rules.Command
---@param i integer a word that names a variable, perhaps with a subscript and a value
---@return string? opaque
local function set_variable(walk, command, i)
  local text, shape = command.argv[i], command.shapes[i]
  return effects.sets(walk.effects, text, shape) or word.concealed(text, shape)
end

---@param walk rules.Walk
---@param command rules.Command
---@param known rules.Usage
---@return string? opaque
---@return integer operand
local function read_options(walk, command, known)
  local options, opaque = {}, nil
  local operand = usage.read(known, command, 2, options)
  for _, option in ipairs(options) do
    if option.role == "hides" then
      opaque = ("its option %s can run or redefine commands"):format(option.name)
    elseif option.role == "name" and option.value then
      opaque = effects.sets(walk.effects, option.value, option.shape)
        or word.concealed(option.value, option.shape)
        or opaque
    end
  end
  return opaque, operand
end

function builtins.options(walk, command, known)
  return (read_options(walk, command, known))
end

-- `read`, `unset` and others whose operands are the names of variables.
function builtins.assigner(walk, command, known)
  local opaque, first = read_options(walk, command, known)
  for i = first + known.operands, #command.argv do
    opaque = set_variable(walk, command, i) or opaque
  end
  return opaque
end

function builtins.declaration(walk, command)
  local opaque
  for i = 2, #command.argv do
    local text = command.argv[i]
    if command.shapes[i] or not text:find("^[-+]") then
      opaque = set_variable(walk, command, i) or opaque
    elseif text:find("n", 1, true) and command.argv[1] ~= "export" then
      opaque = "it makes one variable stand for another"
    end
  end
  return opaque
end

function builtins.let(walk, command)
  local opaque
  for i = 2, #command.argv do
    for name in command.argv[i]:gmatch("%f[%w_]([%a_][%w_]*)%s*=") do
      effects.sets(walk.effects, name)
    end
    opaque = word.concealed(command.argv[i], command.shapes[i]) or opaque
  end
  return opaque
end

function builtins.test(_, command)
  local opaque
  for i = 3, #command.argv do
    if command.argv[i - 1] == "-v" then
      opaque = word.concealed(command.argv[i], command.shapes[i]) or opaque
    end
  end
  return opaque
end

return builtins
