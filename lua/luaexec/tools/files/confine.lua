-- Has a file tool's work done in the policy's sandbox, by a second luaexec. The two exchange a
-- line of JSON each way, and the answer may have bytes after it.
local bounds = require "luaexec.tools.files.bounds"
local capture = require "luaexec.process.capture"
local core = require "luaexec.core"
local encode = require "luaexec.base.encode"
local fail = require "luaexec.base.fail"
local lazy = require "luaexec.base.lazy"
local paths = require "luaexec.base.paths"
local plans = require "luaexec.request.plan"
local results = require "luaexec.request.result"
local tables = require "luaexec.base.tables"
local toolkit = require "luaexec.toolkit"

local text = lazy "luaexec.base.text"

---@class Order
---@field work string the module that does it
---@field bounds? Bounds

local confine = {}

local MAX_ANSWER = 1 << 20
local CONTAINERS = tables.set("docker podman")

---@type core.Descriptor?
local program

---@param request table
---@param written string
---@return string
local function in_full(request, written)
  return paths.absolute(written, paths.absolute(request.cwd or ".", request.workspace))
end

---How a policy is shown a path that a model wrote: real, and relative if it is in the workspace.
---@param request table
---@param written string
---@param itself boolean? a link in last place is meant, not what it leads to
---@return string
function confine.path(request, written, itself)
  if written == "" or written:find("\0", 1, true) then
    fail("a path cannot be empty or hold a NUL byte")
  end
  local workspace = request.workspace
  local path = in_full(request, written)
  local real = bounds.locate(path, itself)
  if paths.within(real, workspace) then
    local relative = paths.relative(real, workspace)
    return relative:find("^~") and "./" .. relative or relative
  end
  -- The sandbox has folders of its own there, where the host's links mean nothing.
  local replaced = not paths.within(path, workspace)
    and paths.holder(path, { "/tmp", "/dev", "/proc" })
  return replaced and path or real
end

---The links on the way to a path's folder, as confine.path() names them.
---@param request table
---@param written string
---@return string[]
function confine.links_before(request, written)
  local _, _, links = paths.resolve(paths.parent(in_full(request, written)))
  local named = {}
  for index, link in ipairs(links or {}) do
    named[index] = confine.path(request, link.path, true)
  end
  return named
end

---The request's paths, absolute, as the policy has left them.
---@param context Context
---@param count integer
---@return string[]
function confine.approved_paths(context, count)
  local request, absolute = context.eval.request, {}
  for index, path in ipairs(request.paths or {}) do
    absolute[index] = paths.absolute(path, request.workspace)
    if not utf8.len(absolute[index]) then -- JSON would make another name of it
      local shown = text.printable(absolute[index])
      fail("the real path %s is not UTF-8, which the file tools need; use exec_command", shown)
    end
  end
  return #absolute == count and absolute or fail("the policy changed the number of request.paths")
end

---Only what the program needs in order to load: none of the request's variables.
---@return table<string, string>
local function loader_variables()
  local variables = {}
  for name, value in pairs(core.environment()) do
    variables[name] = (name == "LD_LIBRARY_PATH" or name:find("^%u+SAN_OPTIONS$")) and value or nil
  end
  return variables
end

---A process gets three descriptors and no more, so the program travels in stderr's place.
---@param context Context
---@param order Order
---@param answer Capture
---@return ProcessSpec
local function worker_spec(context, order, answer)
  local sandbox = plans.sandbox(context)
  if sandbox and CONTAINERS[sandbox.engine] then
    fail("the file tools cannot work inside %s; use exec_command", sandbox.engine)
  end
  program = program or toolkit.copy_program()
  order.bounds = sandbox and bounds.of(sandbox) or nil
  return {
    argv = { program and "/proc/self/fd/2" or "/proc/self/exe", "file-worker" },
    cwd = sandbox and "/tmp" or "/",
    env = loader_variables(),
    stdin = table.concat(encode(order)),
    stdout = answer,
    stderr = program,
    sandbox = sandbox,
    limits = tables.copy(context.eval.settings.limits),
    timeout = context.eval.settings.timeout,
    grace = 0,
  }
end

---@param outcome Outcome
---@return Result
local function without_answer(outcome)
  if outcome.cancelled then
    return results.new("cancelled", "the call was cancelled")
  elseif outcome.timed_out then
    return results.new("timeout", "the file tool timed out")
  end
  local why = outcome.error or results.ending(outcome) or "its answer was too long"
  return results.new("error", "the file tool failed in the sandbox: " .. why)
end

---@param outcome Outcome
---@param output Capture
---@param first string how that begins
---@return Result
---@return table? answer
---@return (fun(): string)? attached
local function conclude(outcome, output, first)
  local newline, counts = first:find("\n", 1, true), output:counts()
  local decoded, answer = pcall(core.json.decode, first:sub(1, newline or 0))
  if not decoded or counts.truncated or answer.size ~= counts.bytes - newline then
    return without_answer(outcome)
  end
  local result = results.new(answer.status or answer.problem and "failed" or "ok", answer.problem)
  result.exit_code, result.sandbox = answer.problem and 1 or 0, outcome.sandbox
  result.duration_ms, result.usage = outcome.duration_ms, outcome.usage
  return result,
    result.ok and answer or nil,
    function()
      return output:text():sub(newline + 1)
    end
end

---@param context Context
---@param order Order
---@param room integer? for the bytes after the answer
---@return Result
---@return table? answer if the work was done
---@return (fun(): string)? attached gives those bytes, until the request ends
function confine.perform(context, order, room)
  if context.scope.cancelled.is_set then
    return without_answer({ cancelled = true })
  end
  local first = ""
  local function sink(piece)
    first = first:find("\n", 1, true) and first or first .. piece
  end
  local answer = capture.new({ limit = MAX_ANSWER + (room or 0), keep = "head", sink = sink })
  context.scope:defer(function()
    answer.buffer:clear()
  end)
  local worker, failure = context:spawn(worker_spec(context, order, answer))
  if not worker then
    ---@cast failure -nil
    local hint = failure.kind == "exec" and "; sandbox.read must show luaexec's shared libraries"
    fail("the file tool could not start: %s%s", failure.message, hint or "")
  end
  ---@cast worker -nil
  local outcome = worker:wait()
  return conclude(outcome, answer, first)
end

return confine
