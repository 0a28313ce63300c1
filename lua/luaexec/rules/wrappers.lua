-- Readers for programs that run another command: `env`, `xargs`, `find -exec`, `sh -c` and kin.
local basename = require("luaexec.rules.path").basename
local effects = require "luaexec.rules.effects"
local usage = require "luaexec.rules.usage"

---@type table<string, rules.Reader>
local wrappers = {}

local UNSURE = "an expansion may change which command it runs"
local FROM_INPUT = "the command that it runs comes from its input"
local READS_INPUT = "it starts a shell that takes commands from its input"

---Acts on the roles that mean the same for every wrapper.
---@param walk rules.Walk
---@param options rules.Option[]
---@return table<string, rules.Option> roles the last option that has each role
---@return string? opaque
local function apply(walk, options)
  local roles, opaque = {}, nil
  for _, option in ipairs(options) do
    local role, value = option.role, option.value or ""
    roles[role] = option
    if role == "code" or role == "split" then
      opaque = walk:code(value, option.shape, "sh") or opaque
    elseif role == "folder" then
      walk:move(not option.shape and value)
    elseif role == "name" then
      opaque = effects.sets(walk.effects, value, option.shape) or opaque
    end
    if role == "split" or role == "hides" then
      opaque = ("its option %s decides what it runs"):format(option.name)
    end
  end
  return roles, opaque
end

---Lists the command that begins at the word `first`.
---@param walk rules.Walk
---@param command rules.Command
---@param first integer
---@return string? opaque
local function run(walk, command, first)
  if command.argv[first] then
    walk:command(walk:slice(command, first))
  elseif command.open then
    return FROM_INPUT
  end
end

---Reads the options, operands and assignments that stand before a wrapped command.
---@param walk rules.Walk
---@param command rules.Command
---@param known rules.Usage
---@return integer first the index of the wrapped program
---@return table<string, rules.Option> roles
---@return string? opaque
local function preamble(walk, command, known)
  local argv, shapes, options = command.argv, command.shapes, {}
  local i, unsure = usage.read(known, command, 2, options)
  for _ = 1, known.operands do
    local many = shapes[i] and shapes[i].many
    local after, still_unsure = usage.read(known, command, i + 1, options)
    i, unsure = after, unsure or many or still_unsure
  end
  local roles, opaque = apply(walk, options)
  while known.ENV and argv[i] and (shapes[i] and shapes[i].prefix or argv[i]):find("=") do
    opaque = effects.sets(walk.effects, argv[i], shapes[i]) or opaque
    i, unsure = i + 1, unsure or (shapes[i] and shapes[i].splits) or false
  end
  return i, roles, opaque or (unsure and UNSURE or nil)
end

function wrappers.wrapper(walk, command, known)
  local first, roles, opaque = preamble(walk, command, known)
  if roles.inert then
    return nil
  elseif roles.code or roles.split then
    return opaque
  elseif not command.argv[first] and (roles.shell or known.SHELL) then
    return READS_INPUT
  end
  return run(walk, command, first) or opaque
end

-- `su` and `script` take options anywhere, and start a shell unless one gives them code.
function wrappers.session(walk, command, known)
  local options, i, first, unsure = {}, 1, nil, command.open
  repeat
    local operand, vague = usage.read(known, command, i + 1, options)
    i, first, unsure = operand, first or operand, unsure or vague
  until not command.argv[i] or command.argv[i - 1] == "--"
  local roles, opaque = apply(walk, options)
  if roles.direct then
    opaque = run(walk, command, first) or opaque
  elseif not roles.code then
    return READS_INPUT
  end
  return opaque or (unsure and UNSURE or nil)
end

function wrappers.watch(walk, command, known)
  local first, roles, opaque = preamble(walk, command, known)
  if roles.direct then
    return run(walk, command, first) or opaque
  end
  return walk:joined_code(command, first, "sh") or opaque
end

function wrappers.parallel()
  return "it builds command lines from its input"
end

---Makes the words that hold a placeholder, such as `{}`, into expansions.
---@param command rules.Command
---@param mark string
---@param is_path boolean whether a file's path takes its place
local function fill_in(command, mark, is_path)
  for i, text in ipairs(command.argv) do
    local at, shape = text:find(mark, 1, true), command.shapes[i]
    if at then
      local prefix = shape and "" or text:sub(1, at - 1)
      command.shapes[i] = {
        prefix = prefix,
        suffix = "",
        fixed = text == mark and "" or text,
        many = shape and shape.many,
        splits = shape and shape.splits,
        path = is_path and at == 1 and not (shape and shape.splits),
      }
    end
  end
end

-- Searching for a longer placeholder would not take linear time.
local LONGEST_MARK = 64

