-- Whom TLS clients trust: the caller's roots, and what leads a command to others.
local core = require "luaexec.core"
local disk = require "luaexec.base.disk"
local fail = require "luaexec.base.fail"
local must = require "luaexec.base.must"
local paths = require "luaexec.base.paths"
local tables = require "luaexec.base.tables"

local trust = {}

local BUNDLE, JAVA_STORE = "/roots.pem", "/roots.jks"

-- stylua: ignore
local VARIABLES = {
  "SSL_CERT_FILE", "AWS_CA_BUNDLE", "BUNDLE_SSL_CA_CERT", "CARGO_HTTP_CAINFO",
  "CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE", "CONDA_SSL_VERIFY", "CURL_CA_BUNDLE", "DENO_CERT",
  "GIT_SSL_CAINFO", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", "HEX_CACERTS_PATH", "HTTPLIB2_CA_CERTS",
  "NIX_SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "PIP_CERT", "REQUESTS_CA_BUNDLE",
  "npm_config_cafile",
}

local SYSTEM_BUNDLES = {
  "/etc/ssl/certs/ca-certificates.crt",
  "/etc/pki/tls/certs/ca-bundle.crt",
  "/etc/ssl/ca-bundle.pem",
  "/etc/ssl/cert.pem",
}

---@return string? real
function trust.system_bundle()
  for _, written in ipairs(SYSTEM_BUNDLES) do
    local path, type = paths.resolve(written)
    if type == "file" then
      return path
    end
  end
end

---Those that luaexec's own variables name. A request has no say in them.
---@return string[] files and folders
local function callers_roots()
  local roots, here = {}, core.current_folder() or "/"
  for _, name in ipairs(VARIABLES) do
    local path = os.getenv(name) or ""
    roots[#roots + 1] = path ~= "" and paths.absolute(path, here) or nil
  end
  for folder in (os.getenv("SSL_CERT_DIR") or ""):gmatch("[^:]+") do
    roots[#roots + 1] = paths.absolute(folder, here)
  end
  return roots
end

---@class RootPlaces
---@field trusted string[] files and folders, which servers are checked against
---@field doubtful string[] those that a command could have changed, which only the command trusts

---@param untrusted string[] the trees that commands can write
---@param more string[]? beside the system's and the caller's
---@return RootPlaces
function trust.places(untrusted, more)
  local places =
    { trusted = core.json.list({ trust.system_bundle() }), doubtful = core.json.list({}) }
  for _, path in ipairs(tables.append(callers_roots(), more)) do
    table.insert(paths.avoids(path, untrusted) and places.trusted or places.doubtful, path)
  end
  return places
end

---Makes the files, still empty, so that a sandbox can be built around them.
---@param folder string
---@return string bundle
function trust.prepare(folder)
  for _, name in ipairs({ BUNDLE, JAVA_STORE }) do
    must(core.files.open(folder .. name, "create")):close()
  end
  return folder .. BUNDLE
end

---For a command that turns out to have no credentials.
---@param folder string
function trust.fill_plainly(folder)
  local system = trust.system_bundle()
  local bundle <close> = must(core.files.open(folder .. BUNDLE, "append"))
  disk.write_all(bundle, system and disk.read(system) or "")
end

---Has the relay found its authority, and list that beside the caller's roots.
---@param folder string
---@param relay Relay
function trust.fill(folder, relay)
  local bundle <close> = must(core.files.open(folder .. BUNDLE, "append"))
  local store <close> = must(core.files.open(folder .. JAVA_STORE, "append"))
  local answer, problem = relay:ask({ verb = "publish" }, bundle, store)
  if not answer then
    fail("credentials cannot be used: %s", problem)
  end
end

---@param folder string
---@param env table<string, string> the command's
---@return table<string, string> changes
function trust.variables(folder, env)
  local changes, quote = {}, folder:find('"', 1, true) and "'" or '"'
  for _, name in ipairs(VARIABLES) do
    changes[name] = folder .. BUNDLE
  end
  local store = folder .. JAVA_STORE
  store = store:find("[%s'\"]") and quote .. store .. quote or store
  local options = env.JAVA_TOOL_OPTIONS and env.JAVA_TOOL_OPTIONS .. " " or ""
  changes.JAVA_TOOL_OPTIONS = options .. "-Djavax.net.ssl.trustStore=" .. store
  return changes
end

return trust
