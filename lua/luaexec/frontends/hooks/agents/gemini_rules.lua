-- Tells where a rule of the user's may object to a tool or a program in Gemini CLI. It only errs towards yes:
-- what such a rule says is for Gemini CLI to find out.
local core = require "luaexec.core"
local disk = require "luaexec.base.disk"
local paths = require "luaexec.base.paths"
local tables = require "luaexec.base.tables"

local ANY, ANY_TOOL = "*", "**"

---@param path string
---@return string
local function read(path)
  return disk.read((paths.resolve(path))) or ""
end

---@param folder string
---@return string[]
local function entries(folder)
  local found = {}
  for name in pairs(core.files.list((paths.resolve(folder))) or {}) do
    found[#found + 1] = folder .. "/" .. name
  end
  return found
end

---@param text string
---@param words table<string, true>
local function add_words(text, words)
  for word in text:gmatch("[%w_-]+") do
    words[word] = true
  end
end

---@param text string of a policy file
---@param decisions string[]
---@param words table<string, true>
local function add_rules(text, decisions, words)
  for rule in text:gsub("%[%[%s*rule%s*%]%]", "\0"):gmatch("[^\0]+") do
    local is_for_shell = rule:find("command") or rule:find("[\"']%*[\"']")
    if tables.contains(decisions, rule:match("\n%s*decision%s*=%s*.([%w_]+)")) then
      add_words(rule, words)
      words[ANY] = words[ANY] or is_for_shell and not rule:find("\n%s*commandPrefix") or nil
      words[ANY_TOOL] = words[ANY_TOOL] or rule:find("[\"']%*[\"']") and true or nil
    end
  end
end

---@param text string of a settings file
---@param words table<string, true>
local function add_settings(text, words)
  for name, list in text:gmatch('"(%a+)"%s*:%s*(%b[])') do
    if name == "exclude" or name == "excludeTools" or name == "confirmationRequired" then
      add_words(list, words)
      words[ANY] = words[ANY] or list:find('"run_shell_command"') and true or nil
    elseif name == "core" or name:find("olicyPaths$") then
      words[ANY_TOOL] = true
    end
  end
end

---@param home string Gemini CLI's folder
---@param workspace string
---@param argv string[] Gemini CLI's
---@param decisions string[] that count as objections
---@return fun(tool: string, command?: SimpleCommand): boolean
return function(home, workspace, argv, decisions)
  local words = { [ANY_TOOL] = table.concat(argv, " "):find(" %-%-[%a-]*policy") and true or nil }
  local folders = { home, workspace .. "/.gemini", "/etc/gemini-cli" }
  for _, folder in ipairs(tables.append(folders, entries(home .. "/extensions"))) do
    add_settings(
      read(folder .. "/settings.json") .. read(folder .. "/gemini-extension.json"),
      words
    )
    for _, file in ipairs(entries(folder .. "/policies")) do
      add_rules(read(file), decisions, words)
    end
  end
  return function(tool, command)
    local program = command and (command.argv[1] or ""):match("([%w_-]+)[^%w_/-]*$")
    for _, name in ipairs(command and command.assignments or {}) do
      program = words[name] and name or program
    end
    return words[ANY_TOOL]
      or command and words[ANY]
      or words[program or not command and tool]
      or false
  end
end
