-- Writes the line that an agent runs in place of a model's command:
--
--     luaexec hook run ID 'make && git push' || exit; if false; then make; git push; fi
--
-- An agent matches its user's deny and ask rules against this line, so the command's parts stand in
-- it once more, where they never run. They are written anew from their words: the model's own text
-- could close the `if`.
local fail = require "luaexec.base.fail"
local paths = require "luaexec.base.paths"
local tables = require "luaexec.base.tables"
local text = require "luaexec.base.text"

local line = {}

local REDIRECTIONS = { [">"] = ">", [">>"] = ">>", [">|"] = ">", ["&>"] = ">", ["<"] = "<" }

---With no backslash outside quotes, where Codex would give up matching its rules.
---@param word string
---@return string
function line.quote(word)
  return word:find("^[%w_/.-]+$") and word or "'" .. word:gsub("'", [['"'"']]) .. "'"
end

---By its whole path: the agent's PATH may hold a folder that commands can write.
---@return string
function line.program()
  local path, type = paths.resolve("/proc/self/exe")
  return type == "file" and path or fail("luaexec cannot find its own program file")
end

---Rules match text, so a word stays bare wherever that cannot change how the line is split.
---@param word string
---@param is_literal boolean
---@return string
local function argument(word, is_literal)
  local is_bare = word:find(is_literal and "^[%w_@%%+:,./=-]+$" or "^[%w_@%%+:,./=*?~$-]+$")
  return is_bare and word or line.quote(word)
end

---@param command SimpleCommand
---@return string
local function restate(command)
  local words = { text.quote(command.argv[1] or "true") }
  for index = 2, #command.argv do
    words[index] = argument(command.argv[index], command.literal[index])
  end
  for _, each in ipairs(command.redirections) do
    local op = each.target ~= "/dev/null" and REDIRECTIONS[each.op:match("^%d*(.*)")]
    tables.append(words, op and { op, argument(each.target, each.literal) } or nil)
  end
  return table.concat(words, " ")
end

---@param id string of the call that the hook has left
---@param command string
---@param parts SimpleCommand[] those for the agent's rules to see
---@param link string? that will lead to the folder where the command has ended
---@return string
function line.write(id, command, parts, link)
  local steps =
    { ("%s hook run %s %s"):format(line.quote(line.program()), id, line.quote(command)) }
  local restated = {}
  for index, part in ipairs(parts) do
    restated[index] = restate(part)
  end
  steps[#steps + 1] = parts[1] and ("if false; then %s; fi"):format(table.concat(restated, "; "))
  steps[#steps + 1] = link and "cd -P " .. line.quote(link)
  steps[1] = steps[2] and steps[1] .. " || exit" or steps[1]
  local whole = table.concat(steps, "; ")
  return utf8.len(whole) and whole or fail("a path is not UTF-8, which JSON cannot carry")
end

return line
