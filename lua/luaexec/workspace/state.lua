-- The state folder: what lasts from one command to the next, private to each workspace.
--
--     ROOT/KEY/tmp  cache/NAME  kept/  displaced/  held/  answers/  journal     KEY is one workspace
--              lasting  history/  worlds/  running/  pins/
--     ROOT/once-ID                                               a command's tmp, its way to the keys, or a port of its
local core = require "luaexec.core"
local disk = require "luaexec.base.disk"
local fail = require "luaexec.base.fail"
local paths = require "luaexec.base.paths"

local files = core.files

local state = {}

local PRIVATE = tonumber("700", 8)
local HOUR = 3600 * 1000000000
local EXPIRY = 30 * 24 * HOUR

---FNV-1a, in 16 hex digits.
---@param path string
---@return string
function state.key(path)
  local hash = 0xcbf29ce484222325
  for _, byte in ipairs({ path:byte(1, -1) }) do
    hash = (hash ~ byte) * 0x100000001b3
  end
  return ("%016x"):format(hash)
end

---Every place where this user's state may be, the one to use first. None is created.
---@return string[]
function state.roots()
  local uid, home, chosen = core.identity(), paths.home(), os.getenv("XDG_STATE_HOME") or ""
  local usual, found = paths.status(home .. "/.local/state/luaexec")
  local homeless = paths.resolve("/var/tmp/luaexec-" .. uid)
  if chosen:find("^/") then
    return { paths.resolve(chosen .. "/luaexec"), usual, homeless }
  end
  local nearest = found or files.stat(paths.existing(usual))
  local has_home = nearest and nearest.uid == uid and (found or files.type((paths.resolve(home))))
  return has_home and { usual, homeless } or { homeless, usual }
end

---@param root string
---@param workspace string
---@return string
function state.folder(root, workspace)
  return root .. "/" .. state.key(workspace)
end

---@param root string
---@param workspace string
---@param name string|true
---@return string
function state.cache(root, workspace, name)
  return ("%s/cache/%s"):format(state.folder(root, workspace), name == true and "default" or name)
end

---@param workspace string
---@return string
function state.answers(workspace)
  return state.folder(state.roots()[1], workspace) .. "/answers"
end

---A new place for versions that had to make way.
---@param folder string the workspace's
---@return string
function state.displaced(folder)
  return ("%s/displaced/%s-%04x"):format(folder, os.date("!%Y%m%dT%H%M%SZ"), math.random(0, 0xffff))
end

---A sweep looks at every workspace, so there is at most one in an hour.
---@param root string
---@return boolean
local function take_turn_to_sweep(root)
  local last, now = files.stat(root .. "/swept"), core.wall_clock()
  if last and math.abs(now - last.modified) < HOUR then
    return false
  end
  local _ <close> = files.open(root .. "/swept", "append")
  files.set_time(root .. "/swept", now)
  return true
end

---@param path string
---@param lasting table<string, true> paths that stay, with all that is in them
local function remove_all_but(path, lasting)
  local leads_on = false
  for kept in pairs(lasting) do
    leads_on = leads_on or paths.within(kept, path)
  end
  if not leads_on then
    disk.remove_tree(path)
  elseif not lasting[path] then
    for name in pairs(files.list(path) or {}) do
      remove_all_but(path .. "/" .. name, lasting)
    end
  end
end

---@param folder string a workspace's
---@return table<string, true>
local function lasting_in(folder)
  local lasting = {}
  for name in (disk.read(folder .. "/lasting") or ""):gmatch("[^\n]+") do
    lasting[folder .. "/" .. name] = true
  end
  return lasting
end

---Keeps what cannot be made again, such as a conversation, from expiring with the rest.
---@param folder string a workspace's
---@param path string in it
function state.make_lasting(folder, path)
  local known = lasting_in(folder)
  for _, each in ipairs({ folder .. "/lasting", path }) do
    if not known[each] then
      local list <close> = assert(files.open(folder .. "/lasting", "append"))
      disk.write_all(list, paths.relative(each, folder) .. "\n")
    end
  end
end

---Removes what has been idle for too long. A folder in use is locked.
---@param root string
local function sweep(root)
  for name in pairs(take_turn_to_sweep(root) and files.list(root) or {}) do
    local path = root .. "/" .. name
    local status = (name:find("^%x+$") or name:find("^once%-")) and files.stat(path)
    local idle = status and core.wall_clock() - status.modified or 0
    if idle > (name:find("^once%-") and HOUR or EXPIRY) then
      local folder <close> = files.open(path, "folder")
      if folder and folder:lock("exclusive") and not files.type(path .. "/journal") then
        remove_all_but(path, lasting_in(path))
      end
    end
  end
end

---@param root string
local function secure(root)
  local status = files.stat(root)
  if not status then
    local made, problem = pcall(disk.make_folders, root)
    status = made and assert(files.stat(root))
      or fail("%s; set XDG_STATE_HOME to a folder where luaexec can keep its state", problem)
  end
  if status.type ~= "directory" or status.uid ~= core.identity() then
    fail("the state folder %s is not yours; set XDG_STATE_HOME to a folder that is", root)
  elseif status.mode ~= PRIVATE then
    assert(files.set_mode(root, PRIVATE))
  end
end

---Makes a folder directly in the root, and keeps it from expiring while the result is open.
---@param folder string
---@return core.Descriptor
function state.hold(folder)
  local root = paths.parent(folder)
  secure(root)
  local status, now = files.stat(folder), core.wall_clock()
  local lock = assert(files.open(status and folder or disk.make_folders(folder), "folder"))
  lock:lock("shared")
  if not status or now - status.modified > HOUR then
    files.set_time(folder, now)
    pcall(sweep, root) -- no reason to fail this request
  end
  return lock
end

return state
