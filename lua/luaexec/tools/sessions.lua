-- The shell sessions that a model can come back to.

---@class Sessions
---@field open table<integer, Session>
---@field ending table<Session, true> no longer open, but not gone yet
---@field count integer of the open ones
---@field last_id integer
---@field clock integer
local Sessions = {}
Sessions.__index = Sessions

---@param id integer
---@return Session?
function Sessions:use(id)
  local session = self.open[id]
  if session then
    self.clock = self.clock + 1
    session.used = self.clock
  end
  return session
end

---@param session Session
function Sessions:forget(session)
  if self.open[session.id] then
    self.open[session.id], self.count = nil, self.count - 1
  end
end

---@param session Session
function Sessions:dismiss(session)
  self:forget(session)
  self.ending[session] = true
  session.scope:cancel()
end

---@param session Session
function Sessions:await_end(session)
  session.ended:wait()
  session.unread:discard()
  self.ending[session] = nil
end

---The sessions that are running in a transaction, where they may not see an edit.
---@return integer[] ids
function Sessions:held_back()
  local ids = {}
  for id, session in pairs(self.open) do
    ids[#ids + 1] = not session.result and session.is_held_back and id or nil
  end
  table.sort(ids)
  return ids
end

---The least recently used, of those that have ended if there are any.
---@return Session
function Sessions:most_expendable()
  local chosen, least = nil, math.huge
  for _, session in pairs(self.open) do
    local worth = session.used - (session.result and self.clock or 0)
    if worth < least then
      chosen, least = session, worth
    end
  end
  return assert(chosen)
end

---Gives a session its id, and ends others until there are at most `limit`.
---@param session Session
---@param limit integer
function Sessions:keep(session, limit)
  self.last_id, self.count = self.last_id + 1, self.count + 1
  session.id, self.open[self.last_id] = self.last_id, session
  self:use(session.id)
  while self.count > limit do
    local evicted = self:most_expendable()
    self:dismiss(evicted)
    self:await_end(evicted)
  end
end

---Ends every session, and waits until all their processes are gone.
function Sessions:close()
  local all = {}
  for _, session in pairs(self.open) do
    self:dismiss(session)
  end
  for session in pairs(self.ending) do
    all[#all + 1] = session
  end
  for _, session in ipairs(all) do
    self:await_end(session)
  end
end

---@return Sessions
return function()
  -- An id that a model remembers from an earlier server should name nothing in this one.
  local self = { open = {}, ending = {}, count = 0, clock = 0, last_id = math.random(1000, 90000) }
  return setmetatable(self, Sessions)
end
