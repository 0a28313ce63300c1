-- A command as a policy's code gets it. Whatever that does to it, the rules see the original.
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
    return word:find("^%-%a*" .. option:sub(2)) ~= nil
  end
  local name = word:match("^%-%-[^=]+") or word
  return name == option or name:find("^%-%-.") ~= nil and option:sub(1, #name) == name
end

---Whether one of the options stands before any `--`: alone, among other letters, shortened, or
---with `=VALUE`.
---@param ... string
---@return boolean
function View:has(...)
  for index = 2, #self.argv do
    for _, option in ipairs({ ... }) do
      if gives(self.argv[index], option) then
        return true
      end
    end
    if self.argv[index] == "--" then
      break
    end
  end
  return false
end

---The words after the program that are no options, among them any that is an option's value.
---@return string[]
function View:operands()
  local operands, ended = {}, false
  for index = 2, #self.argv do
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
