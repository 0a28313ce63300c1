-- Writes the C file that holds luaexec's Lua:  lua5.4 embed.lua OUTPUT strip|keep ROOT FILE...
-- A module is embedded as bytecode. A policy keeps its line numbers, and its text for `init`.
local output, strip, root = arg[1], arg[2] == "strip", arg[3]

---@type { name: string, data: string, path: string? }[]
local files = {}
local policies = {}

---@param path string
---@return string
local function read(path)
  local file <close> = assert(io.open(root .. "/" .. path, "rb"))
  return file:read("a")
end

---A policy as `luaexec init` prints it, in one file that can be edited.
---@param text string
---@return string
local function with_parts(text)
  return (
    text:gsub('require "luaexec%.policies%.([%w.]+)"', function(module)
      local stem = "policies/" .. module:gsub("%.", "/")
      local is_lua, part = pcall(read, stem .. ".lua")
      return is_lua and ("(function()\n%send)()"):format(part:gsub("[^\n]+", "  %0"))
        or ("[==[\n%s]==]"):format(read(stem .. ".py"))
    end)
  )
end

---@param path string relative to the root
local function add(path)
  local text = read(path)
  local policy, suffix = path:match("^policies/(.+)(%.%a+)$")
  if policy then -- or a part of one, which may be in another language
    local code = suffix == ".lua" and text or ("return %q"):format(text)
    local is_whole = not policy:find("/")
    files[#files + 1] =
      { name = "policy " .. policy, data = string.dump(assert(load(code, "@" .. policy, "t"))) }
    files[#files + 1] = is_whole and { name = "text " .. policy, data = with_parts(text) } or nil
    policies[#policies + 1] = is_whole and policy or nil
  elseif path:find("^packaging/") then
    files[#files + 1] = { name = path, data = text }
  else
    local name = path:match("^lua/(.+)%.lua$"):gsub("/init$", ""):gsub("/", ".")
    -- "=" marks luaexec's own code, which the meter never interrupts.
    local bytecode = string.dump(assert(load(text, "=" .. name, "t")), strip)
    files[#files + 1] = { name = name, data = bytecode }
  end
end

---Compiling the usual system call filter here saves each start the work.
---@param library string see precompile.c
local function add_filter(library)
  package.path = root .. "/lua/?.lua"
  package.loaded["luaexec.core"] = assert(package.loadlib(library, "luaopen_precompile"))()
  local program = require("luaexec.sandbox.filter")(
    { is_supervised = true },
    { allow = {}, deny = {} }
  )
  files[#files + 1] = { name = "filter", data = program }
end

---It is too large to be spelled out in C, so the assembler reads it.
---@param path string
local function add_relay(path)
  local file <close> = assert(io.open(path, "rb"))
  files[#files + 1] = { name = "relay", data = file:read("a"), path = path }
end

---@param symbol string
---@param file { data: string, path: string? }
---@return string
local function definition(symbol, file)
  if file.path then
    local source = (".pushsection .rodata; .globl @; .hidden @; @: .incbin %q; .popsection")
      :gsub("@", symbol)
      :format(file.path)
    return ("__asm__(%q);\nextern const unsigned char %s[];\n"):format(source, symbol)
  end
  local bytes = file.data:gsub(".", function(byte)
    return byte:byte() .. ","
  end)
  return ("static const unsigned char %s[] = {%s};\n"):format(symbol, bytes)
end

for index = 4, #arg do
  if arg[index]:find("%.so$") then
    add_filter(arg[index])
  elseif arg[index]:find("%.program$") then
    add_relay(arg[index])
  else
    add(arg[index])
  end
end
files[#files + 1] = { name = "policies", data = table.concat(policies, " ") }
table.sort(files, function(a, b)
  return a.name < b.name
end)

local out <close> = assert(io.open(output, "w"))
out:write('#include "binding/embedded.h"\n')
for index, file in ipairs(files) do
  out:write(definition("file" .. index, file))
end
out:write("const struct embedded EMBEDDED[] = {\n")
for index, file in ipairs(files) do
  out:write(('{"%s", file%d, %d},\n'):format(file.name, index, #file.data))
end
out:write(("};\nconst size_t EMBEDDED_COUNT = %d;\n"):format(#files))
