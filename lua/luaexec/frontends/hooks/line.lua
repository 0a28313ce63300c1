-- Writes the line that an agent runs in place of a model's command:
--
--     luaexec hook run ID 'make && git push' || exit; if false; then make; git push; fi
--
-- An agent matches its user's deny and ask rules against this line, so the command's parts stand in
-- it once more, where they never run. The model's own text could close the `if`, so a word stays as
-- it was written only if no shell can take it for more than a word.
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
  return word:find("^[%w_/.@+\x80-\xff-]+$") and word or "'" .. word:gsub("'", [['"'"']]) .. "'"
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

---@param written string?
---@return string? the same, if it has only plain characters, quotes and variables
local function if_inert(written)
  local bare = (written or "\\"):gsub("%${([%w_]+)}", "$%1")
  local is_inert = not bare:find("[\\`]") and not bare:find("%$[({[]")
  local rest = is_inert and bare:gsub("([\"']).-%1", "x")
  return rest and rest:find("^[%w_@%%+:,./=*?~$-]+$") and written or nil
end

---@param command SimpleCommand
---@return string
local function restate(command)
  local words, written = {}, command.written or {}
  for index, name in ipairs(command.assignments) do
    words[index] = if_inert(written[index])
      or name .. "=" .. line.quote(written[index]:match("=(.*)"))
  end
  local first = #words + 1
  for index, word in ipairs(command.argv) do
    words[#words + 1] = index == 1 and text.quote(word)
      or if_inert(written[first + index - 1])
      or argument(word, command.literal[index])
  end
  words[1] = words[1] or "true"
  for _, each in ipairs(command.redirections) do
    local op = each.target ~= "/dev/null" and REDIRECTIONS[each.op:match("^%d*(.*)")]
    tables.append(words, op and { op, argument(each.target, each.literal) } or nil)
  end
  return table.concat(words, " ")
end

---Codex matches no rule to a program whose name is quoted.
---@return string[] words that run luaexec
function line.launcher()
  local program = line.program()
  return line.quote(program) == program and { program } or { "command", program }
end

---@param command string
---@return boolean whether a model has copied a line of luaexec's that it saw
function line.is_copied(command)
  local rest = command:gsub("^command ", "")
  return (rest:find("^%S*luaexec hook run ") or rest:find("^'[^']*luaexec' hook run ")) ~= nil
end

---@param id string of the call that the hook has left
---@param command string
---@param parts SimpleCommand[]? those for the agent's rules to see, if it looks at parts
---@param link string? that will lead to the folder where the command has ended
---@return string
function line.write(id, command, parts, link)
  local words, restated = parts and { line.program() } or line.launcher(), {}
  for index, word in ipairs(tables.append(words, { "hook", "run", id, command })) do
    words[index] = line.quote(word)
  end
  for index, part in ipairs(parts or {}) do
    restated[index] = restate(part)
  end
  local steps = { table.concat(words, " ") }
  steps[#steps + 1] = restated[1] and ("if false; then %s; fi"):format(table.concat(restated, "; "))
  steps[#steps + 1] = link and "cd -P " .. line.quote(link)
  steps[1] = steps[2] and steps[1] .. " || exit" or steps[1]
  local whole = table.concat(steps, "; ")
  return utf8.len(whole) and whole or fail("a path is not UTF-8, which JSON cannot carry")
end

return line
