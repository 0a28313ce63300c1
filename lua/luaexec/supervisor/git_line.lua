-- Reads the argv of a git that may change a working tree. A command can make an argv up, so this
-- decides only whether the user is asked.
local git_options = require "luaexec.base.git_options"
local paths = require "luaexec.base.paths"
local tables = require "luaexec.base.tables"

local git_line = {}

local TAKES_A_VALUE = tables.set("-C " .. git_options)

-- With the helpers that those verbs start.
local CHANGES_FILES = tables.set [[
  am apply bisect bisect--helper checkout checkout-index cherry-pick clean clone merge
  merge-recursive mv pull read-tree rebase reset restore revert rm sparse-checkout stash submodule
  submodule--helper switch worktree
]]

---@class GitLine
---@field verb string
---@field words string[] those after it
---@field folder string in which git starts
---@field settings string[] its `-c` options
---@field names_repository? boolean so git does not look for one

---@param argv string[]
---@param cwd string?
---@return GitLine? line nil unless it is git, with a verb that may change files
function git_line.read(argv, cwd)
  local line, index = { folder = cwd or "/", settings = {} }, 2
  if not ("/" .. (argv[1] or "")):find("/git$") then
    return nil
  end
  while argv[index] and argv[index]:find("^%-") do
    local option, value = argv[index], argv[index + 1] or ""
    if option == "-C" then
      line.folder = value:find("^/") and value or paths.join(line.folder, value)
    elseif option == "-c" then
      tables.append(line.settings, { option, value })
    elseif option:find("^%-%-git%-dir") or option:find("^%-%-work%-tree") then
      line.names_repository = true
    end
    index = index + (TAKES_A_VALUE[option] and 2 or 1)
  end
  line.verb, line.words = argv[index], table.move(argv, index + 1, #argv, 1, {})
  return CHANGES_FILES[line.verb] and line or nil
end

---@class GitArguments
---@field options table<string, string[]> each as it is spelled, with its values; a switch has ""
---@field operands string[] those before a `--`
---@field paths? string[] those after it

---@param options table<string, string[]>
---@param name string
---@param value string
local function add(options, name, value)
  options[name] = tables.append(options[name] or {}, { value })
end

---@param word string one long option, or several short ones
---@param valued table<string, true>
---@param options table<string, string[]> gets them
---@return string? option one whose value is the next word
local function add_options(word, valued, options)
  if word:find("^%-%-") then
    return valued[word] and word or add(options, word:match("^([^=]*)=?(.*)"))
  end
  for at = 2, #word do
    local short = "-" .. word:sub(at, at)
    if valued[short] then
      return at == #word and short or add(options, short, word:sub(at + 1))
    end
    add(options, short, "")
  end
end

---@param words string[]
---@param valued table<string, true> the options that take a value
---@return GitArguments
function git_line.arguments(words, valued)
  local given, waiting = { options = {}, operands = {} }, nil
  for _, word in ipairs(words) do
    if waiting then
      add(given.options, waiting, word)
      waiting = nil
    elseif given.paths or not word:find("^%-.") then
      table.insert(given.paths or given.operands, word)
    elseif word == "--" then
      given.paths = {}
    else
      waiting = add_options(word, valued, given.options)
    end
  end
  return given
end

return git_line
