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
    local git = lx.git_paths(request.workspace)
    return {
      write = { ".", table.unpack(git.write) }, -- a worktree keeps its git folder elsewhere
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
    },
  },
}
