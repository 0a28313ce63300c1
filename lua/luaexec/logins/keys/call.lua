-- One call of the script's. All in its folder is the command's own work.
local core = require "luaexec.core"
local disk = require "luaexec.base.disk"
local fail = require "luaexec.base.fail"
local must = require "luaexec.base.must"

local files = core.files

local LONGEST_WORDS = 16 << 10

---@class KeyCall
---@field folder string
---@field use? KeyUse for the audit record, once it is known what is wanted
---@field opened core.Descriptor[]
local Call = {}
Call.__index = Call

---@param name string
---@param most integer bytes
---@return string
function Call:read(name, most)
  local text = disk.read(self.folder .. "/" .. name, most + 1) or fail("the call has no %s", name)
  return #text <= most and text or fail("the call's %s is longer than %d bytes", name, most)
end

---@return string[]
function Call:words()
  local words = {}
  for word in (self:read("words", LONGEST_WORDS):match("^.*\0") or ""):gmatch("([^\0]*)\0") do
    words[#words + 1] = word
  end
  return words
end

---@param name string
---@param text string
function Call:write(name, text)
  local file <close> = must(files.open(self.folder .. "/" .. name, "create"))
  disk.write_all(file, text)
end

---@param name string
---@param how "read"|"update"
---@return core.Descriptor which lasts as long as the call
function Call:pipe(name, how)
  local pipe = must(files.open(self.folder .. "/" .. name, how))
  table.insert(self.opened, pipe)
  return pipe
end

---Never waits: a caller that has left, or has filled the pipe, goes without.
---@param answer string|integer
function Call:answer(answer)
  local pipe <close> = files.open(self.folder .. "/answer", "update")
  if pipe then
    core.write(pipe, answer .. "\n")
  end
end

---Hands a program's results over.
---@param status integer
---@param stdout string
---@param stderr string
---@return integer status
function Call:conclude(status, stdout, stderr)
  self:write("out", stdout)
  self:write("err", stderr)
  return status
end

function Call:close_pipes()
  for _, pipe in ipairs(self.opened) do
    pipe:close()
  end
end
Call.__close = Call.close_pipes

---@param folder string
---@return KeyCall
return function(folder)
  return setmetatable({ folder = folder, opened = {} }, Call)
end
