-- An exec as a rule's `when` gets it: a command, with ways to find out what it puts at stake.
local command_view = require "luaexec.rules.command"
local core = require "luaexec.core"
local fail = require "luaexec.base.fail"
local loop = require "luaexec.base.loop"
local meter = require "luaexec.base.meter"
local paths = require "luaexec.base.paths"
local probe = require "luaexec.request.probe"
local shape = require "luaexec.base.shape"
local shapes = require "luaexec.policy.shapes"
local state = require "luaexec.workspace.state"
local tables = require "luaexec.base.tables"

---@param command any
---@param path any
---@param method string
---@return string absolute as the exec'd program would take it, so `~` is a name like any other
local function absolute(command, path, method)
  if type(command) ~= "table" or not command.is_exec or type(path) ~= "string" then
    fail("write command:%s(...), with a colon, and give paths as strings", method)
  end
  return path:find("^/") and path or paths.join(command.cwd, path)
end

---@param path string absolute
---@return string real but for its last name, which is what removing the path removes
local function entry_at(path)
  local folder, name = path:match("^(.*)/([^/]+)$")
  if not name or name == "." or name == ".." then
    return (paths.resolve(path))
  end
  return paths.join(paths.resolve(folder == "" and "/" or folder), name)
end

---@param context Context
---@param path string real
---@return boolean
local function is_scratch(context, path)
  local workspace, named = context.eval.request.workspace, context:variables().TMPDIR
  local folders = tables.append({ "/tmp", "/dev/shm" }, state.roots())
  folders[#folders + 1] = named and named:find("^/") and paths.resolve(named) or nil
  for _, folder in ipairs(folders) do
    local is_around = paths.within(workspace, folder)
      and (paths.within(path, workspace) or paths.within(workspace, path))
    if paths.within(path, folder) and not is_around then
      return true
    end
  end
  return false
end

---A transaction shows copies, so the host is asked for a file's age.
---@param context Context
---@param exec HeldExec
---@param path string absolute
---@return luaexec.Found?
local function stat(context, exec, path)
  loop.share()
  local real = entry_at(path)
  local type = core.files.type((exec.root or "") .. real)
  if not type then
    return nil
  end
  local is_temporary = is_scratch(context, real)
  local birth = not is_temporary and core.files.birth(real)
  local is_old = birth and birth < context.came or false
  return { path = real, type = type, is_old = is_old, is_temporary = is_temporary }
end

---@param context Context
---@param command rules.Command
---@param exec HeldExec
---@return luaexec.Command
return function(context, command, exec)
  local view = command_view(command) --[[@as luaexec.Command]]
  view.is_exec, view.cwd, view.is_cut = true, exec.cwd, exec.is_cut
  view.parent = tables.copy(exec.parent)
  view.stat = meter.free(function(self, path)
    return stat(context, exec, absolute(self, path, "stat"))
  end)
  view.probe = meter.free(function(self, argv, folder)
    argv = shape.check(shapes.argv, argv, "argv", { source = "command:probe" })
    return probe(context, argv, absolute(self, folder or ".", "probe"))
  end)
  return view
end
