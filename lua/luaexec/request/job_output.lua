-- A job's output, in the tmp that lasts, where the next command can read it.
local core = require "luaexec.core"

local files = core.files

local MOST_BYTES = 8 << 20
local CUT = "[... earlier output omitted ...]\n"

---@class JobOutput
---@field path string
---@field name string as a command sees it
---@field file? core.Descriptor
---@field size integer
local Output = {}
Output.__index = Output

---Commands can write in that folder, so only a file that has just been made there is used.
function Output:begin()
  self:close()
  files.remove(self.path)
  self.file, self.size = files.open(self.path, "create"), 0
end

---@param text string
function Output:add(text)
  if self.size > MOST_BYTES then
    self:begin()
    text = CUT .. text
  end
  self.size = self.size + #text
  if self.file then
    core.write(self.file, text)
  end
end

function Output:close()
  local _ <close> = self.file
  self.file = nil
end

---@param context Context the request's
---@param id string the job's
---@return JobOutput? nil if no tmp lasts
return function(context, id)
  local box
  for _, event in ipairs(context:events_of("started")) do
    box = event.is_command and event.process.box or box
  end
  if not box or box.view.tmp ~= "workspace" then
    return nil
  end
  local name = ("/luaexec-%s.log"):format(id:sub(1, 8))
  local self = { path = box:lasting_tmp() .. name, name = (box.tmp_name or box.tmp) .. name }
  setmetatable(self, Output):begin()
  return self.file and self
end
