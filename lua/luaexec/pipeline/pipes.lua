-- Tells of a command that failed before a `|`, where the shell reports only the last one.
--
-- Bash is given each pipeline as  { a | b; NOTE; }  where NOTE adds the stages' exit codes to a
-- file in the private cache, and keeps the pipeline's own. `pipefail` would change what runs.
local core = require "luaexec.core"
local disk = require "luaexec.base.disk"
local grammar = require "luaexec.shell.grammar"
local scanner = require "luaexec.shell.scanner"
local state = require "luaexec.sandbox.state"
local tables = require "luaexec.base.tables"
local text = require "luaexec.base.text"

local MAX_HINTS = 5
local MAX_PIPELINES = 200
local LONGEST_LINE = 64 << 10 -- so that it still fits in an argument

local DEFINITION = '__luaexec_note() { case "${*:3}" in *[1-9]*) echo "$*" >>%s || :;; esac; '
  .. 'return "$2"; }; '
local NOTE = ' ; { __luaexec_note %d "$?" "${PIPESTATUS[@]}" && :; } 2>/dev/null; } '

-- A line with one of these looks at its pipelines itself, or could tell the difference.
local TOO_CURIOUS = { "PIPESTATUS", "pipefail", "trap ", "$_", "BASH_", "alias ", "\\\0" }

-- For these, exit 1 is an answer.
local QUESTIONS =
  tables.set("grep egrep fgrep zgrep rg ag diff cmp pgrep which command lsof test [")
local RUNNERS = tables.set("git xargs timeout env")

---@class Pipes
---@field line string
---@field pipelines shell.Stage[][]
---@field report string the file
local Pipes = {}
Pipes.__index = Pipes

---@param stage shell.Stage
---@return boolean
local function is_question(stage)
  local argv = stage.command and stage.command.argv or {}
  for index, word in ipairs(argv) do
    if QUESTIONS[word:match("[^/]*$")] and (index == 1 or word ~= "test") then
      return true
    elseif not RUNNERS[argv[1]] then
      break
    end
  end
  return false
end

---A writer whose reader has had enough dies of SIGPIPE, or complains if it ignores that.
---@param stage shell.Stage
---@param code integer
---@param result Result
---@return boolean
local function is_failure(stage, code, result)
  local output = (result.stdout:sub(-4096) .. result.stderr:sub(-4096)):lower()
  local lost_reader = code == 128 + core.SIGPIPE
    or output:find("broken ?pipe")
    or output:find("%f[%a]epipe")
  return code ~= 0 and not lost_reader and not ((code == 1 or code == 123) and is_question(stage))
end

---@param first shell.Stage
---@param last shell.Stage
---@return string
function Pipes:quote(first, last)
  return text.excerpt(self.line:sub(first.first, last.last):match("^(.-)%s*$"))
end

---@param note string a pipeline's number, its exit code and those of its stages
---@param result Result
---@param hints string[]
function Pipes:explain(note, result, hints)
  local numbers = {}
  for digits in note:gmatch("%d+") do
    numbers[#numbers + 1] = math.tointeger(tonumber(digits:sub(1, 4)))
  end
  local stages = self.pipelines[numbers[1]] or {}
  for index = 1, #numbers == #stages + 2 and #stages - 1 or 0 do
    local stage, code, last = stages[index], numbers[index + 2], stages[#stages]
    local hint = ("`%s` exited with %d, but its pipeline has the exit code of `%s`"):format(
      self:quote(stage, stage),
      code,
      self:quote(last, last)
    )
    if
      #hints < MAX_HINTS
      and is_failure(stage, code, result)
      and not tables.contains(hints, hint)
    then
      hints[#hints + 1] = hint
    end
  end
end

---@param result Result
---@return string[]
function Pipes:hints(result)
  local hints, seen = {}, {}
  for note in (disk.read(self.report, 64 << 10) or ""):gmatch("[^\n]+") do
    seen[note] = seen[note] or self:explain(note, result, hints) or true
  end
  return hints
end

function Pipes:__close()
  core.files.remove(self.report)
end

---All on the lines where they were, so that bash's messages have the same numbers.
---@return string
function Pipes:rewritten()
  local before, after = {}, {}
  for number, stages in ipairs(self.pipelines) do
    local first, beyond = stages[1].first, stages[#stages].last + 1
    before[first], after[beyond] = "{ ", NOTE:format(number)
  end
  local pieces, copied = { DEFINITION:format(text.quote(self.report)) }, 1
  for _, at in ipairs(tables.sorted_keys(tables.overlay(before, after))) do
    pieces[#pieces + 1] = self.line:sub(copied, at - 1) .. (after[at] or "") .. (before[at] or "")
    copied = at
  end
  return table.concat(pieces) .. self.line:sub(copied)
end

---@param line string
---@return shell.Stage[][]? pipelines if the line can be rewritten with no change in what it does
local function pipelines_of(line)
  for _, words in ipairs(TOO_CURIOUS) do
    if (line .. "\0"):find(words, 1, true) then
      return nil
    end
  end
  local script = grammar.read(line, "bash", scanner.budget(#line), 0)
  local is_plain = not script.failure and not script.doubt and not script.functions[1]
  return is_plain and #script.pipelines <= MAX_PIPELINES and script.pipelines or nil
end

local pipes = {}

---Changes `spec` to run the rewritten line.
---@param case Case
---@param spec ProcessSpec
---@return Pipes?
function pipes.watch(case, spec)
  local line, argv, box =
    case.request.command, --[[@as string]]
    spec.argv,
    spec.sandbox
  local is_bash = argv[1]:match("[^/]*$") == "bash" and argv[#argv] == line
  local pipelines = is_bash and box and box.cache and #line <= LONGEST_LINE and pipelines_of(line)
  if not box or not pipelines or not pipelines[1] then
    return nil
  end
  local cache = state.cache(state.roots()[1], box.workspace, box.cache --[[@as string]])
  local report = ("%s/.pipes-%x"):format(cache, math.random(0))
  local self = setmetatable({ line = line, pipelines = pipelines, report = report }, Pipes)
  spec.argv = tables.copy(argv)
  spec.argv[#argv] = self:rewritten()
  return self
end

return pipes
