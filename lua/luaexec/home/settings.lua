-- Reads the tools' settings files. One that holds a secret is closed, and an engine shows a copy.
local disk = require "luaexec.base.disk"
local git_config = require "luaexec.home.git_config"
local lazy = require "luaexec.base.lazy"
local paths = require "luaexec.base.paths"
local tables = require "luaexec.base.tables"

local expand_glob = lazy "luaexec.base.expand_glob"
local scrub = lazy "luaexec.secrets.scrub"

local LARGEST = 1 << 20

---@class SettingsFile
---@field tool string
---@field written string absolute, as the tool finds it
---@field path string real
---@field text string with a stand-in for each secret
---@field has_secrets boolean
---@field is_scrubbed boolean false if the policy shows it as it is
---@field is_included? boolean by another

---@class SettingsSearch
---@field access Access
---@field exempt string[] trees whose files are shown as they are
---@field files SettingsFile[]
---@field named string[] by git's, its folder of hooks among them
---@field seen table<string, true>
local Search = {}
Search.__index = Search

---@param tool string
---@param written string
---@param is_included boolean?
function Search:add(tool, written, is_included)
  local access = self.access
  local path, type = access:follow(written)
  if not path or type ~= "file" or self.seen[path] then
    return
  end
  self.seen[path] = true
  local text = disk.read(path, LARGEST)
  if not text or #text >= LARGEST or text:find("\0", 1, true) then -- nobody can vouch for it
    return access:close(path, type)
  end
  local file = { tool = tool, written = written, path = path, is_included = is_included }
  file.text, file.has_secrets = text, false
  file.is_scrubbed = not access.named[path] and not paths.holder(path, self.exempt)
  if file.is_scrubbed then
    file.text, file.has_secrets = scrub(text, written:match("[^/]*$"))
  end
  self.files[#self.files + 1] = file
  if file.has_secrets then
    access:close(path, type)
  else
    access.closed[path], access.opened[path] = nil, true
  end
  if tool == "git" and not paths.holder(path, access.untrusted) then
    self:add_named_by_git(text, written)
  end
end

---@param config string
---@param file string
function Search:add_named_by_git(config, file)
  local includes, others = git_config.files(config, file)
  for _, path in ipairs(includes) do
    self:add("git", path, true)
  end
  for _, path in ipairs(others) do
    self.access:open(path)
    table.insert(self.named, path)
  end
end

---@param written string absolute, perhaps with a `*` for one name
---@return string[]
local function matches_of(written)
  local folder, pattern = written:match("^(.-)/(%*.*)")
  local real, type = paths.resolve(folder or "/")
  return not folder and { written } or type and expand_glob(pattern, real) or {}
end

---@param access Access
---@param places Places
---@param exempt string[]
---@return SettingsFile[] each tool's in the table's order
---@return string[] named by git's
return function(access, places, exempt)
  local search = setmetatable({ access = access, files = {}, named = {}, seen = {} }, Search)
  search.exempt = tables.append({ places.workspace }, exempt) -- a stand-in there would be committed
  for name, tool in pairs(places.tools) do
    for _, written in ipairs(places:expand(tool.settings)) do
      for _, path in ipairs(matches_of(written)) do
        search:add(name, path)
      end
    end
  end
  return search.files, search.named
end
