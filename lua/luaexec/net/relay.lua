-- Carries a request that was allowed, and its answer.
local core = require "luaexec.core"
local http = require "luaexec.net.http"
local loop = require "luaexec.base.loop"
local target = require "luaexec.net.target"
local task_group = require "luaexec.base.task_group"

---Returns whether it came to a proper end.
---@alias Direction fun(from: Stream, to: Stream, request: HttpRequest, journal: Journal): boolean?

local MAX_CHUNK_LINE = 4096
local NO_ANSWER = "%s is allowed, but its answer is missing, or is not HTTP"

---@type Direction
local function pass_all(from, to)
  return from:pass(to)
end

---Frames each chunk anew, without extensions or trailers.
---@param client Stream
---@param server Stream
---@return boolean?
local function pass_chunks(client, server)
  repeat
    local size = http.chunk_size(client:read_through("\n", MAX_CHUNK_LINE) or "")
    local passed = size
      and server:write(("%x\r\n"):format(size))
      and (size == 0 or client:pass(server, size) and client:read_through("^\r?\n", 2))
      and server:write("\r\n")
    if not passed then
      return false
    end
  until size == 0
  return true
end

---Exactly one request goes through: whatever follows it has not been checked.
---@type Direction
local function pass_request(client, server, request)
  local body = request.body
  local passed = server:write(http.forwarded_request(request))
  if body == "chunked" then
    passed = passed and pass_chunks(client, server)
  else
    passed = passed and client:pass(server, body --[[@as integer]])
  end
  if not passed then
    server:finish()
  end
  client:discard()
  return passed
end

---@type Direction
local function pass_response(server, client, request, journal)
  repeat
    local head, final = http.forwarded_response(server:read_through("\n\r?\n", http.MAX_HEAD) or "")
    if not head then
      local reason = NO_ANSWER:format(target.format(request.target.host, request.target.port))
      journal:hint(reason)
      return client:say(http.refusal({ status = 502, reason = reason }))
    elseif not client:write(head) then
      return false
    end
  until final
  return server:pass(client)
end

---A peer that has left looks like one that has only finished sending, so silence has to decide.
---@param task Task the direction that is left
---@param to Stream
---@param patience number
local function await_while_moving(task, to, patience)
  repeat
    local before = to.written
  until task.done:wait(core.now() + patience) or to.written == before
end

---@param client Stream
---@param server Stream
---@param request HttpRequest
---@param proxy Proxy
return function(client, server, request, proxy)
  local tunnel, patience = request.method == "CONNECT", proxy.limits.half_closed_seconds
  if tunnel and not request.is_direct and not client:say(http.TUNNEL_OPEN) then
    return
  end
  local directions <close> = task_group()
  local one_ended, answered = loop.latch(), nil
  local up = directions:spawn(function()
    (tunnel and pass_all or pass_request)(client, server, request, proxy.journal)
    server:finish()
    one_ended:set()
  end)
  local down = directions:spawn(function()
    answered = (tunnel and pass_all or pass_response)(server, client, request, proxy.journal)
    one_ended:set()
  end)
  one_ended:wait()
  proxy.unclaimed[down] = not down.done.is_set and core.now() or nil
  await_while_moving(down, client, patience)
  proxy.unclaimed[down] = nil
  if answered then
    client:finish()
    await_while_moving(up, server, patience)
  else
    client:reset_on_close() -- half an answer must not pass for a whole one
  end
end
