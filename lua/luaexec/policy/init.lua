-- Loads a policy and those that it extends.
local core = require "luaexec.core"
local fail = require "luaexec.base.fail"
local globals = require "luaexec.policy.globals"
local meter = require "luaexec.base.meter"
local paths = require "luaexec.base.paths"
local schema = require "luaexec.policy.schema"
local shape = require "luaexec.base.shape"
local source = require "luaexec.policy.source"

---One file's table, checked.
---@class Layer
---@field file string
---@field values table

---@class Policy
---@field name string
---@field layers Layer[] the furthest ancestor first
---@field files string[] every file that it was loaded from, absolute
---@field world table
---@field judged table<"stdout"|"stderr", boolean> the streams that a `success` hook may read
---@field fixed table<string, { value: any, layers: integer, fresh: table? }> up to a function
---@field constants table<string, any> the settings that have turned out to have no function
---@field answers table<Shape, any> the last that a function gave for each, checked

local MAX_LAYERS = 32

---@class Loading
---@field policy Policy
---@field api table what `require "luaexec"` gives
---@field account Account
---@field modules table<string, any>
---@field chunks function[]
---@field folder string? of the file that is being loaded, with its slash
local Loading = {}
Loading.__index = Loading

---@param name string
---@return function
function Loading:compile(name)
  local chunk = source.compile(name, self.policy.world)
  table.insert(self.chunks, chunk)
  if source.is_file(name) then
    table.insert(self.policy.files, paths.absolute((name:gsub("^~", "./~"))))
  end
  return chunk
end

---@param module string "luaexec.policies.agent.online" is policies/agent/online.lua
---@return function
function Loading:compile_part(module)
  local name = module:match("^luaexec%.policies%.(.*)"):gsub("%.", "/")
  local code = core.embedded("policy " .. name)
    or fail("cannot require %q: no shipped policy has it", module)
  table.insert(self.chunks, assert(load(code, name, "b", self.policy.world)))
  return self.chunks[#self.chunks]
end

---A file read later, once commands have run, might be a command's work.
---@param name string
---@return any
function Loading:require(name)
  if name == "luaexec" then
    return self.api
  elseif tostring(name):find("^luaexec%.policies%.") then
    self.modules[name] = self.modules[name] or self:compile_part(name)(name)
    return self.modules[name]
  end
  local stem = self.folder and self.folder .. tostring(name):gsub("%.", "/")
  local key = stem or name
  if self.modules[key] == nil then
    if not stem then
      error(("cannot require %q: files are found only while the policy loads"):format(name), 3)
    end
    local flat, _, reason = io.open(stem .. ".lua")
    local nested = not flat and io.open(stem .. "/init.lua")
    if not nested and reason == core.ENOENT then
      local problem = 'cannot require %q: there is no %s.lua, and only "luaexec" is built in'
      error(problem:format(name, stem), 3)
    end
    local value = self:compile(stem .. (nested and "/init.lua" or ".lua"))(name)
    self.modules[key] = value == nil or value
  end
  self.modules[name] = self.modules[key]
  return self.modules[key]
end

---@param name string
---@return Layer
function Loading:layer(name)
  local chunk = self:compile(name)
  self.folder = source.is_file(name) and (name:match("^.*/") or "") or nil
  globals.insist_on_names(self.policy.world, chunk)
  local values = meter.call(self.account, name, chunk)
  self.folder = nil
  if type(values) ~= "table" then
    fail("%s returns %s; a policy ends with `return { ... }`", name, type(values))
  elseif type(values.extends) == "function" then
    fail("%s: extends must be a policy's name or file, not a function", name)
  end
  local how = { source = name, functions = true }
  return { file = name, values = shape.check(schema.shape, values, "", how) }
end

---Whether the policy's code has a name or a string that fits the pattern.
---@param pattern string
---@return boolean
function Loading:mentions(pattern)
  for _, chunk in ipairs(self.chunks) do
    if string.dump(chunk, true):find(pattern) then
      return true
    end
  end
  return false
end

---Storing a whole stream costs, so it is done only for a policy that may ask for it.
function Loading:find_judged_streams()
  for _, layer in ipairs(self.policy.layers) do
    if layer.values.success then
      local both, judged = self:mentions("encode"), self.policy.judged
      judged.stdout = both or self:mentions("stdout[^_]")
      judged.stderr = both or self:mentions("stderr[^_]")
      return
    end
  end
end

---A parent's file is found beside its child.
---@param layer Layer
---@return string?
local function parent_of(layer)
  local name = layer.values.extends
  if not name or not source.is_file(name) or name:find("^/") then
    return name
  end
  return name:find("^~/") and paths.absolute(name) or (layer.file:match("^.*/") or "") .. name
end

---Raises an error that names the file and the cause if the policy is not sound.
---@param name string a file, if it has a slash or ends in .lua; otherwise a shipped policy
---@param api table
---@return Policy
return function(name, api)
  local world = globals.new()
  local self = { name = name, layers = {}, files = {}, fixed = {} }
  self.world, self.constants, self.answers, self.judged = world, {}, {}, {}
  local loading = { policy = self, account = meter.account(world.string), modules = {} }
  loading.api, loading.chunks = api, {}
  setmetatable(loading, Loading)
  function world.require(module)
    return (loading:require(module))
  end

  local layer = loading:layer(name)
  self.layers[1] = layer
  while layer.values.extends do
    if #self.layers == MAX_LAYERS then
      fail("%s: extends goes round in a circle, or more than %d deep", name, MAX_LAYERS)
    end
    local loaded, parent = pcall(loading.layer, loading, parent_of(layer))
    layer = loaded and parent or fail("%s: extends: %s", layer.file, parent)
    table.insert(self.layers, 1, layer)
  end
  loading:find_judged_streams()
  return self
end
