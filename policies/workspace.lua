-- The safe default that still does real work: `readonly`, plus a writable workspace in which
-- commits and offline builds succeed.
local lx = require "luaexec"
local obeyed_outside = require "luaexec.policies.workspace.outside"

---@param workspace string
---@return boolean
local function holds_home(workspace)
  local home, inside = lx.stat("~"), workspace == "/" and "/" or workspace .. "/"
  return home ~= nil and (home.path .. "/"):sub(1, #inside) == inside
end

---A worktree or a submodule keeps its git folder elsewhere.
---@param workspace string
---@return string[]
local function git_folders(workspace)
  local dot_git = lx.stat(workspace .. "/.git")
  return dot_git and dot_git.type == "file" and lx.git_paths(workspace).write or {}
end

return {
  extends = "readonly",
  timeout = "10m",
  max_timeout = false,
  limits = { flood = true },

  sandbox = function(request)
    if holds_home(request.workspace) then
      local message = "the workspace %s is or holds the home folder; run in a project's own folder"
      error(message:format(request.workspace), 0)
    end
    return {
      write = { ".", table.unpack(git_folders(request.workspace)) },
      protect = obeyed_outside(request.workspace),
      protect_git = true, -- hooks and config would run, unconfined, at your next git command
      tmp = "workspace",
      loopback = "shared",
      cache = true,
    }
  end,

  -- What tools build goes to the private cache. The known ones find there what you have downloaded.
  env = {
    set = {
      XDG_CACHE_HOME = "{{cache}}",
      GOCACHE = "{{cache}}/go-build",
      CCACHE_DIR = "{{cache}}/ccache",
      npm_config_cache = "{{cache}}/npm",
      -- Each of these checks would be a question about a registry, and of no use to a command.
      npm_config_update_notifier = "false",
      NO_UPDATE_NOTIFIER = "1",
      PIP_DISABLE_PIP_VERSION_CHECK = "1",
    },
  },
}
