-- A text of the same shape as a secret, for programs that look at a token before they send it.

local LEAST_SECRET = 16 -- bytes that have to follow what is kept

-- What says which kind of secret it is, as in "Bearer ", "github_pat_" and "sk-ant-api03-".
local SCHEMES = { "^[Bb]earer ", "^Basic ", "^[Tt]oken " }
local MARKS = { "^%l%l%l?%l?%l?%l?%d?%d?[_-]", "^A[KS]IA", "^AIza", "^eyJ" }
local MOST_MARKS = 3

local DIGITS, LOWER, UPPER =
  "0123456789", "abcdefghijklmnopqrstuvwxyz", "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
local ALPHABETS = {
  { "^[%d._=-]*$", DIGITS },
  { "^[%da-f._=-]*$", DIGITS .. "abcdef" },
  { "^[%d%u._=-]*$", DIGITS .. UPPER },
  { "^[%d%l._=-]*$", DIGITS .. LOWER },
  { "", DIGITS .. LOWER .. UPPER },
}

---@param text string
---@param patterns string[]
---@return string
local function opening(text, patterns)
  for _, pattern in ipairs(patterns) do
    local found = text:match(pattern)
    if found then
      return found
    end
  end
  return ""
end

---The words of a passphrase are no marks: what follows one has to look random.
---@param secret string
---@return integer
local function public_length(secret)
  local length = #opening(secret, SCHEMES)
  local is_token = secret:find(("%w"):rep(LEAST_SECRET - 4))
  for _ = 1, is_token and MOST_MARKS or 0 do
    local further = length + #opening(secret:sub(length + 1), MARKS)
    local rest = secret:sub(further + 1)
    length = #rest >= LEAST_SECRET and rest:find("[%d%u]") and further or length
  end
  return length
end

---@param secret string
---@param random? fun(most: integer): integer
---@return string as long, with the same marks and separators, and otherwise random
return function(secret, random)
  local length = public_length(secret)
  local rest, alphabet = secret:sub(length + 1), nil
  for _, each in ipairs(ALPHABETS) do
    alphabet = alphabet or rest:find(each[1]) and each[2]
  end
  local keeps_separators = #rest >= LEAST_SECRET and rest:find("%w%w%w%w")
  return secret:sub(1, length)
    .. rest:gsub(keeps_separators and "[^._=-]" or ".", function()
      local at = (random or math.random)(#alphabet)
      return alphabet:sub(at, at)
    end)
end
