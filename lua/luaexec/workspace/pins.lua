-- An agent's own file tools open a path outside the sandbox, some time after the hook has judged it.
-- Meanwhile a pin keeps the path's meaning: a command that would link, rename or remove a name on its
-- way has to wait. A pin is a file, whose time of modification is when it lapses:
--
--     KEY/pins/SESSION.CALL.RANDOM
--
-- A supervisor holds a shared lock on that folder through each such change (src/supervisor/pins.c),
-- and a pin is made under the exclusive one.
local ancestors = require "luaexec.base.ancestors"
local core = require "luaexec.core"
local disk = require "luaexec.base.disk"
local loop = require "luaexec.base.loop"
local paths = require "luaexec.base.paths"
local state = require "luaexec.workspace.state"
local tables = require "luaexec.base.tables"

local files = core.files

---@class Pin
---@field workspace string
---@field session string
---@field call string tells it from others of that session, as far as the agent does
---@field paths string[] absolute, as the agent will open them
---@field is_tree boolean all that is below them is pinned too

local pins = {}

local SECOND = 1000000000

-- A user may take long over a prompt, but is not asked about a search of what commands can write.
local LIFE, LIFE_OF_TREE = 24 * 3600 * SECOND, 60 * SECOND

-- For a call that may be under way, although its end will not be told.
local GRACE = SECOND

---@param workspace string
---@return string
local function folder_of(workspace)
  return state.folder(state.roots()[1], workspace) .. "/pins"
end

---@param pin Pin
---@return string
local function prefix_of(pin)
  return ("%s.%s."):format(
    state.key(pin.session),
    state.key(pin.call .. table.concat(pin.paths, "\0"))
  )
end

---@param folder string
---@param prefix string
---@return string[]
local function list(folder, prefix)
  local found = {}
  for name in pairs(files.list(folder) or {}) do
    found[#found + 1] = name:sub(1, #prefix) == prefix and folder .. "/" .. name or nil
  end
  return found
end

---@param workspace string
---@return core.Descriptor
function pins.open_folder(workspace)
  local folder = folder_of(workspace)
  local _ <close> = state.hold(paths.parent(folder))
  return files.open(folder, "folder") or assert(files.open(disk.make_folders(folder), "folder"))
end

---@param pin Pin
---@param agent string? the identity of a process, with whose end it lapses
function pins.add(pin, agent)
  local folder <close> = pins.open_folder(pin.workspace)
  while folder:lock("exclusive") == false do
    loop.sleep(0.001)
  end
  local steps, trees = {}, {}
  for _, path in ipairs(pin.paths) do
    local real = paths.walk(path, steps)
    trees[#trees + 1] = pin.is_tree and real .. "/" or nil
  end
  local words = tables.append(tables.append({ agent or "" }, tables.sorted_keys(steps)), trees)
  local file = ("%s/%s%x"):format(folder_of(pin.workspace), prefix_of(pin), math.random(0))
  disk.write(file, table.concat(words, "\0") .. "\0")
  assert(files.set_time(file, core.wall_clock() + (pin.is_tree and LIFE_OF_TREE or LIFE)))
end

---Like calls that are open together have a pin each.
---@param pin Pin
function pins.remove(pin)
  for _, file in ipairs(list(folder_of(pin.workspace), prefix_of(pin))) do
    if files.remove(file) then
      return
    end
  end
end

---@param file string
local function cut_short(file)
  local status, soon = files.stat(file), core.wall_clock() + GRACE
  if status and status.modified > soon then
    files.set_time(file, soon)
  end
end

---Not every agent tells of a call that has failed or was declined, but then its model moves on.
---@param workspace string
---@param session string
function pins.lapse(workspace, session)
  for _, file in ipairs(list(folder_of(workspace), state.key(session))) do
    cut_short(file)
  end
end

---@param file string
---@return string names each behind a NUL, with a slash at the end of a tree's
local function read(file)
  local status = files.stat(file)
  if not status or status.modified < core.wall_clock() then
    files.remove(file)
    return ""
  end
  local agent, names = (disk.read(file) or ""):match("^([^\0]*)(.*)")
  if agent ~= "" and not ancestors.is_alive(agent) then
    cut_short(file)
  end
  return names
end

---@param workspace string
---@param changed string[] real paths
---@return boolean whether a change to those has to wait
function pins.cover(workspace, changed)
  for _, file in ipairs(list(folder_of(workspace), "")) do
    for name, slash in read(file):gmatch("\0([^\0]-)(/?)%f[\0]") do
      for _, path in ipairs(changed) do
        if path == name or slash ~= "" and paths.within(path, name) then
          return true
        end
      end
    end
  end
  return false
end

return pins
