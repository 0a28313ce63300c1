-- spawn, sandbox, timeout and capture as scripts and policies call them: with their options checked.
local capture = require "luaexec.process.capture"
local core = require "luaexec.core"
local handles = require "luaexec.api.handles"
local paths = require "luaexec.base.paths"
local process = require "luaexec.process"
local run = require "luaexec.run"
local schema = require "luaexec.policy.schema"
local shape = require "luaexec.base.shape"
local shapes = require "luaexec.policy.shapes"

local primitives = {}

---@type Shape
local DESCRIPTOR = {
  expected = "an open file or a descriptor's number",
  accept = function(value)
    if io.type(value) == "closed file" then
      return nil, "is a file that has been closed"
    end
    return (io.type(value) or math.type(value) == "integer" and value >= 0) and value or nil
  end,
}

local OUTPUT = shape.either({
  expected = "an lx.capture",
  accept = function(value)
    local object = handles.object(value)
    return capture.is(object) and object or nil
  end,
}, DESCRIPTOR)

local TIMEOUT_OPTIONS = shape.record({ idle = shapes.time, grace = shapes.grace })
local TIMEOUT = shape.extend(TIMEOUT_OPTIONS, { total = shapes.time })

---@type Shape
local SECRET = {
  expected = "a string",
  accept = function(value)
    if type(value) == "string" and #value < 8 then
      return nil, "has fewer than 8 bytes, which is too short to redact"
    end
    return shape.bytes.accept(value)
  end,
}

local CAPTURE = shape.record({
  limit = shape.size,
  keep = schema.shape.fields.capture.fields.keep,
  secrets = shape.list(SECRET),
})

local SPAWN = shape.record({
  argv = shapes.argv,
  cwd = shape.name,
  env = shapes.env,
  stdin = shape.or_false(shape.either(shape.bytes, DESCRIPTOR)),
  stdout = OUTPUT,
  stderr = OUTPUT,
  tty = shape.boolean,
  sandbox = shape.or_false(schema.placed_sandbox),
  timeout = shape.either(TIMEOUT, shapes.time),
  limits = schema.shape.fields.limits,
}, function(options)
  if options.tty and options.stdout and not capture.is(options.stdout) then
    return "has tty, so its stdout must be an lx.capture"
  elseif options.tty and options.stdin and type(options.stdin) ~= "string" then
    return "has tty, so its stdin must be text"
  end
  local heard = options.tty or capture.is(options.stdout) or capture.is(options.stderr)
  if type(options.timeout) == "table" and options.timeout.idle and not heard then
    return "has an idle timeout, so it needs an lx.capture to listen to"
  end
  return not options.argv and "needs an argv" or nil
end)

---Where relative paths start: a request's workspace, or else the current folder.
---@param context Context?
---@return string?
local function base_folder(context)
  return context and context.eval.request.workspace
end

---@param options table
---@return Capture
local function new_capture(options)
  return capture.new({
    limit = options.limit or schema.DEFAULTS.capture.limit,
    keep = options.keep or "both",
    secrets = options.secrets and core.secrets(options.secrets),
  })
end

---@param options table?
---@return table handle
function primitives.capture(_, options)
  options = shape.check(CAPTURE, options or {}, "", { source = "lx.capture" })
  return handles.capture(new_capture(options))
end

---@param context Context?
---@param options table?
---@return SandboxSettings
function primitives.sandbox(context, options)
  options = shape.check(schema.placed_sandbox, options or {}, "", { source = "lx.sandbox" })
  return schema.complete_sandbox(options, base_folder(context))
end

---@param total number|string|false
---@param options table?
---@return table
function primitives.timeout(_, total, options)
  local how = { source = "lx.timeout" }
  local timeout = shape.check(TIMEOUT_OPTIONS, options or {}, "", how)
  timeout.total = shape.check(shapes.time, total, "the time", how)
  return timeout
end

---@param context Context?
---@param options table
---@return ProcessSpec
local function process_spec(context, options)
  local spec = shape.check(SPAWN, options, "", { source = "lx.spawn" })
  local timeout = type(spec.timeout) == "table" and spec.timeout or { total = spec.timeout }
  spec.timeout, spec.idle_timeout = timeout.total, timeout.idle
  spec.grace = timeout.grace or schema.DEFAULTS.grace
  spec.sandbox = spec.sandbox and schema.complete_sandbox(spec.sandbox, base_folder(context))
  if context and spec.sandbox then
    spec.sandbox.network = context.eval:bind_allow(spec.sandbox.network)
  end
  if context and context.is_running then
    spec.sandbox = context:restrict(spec.sandbox)
  end
  local base = spec.sandbox and spec.sandbox.workspace or base_folder(context)
  spec.cwd = paths.folder(spec.cwd or ".", base, "the working folder")
  spec.env, spec.limits = spec.env or core.environment(), spec.limits or {}
  spec.tty = spec.tty and process.USUAL_WINDOW or nil
  if spec.tty then
    spec.stdin, spec.stdout = spec.stdin or "", spec.stdout or new_capture({})
    spec.stderr = spec.stderr or spec.stdout
  end
  return spec
end

-- The event loop holds a process while it runs, so only the end of the Lua state can collect one.
-- That runs the newest finalizers first, while the process still has its descriptors.
local CLOSER = {
  __gc = function(closer)
    closer.process:order("kill")
    closer.process.watcher.done:wait(core.now() + 5) -- the script's error may have ended that
  end,
}

---@param context Context?
---@param options table
---@return table? handle nil if the command did not start
---@return string? message
---@return integer? errno
function primitives.spawn(context, options)
  local spec = process_spec(context, options)
  local running, failure
  if context then
    running, failure = context:spawn(spec)
  else
    running, failure = run.spawn(spec)
  end
  if failure then
    return nil, failure.message, failure.errno
  end
  ---@cast running Process
  running.closer = not context and setmetatable({ process = running }, CLOSER) or nil
  return handles.process(running)
end

return primitives
