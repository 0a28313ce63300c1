-- What a sandbox's paths mean on this machine, now. Both engines work from the same view.
local add_protected = require "luaexec.sandbox.protected"
local core = require "luaexec.core"
local fail = require "luaexec.base.fail"
local glob = require "luaexec.base.glob"
local lazy = require "luaexec.base.lazy"
local network = require "luaexec.sandbox.network"
local paths = require "luaexec.base.paths"
local state = require "luaexec.workspace.state"
local supervision = require "luaexec.sandbox.supervision"
local tables = require "luaexec.base.tables"

local expand_glob = lazy "luaexec.base.expand_glob"
local home_of = lazy "luaexec.home"

local holder, within = paths.holder, paths.within

---A path that is hidden or protected.
---@class Mask
---@field kind "hide"|"protect"
---@field path string
---@field type FileType? nil while it is missing
---@field links Link[]? those that lead to it
---@field tree string? the writable tree that it lies in
---@field is_login? boolean it is hidden by `hide_logins`
---@field is_own? boolean it is the policy's file or the audit log, which nothing opens

---@class SandboxSettings
---@field workspace string real; relative paths start here
---@field variables? table<string, string> those of `env.set` that may say where a tool is

---@class View
---@field settings SandboxSettings
---@field read string[] real paths that exist, as are the next two
---@field write string[]
---@field sockets string[]
---@field links Link[] those that lead to any of them
---@field masks Mask[]
---@field hidden string[] the paths of the masks that hide, and of those that protect
---@field frozen string[]
---@field is_supervised boolean
---@field is_online boolean some other machine can be reached
---@field patterns Guard[] the globs of `protect`, for a supervisor
---@field lacks_guards? boolean there is none, and so they hold only for what exists
---@field git? GitGuard
---@field unmade string[] granted paths that a command has yet to make, which a supervisor lets it
---@field tmp "private"|"workspace"|"host"
---@field roots string[] of the state
---@field state string the workspace's folder in the state root
---@field state_mask Mask the one that hides that root
---@field cache string?
---@field home Home? unless the policy closes neither homes nor logins
---@field masked? table<string, true> the host's sockets, where Landlock cannot refuse them
local View = {}
View.__index = View

---@class Grant
---@field written string as the policy has it
---@field path string
---@field links Link[]?

