-- What an engine tells the supervisor: where a command may write, and which changes to ask about.
local core = require "luaexec.core"
local devices = require "luaexec.sandbox.devices"
local paths = require "luaexec.base.paths"
local repository = require "luaexec.workspace.repository"
local tables = require "luaexec.base.tables"

local supervision = {}

---@class Guard: core.Guard
---@field mask? Mask the plain path that it stands for
---@field pattern? string or the glob of `sandbox.protect`; with neither, it is one of git's

local DIRECT = { "/dev/ptmx", "/dev/pts", "/proc", table.unpack(devices) }

---@type core.Support?
local support

---@return core.Support
function supervision.support()
  support = support or core.probe_supervisor()
  return support
end

---@param settings SandboxSettings
---@return boolean
function supervision.is_possible(settings)
  local is_container = settings.engine == "docker" or settings.engine == "podman"
  return not is_container and core.landlock_abi() >= 2 and supervision.support().can_listen == true
end

---@return FilterNeeds
function supervision.filter_needs()
  return { is_supervised = true, no_landlock = not supervision.support().can_borrow or nil }
end

---Programs that read a dot file would find it in any case of letters, where a file system does.
---@param path string
---@param tree string
---@return Guard
local function guard_of_path(path, tree)
  local dot = path:find("/%.", #tree)
  if not dot or select(2, path:gsub("/", "")) > 60 then
    return { base = path, glob = "", is_fixed = true }
  end
  local glob = path:sub(dot + 1):gsub("[*?[\\]", "\\%0")
  return {
    base = path:sub(1, math.max(dot - 1, 1)),
    glob = glob,
    is_fixed = true,
    folds_case = true,
  }
end

---@param view View
---@param guards Guard[]
local function add_masks(view, guards)
  for _, mask in ipairs(view.masks) do
    if mask.tree then
      local guard = guard_of_path(mask.path, mask.tree)
      guards[#guards + 1], guard.mask, guard.hides = guard, mask, mask.kind == "hide"
    end
    for _, link in ipairs(mask.links or {}) do
      local tree = paths.holder(link.path, view.write)
      guards[#guards + 1] = tree
        and tables.overlay(guard_of_path(link.path, tree), { mask = mask, exact = true })
    end
  end
end

---@param view View
---@return Guard[]
local function guards_of(view)
  local guards = {}
  add_masks(view, guards)
  tables.append(guards, view.patterns)
  return tables.append(guards, view.git and view.git.patterns)
end

---@param trees table[]
---@param kind string
---@param list string[]
local function add_trees(trees, kind, list)
  for _, path in ipairs(list) do
    trees[#trees + 1] = { kind = kind, path = path }
  end
end

---A linked worktree has its index and its branch outside.
---@param box Sandbox
---@param options core.Supervision
local function add_history(box, options)
  local recorded = box.view.write[1] and box.recorded
  if recorded and recorded.kept and core.files.type(recorded.kept) then
    local top = repository.top(recorded.workspace)
    options.workspace, options.kept = recorded.workspace, recorded.kept
    options.git_folder = top and repository.git_folder(top)
  end
end

---@param box Sandbox
---@param free string[] writable trees of the sandbox's own
---@param options core.Supervision
---@return core.Supervision?
function supervision.describe(box, free, options)
  local view, trees = box.view, {}
  if not view.is_supervised then
    box:degrade("supervisor", true)
    box:degrade("protect", view.lacks_guards)
    return nil
  end
  add_trees(trees, "direct", DIRECT) -- of two at one path, the first counts
  add_trees(trees, "guarded", view.write)
  add_trees(trees, "guarded", view.unmade)
  add_trees(trees, "free", free)
  options.trees, options.guards, options.programs = trees, guards_of(view), box.programs
  if options.guards[1] and view.write[1] then -- a checkout is asked about before it begins
    options.programs = tables.append({ "git" }, box.programs)
  end
  options.can_borrow, options.has_agent = supervision.support().can_borrow, box.has_agent
  options.is_offline = view.settings.network ~= true and not box.degraded.network
  add_history(box, options)
  options.shows_root = view.settings.transaction
  return options
end

return supervision
