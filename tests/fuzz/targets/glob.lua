-- Wildcards, against a matcher that tries every way.
local glob = require "luaexec.base.glob"
local lu = require "luaunit"

local CHARACTERS = { "a", "a", "b", "c", "0", ".", "%", "^", "$", "(", "+", "-", "]", "\n", "\xff" }
local RANGES = { "a", "b", "%", "$", ".", "*", "?", "a-c", "0-9", "b-b", "(-." }

-- A part is its text in the pattern, and the test of one character unless it is a star.
local function class(random)
  local ranges, negation =
    { random:pick(RANGES), random:pick(RANGES) }, random:pick({ "", "!", "^" })
  local function accepts(char)
    local inside = false
    for _, range in ipairs(ranges) do
      inside = inside or char:byte() >= range:byte(1) and char:byte() <= range:byte(-1)
    end
    return inside == (negation == "")
  end
  return { text = "[" .. negation .. table.concat(ranges) .. "]", accepts = accepts }
end

local function part(random)
  local text = random:pick({ "*", "*", "?", "[", random:pick(CHARACTERS), random:pick(CHARACTERS) })
  local function accepts(char)
    return text == "?" or char == text
  end
  return text == "[" and class(random) or { text = text, accepts = text ~= "*" and accepts }
end

local function matches(parts, index, name)
  local first = parts[index]
  if not first then
    return name == ""
  elseif not first.accepts then
    return matches(parts, index + 1, name) or name ~= "" and matches(parts, index, name:sub(2))
  end
  return name ~= "" and first.accepts(name:sub(1, 1)) and matches(parts, index + 1, name:sub(2))
end

local properties = {}

function properties.a_pattern_matches_what_the_model_does(random)
  local parts, pattern = random:list(5, part), ""
  for _, each in ipairs(parts) do
    pattern = pattern .. each.text
  end
  for _ = 1, 20 do
    local name = random:text(5, CHARACTERS)
    lu.assertEquals(
      glob.matches(pattern, name),
      matches(parts, 1, name),
      ("%q on %q"):format(pattern, name)
    )
  end
end

function properties.any_text_is_a_pattern_and_a_plain_one_matches_itself_alone(random)
  local pattern =
    random:mutate(random:text(8, CHARACTERS), { "[", "[!", "[^", "]", "*", "-]", "\\" })
  pattern = pattern:gsub("\0", "") -- which no setting may hold
  local function compiled(name)
    return glob.matches(pattern, name)
  end
  local answers = { compiled(pattern), compiled(pattern .. "a"), compiled("a" .. pattern) }
  if not glob.is_pattern(pattern) then
    lu.assertEquals(answers, { true, false, false }, pattern)
  end
end

return properties
