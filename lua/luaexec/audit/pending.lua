-- Records that are owed to a log. Each request keeps one in the state while it runs, locked, so
-- one that can be locked is that of a luaexec that was killed, or whose log had no room.
--
--     ROOT/audit/LOG-ID     LOG is the key of the log's path; the last whole line is the record
local core = require "luaexec.core"
local disk = require "luaexec.base.disk"
local state = require "luaexec.workspace.state"

local files = core.files

---@class Pending
---@field path string
---@field file core.Descriptor
local Pending = {}
Pending.__index = Pending

---@param line string
function Pending:revise(line)
  disk.write_all(self.file, "\n" .. line)
end

---Leaves the record to the next request.
function Pending:close()
  self.file:close()
end

function Pending:withdraw()
  files.remove(self.path)
  self:close()
end

local pending = {}

---@return string
local function folder()
  return state.roots()[1] .. "/audit"
end

---@param log string its path
---@param id string
---@param line string
---@return Pending
function pending.open(log, id, line)
  state.hold(folder()):close()
  local path = ("%s/%s-%s"):format(folder(), state.key(log), id)
  local self = setmetatable({ path = path .. ".new" }, Pending) -- a name that nobody collects
  self.file = assert(files.open(self.path, "create"))
  self.file:lock("exclusive")
  local written, problem = pcall(self.revise, self, line)
  if not written then
    self:withdraw()
    error(problem, 0)
  end
  assert(files.rename(self.path, path))
  self.path = path
  return self
end

---Hands over each record that was left, and removes it unless `deliver` raises.
---@param log string its path
---@param deliver fun(line: string)
function pending.collect(log, deliver)
  for name in pairs(files.list(folder()) or {}) do
    local path, is_owed = folder() .. "/" .. name, name:find("^" .. state.key(log) .. "%-%x+$")
    local file <close> = is_owed and files.open(path, "read") or nil
    local lines = file and file:lock("exclusive") and disk.read(path) -- unless just withdrawn
    if lines then
      local line = lines:match("^.*\n([^\n]+\n)")
      if line then
        deliver(line)
      end
      files.remove(path)
    end
  end
end

return pending
