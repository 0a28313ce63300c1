-- Reads the text of a patch.
local fail = require "luaexec.base.fail"
local loop = require "luaexec.base.loop"
local text = require "luaexec.base.text"
local trim = require "luaexec.tools.patch.trim"

---@class Chunk
---@field anchors string[]
---@field heading? string an anchor that may have been cut short
---@field lines string[] each behind its mark: a space, - or +
---@field at_end? boolean

---@class Edit
---@field kind "add"|"delete"|"update"
---@field path string as it is written
---@field move_to? string
---@field contents? string
---@field chunks? Chunk[]
---@field source? integer where `path` is in the request's paths
---@field target? integer where `move_to` is

---@class PatchReader
---@field lines string[]
---@field at integer
---@field last integer the line before the end marker
---@field indents? boolean this patch has put space before a marker
local Reader = {}
Reader.__index = Reader

local MAX_SIZE = 8 << 20

local BEGIN, END, END_OF_FILE = "*** Begin Patch", "*** End Patch", "*** End of File"
local KINDS = { Add = "add", Delete = "delete", Update = "update" }

---@param problem string
---@return any never
function Reader:reject(problem)
  local line = text.printable((self.lines[self.at] or ""):sub(1, 200))
  return fail("invalid patch: line %d, `%s`: %s", self.at, line, problem)
end

---@return string? line nil at the end marker
function Reader:peek()
  loop.share()
  return self.at <= self.last and self.lines[self.at] or nil
end

---@param line string
---@return string? kind
---@return string? path
local function header(line)
  local verb, path = trim(line):match("^%*%*%* (%a+) File:(.*)$")
  return KINDS[verb], path and trim(path)
end

