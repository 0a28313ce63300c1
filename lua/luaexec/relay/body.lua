-- A message's body, as bytes that flow from a stream through sinks.
local http = require "luaexec.relay.http"
local new_inflater = require "luaexec.relay.gzip"

local body = {}

local MAX_CHUNK_LINE = 4096

---@param from Stream
---@return boolean
local function skip_trailers(from)
  local room = http.MAX_HEAD
  repeat
    local line = from:read_through("\n", room)
    if not line then
      return false
    end
    room = room - #line
  until line:find("^\r?\n")
  return true
end

---@param from Stream
---@param sink Sink
---@return boolean
local function feed_chunks(from, sink)
  local size = http.chunk_size(from:read_through("\n", MAX_CHUNK_LINE) or "")
  while size and size > 0 do
    local is_whole = from:feed(sink, size) and (from:read_through("\n", 2) or ""):find("^\r?\n")
    size = is_whole and http.chunk_size(from:read_through("\n", MAX_CHUNK_LINE) or "") or nil
  end
  return size == 0 and skip_trailers(from)
end

---Chunks are framed anew, without extensions or trailers.
---@param to Stream
---@param framing HttpFraming
---@return Sink
local function writer(to, framing)
  return function(bytes)
    if framing ~= "chunked" or bytes == "" then
      return to:write(bytes or "")
    end
    return to:write(("%x\r\n"):format(#(bytes or "")) .. (bytes or "") .. "\r\n")
  end
end

---@param sink Sink
---@return Sink that takes gzip or zlib
function body.unpacking(sink)
  local inflater, is_whole = new_inflater(), true
  return function(bytes)
    if not bytes then
      return is_whole and sink(nil)
    end
    local used = 0
    repeat
      local piece
      piece, used, is_whole = inflater:inflate(bytes, used)
      if not piece or not sink(piece) then
        return false
      end
    until used == #bytes and (piece == "" or is_whole)
    return true
  end
end

---Passes packed bytes on as they are, once what they unpack to has been searched.
---@param sink Sink
---@param echoes Swaps
---@param on_echo fun() called instead, if that holds one
---@return Sink that takes gzip or zlib
function body.screening(sink, echoes, on_echo)
  local held, suspect = {}, ""
  local search = body.unpacking(function(piece)
    local text = suspect .. (piece or "")
    suspect = text:sub(#text - echoes:unfinished(text) + 1)
    return echoes:apply(text) == text or on_echo()
  end)
  sink = echoes:before(sink) -- gzip's own header is not unpacked
  return function(bytes)
    if not search(bytes) then
      return false
    end
    held[#held + 1] = bytes
    if bytes and suspect ~= "" then
      return true
    end
    local ready = table.concat(held)
    held = {}
    return sink(ready) and (bytes ~= nil or sink(nil))
  end
end

---@param from Stream
---@param arriving HttpFraming
---@param sink Sink
---@return boolean? complete
function body.feed(from, arriving, sink)
  if arriving == "chunked" then
    return feed_chunks(from, sink) and sink(nil)
  end
  local count = math.type(arriving) and arriving --[[@as integer]] or nil
  return from:feed(sink, count) and sink(nil)
end

---@param from Stream
---@param arriving HttpFraming
---@param to Stream
---@param leaving HttpFraming
---@param filter? fun(sink: Sink): Sink
---@return boolean? complete
function body.pass(from, arriving, to, leaving, filter)
  local count = math.type(arriving) and arriving --[[@as integer]] or nil
  if not filter and arriving ~= "chunked" and leaving ~= "chunked" then
    return from:pass(to, count)
  end
  local sink = writer(to, leaving)
  sink = filter and filter(sink) or sink
  return body.feed(from, arriving, sink)
end

return body
