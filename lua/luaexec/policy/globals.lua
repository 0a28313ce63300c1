-- The world that a policy's code runs in. A policy is trusted: this stops accidents, not attacks.
local loop = require "luaexec.base.loop"
local meter = require "luaexec.base.meter"
local tables = require "luaexec.base.tables"
local worker = require "luaexec.base.worker"

local globals = {}

local BASIC = [[
  _VERSION assert error getmetatable ipairs next pairs pcall rawequal rawget rawlen rawset select
  tonumber tostring type
]]

-- Steps of a C function, which no hook can interrupt, that are sure to take well under a second.
local SAFE_STEPS = 1e8

---No hook can interrupt a C function, so a call that might never return is tried in a worker.
---@param call function
---@param ... any
local function try_in_worker(call, ...)
  local account, arguments = meter.running(), table.pack(...)
  local function try()
    assert(account).budget:kill_when_spent()
    pcall(call, table.unpack(arguments, 1, arguments.n))
    return true
  end
  if account and not meter.free(worker.call)(try) then
    account.budget:exhaust()
    error("over budget", 0)
  end
end

---How far a pattern could backtrack: the ways to share the subject out among its repetitions.
---@param subject string
---@param pattern string
---@return number
local function worst_steps(subject, pattern)
  local shapes = pattern:gsub("%%[^b%d]", "x"):gsub("%b[]", "x"):gsub("[*+]%)*$", "")
  local _, choices = shapes:gsub("[*+?%%-]", "")
  local steps = #pattern
  for choice = 1, choices + (pattern:find("^^") and 0 or 1) do
    steps = steps * (#subject + choice) / choice
  end
  return steps
end

---@param search function
---@param trial fun(subject: string, pattern: string, ...: any) does the same work, with no effects
---@return function
local function with_trial(search, trial)
  local tried = {} -- so that a loop over one text pays once
  return function(subject, pattern, ...)
    local long = type(subject) == "string"
      and type(pattern) == "string"
      and #subject + #pattern > 30
    if long and tried[pattern] ~= #subject and worst_steps(subject, pattern) > SAFE_STEPS then
      try_in_worker(trial, subject, pattern, ...)
      tried[pattern] = #subject
    end
    return search(subject, pattern, ...)
  end
end

---@param subject string
---@param pattern string
local function match_all(subject, pattern)
  string.gsub(subject, pattern, {})
end

---@return table
local function string_library()
  local library = tables.copy(string)
  library.dump = nil
  library.find = with_trial(string.find, string.find)
  library.match = with_trial(string.match, string.match)
  library.gmatch = with_trial(string.gmatch, match_all)
  library.gsub = with_trial(string.gsub, match_all)
  function library.rep(text, count, separator)
    return text == "" and (separator or "") == "" and "" or string.rep(text, count, separator)
  end
  return library
end

---@return table
local function table_library()
  local library = tables.copy(table)
  function library.move(list, first, last, ...)
    if (last + 0.0) - first > SAFE_STEPS / 100 then
      try_in_worker(table.move, list, first, last, ...)
    end
    return table.move(list, first, last, ...)
  end
  return library
end

---A request runs in a coroutine of the event loop's, which nobody would resume.
---@return table
local function coroutine_library()
  local library = tables.copy(coroutine)
  function library.isyieldable(...)
    local task = loop.current()
    return not (task and task.thread == (... or coroutine.running())) and coroutine.isyieldable(...)
  end
  function library.yield(...)
    if not library.isyieldable() then
      error("attempt to yield from outside a coroutine of the policy's", 2)
    end
    return coroutine.yield(...)
  end
  return library
end

---Standard output may be carrying JSON.
---@param ... any
local function print_to_stderr(...)
  local words = table.pack(...)
  for index = 1, words.n do
    words[index] = tostring(words[index])
  end
  io.stderr:write(table.concat(words, "\t"), "\n")
end

---@param value table
---@param metatable table?
---@return table
local function set_metatable(value, metatable)
  if type(metatable) == "table" and rawget(metatable, "__gc") then
    error("a policy cannot have a __gc metamethod, which nothing could interrupt", 2)
  end
  return setmetatable(value, metatable)
end

---A handler runs with hooks off when a hook raised the error.
---@param work function
---@param handler function
---@param ... any
local function call_with_handler(work, handler, ...)
  return xpcall(work, function(problem)
    return meter.breached() and problem or handler(problem)
  end, ...)
end

---A word that lacks its quotes would be nil, and `default = deny` would then allow everything.
---@param world table
---@param chunk function a policy's file; the functions in it may still test for a global
function globals.insist_on_names(world, chunk)
  local function undefined(_, name)
    if debug.getinfo(2, "f").func == chunk then
      error(("%s is not defined; a string is written in quotes, as %q"):format(name, name), 2)
    end
  end
  setmetatable(world, { __index = undefined })
end

---@return table
function globals.new()
  local world = {
    coroutine = coroutine_library(),
    io = {
      open = io.open,
      lines = io.lines,
      type = io.type,
      stdout = io.stderr,
      stderr = io.stderr,
    },
    math = tables.copy(math),
    os = {
      clock = os.clock,
      date = os.date,
      difftime = os.difftime,
      getenv = os.getenv,
      time = os.time,
    },
    print = print_to_stderr,
    setmetatable = set_metatable,
    string = string_library(),
    table = table_library(),
    utf8 = tables.copy(utf8),
    xpcall = call_with_handler,
  }
  for name in BASIC:gmatch("%S+") do
    world[name] = _G[name]
  end
  function world.io.write(...)
    return io.stderr:write(...)
  end
  function world.load(chunk, name, _, env)
    -- The meter interrupts only code whose name starts with "@".
    return load(chunk, "@" .. (name or "(load)"):gsub("^[@=]", ""), "t", env or world)
  end
  world._G = world
  return world
end

return globals
