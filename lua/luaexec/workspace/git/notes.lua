-- What one command's changes to git mean for the next, kept in the workspace's state folder.
local core = require "luaexec.core"
local disk = require "luaexec.base.disk"
local loop = require "luaexec.base.loop"
local state = require "luaexec.workspace.state"

local notes = {}

---@class GitNotes
---@field removed string[] the name and then the addresses of each remote that a command removed
---@field leads string[] the paths that commands have told git to follow, oldest first

---@param workspace string
---@return string
local function folder_of(workspace)
  return state.folder(state.roots()[1], workspace)
end

---The file has fields that end in NUL, each with a letter for its list in front.
---@param workspace string
---@return GitNotes
function notes.read(workspace)
  local found, text = { removed = {}, leads = {} }, disk.read(folder_of(workspace) .. "/git")
  for letter, field in (text or ""):gmatch("([rl])([^\0]*)\0") do
    table.insert(letter == "r" and found.removed or found.leads, field)
  end
  return found
end

---@param workspace string
---@param edit fun(found: GitNotes)
function notes.update(workspace, edit)
  local folder = folder_of(workspace)
  local _ <close> = state.hold(folder)
  local turn <close> = assert(core.files.open(disk.make_folders(folder .. "/git.turn"), "folder"))
  while not turn:lock("exclusive") do
    loop.sleep(0.002)
  end
  local found, fields = notes.read(workspace), {}
  edit(found)
  for letter, list in pairs({ r = found.removed, l = found.leads }) do
    for _, field in ipairs(list) do
      fields[#fields + 1] = letter .. field .. "\0"
    end
  end
  disk.write(folder .. "/git", table.concat(fields))
end

return notes
