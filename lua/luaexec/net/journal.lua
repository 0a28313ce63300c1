-- What a proxy has to tell: hints for the result, and connections for the audit record.
local core = require "luaexec.core"
local tables = require "luaexec.base.tables"

---@alias ConnectionOutcome "connected"|"refused"|"failed"

---@class ConnectionRecord
---@field outcome ConnectionOutcome
---@field host? string absent, like the port, where it stands for all the rest
---@field port? integer
---@field address? string that was connected to
---@field via? string the host's own proxy, whose address that then is
---@field reason? string why there was no connection
---@field program? string the first that was refused
---@field count integer
---@field sent integer bytes to the server
---@field received integer bytes to the command

---@class CredentialUse
---@field name string the credential's
---@field outcome "used"|"refused"
---@field host? string absent, like the next three, where it stands for all the rest
---@field port? integer
---@field method? string
---@field path? string without the query
---@field count integer

---@class NetJournal
---@field uses CredentialUse[]
---@field use_by_key table<string, CredentialUse>
---@field hints string[]
---@field connections ConnectionRecord[]
---@field by_key table<string, ConnectionRecord>
---@field sizes table<string, integer>
local Journal = {}
Journal.__index = Journal

local MAX_HINTS = 10
local MAX_RECORDS = 100 -- for each outcome, so that refusals cannot crowd out what got through
local MAX_USES, LONGEST_PATH = 1000, 512 -- for each credential, outcome and kind of method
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

---Reads are counted apart, so that an install's thousands cannot crowd out a write.
---@param use CredentialUse
function Journal:add_use(use)
  local group = ("%s %s %s"):format(use.name, use.outcome, use.method == "GET")
  local blank =
    tables.overlay(use, { count = 0, path = use.path and use.path:sub(1, LONGEST_PATH) })
  local key = ("%s %s %s %s %s"):format(group, use.host, use.port, use.method, blank.path)
  if not use.host or not self.use_by_key[key] and (self.sizes[group] or 0) >= MAX_USES then
    key, blank =
      use.name .. " " .. use.outcome, { name = use.name, outcome = use.outcome, count = 0 }
  end
  if not self.use_by_key[key] then
    self.use_by_key[key], self.uses[#self.uses + 1] = blank, blank
    self.sizes[group] = (self.sizes[group] or 0) + 1
  end
  self.use_by_key[key].count = self.use_by_key[key].count + use.count
end

---@return NetJournal
return function()
  local self = { hints = {}, connections = core.json.list(), by_key = {}, sizes = {} }
  self.uses, self.use_by_key = {}, {}
  return setmetatable(self, Journal)
end
