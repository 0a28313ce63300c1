-- Text for people and for shells.
local text = {}

local LONGEST_EXCERPT = 120

local KEYWORDS = " case coproc do done elif else esac fi for function if in select then time until "
  .. "while end foreach nocorrect repeat " -- the last four are zsh's

---A word as a POSIX shell reads it back.
---@param word string
---@return string
function text.quote(word)
  if word:find("^[%w_@%%+:,./-]+$") and not KEYWORDS:find(" " .. word .. " ", 1, true) then
    return word
  end
  return "'" .. word:gsub("'", [['\'']]) .. "'"
end

---@param argv string[]
---@return string
function text.command_line(argv)
  local words = {}
  for index, word in ipairs(argv) do
    words[index] = text.quote(word)
  end
  return table.concat(words, " ")
end

---@param count integer
---@param noun string
---@return string such as "1 file" and "2 files"
function text.count(count, noun)
  return ("%d %s%s"):format(count, noun, count == 1 and "" or "s")
end

---@param bytes string
---@return string
local function escape(bytes)
  return (
    bytes:gsub(".", function(byte)
      return byte == "\n" and "\\n" or byte == "\t" and "\\t" or ("\\x%02x"):format(byte:byte())
    end)
  )
end

---Untrusted text with nothing left in it that a terminal would act on or reorder.
---@param untrusted string
---@return string
function text.printable(untrusted)
  if not utf8.len(untrusted) then
    untrusted = untrusted:gsub("[\x80-\xff]", escape)
  end
  return (
    untrusted
      :gsub("%c", escape)
      :gsub("\xc2[\x80-\x9f]", escape) -- C1 controls
      :gsub("\xe2\x80[\x8b-\x8f\xa8-\xae]", escape) -- zero width and direction
      :gsub("\xe2\x81[\xa6-\xa9]", escape)
  )
end

---As printable(), and cut between characters if it is long.
---@param untrusted string
---@param longest integer? in bytes
---@return string
function text.excerpt(untrusted, longest)
  longest = longest or LONGEST_EXCERPT
  if #untrusted > longest then
    local head = untrusted:sub(1, longest):gsub("[\xc0-\xff][\x80-\xbf]*$", "")
    -- Not within a run of ASCII, if it can be helped: half a secret would escape redaction.
    untrusted = (head:match("^.*[^!-~]") or head) .. "..."
  end
  return text.printable(untrusted)
end

---Edits between two words, where swapping neighbours counts as one.
---@param a string
---@param b string
---@return integer
local function distance(a, b)
  local rows = {}
  for i = 0, #a do
    rows[i] = { [0] = i }
    for j = 1, #b do
      local best = j
      if i > 0 then
        local change = a:byte(i) == b:byte(j) and 0 or 1
        best = math.min(rows[i - 1][j] + 1, rows[i][j - 1] + 1, rows[i - 1][j - 1] + change)
      end
      if i > 1 and j > 1 and a:sub(i - 1, i) == b:sub(j - 1, j):reverse() then
        best = math.min(best, rows[i - 2][j - 2] + 1)
      end
      rows[i][j] = best
    end
  end
  return rows[#a][#b]
end

---@param word string
---@param choices string[]
---@return string nearest
---@return number edits
function text.nearest(word, choices)
  local nearest, least = choices[1], math.huge
  word = word:sub(1, 64):lower()
  for _, choice in ipairs(choices) do
    local edits = distance(word, choice)
    if #word > 2 and (choice:find(word, 1, true) or word:find(choice, 1, true)) then
      edits = math.min(edits, 2)
    end
    if edits < least then
      nearest, least = choice, edits
    end
  end
  return nearest, least
end

---Without the byte order mark that some editors put first.
---@param contents string
---@return string
function text.without_bom(contents)
  return contents:sub(1, 3) == "\xef\xbb\xbf" and contents:sub(4) or contents
end

return text
