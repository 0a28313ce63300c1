-- The modes and times of what stays in place: folders that a commit works in, and touched files.
local core = require "luaexec.core"
local disk = require "luaexec.base.disk"
local fingerprint = require "luaexec.workspace.writer.fingerprint"
local paths = require "luaexec.base.paths"

local files = core.files

local OWNER_ALL = tonumber("700", 8)

---@class Look
---@field mode? integer
---@field modified? integer
---@field names? integer a folder gets that time only while its names have this fingerprint
---@field ignored? table<string, true> the names that it leaves out

---@class Attributes
---@field path string
---@field type FileType
---@field old? Look for a commit that is undone
---@field new? Look for one that is done
---@field opened? boolean its owner needs more rights while the commit lasts

local attributes = {}

---@param path string
---@return Attributes?
local function as_it_is(path)
  local names, status = fingerprint.of_names(path), files.stat(path)
  if not status then
    return nil
  end
  local old = { mode = status.mode, modified = status.modified, names = names }
  local is_closed = status.type == "directory" and status.mode & OWNER_ALL ~= OWNER_ALL
  local opened = is_closed and status.uid == core.identity() or nil
  return {
    path = path,
    type = status.type,
    old = old,
    new = { mode = status.mode },
    opened = opened,
  }
end

---@param item Attributes
---@param touch Touch
---@param ours table<string, true>? the names in it that the commit changes
local function apply_touch(item, touch, ours)
  local new = { mode = touch.mode or item.new.mode, modified = touch.modified }
  if touch.modified and item.type == "directory" then
    new.names, new.ignored = fingerprint.of_names(item.path, ours), ours
    local status = files.stat(item.path)
    new.modified = status and status.changed <= touch.since and touch.modified or nil
  end
  item.new = new
end

---Notes how things are, before a commit changes any of them.
---@param batch Batch
---@return Attributes[] deepest first
function attributes.note(batch)
  local by_path, ours, list = {}, {}, {}
  local function item_for(path)
    by_path[path] = by_path[path] or as_it_is(path)
    return by_path[path]
  end
  for _, write in ipairs(batch.writes) do
    local folder = paths.parent(write.path)
    if not write.in_place then
      ours[folder] = ours[folder] or item_for(folder) and {}
      local names = ours[folder] or {}
      names[write.path:match("[^/]*$")] = true
    end
    if write.old and files.type(write.path) == "directory" then
      local moved = item_for(write.path) or {}
      moved.new = nil
    end
    if write.folder_mode then
      list[#list + 1] =
        { path = write.path, type = "directory", new = { mode = write.folder_mode } }
    end
  end
  for _, touch in ipairs(batch.touches or {}) do
    if item_for(touch.path) then
      apply_touch(by_path[touch.path], touch, ours[touch.path])
    end
  end
  for _, item in pairs(by_path) do
    list[#list + 1] = item
  end
  table.sort(list, function(a, b)
    return #a.path > #b.path
  end)
  return list
end

---@param list Attributes[]
function attributes.open_up(list)
  for index = #list, 1, -1 do
    if list[index].opened then
      disk.open_up(list[index].path)
    end
  end
end

---A time that is set back would hide somebody else's new file from make and from backups.
---@param path string
---@param look Look
local function set_folder_time(path, look)
  local function is_as_expected()
    return look.names and fingerprint.of_names(path, look.ignored) == look.names
  end
  if is_as_expected() and files.set_time(path, look.modified) and not is_as_expected() then
    files.set_time(path, core.wall_clock())
  end
end

---What somebody else has changed meanwhile stays so. So does the time of another owner's folder.
---@param item Attributes
---@param look Look
---@param status core.Stat
---@return boolean changed
local function set(item, look, status)
  local old = item.old
  local redates = look.modified and look.modified ~= status.modified
  if redates and item.type == "directory" then
    set_folder_time(item.path, look)
  elseif redates and old and status.modified == old.modified then
    files.set_time(item.path, look.modified)
  end
  local opened = item.type == "directory" and OWNER_ALL or 0
  local is_untouched = not old or status.mode | opened == old.mode | opened
  local remodes = item.type ~= "link" and status.mode ~= look.mode and is_untouched
  if remodes and (not old or item.opened or look.mode ~= old.mode) then
    assert(files.set_mode(item.path, look.mode))
  end
  return redates or remodes
end

---@param list Attributes[]
---@param side "old"|"new"
---@return string[] paths those that have changed
function attributes.settle(list, side)
  local changed = {}
  for _, item in ipairs(list) do
    local status = item[side] and files.stat(item.path)
    if status and status.type == item.type and set(item, item[side], status) then
      changed[#changed + 1] = item.path
    end
  end
  return changed
end

return attributes
