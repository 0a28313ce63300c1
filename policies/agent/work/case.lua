-- For `agent`: one command under suspicion, and the work that it has been found to destroy.
local paths = require "luaexec.policies.agent.work.paths"

---@class agent.Case
---@field command luaexec.Command
---@field request luaexec.Request
---@field words string[] its arguments, with globs expanded
---@field is_vague boolean some of those, or its folder, cannot be known yet
---@field folder string in which it works
---@field losses string[]
---@field doubt? string why there may be more
---@field known table<string, any> see remember()
local Case = {}
Case.__index = Case

local MOST_NAMED = 3

---@param path string absolute
---@return string as the user would write it
function Case:name(path)
  local relative = paths.below(path, self.request.workspace)
  return relative ~= "" and relative or path
end

---@param work string
function Case:lose(work)
  if not self.known["lost " .. work] then
    self.known["lost " .. work] = table.insert(self.losses, work) or true
  end
end

---Whether looking further would change nothing in the question.
---@return boolean
function Case:is_settled()
  return #self.losses > MOST_NAMED
end

---@return string? nil if there is nothing to ask about
function Case:reason()
  local count = math.min(#self.losses, MOST_NAMED)
  if count == 0 then
    return self.doubt and ("It may destroy work that exists nowhere else: %s."):format(self.doubt)
  end
  local named = table.concat(self.losses, ", ", 1, count)
  local more = (self:is_settled() or self.doubt) and ", and more" or ""
  return ("It destroys work that exists nowhere else: %s%s."):format(named, more)
end

---@generic T
---@param key string
---@param find fun(): T?
---@return T? what `find` has answered the first time
function Case:remember(key, find)
  if self.known[key] == nil then
    self.known[key] = find() or false
  end
  return self.known[key] or nil
end

---@param path string
---@return luaexec.Found?
function Case:stat(path)
  return path ~= "" and self.command:stat(paths.join(self.folder, path)) or nil
end

---@param command luaexec.Command
---@param request luaexec.Request
---@return agent.Case
return function(command, request)
  local case = { command = command, request = request, words = {}, losses = {}, known = {} }
  case.folder, case.is_vague = command.cwd or request.workspace, command.is_cut or not command.cwd
  for index = 2, #command.argv do
    local words = command.literal[index] and { command.argv[index] } or command:expand(index)
    case.is_vague, words = case.is_vague or not words, words or { command.argv[index] }
    table.move(words, 1, #words, #case.words + 1, case.words)
  end
  return setmetatable(case, Case)
end
