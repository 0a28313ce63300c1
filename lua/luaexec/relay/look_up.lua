-- Looks up a name that luaexec has allowed.
local core = require "luaexec.core"
local loop = require "luaexec.base.loop"
local start_look_up = require "luaexec.relay.names"

---@param channel Channel
---@param call { name: string, seconds: number }
return function(channel, call)
  local answer <close> = assert(start_look_up(call.name))
  if not loop.wait({ fd = answer, deadline = core.now() + call.seconds }) then
    return channel:send({ problem = "the look-up timed out" })
  end
  local text, addresses = "", core.json.list()
  repeat
    local piece = loop.read(answer)
    text = text .. (piece or "")
  until not piece
  for line in text:gmatch("([^\n]+)\n") do
    addresses[#addresses + 1] = line
  end
  channel:send({ addresses = addresses, problem = text:match("^!(.*)") })
end