---@return string
function Reader:contents()
  local lines, blanks = {}, 0
  for line in self.peek, self do
    if line:find("^%+") then
      lines[#lines + 1], blanks = ("\n"):rep(blanks) .. line:sub(2) .. "\n", 0
    elseif header(line) then
      break
    elseif line:find("%S") then
      self:reject("every line of an added file starts with +")
    else
      blanks = blanks + 1
    end
    self.at = self.at + 1
  end
  return table.concat(lines)
end

---Among a chunk's lines a space marks context, which may well look like a marker.
---@param line string
---@return string? marker
function Reader:marker(line)
  return (self.indents or not line:find("^ ")) and line:find("^%s*%*%*%* ") and trim(line) or nil
end

---@param chunks Chunk[]
---@param line string
local function add_anchor(chunks, line)
  if not chunks[1] or chunks[#chunks].lines[1] then
    chunks[#chunks + 1] = { anchors = {}, lines = {} }
  end
  local anchor = line:match("^@@ ?(.*)$")
  local heading = anchor:match("^%-%d[%d,]* %+%d[%d,]* @@ ?(.*)$") -- a habit from unified diffs
  if heading then
    chunks[#chunks].heading = heading:find("%S") and heading or nil
  elseif anchor:find("%S") then
    table.insert(chunks[#chunks].anchors, anchor)
  end
end

---@param chunks Chunk[]
---@param line string
function Reader:add_line(chunks, line)
  local chunk = chunks[#chunks]
  if line == "" and (not chunk or chunk.at_end) then
    return
  elseif not line:find("^[ +-]") and line ~= "" then
    self:reject("a line of a chunk starts with a space, - or +")
  elseif chunk and chunk.at_end then
    self:reject("a chunk after " .. END_OF_FILE .. " starts with @@")
  elseif not chunk then
    add_anchor(chunks, "@@")
  end
  table.insert(chunks[#chunks].lines, line)
end

---An empty line is blank context, but after nothing but new lines it is only a gap.
---@param lines string[]
local function settle_empty_lines(lines)
  local last, only_new = #lines, true
  while lines[last] == "" do
    last = last - 1
  end
  for index, line in ipairs(lines) do
    loop.share()
    only_new = only_new and (index > last or line:find("^%+") ~= nil)
    lines[index] = line == "" and " " or line
  end
  while only_new and last > 0 and #lines > last do
    table.remove(lines)
  end
end

---@return Chunk[]
function Reader:chunks()
  local chunks = {}
  for written in self.peek, self do
    local line = written:gsub("\r$", "")
    local marker = self:marker(line)
    if marker and header(marker) then
      break
    elseif marker == END_OF_FILE and chunks[1] then
      chunks[#chunks].at_end = true
    elseif line:find("^@@") then
      add_anchor(chunks, line)
    else
      self:add_line(chunks, line)
    end
    self.at = self.at + 1
  end
  for _, chunk in ipairs(chunks) do
    settle_empty_lines(chunk.lines)
  end
  return chunks
end

---@param edit Edit
function Reader:update(edit)
  local start = self.at - 1
  edit.move_to = trim(self:peek() or ""):match("^%*%*%* Move to:%s*(.*)$")
  self.at = self.at + (edit.move_to and 1 or 0)
  edit.chunks = self:chunks()
  local last = edit.chunks[#edit.chunks]
  if last and not last.lines[1] and not last.anchors[1] then
    table.remove(edit.chunks) -- a stray @@
    last = edit.chunks[#edit.chunks]
  end
  if last and not last.lines[1] or not last and not edit.move_to then
    self.at = start
    self:reject("a chunk with at least one line has to follow")
  end
end

---@return Edit
function Reader:edit()
  local line = assert(self:peek())
  local kind, path = header(line)
  if not kind then
    self:reject("expected *** Add File: PATH, *** Delete File: PATH or *** Update File: PATH")
  elseif path == "" then
    self:reject("the path is missing")
  elseif assert(path):find("/$") then
    self:reject("the path must name a file, and not a folder")
  end
  self.at, self.indents = self.at + 1, self.indents or line:find("^%s") ~= nil
  local edit = { kind = kind, path = path }
  if kind == "add" then
    edit.contents = self:contents()
  elseif kind == "update" then
    self:update(edit)
  end
  return edit
end

---Steps inwards past blank lines at both ends.
---@return string first
---@return string last
function Reader:outermost()
  while self:peek() and not self:peek():find("%S") do
    self.at = self.at + 1
  end
  while self:peek() and not self.lines[self.last]:find("%S") do
    self.last = self.last - 1
  end
  return trim(self:peek() or ""), trim(self.lines[self.last] or "")
end

---Steps inside the begin and end markers, and a here-document around them.
function Reader:unwrap()
  local first, last = self:outermost()
  if first:match("^[%w_ ]*<<%-? ?['\"]?([%w_]+)['\"]?$") == last then
    self.at, self.last = self.at + 1, self.last - 1
    first, last = self:outermost()
  end
  if first ~= BEGIN then
    self:reject("the first line must be " .. BEGIN)
  elseif last ~= END then
    self.at = self.last
    self:reject("the last line must be " .. END)
  end
  self.at, self.last = self.at + 1, self.last - 1
end

---Raises if the patch is malformed.
---@param patch string
---@return Edit[]
return function(patch)
  if #patch > MAX_SIZE then
    fail("a patch may be %d MiB at most; split it", MAX_SIZE >> 20)
  end
  patch = text.without_bom(patch)
  if patch:find("^[^\n]*\r\n") then
    patch = patch:gsub("\r\n", "\n")
  end
  local reader, edits = setmetatable({ lines = {}, at = 1 }, Reader), {}
  for line in patch:gmatch("([^\n]*)\n?") do
    loop.share()
    reader.lines[#reader.lines + 1] = line
  end
  reader.last = #reader.lines
  reader:unwrap()
  for line in reader.peek, reader do
    if line:find("%S") then
      edits[#edits + 1] = reader:edit()
    else
      reader.at = reader.at + 1
    end
  end
  return edits[1] and edits or fail("invalid patch: it names no file")
end
