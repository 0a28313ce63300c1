-- Draws the README's picture from a real run:  lua5.4 .ci/picture.lua build >docs/picture.svg
local COLUMNS, LINE_HEIGHT, MARGIN = 96, 19, 18
local WIDTH = 790 -- room for that many columns in the common fonts of 13 pixels

local PROJECT = [[
mkdir -p ~/.ssh ~/shop/src && cd ~/shop
echo 'not a real key' >~/.ssh/id_ed25519
echo 'def total(cart): return sum(item.price for item in cart)' >src/cart.py
echo 'def tax(total): return total * 0.2' >src/tax.py
]]

local COMMANDS = {
  "luaexec agent 'cat ~/.ssh/id_ed25519'",
  "luaexec agent 'sed -i d src/*.py'    # a slip that empties both files",
  "luaexec undo",
  "cat src/tax.py",
}

local FRAME = [[
<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-size="13"
     font-family="Menlo, Consolas, 'DejaVu Sans Mono', monospace">
<rect width="100%%" height="100%%" rx="8" fill="#1c2128"/>
%s
</svg>
]]

---@param word string
---@return string
local function quoted(word)
  return "'" .. word:gsub("'", [['\'']]) .. "'"
end

---@param script string
---@return string
local function output_of(script)
  local pipe = assert(io.popen(script))
  local printed = pipe:read("a")
  assert(pipe:close(), printed)
  return printed
end

---Runs the commands in a home of their own, which is not under /tmp, since a sandbox replaces that.
---@param build string
---@return string transcript with that home as /home/me
local function record(build)
  local script = { "exec 2>&1", PROJECT }
  for _, command in ipairs(COMMANDS) do
    script[#script + 1] = ("echo %s\n%s"):format(quoted("$ " .. command), command)
  end
  local home = output_of("realpath $(mktemp -d -p /var/tmp)"):sub(1, -2)
  local shell = [[trap 'rm -rf %s' EXIT
    env -i HOME=%s PATH="$(realpath %s):$PATH" ASAN_OPTIONS="$ASAN_OPTIONS" bash -c %s </dev/null]]
  local printed =
    output_of(shell:format(home, home, quoted(build), quoted(table.concat(script, "\n"))))
  return (printed:gsub(home:gsub("%p", "%%%0"), "/home/me"))
end

---@param line string
---@return string
local function colour_of(line)
  return line:find("^%$ ") and "#7ee787" or line:find("^luaexec: ") and "#f0b72f" or "#d1d7e0"
end

---@param line string
---@return string[] rows broken at spaces
local function folded(line)
  local head = #line > COLUMNS and line:sub(1, COLUMNS + 1):match("^(.*%S) ")
  return head and { head, table.unpack(folded(line:sub(#head + 2))) } or { line }
end

---@param transcript string
---@return string svg
local function draw(transcript)
  local row_form = '<text x="%d" y="%d" fill="%s" xml:space="preserve">%s</text>'
  local rows = {}
  for line in transcript:gmatch("(.-)\n") do
    for _, row in ipairs(folded(line)) do
      local y = MARGIN + 13 + #rows * LINE_HEIGHT
      local escaped = row:gsub("[&<>]", { ["&"] = "&amp;", ["<"] = "&lt;", [">"] = "&gt;" })
      rows[#rows + 1] = row_form:format(MARGIN, y, colour_of(line), escaped)
    end
  end
  return FRAME:format(WIDTH, 2 * MARGIN + #rows * LINE_HEIGHT, table.concat(rows, "\n"))
end

io.write(draw(record(assert(arg[1], "name the build folder"))))
