-- The private tmp and cache are not guarded, so that tests can do as they like there. This deals
-- with a repository there that the workspace leads to, by a remote or through a link.
local core = require "luaexec.core"
local disk = require "luaexec.base.disk"
local new_sight = require "luaexec.workspace.git.sight"
local paths = require "luaexec.base.paths"
local state = require "luaexec.workspace.state"
local text = require "luaexec.base.text"
local vet = require "luaexec.workspace.git.vet"

local files = core.files

local leads = {}

-- What git tries for a remote's path.
local ENDINGS = { "", "/.git", ".git", ".git/.git" }

---@param guard GitGuard
---@param path string real
---@param type FileType
---@return string? the file without which git would not go there, if it had better not
local function key_to(guard, path, type)
  if type == "file" then
    return (disk.read(path, 8) or ""):find("^gitdir: ") and path or nil
  elseif not files.type(path .. "/HEAD") then
    return nil
  end
  local case = { guard = guard, sight = new_sight(""), path = path }
  local is_judged, fault = pcall(vet.folder, case, path, {})
  return (not is_judged or fault or files.type(path .. "/commondir")) and path .. "/HEAD" or nil
end

---@param guard GitGuard
---@param noted string[]
---@return string[] hints
function leads.disarm(guard, noted)
  local hints, roots = {}, state.roots()
  for _, lead in ipairs(noted) do
    for _, ending in ipairs(ENDINGS) do
      local path, type = paths.resolve(lead .. ending)
      local key = type and paths.holder(path, roots) and key_to(guard, path, type)
      if key then
        disk.open_up(paths.parent(key))
        assert(files.rename(key, ("%s.unsafe-%08x"):format(key, math.random(0) >> 32)))
        hints[#hints + 1] = ("git in the workspace leads to %s, where it could run a command's \z
          code outside the sandbox, so that is no longer a repository"):format(
          text.excerpt(lead)
        )
      end
    end
  end
  return hints
end

return leads
