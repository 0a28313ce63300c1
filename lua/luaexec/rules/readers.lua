-- Hands a command to the reader that programs.lua names, and to the policy's own wrappers.
local effects = require "luaexec.rules.effects"
local lazy = require "luaexec.base.lazy"
local pattern = require "luaexec.rules.pattern"
local usage = require "luaexec.rules.usage"

local builtins = lazy "luaexec.rules.builtins"
local generous = lazy "luaexec.rules.generous"
local wrapper_readers = lazy "luaexec.rules.wrappers"

local readers = {}

---Lists what a command runs, and notes its effects. It returns why the command is opaque, if it is.
---@alias rules.Reader fun(walk: rules.Walk, command: rules.Command, known: rules.Usage): string?

---A policy's wrapper has no table of options, so the word after an option may be its value or the
---program. Both readings are listed.
---@param walk rules.Walk
---@param command rules.Command
---@param first integer
---@return string? opaque
local function candidates(walk, command, first)
  local argv, may_be_value, injection = command.argv, false, nil
  for i = first, #argv do
    local text, shape = argv[i], command.shapes[i]
    if walk.budget.left < 0 or (shape and shape.many) then
      return "the command that it runs cannot be told from its options"
    elseif text:find("^%-") then
      may_be_value = text ~= "--" and not text:find("=", 1, true)
    elseif text:find("^[%a_][%w_]*=") then
      injection, may_be_value = effects.sets(walk.effects, text) or injection, false
    else
      walk:command(walk:slice(command, i))
      if not may_be_value then
        return injection
      end
      may_be_value = false
    end
  end
  return command.open and "the command that it runs comes from its input" or injection
end

---@param walk rules.Walk
---@param command rules.Command
---@return string? opaque
local function custom_wrappers(walk, command)
  local opaque
  for _, source in ipairs(walk.wrappers) do
    local wrapper = pattern.compile(source)
    if pattern.names(wrapper, command.argv[1]) then
      local match, last = generous.match(wrapper, command)
      if match == "yes" then
        return candidates(walk, command, last + 1)
      end
      opaque = opaque or (match == "maybe" and "an expansion may make it a wrapper" or nil)
    end
  end
  return opaque
end

---@param walk rules.Walk
---@param command rules.Command
---@param entry? string the program's, in programs.lua
---@return string? opaque
function readers.read(walk, command, entry)
  local opaque
  if entry then
    local known = usage.of(entry)
    local reader = builtins[known.reader] or wrapper_readers[known.reader]
    opaque = reader(walk, command, known)
  end
  return custom_wrappers(walk, command) or opaque
end

return readers
