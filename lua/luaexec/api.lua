-- What `require "luaexec"` returns, to a policy and to a stock lua5.4 alike.
local core = require "luaexec.core"
local loop = require "luaexec.base.loop"
local meter = require "luaexec.base.meter"

---A function of a module that is loaded when it is first called.
---@param module string
---@param name string? if the module is not the function itself
---@return function
local function deferred(module, name)
  return meter.free(function(...)
    local loaded = require("luaexec." .. module)
    return (name and loaded[name] or loaded)(...)
  end)
end

---@param name string
---@param value any
---@return string
local function check_string(name, value)
  return type(value) == "string" and value
    or error(("lx.%s takes a string, not %s"):format(name, type(value)), 3)
end

---@param name string
---@param work function
---@return fun(text: string): ...
local function taking_string(name, work)
  return function(text)
    return work(check_string(name, text))
  end
end

---@param path string
---@return { path: string, type: FileType, size: integer, mode: integer, modified: number }?
---@return string? problem
local function stat(path)
  loop.share()
  local paths, task = require "luaexec.base.paths", loop.current()
  local workspace = task and task.job and task.job.workspace
  local real, found, problem = paths.status(paths.absolute(path, workspace))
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

---@param name string
---@return table handle
local function load_policy(name)
  return require("luaexec.handles").policy(require("luaexec.policy").load(name))
end

return {
  spawn = deferred("primitives", "spawn"),
  sandbox = deferred("primitives", "sandbox"),
  timeout = deferred("primitives", "timeout"),
  capture = deferred("primitives", "capture"),
  load = taking_string("load", meter.free(load_policy)),
  parse = taking_string("parse", deferred("shell", "parse")),
  quote = taking_string("quote", deferred("base.text", "quote")),
  git_paths = taking_string("git_paths", deferred("sandbox.git")),
  stat = taking_string("stat", meter.free(stat)),
  json = {
    encode = core.json.encode,
    decode = core.json.decode,
    list = core.json.list,
    null = core.json.null,
  },
}