---@param field string
---@param written string a path that is missing, since a real name may have a ? or a [
function View:refuse_glob(field, written)
  local workspace = self.settings.workspace
  if glob.is_pattern(written) and expand_glob(written, workspace)[1] then
    fail("sandbox.%s: %s is a pattern, but only hide and protect take globs", field, written)
  end
end

---@param field string
---@param list string[]? by default, the field's
---@return Grant[]
function View:grants(field, list)
  local grants = {}
  for _, written in ipairs(list or self.settings[field]) do
    local path, type, links = paths.resolve(paths.absolute(written, self.settings.workspace))
    if type then
      grants[#grants + 1] = { written = written, path = path, links = links }
    else
      self:refuse_glob(field, written)
    end
  end
  return grants
end

---@param grant Grant
---@param writable string[]
---@return Link?
local function planted_link(grant, writable)
  for _, link in ipairs(grant.links or {}) do
    if holder(link.path, writable) then
      return link
    end
  end
end

---A link where commands can write may be a command's own work, and so grants nothing new.
---@param field string
---@param grants Grant[]
---@param writable string[]
---@return string[]
function View:trusted(field, grants, writable)
  local trees, doubtful = {}, {}
  for _, grant in ipairs(grants) do
    local link = planted_link(grant, writable)
    doubtful[#doubtful + 1] = link and grant
    trees[#trees + 1] = not link and grant.path or nil
    tables.append(self.links, grant.links)
  end
  for _, grant in ipairs(doubtful) do
    local link = assert(planted_link(grant, writable)).path
    if not holder(grant.path, trees) then
      local problem = "sandbox.%s: %s leads to %s through the link %s, which a command could have"
      fail(problem .. " made; name the real path", field, grant.written, grant.path, link)
    end
  end
  return trees
end

---@param kind "hide"|"protect"
---@param absolute string
---@return Mask
function View:mask(kind, absolute)
  local path, type, links = paths.resolve(absolute)
  local tree = holder(path, self.write)
  if tree and not type and select(2, core.files.type(path)) == core.EACCES then
    -- The command could open up the folder that is in the way, so mask that.
    path, type = paths.existing(path), "directory"
  end
  self.masks[#self.masks + 1] =
    { kind = kind, path = path, type = type, links = links, tree = tree }
  table.insert(kind == "hide" and self.hidden or self.frozen, path)
  return self.masks[#self.masks]
end

---@param absolute string
function View:hide(absolute)
  local mask = self:mask("hide", absolute)
  for _, link in ipairs(mask.type == "directory" and paths.links_to_files(mask.path) or {}) do
    self:mask("hide", link)
  end
end

function View:add_masks()
  local workspace, roots = self.settings.workspace, self.roots
  for _, pattern in ipairs(self.settings.hide) do
    if glob.is_pattern(pattern) then
      for _, match in ipairs(expand_glob(pattern, workspace)) do
        self:hide(match)
      end
    else
      self:hide(paths.absolute(pattern, workspace))
    end
  end
  for _, root in ipairs(roots) do
    self:mask("hide", root)
  end
  self.state_mask = self.masks[#self.masks - #roots + 1]
  add_protected(self)
end

---What is hidden or protected stays so, whatever is granted at or below it.
function View:narrow_grants()
  local read, write = {}, {}
  for _, path in ipairs(self.write) do
    local list = holder(path, self.frozen) and read or write
    list[#list + 1] = not holder(path, self.hidden) and path or nil
  end
  for _, path in ipairs(self.read) do
    read[#read + 1] = not holder(path, self.hidden) and path or nil
  end
  if #write < #self.write then
    for _, mask in ipairs(self.masks) do
      mask.tree = holder(mask.path, write)
    end
  end
  self.read, self.write = read, write
end

---Whether `read` or `write` holds the host's `path`, and `hide` does not.
---@param path string real
---@return boolean
function View:is_listed(path)
  return (holder(path, self.read) or holder(path, self.write)) ~= nil
    and not holder(path, self.hidden)
end

---@param path string real
---@return string? the home or the login that it lies in, if that keeps it from being read
function View:barrier(path)
  return self.home and self.home.access:barrier(path)
end

---Whether a command can read the host's `path`.
---@param path string real
---@return boolean
function View:granted(path)
  return self:is_listed(path) and not self:barrier(path)
end

---A login that a command could move or replace needs all that a hidden path gets.
function View:close_home()
  local settings = self.settings
  if settings.hide_logins or settings.home == "tools" and tables.contains(self.read, "/") then
    self.home = home_of(self)
    tables.append(self.links, self.home.access.links)
    for _, path in ipairs(tables.sorted_keys(self.home.access.closed)) do
      if holder(path, self.write) then
        self:mask("hide", path).is_login, self.home.access.closed[path] = true, nil
      end
    end
  end
end

---Whether a command can write there.
---@param path string real
---@return boolean
function View:writable(path)
  local is_frozen = holder(path, self.frozen) and not holder(path, self.settings.granted or {})
    or holder(path, self.settings.own or {})
  local granted = (holder(path, self.write) or holder(path, self.unmade))
    and not holder(path, self.hidden)
    and not is_frozen
  return granted and not self:behind_tmp(path) or self.cache ~= nil and within(path, self.cache)
end

---@return string[] the real trees that this command or an earlier one may have written
function View:untrusted()
  return tables.append({ self.settings.workspace }, self.write)
end

---A socket is shown wherever it lies, so a folder that could not be seen yields its sockets alone.
function View:narrow_sockets()
  local sockets = {}
  for _, path in ipairs(self.sockets) do
    local type = core.files.type(path)
    if type ~= "socket" and type ~= "directory" then
      fail("sandbox.sockets: %s is neither a socket nor a folder", path)
    elseif type == "socket" or self:granted(path) then
      sockets[#sockets + 1] = path
    else
      for name, found in pairs(core.files.list(path) or {}) do
        sockets[#sockets + 1] = found == "socket" and paths.join(path, name) or nil
      end
    end
  end
  self.sockets = sockets
end

---Their nearest folders are opened to the supervisor alone.
function View:add_unmade()
  for _, path in ipairs(self.is_supervised and self.settings.granted or {}) do
    local is_new = not core.files.type(path) and not holder(path, self.write)
    local is_clear = is_new and self:granted(paths.existing(path)) and not self:behind_tmp(path)
    for _, hidden in ipairs(self.hidden) do
      is_clear = is_clear and not within(hidden, path)
    end
    self.unmade[#self.unmade + 1] = is_clear and path or nil
  end
end

---@return string[]
function View:folders_of_unmade()
  local folders = {}
  for index, path in ipairs(self.unmade) do
    folders[index] = paths.existing(path)
  end
  return folders
end

---Whether a /tmp of the sandbox's own stands where the host has `path`.
---@param path string real
---@return boolean
function View:behind_tmp(path)
  if self.tmp == "host" or not within(path, "/tmp") then
    return false
  end
  for _, trees in ipairs({ self.read, self.write, self:landmarks() }) do
    for _, tree in ipairs(trees) do
      if within(tree, "/tmp") and within(path, tree) and tree ~= "/tmp" then
        return false
      end
    end
  end
  return true
end

---Places that stay in sight if they may be read, even where the sandbox has a folder of its own.
---@return string[]
function View:landmarks()
  return { self.settings.workspace, (paths.resolve(paths.home())) }
end

local view = {}

---@param settings SandboxSettings
---@return View
function view.of(settings)
  local workspace, roots = settings.workspace, state.roots()
  local self = setmetatable({ settings = settings, tmp = settings.tmp, roots = roots }, View)
  self.links, self.masks, self.hidden, self.frozen = {}, {}, {}, {}
  self.is_online = network.reaches_out(settings)
  self.is_supervised, self.patterns, self.unmade = supervision.is_possible(settings), {}, {}
  self.state = state.folder(roots[1], workspace)
  self.cache = settings.cache and state.cache(roots[1], workspace, settings.cache) or nil

  local write, writable = self:grants("write"), { workspace }
  write[#write + 1] = settings.tmp == "host" and self:grants("tmp", { "/tmp" })[1] or nil
  for _, grant in ipairs(write) do
    writable[#writable + 1] = grant.path
    self.tmp = grant.path == "/tmp" and "host" or self.tmp
  end
  self.tmp = workspace == "/tmp" and "host" or self.tmp
  self.write = self:trusted("write", write, writable)
  self.read = self:trusted("read", self:grants("read"), writable)
  self.sockets = self:trusted("sockets", self:grants("sockets"), writable)
  self:add_masks()
  self:close_home()
  self:narrow_grants()
  self:narrow_sockets()
  self:add_unmade()
  return self
end

return view
