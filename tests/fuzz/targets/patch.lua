-- Reading a patch, and applying it to a text.
local lu = require "luaunit"

local parse = require "luaexec.tools.patch.parse"
local update = require "luaexec.tools.patch.update"

local STARTS = { "", "", " ", "\t", "+", "-", "@@ ", "*** ", "*** Add File: ", "é", "\xff", "%" }
-- stylua: ignore
local TOKENS = {
  "\n", "\n\n", "\r\n", "\n@@\n", "\n@@ line 2\n", "\n+", "\n-", "\n ", "\n \n", "\u{feff}",
  "\n*** End of File\n", "\n*** Move to: b\n", "\n*** Update File: c\n", "\n*** Delete File: d\n",
}

local function wrap(lines)
  return "*** Begin Patch\n" .. table.concat(lines, "\n") .. "\n*** End Patch\n"
end

-- A file of distinct lines, a patch to it, and what the file has to become.
local function case(random)
  local ending, count = random:pick({ "\n", "\r\n" }), 0
  local first = "é: this file is UTF-8, whatever stray bytes follow" .. ending
  local before, after, patch = { first }, { first }, { "*** Update File: a" }
  local function line(mark) -- "=" is a line that the patch leaves out
    count = count + 1
    local text = ("%sline %d"):format(random:pick(STARTS), count)
    before[#before + 1] = mark ~= "+" and text .. ending or nil
    after[#after + 1] = mark ~= "-" and text .. ending or nil
    patch[#patch + 1] = mark ~= "=" and mark .. text or nil
  end
  for _ = 1, random:number(3) do
    random:list(2, function()
      line("=")
    end)
    patch[#patch + 1] = "@@"
    local marks = random:list(4, { " ", "+", "-" })
    table.insert(marks, random:number(#marks + 1), random:pick({ " ", "-" })) -- gives it a place
    for _, mark in ipairs(marks) do
      line(mark)
    end
  end
  patch[#patch + 1] = random:one_in(4) and "*** End of File" or nil
  return table.concat(before), wrap(patch), table.concat(after)
end

local function count_lines(text)
  return select(2, text:gsub("\n", ""))
end

local function growth(chunks)
  local sum = 0
  for _, chunk in ipairs(chunks) do
    for _, line in ipairs(chunk.lines) do
      sum = sum + assert(({ ["+"] = 1, ["-"] = -1, [" "] = 0 })[line:sub(1, 1)], "no mark")
    end
  end
  return sum
end

local properties = {}

function properties.a_patch_makes_the_file_that_it_was_taken_from(random)
  local before, patch, after = case(random)
  lu.assertEquals(update(before, parse(patch)[1].chunks, "a"), after, patch)
end

function properties.an_added_file_is_exactly_its_lines(random)
  local contents = random:text(5, function()
    return random:text(3, STARTS) .. "\n"
  end)
  local edits = parse(wrap({ "*** Add File: a b\n" .. contents:gsub("[^\n]*\n", "+%0") }))
  lu.assertEquals(edits, { { kind = "add", path = "a b", contents = contents } })
end

function properties.a_damaged_patch_is_refused_in_words_or_does_what_its_marks_say(random)
  local before, patch = case(random)
  patch = random:mutate(patch, TOKENS)
  local read, edits = pcall(parse, patch)
  if not read then
    return lu.assertStrMatches(edits, "invalid patch: .*", nil, nil, patch)
  end
  for _, edit in ipairs(edits) do
    lu.assertStrMatches(edit.path, "[^\n]+", nil, nil, patch)
    local expected = count_lines(before) + growth(edit.chunks or {})
    local applied, after = pcall(update, before, edit.chunks or {}, "a")
    local explained = after:find("^a: .* did not match") or after:find("^a: .* too late")
    lu.assertTrue(applied or explained ~= nil, patch .. after)
    lu.assertTrue(not applied or count_lines(after) == expected, patch .. after)
  end
end

return properties
