-- A model that rewrites a file from what it was shown writes [REDACTED] over its secrets. Once the
-- request is over, this puts them back.
local capture = require "luaexec.process.capture"
local core = require "luaexec.core"
local disk = require "luaexec.base.disk"
local lazy = require "luaexec.base.lazy"
local loop = require "luaexec.base.loop"
local must = require "luaexec.base.must"
local paths = require "luaexec.base.paths"
local plans = require "luaexec.request.plan"
local requests = require "luaexec.request.fields"
local secrets = require "luaexec.secrets"
local state = require "luaexec.workspace.state"
local tables = require "luaexec.base.tables"

local fingerprint = lazy "luaexec.workspace.writer.fingerprint"
local restore = lazy "luaexec.secrets.restore"
local text = lazy "luaexec.base.text"
local writers = lazy "luaexec.workspace.writer"

local files = core.files

local MOST_NAMES, LARGEST = 1000, 1 << 20

local RESTORED =
  "%s was written with [REDACTED] in place of secrets, and luaexec has put those back"
local LOST = "%s was written with [REDACTED] in place of a secret that luaexec could not put back; "
  .. "the earlier version is kept as %s"

---@class WriteBack
---@field context Context
---@field before table<string, string> the text of each file that has secrets
---@field kept table<string, string> where copies of those are
local WriteBack = {}
WriteBack.__index = WriteBack

---@param original string
---@return string
function WriteBack:redact(original)
  return capture.redact(original, self.context:secrets())
end

---@param path string
---@return string copy
function WriteBack:keep(path)
  if not self.kept[path] then
    local folder = state.folder(state.roots()[1], self.context.eval.request.workspace)
    local _ <close> = state.hold(folder)
    self.kept[path] = disk.make_folders(state.displaced(folder)) .. path:match("/[^/]*$")
    disk.write(self.kept[path], self.before[path])
  end
  return self.kept[path]
end

---Any file that the request names may be the one that it writes.
function WriteBack:add_named_files()
  local eval = self.context.eval
  local names, cwd = tables.copy(eval.request.paths or {}), eval:cwd()
  for word in requests.line(eval.request):gmatch("[^%s\0'\"`;|&<>()=,]+") do
    names[#names + 1] = #names < MOST_NAMES and #word < 4096 and paths.absolute(word, cwd) or nil
  end
  for _, name in ipairs(names) do
    local path, status = paths.status(paths.absolute(name, eval.request.workspace))
    local is_small = status
      and status.size <= LARGEST
      and paths.within(path, eval.request.workspace)
    local contents = is_small and not self.before[path] and disk.read(path)
    self.before[path] = self.before[path]
      or contents and self:redact(contents) ~= contents and contents
      or nil
  end
end

---@param write Write
---@param contents string
---@param hints string[]
---@return boolean
function WriteBack:commit(write, contents, hints)
  local workspace, trees = self.context.eval.request.workspace, plans.writable_trees(self.context)
  local status = files.stat(write.path)
  if not status or not paths.holder(write.path, trees) then
    return false
  end
  write.in_place = status.uid ~= core.identity() or nil
  function write.make(slot)
    local file <close> = must(files.open(slot, "create"))
    disk.write_all(file, contents)
    must(files.set_mode(slot, status.mode))
  end
  local writer <close> =
    writers.open({ workspace = workspace, trees = trees, cancelled = loop.latch(), hints = hints })
  return writer:commit(function()
    return { writes = { write } }
  end).status == "done"
end

---@param path string
---@param hints string[]
---@return boolean is_whole
function WriteBack:mend(path, hints)
  local now = disk.read(path, LARGEST)
  if not now or #now >= LARGEST then -- it may have been moved, and rewritten on the way
    return not self.kept[path]
  elseif now == self.before[path] or not now:find(secrets.MARKER, 1, true) then
    return true
  end
  local write = { path = path, old = fingerprint.of(path) }
  now = disk.read(path) or ""
  local restored, is_whole = restore.text(self.before[path], now, function(line)
    return self:redact(line)
  end)
  local is_done = restored == now or self:commit(write, restored, hints)
  hints[#hints + 1] = restored ~= now and is_done and RESTORED:format(text.printable(path)) or nil
  return is_done and is_whole
end

---@param hints string[]
function WriteBack:conclude(hints)
  for _, path in ipairs(tables.sorted_keys(self.before)) do
    local is_done, is_whole = pcall(self.mend, self, path, hints)
    if not is_done or not is_whole then
      hints[#hints + 1] = LOST:format(text.printable(path), text.printable(self:keep(path)))
    elseif self.kept[path] then
      disk.remove_tree(paths.parent(self.kept[path]))
    end
  end
end

---Where the request itself has the marker, copies go to disk first: luaexec may be killed.
---@param context Context
---@param has_marker boolean
---@return WriteBack
return function(context, has_marker)
  local self = { context = context, before = tables.copy(context:learned().files), kept = {} }
  setmetatable(self, WriteBack)
  if has_marker and plans.writable_trees(context)[1] then
    self:add_named_files()
    for path in pairs(self.before) do
      self:keep(path)
    end
  end
  return self
end
