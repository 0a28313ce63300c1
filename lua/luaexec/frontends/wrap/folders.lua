-- A wrapped agent's private folders. It can write all of them and none of the user's own, so
-- nothing that it stores is ever obeyed outside.
local copies = require "luaexec.home.copies"
local core = require "luaexec.core"
local disk = require "luaexec.base.disk"
local env = require "luaexec.request.env"
local expand_glob = require "luaexec.base.expand_glob"
local fail = require "luaexec.base.fail"
local glob = require "luaexec.base.glob"
local linked = require "luaexec.home.linked"
local paths = require "luaexec.base.paths"
local settings_file = require "luaexec.base.settings_file"
local share = require "luaexec.frontends.wrap.share"
local state = require "luaexec.workspace.state"
local tables = require "luaexec.base.tables"

local files = core.files

local LONGEST_SCRIPT = 64 << 10

---@class AgentsFolders
---@field context Context
---@field keys AgentsKeys
---@field cache string which holds them
---@field stamps string a folder out of the agent's reach, with what was last put in them
---@field read string[] the user's paths, for the sandbox, as are the next two
---@field protect string[]
---@field hide string[]
---@field shared { own: string, private: string, stamp: string }[]
local Folders = {}
Folders.__index = Folders

---The agent may have left a link or a file on the way, or closed a folder.
---@param folder string in the cache
function Folders:make(folder)
  if folder ~= self.cache then
    self:make(paths.parent(folder))
  end
  if files.type(folder) ~= "directory" then
    files.remove(folder)
  end
  disk.open_up(disk.make_folders(folder))
end

---@param private string
---@return string
function Folders:stamp_of(private)
  return self.stamps .. "/" .. state.key(private)
end

