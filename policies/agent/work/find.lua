-- For `agent`: what `find` deletes, learnt by running it with its actions taken out.
local paths = require "luaexec.policies.agent.work.paths"
local remove = require "luaexec.policies.agent.work.removals"

-- By the number of their arguments.
local PRINTERS =
  { print = 0, print0 = 0, ls = 0, printf = 1, fprint = 1, fprint0 = 1, fls = 1, fprintf = 2 }
local RUNNERS = { exec = true, execdir = true, ok = true, okdir = true }

local MOST_TESTS = 3

local find = {}

-- Each name is printed after a letter that says whether what is in it goes too.
local ALONE, WITH_CONTENTS = "-%p\\0", "r%p\\0"

---@param words string[]
---@param at integer of the action
---@return integer stop the index of its last word
---@return string? format if it removes what was found, and nothing else
local function read_action(words, at)
  local name, stop, format = words[at]:sub(2), at + 2, ALONE
  if not RUNNERS[name] then
    return at + (PRINTERS[name] or 0), name == "delete" and ALONE or nil
  end
  local is_rm = ("/" .. (words[at + 1] or "")):sub(-3) == "/rm"
  while words[stop] and words[stop] ~= ";" and (words[stop] ~= "+" or words[stop - 1] ~= "{}") do
    local is_recursive = words[stop]:find("^%-%a*[rR]") or words[stop]:find("^%-%-r")
    is_rm = is_rm and (words[stop] == "{}" or words[stop]:find("^%-") ~= nil)
    format, stop = is_recursive and WITH_CONTENTS or format, stop + 1
  end
  return stop, is_rm and format or nil
end

---@param argv string[]
---@return boolean whether it is a `find` whose every `rm` is given just what it finds
function find.covers_rm(argv)
  for at, word in ipairs(argv) do
    local runs_rm = RUNNERS[word:match("^%-(%l+)$")]
      and ("/" .. (argv[at + 1] or "")):sub(-3) == "/rm"
    if runs_rm and not select(2, read_action(argv, at)) then
      return false
    end
  end
  return true
end

---@param words string[]
---@param at integer where the expression begins
---@param verdicts boolean[] of the other programs that it runs, in their order; true if left out
---@return string[]? expression that prints what this one removes, unless that is nothing
---@return integer tests how many such programs there are
local function harmless_expression(words, at, verdicts)
  local expression, removes, tests = {}, false, 0
  while words[at] do
    local name, stop, format = words[at]:match("^%-(%w+)$"), at, nil
    local replacement = { words[at] }
    if name == "delete" or RUNNERS[name] or PRINTERS[name] then
      stop, format = read_action(words, at)
      replacement = format and { "-printf", format } or { "-true" }
    end
    if RUNNERS[name] and not format and words[stop] == ";" then
      tests = tests + 1
      replacement = { verdicts[tests] == false and "-false" or "-true" }
    end
    if tests > 0 and (name == "prune" or name == "quit") then -- one answer must not end another
      replacement = { "-true" }
    elseif name == "delete" then
      table.insert(expression, 1, "-depth") -- which it implies, and which keeps -prune from working
    end
    table.move(replacement, 1, #replacement, #expression + 1, expression)
    at, removes = stop + 1, removes or format ~= nil
  end
  return removes and expression or nil, tests
end

---What other programs will say of a file is not known, so every way that they can answer is tried.
---@param words string[]
---@param at integer where the expression begins
---@return string[]? expression that prints all that this one may remove, unless that is nothing
local function widest_expression(words, at)
  local expression, tests = harmless_expression(words, at, {})
  if not expression or tests == 0 then
    return expression
  elseif tests > MOST_TESTS then
    return { "-printf", WITH_CONTENTS, "-prune" }
  end
  local all = {}
  for bits = 0, (1 << tests) - 1 do
    local verdicts = {}
    for test = 1, tests do
      verdicts[test] = bits >> (test - 1) & 1 == 1
    end
    local one = assert(harmless_expression(words, at, verdicts))
    all[#all + 1] = all[1] and ","
    table.move(one, 1, #one, #all + 1, all)
  end
  return all
end

---@param case agent.Case
---@param start string
---@return boolean whether any of the user's files lies there
local function is_worth_searching(case, start)
  local found = case:stat(start)
  if not found or found.is_temporary then
    return false
  elseif (paths.below(case.request.workspace, found.path) or "") ~= "" then
    case.doubt = "it searches more than the workspace"
    return false
  end
  return found.type == "link" or case.command:originals(found.path)() ~= nil
end

---@param case agent.Case
---@param options string[]
---@param starts string[]
---@param expression string[]
local function remove_matches(case, options, starts, expression)
  local argv, roots = { "find", table.unpack(options) }, {}
  for _, start in ipairs(starts) do
    roots[#roots + 1] = is_worth_searching(case, start) and start or nil
  end
  table.move(roots, 1, #roots, #argv + 1, argv)
  table.move(expression, 1, #expression, #argv + 1, argv)
  local listed = roots[1] and case.command:probe(argv, case.folder)
  local alone, with_contents, is_listed = {}, listed and {} or roots, {}
  for record in (listed or ""):gmatch("[^\0]+") do
    if not is_listed[record] then
      table.insert(record:sub(1, 1) == "r" and with_contents or alone, record:sub(2))
    end
    is_listed[record] = true
  end
  remove(case, with_contents, true)
  remove(case, alone, false)
end

---@param case agent.Case
---@return function? look nil if it removes nothing
function find.read(case)
  local words, options, starts, at = case.words, {}, {}, 1
  while (words[at] or ""):find("^%-[HLP]$") do
    options[#options + 1], at = words[at], at + 1
  end
  while words[at] and not words[at]:find("^[-(!]") do
    starts[#starts + 1], at = words[at], at + 1
  end
  local expression = widest_expression(words, at)
  return expression
    and function()
      if not case.is_vague then
        remove_matches(case, options, starts[1] and starts or { "." }, expression)
      end
    end
end

return find
