-- The safe default that still does real work: `readonly`, plus a writable workspace in which
-- commits and offline builds succeed.
local lx = require "luaexec"

---Finds the repository's paths once for each request.
---@param request Request
---@return GitPaths
local function git(request)
  request.state.workspace_git = request.state.workspace_git or lx.git_paths(request.workspace)
  return request.state.workspace_git
end

---@param workspace string
---@return string? why it is no place to write
local function objection(workspace)
  local home, inside = lx.stat("~"), workspace == "/" and "/" or workspace .. "/"
  local message = "the workspace %s is or holds the home folder; run in a project's own folder"
  return home and (home.path .. "/"):sub(1, #inside) == inside and message:format(workspace) or nil
end

return {
  extends = "readonly",
  timeout = "10m",
  max_timeout = false,
  limits = { flood = true },

  before = function(request)
    local message = objection(request.workspace)
    request.state.workspace_first = request.workspace
    return message and { status = "error", message = message }
  end,

  sandbox = {
    -- A worktree or a submodule keeps its git folder elsewhere.
    write = function(request)
      local first = request.state.workspace_first -- a child's `before` may have chosen another
      local message = first and first ~= request.workspace and objection(request.workspace)
      assert(not message, message)
      return { ".", table.unpack(git(request).write) }
    end,
    -- Hooks and config would run, unconfined, at your next git command.
    protect = function(request)
      return git(request).protect
    end,
    tmp = "workspace",
    loopback = "shared",
    cache = true,
  },

  -- What tools build goes to the private cache. What you have downloaded stays readable in place.
  env = {
    set = {
      XDG_CACHE_HOME = "{{cache}}",
      GOCACHE = "{{cache}}/go-build",
      CCACHE_DIR = "{{cache}}/ccache",
      npm_config_cache = "{{cache}}/npm",
    },
  },
}
