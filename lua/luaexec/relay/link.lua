-- The two ends of a connection, and the way to luaexec, which judges it.
local core = require "luaexec.core"
local format_refusal = require "luaexec.net.refusal"
local loop = require "luaexec.base.loop"
local new_swaps = require "luaexec.relay.swap"
local task_group = require "luaexec.base.task_group"

---What luaexec says of a connection that it has allowed.
---@class RelayTerms: Target
---@field alias? string another name for the host, which the client may have meant
---@field loans Loan[]
---@field loans_change? boolean so that they have to be asked for before each request
---@field patience number seconds of silence, once one side has finished
---@field upstream? { host: string, is_tls: boolean, login: string?, is_tunnel: boolean }

---What the relay tells luaexec: the counts so far, and one of the others.
---@class RelayReport
---@field sent? integer
---@field received? integer
---@field problem? string an error in the relay
---@field target? string what the client asks for
---@field is_tunnel? boolean with that
---@field refusal? Refusal for luaexec to answer with; only before the connection is open
---@field question? RelayQuestion
---@field renewal? Renewal
---@field wants_loans? true
---@field hint? string
---@field is_abandoned? boolean the client has finished or left, and the server has not
---@field is_over? boolean

---@class RelayLink
---@field channel Channel
---@field client Stream
---@field server Stream once luaexec has allowed the connection, as are the terms
---@field terms RelayTerms
---@field echoes Swaps what must not reach the client
---@field proxy_login? string for each request, where the server is a proxy
---@field reply? { message: table?, came: Latch } that is awaited from luaexec
---@field is_reused? boolean a request has been answered on it
---@field helpers TaskGroup
local Link = {}
Link.__index = Link

local LINGER = 1 -- seconds for a client to take its refusal

---@param report table
function Link:tell(report)
  report.sent, report.received = self.server and self.server.written or 0, self.client.written
  self.channel:send(report)
end

---@param report RelayReport
---@return table
function Link:ask(report)
  self.reply = { came = loop.latch() }
  self:tell(report)
  self.reply.came:wait()
  return self.reply.message
end

---Takes luaexec's replies, until it drops the connection.
function Link:listen()
  for message in self.channel.receive, self.channel do
    self.reply.message = message
    self.reply.came:set()
  end
end

---Ends the connection with an answer of the relay's own.
---@param refusal Refusal
function Link:refuse(refusal)
  if refusal.hint then
    self:tell({ hint = refusal.reason })
  end
  self.client:say(format_refusal(refusal))
  self.client:finish()
end

function Link:linger()
  self.client:discard(core.now() + LINGER)
end

---Waits until either side has something to say, or has ended.
---@return boolean is_clients_turn
function Link:await_either()
  local waits <close>, spoken = task_group(), loop.latch()
  for _, side in ipairs({ self.client, self.server }) do
    waits:spawn(function()
      side:await()
      spoken:set()
    end)
  end
  spoken:wait()
  return self.client.buffer ~= "" and self.server.buffer == "" and not self.server.ending
end

---A peer that has left looks like one that has only finished sending, so silence has to decide.
---@param done Latch
---@param to Stream
function Link:await_while_moving(done, to)
  repeat
    local before = to.written
  until done:wait(core.now() + self.terms.patience) or to.written == before
end

---Waits for the server's side to be done, but not for ever once the client's is.
---@param either Latch set when one of them is
---@param answer Task
function Link:await_answer(either, answer)
  either:wait()
  if not answer.done.is_set then
    self:tell({ is_abandoned = true })
    self:await_while_moving(answer.done, self.client)
  end
end

---Carries bytes both ways until both have ended.
---@param pass_down? fun(from: Stream, to: Stream): boolean for the server's, if they need a look
function Link:tunnel(pass_down)
  local client, server = self.client, self.server
  local directions <close>, either, is_whole = task_group(), loop.latch(), false
  local up = directions:spawn(function()
    client:pass(server)
    server:finish()
    either:set()
  end)
  local down = directions:spawn(function()
    is_whole = (pass_down or server.pass)(server, client)
    either:set()
  end)
  self:await_answer(either, down)
  if is_whole then -- half an answer must not pass for a whole one
    client:finish()
    self:await_while_moving(up.done, server)
  end
end

---@param problem any the error that ends it, if one does
function Link:__close(problem)
  self.helpers:close()
  local _ <close> = self.client
  local _ <close> = self.server
  self:tell({ is_over = true, problem = problem and tostring(problem) })
end

---@param channel Channel
---@param client Stream
---@return RelayLink
return function(channel, client)
  local self = { channel = channel, client = client, echoes = new_swaps(), helpers = task_group() }
  return setmetatable(self, Link)
end
