-- The audit log: exactly one record for each request, and nothing runs that could not have one.
local core = require "luaexec.core"
local disk = require "luaexec.base.disk"
local fail = require "luaexec.base.fail"
local loop = require "luaexec.base.loop"
local paths = require "luaexec.base.paths"
local pending = require "luaexec.audit.pending"
local storage = require "luaexec.storage"

-- A command can read the log, and so hold its lock for ever. Appending is atomic even without it.
local LOCK_PATIENCE = 0.5

-- What a record may grow by once it has its result.
local RESULT_ROOM = 4096

-- A request that was killed just after it wrote its record wrote it this near to the log's end.
local RECENT = 4 << 20

---@class AuditLog
---@field path string real
---@field file core.Descriptor
---@field id string the request's
---@field pending? Pending
---@field has_refused? boolean the result says already that there is no room
local Log = {}
Log.__index = Log

---@param file core.Descriptor
---@param line string
local function append(file, line)
  local patience = core.now() + LOCK_PATIENCE
  while file:lock("exclusive") == false and core.now() < patience do
    loop.sleep(0.001)
  end
  local torn = file:seek(-1) and core.read(file) ~= "\n"
  disk.write_all(file, torn and "\n" .. line or line)
end

---@param file core.Descriptor
---@param line string
---@return boolean whether it is among the last
local function has_line(file, line)
  local _ = file:seek(-RECENT - #line) or file:seek(0)
  local chunks = {}
  repeat
    chunks[#chunks + 1] = core.read(file) or ""
  until chunks[#chunks] == ""
  return table.concat(chunks):find(line, 1, true) ~= nil
end

---The log may have been rotated or removed while the command ran.
---@return core.Descriptor
function Log:reopen()
  local type = core.files.type(self.path)
  local current = (not type or type == "file") and core.files.open(self.path, "append")
  return current or assert(core.duplicate(self.file))
end

---Adds the records that other requests could not.
function Log:catch_up()
  pending.collect(self.path, function(line)
    local file <close> = self:reopen()
    if not has_line(file, line) then
      append(file, line)
    end
  end)
end

---@param line string
function Log:secure(line)
  if self.pending then
    self.pending:revise(line)
  else
    self:catch_up()
    self.pending = pending.open(self.path, self.id, line)
  end
  assert(storage.reserve(self.file, #line + RESULT_ROOM))
end

---@param record table
---@return string
function Log:line_of(record)
  record.id = self.id
  return core.json.encode(record) .. "\n"
end

---Sees to it that the request gets a record whatever happens from here on, or raises.
---@param record table what it gets if luaexec is killed
function Log:promise(record)
  local line = self:line_of(record)
  local secured, problem = pcall(self.secure, self, line)
  if not secured then
    self.has_refused = true
    fail("nothing runs that cannot be recorded in the audit log %s: %s", self.path, problem)
  end
end

---@param record table
function Log:write(record)
  local line, owed = self:line_of(record), self.pending
  local is_safe = owed and pcall(owed.revise, owed, line)
  local file <close> = self:reopen()
  local written, problem = pcall(append, file, line)
  if owed and written then
    owed:withdraw()
  elseif not written and not self.has_refused then
    local outlook = is_safe and "; the next request adds it" or ""
    fail("the audit log %s is missing this request: %s%s", self.path, problem, outlook)
  end
end

function Log:close()
  self.file:close()
  if self.pending then
    self.pending:close()
  end
end

---@param written string as the policy has it
---@param workspace string
---@return string real
local function locate(written, workspace)
  local path, type, links = paths.resolve(paths.absolute(written, workspace))
  for _, link in ipairs(links or {}) do
    if paths.within(link.path, workspace) then
      local problem = "audit: %s passes through the link %s, which a command could have made"
      fail(problem, written, link.path)
    end
  end
  if type and type ~= "file" then
    fail("audit: %s is not a file", written)
  end
  return path
end

---@param written string as the policy has it
---@param workspace string
---@param id string the request's
---@return AuditLog
return function(written, workspace, id)
  local path = locate(written, workspace)
  local opened, file = pcall(function()
    if core.files.type(workspace) or not paths.within(path, workspace) then
      disk.make_folders(paths.parent(path))
    end
    return assert(core.files.open(path, "append"))
  end)
  file = opened and file or fail("audit: %s", file)
  return setmetatable({ path = path, file = file, id = id }, Log)
end
