-- apply_patch's work inside the sandbox: it makes every edit in memory, and changes no real file.
local bounds = require "luaexec.tools.files.bounds"
local core = require "luaexec.core"
local fail = require "luaexec.base.fail"
local fingerprint = require "luaexec.workspace.writer.fingerprint"
local lazy = require "luaexec.base.lazy"
local loop = require "luaexec.base.loop"
local paths = require "luaexec.base.paths"
local read = require "luaexec.tools.files.read"
local storage = require "luaexec.storage"
local update = require "luaexec.tools.patch.update"

local write_held = lazy "luaexec.tools.files.held"

---@class PatchOrder: Order
---@field edits Edit[]
---@field paths string[] absolute
---@field held? string the tree that a transaction holds back
---@field largest? integer limits.file_size

---What one path is to become.
---@class FileChange
---@field path string real
---@field shown string
---@field contents? string nil if it is to go
---@field size? integer of the contents, which travel apart
---@field mode? integer if it is not to be the usual one
---@field old? integer the fingerprint of what was there when it was read
---@field in_place? boolean the sandbox may write the file, but not its folder

local SECOND = 1000000000

-- The longest that a file system gives writes the same time: most do, and those that count seconds.
local TICK, COARSE_TICK = SECOND // 100, 2 * SECOND

local MAX_FILE = 256 << 20

---The files as the edits so far have left them.
---@class Draft
---@field bounds? Bounds
---@field changes FileChange[]
---@field by_path table<string, FileChange>
---@field seen table<string, integer|false> fingerprints
local Draft = {}
Draft.__index = Draft

---Notes how a file is before it is first read. One that has only just been written is left alone
---until any further write would show in its time.
---@param path string real
---@return integer? fingerprint
function Draft:look(path)
  if self.seen[path] == nil then
    local is_file = core.files.type(path) ~= "directory"
    self.seen[path] = is_file
        and fingerprint.of(path, function(_, status)
          local tick = status.changed % SECOND == 0 and COARSE_TICK or TICK
          local rest = math.min(status.changed + tick - core.wall_clock(), tick)
          if rest > 0 then
            loop.sleep(rest / SECOND)
          end
        end)
      or false
  end
  return self.seen[path] or nil
end

---@param change FileChange
function Draft:record(change)
  bounds.check(self.bounds, change.path, change.shown, "write")
  change.old = self:look(change.path)
  local earlier = self.by_path[change.path]
  if earlier then
    earlier.contents, earlier.mode = change.contents, change.mode
  else
    self.changes[#self.changes + 1], self.by_path[change.path] = change, change
  end
end

---A link that the patch has deleted leads nowhere.
---@param path string absolute
---@return string real
function Draft:follow(path)
  local itself = bounds.locate(path, true)
  return self.by_path[itself] and itself or bounds.locate(path)
end

---@param path string real
---@param shown string
---@return string contents
---@return integer? mode
function Draft:read(path, shown)
  local change = self.by_path[path]
  if change then
    return change.contents or fail("%s was deleted or moved earlier in the patch", shown),
      change.mode
  end
  self:look(path)
  local status = read.status(self.bounds, path, shown)
  if status.size > MAX_FILE then
    fail("%s is too large to patch: it has more than %d MiB", shown, MAX_FILE >> 20)
  end
  return read.contents(self.bounds, path, shown, MAX_FILE), status.mode
end

---@param path string real
---@param shown string
---@param contents string
---@param mode integer? by default, that of the file that is there
function Draft:write(path, shown, contents, mode)
  local existing = self.by_path[path]
    or core.files.type(path) and read.status(self.bounds, path, shown)
  mode = mode or existing and existing.mode or nil
  self:record({ path = path, shown = shown, contents = contents, mode = mode })
end

---@param path string real but for its last name
---@param shown string
function Draft:delete(path, shown)
  if self.by_path[path] then
    self:read(path, shown)
  elseif core.files.type(path) ~= "link" then
    read.status(self.bounds, path, shown)
  end
  self:record({ path = path, shown = shown })
end

---@param edit Edit
---@param source string
---@param target string?
function Draft:update(edit, source, target)
  local real = self:follow(source)
  local contents, mode = self:read(real, edit.path)
  contents = edit.chunks[1] and update(contents, edit.chunks, edit.path) or contents
  if target then
    self:delete(bounds.locate(source, true), edit.path)
  end
  self:write(target and self:follow(target) or real, edit.move_to or edit.path, contents, mode)
end

---Asks the kernel whether the sandbox could make the change itself.
---@param change FileChange
---@param largest integer?
function Draft:check_rights(change, largest)
  local verb, is_file =
    change.contents and "write" or "delete", core.files.type(change.path) == "file"
  local folder = paths.existing(paths.parent(change.path))
  folder = core.files.type(folder) == "directory" and folder or paths.parent(folder)
  local allowed, _, errno = storage.may_write(folder)
  if is_file and change.contents then
    change.in_place = not allowed or nil
    allowed, _, errno = storage.may_write(change.path)
  end
  if not allowed then
    local reason = bounds.explain(self.bounds, change.path, "write", assert(errno))
    fail("cannot %s %s: %s", verb, change.shown, reason)
  elseif largest and #(change.contents or "") > largest then
    fail("cannot write %s: by limits.file_size, File too large", change.shown)
  end
end

---@param order PatchOrder
---@return FileChange[]
local function changes_of(order)
  local draft =
    setmetatable({ bounds = order.bounds, changes = {}, by_path = {}, seen = {} }, Draft)
  for _, edit in ipairs(order.edits) do
    local source = order.paths[edit.source]
    if edit.kind == "add" then
      draft:write(draft:follow(source), edit.path, edit.contents)
    elseif edit.kind == "delete" then
      draft:delete(bounds.locate(source, true), edit.path)
    else
      draft:update(edit, source, order.paths[edit.target])
    end
  end
  for _, change in ipairs(draft.changes) do
    draft:check_rights(change, order.largest)
  end
  return draft.changes
end

---@param order PatchOrder
---@return table answer with the size of the `listing`, if anything is left for the writer
---@return string? bytes the changes as JSON, and then their contents
return function(order)
  local drafted, changes = pcall(changes_of, order)
  if not drafted then
    fail("%s\nNo file was changed.", changes)
  end
  local held, real, pieces = {}, {}, { "" }
  for _, change in ipairs(changes) do
    if order.held and paths.within(change.path, order.held) then
      held[#held + 1] = change
    else
      real[#real + 1], pieces[#pieces + 1] = change, change.contents
      change.size, change.contents = change.contents and #change.contents, nil
    end
  end
  local written, problem = pcall(write_held, held)
  if not written then
    return { problem = problem, status = "error" } -- so that no `success` hook lets a part land
  end
  pieces[1] = core.json.encode(real)
  return { listing = real[1] and #pieces[1] }, table.concat(pieces)
end
