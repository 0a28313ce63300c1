-- For `agent`: reads options as git and the GNU tools do, grouped, shortened and in any place.

---@class agent.Arguments
---@field given table<string, string|true> by each option's first name
---@field operands string[]
---@field dashes? integer how many operands stand before a `--`

---@class agent.Option
---@field key string
---@field takes_value boolean

---@param usage string such as "force,f source,s=", where `=` takes a value
---@return table<string, agent.Option> by each name
local function options_of(usage)
  local options = {}
  for entry in usage:gmatch("%S+") do
    local option = { key = entry:match("[^,=]+"), takes_value = entry:sub(-1) == "=" }
    for name in entry:gmatch("[^,=]+") do
      options[name] = option
    end
  end
  return options
end

---A beginning that fits several options makes the program fail, so any of them will do.
---@param options table<string, agent.Option>
---@param name string
---@return agent.Option?
local function long_option(options, name)
  local found = #name > 1 and options[name] or nil
  for long, option in pairs(found and {} or options) do
    found = #long > 1 and long:sub(1, #name) == name and option or found
  end
  return found
end

---@param options table<string, agent.Option>
---@param word string
---@param given table<string, string|true>
---@return agent.Option? the one whose value is the next word
local function read_option(options, word, given)
  local name, sign, value = word:match("^%-%-([^=]*)(=?)(.*)")
  if name then
    local option = long_option(options, name)
    local negated = not option and name:find("^no%-.") and long_option(options, name:sub(4))
    if option or negated then
      given[(option or negated).key] = option and (sign == "" or value) or nil
    end
    return option and option.takes_value and sign == "" and option or nil
  end
  for at = 2, #word do
    local option = options[word:sub(at, at)]
    if option then
      given[option.key] = not option.takes_value or word:sub(at + 1)
    end
    if option and option.takes_value then
      return at == #word and option or nil
    end
  end
end

---@param words string[]
---@param usage string the options that matter, and all that take a value
---@return agent.Arguments
return function(words, usage)
  local options, read, awaited = options_of(usage), { given = {}, operands = {} }, nil
  for _, word in ipairs(words) do
    if awaited then
      read.given[awaited.key], awaited = word, nil
    elseif read.dashes or word:sub(1, 1) ~= "-" or word == "-" then
      table.insert(read.operands, word)
    elseif word == "--" then
      read.dashes = #read.operands
    else
      awaited = read_option(options, word, read.given)
    end
  end
  return read
end