---What the agent changes in its copy lasts until the user's own file changes.
---@param source string
---@param private string
---@param edit function?
function Folders:copy(source, private, edit)
  local original, stamp = settings_file.contents(source), self:stamp_of(private)
  local contents = original
  if original and edit then
    local eval = self.context.eval
    local variables = env.build(eval.settings.env, env.of_host(), { cwd = "/", cache = self.cache })
    contents =
      eval:call_afresh("edit", edit, original, tables.overlay(variables, self.keys.variables))
  end
  local masked = contents and self.keys:mask(contents, source)
  table.insert(self.protect, source)
  self.hide[#self.hide + 1] = masked ~= original and source or nil
  if not masked then
    local _ = files.remove(stamp) and files.remove(private)
  elseif disk.read(stamp) ~= masked or files.type(private) ~= "file" then
    self:make(paths.parent(private))
    copies.write(private, masked)
    copies.write(stamp, masked)
  end
end

---What the agent has made under that name moves aside.
---@param source string
---@param private string
function Folders:link(source, private)
  self:make(paths.parent(private))
  if files.read_link(private) ~= source then
    files.rename(private, ("%s.aside-%x"):format(private, math.random(0) >> 40))
    files.make_link(private, source)
  end
end

---@param from string
---@param patterns string[]?
---@return table<string, string> the paths that exist, by their names in that folder
local function entries_of(from, patterns)
  local found, real = {}, paths.resolve(from)
  for _, pattern in ipairs(patterns or {}) do
    local folder, last = pattern:match("^(.-)([^/]*)$")
    local base = paths.resolve(paths.join(real, folder))
    for _, path in
      ipairs(glob.is_pattern(last) and expand_glob(last, base) or { base .. "/" .. last })
    do
      local name = path:match("[^/]*$")
      local is_meant = name == last or not name:find("^%.")
      found[folder .. name] = is_meant and select(2, paths.resolve(path)) and path or nil
    end
  end
  return found
end

---A file that is missing counts too: its copy has to go.
---@param from string
---@param names string[]?
---@return table<string, string> by the copy's name
local function sources_of(from, names)
  local sources = {}
  for _, written in ipairs(names or {}) do
    if written:find("^[/~]") then
      sources[written:match("[^/]*$")] = paths.absolute(written)
    else
      local found = glob.is_pattern(written) and entries_of(from, { written })
      sources = tables.overlay(sources, found or { [written] = from .. "/" .. written })
    end
  end
  return sources
end

---@param name string
---@param folder table its entry in `wrap.folders`
function Folders:fill(name, folder)
  local all, private = self.context.eval.settings.wrap.folders, self.cache .. "/" .. name
  local from = paths.absolute(folder.from or fail("wrap.folders.%s needs `from`", name))
  self:make(private)
  local real, workspace = paths.resolve(from), self.context.eval.request.workspace
  if folder.copy and real ~= workspace and paths.within(real, workspace) then
    table.insert(self.protect, real) -- a hook that is not there yet would be obeyed too
  end
  local sources = sources_of(from, folder.copy)
  for _, entry in ipairs(tables.sorted_keys(sources)) do
    local source, edit = sources[entry], (folder.edit or {})[entry]
    local is_copied, problem = pcall(self.copy, self, source, private .. "/" .. entry, edit)
    local _ = is_copied or fail("%s: %s", source, problem)
  end
  for entry, path in pairs(entries_of(from, folder.read)) do
    self:link(path, private .. "/" .. entry)
    table.insert(self.read, path)
    table.insert(self.protect, path)
    for _, link in ipairs(linked.entries(path)) do
      self.read[#self.read + 1] = linked.may_open(link, workspace) and link or nil
      self.protect[#self.protect + 1] = linked.leads_into(link, workspace) and link or nil
    end
  end
  for entry, path in pairs(entries_of(from, folder.link)) do
    local _ = all[name .. "/" .. entry]
      or files.type(private .. "/" .. entry)
      or self:link(path, private .. "/" .. entry)
  end
  for _, entry in ipairs(folder.share or {}) do
    local path = private .. "/" .. entry
    self:make(path)
    local own = paths.resolve(from .. "/" .. entry)
    table.insert(self.shared, { own = own, private = path, stamp = self:stamp_of(path) })
  end
end

---The script that prints a key often lies among the hooks, with the key in it.
---@param path string one that the agent may read
function Folders:hide_keys_in(path)
  local real = paths.resolve(path)
  local candidates = { real }
  for name in pairs(files.list(real) or {}) do
    candidates[#candidates + 1] = paths.resolve(real .. "/" .. name)
  end
  for _, file in ipairs(candidates) do
    local contents = files.type(file) == "file" and disk.read(file, LONGEST_SCRIPT)
    self.hide[#self.hide + 1] = contents and self.keys:has_key_in(contents) and file or nil
  end
end

---@return string[] notes
function Folders:share()
  local notes = {}
  for _, pair in ipairs(self.shared) do
    local is_done, problem = pcall(share, pair.own, pair.private, pair.stamp)
    notes[#notes + 1] = not is_done
        and ("%s was not brought up to date: %s"):format(pair.own, problem)
      or nil
  end
  return notes
end

---@param context Context
---@param keys AgentsKeys
---@param cache string|true the name of the sandbox's
---@return AgentsFolders
return function(context, keys, cache)
  local root, workspace = state.roots()[1], context.eval.request.workspace
  local lock = state.hold(state.folder(root, workspace))
  context.scope:defer(function()
    lock:close()
  end)
  local self = { context = context, keys = keys, read = {}, protect = {}, hide = {}, shared = {} }
  self.cache, self.stamps =
    state.cache(root, workspace, cache), state.folder(root, workspace) .. "/wrap"
  setmetatable(self, Folders)
  local folders = context.eval.settings.wrap.folders
  for _, name in ipairs(tables.sorted_keys(folders)) do
    self:fill(name, folders[name])
    state.make_lasting(state.folder(root, workspace), self.cache .. "/" .. name)
  end
  state.make_lasting(state.folder(root, workspace), self.stamps)
  for _, path in ipairs(self.read) do
    self:hide_keys_in(path)
  end
  return self
end