function wrappers.xargs(walk, command, known)
  local first, roles, opaque = preamble(walk, command, known)
  if not command.argv[first] then
    return command.open and FROM_INPUT or opaque
  end
  local inner, mark = walk:slice(command, first), roles.mark
  if mark and (mark.shape or #(mark.value or "") > LONGEST_MARK) then
    opaque = UNSURE
  elseif mark then
    fill_in(inner, mark.value or "{}", false)
  end
  -- A later `-n` or `-L` can turn the placeholder off again.
  local appends = not mark or (roles.batch and roles.batch.order > mark.order)
  inner.open = inner.open or appends or nil
  walk:command(inner)
  return opaque
end

local FIND_ACTIONS = { ["-exec"] = true, ["-ok"] = true, ["-execdir"] = true, ["-okdir"] = true }

---Lists the command of the action at `start`.
---@param walk rules.Walk
---@param command rules.Command
---@param start integer
---@return integer terminator its index
---@return boolean unsure whether the action may be another test's value, or may end earlier
local function find_action(walk, command, start)
  local argv, stop, unsure = command.argv, start + 1, false
  while argv[stop] and argv[stop] ~= ";" and (argv[stop] ~= "+" or argv[stop - 1] ~= "{}") do
    unsure = unsure or FIND_ACTIONS[argv[stop]] or false
    stop = stop + 1
  end
  if argv[start]:find("dir$") then
    walk:move(false)
  end
  if stop > start + 1 then
    local inner = walk:slice(command, start + 1, stop - 1)
    fill_in(inner, "{}", true)
    if argv[stop] == "+" then
      inner.shapes[#inner.shapes].many = true
    end
    walk:command(inner)
  end
  return stop, unsure
end

---Whether the line itself may put an action into an expansion. One that comes from outside the
---line, as in `find $HOME`, is taken for paths.
---@param walk rules.Walk
---@param text string
---@param shape shell.Shape
---@return boolean
local function may_hold_action(walk, text, shape)
  if shape.splits and (#walk.effects.variables > 0 or text:find("%$%(") or text:find("`")) then
    return true
  end
  return shape.many and (text:find("exec") or text:find("%-ok")) and true or false
end

function wrappers.find(walk, command)
  local argv, i, expanded, unsure = command.argv, 2, false, command.open
  while argv[i] do
    local shape = command.shapes[i]
    if FIND_ACTIONS[argv[i]] then
      local stop, vague = find_action(walk, command, i)
      i, unsure = stop, unsure or vague
    elseif shape then
      expanded, unsure = true, unsure or may_hold_action(walk, argv[i], shape)
    elseif expanded and (argv[i] == ";" or argv[i] == "+") then
      unsure = true -- a terminator without an action
    end
    i = i + 1
  end
  return unsure and UNSURE or nil
end

---Reads a shell's options, which may also begin with `+`.
---@param command rules.Command
---@return integer operand its index
---@return table<string, boolean> flags letters, long names and the values of `-o`
local function shell_options(command)
  local argv, shapes, flags, i = command.argv, command.shapes, {}, 2
  while argv[i] and not shapes[i] and argv[i]:find("^[-+]") do
    local text, values = argv[i], 0
    if text == "--" or text == "-" then
      return i + 1, flags
    elseif text:find("^%-%-") or text == "-rcfile" or text == "-init-file" then
      flags[text], values = true, text:find("file$") and 1 or 0
    else
      for letter in text:gmatch("%a") do
        flags[letter], values = true, values + ((letter == "o" or letter == "O") and 1 or 0)
      end
    end
    for value = i + 1, math.min(i + values, #argv) do
      flags[shapes[value] and "expansion" or argv[value]] = true
    end
    i = i + 1 + values
  end
  return i, flags
end

---A shell's input stays opaque even in a heredoc, since its commands can consume parts of it.
---@param walk rules.Walk
---@param command rules.Command
---@param dialect string
---@return string opaque
local function shell_input(walk, command, dialect)
  for _, redirection in ipairs(command.redirections or {}) do
    if redirection.op:find("^<<") and walk.budget.left >= 0 then
      walk:code(redirection.target, redirection.shape, dialect)
    end
  end
  return READS_INPUT
end

function wrappers.shell(walk, command)
  local dialect = basename(command.argv[1])
  local i, flags = shell_options(command)
  local operand, shape = command.argv[i], command.shapes[i]
  local unsure = flags.expansion or flags.k or flags.keyword
  if flags.c and operand then
    return walk:code(operand, shape, dialect) or (unsure and UNSURE or nil)
  elseif flags["--version"] or flags["--help"] then
    return nil
  elseif flags.s or not operand then
    return shell_input(walk, command, dialect)
  elseif unsure or not effects.names_script(operand, shape) then
    return "the script that it runs is an expansion or a stream"
  end
end

function wrappers.foreign_shell(walk, command, known)
  return wrappers.shell(walk, command, known) or "its shell has a syntax of its own"
end

return wrappers
