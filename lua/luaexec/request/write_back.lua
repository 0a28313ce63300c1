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

local LARGEST = 1 << 20

local RESTORED =
  "%s was written with [REDACTED] in place of secrets, and luaexec has put those back"
local KEPT = "a secret of %s may be gone or out of place, since the request wrote [REDACTED] for "
  .. "it; the earlier version is kept as %s"

---@class WriteBack
---@field context Context
---@field has_marker boolean in the request
---@field before table<string, string> the text of each file that is watched
---@field lines table<string, MarkedLines> of those that have secrets, once they are needed
---@field kept table<string, string> where copies of those are
local WriteBack = {}
WriteBack.__index = WriteBack

---@param path string
---@return MarkedLines
function WriteBack:lines_of(path)
  local known, old = self.context:secrets(), self.before[path]
  local function redact(line)
    return capture.redact(line, known)
  end
  self.lines[path] = self.lines[path]
    or redact(old) ~= old and restore.secret_lines(old, redact)
    or {}
  return self.lines[path]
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

---Any file that the request names may be the one that it writes, or makes.
function WriteBack:add_named_files()
  local eval = self.context.eval
  local request, cwd = eval.request, eval:cwd()
  for _, name in ipairs(request.paths or paths.words_in(requests.line(request))) do
    local path, status =
      paths.status(paths.absolute(name, request.paths and request.workspace or cwd))
    if paths.within(path, request.workspace) and not self.before[path] then
      local view = self.context:view()
      local is_small = status and status.size < LARGEST and (not view or view:granted(path))
      self.before[path] = is_small and disk.read(path) or not status and "" or nil
    end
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
  local writer <close> = writers.open({
    workspace = workspace,
    trees = trees,
    cancelled = loop.latch(),
    hints = hints,
    history = self.context.history,
  })
  return writer:commit(function()
    return { writes = { write } }
  end).status == "done"
end

---A line may have moved from another file.
---@param path string
---@param subject string
---@return MarkedLine[]?
function WriteBack:origins(path, subject)
  local origins = self:lines_of(path)[subject]
  for _, other in
    ipairs(not origins and subject:find(" .") and tables.sorted_keys(self.before) or {})
  do
    local lines = self:lines_of(other)[subject]
    origins = lines and tables.append(origins or {}, lines) or origins
  end
  return origins
end

---@param path string
---@param hints string[]
---@return string? text as it is now, unless it has had to be guessed at or could not be mended
function WriteBack:mend(path, hints)
  local write = { path = path, old = files.type(path) == "file" and fingerprint.of(path) or nil }
  local now = disk.read(path, LARGEST) or ""
  if #now >= LARGEST or not now:find(secrets.MARKER, 1, true) then
    return now
  end
  local restored, is_certain = restore.text(now, self.before[path], function(subject)
    return self:origins(path, subject)
  end)
  local is_done = restored == now or self:commit(write, restored, hints)
  hints[#hints + 1] = restored ~= now and is_done and RESTORED:format(text.printable(path)) or nil
  return is_done and is_certain and restored or nil
end

---@param path string
---@param everything string all that the watched files hold now
---@return boolean
function WriteBack:has_lost_a_secret(path, everything)
  for _, lines in pairs(self:lines_of(path)) do
    for _, line in ipairs(lines) do
      for _, secret in ipairs(line.hidden) do
        if not everything:find(secret, 1, true) then
          return true
        end
      end
    end
  end
  return false
end

---@param hints string[]
function WriteBack:conclude(hints)
  local changed, texts, has_marker = {}, {}, self.has_marker
  for path, old in pairs(self.before) do
    local now = disk.read(path, LARGEST) or ""
    changed[path] = now ~= old or nil
    has_marker = has_marker or now ~= old and now:find(secrets.MARKER, 1, true) ~= nil
  end
  for _, path in ipairs(has_marker and tables.sorted_keys(changed) or {}) do
    local is_done, now = pcall(self.mend, self, path, hints)
    changed[path], texts[#texts + 1] =
      is_done and now and true or "in doubt", is_done and now or nil
  end
  local everything = table.concat(texts, "\n")
  for _, path in ipairs(has_marker and tables.sorted_keys(self.before) or {}) do
    local is_in_doubt = changed[path] == "in doubt" and next(self:lines_of(path))
    if is_in_doubt or changed[path] and self:has_lost_a_secret(path, everything) then
      hints[#hints + 1] = KEPT:format(text.printable(path), text.printable(self:keep(path)))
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
  local self = { context = context, has_marker = has_marker, lines = {}, kept = {} }
  self.before = tables.copy(context:project().files)
  setmetatable(self, WriteBack)
  if has_marker and plans.writable_trees(context)[1] then
    self:add_named_files()
    for path in pairs(self.before) do
      if next(self:lines_of(path)) then
        self:keep(path)
      end
    end
  end
  return self
end
