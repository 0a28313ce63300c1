-- The binary messages that a command or a server sends: DNS queries, TLS hellos, WebSocket frames.
local lu = require "luaunit"

local hello = require "luaexec.relay.hello"
local names_of = require "luaexec.routes.names"
local new_swaps = require "luaexec.relay.swap"
local pass_frames = require "luaexec.relay.websocket"

local BYTES = { "\0", "\1", "\63", "\126", "\127", "\192", "\255", ".", "\n", ":" }

local function stream_of(bytes)
  local stream = { ending = "ended", written = "" }
  function stream.peek(_, size)
    return bytes:sub(1, size)
  end
  function stream.read(_, size)
    local piece = bytes:sub(1, size)
    bytes = bytes:sub(size + 1)
    return #piece == size and piece or nil
  end
  function stream.await()
    return bytes ~= ""
  end
  function stream:write(more)
    self.written = self.written .. more
    return true
  end
  return stream
end

local function query(random)
  local question = ""
  for _, label in ipairs(random:list(4, { "a", "Example", "test", "x-1", "localhost", "invalid" })) do
    question = question .. ("s1"):pack(label)
  end
  local head = (">I2I2I2I2I2I2"):pack(random:number(65535), 0x100, 1, 0, 0, 0)
  return head .. question .. (">BI2I2"):pack(0, random:pick({ 1, 1, 28 }), 1)
end

local properties = {}

-- A world's names are stored a line each, so one with a newline would shift all later addresses.
function properties.an_address_stands_for_one_plain_name(random)
  local names = names_of({})
  for _ = 1, 4 do
    local asked = random:mutate(query(random), BYTES)
    local reply = names:answer(asked)
    lu.assertEquals(reply ~= nil, #asked >= 12 and asked:byte(3) < 128)
    if reply then
      lu.assertEquals(reply:sub(1, 2), asked:sub(1, 2))
      lu.assertTrue(#reply <= math.min(#asked + 16, 512))
    end
    local address = reply and reply:byte(8) == 1 and table.concat({ reply:byte(-4, -1) }, ".")
    if address and address ~= "127.0.0.1" then
      lu.assertStrMatches(names:behind(address), "[%l%d_.-]+")
      lu.assertEquals(names:address_of(names:behind(address)), reply:sub(-4))
    end
  end
end

function properties.a_hello_gives_its_name_and_no_damage_raises(random)
  local name = random:pick({ "a.test", "example.com" })
  local extensions = random:list(3, { (">I2s2"):pack(43, "\2\3\4"), (">I2s2"):pack(21, "") })
  local entry = (">s2"):pack((">Bs2"):pack(0, name))
  table.insert(extensions, random:number(#extensions + 1), (">I2s2"):pack(0, entry))
  extensions[#extensions + 1] = (">I2s2"):pack(16, (">s2"):pack("\2h2"))
  local body = (">c2c32s1s2s1s2"):pack("\3\3", "", "", "\19\1", "\0", table.concat(extensions))
  local record = (">c3s2"):pack("\22\3\1", (">Bs3"):pack(1, body))
  lu.assertEquals(hello.peek(stream_of(record)), { server_name = name, protocols = { h2 = true } })
  local damaged = random:mutate(record, BYTES)
  local found = (hello.peek(stream_of(damaged)) or {}).server_name
  lu.assertTrue(not found or damaged:find(found, 1, true) ~= nil)
end

local SECRET, STAND_IN = "the-real-secret", "only-a-stand-in"

local function payload_of(frames)
  local pieces, at = {}, 1
  while at <= #frames do
    local flags, size = frames:byte(at, at + 1)
    local piece
    piece, at = (size < 126 and ">xs1" or size == 126 and ">xxs2" or ">xxs8"):unpack(frames, at)
    pieces[#pieces + 1] = flags & 8 == 0 and piece or nil
  end
  return table.concat(pieces)
end

function properties.no_split_into_frames_lets_a_secret_by(random)
  local message, frames, at = random:text(6, { SECRET, "the-real", "x" }) .. ".", "", 1
  while at <= #message do
    local after = at + random:number(20)
    local flags = (at == 1 and 1 or 0) | (after > #message and 0x80 or 0)
    frames = frames .. (">Bs1"):pack(flags, message:sub(at, after - 1))
    frames, at = frames .. (random:one_in(4) and "\x89\0" or ""), after
  end
  local function passed(bytes)
    local to, swaps = stream_of(""), new_swaps()
    swaps:add_echoes(SECRET, STAND_IN)
    return pass_frames(stream_of(bytes), to, swaps), to.written
  end
  local is_complete, written = passed(frames)
  lu.assertEquals(
    { is_complete, payload_of(written) },
    { true, (message:gsub("the%-real%-secret", STAND_IN)) }
  )
  lu.assertNotStrContains(select(2, passed(random:mutate(frames, BYTES))), SECRET)
end

return properties
