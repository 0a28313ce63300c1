-- A client of `luaexec serve` and `luaexec mcp`. It reads only while a test waits for a message.
local lu = require "luaunit"
local scene = require "support.scene"

local core = require "luaexec.core"
local loop = require "luaexec.base.loop"
local process = require "luaexec.process"
local tables = require "luaexec.base.tables"

local json = core.json

local Server = {}
Server.__index = Server

function Server:write(text)
  assert(loop.write(self.input, text))
end

-- Returns the request's id.
function Server:send(method, params)
  self.sent = self.sent + 1
  local request = { jsonrpc = "2.0", id = self.sent, method = method, params = params }
  self:write(json.encode(request) .. "\n")
  return self.sent
end

function Server:notify(method, params)
  self:write(json.encode({ jsonrpc = "2.0", method = method, params = params }) .. "\n")
end

-- Answers a request of the server's.
function Server:respond(request, result)
  self:write(json.encode({ jsonrpc = "2.0", id = request.id, result = result }) .. "\n")
end

-- The next message, or nil once the server has closed its output.
function Server:receive()
  local pieces = {}
  while true do
    local newline = self.unread:find("\n", 1, true)
    pieces[#pieces + 1] = self.unread:sub(1, newline)
    if newline then
      self.unread = self.unread:sub(newline + 1)
      return json.decode(table.concat(pieces))
    end
    self.unread = loop.read(self.output) or ""
    if self.unread == "" then
      return nil
    end
  end
end

-- The reply to one request. Other replies are kept, and so are notifications.
function Server:reply(id)
  while not self.replies[id] do
    local message = self:receive()
    lu.assertNotNil(message, "the server has ended")
    if message.method then
      table.insert(self.notifications, message)
    else
      self.replies[message.id] = message
    end
  end
  local reply = self.replies[id]
  self.replies[id] = nil
  return reply
end

function Server:result(id)
  local reply = self:reply(id)
  lu.assertNil(reply.error, json.encode(reply.error))
  return reply.result
end

function Server:call(method, params)
  return self:result(self:send(method, params))
end

-- The error of a request that has to get one.
function Server:refusal(method, params)
  local reply = self:reply(self:send(method, params))
  lu.assertNil(reply.result)
  return reply.error
end

function Server:run(command, fields)
  return self:call("run", tables.overlay({ command = command }, fields))
end

function Server:tool(name, arguments, approved)
  return self:call("tool", { name = name, arguments = arguments, approved = approved })
end

-- As tool(), for a call that has to succeed. Returns its data, then its text.
function Server:uses(name, arguments, approved)
  local reply = self:tool(name, arguments, approved)
  lu.assertTrue(reply.ok, reply.text)
  return reply.data, reply.text
end

-- As tool(), for a call that has to fail with these words. Returns its data.
function Server:refuses(name, arguments, words)
  local reply = self:tool(name, arguments)
  lu.assertFalse(reply.ok, reply.text)
  lu.assertStrContains(reply.text, words)
  return reply.data
end

-- Ends the server's input, and returns how the server ended.
function Server:finish()
  self.input:close()
  return self.process:wait()
end

local function slurp(path)
  local file <close> = io.open(path)
  return file and file:read("a") or ""
end

function Server:pid()
  scene.eventually("the server's start", function()
    return slurp(self.pid_file):find("\n")
  end)
  return math.tointeger(tonumber(slurp(self.pid_file)))
end

-- What the server holds. `memory` and `peak` are in KiB.
function Server:footprint()
  local pid = self:pid()
  local folder = "/proc/" .. pid
  local status, children = slurp(folder .. "/status"), 0
  for name in pairs(core.files.list("/proc")) do
    local parent = name:find("^%d+$") and slurp("/proc/" .. name .. "/stat"):match(".*%) . (%d+)")
    children = children + (tonumber(parent) == pid and 1 or 0)
  end
  local descriptors, namespaces = 0, 0
  for name in pairs(assert(core.files.list(folder .. "/fd"))) do
    local target = core.files.read_link(folder .. "/fd/" .. name) or ""
    local is_namespace = target:find("^user:") or target:find("^net:")
    namespaces = namespaces + (is_namespace and 1 or 0)
    descriptors = descriptors + (is_namespace and 0 or 1)
  end
  return {
    descriptors = descriptors,
    namespaces = namespaces,
    children = children,
    mounts = select(2, slurp(folder .. "/mountinfo"):gsub("\n", "")),
    memory = tonumber(status:match("VmRSS:%s*(%d+)")),
    peak = tonumber(status:match("VmHWM:%s*(%d+)")),
  }
end

-- The footprint once it has stopped changing: a keeper is reaped after its reply is sent.
function Server:at_rest()
  self:call("cancel", { id = "nothing" })
  local now = self:footprint()
  for _ = 1, 150 do
    local before = now
    loop.sleep(0.2)
    now = self:footprint()
    if now.descriptors == before.descriptors and now.children <= 1 then
      return now
    end
  end
  lu.fail("the server never came to rest: " .. json.encode(now))
end

-- The one keeper that is kept ready has two namespaces, once the kernel has made them.
function Server:returns_to(before)
  local now = self:at_rest()
  -- Beyond what it had, it may hold one sandbox: a keeper, its socket and pidfd, and a lock.
  local standing_by = now.children - before.children
  lu.assertTrue(
    now.descriptors <= before.descriptors + 3 * math.max(standing_by, 0),
    json.encode({ before, now })
  )
  lu.assertTrue(now.namespaces <= 2)
end

-- `options` may have frontend, flags, env, `prelude` (shell text) and `program` (an argv).
return function(test, policy, options)
  options = options or {}
  local self = setmetatable({ sent = 0, unread = "", replies = {}, notifications = {} }, Server)
  self.pid_file = ("%s/pid-%x"):format(test.root, math.random(0))
  local script = (options.prelude or ":") .. '; echo $$ >"$0"; exec "$@"'
  local argv = { "bash", "-c", script, self.pid_file }
  tables.append(argv, options.program or { scene.program })
  tables.append(tables.append(argv, { options.frontend or "serve" }), options.flags)
  local input, stdin = core.pipe("write")
  local output, stdout = core.pipe("read")
  self.process = assert(process.spawn({
    argv = tables.append(argv, { test:policy(policy) }),
    cwd = test.workspace,
    env = tables.overlay(test.env, options.env),
    stdin = stdin,
    stdout = stdout,
    stderr = 2,
    limits = {},
    timeout = 600,
    grace = 1,
  }))
  stdin:close()
  stdout:close()
  self.input, self.output = input, output
  test:defer(function()
    input:close()
    output:close()
    self.process:wait()
  end)
  return self
end
