-- Where a workspace's history lies in its state, and whether this luaexec may use it.
--
--     history/format          "luaexec history 1", a newline, and the workspace's path
--             log/DAY         the requests: log.lua
--             open/ID         the journal of one that is running or was killed: src/history/journal.h
--             kept/ID/changes what one has changed: changes_file.lua
--             kept/ID/NAME    the contents that this refers to
--             used            about how many bytes those take: prune.lua
local core = require "luaexec.core"
local disk = require "luaexec.base.disk"
local fail = require "luaexec.base.fail"
local must = require "luaexec.base.must"
local state = require "luaexec.workspace.state"
local tables = require "luaexec.base.tables"

local files = core.files

local folder = {}

local FORMAT = "luaexec history 1"

---@type HistoryLimits
folder.USUAL_LIMITS = { age = 14 * 24 * 3600, size = 2 << 30 }

---@param setting any a policy's `history`
---@return HistoryLimits
function folder.limits(setting)
  return tables.overlay(folder.USUAL_LIMITS, setting ~= true and setting or nil)
end

---@param workspace string
---@return string
function folder.of(workspace)
  return state.folder(state.roots()[1], workspace) .. "/history"
end

---Raises if there is one that cannot be read. Two workspaces can have one key.
---@param path string
---@param workspace string
---@return boolean
function folder.exists(path, workspace)
  local format, owner = (disk.read(path .. "/format") or ""):match("^([^\n]+)\n(.+)$")
  if format and format ~= FORMAT then
    fail("the history in %s is of a later format than this luaexec knows", path)
  elseif format and owner ~= workspace then
    fail("the history in %s is that of another workspace", path)
  end
  return format ~= nil
end

---The caller holds the workspace's state.
---@param path string
---@param workspace string
function folder.make(path, workspace)
  if folder.exists(path, workspace) and files.type(path .. "/kept") then
    return
  end
  for _, name in ipairs({ "log", "open", "kept" }) do
    disk.make_folders(path .. "/" .. name)
  end
  local draft = ("%s/format-%x"):format(path, math.random(0)) -- several may be the first
  disk.write(draft, FORMAT .. "\n" .. workspace)
  must(files.rename(draft, path .. "/format"))
end

return folder
