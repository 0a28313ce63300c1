-- A sandbox's name server. It looks nothing up: a name gets a stand-in address, and is judged when a
-- command connects to that. So one can serve all the commands that share a loopback.
local core = require "luaexec.core"
local disk = require "luaexec.base.disk"
local inlet = require "luaexec.inlet"
local loop = require "luaexec.base.loop"
local target = require "luaexec.net.target"

-- An address never changes its name, so the table can only fill up.
local MOST_NAMES = 16384
local LIFE = 3600 -- seconds

local HEAD = ">I2I2I2I2I2I2"
local IS_ANSWER, OPCODE, RECURSION_WANTED, RECURSION_OFFERED = 0x8000, 0x7800, 0x100, 0x80
local MALFORMED, FAILURE, NO_SUCH_NAME = 1, 2, 3
local TYPE_A, CLASS_IN = 1, 1
local LONGEST_QUESTION = 300
local THE_QUESTIONS_NAME = 0xc000 + HEAD:packsize()

---@class Names
---@field addresses table<string, string> 4 bytes, by name
---@field names table<string, string> by the address as text
---@field count integer
---@field shared? core.Descriptor a world's list, a name to a line, to which any luaexec may add
---@field read integer how many of its bytes are known
local Names = {}
Names.__index = Names

---The addresses are in 198.18.0.0/15, which is kept for benchmarks. None ends in 0 or 255.
---@param name string
function Names:learn(name)
  local parts = { 198, 18, self.count // 254, self.count % 254 + 1 }
  self.addresses[name], self.count = string.char(table.unpack(parts)), self.count + 1
  self.names[table.concat(parts, ".")] = name
end

function Names:catch_up()
  repeat
    local known = self.read
    local lines = self.shared and core.read(self.shared, nil, known) or ""
    for name in lines:gmatch("([^\n]*)\n") do
      self:learn(name)
      self.read = self.read + #name + 1
    end
  until self.read == known
end

---@param address string as text
---@return string? name that it stands for
function Names:behind(address)
  self:catch_up()
  return self.names[address]
end

---@return boolean
function Names:is_full()
  self:catch_up()
  return self.count >= MOST_NAMES
end

---@param name string
---@return string? bytes
function Names:address_of(name)
  if self:is_full() or self.addresses[name] then
    return self.addresses[name]
  elseif self.shared then
    core.write(self.shared, name .. "\n")
    self:catch_up()
  else
    self:learn(name)
  end
  return self.addresses[name]
end

---A program that looks up its own machine means to listen there, which a stand-in would not let it.
---@param name string
---@return boolean
local function is_nowhere(name)
  local own = (disk.read("/proc/sys/kernel/hostname") or ""):lower():match("%S*")
  local last = name:match("[^.]*$")
  return last == "invalid" or last == "arpa" and not name:find("%.home%.arpa$") or name == own
end

---@param written string
---@param type integer
---@return integer code
---@return string? address
function Names:look_up(written, type)
  local parsed = target.parse(written)
  local name = parsed and not parsed.address and not parsed.port and parsed.host
  if not name or is_nowhere(name) then
    return NO_SUCH_NAME
  elseif type ~= TYPE_A then
    return 0
  end
  local address = ("." .. name):find("%.localhost$") and "\127\0\0\1" or self:address_of(name)
  return address and 0 or FAILURE, address
end

---Raises if the query is cut short, or its name is too long.
---@param query string
---@return string name
---@return integer type
---@return string question as it was written
local function read_question(query)
  local labels, at = {}, HEAD:packsize() + 1
  while query:byte(at) ~= 0 do
    assert(at <= LONGEST_QUESTION)
    labels[#labels + 1], at = string.unpack("s1", query, at)
  end
  local type, _, after = string.unpack(">I2I2", query, at + 1)
  return table.concat(labels, "."), type, query:sub(HEAD:packsize() + 1, after - 1)
end

---@param query string
---@return string? reply
function Names:answer(query)
  local has_head, id, flags, questions = pcall(string.unpack, HEAD, query)
  if not has_head or flags & IS_ANSWER ~= 0 then
    return nil
  end
  local is_read, name, type, question = pcall(read_question, query)
  local is_usual = is_read and questions == 1 and flags & OPCODE == 0
  flags = flags & (OPCODE | RECURSION_WANTED) | IS_ANSWER | RECURSION_OFFERED
  if not is_usual then
    return HEAD:pack(id, flags | MALFORMED, 0, 0, 0, 0)
  end
  local code, address = self:look_up(name, type)
  local record = address
    and string.pack(">I2I2I2I4s2", THE_QUESTIONS_NAME, TYPE_A, CLASS_IN, LIFE, address)
  return HEAD:pack(id, flags | code, 1, record and 1 or 0, 0, 0) .. question .. (record or "")
end

---Another command's task may have taken the datagram already.
---@param socket core.Descriptor
function Names:answer_datagram(socket)
  local query, sender = inlet.receive_from(socket)
  local reply = query and self:answer(query)
  if reply then
    inlet.send_to(socket, reply, sender)
  end
end

---Serves a TCP connection to its end.
---@param socket core.Descriptor
function Names:answer_stream(socket)
  local unread = loop.read(socket)
  while unread do
    local is_whole, query, after = pcall(string.unpack, ">s2", unread)
    if is_whole then
      local reply = self:answer(query)
      unread = reply and loop.write(socket, string.pack(">s2", reply)) and unread:sub(after) or nil
    else
      local more = loop.read(socket)
      unread = more and unread .. more
    end
  end
end

---@type table<Loopback, Names>
local by_loopback = setmetatable({}, { __mode = "k" })

---@param loopback Loopback
---@return Names
return function(loopback)
  by_loopback[loopback] = by_loopback[loopback]
    or setmetatable(
      { addresses = {}, names = {}, count = 0, shared = loopback.names, read = 0 },
      Names
    )
  return by_loopback[loopback]
end
