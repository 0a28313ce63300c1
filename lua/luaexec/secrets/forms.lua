-- The forms in which a secret may turn up in output.
local secrets = require "luaexec.secrets"

local forms = {}

local SHORTEST = 8 -- the redactor ignores anything shorter
local LONGEST_WORD, LONGEST_ENCODED, CONTEXT = 14, 4096, 12

-- Encoders break their lines anywhere, so an encoded secret is looked for in pieces.
local BASE64_PIECE, HEX_PIECE = 12, 16

-- What stands between a name and its value in a shell, YAML, JSON, TOML and most languages.
local ASSIGNMENTS =
  { "=", '="', "='", ": ", ': "', ": '", '": "', '":"', "': '", " = ", ' = "', " = '" }

local MOST_PARTS, MOST_FORMS = 64, 20000 -- beyond the second, secrets count only as they are

local CONSONANTS = ("[^aeiouy]"):rep(5)

local SWITCHES = { ["true"] = true, ["false"] = true, none = true, null = true }

local ALPHABET = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
local URL_SAFE = { ["+"] = "-", ["/"] = "_" }

---@param word string
---@return boolean
local function is_word(word)
  local has_one_case = word:find("^%a%l*$") or word:find("^%u+$")
  return #word <= LONGEST_WORD and has_one_case and not word:lower():find(CONSONANTS) or false
end

---Whether ordinary text could have it too: a small number, a word, or a short name or path of words.
---@param text string
---@return boolean
local function is_plain(text)
  local count, is_path = 0, text:find("[/\\]") ~= nil
  if #text > 2 * LONGEST_WORD or #text <= SHORTEST and text:find("^%d+$") then
    return #text <= SHORTEST
  end
  for word in text:gmatch("[^ _./\\-]+") do
    count = count + (is_word(word) and 1 or math.huge)
  end
  local says_secret = count > 1 and not is_path and secrets.is_name(text)
  return #text < SHORTEST or count <= (is_path and 4 or 2) and not says_secret
end

---@param before string
---@param text string
---@param after string
---@return core.Secret
local function between(before, text, after)
  return { before .. text .. after, before = #before, after = #after }
end

---@param found core.Secret[]
---@param text string
---@param size integer? none to take it whole
local function add_pieces(found, text, size)
  size = size or #text
  for first = 1, #text - size, size // 2 do -- pieces that overlap share one marker
    found[#found + 1] = text:sub(first, first + size - 1)
  end
  found[#found + 1] = text:sub(-size)
end

---Only the digits that the secret alone decides, where `skipped` bytes of a group come before it.
---@param text string
---@param skipped integer
---@return string
local function base64(text, skipped)
  local digits, bits, count = {}, 0, skipped * 8
  for index = 1, #text do
    bits, count = bits << 8 | text:byte(index), count + 8
    while count >= 6 do
      count = count - 6
      digits[#digits + 1] = ALPHABET:byte((bits >> count & 63) + 1)
    end
  end
  return string.char(table.unpack(digits, skipped == 0 and 1 or skipped + 2))
end

---@param byte string
---@return string
local function percent(byte)
  return ("%%%02X"):format(byte:byte())
end

---@param found core.Secret[]
---@param text string
---@param is_readable boolean? pieces would let a command guess at any other secret bit by bit
local function add_encodings(found, text, is_readable)
  local base64_piece, hex_piece =
    is_readable and BASE64_PIECE or nil, is_readable and HEX_PIECE or nil
  for skipped = 0, 2 do
    local encoded = base64(text, skipped)
    add_pieces(found, encoded, base64_piece)
    if encoded:find("[+/]") then
      add_pieces(found, encoded:gsub("[+/]", URL_SAFE), base64_piece)
    end
  end
  local hex = ("%02x"):rep(#text):format(text:byte(1, -1))
  add_pieces(found, hex, hex_piece)
  add_pieces(found, hex:upper(), hex_piece)
  -- Libraries differ in what they leave as it is, and in the case of their digits.
  for _, kept in ipairs(text:find("[^%w._-]") and { "", "/", "!*'()" } or {}) do
    local encoded = text:gsub("[^%w._~" .. kept .. "-]", percent)
    found[#found + 1], found[#found + 2] = encoded, encoded:gsub("%%%x%x", string.lower)
    found[#found + 1] = encoded:gsub("%%20", "+")
  end
end

---@param found core.Secret[]
---@param name string? of the variable, unless that holds an address
---@param word string
local function add_as_credential(found, name, word)
  for _, assignment in ipairs(name and ASSIGNMENTS or {}) do
    found[#found + 1] = between(name .. assignment, word, "")
  end
  found[#found + 1] = between(":", word, "@")
  if not secrets.is_name(word) then -- `password=password` passes a variable
    found[#found + 1] = between("password=", word, "")
  end
end

---@param found core.Secret[]
---@param value string that the word is a part of
---@param word string
local function add_as_written(found, value, word)
  local before = value:match("^(.*[:=%s\"'])" .. word:gsub("%W", "%%%0"))
  before = before and (before:sub(-CONTEXT):match("//%S*$") or before:sub(-CONTEXT))
  found[#found + 1] = before and between(before, word, "")
end

---Adds what to redact for a variable. A plain word counts only where it stands as a credential.
---@param found core.Secret[]
---@param name string
---@param value string
---@param texts string[] the secrets in it
---@param is_readable boolean? by the command
function forms.add(found, name, value, texts, is_readable)
  for index, text in ipairs(texts) do
    local at = index <= MOST_PARTS and #found < MOST_FORMS and value:find(text, 1, true)
    if not is_plain(text) then
      found[#found + 1] = text
      local holds_the_first = index > 1 and text:find(texts[1], 1, true)
      if at and not holds_the_first and #text <= LONGEST_ENCODED then
        add_encodings(found, text, is_readable)
      end
    elseif at and not SWITCHES[text:lower()] and #text >= 4 then
      add_as_credential(found, not value:find("://", 1, true) and name or nil, text)
      add_as_written(found, value, text)
    end
  end
end

return forms
