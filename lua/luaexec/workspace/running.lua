-- The commands that are running in a workspace. Each has a socket in the state folder, at which its
-- luaexec describes it, ends it if it is then sent anything, and hangs up.
local core = require "luaexec.core"
local disk = require "luaexec.base.disk"
local loop = require "luaexec.base.loop"
local must = require "luaexec.base.must"
local on_close = require "luaexec.base.on_close"
local socket = require "luaexec.socket"
local state = require "luaexec.workspace.state"
local tables = require "luaexec.base.tables"
local task_group = require "luaexec.base.task_group"

local files = core.files

local running = {}

local PATIENCE = 3 -- seconds

---@class RunningCommand
---@field id string
---@field command? string missing, like the rest, if its luaexec does not answer
---@field policy? string
---@field started? integer in seconds since 1970
---@field until? integer when it will be ended, if it is in the background
---@field output? string the file that has what it prints

---@param workspace string
---@return string
local function home_of(workspace)
  return state.folder(state.roots()[1], workspace)
end

---@param workspace string
---@return boolean
function running.has_had_any(workspace)
  return files.type(home_of(workspace) .. "/running") ~= nil
end

---@param line core.Descriptor
---@param description string
---@param stop function
local function answer(line, description, stop)
  local _ <close> = line
  if loop.write(line, description) and loop.read(line) then
    stop()
    loop.latch():wait() -- the line closes when the command has ended
  end
end

---Never returns: the command is listed until this task is stopped.
---@param workspace string
---@param command RunningCommand
---@param stop function
function running.offer(workspace, command, stop)
  local _ <close> = state.hold(home_of(workspace))
  local path = disk.make_folders(home_of(workspace) .. "/running")
  local folder <close> = must(files.open(path, "folder"))
  local callers <close> = task_group()
  local listener <close> = must(socket.listen_at(folder, command.id .. ".new"))
  must(files.rename(("%s/%s.new"):format(path, command.id), path .. "/" .. command.id))
  local _ <close> = on_close(function()
    files.remove(path .. "/" .. command.id)
  end)
  while loop.wait({ fd = listener }) do
    local line = socket.accept(listener)
    if line then
      callers:spawn(answer, line, core.json.encode(command) .. "\n", stop)
    else
      loop.sleep(0.1) -- luaexec is short of descriptors
    end
  end
end

---@param line core.Descriptor
---@return RunningCommand|false|nil false if its luaexec is silent, and nil if it has ended
local function hear(line)
  local heard, deadline = "", core.now() + PATIENCE
  while not heard:find("\n") do
    if not loop.wait({ fd = line, deadline = deadline }) then
      return false
    end
    local more = loop.read(line)
    if not more then
      return nil
    end
    heard = heard .. more
  end
  return core.json.decode(heard)
end

---A socket at which nobody listens is that of a luaexec that was killed.
---@param workspace string
---@param visit fun(command: RunningCommand, line: core.Descriptor)
local function visit_all(workspace, visit)
  local path = home_of(workspace) .. "/running"
  local folder <close> = files.open(path, "folder")
  for _, id in ipairs(tables.sorted_keys(folder and files.list(path) or {})) do
    local line <close> = id:find("^%x+$") and socket.connect_to(assert(folder), id)
    local command = line and hear(line)
    if line == false then
      files.remove(path .. "/" .. id)
    elseif line and command ~= nil then
      visit(command or { id = id }, line)
    end
  end
end

---@param workspace string
---@return RunningCommand[] the oldest first
function running.list(workspace)
  local commands = core.json.list()
  visit_all(workspace, function(command)
    commands[#commands + 1] = command
  end)
  table.sort(commands, function(a, b)
    return (a.started or 0) .. a.id < (b.started or 0) .. b.id
  end)
  return commands
end

---Ends them all at once, and returns when they are gone.
---@param workspace string
---@param ids table<string, true>
---@param patience number seconds
---@return table<string, true> those that are still there
function running.stop(workspace, ids, patience)
  local lines, left = {}, {}
  visit_all(workspace, function(command, line)
    left[command.id] = ids[command.id]
    lines[command.id] = ids[command.id] and command.command and must(core.duplicate(line)) or nil
    if lines[command.id] then
      core.write(line, "stop")
    end
  end)
  local deadline = core.now() + patience
  for id, line in pairs(lines) do
    local _ <close> = line
    left[id] = not loop.wait({ fd = line, deadline = deadline }) or nil
  end
  return left
end

return running
