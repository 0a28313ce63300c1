-- Judges a change to a repository's config by what it says.
local git_syntax = require "luaexec.workspace.git_syntax"
local harmless = require "luaexec.workspace.git.harmless"
local notes = require "luaexec.workspace.git.notes"
local paths = require "luaexec.base.paths"
local pointers = require "luaexec.workspace.git.pointers"
local tables = require "luaexec.base.tables"
local text = require "luaexec.base.text"

local config = {}

-- What decides where a remote's commits come from and go to.
local DESTINATION = tables.set("url pushurl push mirror")

local MOST_REMOVED = 100

local ESCAPES = { ['"'] = '\\"', ["\\"] = "\\\\", ["\n"] = "\\n" }

---@param case GitCase
---@param setting GitSetting
---@return boolean
local function is_harmless(case, setting)
  if setting.key ~= "core.worktree" then
    return harmless.is(setting)
  end
  -- The user's next checkout writes there.
  local folder = paths.parent(case.path)
  local tree = setting.value ~= true and case.sight:follow(tostring(setting.value), folder)
  local own = folder:match("^(.*)/%.git$")
  return tree and paths.holder(tree, case.guard.trees) and tree == (own or tree) or false
end

---@param case GitCase
---@param settings GitSetting[]
---@return GitSetting[]
local function weighty(case, settings)
  local found = {}
  for _, setting in ipairs(settings) do
    found[#found + 1] = not is_harmless(case, setting) and setting or nil
  end
  return found
end

---@param old GitSetting[]
---@param new GitSetting[]
---@return string? key the first that is not as it was. Order counts, since the last value wins
local function first_change(old, new)
  for index = 1, math.max(#old, #new) do
    if not tables.equal(old[index], new[index]) then
      return (#new >= #old and new[index] or old[index]).key
    end
  end
end

---@param settings GitSetting[]
---@return table<string, string> by the name of each remote
local function destinations(settings)
  local found = {}
  for _, setting in ipairs(settings) do
    local section, remote, name = git_syntax.split(setting.key)
    if section == "remote" and remote and DESTINATION[name] then
      found[remote] = found[remote] or {}
      table.insert(found[remote], ("%s=%q"):format(name, setting.value))
    end
  end
  for remote, parts in pairs(found) do
    found[remote] = table.concat(parts, " ")
  end
  return found
end

---@param guard GitGuard
---@return table<string, string> destinations
local function removed_earlier(guard)
  local found = {}
  for _, note in ipairs(notes.read(guard.found.workspace).removed) do
    found[note:match("^[^\n]*")] = note:match("\n(.*)")
  end
  return found
end

---The remotes that a config may not redirect. One that this command has added is its own, and one
---that it has removed still counts. In the workspace's own repository, that lasts.
---@param case GitCase
---@param old GitSetting[]?
---@return table<string, string> destinations
local function settled(case, old)
  local guard, folder = case.guard, paths.parent(case.path)
  if not (old and guard.remotes[case.path]) then
    local is_own = folder == guard.found.folder
    guard.remotes[case.path] =
      tables.overlay(is_own and removed_earlier(guard) or {}, destinations(old or {}))
  end
  return guard.remotes[case.path]
end

---@param case GitCase
---@param old GitSetting[]?
---@param new GitSetting[]
---@return string? problem
local function redirection(case, old, new)
  local before, after, fixed = destinations(old or {}), destinations(new), settled(case, old)
  local is_shared = case.path:lower():find("/config$") -- the other kind adds to its remotes
  for _, remote in ipairs(tables.sorted_keys(after)) do
    local now = after[remote]
    if now ~= before[remote] and (not is_shared or now ~= (fixed[remote] or now)) then
      return ("would point the remote %s elsewhere"):format(text.excerpt(remote))
    end
  end
  local is_own = paths.parent(case.path) == case.guard.found.folder
  for remote in pairs(is_own and before or {}) do
    if fixed[remote] and not after[remote] then
      notes.update(case.guard.found.workspace, function(found)
        table.insert(found.removed, remote .. "\n" .. fixed[remote])
        table.remove(found.removed, math.min(#found.removed, MOST_REMOVED) + 1) -- the oldest stay
      end)
    end
  end
end

---A push to a repository on this machine runs that repository's hooks.
---@param case GitCase
---@param old GitSetting[]
---@param new GitSetting[]
local function note_local_remotes(case, old, new)
  local known, places, folder = destinations(new), {}, paths.parent(case.path)
  for _, setting in ipairs(old) do
    known[harmless.address(setting) or "."] = ""
  end
  for _, setting in ipairs(new) do
    local address = harmless.address(setting)
    if address and not known[address] then
      local path = address:match("^file://[^/]*(/.*)") or not address:find("^[^/]*:") and address
      places[#places + 1] = path and paths.absolute(path, folder:match("^(.+)/%.git$") or folder)
        or nil
    end
  end
  pointers.note(case.guard, places)
end

---@type GitReview
function config.review(case, old_text, new_text)
  local old = old_text and git_syntax.parse(old_text)
  local new, is_sound = git_syntax.parse(new_text)
  if not is_sound then
    return nil, "would not be a valid config"
  end
  local key = first_change(weighty(case, old or {}), weighty(case, new))
  if key then
    return nil, ("would change %s, which is not known to be harmless"):format(text.excerpt(key))
  end
  local problem = redirection(case, old, new)
  if problem then
    return nil, problem
  end
  note_local_remotes(case, old or {}, new)
  local format = "extensions.objectformat" -- it decides how the index is read
  if git_syntax.get(old_text or "", format) ~= git_syntax.get(new_text, format) then
    case.guard.indexed[paths.parent(case.path)] = true
  end
  return new_text
end

---@param setting GitSetting
---@return string header
---@return string line
local function spell(setting)
  local section, sub, name = git_syntax.split(setting.key)
  local header = sub and ('[%s "%s"]\n'):format(section, sub:gsub('["\\]', "\\%0"))
  local value = setting.value ~= true and tostring(setting.value):gsub('["\\\n]', ESCAPES)
  local line = value and ('\t%s = "%s"\n'):format(name, value) or ("\t%s\n"):format(name)
  return header or ("[%s]\n"):format(section), line
end

---A new config with only its harmless settings. Without any config, a copy of a repository would
---have lost its remotes and its format.
---@param case GitCase
---@param new_text string
---@return string? text
function config.harmless_part(case, new_text)
  local lines, last = {}, nil
  for _, setting in ipairs((git_syntax.parse(new_text))) do
    if is_harmless(case, setting) then
      local header, line = spell(setting)
      lines[#lines + 1], last = (header ~= last and header or "") .. line, header
    end
  end
  return lines[1] and (config.review(case, nil, table.concat(lines)))
end

return config
