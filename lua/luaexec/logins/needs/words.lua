-- Tells a command's operands from its options and their values.
local tables = require "luaexec.base.tables"

---@class Words
---@field [integer] string the operands. One that is an expansion is empty
---@field options table<string, string|true> by name, with the last value

---@param command { argv: string[], literal: boolean[]? }
---@param first integer the index to start at
---@param valued string the options that take a value
---@param most integer? operands after which nothing is read
---@return Words
---@return integer next the index after the last that was read
return function(command, first, valued, most)
  local takes_value, argv, literal = tables.set(valued), command.argv, command.literal or {}
  local words, index, has_ended = { options = {} }, first, false
  while argv[index] and #words < (most or math.huge) do
    local word = argv[index]
    local name, value = word:match("^(%-%-[^=]+)=(.*)")
    local last = word:match("^%-%w+$") and "-" .. word:sub(-1) -- as in curl -fsSLo FILE
    local is_attached = last and #word > 2 and takes_value[word:sub(1, 2)]
    if has_ended or not word:find("^%-.") then
      words[#words + 1] = literal[index] ~= false and word or ""
    elseif name or is_attached then
      words.options[name or word:sub(1, 2)] = value or word:sub(3)
    elseif takes_value[word] or takes_value[last] then
      index, words.options[last or word] = index + 1, argv[index + 1] or ""
    else
      words.options[word], has_ended = true, word == "--"
    end
    index = index + 1
  end
  return words, index
end
