-- What opencode needs under `luaexec wrap opencode`.
local helpers = require "luaexec.policies.wrapped.helpers"
local lx = require "luaexec"

local at, variable = helpers.at, helpers.variable

local config = variable("XDG_CONFIG_HOME") or "~/.config"
local data = variable("XDG_DATA_HOME") or "~/.local/share"
local cache = variable("XDG_CACHE_HOME") or "~/.cache"
local auth = data .. "/opencode/auth.json"

local INLINE = "OPENCODE_CONFIG_CONTENT"

-- Each provider's API, and the variable for its key. opencode's own list adds to these.
local PROVIDERS = {
  anthropic = { api = "https://api.anthropic.com", env = { "ANTHROPIC_API_KEY" } },
  cerebras = { api = "https://api.cerebras.ai", env = { "CEREBRAS_API_KEY" } },
  deepseek = { api = "https://api.deepseek.com", env = { "DEEPSEEK_API_KEY" } },
  ["github-copilot"] = { api = "https://api.githubcopilot.com" },
  google = {
    api = "https://generativelanguage.googleapis.com",
    env = { "GEMINI_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY" },
  },
  groq = { api = "https://api.groq.com", env = { "GROQ_API_KEY" } },
  mistral = { api = "https://api.mistral.ai", env = { "MISTRAL_API_KEY" } },
  openai = { api = "https://api.openai.com", env = { "OPENAI_API_KEY" } },
  opencode = { api = "https://opencode.ai", env = { "OPENCODE_API_KEY" } },
  openrouter = { api = "https://openrouter.ai", env = { "OPENROUTER_API_KEY" } },
  xai = { api = "https://api.x.ai", env = { "XAI_API_KEY" } },
}

---A project's own settings do not count: they must not choose where a key goes.
---@return { file: string?, env: string?, settings: table }[]
local function users_settings()
  local layers = {}
  for index, name in ipairs({ "config.json", "opencode.json", "opencode.jsonc" }) do
    local file = config .. "/opencode/" .. name
    layers[index] = { file = file, settings = lx.read_settings(file) }
  end
  layers[#layers + 1] = { env = INLINE, settings = lx.parse_settings(variable(INLINE) or "") }
  return layers
end

---@param name string a provider's
---@param known table
---@param layers table[]
---@param needs table gets its hosts and keys
local function add_provider(name, known, layers, needs)
  local address, keys = known.api, { { file = auth, field = name .. ".key" } }
  for _, layer in ipairs(layers) do
    local options = at(layer.settings, "provider", name, "options") or {}
    local env = tostring(options.apiKey):match("^{env:(.+)}$")
    local field = ("provider.%s.options.apiKey"):format(name)
    keys[#keys + 1] = env and { env = env } or { file = layer.file, env = layer.env, field = field }
    address = options.baseURL and options.baseURL:gsub("{env:(.-)}", os.getenv) or address
    needs.hosts[#needs.hosts + 1] = options.baseURL and address or nil
  end
  for _, env in ipairs(known.env or {}) do
    keys[#keys + 1] = { env = env }
  end
  if name == "github-copilot" then -- its token does not expire, and is in both fields
    keys[#keys + 1] = { file = auth, field = name .. ".refresh" }
  end
  for _, key in ipairs(address and not address:find("[${]") and keys or {}) do
    key.hosts, needs.keys[#needs.keys + 1] = { address }, key
  end
end

---@return { hosts: string[], keys: table[] }
local function find_needs()
  local layers, logins = users_settings(), lx.read_settings(auth)
  local needs, names = { hosts = { "opencode.ai:443", "models.opencode.ai:443" }, keys = {} }, {}
  local lists = { PROVIDERS, logins }
  for _, layer in ipairs(layers) do
    lists[#lists + 1] = layer.settings.provider
  end
  for _, list in ipairs(lists) do
    for name in pairs(list) do
      names[name] = true
    end
  end
  local catalogue
  for name in pairs(names) do
    catalogue = catalogue
      or not PROVIDERS[name] and lx.read_settings(cache .. "/opencode/models.json")
    add_provider(name, PROVIDERS[name] or { api = at(catalogue, name, "api") }, layers, needs)
  end
  return needs
end

---It fetches a package for plugins in any case.
---@param workspace string
---@return any
local function may_need_packages(workspace)
  for _, layer in ipairs(users_settings()) do
    local written = lx.json.encode(layer.settings)
    if layer.settings.plugin or layer.settings.mcp or written:find('"npm":') then
      return true
    end
  end
  for name in ("plugin plugins tool tools"):gmatch("%S+") do
    if lx.stat(config .. "/opencode/" .. name) then
      return true
    end
  end
  return lx.stat(workspace .. "/.opencode")
    or lx.stat(workspace .. "/opencode.json")
    or lx.stat(workspace .. "/opencode.jsonc")
end

return {
  extends = "wrapped",
  sandbox = { cache = "opencode" },
  env = {
    set = {
      XDG_CONFIG_HOME = "{{cache}}/config",
      XDG_DATA_HOME = "{{cache}}/data",
      XDG_STATE_HOME = "{{cache}}/state",
      OPENCODE_DISABLE_AUTOUPDATE = "1",
    },
  },

  wrap = function(request)
    local needs = find_needs()
    return {
      program = "opencode",
      line = helpers.script,
      hosts = needs.hosts,
      quiet = not may_need_packages(request.workspace) and { "registry.npmjs.org" } or nil,
      keys = needs.keys,
      logins = {
        {
          file = auth,
          url = "https://auth.openai.com/oauth/token",
          hosts = { "chatgpt.com:443" },
          access_token = "openai.access",
          refresh_token = "openai.refresh",
          expires_at = "openai.expires",
        },
      },
      folders = {
        -- Its variables are every other tool's too, so these lead on to the rest.
        config = { from = config, link = { "*" } },
        data = { from = data, link = { "*" } },
        ["config/opencode"] = {
          from = config .. "/opencode",
          copy = {
            "config.json",
            "opencode.json",
            "opencode.jsonc",
            "tui.json",
            "package.json",
            "package-lock.json",
          },
          -- stylua: ignore
          read = {
            "*.md", "agent*", "command*", "luaexec-shell", "mode*", "node_modules", "plugin*",
            "skill*", "themes", "tool*",
          },
        },
        opencode = { from = cache .. "/opencode", read = { "bin/*" } },
        ["data/opencode"] = { from = data .. "/opencode", copy = { "auth.json", "mcp-auth.json" } },
        ["state/opencode"] = {
          from = (variable("XDG_STATE_HOME") or "~/.local/state") .. "/opencode",
          copy = { "kv.json", "model.json" },
        },
      },
    }
  end,
}
