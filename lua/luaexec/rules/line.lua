-- A line that is running has had each objection to it lifted, by an approval or a `decide` hook.
-- This tells which of the programs that it starts have been judged with it.
local basename = require("luaexec.rules.path").basename
local pattern = require "luaexec.rules.pattern"
local tables = require "luaexec.base.tables"

---@class rules.Line
---@field commands rules.Command[]
---@field rulings rules.Ruling[] on those commands
---@field settled table<string, true> programs that were found to be commands of the line
local Line = {}
Line.__index = Line

---@param command rules.Command
---@param index integer
---@param word string
---@return boolean
local function may_become(command, index, word)
  local text, shape = command.argv[index], command.shapes[index]
  if shape then
    return pattern.fits_glob({ shape.prefix, shape.suffix }, word)
  end
  return text == word or index == 1 and basename(text) == basename(word)
end

---@param shape shell.Shape|false|nil
---@return boolean?
local function may_be_many(shape)
  return shape and (shape.many or shape.splits)
end

---Whether `argv` is what the command could be once it is expanded.
---@param command rules.Command
---@param argv string[]
---@param is_cut boolean?
---@return boolean
local function expands_to(command, argv, is_cut)
  local index, given = 1, 1
  local run, run_end -- the last expansion that may be many words, and the first word after those
  while given <= #argv do
    if may_be_many(command.shapes[index]) then
      run, run_end, index = index, given, index + 1
    elseif command.argv[index] and may_become(command, index, argv[given]) then
      index, given = index + 1, given + 1
    elseif not command.argv[index] and command.open then
      return true
    elseif run and (command.shapes[run].splits or may_become(command, run, argv[run_end])) then
      run_end = run_end + 1
      index, given = run + 1, run_end
    else
      return false
    end
  end
  while may_be_many(command.shapes[index]) do
    index = index + 1
  end
  return is_cut or not command.argv[index]
end

---@param command rules.Command
---@return boolean
local function is_written_out(command)
  return not command.open and not tables.contains(command.literal, false)
end

---Whether a process is one of the line's wrappers, such as xargs, and so runs a part of the line.
---@param argv string[]
---@return boolean
function Line:has_wrapper(argv)
  for _, command in ipairs(self.commands) do
    if command.wraps and expands_to(command, argv) then
      return true
    end
  end
  return false
end

---@param exec HeldExec
---@param is_direct boolean
---@return "all"|"ask"|nil
function Line:compare(exec, is_direct)
  local lifted
  for index, command in ipairs(self.commands) do
    local ruling = self.rulings[index]
    local is_named = ruling.rule ~= nil or ruling.decision ~= "allow"
    if not command.unread and expands_to(command, exec.argv, exec.is_cut) then
      if is_written_out(command) and is_named then
        return "all"
      elseif is_direct and ruling.decision == "deny" then
        return "all"
      end
      lifted = is_direct and is_named and "ask" or lifted
    end
  end
  return lifted
end

---Which rules no longer hold for a program. An expansion stands only for what the line itself makes
---of it, and may hide what is denied. A command that no rule has named is judged again, since a
---`when` may find that things have changed.
---@param exec HeldExec
---@param is_direct boolean the line's shell or one of its wrappers starts it
---@return "all"|"ask"|nil
function Line:lifts(exec, is_direct)
  local key = basename(exec.argv[1]) .. "\0" .. table.concat(exec.argv, "\0", 2)
  local lifted = self:compare(exec, is_direct)
  if lifted == "ask" then
    self.settled[key] = true -- a shim starts the real program with the same arguments
  end
  return lifted or self.settled[key] and "ask" or nil
end

---@param commands rules.Command[]
---@param rulings rules.Ruling[]
---@return rules.Line
return function(commands, rulings)
  local line = setmetatable({ commands = {}, rulings = {}, settled = {} }, Line)
  for index, ruling in ipairs(rulings) do
    -- An approval may have changed the settings by which the line is read.
    if commands[index] and tables.equal(commands[index].argv, ruling.argv) then
      table.insert(line.commands, commands[index])
      table.insert(line.rulings, ruling)
    end
  end
  return line
end
