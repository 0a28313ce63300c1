local capture = require "luaexec.process.capture"
local core = require "luaexec.core"
local fail = require "luaexec.base.fail"
local process = require "luaexec.process"
local tables = require "luaexec.base.tables"
local text = require "luaexec.base.text"

---Runs one of the user's own programs to its end, unconfined. Raises if it cannot start.
---@param argv string[]
---@param more table? fields of the ProcessSpec
---@return integer? exit_code
---@return string stdout
---@return string stderr its end
return function(argv, more)
  local spec = { argv = argv, cwd = "/", env = core.environment(), timeout = 20, grace = 1 }
  spec.stdout = capture.new({ limit = 16 << 20, keep = "head" })
  spec.stderr, spec.limits = capture.new({ limit = 1 << 10, keep = "tail" }), {}
  local running <close>, failure = process.spawn(tables.overlay(spec, more))
  if not running then
    fail("%s could not start: %s", text.printable(argv[1]), assert(failure).message)
  end
  return assert(running):wait().exit_code, spec.stdout:text(), spec.stderr:text()
end
