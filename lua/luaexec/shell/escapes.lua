-- The `$'...'` form of quoting, with its C-like escapes.
local scanner = require "luaexec.shell.scanner"

local escapes = {}

-- stylua: ignore
local LETTERS = {
  a = "\a", b = "\b", e = "\27", E = "\27", f = "\f", n = "\n", r = "\r", t = "\t", v = "\v",
  ["\\"] = "\\", ["'"] = "'", ['"'] = '"', ["?"] = "?",
}

---@param code integer
---@return string
local function low_byte(code)
  return string.char(code & 0xff)
end

---@param code integer
---@return string
local function character(code)
  return code <= 0x7fffffff and utf8.char(code) or ""
end

---@type { pattern: string, base: integer, encode: fun(code: integer): string }[]
local NUMBERS = {
  { pattern = "^([0-7][0-7]?[0-7]?)()", base = 8, encode = low_byte },
  { pattern = "^x(%x%x?)()", base = 16, encode = low_byte },
  { pattern = "^x{(%x*)}?()", base = 16, encode = low_byte },
  { pattern = "^u(%x%x?%x?%x?)()", base = 16, encode = character },
  { pattern = "^U(%x%x?%x?%x?%x?%x?%x?%x?)()", base = 16, encode = character },
}

---@param body string
---@param pos integer just after a backslash
---@return string meaning
---@return integer after
local function decode_one(body, pos)
  local letter = LETTERS[body:sub(pos, pos)]
  if letter then
    return letter, pos + 1
  end
  for _, number in ipairs(NUMBERS) do
    local digits, after = body:match(number.pattern, pos)
    if digits then
      return number.encode(tonumber("0" .. digits, number.base)), after
    end
  end
  local key = body:match("^c(\\\\)", pos) or body:match("^c(.)", pos)
  if key then
    return string.char(key == "?" and 0x7f or key:byte() & 0x1f), pos + 1 + #key
  end
  return "\\", pos
end

---@param body string
---@return string
local function decode(body)
  local pieces, pos = {}, 1
  while pos <= #body do
    pieces[#pieces + 1], pos = body:match("^([^\\]*)()", pos)
    if pos <= #body then
      pieces[#pieces + 1], pos = decode_one(body, pos + 1)
    end
  end
  return table.concat(pieces):match("^[^\0]*") -- bash holds it as a C string
end

---Reads the `$'...'` at the cursor.
---@param p shell.Parser
---@return string
function escapes.read(p)
  local start = p.pos + 2
  local close = p.text:find("['\\]", start)
  while close and p.text:sub(close, close) == "\\" do
    close = p.text:find("['\\]", close + 2)
  end
  if not close then
    scanner.syntax_error("a single quote is not closed")
  end
  local body = p.text:sub(start, close - 1)
  if body:find("'", 1, true) then
    scanner.bash_only(p, "$'\\''")
  end
  p.pos = close + 1
  return decode(body)
end

return escapes
