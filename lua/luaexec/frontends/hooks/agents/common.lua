-- What several agents' dialects share.
local lazy = require "luaexec.base.lazy"
local paths = require "luaexec.base.paths"

local searches = lazy "luaexec.frontends.hooks.agents.searches"

local common = {}

---@param name string
---@return string?
function common.variable(name)
  local value = os.getenv(name)
  return value ~= "" and value or nil
end

---@param variable string that moves it
---@param usual string
---@return string
function common.folder(variable, usual)
  return paths.absolute(common.variable(variable) or usual)
end

---@param answer HookAnswer
---@return table
function common.pre_tool_use(answer)
  return {
    hookSpecificOutput = {
      hookEventName = "PreToolUse",
      permissionDecision = answer.decision,
      permissionDecisionReason = answer.reason,
      updatedInput = answer.input,
    },
  }
end

---A tool for the one path in an argument.
---@param access "read"|"write"
---@param name string
---@return AgentTool
function common.file_tool(access, name)
  return {
    access = access,
    paths = function(input)
      return { input[name] or false }
    end,
  }
end

---The folder that holds all that a glob can match.
---@param folder string where it starts
---@param glob any
---@return string
function common.root_of(folder, glob)
  local fixed, rest = tostring(glob or "*"):match("^([^*?[{(]*)(.*)$")
  if rest:find("..", 1, true) or rest:find("[{,(|][/~]") then
    return "/"
  end
  fixed = rest == "" and fixed or fixed:match("^.*/") or ""
  return fixed:find("^[/~]") and fixed or folder .. "/" .. fixed
end

---A tool that searches a folder.
---@param folder string the argument that names it
---@param glob string? one that may lead out of it
---@return AgentTool
function common.search_tool(folder, glob)
  return {
    access = "search",
    paths = function(input)
      local start = input[folder] ~= "" and input[folder] or "."
      return { glob and input[glob] and common.root_of(start, input[glob]) or start }
    end,
  }
end

---A tool that shows the lines in a folder's files that match its `pattern`.
---@param folder string the argument that names it
---@param filter string the one with a glob for the files' names
---@return AgentTool
function common.grep_tool(folder, filter)
  local tool = common.search_tool(folder)
  function tool.may_show(input, path, contents)
    return searches.may_select(input[filter], path) and searches.may_match(input.pattern, contents)
  end
  return tool
end

---A tool that applies a patch. Every line that could be taken for a header counts as one.
---@param name string the argument that holds it
---@return AgentTool
function common.patch_tool(name)
  return {
    access = "write",
    paths = function(input)
      local found = {}
      for line in (type(input[name]) == "string" and input[name] or ""):gmatch("[^\n]+") do
        local header = not line:find("^[-+]") and line:match("^[^%w*]*%*%*%* (.*%S)") or ""
        found[#found + 1] = header:match("^%a+ File:%s*(.+)") or header:match("^Move to:%s*(.+)")
      end
      return found[1] and found or { false }
    end,
  }
end

return common
