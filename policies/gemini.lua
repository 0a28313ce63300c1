-- What Gemini CLI needs under `luaexec wrap gemini`.
local helpers = require "luaexec.policies.wrapped.helpers"
local lx = require "luaexec"

local variable = helpers.variable

local home = (variable("GEMINI_CLI_HOME") or "~") .. "/.gemini"
local dotenv = home .. "/.env"

-- Each of its APIs, by the variable that gives it another address.
local APIS = {
  GOOGLE_GEMINI_BASE_URL = "generativelanguage.googleapis.com:443",
  GOOGLE_VERTEX_BASE_URL = "aiplatform.googleapis.com:443",
  CODE_ASSIST_ENDPOINT = "cloudcode-pa.googleapis.com:443",
}

-- Without a keyring it keeps a key in a file, locked with the names of the user and the machine.
local STORED_KEY = [[
const [crypto, fs, os] = ["crypto", "fs", "os"].map(require);
const parts = fs.readFileSync(process.argv[1], "utf8").split(":");
const [iv, tag, data] = parts.map((hex) => Buffer.from(hex, "hex"));
const salt = `${os.hostname()}-${os.userInfo().username}-gemini-cli`;
const key = crypto.scryptSync("gemini-cli-oauth", salt, 32);
const cipher = crypto.createDecipheriv("aes-256-gcm", key, iv).setAuthTag(tag);
const all = JSON.parse(cipher.update(data));
const entry = JSON.parse(all["gemini-cli-api-key"]?.["default-api-key"] ?? "{}");
console.log(entry.token?.accessToken ?? "");
]]

---A project's own .env does not count: it must not choose where a key goes.
---@return string[]
local function api_hosts()
  local hosts, own = {}, lx.read_settings(dotenv)
  for name, usual in pairs(APIS) do
    hosts[#hosts + 1] = variable(name) or own[name] or usual
  end
  return hosts
end

---It cannot update itself in here, so it need not look.
---@param text string
---@return string
local function without_updates(text)
  local settings = lx.parse_settings(text)
  settings.general = settings.general or {}
  settings.general.enableAutoUpdate, settings.general.enableAutoUpdateNotification = false, false
  return lx.json.encode(settings)
end

return {
  extends = "wrapped",
  sandbox = { cache = "gemini" },
  -- Its own sandbox cannot start inside this one.
  env = { set = { GEMINI_CLI_HOME = "{{cache}}/home", GEMINI_SANDBOX = "false" } },

  wrap = function()
    local api, keys = api_hosts(), {}
    for _, name in ipairs({ "GEMINI_API_KEY", "GOOGLE_API_KEY" }) do
      keys[#keys + 1] = { env = name, hosts = api }
      keys[#keys + 1] = { file = dotenv, field = name, hosts = api }
    end
    local stored = not variable("GEMINI_API_KEY") and lx.stat(home .. "/gemini-credentials.json")
    if stored and not lx.read_settings(dotenv).GEMINI_API_KEY then
      keys[#keys + 1] =
        { env = "GEMINI_API_KEY", command = { "node", "-e", STORED_KEY, stored.path }, hosts = api }
    end
    return {
      program = "gemini",
      line = function(argv)
        local script = helpers.script(argv) or ""
        return script:match("^shopt %-u [^\n]*\n%(\n  trap [^\n]*\n(.*)\n%)\n__code=")
          or script:match("^shopt %-u [%l ]*; (.*)")
      end,
      hosts = api,
      keys = keys,
      logins = {
        {
          file = home .. "/oauth_creds.json",
          url = "https://oauth2.googleapis.com/token",
          -- The token is good for all of the user's cloud, so no other host of Google's gets it.
          hosts = { "oauth2.googleapis.com:443", "www.googleapis.com:443", table.unpack(api) },
          allow = function(_, path)
            return path:find("^/v1internal") ~= nil
              or path == "/tokeninfo"
              or path == "/oauth2/v2/userinfo"
          end,
          access_token = "access_token",
          refresh_token = "refresh_token",
          id_token = "id_token",
          expires_at = "expiry_date",
        },
      },
      folders = {
        home = { from = "~", link = { ".agents" } },
        ["home/.gemini"] = {
          from = home,
          edit = { ["settings.json"] = without_updates },
          -- stylua: ignore
          copy = {
            "settings.json", ".env", "oauth_creds.json", "google_accounts.json", "state.json",
            "trustedFolders.json", "trusted_hooks.json",
          },
          -- stylua: ignore
          read = {
            "*.md", "*.sh", "*.py", "*.js", "keybindings.json", "agents", "commands", "extensions",
            "hooks", "policies", "skills", "tmp/bin",
          },
        },
      },
    }
  end,
}
