-- Results, and the words that explain them.
local core = require "luaexec.core"
local lazy = require "luaexec.base.lazy"
local loop = require "luaexec.base.loop"
local shape = require "luaexec.base.shape"
local tables = require "luaexec.base.tables"

local text = lazy "luaexec.base.text"

---"unknown" is only in the records of a wrapped agent's command, which is not luaexec's child.
---@alias Status "ok"|"failed"|"timeout"|"denied"|"ask"|"skipped"|"cancelled"|"error"|"unknown"

---@class Blocked
---@field kind "write"|"exec"|"connect"
---@field target string an absolute path, a command, or HOST:PORT
---@field program string

---@class Result
---@field id? string the request's, once it is over
---@field status Status
---@field ok boolean
---@field message? string
---@field exit_code? integer
---@field signal? integer
---@field stdout string
---@field stderr string
---@field stdout_bytes integer
---@field stderr_bytes integer
---@field truncated boolean
---@field redactions integer
---@field duration_ms integer
---@field usage? { cpu_ms: integer, max_rss_bytes: integer }
---@field limit? string
---@field sandbox? { engine: string, degraded: string[] }
---@field tampered? string[]
---@field background? { id: string, seconds: number, output: string? } what it has left running
---@field blocked Blocked[]
---@field hints string[]
---@field changes? Change[]
---@field more_changes? integer how many `changes` leaves out
---@field diff? string of a host's dry run
---@field diff_truncated? boolean
---@field undoable? boolean whether the history kept all that it changed
---@field undone? string[] of an undo: the ids that it takes back
---@field data? any

local result = {}

result.REDACTED = "the output is altered: capture.redact has replaced secrets in it with [REDACTED]"

-- Of a history's, since a result may reach a model.
result.MOST_CHANGES = 200

result.STATUS =
  shape.choice("ok", "failed", "timeout", "denied", "ask", "skipped", "cancelled", "error")

---@param self Result
---@param status Status
---@param message string?
---@return Result
function result.settle(self, status, message)
  self.status, self.ok, self.message = status, status == "ok", message
  return self
end

---The result of a request for which nothing ran.
---@param status Status
---@param message string?
---@return Result
function result.new(status, message)
  local self = { stdout = "", stderr = "", stdout_bytes = 0, stderr_bytes = 0, truncated = false }
  self.redactions, self.duration_ms, self.hints = 0, 0, core.json.list()
  self.blocked = core.json.list()
  return result.settle(self, status, message)
end

---For a hook to have. A transaction's changes may be very many.
---@param self Result
---@return Result
function result.copy(self)
  local copy =
    tables.deep_copy(tables.overlay(self, { changes = self.changes and core.json.list() }))
  for index, change in ipairs(self.changes or {}) do
    loop.share()
    copy.changes[index] = tables.deep_copy(change)
  end
  return copy
end

---How the command ended, if that was not with 0.
---@param self Result|Outcome
---@return string?
function result.ending(self)
  local limit = self.limit and (", at its limits.%s"):format(self.limit) or ""
  if self.signal then
    local name = core.signal_name(self.signal)
    name = name and (" (SIG%s)"):format(name) or ""
    return ("the command was killed by signal %d%s%s"):format(self.signal, name, limit)
  end
  return self.exit_code ~= 0 and ("the command exited with %s%s"):format(self.exit_code, limit)
    or nil
end

---@param tampering Tampering
---@return string
function result.describe_tampering(tampering)
  local listed = table.move(tampering.paths, 1, 10, 1, {})
  local more = #tampering.paths > #listed and (" and %d more"):format(#tampering.paths - #listed)
  local message = "protected paths changed: " .. table.concat(listed, ", ") .. (more or "")
  if tampering.problems[1] then
    message = message .. "; not all could be put back: " .. tampering.problems[1]
  else
    message = message .. "; they were put back"
  end
  local kept = tampering.displaced and "; the displaced versions are in " .. tampering.displaced
  return text.printable(message .. (kept or ""))
end

return result
