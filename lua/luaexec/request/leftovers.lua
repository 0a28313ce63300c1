-- What becomes of the processes that outlive a command's first, and what its result says of them.
local capture = require "luaexec.process.capture"
local lazy = require "luaexec.base.lazy"
local text = require "luaexec.base.text"
local units = require "luaexec.base.units"

local consent = lazy "luaexec.request.consent"
local new_job = lazy "luaexec.request.job"

local leftovers = {}

-- What tools start unasked. A build server that stayed would do the next command's work with this
-- one's rights, where no question or approval could reach it.
local HELPERS = {
  "GradleDaemon",
  "KotlinCompileDaemon",
  "mvnd%.home",
  "^bazel%(",
  "^%S*sccache$",
  "VBCSCompiler",
  "MSBuild%.dll.*/nodeReuse:true",
  "nx/src/daemon/server",
  "^%S*watchman",
  "^%S*%f[%w]git .*%-%-auto",
  "^%S*%f[%w]git .*fsmonitor%-%-daemon",
  "^%S*gpg%-agent",
  "^%S*dirmngr",
  "^%S*keyboxd",
  "%*%* telemetry %*%*",
}

local MOST_NAMED, LONGEST_NAME = 3, 80

local ENDED = "ended with the command, though still running: %s; "
local GOES_ON = "still running in the background: %s. That may go on for %s, unless it is killed "
  .. "or the user runs `luaexec stop %s`"
local BY_POLICY = "the policy's `background` would let it go on"
local IMPOSSIBLE = "nothing goes on after a signal, during a question, in a transaction, or "
  .. "without a supervisor"
local APPROVED = "an approval ends with its command, so start it in a command of its own"
local TERMINAL = "it could read your terminal, so give luaexec </dev/null"

---@param line string
---@return boolean
local function is_helper(line)
  for _, pattern in ipairs(HELPERS) do
    if line:find(pattern) then
      return true
    end
  end
  return false
end

---@param found Leftovers
---@param secrets core.Secrets?
---@return string? nil if they are all helpers
local function name(found, secrets)
  local names, more = {}, found.count - #found
  for _, line in ipairs(found) do
    if not is_helper(line) and #names < MOST_NAMED then
      local shown = capture.redact(line:match("^.*%S") or "", secrets) -- a title may be padded
      names[#names + 1] = ("`%s`"):format(text.excerpt(shown, LONGEST_NAME))
    elseif not is_helper(line) then
      more = more + 1
    end
  end
  names[#names + 1] = more > 0 and more .. " more" or nil
  return names[1] and table.concat(names, ", ")
end

---@param context Context
---@param plan Plan
---@return string? why nothing of this command may go on
local function obstacle(context, plan)
  if not plan.background then
    return BY_POLICY
  elseif context.transaction or context.eval.request.kind == "seed" then
    return IMPOSSIBLE
  elseif consent.has_more_for_once(context) then
    return APPROVED
  elseif context.caller.reads_terminal and not plan.tty and plan.stdin == nil then
    return TERMINAL
  end
end

---@param context Context
---@param plan Plan
---@param found Leftovers
---@return Job?
function leftovers.find_heir(context, plan, found)
  return name(found) and not obstacle(context, plan) and new_job(context, plan) or nil
end

---@param context Context
---@param plan Plan
---@param process Process
---@param result Result
function leftovers.explain(context, plan, process, result)
  local names, job = name(assert(process.leftovers), context:secrets(plan.env)), process.heir
  ---@cast job Job?
  if job then
    local time = units.format_duration(plan.background --[[@as number]])
    local output = job.output and (". Its output is in " .. text.printable(job.output)) or ""
    result.background = { id = job.context.id, seconds = plan.background, output = job.output }
    table.insert(result.hints, GOES_ON:format(names, time, job.context.id:sub(1, 8)) .. output)
  elseif names then
    table.insert(result.hints, ENDED:format(names) .. (obstacle(context, plan) or IMPOSSIBLE))
  end
end

return leftovers
