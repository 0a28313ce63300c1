-- A command as a policy's code gets it. Whatever that does to it, the rules see the original.
local loop = require "luaexec.base.loop"
local tables = require "luaexec.base.tables"

---@class rules.CommandView
---@field argv string[]
local View = {}
View.__index = View

---@param word string
---@param option string
---@return boolean
local function gives(word, option)
  if option:find("^%-%a$") then
    return word:sub(1, 2) == option or word:find("^%-%a*" .. option:sub(2) .. "%a*$") ~= nil
  end
  local name = word:match("^%-[^=]+") or word
  return name == option or name:find("^%-%-.") ~= nil and option:sub(1, #name) == name
end

---@param argv string[]
---@param options any[]
---@param matches fun(word: string, option: string): boolean
---@return boolean
local function has_any(argv, options, matches)
  local is_option = true
  for index = 1, math.max(#options, 1) do
    is_option = is_option
      and type(options[index]) == "string"
      and options[index]:find("^%-.") ~= nil
  end
  if not is_option then
    error('name each option as a string, such as "-f"', 3)
  end
  for index = 2, #argv do
    loop.share()
    for _, option in ipairs(options) do
      if matches(argv[index], option) then
        return true
      end
    end
    if argv[index] == "--" then
      break
    end
  end
  return false
end

---Whether one of the options may stand before any `--`: alone, among other letters, shortened, or
---with `=VALUE`.
---@param ... string
---@return boolean
function View:has(...)
  return (has_any(self.argv, { ... }, gives))
end

---Whether one surely does, as a word of its own. A letter among others may be a part of a value.
---@param ... string
---@return boolean
function View:has_exactly(...)
  return (has_any(self.argv, { ... }, rawequal))
end

---The words after the program that are no options, among them any that is an option's value.
---@return string[]
function View:operands()
  local operands, ended = {}, false
  for index = 2, #self.argv do
    loop.share()
    local word = self.argv[index]
    operands[#operands + 1] = (ended or not word:find("^%-.")) and word or nil
    ended = ended or word == "--"
  end
  return operands
end

---@param command rules.Command
---@return rules.CommandView
return function(command)
  local argv, literal = tables.copy(command.argv), command.literal and tables.copy(command.literal)
  return setmetatable({ argv = argv, literal = literal, opaque = command.opaque }, View)
end
