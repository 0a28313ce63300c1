-- Judges the files that send git to another folder: `.git` and `commondir`. Any folder in the
-- writable trees is safe to go to, so what matters is that git cannot be led out of them.
local notes = require "luaexec.workspace.git.notes"
local paths = require "luaexec.base.paths"
local tables = require "luaexec.base.tables"

local pointers = {}

local MOST_LEADS = 200

---Remembers paths that git will follow, and on whose way a link could appear. See leads.lua.
---@param guard GitGuard
---@param places string[] absolute
function pointers.note(guard, places)
  if not places[1] then
    return
  end
  notes.update(guard.found.workspace, function(found)
    local all = found.leads
    for _, place in ipairs(table.move(places, 1, MOST_LEADS, 1, {})) do
      all[#all + 1] = not tables.contains(all, place) and place or nil
    end
    found.leads = table.move(all, math.max(1, #all - MOST_LEADS + 1), #all, 1, {})
  end)
end

---Whether it goes up to some `.git` and down to a submodule, where links are refused. Such a path
---stays safe wherever its folder is moved.
---@param written string
---@return boolean
local function is_anchored(written)
  local rest = written
  while rest:find("^%.%./") do
    rest = rest:sub(4)
  end
  return (rest:find("^%.git/modules/") or rest:find("^%.git/worktrees/[^/]+/modules/")) ~= nil
    and not (rest .. "/"):find("/../", 1, true)
end

---@type GitReview
function pointers.dot_git(case, old, new)
  local guard, written = case.guard, new:match("^gitdir: (.*[^\r\n])")
  if new == old or not written then -- git follows nothing else
    return new
  end
  local place = not written:find("%c") and case.sight:follow(written, paths.parent(case.path))
  if not (place and paths.holder(place, guard.trees)) then
    return nil, "would lead git through a link, or out of the writable folders"
  elseif is_anchored(written) then
    return new
  end
  local own = guard.found.folder
  local is_fixed = own and paths.within(place, own .. "/worktrees")
  pointers.note(guard, { not is_fixed and place or nil })
  return ("gitdir: %s\n"):format(place)
end

---@type GitReview
function pointers.commondir(case, old, new)
  local is_usual = case.path:find("/worktrees/[^/]+/[^/]+$") and new:find("^%.%./%.%.\n?$")
  if is_usual or new == old or new == "" then
    return new
  end
  return nil, "would have git use another folder's config and hooks"
end

return pointers
