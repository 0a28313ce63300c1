-- Small records that one luaexec process leaves for another. They are JSON files in the state
-- folder, where no command can read or make one:
--
--     ROOT/KIND/ID     KIND is calls, questions, approvals or edits
local core = require "luaexec.core"
local disk = require "luaexec.base.disk"
local fail = require "luaexec.base.fail"
local state = require "luaexec.workspace.state"
local tables = require "luaexec.base.tables"

local files = core.files

local handover = {}

local VERSION = 1
local HOUR = 3600 * 1000000000
local LIFE = { calls = 24 * HOUR, questions = 24 * HOUR, approvals = HOUR, edits = 24 * HOUR }

---@param kind string
---@return string
local function folder_of(kind)
  return state.roots()[1] .. "/" .. kind
end

---@param kind string
---@param id string
---@return string
function handover.path(kind, id)
  return folder_of(kind) .. "/" .. id
end

---@param kind string
---@param id string
---@return boolean
local function is_live(kind, id)
  local status = files.stat(handover.path(kind, id))
  return status ~= nil
    and status.uid == core.identity()
    and core.wall_clock() - status.modified < LIFE[kind]
end

---@param kind string
---@param id string
---@return table?
function handover.read(kind, id)
  local text = id:find("^%x+$") and is_live(kind, id) and disk.read(handover.path(kind, id))
  local is_json, stored = pcall(core.json.decode, text)
  return is_json and stored.version == VERSION and stored.record or nil
end

---@param kind string
---@return table<string, table> by ID
function handover.list(kind)
  local found = {}
  for id in pairs(files.list(folder_of(kind)) or {}) do
    found[id] = handover.read(kind, id)
  end
  return found
end

---@param kind string
---@param id string in hex digits
---@param record table
function handover.write(kind, id, record)
  local text = core.json.encode({ version = VERSION, record = record })
  if not tables.equal(core.json.decode(text).record, record) then
    fail("a path or an option is not UTF-8, which JSON cannot carry")
  end
  local _ <close> = state.hold(folder_of(kind))
  for name in pairs(files.list(folder_of(kind)) or {}) do
    if not is_live(kind, name) then
      disk.remove_tree(handover.path(kind, name))
    end
  end
  disk.write(handover.path(kind, id), text)
end

---Reads a record and removes it. Of several processes that try, one gets it.
---@param kind string
---@param id string
---@return table?
function handover.take(kind, id)
  local record = handover.read(kind, id)
  return record and files.remove(handover.path(kind, id)) and record or nil
end

return handover
