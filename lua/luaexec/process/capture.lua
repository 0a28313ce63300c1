-- A command's output: redacted as it comes, and kept in constant memory.
local core = require "luaexec.core"

---@class CaptureOptions
---@field limit integer
---@field keep "both"|"head"|"tail"
---@field secrets? core.Secrets
---@field sink? fun(text: string): boolean? sees all of it, and returns false if it wants no more
---@field spool? Spool gets all of it too

---What a capture's text lacks.
---@class Gap
---@field stream string
---@field marker string which stands in its place
---@field skip integer the bytes before it
---@field size integer
---@field spool? Spool

---@class Capture
---@field buffer core.Capture
---@field sink? fun(text: string): boolean?
---@field spool? Spool
local Capture = {}
Capture.__index = Capture

---@param head string
---@param missing integer
---@return string
local function marker(head, missing)
  local before = (head == "" or head:sub(-1) == "\n") and "" or "\n"
  return ("%s[... %d bytes omitted ...]\n"):format(before, missing)
end

---What was kept, with a marker where something is missing.
---@return string
function Capture:text()
  local head, missing, tail = self.buffer:parts()
  return head .. (missing > 0 and marker(head, missing) or "") .. tail
end

---@param stream string
---@return Gap
function Capture:gap(stream)
  local head, missing = self.buffer:parts()
  local text = marker(head, missing)
  return { stream = stream, marker = text, skip = #head, size = missing, spool = self.spool }
end

---@return { bytes: integer, redactions: integer, truncated: boolean }
function Capture:counts()
  local bytes, redactions, truncated = self.buffer:counts()
  return { bytes = bytes, redactions = redactions, truncated = truncated }
end

local capture = {}

capture.MARKER = "\n?%[%.%.%. %d+ bytes omitted %.%.%.%]\n"

---@param options CaptureOptions
---@return Capture
function capture.new(options)
  local limit, keep = options.limit, options.keep
  local head = keep == "head" and limit or keep == "tail" and 0 or limit // 2
  local buffer = core.capture({
    head = head,
    tail = limit - head,
    secrets = options.secrets,
    streamed = options.sink ~= nil or options.spool ~= nil,
  })
  return setmetatable({ buffer = buffer, sink = options.sink, spool = options.spool }, Capture)
end

---@param value any
---@return boolean
function capture.is(value)
  return getmetatable(value) == Capture
end

---@param text string
---@param secrets core.Secrets?
---@return string
function capture.redact(text, secrets)
  local buffer = core.capture({ secrets = secrets, streamed = true })
  return buffer:add(text) .. buffer:finish()
end

return capture
