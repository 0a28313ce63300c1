-- JSON, the lines that it comes in, and the messages that they hold.
local lu = require "luaunit"

local json = require("luaexec.core").json
local loop = require "luaexec.base.loop"
local message = require "luaexec.frontends.rpc.message"
local new_inbox = require "luaexec.frontends.rpc.inbox"

local CHARACTERS = { "a", '"', "\\", "\n", "\r", "\t", "\127", "é", "\u{2028}", "\u{1f600}", "/" }
-- stylua: ignore
local TOKENS = {
  "{", "}", "[", "]", '"', ",", ":", "\\", "null", "1e999", "-", "\\u0000", "\\ud800", "\xff",
  '"id":[],', '"method":1,', '"params":2,', ("["):rep(300),
}

local function value(random, depth)
  local kind = random:number(depth > 3 and 4 or 6)
  if kind <= 4 then
    local fraction = random:number(1000) / 7 * 10 ^ (random:number(600) - 300)
    local number = random:pick({ 0, -1, math.maxinteger, math.mininteger, 0.1, fraction })
    return (select(kind, number, random:one_in(2), random:text(9, CHARACTERS), "\0"))
  end
  local container = kind == 5 and json.list() or {}
  for index = 1, random:number(4) - 1 do
    container[kind == 5 and index or random:text(3, CHARACTERS)] = value(random, depth + 1)
  end
  return container
end

-- The lines of a text that arrives in pieces of any size.
local function lines_in(text, random)
  local read, inbox, lines, at = loop.read, new_inbox(0), {}, 1
  loop.read = function()
    local from = at
    at = at + random:number(9)
    return from <= #text and text:sub(from, at - 1) or nil
  end
  local done, problem = pcall(function()
    for line in inbox.line, inbox do
      lines[#lines + 1] = table.concat(line.pieces)
    end
  end)
  loop.read = read
  return assert(done and lines, problem)
end

local function parse(text)
  return message.parse({ pieces = { text }, size = #text })
end

local properties = {}

function properties.a_value_is_one_line_and_reads_back(random)
  local original = value(random, 0)
  local text = json.encode(original)
  lu.assertNotStrContains(text, "\n")
  lu.assertEquals(json.decode(text), original)
  lu.assertEquals(json.encode(json.decode(text)), text)
end

function properties.a_thread_reads_the_same_however_the_text_is_split(random)
  local original = { value(random, 0) }
  local text = json.encode(original)
  local cut = random:number(#text)
  local decoding <close> = json.start_decoding({ text:sub(1, cut), "", text:sub(cut + 1) })
  lu.assertEquals(decoding:value(), original)
end

function properties.any_bytes_are_written_as_valid_text(random)
  local bytes =
    random:mutate(random:text(9, CHARACTERS), { "\xc0\x80", "\xed\xa0\x80", "\xf4\x90" })
  local text = json.decode(json.encode(bytes))
  lu.assertNotNil(utf8.len(text))
  lu.assertEquals(text == bytes, utf8.len(bytes) ~= nil)
end

function properties.lines_do_not_depend_on_where_reads_split_them(random)
  local text, expected = random:text(40, { "\n", "\r", "a", "b", "\0", "{}" }), {}
  for line in text:gsub("[^\n]$", "%0\n"):gmatch("([^\n]*)\n") do
    expected[#expected + 1] = line
  end
  lu.assertEquals(lines_in(text, random), expected)
end

function properties.a_line_is_a_sound_message_or_gets_a_sound_reply(random)
  local id = random:one_in(2) and random:number(999) or random:text(3, CHARACTERS)
  local whole =
    table.concat(message.encode({ id = id, method = "run", params = { value = value(random, 2) } }))
  lu.assertEquals(parse(whole).id, id)
  local line = random:mutate(whole, TOKENS)
  local parsed, fault = parse(line)
  lu.assertTableContains({ "nil", "string", "number" }, type(parsed.id), line)
  if fault then
    local reply = json.decode(table.concat(message.error_reply(parsed.id, fault)))
    lu.assertEquals({ type(reply.id), type(reply.error.message) }, { type(parsed.id), "string" })
    lu.assertTableContains({ -32700, -32600 }, reply.error.code, line)
  else
    lu.assertEquals({ parsed.jsonrpc, type(parsed.method) }, { "2.0", "string" }, line)
    lu.assertTrue(parsed.params == nil or type(parsed.params) == "table", line)
  end
end

return properties
