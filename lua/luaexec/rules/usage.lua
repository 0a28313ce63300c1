-- Reads a program's options as getopt does, by its entry in programs.lua.
local usage = {}

---@class rules.Usage
---@field reader string
---@field options table<string, { takes: ""|"="|"?", role: string }>
---@field operands integer how many stand before the command
---@field ENV? boolean
---@field SHELL? boolean

---@class rules.Option
---@field name string
---@field role string
---@field order integer
---@field value? string
---@field shape? shell.Shape|false the value's

---@type table<string, rules.Usage>
local parsed = {}

---@param entry string
---@return rules.Usage
function usage.of(entry)
  if not parsed[entry] then
    local result = { reader = entry:match("^%S+"), options = {}, operands = 0 }
    for item in entry:gmatch(" (%S+)") do
      local name, takes, role = item:match("^(%-[%w-]+)([=?]?):?(.*)")
      if name then
        result.options[name] = { takes = takes, role = role }
      elseif item == "ARG" then
        result.operands = result.operands + 1
      else
        result[item] = true
      end
    end
    parsed[entry] = result
  end
  return parsed[entry]
end

---A long option may be cut short. If that is ambiguous the program refuses it, so any will do.
---@param known rules.Usage
---@param name string
---@return string
local function complete(known, name)
  if known.options[name] then
    return name
  end
  local best
  for candidate in pairs(known.options) do
    if candidate:sub(1, #name) == name and (not best or candidate < best) then
      best = candidate
    end
  end
  return best or name
end

---Finds the options in one word. The last may have its value attached.
---@param known rules.Usage
---@param text string the word's literal beginning
---@param found rules.Option[] gets those that the entry lists
---@return rules.Option? valued the option that takes a value
---@return integer? attached where its value begins in the word, if it may be there
local function read_word(known, text, found)
  local long, equals = text:match("^(%-%-[^=]*)(=?)")
  for i = 2, long and 2 or #text do
    local name = long and complete(known, long) or "-" .. text:sub(i, i)
    local listed = known.options[name]
    if listed then
      local option = { name = name, role = listed.role, order = #found }
      found[#found + 1] = option
      if listed.takes ~= "" then
        return option, not long and i + 1 or equals ~= "" and #long + 2 or nil
      end
    end
  end
end

---Whether an expansion may turn out to be an option.
---@param shape shell.Shape|false|nil
---@return boolean
local function may_be_option(shape)
  return shape and shape.prefix == "" and not shape.path or false
end

---Reads options from the word at `i` up to the first operand.
---@param known rules.Usage
---@param command rules.Command
---@param i integer
---@param found rules.Option[] gets those that the entry lists
---@return integer operand its index
---@return boolean unsure whether an expansion could change this reading
function usage.read(known, command, i, found)
  local argv, shapes, unsure = command.argv, command.shapes, false
  while argv[i] do
    local text, shape = argv[i], shapes[i]
    local head = shape and shape.prefix or text
    if text == "--" then
      return i + 1, unsure
    elseif not head:find("^%-") then
      return i, unsure or may_be_option(shape)
    end
    local option, attached = read_word(known, head, found)
    if option and attached and (attached <= #text or text:find("^%-%-")) then
      option.value, option.shape = text:sub(attached), shape
    elseif option and known.options[option.name].takes == "=" then
      i = i + 1
      option.value, option.shape = argv[i], shapes[i]
    end
    local vague_name = shape and not (attached or head:find("^%-%-.*="))
    unsure = unsure or vague_name or (shapes[i] and shapes[i].many) or false
    i = i + 1
  end
  return i, unsure
end

return usage
