-- Holds a request's writes to the workspace in overlays, until the policy has judged them.
local core = require "luaexec.core"
local disk = require "luaexec.base.disk"
local fail = require "luaexec.base.fail"
local loop = require "luaexec.base.loop"
local paths = require "luaexec.base.paths"
local state = require "luaexec.workspace.state"
local survey_tree = require "luaexec.workspace.transaction.survey"
local tables = require "luaexec.base.tables"
local worker = require "luaexec.base.worker"

local files = core.files

---@class Transaction
---@field workspace string
---@field folder string this transaction's own, in the state
---@field locks core.Descriptor[]
---@field began integer a real file with a later change time has been changed by somebody else
---@field layers table<string, string> for each writable tree, the folder of its overlay
---@field is_dry_run? boolean
---@field sealed? boolean it has been surveyed, and what lands is what was seen then
---@field masked table<string, true>
local Transaction = {}
Transaction.__index = Transaction

---Removes this transaction's folder, and what any luaexec that was killed had held back.
---@param own string
local function sweep(own)
  local held = paths.parent(own)
  disk.remove_tree(own)
  for name in pairs(files.list(held) or {}) do
    local folder <close> = name:find("^%x+$") and files.open(held .. "/" .. name, "read") or nil
    if folder and folder:lock("exclusive") then
      disk.remove_tree(held .. "/" .. name)
    end
  end
end

---Files are dated by a coarse clock, so this waits until that has passed the moment it returns.
---@param folder string
---@return integer
local function mark_time(folder)
  local now = core.wall_clock()
  for _ = 1, 20 do
    if assert(files.stat(folder)).changed > now then
      break
    end
    files.set_time(folder, now)
    loop.sleep(assert(files.stat(folder)).changed > now and 0 or 0.001)
  end
  return now
end

---@param workspace string
---@param state_folder string
function Transaction:begin(workspace, state_folder)
  self.workspace = workspace
  self.layers, self.masked, self.locks = {}, {}, { state.hold(state_folder) }
  self.folder = ("%s/held/%x"):format(state_folder, math.random(0))
  local unlocked = disk.make_folders(self.folder .. ".new") -- a name that no sweep takes
  self.locks[2] = assert(files.open(unlocked, "read"))
  self.locks[2]:lock("exclusive")
  assert(files.rename(unlocked, self.folder))
  self.began = mark_time(self.folder)
end

---@param tree string
---@return string folder for an overlay on it
function Transaction:make_layer(tree)
  local status, folder = assert(files.stat(tree)), self.folder .. "/" .. state.key(tree)
  if not files.type(folder) then
    disk.make_folders(folder .. "/work")
    local upper = disk.make_folders(folder .. "/upper") -- the overlay's root takes after it
    assert(files.set_mode(upper, status.mode))
    assert(files.set_time(upper, status.modified))
  end
  return folder
end

---@param tree string
---@return string folder
function Transaction:add_layer(tree)
  local status = assert(files.stat(tree))
  if status.type ~= "directory" or status.uid ~= core.identity() then
    fail("a transaction can hold back writes only in a folder of your own, and %s is none", tree)
  end
  for other in pairs(self.layers) do
    if paths.within(other, tree) or paths.within(tree, other) then
      fail("one transaction cannot write both %s and %s", other, tree)
    end
  end
  self.layers[tree] = self:make_layer(tree)
  return self.layers[tree]
end

---@param view View
---@return string[] the largest writable trees in the workspace
local function writable_trees(view)
  local workspace, trees = view.settings.workspace, {}
  if paths.holder(workspace, view.write) then
    return { workspace }
  end
  table.sort(view.write)
  for _, tree in ipairs(view.write) do
    if paths.within(tree, workspace) and not paths.holder(tree, trees) then
      trees[#trees + 1] = tree
    end
  end
  return trees
end

---@param view View
---@return MountStep[]
function Transaction:overlays(view)
  if not self.began then
    self:begin(view.settings.workspace, view.state)
  elseif view.settings.workspace ~= self.workspace then
    fail("one transaction cannot span two workspaces")
  elseif self.sealed then
    fail("the transaction's changes are listed already; run further commands in the `run` hook")
  end
  for _, mask in ipairs(view.masks) do
    self.masked[mask.path] = paths.within(mask.path, self.workspace) or nil
    for _, link in ipairs(mask.links or {}) do
      self.masked[link.path] = true
    end
  end
  local steps = {}
  for index, tree in ipairs(writable_trees(view)) do
    local layer = self.layers[tree] or self:add_layer(tree)
    steps[index] = { kind = "overlay", path = tree, source = tree, layer = layer }
  end
  return steps
end

---In a dry run, what is written outside the workspace goes to overlays too, which nobody looks at.
---@param steps MountStep[] all of a sandbox's
function Transaction:hold_back_the_rest(steps)
  for _, step in ipairs(self.is_dry_run and steps or {}) do
    local source = step.source --[[@as string]]
    local is_held = step.kind == "write" and not step.is_channel
    if is_held and files.type(source) == "directory" then
      step.kind, step.layer, step.or_read_only = "overlay", self:make_layer(source), true
    elseif is_held then
      step.kind = "read"
    end
  end
end

---@return Entry[] one for each tree
function Transaction:survey()
  local tops = {}
  self.sealed = true
  for index, tree in ipairs(tables.sorted_keys(self.layers)) do
    tops[index] = survey_tree(tree, self.layers[tree] .. "/upper")
  end
  return tops
end

---Discards whatever has not landed.
function Transaction:close()
  if not self.folder then
    return
  end
  pcall(worker.call, function() -- if there is no worker to be had, the next sweep will do it
    sweep(self.folder)
    return true
  end)
  for _, lock in ipairs(self.locks) do
    lock:close()
  end
end

---It begins with its first sandbox.
---@param is_dry_run boolean?
---@return Transaction
return function(is_dry_run)
  return setmetatable({ is_dry_run = is_dry_run }, Transaction)
end
