-- Tells of a command that failed before a `|`, where the shell reports only the last one.
--
-- Bash is given each pipeline as  { a | b; NOTE; }  where NOTE adds the stages' exit codes to a
-- file in the private cache, and keeps the pipeline's own. `pipefail` would change what runs.
local core = require "luaexec.core"
local disk = require "luaexec.base.disk"
local grammar = require "luaexec.shell.grammar"
local scanner = require "luaexec.shell.scanner"
local state = require "luaexec.workspace.state"
local tables = require "luaexec.base.tables"
local text = require "luaexec.base.text"

local MAX_HINTS = 5
local MAX_PIPELINES = 200
local LONGEST_LINE = 64 << 10 -- so that it still fits in an argument

local DEFINITION = '__luaexec_note() { case "${*:3}" in *[1-9]*) echo "$*" >>%s || :;; esac; '
  .. 'return "$2"; }; '
local NOTE = ' ; { __luaexec_note %d "$?" "${PIPESTATUS[@]}" && :; } 2>/dev/null; } '

-- A line with one of these looks at its pipelines itself, or could tell the difference.
local TOO_CURIOUS = {
  "PIPESTATUS",
  "pipefail",
  "BASH_",
  "%$%{?_%f[^%w_]",
  "[!@?*+]%(",
  "\\$",
  "%f[%w]trap%s",
  "%f[%w]alias%s",
  "%f[%w]ulimit%s",
  "%f[%w]ps%f[%W]",
  "%f[%w]pgrep%s",
}

-- For these, exit 1 is an answer.
local QUESTIONS =
  tables.set("grep egrep fgrep zgrep rg ag diff cmp pgrep which command lsof test [")
local RUNNERS = tables.set("git xargs timeout env")

local HINT = "`%s` exited with %d, but its pipeline has the exit code of `%s`"

local READS_ALL = tables.set("tail tee cat wc sort")

---@class Pipes
---@field line string
---@field pipelines shell.Stage[][]
---@field report string the file
local Pipes = {}
Pipes.__index = Pipes

---@param stage shell.Stage
---@return boolean
local function is_question(stage)
  for _, word in ipairs(stage.command and stage.command.argv or {}) do
    local name = word:match("[^/]*$")
    if not RUNNERS[name] and not word:find("^[-%d{]") and not word:find("=") then
      return QUESTIONS[name] ~= nil
    end
  end
  return false
end

---@param stages shell.Stage[]
---@param index integer
---@return boolean whether a later stage may stop reading before the end
local function may_lose_reader(stages, index)
  for later = index + 1, #stages do
    local command = stages[later].command
    if not READS_ALL[command and command.argv[1]] then
      return true
    end
  end
  return false
end

---A writer that has lost its reader dies of SIGPIPE or complains, and xargs then exits with 125.
---@param code integer
---@param result Result
---@return boolean
local function shows_lost_reader(code, result)
  local output = (result.stdout:sub(-4096) .. result.stderr:sub(-4096)):lower()
  local complaint = output:find("broken ?pipe")
    or output:find("%f[%a]epipe")
    or output:find("signal 13")
  return code == 128 + core.SIGPIPE or code == 125 or complaint ~= nil
end

---@param stage shell.Stage
---@return string
function Pipes:quote(stage)
  return text.excerpt(self.line:sub(stage.first, stage.last):match("^.*%S"))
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
    local is_answer = (code == 1 or code == 123) and is_question(stage)
    local is_cut_short = may_lose_reader(stages, index) and shows_lost_reader(code, result)
    local hint = HINT:format(self:quote(stage), code, self:quote(last))
      .. (last.command and last.command.argv[1] == "head" and ", which may have cut it short" or "")
    local is_new = #hints < MAX_HINTS and not tables.contains(hints, hint)
    hints[#hints + 1] = code ~= 0 and not is_answer and not is_cut_short and is_new and hint or nil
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
  local pieces = { DEFINITION:format(text.quote(self.report)) }
  for at = 1, #self.line + 1 do
    pieces[#pieces + 1] = (after[at] or "") .. (before[at] or "") .. self.line:sub(at, at)
  end
  return table.concat(pieces)
end

---@param line string
---@return shell.Stage[][]? pipelines if the line can be rewritten with no change in what it does
local function pipelines_of(line)
  for _, words in ipairs(TOO_CURIOUS) do
    if line:find(words) then
      return nil
    end
  end
  local script = grammar.read(line, "bash", scanner.budget(#line), 0)
  local is_plain = not script.failure and not script.doubt and not script.functions[1]
  return is_plain and #script.pipelines <= MAX_PIPELINES and script.pipelines or nil
end

local pipes = {}

---Changes `spec` to run the rewritten line.
---@param line string
---@param spec ProcessSpec
---@return Pipes?
function pipes.watch(line, spec)
  local argv, box = spec.argv, spec.sandbox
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
