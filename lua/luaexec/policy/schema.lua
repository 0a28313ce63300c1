-- Every field that a policy may have, and what it is when no policy names it.
local process = require "luaexec.process.settings"
local sandbox = require "luaexec.sandbox.settings"
local shape = require "luaexec.base.shape"

---@class CaptureSettings
---@field limit integer
---@field keep "both"|"head"|"tail"
---@field merge boolean
---@field redact boolean
---@field stream boolean

---@class EnvSettings
---@field inherit "all"|"core"|"none"
---@field secrets "drop"|"keep"
---@field remove string[]
---@field keep string[]
---@field set table<string, string|false>

---@class Settings
---@field shell string|string[]|false|nil
---@field env EnvSettings
---@field stdin boolean
---@field seed boolean
---@field pipe_hints boolean
---@field rules table[]
---@field default Decision
---@field opaque Decision
---@field wrappers string[]
---@field examples table<Decision, string[]>
---@field sandbox SandboxSettings|false
---@field limits Limits
---@field timeout number|false
---@field max_timeout number|false|nil
---@field idle_timeout number|false
---@field grace number
---@field capture CaptureSettings
---@field tools { max_sessions: integer, session_timeout: number|false, image_limit: integer }
---@field audit string|false

local schema = {}

local DECISION = shape.choice("allow", "ask", "deny")

---@type Shape
local PATTERN = {
  expected = 'a pattern, such as "git push"',
  accept = function(value)
    local problem = type(value) == "string" and require("luaexec.rules").problem(value)
    return not problem and shape.text.accept(value) or nil, problem or nil
  end,
}

local RULE = shape.record({
  allow = PATTERN,
  ask = PATTERN,
  deny = PATTERN,
  reason = shape.text,
  when = shape.callback,
}, function(rule)
  local count = (rule.allow and 1 or 0) + (rule.ask and 1 or 0) + (rule.deny and 1 or 0)
  return count ~= 1 and "needs exactly one of allow, ask and deny" or nil
end)
RULE.literal = true

local EXAMPLES = shape.list(shape.text)

local CAPTURE = shape.record({
  limit = shape.size,
  keep = process.keep,
  merge = shape.boolean,
  redact = shape.boolean,
  stream = shape.boolean,
})

schema.shape = shape.record({
  extends = shape.name,
  shell = shape.or_false(shape.either(process.argv, shape.name)),
  env = shape.record({
    inherit = shape.choice("all", "core", "none"),
    secrets = shape.choice("drop", "keep"),
    remove = shape.list(shape.name, true),
    keep = shape.list(shape.name),
    set = shape.map(process.variable_name, shape.or_false(process.variable_value)),
  }),
  stdin = shape.boolean,
  seed = shape.boolean,
  pipe_hints = shape.boolean,
  rules = shape.list(RULE),
  default = DECISION,
  opaque = DECISION,
  wrappers = shape.list(PATTERN, true),
  examples = shape.record({ allow = EXAMPLES, ask = EXAMPLES, deny = EXAMPLES }),
  sandbox = shape.or_false(sandbox.shape),
  limits = process.limits,
  timeout = process.time,
  max_timeout = process.time,
  idle_timeout = process.time,
  grace = process.grace,
  capture = CAPTURE,
  tools = shape.record({
    max_sessions = shape.count,
    session_timeout = process.time,
    image_limit = shape.size,
  }),
  audit = shape.or_false(sandbox.path),

  before = shape.callback,
  decide = shape.callback,
  run = shape.callback,
  success = shape.callback,
  after = shape.callback,
})

---@type Settings
schema.DEFAULTS = {
  env = { inherit = "all", secrets = "drop", remove = {}, keep = {}, set = {} },
  stdin = true,
  seed = false,
  pipe_hints = false,
  rules = {},
  default = "allow",
  opaque = "ask",
  wrappers = {},
  examples = {},
  sandbox = sandbox.defaults(),
  limits = {},
  timeout = 30,
  idle_timeout = false,
  grace = process.DEFAULT_GRACE,
  capture = {
    limit = process.DEFAULT_CAPTURE,
    keep = "both",
    merge = false,
    redact = true,
    stream = true,
  },
  tools = { max_sessions = 64, session_timeout = 3600, image_limit = 20 << 20 },
  audit = false,
}

return schema
