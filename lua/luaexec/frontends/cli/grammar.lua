-- What may stand where on the command line, read from the text of --help so that the two agree.
local help = require "luaexec.frontends.cli.help"
local tables = require "luaexec.base.tables"

---A value is spelled as --help has it: a placeholder such as DIR, or choices such as hook|none.
---@class Form
---@field options table<string, string|false> the value that each takes
---@field operands string[]

local grammar = {}

---@param text string
---@param options table<string, string|false>
local function read_options(text, options)
  for name, rest in (" " .. text):gmatch("[%s[|](%-%-?%a[%w-]*)()") do
    local value = text:match("^ ([^%s,%]]+)", rest - 1)
    options[name] = value and value:find("[%u|]") and value ~= "|" and value or false
  end
end

---The usage ends at the first plain word outside brackets, where the description starts.
---@param entry string
---@return string[]
local function read_operands(entry)
  local operands, rest = {}, entry
  while true do
    local group, after = rest:match("^ (%b[])(.*)")
    local word = group and group:sub(2, -2):gsub("%-%-?%a[%w-]* ?%u*", ""):gsub(" *| *", "|")
    if not group then
      word, after = rest:match("^ ([^%s]*[%u|][^%s]*)(.*)")
    end
    if not word then
      return operands
    end
    operands[#operands + 1] = word ~= "OPTIONS" and word:match("^%S*%a%S*") or nil
    rest = after
  end
end

---@param text string of --help
---@return table<string, string|false>
local function common_options(text)
  local options = {}
  for line in text:match("\noptions:(.-\n)\n"):gmatch("\n  (%-[^\n]*)") do
    read_options(line:match("^(.-)  ") or line, options)
  end
  return options
end

---@return table<string, Form> by subcommand; "" runs a command
function grammar.forms()
  local text = help.TEXT
  local common = common_options(text)
  local forms = { [""] = { options = common, operands = { "POLICY", "PROGRAM", "ARG..." } } }
  local usage = text:match("\nusage:(.-\n)\n"):gsub("\n  luaexec ", "\0")
  for name, entry in usage:gmatch("\0(%l+)([^\0]*)") do
    local form = forms[name]
      or { options = { ["--help"] = false }, operands = read_operands(entry) }
    form.options = tables.overlay(form.options, entry:find("[OPTIONS]", 1, true) and common or nil)
    read_options(entry, form.options)
    forms[name] = form
  end
  for names, shared in text:gmatch("\n\n([%l, ]+) take (%-[^.]*)") do
    for name in names:gmatch("%l+") do
      read_options(shared, forms[name] and forms[name].options or {})
    end
  end
  return forms
end

return grammar
