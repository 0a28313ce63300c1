-- The methods of `luaexec mcp`, for both eras of the protocol. A client either opens with
-- `initialize`, or says in each request which version it speaks and what it can do.
local catalog = require "luaexec.frontends.mcp.catalog"
local core = require "luaexec.core"
local message = require "luaexec.frontends.rpc.message"
local new_approvals = require "luaexec.frontends.mcp.approvals"
local tables = require "luaexec.base.tables"
local tools = require "luaexec.tools"

---Who is asking.
---@class Client
---@field stateless boolean
---@field capabilities table

local STATELESS = { "2026-07-28" }
local WITH_HANDSHAKE = { "2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05" }

local META = "io.modelcontextprotocol/"
local UNSUPPORTED_VERSION = -32022

local SERVER = { name = "luaexec", version = core.version }
local CAPABILITIES = { tools = {} }

-- The official SDK gives up on a request after 60 s, and hangs up on a message over 10 MiB.
local CLIENT_LIMITS = { longest_wait = 50, largest_reply = 10 << 20 }

---@param params table
---@return Client? client nil if the request does not speak for itself
local function declared_client(params)
  local meta = message.is_object(params._meta) and params._meta or {}
  local version, capabilities = meta[META .. "protocolVersion"], meta[META .. "clientCapabilities"]
  if version == nil or tables.contains(WITH_HANDSHAKE, version) then
    return nil
  elseif not tables.contains(STATELESS, version) then
    local data = { supported = STATELESS, requested = version }
    message.refuse(UNSUPPORTED_VERSION, "this protocol version is not supported", data)
  elseif not message.is_object(capabilities) then
    message.refuse(message.INVALID_PARAMS, "_meta needs " .. META .. "clientCapabilities")
  end
  return { stateless = true, capabilities = capabilities }
end

---The policy does not change while the server runs, but it may judge each moment afresh.
---@param result table
---@return table
local function uncached(result)
  return tables.overlay(result, { ttlMs = 0, cacheScope = "private" })
end

---Some clients show a model only `structuredContent` where there is any, so that has all of the text.
---@param reply ToolReply
---@return table
local function tool_result(reply)
  local url = reply.data.image_url
  if url then
    local type, start = url:match("^data:(.-);base64,()")
    local image = { type = "image", mimeType = type, data = url:sub(start) }
    return { content = { image }, isError = false }
  end
  local content = { { type = "text", text = reply.text } }
  local data = reply.data.status == "ok" and { status = "ok", message = reply.text } or reply.data
  return {
    content = content,
    isError = not reply.ok,
    structuredContent = (reply.ok or data.blocked) and data or nil,
  }
end

---@param engine Engine
---@return table<string, fun(params: table, call: Call, client: Client): table>
local function client_methods(engine)
  local methods, approvals = {}, new_approvals(engine)

  methods["server/discover"] = function()
    local instructions = catalog.instructions(engine)
    return uncached({
      supportedVersions = STATELESS,
      capabilities = CAPABILITIES,
      instructions = instructions,
    })
  end

  methods["tools/list"] = function(_, _, client)
    local result = { tools = catalog.tools(engine) }
    return client.stateless and uncached(result) or result
  end

  methods["tools/call"] = function(params, call, client)
    local name, arguments = params.name, params.arguments or {}
    if type(name) ~= "string" or not message.is_object(arguments) then
      message.refuse(message.INVALID_PARAMS, "tools/call needs a name, and arguments in an object")
    end
    local reply, question = approvals:guide(call, client, function(ask, answer)
      local host = tables.overlay(engine:tool_host(call.scope, answer and true), CLIENT_LIMITS)
      host.ask, host.answer = ask, answer
      return tools.call(name, arguments, host)
    end)
    return question or tool_result(assert(reply))
  end

  return methods
end

---@param engine Engine
---@return Service
return function(engine)
  ---@type Client
  local initialized = { stateless = false, capabilities = {} }
  local methods = {}

  for name, method in pairs(client_methods(engine)) do
    methods[name] = function(params, call)
      local client = declared_client(params) or initialized
      local result = method(params, call, client)
      if client.stateless or name == "server/discover" then
        result.resultType = result.resultType or "complete"
        result._meta = { [META .. "serverInfo"] = SERVER }
      end
      return result
    end
  end

  function methods.initialize(params)
    local wanted = params.protocolVersion
    initialized.capabilities = message.is_object(params.capabilities) and params.capabilities or {}
    return {
      protocolVersion = tables.contains(WITH_HANDSHAKE, wanted) and wanted or WITH_HANDSHAKE[1],
      capabilities = CAPABILITIES,
      serverInfo = SERVER,
      instructions = catalog.instructions(engine),
    }
  end

  function methods.ping() end

  methods["notifications/cancelled"] = function(params, call)
    if params.requestId ~= nil then
      call.peer:cancel(params.requestId, true)
    end
  end

  return {
    methods = methods,
    urgent = tables.set("ping notifications/cancelled"),
    sessions = engine.sessions,
    takes_batches = true, -- 2025-03-26 requires it, and no other version is harmed
  }
end
