-- What a proxy has to tell: hints for the result, and connections for the audit record.
local core = require "luaexec.core"
local tables = require "luaexec.base.tables"

---@alias ConnectionOutcome "connected"|"refused"|"failed"

---@class ConnectionRecord
---@field outcome ConnectionOutcome
---@field host? string absent, like the port, where it stands for all the rest
---@field port? integer
---@field address? string that was connected to
---@field reason? string why there was no connection
---@field program? string the first that was refused
---@field count integer
---@field sent integer bytes to the server
---@field received integer bytes to the command

---@class Journal
---@field hints string[]
---@field connections ConnectionRecord[]
---@field by_key table<string, ConnectionRecord>
---@field sizes table<ConnectionOutcome, integer>
local Journal = {}
Journal.__index = Journal

local MAX_HINTS = 10
local MAX_RECORDS = 100 -- for each outcome, so that refusals cannot crowd out what got through
local MORE_HINTS = "more connections were refused or failed than are shown here"

---@param hint string
function Journal:hint(hint)
  local count = #self.hints
  if count <= MAX_HINTS and not tables.contains(self.hints, hint) then
    self.hints[count + 1] = count < MAX_HINTS and hint or MORE_HINTS
  end
end

---@param connection ConnectionRecord
---@return ConnectionRecord the one that it is counted in
function Journal:record_for(connection)
  local outcome = connection.outcome
  local key = ("%s %s %s %s"):format(outcome, connection.host, connection.port, connection.address)
  local size, blank = self.sizes[outcome] or 0, connection --[[@as table]]
  if not connection.host or not self.by_key[key] and size >= MAX_RECORDS then
    key, blank = outcome, { outcome = outcome }
  end
  if not self.by_key[key] then
    self.by_key[key] = tables.overlay(blank, { count = 0, sent = 0, received = 0 })
    self.connections[#self.connections + 1] = self.by_key[key]
    self.sizes[outcome] = blank.host and size + 1 or size
  end
  return self.by_key[key]
end

---@param connection ConnectionRecord
function Journal:add(connection)
  local record = self:record_for(connection)
  record.count = record.count + connection.count
  record.sent, record.received =
    record.sent + connection.sent, record.received + connection.received
end

---@return Journal
return function()
  local self = { hints = {}, connections = core.json.list(), by_key = {}, sizes = {} }
  return setmetatable(self, Journal)
end
