-- What Codex needs under `luaexec wrap codex`.
local helpers = require "luaexec.policies.wrapped.helpers"
local lx = require "luaexec"

local at, variable = helpers.at, helpers.variable

local home = variable("CODEX_HOME") or "~/.codex"
local config, auth = home .. "/config.toml", home .. "/auth.json"

---A project's own settings do not count: they must not choose where a key goes.
---@param argv string[]
---@return table[] layers the user's settings, and then those of each -c
local function settings_of(argv)
  local layers = { lx.read_settings("/etc/codex/config.toml"), lx.read_settings(config) }
  for index, word in ipairs(argv) do
    local profile = (word == "-p" or word == "--profile") and argv[index + 1]
    if profile then
      table.insert(layers, 3, lx.read_settings(("%s/%s.config.toml"):format(home, profile)))
    end
    local given = (word == "-c" or word == "--config") and argv[index + 1]
      or word:match("^%-%-config=(.*)")
    local is_toml, layer = pcall(lx.parse_settings, given or "")
    if not is_toml then -- Codex then takes the value for text
      is_toml, layer = pcall(lx.parse_settings, (given:gsub("=(.*)", "='''%1'''", 1)))
    end
    layers[#layers + 1] = is_toml and given and layer or nil
  end
  return layers
end

---@param layers table[]
---@param ... string
---@return any
local function setting(layers, ...)
  local found
  for _, layer in ipairs(layers) do
    found = at(layer, ...) or found
  end
  return found
end

---@param layers table[]
---@param needs table gets the hosts and the keys of the user's providers and MCP servers
local function add_servers(layers, needs)
  for _, layer in ipairs(layers) do
    for group, address in pairs({ model_providers = "base_url", mcp_servers = "url" }) do
      for name, server in pairs(layer[group] or {}) do
        local hosts = { setting(layers, group, name, address) }
        local field = ("%s.%s.experimental_bearer_token"):format(group, name)
        needs.hosts[#needs.hosts + 1] = hosts[1]
        table.insert(needs.keys, { file = config, field = field, hosts = hosts })
        for _, env in pairs({ server.env_key, server.bearer_token_env_var }) do
          table.insert(needs.keys, { env = env, hosts = hosts })
        end
        for _, env in pairs(server.env_http_headers or {}) do
          table.insert(needs.keys, { env = env, hosts = hosts })
        end
        needs.api[#needs.api + 1] = server.requires_openai_auth == "true" and hosts[1] or nil
      end
    end
  end
end

---Its own sandbox cannot start inside this one. The scripts for its snapshots of the shell could not
---be told from a model's imitation of them.
---@param words string[]
---@return string[]
local function arguments(words)
  local kept = { "-c", 'sandbox_mode="danger-full-access"', "-c", "features.shell_snapshot=false" }
  for index, word in ipairs(words) do
    local is_mode = words[index - 1] == "-s" or words[index - 1] == "--sandbox"
    local option = word:match("^%-%-sandbox=") or word:match("^sandbox_mode=")
    kept[#kept + 1] = (is_mode or option) and (option or "") .. "danger-full-access" or word
  end
  return kept
end

---@param request luaexec.Request
---@return string[]? nothing to write, if the user has told Codex that it may only read
local function writable(request)
  local argv = request.argv or {}
  local line = " " .. table.concat(argv, " ")
  local mode = line:match(" %-%-?s[andbox]*[ =](%l+%-%l+)")
  mode = line:find(" %-%-dangerously%-bypass%-approvals") or line:find(" %-%-yolo") or mode
  return (mode or setting(settings_of(argv), "sandbox_mode")) == "read-only" and {} or nil
end

return {
  extends = "wrapped",
  sandbox = {
    cache = "codex",
    write = writable,
    tools = { agents = { read = { "$CODEX_HOME/packages" } } },
  },
  env = {
    set = {
      CODEX_HOME = "{{cache}}/codex",
      CODEX_SQLITE_HOME = false,
      CODEX_CA_CERTIFICATE = false,
    },
  },

  wrap = function(request)
    local layers = settings_of(request.argv or {})
    local needs = {
      hosts = {},
      keys = {},
      api = { "api.openai.com:443", "chatgpt.com:443", "*.chatgpt.com:443" },
    }
    needs.api[#needs.api + 1] = setting(layers, "openai_base_url") or variable("OPENAI_BASE_URL")
    needs.api[#needs.api + 1] = setting(layers, "chatgpt_base_url")
    add_servers(layers, needs)
    for _, name in ipairs({ "OPENAI_API_KEY", "CODEX_API_KEY", "CODEX_ACCESS_TOKEN" }) do
      table.insert(needs.keys, { env = name, hosts = needs.api })
    end
    table.insert(needs.keys, { file = auth, field = "OPENAI_API_KEY", hosts = needs.api })
    return {
      program = "codex",
      arguments = arguments,
      line = helpers.script,
      hosts = needs.hosts,
      quiet = {
        "chatgpt.com",
        "github.com",
        "*.github.com",
        "*.githubusercontent.com",
        "registry.npmjs.org",
      },
      keys = needs.keys,
      logins = {
        {
          file = auth,
          url = variable("CODEX_REFRESH_TOKEN_URL_OVERRIDE")
            or "https://auth.openai.com/oauth/token",
          hosts = needs.api,
          access_token = "tokens.access_token",
          refresh_token = "tokens.refresh_token",
          id_token = "tokens.id_token",
          renewed_at = "last_refresh",
        },
      },
      folders = {
        codex = {
          from = home,
          copy = { "config.toml", "*.config.toml", "auth.json", "hooks.json", ".credentials.json" },
          edit = { -- its trust in a hook goes by the path of the hook's file
            ["config.toml"] = function(text, variables)
              return (
                text:gsub('"/[^"\n]*(/hooks%.json:)', function(rest)
                  return '"' .. variables.CODEX_HOME .. rest
                end)
              )
            end,
          },
          read = {
            "*.md",
            "*.sh",
            "*.py",
            "agents",
            "hooks",
            "plugins",
            "prompts",
            "rules/*",
            "skills/*",
          },
        },
      },
    }
  end,
}
