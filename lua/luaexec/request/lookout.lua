-- What a rule's `when` can find out about a command: before the run, or while its exec is held.
local core = require "luaexec.core"
local expand_word = require "luaexec.rules.expand_word"
local fail = require "luaexec.base.fail"
local lazy = require "luaexec.base.lazy"
local loop = require "luaexec.base.loop"
local meter = require "luaexec.base.meter"
local paths = require "luaexec.base.paths"
local plans = require "luaexec.request.plan"
local probe = require "luaexec.request.probe"
local shape = require "luaexec.base.shape"
local shapes = require "luaexec.policy.shapes"
local state = require "luaexec.workspace.state"
local tables = require "luaexec.base.tables"
local views = require "luaexec.sandbox.view"

local new_originals = lazy "luaexec.request.originals"

local lookout = {}

-- A time in seconds may be off by this many nanoseconds.
local ROUNDING = 1000

---From where one call of a `when` looks.
---@class Post
---@field context Context
---@field command rules.Command
---@field cwd? string unless the line changes to a folder that cannot be known
---@field exec? HeldExec
---@field account Account that of the `when`
---@field originals? Originals

---@class Forecast
---@field plan Plan
---@field view View|false

---@param post Post
---@return View|false
local function view_from(post)
  local context = post.context
  if post.exec then
    return context:view()
  elseif not context.forecast then
    local plan = plans.make(context)
    context.forecast = { plan = plan, view = plan.sandbox and views.of(plan.sandbox) }
  end
  return context.forecast.view
end

---@param post Post
---@param path any
---@param method string
---@return string absolute as the program would take it, so `~` is a name like any other
local function absolute(post, path, method)
  if type(path) ~= "string" then
    fail("command:%s takes a path as a string", method)
  elseif not post.cwd and not path:find("^/") then
    fail("command:%s takes only absolute paths while command.cwd is nil", method)
  end
  return path:find("^/") and path or paths.join(post.cwd, path)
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

---@param post Post
---@param path string real
---@return string what to put before it, to get the file that the command sees there
local function root_of(post, path)
  local view = paths.within(path, "/tmp") and view_from(post)
  local is_lasting = view and view.tmp == "workspace" and view:behind_tmp(path)
  if view and is_lasting and core.files.type(view.state .. path) then
    return view.state
  end
  return post.exec and post.exec.root or ""
end

---A transaction shows copies, so the host is asked for a file's age.
---@param post Post
---@param path any
---@return luaexec.Found?
function lookout.stat(post, path)
  loop.share()
  local real = entry_at(absolute(post, path, "stat"))
  local type = core.files.type(root_of(post, real) .. real)
  if not type then
    return nil
  end
  local is_temporary = is_scratch(post.context, real)
  local birth = not is_temporary and core.files.birth(real)
  local is_old = birth and birth < post.context.came or false
  return { path = real, type = type, is_old = is_old, is_temporary = is_temporary }
end

---@param post Post
---@param argv any
---@param folder any
---@param input any
---@return string?
function lookout.probe(post, argv, folder, input)
  local how = { source = "command:probe" }
  argv = shape.check(shapes.argv, argv, "argv", how)
  input = input ~= nil and shape.check(shape.bytes, input, "the input", how) or nil
  view_from(post)
  return probe(post.context, argv, absolute(post, folder or ".", "probe"), false, input)
end

---@param post Post
---@param index any
---@return string[]?
function lookout.expand(post, index)
  local word = post.command.argv[index] or fail("command:expand takes the index of a word")
  return post.command.literal[index] and { word } or expand_word(word, post.cwd)
end

---@param post Post
---@return boolean
function lookout.is_watched(post)
  local view = not post.exec and view_from(post)
  return view and view.is_supervised or false
end

---@param post Post
---@return Originals
local function originals_from(post)
  local root = root_of(post, post.context.eval.request.workspace)
  post.originals = post.originals or new_originals(post.context, view_from(post), root)
  return post.originals
end

---@param post Post
---@param path any
---@param time any
---@return luaexec.Original?
---@return number? made
function lookout.original(post, path, time)
  if time ~= nil and type(time) ~= "number" then
    fail("command:original takes a time in seconds")
  end
  local real = entry_at(absolute(post, path, "original"))
  return originals_from(post):at(real, time and math.floor(time * 1e9) - ROUNDING)
end

---@param post Post
---@param path any
---@param is_skipped any
---@return fun(): luaexec.Original?
function lookout.originals(post, path, is_skipped)
  local real, account = entry_at(absolute(post, path, "originals")), post.account
  local function skips(folder)
    return is_skipped and meter.call(account, "command:originals", is_skipped, folder)
  end
  local originals = originals_from(post)
  if is_scratch(post.context, real) then
    return meter.free(originals:strays(real, root_of(post, real), post.context.came))
  end
  return meter.free(originals:below(real, skips))
end

return lookout
