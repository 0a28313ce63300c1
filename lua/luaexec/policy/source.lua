-- Finds a policy's code, shipped or in a file, and compiles it.
local core = require "luaexec.core"
local fail = require "luaexec.base.fail"
local lazy = require "luaexec.base.lazy"

local text = lazy "luaexec.base.text"

local source = {}

---@param name string
---@return boolean
function source.is_file(name)
  return name:find("/", 1, true) ~= nil or name:sub(-4) == ".lua"
end

---@return string[]
function source.shipped_names()
  local names = {}
  for name in assert(core.embedded("policies")):gmatch("%S+") do
    names[#names + 1] = name
  end
  return names
end

---@param name string
---@param form "policy"|"text" bytecode, or as it was written
---@return string
function source.shipped(name, form)
  local contents = core.embedded(form .. " " .. name)
  if not contents then
    local names = source.shipped_names()
    name = text.printable(name)
    local nearest, edits = text.nearest(name, names)
    local advice = edits <= 2 and ("did you mean %s, or the file ./%s?"):format(nearest, name)
      or "a policy's file has a slash or ends in .lua; see `luaexec --help`"
    fail('"%s" is not a shipped policy (%s); %s', name, table.concat(names, ", "), advice)
  end
  return assert(contents)
end

---@param path string
---@return string
local function read_text(path)
  local file <close>, problem = io.open(path, "rb")
  if not file then
    return fail("cannot read the policy %s", problem)
  end
  local contents, unreadable = file:read(16 << 20)
  if unreadable then
    fail("cannot read the policy %s: %s", path, unreadable)
  elseif not contents then
    return ""
  elseif contents:find("^\xff\xfe") or contents:find("^\xfe\xff") then
    fail("%s is saved as UTF-16; save it as UTF-8", path)
  elseif contents:find("^\27Lua") or contents:find("\0", 1, true) or file:read(0) then
    fail("%s is a binary file; a policy is Lua source text", path)
  end
  contents = text.without_bom(contents):gsub("^#[^\r\n]*", "")
  if contents:find("^\27") then -- which Lua takes for bytecode
    fail("%s:1: an escape character, as in a terminal's colours, is not Lua", path)
  end
  return contents
end

---@param name string a shipped policy's, or a file's path
---@param world table its globals
---@return function
function source.compile(name, world)
  if not source.is_file(name) then
    return assert(load(source.shipped(name, "policy"), name, "b", world))
  end
  local chunk, problem = load(read_text(name), "@" .. name, "t", world)
  if problem and not problem:find(":%d+:") then -- Lua names no place when nesting is too deep
    problem = name .. ": " .. problem
  end
  return chunk or fail(problem --[[@as string]])
end

return source
