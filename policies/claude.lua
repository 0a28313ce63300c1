-- What Claude Code needs under `luaexec wrap claude`.
local helpers = require "luaexec.policies.wrapped.helpers"
local lx = require "luaexec"

local at, variable = helpers.at, helpers.variable

local home = variable("CLAUDE_CONFIG_DIR") or "~/.claude"
local state = (variable("CLAUDE_CONFIG_DIR") or "~") .. "/.claude.json"
local settings_file = home .. "/settings.json"

local KEYS = "ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN CLAUDE_CODE_OAUTH_TOKEN"

---A project's own settings do not count: they must not choose where a key goes.
---@param settings table the user's
---@param argv string[]
---@return string[]
local function api_of(settings, argv)
  local name = "ANTHROPIC_BASE_URL"
  local address = at(settings, "env", name) or variable(name)
  for index, word in ipairs(argv) do
    local given = word == "--settings" and argv[index + 1] or ""
    address = given:find("^%s*{") and at(lx.parse_settings(given), "env", name) or address
  end
  local managed = lx.read_settings("/etc/claude-code/managed-settings.json")
  return { "api.anthropic.com:443", at(managed, "env", name) or address }
end

---@param settings table
---@param api string[]
---@return table[]
local function keys_of(settings, api)
  local keys = { { file = state, field = "primaryApiKey", hosts = api } }
  for name in KEYS:gmatch("%S+") do
    keys[#keys + 1] = { env = name, hosts = api }
    keys[#keys + 1] = { file = settings_file, field = "env." .. name, hosts = api }
  end
  local helper = settings.apiKeyHelper and { "sh", "-c", settings.apiKeyHelper }
  keys[#keys + 1] = helper and { env = "LUAEXEC_API_KEY", command = helper, hosts = api }
  return keys
end

---@param text string
---@return string
local function edit_settings(text)
  local settings = lx.parse_settings(text)
  settings.apiKeyHelper = settings.apiKeyHelper and "printenv LUAEXEC_API_KEY"
  settings.sandbox = nil
  return lx.json.encode(settings)
end

---Leaves out other projects, and turns the end of a key that the user has accepted into its stand-in's.
---@param workspace string
---@return function
local function state_editor(workspace)
  return function(text, variables)
    local kept, key = lx.parse_settings(text), variable("ANTHROPIC_API_KEY") or ""
    for path in pairs(kept.projects or {}) do
      kept.projects[path] = (workspace .. "/"):sub(1, #path + 1) == path .. "/"
          and kept.projects[path]
        or nil
    end
    for _, endings in pairs(kept.customApiKeyResponses or {}) do
      for index, ending in ipairs(endings) do
        endings[index] = ending == key:sub(-20) and variables.ANTHROPIC_API_KEY:sub(-20) or ""
      end
    end
    return lx.json.encode(kept)
  end
end

return {
  extends = "wrapped",
  sandbox = { cache = "claude" },
  env = {
    set = {
      CLAUDE_CONFIG_DIR = "{{cache}}/claude",
      CLAUDE_CODE_TMPDIR = "{{cache}}/tmp",
      DISABLE_AUTOUPDATER = "1",
    },
  },

  wrap = function(request)
    local settings = lx.read_settings(settings_file)
    local api = api_of(settings, request.argv or {})
    return {
      program = "claude",
      -- Its own sandbox cannot start inside this one.
      arguments = function(words)
        return { "--settings", '{"sandbox":{"enabled":false}}', table.unpack(words) }
      end,
      line = function(argv)
        local script = (helpers.script(argv) or ""):match(" && eval (.*) && pwd %-P >| [^\n]*$")
        return script and helpers.unquote((script:gsub(" \\?< /dev/null$", "")))
      end,
      hosts = api,
      quiet = { "downloads.claude.ai", "github.com", "raw.githubusercontent.com" },
      keys = keys_of(settings, api),
      logins = {
        {
          file = home .. "/.credentials.json",
          url = "https://platform.claude.com/v1/oauth/token",
          hosts = { "mcp-proxy.anthropic.com:443", table.unpack(api) },
          allow = function(_, path)
            return not path:lower():find("api_key")
          end,
          access_token = "claudeAiOauth.accessToken",
          refresh_token = "claudeAiOauth.refreshToken",
          expires_at = "claudeAiOauth.expiresAt",
        },
      },
      folders = {
        claude = {
          from = home,
          copy = { "settings.json", ".credentials.json", state },
          edit = {
            ["settings.json"] = edit_settings,
            [".claude.json"] = state_editor(request.workspace),
          },
          -- stylua: ignore
          read = {
            "*.md", "*.sh", "*.py", "*.js", "keybindings.json", "agents", "commands", "hooks",
            "output-styles", "plugins/*", "rules", "scripts", "skills", "themes",
          },
          share = {
            "projects/" .. request.workspace:gsub("[\x80-\xbf]", ""):gsub("%W", "-"):sub(1, 200),
          },
        },
      },
    }
  end,
}
