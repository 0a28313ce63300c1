-- `agent`, for a whole agent under `luaexec wrap`. The policy of each agent extends this.
local lx = require "luaexec"

---@param name string
---@return string|false
local function users(name)
  return os.getenv(name) or false
end

---gh tries nothing without a token. While an approved `gh` runs, this one stands for the user's.
---@return string?
local function token_for_gh()
  local settings = (users("XDG_CONFIG_HOME") or "~/.config") .. "/gh/hosts.yml"
  local has_login = users("GH_TOKEN") or users("GITHUB_TOKEN") or lx.stat(settings)
  return has_login and "gho_" .. ("0"):rep(36) or nil
end

return {
  extends = "agent",
  timeout = false,
  pipe_hints = false,

  -- All that the agent starts is in its one sandbox, and ends with it.
  background = false,
  sandbox = { loopback = "private", tools = { skills = { read = { "~/.agents/skills" } } } },

  -- A marker of another length would shift what the agent draws.
  capture = {
    redact = function(request)
      return not request.tty
    end,
  },

  -- The agent has the user's terminal, and chooses these for its commands itself.
  env = {
    set = {
      TERM = users("TERM"),
      NO_COLOR = users("NO_COLOR"),
      EDITOR = users("EDITOR"),
      VISUAL = users("VISUAL"),
      GH_TOKEN = token_for_gh,
    },
  },
}
