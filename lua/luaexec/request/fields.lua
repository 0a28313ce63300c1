-- What a host may ask for.
local fail = require "luaexec.base.fail"
local paths = require "luaexec.base.paths"
local shape = require "luaexec.base.shape"
local shapes = require "luaexec.policy.shapes"
local tables = require "luaexec.base.tables"

---@class Request
---@field command? string
---@field argv? string[]
---@field kind "exec"|"seed"|"patch"|"image"|"input"|"history"|"undo"
---@field workspace string real
---@field cwd? string
---@field env? table<string, string>
---@field stdin? string
---@field tty? boolean
---@field timeout? number|false
---@field shell? string
---@field login? boolean
---@field approved boolean
---@field grants? string[]
---@field required boolean
---@field restart boolean
---@field meta table
---@field paths? string[]
---@field chars? string
---@field session? integer
---@field state table
---@field commands table[]
---@field only fun(self: Request, ...: string): boolean

local request = {}

-- A person has to read them.
local MOST_GRANTS = 32

local FROM_HOST = shape.record({
  command = shape.text,
  argv = shapes.argv,
  kind = shape.choice("exec", "seed", "patch", "image", "input", "history", "undo"),
  workspace = shape.name,
  cwd = shape.name,
  env = shapes.env,
  stdin = shape.bytes,
  tty = shape.boolean,
  timeout = shapes.time,
  shell = shape.name,
  login = shape.boolean,
  approved = shape.boolean,
  grants = shape.list(shapes.grant),
  required = shape.boolean,
  restart = shape.boolean,
  meta = shape.table,
  paths = shape.list(shape.text),
  chars = shape.bytes,
  session = shape.count,
})

local FROM_POLICY = shape.extend(FROM_HOST, { state = shape.table })

---@param self Request
---@return boolean
function request.runs_a_command(self)
  return self.kind == "exec" or self.kind == "seed"
end

---What is typed into a session goes to a sandbox that stands already, and an undo needs none.
---@param self Request
---@return boolean
function request.takes_grants(self)
  return self.kind ~= "input" and self.kind ~= "undo"
end

---@param self Request
---@return Request
local function with_defaults(self)
  self.kind, self.approved = self.kind or "exec", self.approved or false
  self.required, self.restart = self.required or false, self.restart or false
  self.meta, self.state = self.meta or {}, self.state or {}
  return self
end

---@param of Shape
---@param fields table
---@param source string
---@param base string? where a relative workspace starts
---@return Request
local function check(of, fields, source, base)
  local self = with_defaults(shape.check(of, fields, "", { source = source }))
  if self.command and self.argv then
    fail("%s: give a command or an argv, not both", source)
  elseif request.runs_a_command(self) and not self.command and not self.argv then
    fail("%s: there is no command and no argv", source)
  elseif self.grants and #self.grants > MOST_GRANTS then
    fail("%s: there are more than %d grants; name a folder", source, MOST_GRANTS)
  end
  if self.kind == "input" then -- a live shell goes on if its workspace is renamed or removed
    self.workspace = paths.resolve(paths.absolute(self.workspace or ".", base))
  else
    self.workspace = paths.folder(self.workspace or ".", base, "the workspace")
  end
  return self
end

---A checked copy of what a host wrote, with the defaults filled in.
---@param fields table
---@return Request
function request.check(fields)
  return check(FROM_HOST, fields, "the request")
end

---As check(), for what the policy has made of a request.
---@param fields table
---@param original Request
---@param author string
---@return Request
function request.check_revision(fields, original, author)
  return check(FROM_POLICY, fields, author, original.workspace)
end

---What is valid in a request that check() has refused. It is fit only to be logged.
---@param fields table
---@return Request
function request.salvage(fields)
  local self = {}
  for name, of in pairs(FROM_HOST.fields) do
    local valid, value = pcall(shape.check, of, fields[name], name, { source = "" })
    if valid then
      self[name] = value
    end
  end
  self.workspace = paths.resolve(paths.absolute(self.workspace or "."))
  return with_defaults(self)
end

---It shares only `meta` and `state`, whose contents are never checked.
---@param self Request
---@return Request
function request.copy(self)
  local copy, deep_copy = tables.copy(self), tables.deep_copy
  copy.argv, copy.env, copy.paths = deep_copy(self.argv), deep_copy(self.env), deep_copy(self.paths)
  copy.grants = deep_copy(self.grants)
  return copy
end

---@param self Request
---@return string what it runs, for a search by words
function request.line(self)
  return self.command or table.concat(self.argv or {}, " ")
end

return request
