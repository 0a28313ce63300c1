-- What a line does around its commands: variables, functions, redirections and changes of folder.
-- Loops and functions make their order meaningless, so they count for every command of the line.
local effects = {}

---@class rules.Effects
---@field variables (string|false)[] the names that are set; false for one that is an expansion
---@field functions table<string, boolean>
---@field redirections shell.Redirection[]
---@field folders (string|false)[] where it changes to; false for a folder that cannot be known

---@class rules.Place
---@field workspace string
---@field cwd string
---@field env? table<string, string> the request's own

---Variables whose values a shell runs as code, or takes for its table of commands.
local INJECTORS =
  { BASH_ENV = true, BASH_ALIASES = true, BASH_CMDS = true, SHELLOPTS = true, PS4 = true }

---@return rules.Effects
function effects.new()
  return { variables = {}, functions = {}, redirections = {}, folders = {} }
end

---@param name string
---@return string? opaque why setting this variable hides what runs
function effects.injection(name)
  if INJECTORS[name] or name:find("^BASH_FUNC_") then
    local family = INJECTORS[name] and name or "BASH_FUNC_*"
    return ("setting %s can make a shell run unseen commands"):format(family)
  end
end

---Takes in what the syntax of a script does.
---@param line rules.Effects
---@param script shell.Script
---@return string? opaque
function effects.absorb(line, script)
  local opaque
  for _, name in ipairs(script.variables) do
    opaque = effects.sets(line, name) or opaque
  end
  for _, name in ipairs(script.functions) do
    line.functions[name] = true
  end
  for _, command in ipairs(script.commands) do
    local own = command.redirections
    if own then
      table.move(own, 1, #own, #line.redirections + 1, line.redirections)
    end
  end
  return opaque
end

---Notes a word such as `NAME`, `NAME=value` or `NAME[1]+=value`.
---@param line rules.Effects
---@param text string
---@param shape? shell.Shape|false
---@return string? opaque
function effects.sets(line, text, shape)
  local name, sign = (shape and shape.prefix or text):match("^([^=[+]*)(.?)")
  local known = not shape or sign ~= "" or text:find("^%[", #name + 1)
  table.insert(line.variables, known and name or false)
  return effects.injection(name)
end

---@param line rules.Effects
---@param folder string|false
function effects.moves(line, folder)
  table.insert(line.folders, folder)
end

---Whether a word names a script on disk, and not a stream such as /dev/stdin.
---@param text string
---@param shape shell.Shape|false
---@return boolean
function effects.names_script(text, shape)
  if shape and (shape.many or not shape.suffix:find("/", 1, true)) then
    return false
  end
  local path = "/" .. text
  local is_descriptor = path:find("/std%l+$") or path:find("/%d+$")
  return not (is_descriptor or path:find("^/+dev/") or path:find("^/+proc/"))
end

return effects
