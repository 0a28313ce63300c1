-- Applies chunks to a file's text. A line that stays, stays byte for byte.
local fail = require "luaexec.base.fail"
local new_search = require "luaexec.tools.patch.search"
local text = require "luaexec.base.text"

local MAX_QUOTED = 20

---@class Update
---@field shown string the file's name
---@field lines string[] without their endings
---@field endings string[]
---@field search Search
---@field next integer the first line that has not been kept or removed yet
---@field named table<string, integer> the last chunk's anchors, and their lines
---@field output string[]
---@field appended string[]
local Update = {}
Update.__index = Update

---@param contents string
---@return string[] lines
---@return string[] endings
local function split(contents)
  local lines, endings, at = {}, {}, 1
  while at <= #contents do
    local newline = contents:find("\n", at, true)
    local ending = not newline and (endings[#endings] or "\n")
      or newline > at and contents:sub(newline - 1, newline) == "\r\n" and "\r\n"
      or "\n"
    lines[#lines + 1] = contents:sub(at, newline and newline - #ending)
    endings[#lines], at = ending, (newline or #contents) + 1
  end
  return lines, endings
end

---@param lines string[] with their marks
---@return string[] those that the file has now
local function old_lines(lines)
  local old = {}
  for _, line in ipairs(lines) do
    old[#old + 1] = line:sub(1, 1) ~= "+" and line:sub(2) or nil
  end
  return old
end

---@param before integer
function Update:keep_until(before)
  for index = self.next, before - 1 do
    self.output[#self.output + 1] = self.lines[index] .. self.endings[index]
  end
  self.next = before
end

---A new line ends as the one before it does.
---@param line string
function Update:add(line)
  self.output[#self.output + 1] = line .. (self.endings[math.max(self.next - 1, 1)] or "\n")
end

---@param old string[]
---@return string
function Update:diagnose(old)
  local start, length = self.search:closest(old)
  if not start then
    return "The first of them is nowhere in the file."
  elseif length == #old then
    local advice = "They are at line %d, but chunks go in the file's order, after their @@ line,"
    return advice:format(start) .. " and one with *** End of File at the end."
  end
  local found = self.lines[start + length]
  found = found and "has:\n" .. found:sub(1, 500) or "ends."
  return ("The first %d match at line %d, and then the file %s"):format(length, start, found)
end

---@param old string[]
---@return any never
function Update:reject(old)
  local quoted = table.concat(old, "\n", 1, math.min(#old, MAX_QUOTED))
  quoted = quoted .. (#old > MAX_QUOTED and ("\n[%d more]"):format(#old - MAX_QUOTED) or "")
  return fail("%s: these lines did not match:\n%s\n%s", self.shown, quoted, self:diagnose(old))
end

---Several chunks in one function may each name it, though the first has passed it.
---@param anchors string[]
---@return integer from the line after the last of them
---@return boolean is_repeated the chunk before had named that line too
function Update:pass_anchors(anchors)
  local from, before = self.next, self.named
  self.named = {}
  for index, anchor in ipairs(anchors) do
    self.named[anchor] = self.search:find({ anchor }, from)
      or index == 1 and (before[anchor] or self.search:find({ anchor }, 1))
      or fail("%s: this @@ line did not match:\n%s", self.shown, anchor)
    from = self.named[anchor] + 1
  end
  return from, before[anchors[#anchors]] == from - 1
end

---Refuses a chunk whose place has been passed, rather than change like lines further on.
---@param chunk Chunk
---@return integer from
function Update:search_start(chunk)
  local from, is_repeated = self:pass_anchors(chunk.anchors)
  if from >= self.next or chunk.at_end then
    return math.max(from, self.next)
  end
  local old = old_lines(chunk.lines)
  if not old[1] or not is_repeated and (self.search:find(old, from) or self.next) < self.next then
    local problem = "%s: chunks go in the file's order, and the one for line %d comes too late:\n%s"
    fail(problem, self.shown, from - 1, chunk.anchors[#chunk.anchors])
  end
  return self.next
end

---@param chunk Chunk
---@param from integer
---@return integer start
function Update:locate(chunk, from)
  local old = old_lines(chunk.lines)
  if not old[1] then
    return chunk.anchors[1] and not chunk.at_end and from or #self.lines + 1
  end
  local start = self.search:find(old, from, chunk.at_end)
    or from > self.next and self.search:find(old, from - 1, chunk.at_end) -- repeats its anchor
  if not start and chunk.lines[#chunk.lines] == " " then -- only a gap before the next marker
    table.remove(chunk.lines)
    return self:locate(chunk, from)
  end
  return start or self:reject(old)
end

---@param chunk Chunk
function Update:apply(chunk)
  if chunk.heading and not chunk.anchors[1] and self.search:find({ chunk.heading }, 1) then
    chunk.anchors = { chunk.heading }
  end
  local start = self:locate(chunk, self:search_start(chunk))
  local appends = start > #self.lines -- which leaves the whole file to later chunks
  if not appends then
    self:keep_until(start)
  end
  for _, line in ipairs(chunk.lines) do
    local mark = line:sub(1, 1)
    if appends then
      table.insert(self.appended, line:sub(2))
    elseif mark == "+" then
      self:add(line:sub(2))
    elseif mark == "-" then
      self.next = self.next + 1
    else
      self:keep_until(self.next + 1)
    end
  end
end

---A model that has read the file may have copied its byte order mark.
---@param chunk Chunk
local function drop_byte_order_marks(chunk)
  for index, line in ipairs(chunk.lines) do
    chunk.lines[index] = line:sub(1, 1) .. text.without_bom(line:sub(2))
  end
end

---@param contents string
---@return boolean
local function is_wide(contents)
  for _, start in ipairs({ "^\xff\xfe", "^\0?\0?\xfe\xff", "^[^\0]\0.\0", "^\0.\0[^\0]" }) do
    if contents:find(start) then
      return true
    end
  end
  return false
end

---@param chunks Chunk[]
---@return boolean
local function adds_only_ascii(chunks)
  for _, chunk in ipairs(chunks) do
    for _, line in ipairs(chunk.lines) do
      if line:find("^%+.-[\x80-\xff]") then
        return false
      end
    end
  end
  return true
end

---A patch is UTF-8, and would corrupt a file that spells its characters otherwise. A stray byte
---among UTF-8 text is no such sign.
---@param contents string
---@param chunks Chunk[]
---@param shown string
local function check_encoding(contents, chunks, shown)
  local refusal = "%s is saved as %s, so this patch would corrupt it; convert it to UTF-8 first"
  if is_wide(contents) then
    fail(refusal, shown, "UTF-16 or UTF-32")
  end
  local _, stray = utf8.len(contents)
  if stray and stray == contents:find("[\x80-\xff]") and not adds_only_ascii(chunks) then
    fail(refusal, shown, "Latin-1 or another encoding than UTF-8")
  end
end

---Raises if a chunk does not match.
---@param contents string
---@param chunks Chunk[]
---@param shown string the file's name
---@return string
return function(contents, chunks, shown)
  check_encoding(contents, chunks, shown)
  local body = text.without_bom(contents)
  local self = setmetatable({ shown = shown, next = 1, named = {}, appended = {} }, Update)
  self.lines, self.endings = split(body)
  self.search, self.output = new_search(self.lines), { contents:sub(1, #contents - #body) }
  if #body < #contents then
    drop_byte_order_marks(chunks[1])
  end
  for _, chunk in ipairs(chunks) do
    self:apply(chunk)
  end
  self:keep_until(#self.lines + 1)
  for _, line in ipairs(self.appended) do
    self:add(line)
  end
  return table.concat(self.output)
end
