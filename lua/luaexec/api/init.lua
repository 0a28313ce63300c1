-- What `require "luaexec"` returns, to a policy and to a stock lua5.4 alike.
local core = require "luaexec.core"
local lazy = require "luaexec.base.lazy"
local loop = require "luaexec.base.loop"
local paths = require "luaexec.base.paths"
local with_context = require "luaexec.api.with_context"

local git_paths = lazy "luaexec.workspace.git"
local policies = lazy "luaexec.api.policies"
local primitives = lazy "luaexec.api.primitives"
local settings_file = lazy "luaexec.base.settings_file"
local shell = lazy "luaexec.shell"
local text = lazy "luaexec.base.text"

---@param name string
---@param work fun(context: Context?, text: string): ...
---@return fun(text: string): ...
local function taking_string(name, work)
  local call = with_context(work)
  return function(value)
    if type(value) ~= "string" then
      error(("lx.%s takes a string, not %s"):format(name, type(value)), 2)
    end
    return call(value)
  end
end

---@param name string
---@return function
local function primitive(name)
  return with_context(function(...)
    return primitives[name](...)
  end)
end

---@param context Context?
---@param path string
---@return { path: string, type: FileType, size: integer, mode: integer, modified: number }?
---@return string? problem
local function stat(context, path)
  loop.share()
  local real, found, problem =
    paths.status(paths.absolute(path, context and context.eval.request.workspace))
  if not found then
    return nil, problem
  end
  local modified = found.modified / 1e9
  return {
    path = real,
    type = found.type,
    size = found.size,
    mode = found.mode,
    modified = modified,
  }
end

return {
  spawn = primitive("spawn"),
  sandbox = primitive("sandbox"),
  timeout = primitive("timeout"),
  capture = primitive("capture"),
  stat = taking_string("stat", stat),
  load = taking_string("load", function(_, name)
    return policies.handle(policies.load(name))
  end),
  parse = taking_string("parse", function(_, line)
    return shell.parse(line)
  end),
  quote = taking_string("quote", function(_, word)
    return text.quote(word)
  end),
  git_paths = taking_string("git_paths", function(_, workspace)
    return git_paths(workspace)
  end),
  read_settings = taking_string("read_settings", function(_, path)
    return settings_file.read(paths.absolute(path))
  end),
  parse_settings = taking_string("parse_settings", function(_, contents)
    return settings_file.decode(contents)
  end),
  json = {
    encode = core.json.encode,
    decode = core.json.decode,
    list = core.json.list,
    null = core.json.null,
  },
}
