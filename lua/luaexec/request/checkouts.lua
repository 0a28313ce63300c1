-- The question before git changes protected files. At the write it would come too late: git has
-- changed other files by then, and the same command cannot be run again.
local core = require "luaexec.core"
local disk = require "luaexec.base.disk"
local git_line = require "luaexec.supervisor.git_line"
local lazy = require "luaexec.base.lazy"
local paths = require "luaexec.base.paths"
local tables = require "luaexec.base.tables"
local text = require "luaexec.base.text"

local consent = lazy "luaexec.request.consent"
local foresee = lazy "luaexec.request.foresight"
local hooks = lazy "luaexec.workspace.git.hooks"
local named = lazy "luaexec.workspace.git.named"
local new_sight = lazy "luaexec.workspace.git.sight"
local probe = lazy "luaexec.request.probe"

-- The steps of these are foreseen with them, or are told by variables to work in another tree.
local HAS_OWN_STEPS = tables.set "stash worktree clone submodule--helper"

local QUIET = { "core.fsmonitor=false", "core.hooksPath=/dev/null", "diff.relative=false" }

local REASON = "git has to change what is protected there, and has not begun. "
  .. "A yes lets this command put anything there"

---@param folder string
---@return string?
local function top_of(folder)
  local top = paths.resolve(folder)
  while top ~= "/" and not core.files.type(top .. "/.git") do
    top = paths.parent(top)
  end
  return top ~= "/" and top or nil
end

---@param view View
---@param top string
---@return string[] the folders of a nested repository's core.hooksPath
local function hooks_in(view, top)
  local case, folders = { guard = view.git, sight = new_sight(""), path = top }, {}
  local pointer = disk.read(top .. "/.git", 4096)
  for index, relative in ipairs(hooks.paths_in(case, top, pointer)) do
    folders[index] = paths.join(top, named.scripts(relative))
  end
  return folders
end

---@param view View
---@param top string
---@return table<string, true> plain the protected paths that matter in that working tree
---@return Guard[] patterns
local function protection_in(view, top)
  local plain, patterns = {}, {}
  for _, mask in ipairs(view.masks) do
    local overlaps = paths.within(mask.path, top) or paths.within(top, mask.path)
    plain[mask.path] = mask.kind == "protect" and mask.tree and overlaps or nil
  end
  for _, folder in ipairs(view.git and view:writable(top) and hooks_in(view, top) or {}) do
    plain[folder] = true
  end
  for _, guard in ipairs(view.patterns) do
    local matches, leads = core.match_guard(guard, top)
    local is_near = matches or leads or paths.within(guard.base, top)
    local is_deep = guard.glob:find("**", 1, true) and paths.within(top, guard.base)
    patterns[#patterns + 1] = (is_near or is_deep) and guard or nil
  end
  return plain, patterns
end

---@param context Context
---@param view View
---@param top string
---@return (fun(path: string): string?)? gives what a yes has to open; nil if nothing is protected
local function finder(context, view, top)
  local plain, patterns = protection_in(view, top)
  local function outermost(path)
    local is_covered, above = plain[path], path ~= "/" and outermost(paths.parent(path))
    for _, guard in ipairs(patterns) do
      is_covered = is_covered or not above and core.match_guard(guard, path)
    end
    return above or is_covered and path or nil
  end
  return (next(plain) or patterns[1])
    and function(path)
      local whole = outermost(path)
      local settings = view.settings
      local is_moot = not whole
        or not paths.holder(path, view.write)
        or paths.holder(path, view.hidden)
        or paths.holder(path, settings.own or {})
        or paths.holder(path, settings.granted or {})
        or consent.has_opened(context, path)
      return not is_moot and whole or nil
    end
end

---@param context Context
---@param line GitLine
---@param top string
---@param whole_of fun(path: string): string?
---@return string[] files
local function files_changed(context, line, top, whole_of)
  local git = tables.append({ "git", "--no-optional-locks" }, line.settings)
  for _, setting in ipairs(QUIET) do
    tables.append(git, { "-c", setting })
  end
  local tree = { top = top, git = git, is_protected = whole_of }
  function tree.run(argv)
    return probe(context, argv, line.folder)
  end
  local files = foresee(line, tree)
  -- git rewrites a file that was only touched, unless its index is refreshed, as by `git status`.
  local refresh =
    tables.append(tables.copy(git), { "update-index", "-q", "--unmerged", "--refresh" })
  return files[1] and probe(context, refresh, top, true) and foresee(line, tree) or files
end

---@param context Context
---@param view View
---@param exec HeldExec
---@return Question?
return function(context, view, exec)
  local line, parent = git_line.read(exec.argv, exec.cwd), git_line.read(exec.parent or {})
  if not line or line.names_repository or exec.is_cut or parent and HAS_OWN_STEPS[parent.verb] then
    return nil
  end
  local top = not view.settings.transaction and top_of(line.folder) -- a probe would see the host's
  local whole_of, wholes = top and finder(context, view, top), {}
  if not top or not whole_of then
    return nil
  end
  for _, path in ipairs(files_changed(context, line, top, whole_of)) do
    wholes[assert(whole_of(path))] = true
  end
  local opens = tables.sorted_keys(wholes)
  local target = text.command_line(opens)
  return opens[1]
    and { kind = "write", target = target, opens = opens, program = "git", reason = REASON }
end
